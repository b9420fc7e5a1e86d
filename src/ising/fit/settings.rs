//! What to fit, and how closely.

use std::ops::ControlFlow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::backend::Backend;
use crate::error::{Result, require};
use crate::ising::{Criterion, Data, Model};
use crate::optim::proximal::Schedule;
use crate::optim::watch::{Progress, Watch};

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
    /// It is a quick approximation that needs no sampling, and runs on the CPU. Its certificate
    /// holds its own residuals, in units of `lambda`, to a 25th of the tolerance. It says nothing
    /// of the likelihood's, so the model's means and covariances may be far from the data's.
    Pseudolikelihood,
}

/// The problem that [`fit`](super::fit) solves, and the resources that it may use.
///
/// Pair `(i, j)` is penalised by `lambda w_ij c_ij |J_ij| + ridge (c_ij J_ij)^2 / 2`, where `w` is
/// 1 unless [`Self::edge_weights`] says otherwise, and `c` is 1 unless [`Self::standardize`] is
/// set.
///
/// ```
/// use spinfit::ising::FitSettings;
///
/// let settings = FitSettings { standardize: true, seed: 7, ..FitSettings::new(0.05) };
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct FitSettings {
    /// The strength of the L1 penalty. A pair whose covariance the rest of the model explains to
    /// within this has no edge.
    pub lambda: f64,
    /// If given, this chooses `lambda`, which must be left at 0. The path begins with no edges,
    /// whatever [`Self::start`] is.
    pub selection: Option<Criterion>,
    /// Prunes the penalised fit's edges by the extended BIC, and fits the rest again without the L1
    /// penalty. The refit matches moments smoothed by one uniform pseudo-observation, so it is
    /// finite.
    pub refit: bool,
    /// The extended BIC charges each edge `log N + 4 gamma log p`, so larger values give fewer
    /// edges.
    pub gamma: f64,
    /// Sets `c_ij` to the product of the two variables' standard deviations, so that rare variables
    /// can have edges.
    pub standardize: bool,
    /// The strength of the L2 penalty.
    pub ridge: f64,
    /// `(i, j, w_ij)`. A weight of 0 leaves a pair unpenalised, and an infinite one forbids its
    /// edge.
    pub edge_weights: Vec<(usize, usize, f64)>,
    /// If given, the only pairs that may have edges.
    pub allowed_edges: Option<Vec<(usize, usize)>>,
    /// The largest residual of a converged fit, in the units of
    /// [`Certificate`](super::Certificate). Halving it takes about four times the work.
    pub tolerance: f64,
    /// The loss.
    pub method: Method,
    /// A textbook schedule for the likelihood, in place of the far faster method that tunes itself.
    ///
    /// It moves every pair, in features that are centred and scaled to unit variance. A batch
    /// counts sweeps of single chains, and is rounded up to whole sweeps of them all. If neither
    /// the step nor the batch changes, a model that is small enough gets exact gradients on the
    /// CPU.
    pub schedule: Option<Schedule>,
    /// After this many steps, the fit returns its best model so far. By default only a schedule has
    /// a limit, of 100,000.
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

/// A model of the same variables that is thought to be near the answer. See
/// [`Fit::warm_start`](super::Fit::warm_start).
#[derive(Clone, Debug, PartialEq)]
pub struct WarmStart {
    /// The model.
    pub model: Model,
    /// The samples that the first round draws. Fewer than went into the model would blur it with
    /// noise.
    pub samples: u64,
}

impl Default for FitSettings {
    /// The automatic fit: a standardised penalty chosen by the extended BIC, and a refit.
    fn default() -> Self {
        Self { selection: Some(Criterion::Ebic), refit: true, standardize: true, ..Self::new(0.0) }
    }
}

impl FitSettings {
    /// A plain L1 penalty of strength `lambda`, and defaults for the rest.
    pub fn new(lambda: f64) -> Self {
        Self {
            lambda,
            selection: None,
            refit: false,
            gamma: 0.5,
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

    /// Whether this is the default method: the likelihood, with no schedule.
    pub(in crate::ising) fn is_self_tuning(&self) -> bool {
        self.method == Method::Likelihood && self.schedule.is_none()
    }

    /// What an edge adds to the extended BIC.
    pub(in crate::ising) fn edge_cost(&self, data: &Data) -> f64 {
        let rows = (data.rows() - data.unobserved_rows()).max(1);
        (rows as f64).ln() + 4.0 * self.gamma * (data.variables() as f64).ln()
    }

    /// The pairs of weight 0, sorted, each with its smaller variable first.
    pub(in crate::ising) fn unpenalised_pairs(&self) -> Vec<(usize, usize)> {
        let free = self.edge_weights.iter().filter(|&&(_, _, weight)| weight == 0.0);
        let mut pairs: Vec<_> = free.map(|&(i, j, _)| (i.min(j), i.max(j))).collect();
        pairs.sort_unstable();
        pairs
    }

    pub(in crate::ising) fn watch<'a>(
        &self,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Watch<'a> {
        let mut watch = Watch::new(self.max_time, callback);
        // A schedule never notices that it has stalled.
        let by_default = if self.schedule.is_some() { 100_000 } else { u64::MAX };
        watch.max_iterations = self.max_iterations.unwrap_or(by_default);
        watch
    }

    pub(in crate::ising) fn check(&self, variables: usize) -> Result<()> {
        for (name, value) in [("lambda", self.lambda), ("ridge", self.ridge), ("gamma", self.gamma)]
        {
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
        require!(
            self.selection.is_none() || self.lambda == 0.0,
            "lambda is both given and to be chosen; start from FitSettings::new(lambda) to give it"
        );
        require!(
            (self.selection.is_none() && !self.refit) || self.is_self_tuning(),
            "only the self-tuning likelihood fit can choose lambda or refit; give --lambda, without --refit"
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
