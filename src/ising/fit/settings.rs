//! What to fit, and how closely.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::backend::Backend;
use crate::error::{Result, require};
use crate::ising::Model;
use crate::optim::proximal::Schedule;

/// The default tolerance, in units.
pub(super) const DEFAULT_TOLERANCE: f64 = 0.25;

/// The loss that a fit minimises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// The mean negative log-likelihood.
    #[default]
    Likelihood,
    /// Half the sum, over variables, of the mean negative log probability of each given the rest.
    ///
    /// It is a quick approximation that needs no sampling, and runs on the CPU. Its certificate holds
    /// its own residuals, in units of `lambda`, to a 25th of the tolerance. It says nothing of the
    /// likelihood's, so the model's means and covariances may be far from the data's.
    Pseudolikelihood,
}

/// The problem that [`fit`](super::fit) solves, and the resources that it may use.
///
/// Pair `(i, j)` is penalised by `lambda w_ij c_ij |J_ij| + ridge (c_ij J_ij)^2 / 2`, where `w` is 1
/// unless [`Self::edge_weights`] says otherwise, and `c` is 1 unless [`Self::standardize`] is set.
///
/// ```
/// use spinfit::ising::FitSettings;
///
/// let settings = FitSettings { standardize: true, seed: 7, ..FitSettings::new(0.05) };
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct FitSettings {
    /// The strength of the L1 penalty. A pair whose covariance the rest of the model explains to within this has no edge.
    pub lambda: f64,
    /// Sets `c_ij` to the product of the two variables' standard deviations, so that rare variables can have edges.
    pub standardize: bool,
    /// The strength of the L2 penalty.
    pub ridge: f64,
    /// `(i, j, w_ij)`. A weight of 0 leaves a pair unpenalised, and an infinite one forbids its edge.
    pub edge_weights: Vec<(usize, usize, f64)>,
    /// If given, the only pairs that may have edges.
    pub allowed_edges: Option<Vec<(usize, usize)>>,
    /// The largest residual of a converged fit, in the units of [`Certificate`](super::Certificate).
    /// Halving it takes about four times the work.
    pub tolerance: f64,
    /// The loss.
    pub method: Method,
    /// A textbook schedule for the likelihood, in place of the far faster method that tunes itself.
    ///
    /// It moves every pair, in features that are centred and scaled to unit variance. A batch counts
    /// sweeps of single chains, and is rounded up to whole sweeps of them all. If neither the step
    /// nor the batch changes, a model that is small enough gets exact gradients on the CPU.
    pub schedule: Option<Schedule>,
    /// After this many steps, the fit returns its best model so far.
    pub max_iterations: Option<u64>,
    /// Where the likelihood fit starts, instead of from independent variables.
    pub start: Option<WarmStart>,
    /// When this is up, the fit returns its best model so far.
    pub max_time: Option<Duration>,
    /// The same seed gives the same model, on any number of threads.
    pub seed: u64,
    /// Where the chains run.
    pub backend: Backend,
    /// CPU threads. By default, those of the current rayon pool.
    pub threads: Option<usize>,
}

/// A model of the same variables that is thought to be near the answer. See [`Fit::warm_start`](super::Fit::warm_start).
#[derive(Clone, Debug, PartialEq)]
pub struct WarmStart {
    /// The model.
    pub model: Model,
    /// The samples that the first round draws. Fewer than went into the model would blur it with noise.
    pub samples: u64,
}

impl FitSettings {
    /// A plain L1 penalty of strength `lambda`, and defaults for the rest.
    pub fn new(lambda: f64) -> Self {
        Self {
            lambda,
            standardize: false,
            ridge: 0.0,
            edge_weights: Vec::new(),
            allowed_edges: None,
            tolerance: DEFAULT_TOLERANCE,
            method: Method::Likelihood,
            schedule: None,
            max_iterations: None,
            start: None,
            max_time: None,
            seed: 0,
            backend: Backend::Auto,
            threads: None,
        }
    }

    pub(super) fn check(&self, variables: usize) -> Result<()> {
        for (name, value) in [("lambda", self.lambda), ("ridge", self.ridge)] {
            require!(
                value >= 0.0 && value.is_finite(),
                "{name} must be a finite number, 0 or more, not {value}"
            );
        }
        let tolerance = self.tolerance;
        require!(
            (1e-3..=10.0).contains(&tolerance),
            "the tolerance must be from 0.001 to 10, not {tolerance}"
        );
        if self.method == Method::Pseudolikelihood {
            require!(self.schedule.is_none(), "a schedule applies only to the likelihood");
            require!(
                matches!(self.backend, Backend::Auto | Backend::Cpu),
                "the pseudolikelihood runs on the CPU alone; use --backend auto or cpu"
            );
        }
        self.schedule.iter().try_for_each(Schedule::check)?;
        if let Some(WarmStart { model, .. }) = &self.start {
            require!(
                model.variables() == variables,
                "the starting model has {} variables, and the data has {variables}",
                model.variables()
            );
        }
        let allowed = self.allowed_edges.iter().flatten().map(|&(i, j)| (i, j, 1.0));
        for (i, j, weight) in self.edge_weights.iter().copied().chain(allowed) {
            require!(
                i != j && i.max(j) < variables,
                "({i}, {j}) is not a pair of the data's {variables} variables, which count from 0"
            );
            require!(
                weight >= 0.0,
                "the weight of pair ({i}, {j}) must be 0 or more, not {weight}"
            );
        }
        Ok(())
    }
}
