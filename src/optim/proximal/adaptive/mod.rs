//! The plans that need no tuning: FISTA with restart, whose step is set by watching the steps.
//!
//! They expect a metric that gives each coordinate a curvature near 1, and never need an objective
//! value.

mod exact;
mod pace;
mod sampled;

pub use exact::AdaptiveExact;
pub use pace::Reversals;
pub use sampled::AdaptiveSampled;

use super::driver::Reaction;
use crate::optim::watch::Status;

const FIRST_ITERATIONS: usize = 32;
/// Safe for all but the stiffest problems, and soon outgrown.
const FIRST_STEP: f64 = 2e-3;

/// Rejects the steps of a round that blow up. Each round needs a new one.
#[derive(Default)]
struct Guard {
    /// The largest recent squared size of a step, slowly forgotten.
    usual_size: f64,
    retreats: usize,
}

impl Guard {
    const BLOW_UP: f64 = 100.0;
    const MOST_RETREATS: usize = 40;

    /// Anything but [`Reaction::Proceed`] calls for a shorter step.
    fn judge(&mut self, size: f64) -> Reaction {
        if size.is_finite() && (self.usual_size == 0.0 || size <= Self::BLOW_UP * self.usual_size) {
            self.usual_size = size.max(0.98 * self.usual_size);
            return Reaction::Proceed;
        }
        log::debug!("rejected steps of squared size {size:.2e}");
        *self = Self { usual_size: 0.0, retreats: self.retreats + 1 };
        if self.retreats > Self::MOST_RETREATS {
            Reaction::Stop(Status::Diverged)
        } else {
            Reaction::Retreat
        }
    }
}

/// Notices when a measure of error has stopped falling.
struct Trend {
    best: f64,
    rounds_since_best: usize,
    patience: usize,
}

impl Trend {
    fn new(patience: usize) -> Self {
        Self { best: f64::INFINITY, rounds_since_best: 0, patience }
    }

    fn is_stalled_at(&mut self, error: f64) -> bool {
        if error < 0.8 * self.best {
            (self.best, self.rounds_since_best) = (error, 0);
        } else {
            self.rounds_since_best += 1;
        }
        self.rounds_since_best >= self.patience
    }
}
