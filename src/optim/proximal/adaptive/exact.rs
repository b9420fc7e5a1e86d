//! The adaptive plan for exact gradients, where a stable step neither reverses nor swells.
//!
//! It takes one gradient a step, and relies on a good metric. Backtracking takes two and relies on
//! nothing, so users' own problems get that instead: see `Textbook::self_tuning`.

use super::{FIRST_ITERATIONS, FIRST_STEP, Guard, Trend};
use crate::backend::space::{Motion, Move};
use crate::optim::proximal::driver::{Plan, Reaction, Round, Shortfall};
use crate::optim::proximal::schedule::nesterov;
use crate::optim::watch::Status;

/// The step grows by the first factor until it has once been too long, and then by the second.
const FAST_GROWTH: f64 = 1.3;
const SLOW_GROWTH: f64 = 1.002;
const CUT: f64 = 0.6;
/// A step is too long if its squared size is this many times the least since momentum restarted.
const SWELLING: f64 = 9.0;
/// Far beyond any stable step, so that a flat objective cannot make it overflow.
const LONGEST_STEP: f64 = 1e6;
/// Rounds without progress before giving up.
const PATIENCE: usize = 100;

pub struct AdaptiveExact {
    step: f64,
    growth: f64,
    /// Steps since momentum last restarted, and the least squared size among them.
    run: usize,
    least_size: f64,
    guard: Guard,
    distances: Trend,
}

impl AdaptiveExact {
    pub fn new() -> Self {
        Self {
            step: FIRST_STEP,
            growth: FAST_GROWTH,
            run: 0,
            least_size: f64::INFINITY,
            guard: Guard::default(),
            distances: Trend::new(PATIENCE),
        }
    }
}

impl Plan for AdaptiveExact {
    fn round(&self) -> Round {
        Round { iterations: FIRST_ITERATIONS, batch: 1, prox_step: self.step, settling: false }
    }

    fn burst(&self) -> usize {
        1
    }

    fn step(&mut self, _index: usize) -> (usize, Move) {
        let (step, momentum) = (self.step, nesterov(self.run));
        self.run += 1;
        (1, Move::textbook(step, momentum, 1.0))
    }

    fn observe(&mut self, motion: Motion, _steps: usize) -> Reaction {
        let reaction = self.guard.judge(motion.size);
        self.least_size =
            if self.run <= 1 { motion.size } else { self.least_size.min(motion.size) };
        if reaction != Reaction::Proceed
            || motion.persistence < 0.0
            || motion.size > SWELLING * self.least_size
        {
            (self.step, self.growth, self.run) = (self.step * CUT, SLOW_GROWTH, 0);
        } else {
            self.step = LONGEST_STEP.min(self.step * self.growth);
        }
        if motion.descent < 0.0 {
            self.run = 0;
        }
        reaction
    }

    fn is_ripe(&self, _drift: f64) -> bool {
        true
    }

    fn advance(&mut self, _drift: f64, shortfall: Option<Shortfall>) -> Option<Status> {
        self.guard = Guard::default();
        self.distances
            .is_stalled_at(shortfall.unwrap_or_default().distance)
            .then_some(Status::Stalled)
    }

    fn fraction(&self) -> f64 {
        // Each step gains about as many digits as the last.
        1.0 / (1.0 + self.distances.best.ln().max(0.0))
    }
}
