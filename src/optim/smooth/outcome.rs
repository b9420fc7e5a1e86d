//! What a run reports, while it goes and when it ends.

use super::{Evaluations, Vector};

/// Why a run ended. Only [`Status::Converged`] says that the point is stationary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The gradient's norm, plus its estimated error if it is a finite difference, is within
    /// tolerance. [`classify`](super::classify) tells a minimum from a saddle.
    Converged,
    /// The last step was shorter than the step tolerance.
    SmallStep,
    /// The last step changed the value by less than the value tolerance.
    SmallChange,
    /// No step makes progress: the tolerance is below rounding error, the function has a kink
    /// here, or the gradient is wrong (see [`check_gradient`](super::check_gradient)).
    Stalled,
    /// The value reached minus infinity, or was still falling after a step was doubled 200 times.
    Unbounded,
    /// The value or the gradient's norm is NaN or infinite, at the point or just downhill of it.
    NotFinite,
    /// The iterations ran out.
    IterationLimit,
    /// The progress callback asked to stop.
    Cancelled,
}

/// The state of a run, at its start and after each step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// Steps taken so far.
    pub iteration: usize,
    /// The current iterate.
    pub point: &'a Vector,
    /// The objective there.
    pub value: f64,
    /// The Euclidean norm of the gradient there.
    pub gradient_norm: f64,
    /// Calls to the objective's closures so far.
    pub evaluations: Evaluations,
}

/// Where a run ended, why, and at what cost.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "the status says whether the run converged"]
pub struct Outcome {
    /// Why the run ended.
    pub status: Status,
    /// The last iterate.
    pub point: Vector,
    /// The objective there.
    pub value: f64,
    /// The Euclidean norm of the gradient there.
    pub gradient_norm: f64,
    /// Steps taken.
    pub iterations: usize,
    /// How many of them followed the negative gradient, by choice or as a fallback.
    pub steepest_steps: usize,
    /// Calls to the objective's closures.
    pub evaluations: Evaluations,
}
