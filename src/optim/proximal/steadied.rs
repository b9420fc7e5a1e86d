//! The adaptive plan, for any number of coordinates and any penalty.
//!
//! That plan shortens its step while successive steps reverse. Two things reverse steps of any length,
//! and would shrink them to nothing: chance, when few coordinates move, and a curved penalty, whose
//! prox takes back part of the momentum. So here reversals are pooled over recent bursts, and mild
//! ones are forgiven. Those of an unstable step grow in size, and soon dominate the pool.

use super::Adaptive;
use super::driver::{Plan, Reaction, Round, Shortfall};
use crate::backend::space::{Motion, Move};
use crate::optim::watch::Status;

/// The share of the pool that outlasts a burst.
const MEMORY: f64 = 0.95;
/// Added to the correlation. A curved penalty takes at most about 0.2 from it.
const FORGIVEN: f64 = 0.3;

pub struct Steadied {
    plan: Adaptive,
    size: f64,
    persistence: f64,
}

impl Steadied {
    pub fn new(plan: Adaptive) -> Self {
        Self { plan, size: 0.0, persistence: 0.0 }
    }
}

impl Plan for Steadied {
    fn round(&self) -> Round {
        self.plan.round()
    }

    fn burst(&self) -> usize {
        self.plan.burst()
    }

    fn step(&mut self, index: usize) -> (usize, Move) {
        self.plan.step(index)
    }

    fn observe(&mut self, motion: Motion, steps: usize) -> Reaction {
        let size = MEMORY * self.size + motion.size;
        let persistence = MEMORY * self.persistence + motion.persistence;
        let pooled = if size > 0.0 { (persistence / size + FORGIVEN) * motion.size } else { 0.0 };
        let reaction = self.plan.observe(Motion { persistence: pooled, ..motion }, steps);
        if reaction == Reaction::Proceed {
            (self.size, self.persistence) = (size, persistence);
        }
        reaction
    }

    fn is_ripe(&self, drift: f64) -> bool {
        self.plan.is_ripe(drift)
    }

    fn advance(&mut self, drift: f64, shortfall: Option<Shortfall>) -> Option<Status> {
        self.plan.advance(drift, shortfall)
    }

    fn fraction(&self) -> f64 {
        self.plan.fraction()
    }
}
