//! What to fit, and how closely.

use std::time::Duration;

use crate::backend::Backend;
use crate::error::{Result, require};

/// The default tolerance, in units.
pub(super) const DEFAULT_TOLERANCE: f64 = 0.25;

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
    /// When this is up, the fit returns its best model so far.
    pub max_time: Option<Duration>,
    /// The same seed gives the same model, on any number of threads.
    pub seed: u64,
    /// Where the chains run.
    pub backend: Backend,
    /// CPU threads. By default, those of the current rayon pool.
    pub threads: Option<usize>,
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
