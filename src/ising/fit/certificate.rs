//! How close a model is to the optimum, with error bars.

use serde::{Deserialize, Serialize};

use super::objective::Term;

/// The largest optimality residual of a model, measured on fresh samples.
///
/// A field's residual is the error in its variable's mean. A pair's is the error in its covariance,
/// less what the penalty accounts for. All are zero exactly at the optimum. Each is measured in its
/// own **unit**: the largest of its penalty, the data's standard error for it, and 8 / rows.
///
/// The intervals hold together, for all fields and pairs, with 99% confidence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Certificate {
    /// The largest estimate of a residual. Noise inflates it.
    pub residual: f64,
    /// Some residual is at least this.
    pub lower_bound: f64,
    /// Every residual is below this.
    pub upper_bound: f64,
    /// Sweeps of single chains behind the estimates, or 0 if the model was enumerated.
    pub samples: u64,
    /// Sweeps in which chains forget their starts, or 0 if the model was enumerated.
    pub mixing_sweeps: u64,
}

impl Certificate {
    /// For a residual that was computed, not sampled.
    pub(in crate::ising) fn exact(residual: f64) -> Self {
        Self { residual, lower_bound: residual, upper_bound: residual, ..Self::default() }
    }

    /// Whether every interval reaches down to `tolerance` and stays under twice that.
    pub(super) fn meets(&self, tolerance: f64) -> bool {
        self.lower_bound <= tolerance && self.upper_bound < 2.0 * tolerance
    }

    /// Takes in a feature whose mean under the model is within `half_width` of `mean`.
    pub(super) fn include(&mut self, term: &Term, parameter: f64, mean: f64, half_width: f64) {
        let [low, middle, high] =
            [-half_width, 0.0, half_width].map(|shift| term.residual(parameter, mean + shift));
        self.residual = self.residual.max(middle.abs());
        self.lower_bound = self.lower_bound.max(low).max(-high);
        // `max` would drop a NaN.
        self.upper_bound =
            if middle.is_finite() { self.upper_bound.max(-low).max(high) } else { f64::MAX };
    }
}
