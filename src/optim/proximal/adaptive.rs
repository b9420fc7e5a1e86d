//! The plan that needs no tuning: FISTA with restart, whose step is set by watching the steps.
//!
//! It expects a metric that gives each coordinate a curvature near 1. Two things bound a step:
//!
//! - **Stability** bounds `step`. It grows while successive steps agree, and shrinks when they
//!   reverse. That finds the curvature that the gradient really shows, which for slow Markov chains
//!   is far below the Hessian's, since they answer a change of parameters only in part.
//! - **Noise** bounds `step / (1 - momentum)`, by a ceiling that falls as rounds grow. So a stiff
//!   problem gets short steps with momentum, and an easy one long steps with none.
//!
//! With sampled gradients each round doubles the samples, until successive answers agree.

use super::driver::{Plan, Reaction, Round, Shortfall};
use crate::backend::space::{Motion, Move};
use crate::optim::watch::Status;

const FIRST_ITERATIONS: usize = 32;
const FIRST_STEP: f64 = 2e-3;
/// The step's logarithm moves by this much for a burst of steps that agree exactly.
const GAIN: f64 = 0.25;
/// The correlation between successive steps at which the step size rests.
const RESTING_CORRELATION: f64 = -0.03;
const LONGEST_BURST: usize = 8;
/// A burst this many times larger in squared size than the recent ones is rejected.
const BLOW_UP: f64 = 100.0;
const MOST_RETREATS: usize = 40;

/// With exact gradients, steps whose squared size has swollen this much since a restart are cut by this factor.
const SWELLING: f64 = 9.0;
const CUT: f64 = 0.6;
const SLOW_GROWTH: f64 = 1.002;

/// The noise ceiling in the first round. It falls as the square root of a round's length.
const FIRST_CEILING: f64 = 0.5;
/// The sum of a settling round's steps. It starts near the optimum, and longer steps would only bias its average.
const SETTLING_REACH: f64 = 40.0;
/// Sampled gradients may lag the point, and more momentum than this would turn that into oscillation.
const MOST_SAMPLED_MOMENTUM: f64 = 0.6;
const SAMPLED_PROX_STEP: f64 = 2.0;
/// The share of a round that is left out of its average.
const WARM_UP: f64 = 0.125;
/// A settling round follows a drift below the first, and is certified if its own is below the second.
const SETTLING_DRIFT: f64 = 3.5;
const RIPE_DRIFT: f64 = 2.2;
/// The share of the samples that a failed certificate asked for which goes to exploring first.
const EXPLORING_SHARE: f64 = 0.3;

#[derive(Clone, Copy)]
enum Gradients {
    Exact,
    /// `limit` is [`Move::limit`].
    Sampled {
        largest_batch: usize,
        limit: f64,
    },
}

pub struct Adaptive {
    gradients: Gradients,
    round: Round,
    first_round: Round,
    /// What the last failed certificate asked for.
    needed: Shortfall,
    steps: usize,
    step: f64,
    /// Steps since momentum last restarted.
    run: usize,
    /// The largest recent squared size of a step, slowly forgotten. `None` at the start of a round.
    usual_size: Option<f64>,
    /// With exact gradients: the least squared size since momentum restarted, and the step's growth.
    least_size: f64,
    growth: f64,
    retreats: usize,
    drifts: Trend,
    distances: Trend,
}

impl Adaptive {
    pub fn exact() -> Self {
        Self::new(Gradients::Exact, 1, Trend::new(100))
    }

    /// Batches double from `smallest_batch` to at most `largest_batch`, and no step moves a coordinate
    /// further than `limit`.
    pub fn sampled(smallest_batch: usize, largest_batch: usize, limit: f64) -> Self {
        Self::new(Gradients::Sampled { largest_batch, limit }, smallest_batch, Trend::new(4))
    }

    fn new(gradients: Gradients, batch: usize, trend: Trend) -> Self {
        let round = Round {
            iterations: FIRST_ITERATIONS,
            batch,
            prox_step: SAMPLED_PROX_STEP,
            settling: false,
        };
        Self {
            gradients,
            round,
            first_round: round,
            needed: Shortfall::default(),
            steps: 0,
            step: FIRST_STEP,
            run: 0,
            usual_size: None,
            least_size: f64::INFINITY,
            growth: GAIN.exp(),
            retreats: 0,
            drifts: trend,
            distances: trend,
        }
    }

    fn ceiling(&self) -> f64 {
        match self.gradients {
            // Far beyond any stable step, so that a flat objective cannot make it overflow.
            Gradients::Exact => 1e6,
            Gradients::Sampled { .. } => {
                let iterations = self.round.iterations as f64;
                let ceiling = FIRST_CEILING * (FIRST_ITERATIONS as f64 / iterations).sqrt();
                if self.round.settling { ceiling.min(SETTLING_REACH / iterations) } else { ceiling }
            }
        }
    }

    /// With exact gradients, a stable step neither reverses nor swells. After the first that does, growth is slow.
    fn adapt_exact(&mut self, size: f64, correlation: f64) {
        self.least_size = if self.run <= 1 { size } else { self.least_size.min(size) };
        if correlation < 0.0 || size > SWELLING * self.least_size {
            (self.step, self.run, self.growth) = (self.step * CUT, 0, SLOW_GROWTH);
        } else {
            self.step *= self.growth;
        }
    }

    /// Makes the next round at least twice as large, and as large as `needed`.
    ///
    /// Longer rounds let slow directions relax, and larger batches cost less a sample, so both grow.
    fn enlarge(&mut self, largest_batch: usize, needed: Shortfall) {
        let samples = needed.samples.max(2.0 * self.round.samples());
        let doublings = (samples / self.first_round.samples()).log2().round() as u32;
        let mut batch = largest_batch.min(self.first_round.batch << (doublings / 3).min(16));
        while batch > self.first_round.batch && samples < (batch * needed.iterations) as f64 {
            batch /= 2;
        }
        self.round.batch = batch;
        self.round.iterations = needed.iterations.max((samples / batch as f64) as usize);
    }
}

impl Plan for Adaptive {
    fn round(&self) -> Round {
        self.round
    }

    fn burst(&self) -> usize {
        match self.gradients {
            Gradients::Exact => 1,
            Gradients::Sampled { .. } => (self.steps / FIRST_ITERATIONS).clamp(1, LONGEST_BURST),
        }
    }

    fn step(&mut self, index: usize) -> (usize, Move) {
        self.step = self.step.min(self.ceiling());
        let (step, nesterov) = (self.step, self.run as f64 / (self.run + 3) as f64);
        self.run += 1;
        self.steps += 1;
        let scalars = match self.gradients {
            Gradients::Exact => Move {
                step,
                prox_step: step,
                limit: f64::INFINITY,
                momentum: nesterov,
                average_weight: 1.0,
            },
            Gradients::Sampled { limit, .. } => {
                let averaged = index.checked_sub((WARM_UP * self.round.iterations as f64) as usize);
                Move {
                    step,
                    prox_step: self.round.prox_step,
                    limit,
                    momentum: if self.round.settling {
                        0.0
                    } else {
                        nesterov.min(MOST_SAMPLED_MOMENTUM).min(1.0 - step / self.ceiling())
                    },
                    average_weight: averaged.map_or(0.0, |count| 1.0 / (count + 1) as f64),
                }
            }
        };
        (self.round.batch, scalars)
    }

    fn observe(&mut self, motion: Motion, steps: usize) -> Reaction {
        let size = motion.size / steps as f64;
        if !size.is_finite()
            || self.usual_size.is_some_and(|usual| usual > 0.0 && size > BLOW_UP * usual)
        {
            log::debug!("rejected steps of {:.2e}", self.step);
            (self.step, self.run, self.usual_size) = (self.step / 2.0, 0, None);
            self.retreats += 1;
            return if self.retreats > MOST_RETREATS {
                Reaction::Stop(Status::Diverged)
            } else {
                Reaction::Retreat
            };
        }
        self.usual_size = Some(self.usual_size.map_or(size, |usual| size.max(0.98 * usual)));

        let correlation =
            if size > 0.0 { (motion.persistence / motion.size).clamp(-1.0, 1.0) } else { 0.0 };
        match self.gradients {
            Gradients::Exact => self.adapt_exact(size, correlation),
            // The squared term cuts a step that is plainly unstable faster than it grew.
            Gradients::Sampled { .. } => {
                self.step *= (GAIN * (correlation - RESTING_CORRELATION)
                    - correlation.min(0.0).powi(2) / 2.0)
                    .exp()
            }
        }
        if motion.descent < 0.0 {
            self.run = 0;
        }
        Reaction::Proceed
    }

    fn is_ripe(&self, drift: f64) -> bool {
        matches!(self.gradients, Gradients::Exact) || (self.round.settling && drift <= RIPE_DRIFT)
    }

    fn advance(&mut self, drift: f64, shortfall: Option<Shortfall>) -> Option<Status> {
        log::debug!("the step is {:.4} under a ceiling of {:.4}", self.step, self.ceiling());
        let stalled = match shortfall {
            Some(shortfall) => self.distances.is_stalled_at(shortfall.distance),
            None => self.drifts.is_stalled_at(drift),
        };
        (self.usual_size, self.retreats) = (None, 0);
        if let Gradients::Sampled { largest_batch, .. } = self.gradients {
            if let Some(shortfall) = shortfall {
                // One more round explores, at a share of the effort, before the next settles.
                self.needed = shortfall;
                self.round.iterations = self.round.iterations.div_ceil(2);
            }
            self.round.settling =
                shortfall.is_none() && !self.round.settling && drift <= SETTLING_DRIFT;
            let share = if self.round.settling { 1.0 } else { EXPLORING_SHARE };
            self.enlarge(
                largest_batch,
                Shortfall { samples: share * self.needed.samples, ..self.needed },
            );
        }
        stalled.then_some(Status::Stalled)
    }

    fn fraction(&self) -> f64 {
        // Drift halves as the work doubles.
        (RIPE_DRIFT / (2.0 * self.drifts.best)).min(1.0)
    }
}

/// Notices when a measure of error has stopped falling.
#[derive(Clone, Copy)]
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
