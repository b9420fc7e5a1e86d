//! The public entry to the driver, for a user's own problem.

use std::ops::ControlFlow;
use std::time::Duration;

use super::host::HostProblem;
use super::{
    AdaptiveSampled, Gradient, Noise, Penalty, Residual, Reversals, Schedule, Textbook, drive,
};
use crate::error::{Result, require};
use crate::optim::watch::{Status, Watch};

const EXACT_TOLERANCE: f64 = 1e-6;
const SAMPLED_TOLERANCE: f64 = 1e-2;
/// The adaptive method's batches stop doubling here, and its rounds lengthen instead.
const LARGEST_BATCH: usize = 1 << 16;

/// How steps, batches, momentum and averaging are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Method {
    /// By watching the run: FISTA with restart. It backtracks on exact gradients, and with sampled
    /// ones doubles the samples from round to round.
    #[default]
    Adaptive,
    /// In advance.
    Schedule(Schedule),
}

/// The method and its stopping rules. The first rule to be met ends the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// Default: adaptive.
    pub method: Method,
    /// Converged once the [`Residual`]'s bound is at most this. `None`, the default, is 1e-6 for
    /// exact gradients and 1e-2 for sampled ones. At 0 a schedule is never tested, and draws no
    /// samples but its own.
    pub tolerance: Option<f64>,
    /// The adaptive method's first batch. Default: 16.
    pub first_batch: usize,
    /// The furthest that the adaptive method lets one sampled gradient push a coordinate. Default:
    /// infinite.
    pub largest_move: f64,
    /// The most steps to take. Default: 1,000,000.
    pub max_iterations: u64,
    /// The most time to take. Default: no limit.
    pub max_time: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            method: Method::default(),
            tolerance: None,
            first_batch: 16,
            largest_move: f64::INFINITY,
            max_iterations: 1_000_000,
            max_time: None,
        }
    }
}

impl Settings {
    /// The defaults, with the given schedule.
    pub fn new(schedule: Schedule) -> Self {
        Self { method: Method::Schedule(schedule), ..Self::default() }
    }

    pub(super) fn tolerance_for(&self, noise: Noise) -> f64 {
        let default = if noise == Noise::Exact { EXACT_TOLERANCE } else { SAMPLED_TOLERANCE };
        self.tolerance.unwrap_or(default)
    }

    fn check(&self, noise: Noise) -> Result<()> {
        let tolerance = self.tolerance_for(noise);
        require!(
            (0.0..f64::INFINITY).contains(&tolerance),
            "tolerance is {tolerance}; it must be finite and at least 0"
        );
        require!(
            tolerance > 0.0 || self.method != Method::Adaptive,
            "the adaptive method needs a tolerance above 0"
        );
        require!(self.first_batch > 0, "first_batch must be at least 1");
        require!(
            self.largest_move > 0.0,
            "largest_move is {}; it must be above 0",
            self.largest_move
        );
        Ok(())
    }
}

/// The state of a run after a step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Snapshot<'a> {
    /// Steps taken.
    pub iterations: u64,
    /// Samples drawn, for tests and probes too. An exact gradient counts as one.
    pub samples: u64,
    /// Time since the start.
    pub elapsed: Duration,
    /// The last iterate.
    pub point: &'a [f64],
    /// The weighted average of the iterates, which is the last if the method takes none.
    pub average: &'a [f64],
}

/// The end of a round of steps.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Checkpoint {
    /// Steps taken.
    pub iterations: u64,
    /// Samples drawn, for tests and probes too. An exact gradient counts as one.
    pub samples: u64,
    /// Time since the start.
    pub elapsed: Duration,
    /// The residual of the answer then, unless the tolerance is 0.
    pub residual: Option<Residual>,
}

/// Where a run ended, why, and at what cost.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "the status says whether the run converged"]
pub struct Outcome {
    /// Why the run ended.
    pub status: Status,
    /// The answer: the last iterate, or an average with its exact zeros restored. After divergence
    /// it is the last answer that was finite.
    pub point: Vec<f64>,
    /// The residual at `point`, if the run lasted to measure it.
    pub residual: Option<Residual>,
    /// Steps taken.
    pub iterations: u64,
    /// Samples drawn, for tests and probes too. An exact gradient counts as one.
    pub samples: u64,
    /// One entry a round.
    pub trace: Vec<Checkpoint>,
}

pub(super) fn check_start(start: &[f64]) -> Result<()> {
    require!(!start.is_empty(), "the start has no coordinates");
    require!(start.iter().all(|x| x.is_finite()), "the start must be finite");
    Ok(())
}

/// Minimises `f + penalty` from `start`. The outcome's status says whether it got there.
///
/// If `f` is not convex, `Converged` means stationary.
///
/// ```
/// use rand::{RngExt, SeedableRng, rngs::SmallRng};
/// use spinfit::optim::Status;
/// use spinfit::optim::proximal::{Separable, Settings, minimise, unbiased};
///
/// // E (x - U)^2 / 2 + |x| / 4, with U uniform from 0 to 2.
/// let mut rng = SmallRng::seed_from_u64(1);
/// let mut f = unbiased(|x, batch, gradient| {
///     let draws = (0..batch).map(|_| rng.random_range(0.0..2.0));
///     gradient[0] = x[0] - draws.sum::<f64>() / batch as f64;
/// });
/// let found = minimise(&mut f, &Separable::l1(1, 0.25), &[0.0], &Settings::default())?;
/// assert_eq!(found.status, Status::Converged);
/// assert!((found.point[0] - 0.75).abs() < 0.02);
/// # Ok::<(), spinfit::Error>(())
/// ```
///
/// # Errors
///
/// If the start, the penalty, a setting or a curvature is invalid, or `f` returns an error.
pub fn minimise(
    f: &mut dyn Gradient,
    penalty: &dyn Penalty,
    start: &[f64],
    settings: &Settings,
) -> Result<Outcome> {
    minimise_with(f, penalty, start, settings, |_| ControlFlow::Continue(()))
}

/// As [`minimise`], calling `on_step` after each step. `Break` cancels the run.
pub fn minimise_with(
    f: &mut dyn Gradient,
    penalty: &dyn Penalty,
    start: &[f64],
    settings: &Settings,
    mut on_step: impl FnMut(&Snapshot) -> ControlFlow<()>,
) -> Result<Outcome> {
    let noise = f.noise();
    check_start(start)?;
    penalty.check(start.len())?;
    settings.check(noise)?;

    let mut watch = Watch::unattended(settings.max_time);
    watch.max_iterations = settings.max_iterations;
    let mut problem = HostProblem::new(f, penalty, start, settings, &mut on_step);
    let Settings { first_batch, largest_move, .. } = *settings;
    let status = match (settings.method, noise) {
        (Method::Schedule(schedule), _) => {
            drive(&mut problem, &mut Textbook::new(schedule, noise != Noise::Exact)?, &mut watch)
        }
        (Method::Adaptive, Noise::Exact) => {
            drive(&mut problem, &mut Textbook::self_tuning()?, &mut watch)
        }
        (Method::Adaptive, _) => {
            let mut plan =
                AdaptiveSampled::new(first_batch, LARGEST_BATCH, largest_move, Reversals::POOLED);
            drive(&mut problem, &mut plan, &mut watch)
        }
    }?;
    Ok(problem.outcome(status, &watch.progress))
}
