//! The flags that say what to fit.

use clap::{Args, ValueEnum};
use spinfit::Error;
use spinfit::ising::{Criterion, Data, Fit, FitSettings, Method};

use crate::running::Running;

const FOLDS: usize = 5;

#[derive(Args)]
#[command(next_help_heading = "The problem")]
pub struct Problem {
    /// The strength of the L1 penalty. Larger values give fewer edges [default: chosen, with
    /// --standardize and --refit]
    #[arg(long, value_name = "L", conflicts_with_all = ["select", "folds", "blocks"])]
    lambda: Option<f64>,
    /// What chooses lambda [default: ebic]
    #[arg(long, value_enum)]
    select: Option<CriterionName>,
    /// The parts that --select cv splits the rows into [default: 5]
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// Make each part a run of consecutive rows, as a time series needs
    #[arg(long)]
    blocks: bool,
    /// Prune the edges by the extended BIC, and fit the rest again without the L1 penalty
    #[arg(long)]
    refit: bool,
    /// The extended BIC charges each edge log N + 4 G log p [default: 0.5]
    #[arg(long, value_name = "G")]
    gamma: Option<f64>,
    /// Scale each pair's penalty by its standard deviations, so that rare variables can have edges
    #[arg(long)]
    standardize: bool,
    /// The strength of the L2 penalty
    #[arg(long, value_name = "R", default_value_t = 0.0)]
    ridge: f64,
    /// What to maximise
    #[arg(long, value_enum, default_value_t = MethodName::Likelihood)]
    method: MethodName,
    /// The largest residual of a converged fit. Halving it takes about four times the work
    /// [default: 0.25]
    #[arg(long, value_name = "T")]
    tol: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum CriterionName {
    /// The extended BIC of the refitted likelihood
    Ebic,
    /// The likelihood of held-out rows
    Cv,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodName {
    /// The true likelihood, with a certificate
    Likelihood,
    /// A quick approximation on the CPU, solved to a 25th of --tol in its own residuals
    Pseudolikelihood,
}

impl Problem {
    pub fn settings(&self, running: &Running) -> spinfit::Result<FitSettings> {
        let refuse = |message: &str| Err(Error::Input(message.into()));
        let base = self.lambda.map_or_else(FitSettings::default, FitSettings::new);
        let selection = match self.select {
            Some(CriterionName::Cv) => Some(Criterion::CrossValidation {
                folds: self.folds.unwrap_or(FOLDS),
                blocks: self.blocks,
            }),
            _ if self.folds.is_some() || self.blocks => {
                return refuse("--folds and --blocks apply only with --select cv");
            }
            _ => base.selection,
        };
        let refit = self.refit || base.refit;
        if self.gamma.is_some() && !refit {
            return refuse(
                "--gamma has no effect on a plain --lambda; add --refit, or drop either",
            );
        }
        Ok(FitSettings {
            selection,
            refit,
            gamma: self.gamma.unwrap_or(base.gamma),
            standardize: self.standardize || base.standardize,
            ridge: self.ridge,
            method: match self.method {
                MethodName::Likelihood => Method::Likelihood,
                MethodName::Pseudolikelihood => Method::Pseudolikelihood,
            },
            tolerance: self.tol.unwrap_or(base.tolerance),
            seed: running.seed,
            backend: running.backend()?,
            threads: running.threads,
            ..base
        })
    }

    /// The problem of a saved `fit`, run as the flags in `given` say. They may repeat that problem,
    /// but not change it.
    pub fn resumed(
        &self,
        given: FitSettings,
        fit: &Fit,
        data: &Data,
    ) -> spinfit::Result<FitSettings> {
        let saved = fit.resume(data)?;
        let criterion = fit.path.as_ref().map(|path| path.criterion).or(saved.selection);
        let changes = [
            ("--lambda", self.lambda.is_some_and(|lambda| lambda != saved.lambda)),
            ("--select", self.select.is_some() && given.selection != criterion),
            ("--standardize", self.standardize && !saved.standardize),
            ("--refit", self.refit && !saved.refit),
            ("--gamma", self.gamma.is_some_and(|gamma| gamma != saved.gamma)),
            ("--ridge", given.ridge != 0.0 && given.ridge != saved.ridge),
            ("--method", given.method != Method::Likelihood && given.method != saved.method),
        ];
        if let Some((flag, _)) = changes.iter().find(|(_, is_changed)| *is_changed) {
            return Err(Error::Input(format!(
                "{flag} differs from the fit being resumed; drop it, or drop --resume"
            )));
        }
        let FitSettings { seed, backend, threads, .. } = given;
        Ok(FitSettings {
            tolerance: self.tol.unwrap_or(saved.tolerance),
            seed,
            backend,
            threads,
            ..saved
        })
    }
}
