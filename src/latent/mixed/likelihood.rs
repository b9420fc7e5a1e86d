//! What a mixed model knows: the likelihood of one group's data, given its random effects.

use nalgebra::{SMatrix, SVector};

pub type Vector<const Q: usize> = SVector<f64, Q>;
pub type Matrix<const Q: usize> = SMatrix<f64, Q, Q>;

pub trait Likelihood<const Q: usize>: Send + Sync {
    type Group<'a>: Group<Q>
    where
        Self: 'a;

    /// Whether every posterior is exactly normal.
    const NORMAL: bool = false;
    /// A predictor with a larger standard error than this is on its way to infinity.
    const LARGEST_ERROR: f64 = f64::INFINITY;

    /// Group number `index`, given its predictors and the responses' standard deviation.
    fn group(&self, index: usize, predictors: &[f64], noise: f64) -> Self::Group<'_>;
}

/// The likelihood sees the random effects only as `predictors + Z effects`, for some loadings `Z`.
pub trait Group<const Q: usize> {
    fn log_likelihood(&self, effects: &Vector<Q>) -> f64;

    /// Adds `weight` times the derivatives in the predictors to `sums`, and returns the others.
    fn add_scores(&self, effects: &Vector<Q>, weight: f64, sums: &mut [f64]) -> Scores<Q>;

    fn weights(&self, effects: &Vector<Q>) -> Weights<Q>;
}

/// Derivatives of a group's log-likelihood.
pub struct Scores<const Q: usize> {
    pub effects: Vector<Q>,
    pub log_noise: f64,
}

/// The Fisher information `W` about a group's predictors, with their loadings `Z`.
pub enum Weights<const Q: usize> {
    /// `W` is diagonal: its entry and the row of `Z`, for each predictor.
    Diagonal(Vec<(f64, Vector<Q>)>),
    /// `Z` is the identity.
    Full(Matrix<Q>),
}

impl<const Q: usize> Weights<Q> {
    /// `Z' W Z`.
    pub fn of_effects(&self) -> Matrix<Q> {
        match self {
            Self::Diagonal(rows) => rows.iter().map(|&(w, z)| w * z * z.transpose()).sum(),
            Self::Full(weights) => *weights,
        }
    }

    /// `Z' W values`.
    pub fn project(&self, values: &[f64]) -> Vector<Q> {
        match self {
            Self::Diagonal(rows) => rows.iter().zip(values).map(|(&(w, z), v)| w * v * z).sum(),
            Self::Full(weights) => weights * Vector::from_column_slice(values),
        }
    }

    /// Adds `W (value - Z effects)` to `sums`, where `value` gives a vector's entries.
    pub fn add_residual(
        &self,
        value: impl Fn(usize) -> f64,
        effects: &Vector<Q>,
        sums: &mut [f64],
    ) {
        match self {
            Self::Diagonal(rows) => {
                for (row, (sum, (w, z))) in sums.iter_mut().zip(rows).enumerate() {
                    *sum += w * (value(row) - z.dot(effects));
                }
            }
            Self::Full(weights) => {
                let terms = weights * (Vector::from_fn(|row, _| value(row)) - effects);
                sums.iter_mut().zip(&terms).for_each(|(sum, term)| *sum += term);
            }
        }
    }
}

/// The log-likelihood of `count` normal residuals whose squares, in standard deviations, sum to
/// `squares`.
pub fn normal_log_likelihood(squares: f64, count: usize, noise: f64) -> f64 {
    -squares / 2.0 - count as f64 * (noise * std::f64::consts::TAU.sqrt()).ln()
}
