//! The adaptive plan for sampled gradients. Each round doubles the samples, until successive
//! answers agree. Then one round settles, and is certified.

use super::pace::{Pace, Reversals};
use super::{FIRST_ITERATIONS, Guard, Trend};
use crate::backend::space::{Motion, Move};
use crate::optim::proximal::driver::{Calibration, Plan, Reaction, Round, Shortfall};
use crate::optim::watch::Status;

const LONGEST_BURST: usize = 8;
/// The noise ceiling in the first round. It falls as the square root of a round's length.
const FIRST_CEILING: f64 = 0.5;
/// The most that a settling round's steps sum to. It starts near the optimum, so more would only
/// bias its average.
const SETTLING_REACH: f64 = 40.0;
/// Far longer than a step, so that zeros follow a smoothed gradient: see [`Move`].
const PROX_STEP: f64 = 2.0;
/// The share of a round that is left out of its average.
const WARM_UP: f64 = 0.125;
/// A settling round follows a drift below the first, and is certified if its own is below the
/// second. A drift of pure noise is three times the error of the later answer.
const SETTLING_DRIFT: f64 = 3.5;
const RIPE_DRIFT: f64 = 2.2;
/// The share of the samples that a failed certificate asked for which goes to exploring first.
const EXPLORING_SHARE: f64 = 0.3;
/// Rounds, or failed certificates, without progress before giving up.
const DRIFT_PATIENCE: usize = 5;
const CERTIFICATE_PATIENCE: usize = 3;

pub struct AdaptiveSampled {
    first_round: Round,
    largest_batch: usize,
    limit: f64,
    round: Round,
    /// What the last failed certificate asked for.
    needed: Shortfall,
    steps: usize,
    pace: Pace,
    guard: Guard,
    drifts: Trend,
    distances: Trend,
}

impl AdaptiveSampled {
    /// Batches double from `smallest_batch` to at most `largest_batch`, and no step moves a
    /// coordinate further than `limit`.
    pub fn new(
        smallest_batch: usize,
        largest_batch: usize,
        limit: f64,
        reversals: Reversals,
    ) -> Self {
        let round = Round {
            iterations: FIRST_ITERATIONS,
            batch: smallest_batch,
            prox_step: PROX_STEP,
            settling: false,
        };
        let mut plan = Self {
            first_round: round,
            largest_batch,
            limit,
            round,
            needed: Shortfall::default(),
            steps: 0,
            pace: Pace::new(reversals),
            guard: Guard::default(),
            drifts: Trend::new(DRIFT_PATIENCE),
            distances: Trend::new(CERTIFICATE_PATIENCE),
        };
        plan.begin(round);
        plan
    }

    /// For a curved penalty, whose prox takes back part of any momentum. That would pass for
    /// overshooting.
    pub fn without_momentum(mut self) -> Self {
        self.pace.forgo_momentum();
        self
    }

    /// Skips the rounds of fewer than `samples` samples.
    pub fn starting_at(mut self, samples: f64) -> Self {
        self.begin(self.round_of(samples.max(self.first_round.samples()), false));
        self
    }

    /// Starts from the [`step_size`](Self::step_size) of a run on a similar problem.
    pub fn with_step_size(mut self, step: f64) -> Self {
        self.pace.step = step;
        self
    }

    pub fn step_size(&self) -> f64 {
        self.pace.step
    }

    fn begin(&mut self, round: Round) {
        let iterations = round.iterations as f64;
        let ceiling = FIRST_CEILING * (FIRST_ITERATIONS as f64 / iterations).sqrt();
        let ceiling =
            if round.settling { ceiling.min(SETTLING_REACH / iterations) } else { ceiling };
        self.pace.begin_round(round.iterations, ceiling, round.settling);
        (self.round, self.guard) = (round, Guard::default());
    }

    /// Longer rounds let slow directions relax, and larger batches cost less a sample, so both
    /// grow.
    fn round_of(&self, samples: f64, settling: bool) -> Round {
        let (first, fewest_iterations) = (self.first_round, self.needed.iterations);
        let doublings = (samples / first.samples()).log2().round() as u32;
        let mut batch = self.largest_batch.min(first.batch << (doublings / 3).min(16));
        while batch > first.batch && samples < (batch * fewest_iterations) as f64 {
            batch /= 2;
        }
        Round {
            iterations: fewest_iterations.max((samples / batch as f64) as usize),
            batch,
            settling,
            ..first
        }
    }
}

impl Plan for AdaptiveSampled {
    fn round(&self) -> Round {
        self.round
    }

    fn calibrate(&mut self, calibration: Calibration) {
        self.pace.noise = calibration.noise;
    }

    fn burst(&self) -> usize {
        (self.steps / FIRST_ITERATIONS).clamp(1, LONGEST_BURST)
    }

    fn step(&mut self, index: usize) -> (usize, Move) {
        self.steps += 1;
        let (step, momentum) = self.pace.next();
        let averaged = index.checked_sub((WARM_UP * self.round.iterations as f64) as usize);
        let average_weight = averaged.map_or(0.0, |count| 1.0 / (count + 1) as f64);
        (
            self.round.batch,
            Move { step, prox_step: PROX_STEP, limit: self.limit, momentum, average_weight },
        )
    }

    fn observe(&mut self, motion: Motion, steps: usize) -> Reaction {
        let reaction = self.guard.judge(motion.size / steps as f64);
        match reaction {
            Reaction::Proceed => self.pace.observe(&motion, steps),
            _ => self.pace.back_off(),
        }
        reaction
    }

    fn is_ripe(&self, drift: f64) -> bool {
        self.round.settling && drift <= RIPE_DRIFT
    }

    fn advance(&mut self, drift: f64, shortfall: Option<Shortfall>) -> Option<Status> {
        let settles = !self.round.settling && drift <= SETTLING_DRIFT;
        let is_stalled = match shortfall {
            Some(shortfall) => self.distances.is_stalled_at(shortfall.distance),
            None => !settles && self.drifts.is_stalled_at(drift),
        };
        // After a failed certificate one round explores, at no greater cost, before the next
        // settles.
        self.needed = shortfall.unwrap_or(self.needed);
        let growth = if shortfall.is_some() { 1.0 } else { 2.0 };
        let share = if settles { 1.0 } else { EXPLORING_SHARE };
        let samples = (growth * self.round.samples()).max(share * self.needed.samples);
        self.begin(self.round_of(samples, settles));
        is_stalled.then_some(Status::Stalled)
    }

    fn fraction(&self) -> f64 {
        // Drift halves as the work doubles.
        (RIPE_DRIFT / (2.0 * self.drifts.best)).min(1.0)
    }
}
