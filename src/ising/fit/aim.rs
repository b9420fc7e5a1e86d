//! How far a fit goes: to a certificate, or only far enough to be compared with others.

use super::objective::Objective;

/// A rough fit settles after a round of this many samples, in all and for each row.
const ROUGH_SAMPLES: f64 = 2.5e5;
const ROUGH_SAMPLES_PER_ROW: f64 = 8.0;
/// A rough fit by enumeration stops at this share of its tolerance, since digits come cheaply
/// there.
const ROUGH_SHARE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aim {
    /// The answer that the user gets.
    Certified,
    /// One of a series, with no certificate. Nothing would then show that timid steps had left it
    /// at its start, so it is given its first step size.
    Rough { first_step: f64 },
}

impl Aim {
    /// Whether a round of this many samples is as much as the fit deserves, however far it drifted.
    pub fn is_met_by(self, samples: f64, objective: &Objective) -> bool {
        self != Self::Certified
            && samples >= ROUGH_SAMPLES.max(ROUGH_SAMPLES_PER_ROW * objective.rows())
    }

    /// The tolerance that ends a fit by enumeration, or `None` if it goes on to rounding.
    pub fn exact_tolerance(self, objective: &Objective) -> Option<f64> {
        let tolerance = objective.settings.tolerance;
        match self {
            Self::Rough { .. } => Some(ROUGH_SHARE * tolerance),
            // A schedule may take for ever to reach rounding.
            Self::Certified => objective.settings.schedule.map(|_| tolerance),
        }
    }
}
