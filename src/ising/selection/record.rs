//! How lambda is chosen, and the record of the choice.

use serde::{Deserialize, Serialize};

/// What chooses lambda. See [`FitSettings::selection`](crate::ising::FitSettings::selection).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Criterion {
    /// The extended BIC of the pruned and refitted model:
    /// `-2 loglik + edges (log N + 4 gamma log p)`.
    #[default]
    Ebic,
    /// `-2 loglik` of held-out rows, summed over the folds.
    CrossValidation {
        /// The number of parts that the rows are split into.
        folds: usize,
        /// Whether each part is a run of consecutive rows, as a time series needs, or a random set.
        blocks: bool,
    },
}

/// The values of lambda that were tried, and how each did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LambdaPath {
    /// What the scores are.
    pub criterion: Criterion,
    /// The index of the point with the lowest score.
    pub chosen: usize,
    /// In order of falling lambda.
    pub points: Vec<PathPoint>,
}

/// One lambda on a [`LambdaPath`]. Under cross-validation, its counts are means over the folds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PathPoint {
    /// The strength of the L1 penalty.
    pub lambda: f64,
    /// The edges that the penalty let in.
    pub candidates: usize,
    /// The edges left after pruning.
    pub edges: usize,
    /// The mean log-likelihood of a row, in nats. Under cross-validation, of a held-out row.
    pub log_likelihood: f64,
    /// The criterion. Lower is better.
    pub score: f64,
    /// The standard error of the change in `score` from the point before: that of the Monte Carlo
    /// estimate, or under cross-validation that among the folds.
    pub error: f64,
}

impl LambdaPath {
    /// Of equal scores, the one at the largest lambda is chosen.
    pub(super) fn new(criterion: Criterion, points: Vec<PathPoint>) -> Self {
        let chosen = (0..points.len()).min_by(|&a, &b| points[a].score.total_cmp(&points[b].score));
        Self { criterion, chosen: chosen.unwrap_or(0), points }
    }
}
