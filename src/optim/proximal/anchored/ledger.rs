//! Judges the rounds of a problem that knows its objective.

use crate::optim::proximal::Verdict;

/// A run stalls after this many rounds that improve neither the objective nor the residual.
const PATIENCE: usize = 4;

pub struct Ledger {
    objective: f64,
    /// Changes of the objective that are smaller than this mean nothing.
    rounding: f64,
    least_distance: f64,
    idle_rounds: usize,
}

impl Ledger {
    pub fn new(objective: f64, rounding: f64) -> Self {
        Self { objective, rounding, least_distance: f64::INFINITY, idle_rounds: 0 }
    }

    /// Whether a round that ended at this objective should stand.
    pub fn accepts(&mut self, objective: f64) -> bool {
        let stands = objective <= self.objective + self.rounding;
        if stands {
            let fell = objective < self.objective - self.rounding;
            self.idle_rounds = if fell { 0 } else { self.idle_rounds + 1 };
            self.objective = objective;
        }
        stands
    }

    /// The verdict on an answer whose residual is `distance` times the tolerance.
    pub fn verdict(&mut self, distance: f64) -> Verdict {
        if distance < 0.9 * self.least_distance {
            (self.least_distance, self.idle_rounds) = (distance, 0);
        }
        if distance <= 1.0 {
            Verdict::Converged
        } else if self.idle_rounds >= PATIENCE {
            Verdict::Hopeless
        } else {
            Verdict::short_by(distance)
        }
    }
}
