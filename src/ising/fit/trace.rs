//! The record of a sampled fit's rounds.

use serde::{Deserialize, Serialize};

use crate::ising::centred::Centred;
use crate::optim::proximal::Round;

/// One round of a fit by Markov chains. Nothing in it depends on the clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RoundRecord {
    /// Sweeps of single chains that the round was allotted.
    pub samples: u64,
    /// The edges of its answer.
    pub edges: usize,
    /// The divergence of its answer from the one before, in multiples of what the tolerance allows.
    pub drift: f64,
}

impl RoundRecord {
    pub(super) fn new(round: &Round, answer: &Centred, drift: f64) -> Self {
        // JSON has neither infinity nor NaN, and `min` drops both.
        let drift = drift.min(f64::MAX);
        Self { samples: round.samples() as u64, edges: answer.features.pairs.len(), drift }
    }
}
