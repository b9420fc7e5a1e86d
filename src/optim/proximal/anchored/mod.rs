//! The plan for finite sums: FISTA with restart, on minibatches whose noise vanishes at the
//! optimum.
//!
//! The problem anchors each round at a point whose exact gradient it knows, and its minibatches
//! estimate only the change from there. Each round then cuts the error by a factor. When that
//! factor is poor, rounds lengthen and batches grow, up to the whole sum.

mod batches;
mod ledger;

pub use batches::Batches;
pub use ledger::Ledger;

use super::driver::{Calibration, Curvature, Plan, Reaction, Round, Shortfall};
use super::schedule::nesterov;
use crate::backend::space::{Motion, Move};
use crate::optim::watch::Status;

const FIRST_ITERATIONS: usize = 32;
/// Noisy steps are judged this many at a time.
const BURST: usize = 4;
/// A batch of more than this share of the rows saves too little, and becomes all of them.
const LARGEST_SHARE: f64 = 0.3;
/// The step's share of `1 / L`, since `L` is estimated from below.
const SAFETY: f64 = 0.9;
/// Noise bounds `step / (1 - momentum)` by this times the batch over the Hessian's trace.
const NOISE_CEILING: f64 = 0.5;
/// A round that leaves more than this share of the residual doubles the work of the next.
const POOR_PROGRESS: f64 = 0.2;
/// The share of a noisy round that is left out of its average.
const WARM_UP: f64 = 0.4;
/// Successive steps that correlate below the first are unstable, and are cut to the second share.
const REVERSAL: f64 = -0.7;
const CUT: f64 = 0.7;
/// An exact round ends once its steps have shrunk to this share, since its anchor's metric and
/// working set are stale by then, or to the second share of the tolerance.
const ROUND_GOAL: f64 = 0.003;
const FINAL_GOAL: f64 = 0.1;
const LEAST_CAUTION: f64 = 1e-12;

pub struct Anchored {
    rows: usize,
    round: Round,
    doublings: usize,
    curvature: Curvature,
    /// The share of the step that has proved safe.
    caution: f64,
    /// Steps since momentum last restarted.
    run: usize,
    /// The squared size of the round's first step.
    first_size: Option<f64>,
    /// The distance from the optimum after the first round, and after the last.
    distances: Option<(f64, f64)>,
}

impl Anchored {
    /// The problem's drift must be its distance from the optimum in the round's own coordinates, or
    /// infinite if it has undone the round.
    pub fn new(rows: usize, first_batch: usize) -> Self {
        let mut plan = Self {
            rows,
            round: Round {
                iterations: FIRST_ITERATIONS,
                batch: 0,
                prox_step: 1.0,
                settling: false,
            },
            doublings: 0,
            curvature: Curvature { largest: 1.0, trace: 1.0 },
            caution: 1.0,
            run: 0,
            first_size: None,
            distances: None,
        };
        plan.set_batch(first_batch);
        plan
    }

    fn set_batch(&mut self, batch: usize) {
        let is_partial = batch as f64 <= LARGEST_SHARE * self.rows as f64;
        self.round.batch = if is_partial { batch } else { self.rows };
    }

    fn is_exact(&self) -> bool {
        self.round.batch == self.rows
    }

    fn halve_step(&mut self) -> Option<Status> {
        (self.caution, self.run) = (self.caution / 2.0, 0);
        (self.caution < LEAST_CAUTION).then_some(Status::Diverged)
    }
}

impl Plan for Anchored {
    fn round(&self) -> Round {
        self.round
    }

    fn calibrate(&mut self, calibration: Calibration) {
        self.curvature = calibration.curvature.unwrap_or(self.curvature);
        (self.run, self.first_size) = (0, None);
    }

    fn burst(&self) -> usize {
        if self.is_exact() { 1 } else { BURST }
    }

    fn step(&mut self, index: usize) -> (usize, Move) {
        let Round { iterations, batch, .. } = self.round;
        let (ceiling, first_averaged) = if self.is_exact() {
            (f64::INFINITY, index)
        } else {
            let ceiling = NOISE_CEILING * batch as f64 / self.curvature.trace;
            (ceiling, (WARM_UP * iterations as f64) as usize)
        };
        let longest = (SAFETY / self.curvature.largest).min(ceiling);
        let momentum = nesterov(self.run).min(1.0 - longest / ceiling);
        self.run += 1;
        let average_weight = 1.0 / (index.saturating_sub(first_averaged) + 1) as f64;
        (batch, Move::textbook(self.caution * longest, momentum, average_weight))
    }

    fn observe(&mut self, motion: Motion, _steps: usize) -> Reaction {
        if !motion.size.is_finite() {
            return self.halve_step().map_or(Reaction::Retreat, Reaction::Stop);
        }
        if motion.persistence < REVERSAL * motion.size {
            // Rounding alone can reverse steps, so this is no sign of divergence.
            (self.caution, self.run) = ((CUT * self.caution).max(LEAST_CAUTION), 0);
        } else if motion.descent < 0.0 {
            self.run = 0;
        }
        let goal = self.distances.map_or(0.0, |(_, last)| FINAL_GOAL / last).max(ROUND_GOAL);
        let is_done = motion.size <= goal * goal * *self.first_size.get_or_insert(motion.size);
        if is_done && self.is_exact() { Reaction::Finish } else { Reaction::Proceed }
    }

    fn is_ripe(&self, drift: f64) -> bool {
        drift.is_finite()
    }

    fn advance(&mut self, drift: f64, shortfall: Option<Shortfall>) -> Option<Status> {
        log::debug!("{:?}, caution {}", self.curvature, self.caution);
        let Some(Shortfall { distance, .. }) = shortfall else {
            self.set_batch(2 * self.round.batch);
            return self.halve_step().map(|_| Status::Stalled);
        };
        self.caution = (2.0 * self.caution).min(1.0);
        if self.distances.is_some_and(|(_, before)| drift > POOR_PROGRESS * before) {
            self.doublings += 1;
            if self.is_exact() || self.doublings % 2 == 1 {
                self.round.iterations *= 2;
            } else {
                self.set_batch(2 * self.round.batch);
            }
        }
        self.distances = Some((self.distances.map_or(distance, |(first, _)| first), distance));
        None
    }

    fn fraction(&self) -> f64 {
        self.distances.map_or(0.0, |(first, last)| (1.0 - last.ln() / first.ln()).max(0.0))
    }
}
