//! The plan that follows a [`Schedule`] to the letter. Its rounds only set when the answer is
//! tested.

use super::driver::{Calibration, Plan, Problem, Reaction, Round, Shortfall};
use super::{Averaging, Schedule};
use crate::backend::space::{Motion, Move};
use crate::error::{Result, require};
use crate::optim::watch::Status;

const FIRST_ITERATIONS: usize = 16;
/// Exact gradients make tests cheap, so rounds grow only by this share of the steps so far.
const EXACT_GROWTH: usize = 8;
/// A self-tuning step grows by this factor each time, until backtracking halves it.
const REGROWTH: f64 = 1.05;
const MOST_HALVINGS: usize = 200;
/// A sampled round is certified if its drift is at most this.
const RIPE_DRIFT: f64 = 2.0;
/// No batch exceeds this, which one gradient would take minutes to reach.
const LARGEST_BATCH: f64 = u32::MAX as f64;

pub struct Textbook {
    schedule: Schedule,
    sampled: bool,
    /// The schedule's first step, as estimated and as backtracking left it.
    first_step: f64,
    regrowth: f64,
    round: Round,
    steps: usize,
    samples: f64,
    /// Steps since momentum last restarted.
    run: usize,
    /// The momentum sequence's `t(run)`.
    term: f64,
    /// The sum of the averaging weights, in units of the last.
    weights: f64,
}

impl Textbook {
    /// If the schedule has no step, the problem must report its curvature.
    pub fn new(schedule: Schedule, sampled: bool) -> Result<Self> {
        schedule.check()?;
        require!(!(sampled && schedule.backtracking), "backtracking needs exact gradients");
        let mut plan = Self {
            schedule,
            sampled,
            first_step: schedule.step.unwrap_or(1.0),
            regrowth: 1.0,
            round: Round { iterations: 0, batch: 0, prox_step: 0.0, settling: false },
            steps: 0,
            samples: 0.0,
            run: 0,
            term: 1.0,
            weights: 0.0,
        };
        plan.plan_round();
        Ok(plan)
    }

    /// FISTA with restart for exact gradients, whose step follows the curvature both ways.
    pub fn self_tuning() -> Result<Self> {
        let schedule = Schedule { restart: true, backtracking: true, ..Schedule::fista() };
        Ok(Self { regrowth: REGROWTH, ..Self::new(schedule, false)? })
    }

    fn step_size(&self, n: usize) -> f64 {
        (self.first_step * (n as f64).powf(-self.schedule.step_decay)).max(f64::MIN_POSITIVE.sqrt())
    }

    fn batch(&self, n: usize) -> usize {
        let batch = self.schedule.batch as f64 * (n as f64).powf(self.schedule.batch_growth);
        if self.sampled { batch.ceil().min(LARGEST_BATCH) as usize } else { 1 }
    }

    /// A sampled round draws as many samples as all before it.
    fn plan_round(&mut self) {
        let (mut iterations, mut samples) = (0, 0.0);
        let fewest = match (self.sampled, self.steps) {
            (true, 1..) => 1,
            _ => FIRST_ITERATIONS.max(self.steps / EXACT_GROWTH),
        };
        while iterations < fewest || (self.sampled && samples < self.samples) {
            iterations += 1;
            samples += self.batch(self.steps + iterations) as f64;
        }
        self.samples += samples;
        self.round = Round {
            iterations,
            batch: (samples / iterations as f64).ceil() as usize,
            prox_step: self.first_step,
            settling: false,
        };
    }

    fn next_momentum(&mut self) -> f64 {
        let previous = self.term;
        self.run += 1;
        self.term = self.schedule.momentum.term(self.run, previous);
        (previous - 1.0) / self.term
    }

    fn next_average_weight(&mut self) -> f64 {
        let decay = match self.schedule.averaging {
            Averaging::Last => 0.0,
            Averaging::Uniform => 1.0,
            Averaging::Weighted(power) => (1.0 - 1.0 / self.steps as f64).powf(power),
        };
        self.weights = decay * self.weights + 1.0;
        self.weights.recip()
    }
}

impl Plan for Textbook {
    fn round(&self) -> Round {
        self.round
    }

    fn calibrate(&mut self, calibration: Calibration) {
        if let (None, Some(curvature)) = (self.schedule.step, calibration.curvature) {
            self.first_step = curvature.largest.recip();
        }
    }

    fn burst(&self) -> usize {
        1
    }

    fn step(&mut self, _index: usize) -> (usize, Move) {
        self.steps += 1;
        let step = self.step_size(self.steps);
        let scalars = Move::textbook(step, self.next_momentum(), self.next_average_weight());
        (self.batch(self.steps), scalars)
    }

    fn backtrack(&mut self, scalars: &mut Move, problem: &mut impl Problem) -> Result<()> {
        for _ in 0..MOST_HALVINGS {
            if !(self.schedule.backtracking && problem.overshoots(scalars.step)?) {
                break;
            }
            self.first_step /= 2.0;
            let step = self.step_size(self.steps);
            (scalars.step, scalars.prox_step) = (step, step);
        }
        Ok(())
    }

    fn observe(&mut self, motion: Motion, _steps: usize) -> Reaction {
        if !motion.size.is_finite() {
            return Reaction::Stop(Status::Diverged);
        }
        if self.schedule.restart && motion.descent < 0.0 {
            (self.run, self.term) = (0, 1.0);
        }
        if motion.size > 0.0 {
            self.first_step *= self.regrowth;
        }
        Reaction::Proceed
    }

    fn is_ripe(&self, drift: f64) -> bool {
        !self.sampled || drift <= RIPE_DRIFT
    }

    fn advance(&mut self, _drift: f64, _shortfall: Option<Shortfall>) -> Option<Status> {
        self.plan_round();
        None
    }

    fn fraction(&self) -> f64 {
        0.0
    }
}
