//! The one proximal loop. It knows no model and no back end, and never looks inside a vector.
//!
//! A run is a series of rounds. A [`Plan`] sets each round's length and each step's scalars. A
//! [`Problem`] estimates gradients, may change its coordinates between rounds, and alone says when
//! the answer is good enough.

use crate::backend::space::{Iterate, Motion, Move};
use crate::optim::watch::{Halt, Haltable, Stage, Status, Watch};
use crate::{Error, Result};

/// A stretch of steps in fixed coordinates, whose answer is their average.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Round {
    pub iterations: usize,
    /// Samples in each gradient estimate.
    pub batch: usize,
    /// The [`Move::prox_step`] under which averaged states tell zeros from nonzeros.
    pub prox_step: f64,
    /// The answer will be certified, so the problem should hold its zeros fixed.
    pub settling: bool,
}

impl Round {
    pub fn samples(&self) -> f64 {
        self.iterations as f64 * self.batch as f64
    }
}

/// A problem's judgement of its answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Converged,
    Short(Shortfall),
    /// No further step can help.
    Hopeless,
}

impl Verdict {
    /// Short by `distance` times the tolerance, with no demand on the next round.
    pub fn short_by(distance: f64) -> Self {
        Self::Short(Shortfall { distance, ..Shortfall::default() })
    }
}

/// How an answer fell short, and the least that the next round needs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shortfall {
    /// From the optimum, in multiples of the tolerance.
    pub distance: f64,
    pub samples: f64,
    pub iterations: usize,
}

/// What a problem measured of its Hessian, in the iterate's metric.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Curvature {
    /// The largest eigenvalue.
    pub largest: f64,
    /// The sum of them all, roughly.
    pub trace: f64,
}

/// What a problem found out as it began a round.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Calibration {
    pub curvature: Option<Curvature>,
    /// The [`Motion::size`] of one step of this round at the optimum, where it is all noise.
    pub noise: Option<f64>,
}

/// A model's side of a run: its gradients, its coordinates and its test of optimality.
pub trait Problem {
    type Iterate: Iterate;

    fn iterate(&mut self) -> &mut Self::Iterate;

    /// May replace the iterate, to change the working set or the metric.
    fn begin_round(&mut self, _round: &Round, _watch: &mut Watch) -> Haltable<Calibration> {
        Ok(Calibration::default())
    }

    /// Fills in the iterate's gradient from about `batch` samples.
    fn estimate_gradient(&mut self, batch: usize) -> Result<()>;

    /// Whether a step this long, down that gradient, meets more curvature than it is safe for.
    fn overshoots(&mut self, _step: f64) -> Result<bool> {
        Err(Error::Input("this model does not support backtracking".into()))
    }

    fn after_step(&mut self, _watch: &mut Watch) -> Haltable<()> {
        Ok(())
    }

    /// Takes the round's answer, and returns its drift: how far it is from the answer before, in
    /// multiples of the error that is tolerated. Halving the variance of a noisy answer halves its
    /// drift.
    fn end_round(&mut self, round: &Round, watch: &mut Watch) -> Haltable<f64>;

    /// Judges the last round's answer.
    fn certify(&mut self, round: &Round, watch: &mut Watch) -> Haltable<Verdict>;
}

/// What a plan wants done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reaction {
    Proceed,
    /// End the round here.
    Finish,
    /// Start the round again from its first point.
    Retreat,
    Stop(Status),
}

/// The rule for step sizes, momentum, batches and averaging.
pub trait Plan {
    fn round(&self) -> Round;

    /// Called before each round's first step.
    fn calibrate(&mut self, _calibration: Calibration) {}

    /// How many steps may be queued before their motion is read.
    fn burst(&self) -> usize;

    /// The batch and the scalars of the round's step number `index`.
    fn step(&mut self, index: usize) -> (usize, Move);

    /// May shorten the step, now that its gradient is known.
    fn backtrack(&mut self, _scalars: &mut Move, _problem: &mut impl Problem) -> Result<()> {
        Ok(())
    }

    /// Learns from the motion of the last `steps` steps.
    fn observe(&mut self, motion: Motion, steps: usize) -> Reaction;

    /// Whether the round that just ended with this drift is worth certifying.
    fn is_ripe(&self, drift: f64) -> bool;

    /// Moves on to the next round, or says why there is none.
    fn advance(&mut self, drift: f64, shortfall: Option<Shortfall>) -> Option<Status>;

    /// A rough share of the run that is done.
    fn fraction(&self) -> f64;
}

/// Runs `plan` on `problem`, which keeps its best answer however the run ends.
pub fn drive(
    problem: &mut impl Problem,
    plan: &mut impl Plan,
    watch: &mut Watch,
) -> Result<Status> {
    loop {
        match run_round(problem, plan, watch) {
            Ok(()) => {}
            Err(Halt::Stopped(status)) => return Ok(status),
            Err(Halt::Failed(error)) => return Err(error),
        }
    }
}

fn run_round(problem: &mut impl Problem, plan: &mut impl Plan, watch: &mut Watch) -> Haltable<()> {
    let round = plan.round();
    (watch.progress.stage, watch.progress.fraction) = (Stage::Optimising, plan.fraction());
    plan.calibrate(problem.begin_round(&round, watch)?);
    take_steps(problem, plan, &round, watch)?;
    let drift = problem.end_round(&round, watch)?;
    log::debug!("{round:?} drifted {drift:.3} at {:.3?}", watch.progress.elapsed);

    let mut shortfall = None;
    if plan.is_ripe(drift) {
        (watch.progress.stage, watch.progress.fraction) = (Stage::Certifying, 0.0);
        let verdict = problem.certify(&round, watch)?;
        log::debug!("{verdict:?} at {:.3?}", watch.progress.elapsed);
        match verdict {
            Verdict::Converged => return Err(Halt::Stopped(Status::Converged)),
            Verdict::Hopeless => return Err(Halt::Stopped(Status::Stalled)),
            Verdict::Short(short) => shortfall = Some(short),
        }
    }
    plan.advance(drift, shortfall).map_or(Ok(()), |status| Err(Halt::Stopped(status)))
}

fn take_steps(
    problem: &mut impl Problem,
    plan: &mut impl Plan,
    round: &Round,
    watch: &mut Watch,
) -> Haltable<()> {
    let start = problem.iterate().current()?;
    let mut done = 0;
    while done < round.iterations {
        let steps = plan.burst().min(round.iterations - done);
        for index in done..done + steps {
            if watch.progress.iterations >= watch.max_iterations {
                return Err(Halt::Stopped(Status::IterationLimit));
            }
            let (batch, mut scalars) = plan.step(index);
            problem.estimate_gradient(batch)?;
            plan.backtrack(&mut scalars, problem)?;
            problem.iterate().step(&scalars)?;
            watch.progress.iterations += 1;
            watch.tick(batch)?;
            problem.after_step(watch)?;
        }
        done += steps;
        match plan.observe(problem.iterate().motion()?, steps) {
            Reaction::Proceed => {}
            Reaction::Finish => break,
            Reaction::Retreat => {
                problem.iterate().reset(&start)?;
                done = 0;
            }
            Reaction::Stop(status) => return Err(Halt::Stopped(status)),
        }
    }
    Ok(())
}
