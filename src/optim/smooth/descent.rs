//! The one descent loop, and when it stops.

use std::{mem, ops::ControlFlow};

use super::direction::LastStep;
use super::line_search::Line;
use super::objective::{Evaluator, Iterate};
use super::{Method, Objective, Outcome, Progress, Status, Vector};
use crate::{Result, error::require};

/// The method and its stopping rules. The first rule to be met ends the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// How directions are chosen. Default: conjugate gradients.
    pub method: Method,
    /// Converged once the gradient's Euclidean norm is at most this. Default: 1e-6.
    pub gradient_tolerance: f64,
    /// Stop after a step shorter than this. Default: 0, which is never.
    pub step_tolerance: f64,
    /// Stop after a step that changes the value by less than this. Default: 0, which is never.
    pub value_tolerance: f64,
    /// The line search ends when its bracket is narrower than this share of the step. Default:
    /// 1e-6.
    pub line_tolerance: f64,
    /// The most steps to take. Default: 100,000.
    pub max_iterations: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            method: Method::default(),
            gradient_tolerance: 1e-6,
            step_tolerance: 0.0,
            value_tolerance: 0.0,
            line_tolerance: 1e-6,
            max_iterations: 100_000,
        }
    }
}

impl Settings {
    /// The defaults, with the given method.
    pub fn new(method: Method) -> Self {
        Self { method, ..Self::default() }
    }

    fn check(&self) -> Result<()> {
        check_tolerance("gradient_tolerance", self.gradient_tolerance)?;
        check_tolerance("step_tolerance", self.step_tolerance)?;
        check_tolerance("value_tolerance", self.value_tolerance)?;
        check_tolerance("line_tolerance", self.line_tolerance)
    }
}

pub(super) fn check_tolerance(name: &str, tolerance: f64) -> Result<()> {
    require!(
        (0.0..f64::INFINITY).contains(&tolerance),
        "{name} is {tolerance}; it must be finite and at least 0"
    );
    Ok(())
}

/// Descends from `start` towards a local minimum. The outcome's status says whether it got there.
///
/// # Errors
///
/// If `start` is empty or not finite, a tolerance is negative or not finite, or a derivative has
/// the wrong shape.
pub fn minimise(objective: &Objective, start: Vector, settings: &Settings) -> Result<Outcome> {
    minimise_with(objective, start, settings, |_| ControlFlow::Continue(()))
}

/// As [`minimise`], calling `on_progress` at the start and after each step. `Break` cancels the
/// run.
///
/// ```
/// use std::ops::ControlFlow;
/// use spinfit::nalgebra::dvector;
/// use spinfit::optim::smooth::{Method, Objective, Settings, minimise_with};
///
/// let bowl = Objective::new(|u| u[0].cosh() + (u[0] - u[1]).powi(2));
/// let mut values = Vec::new();
/// let found = minimise_with(&bowl, dvector![1.0, 2.0], &Settings::new(Method::Newton), |now| {
///     values.push(now.value);
///     ControlFlow::Continue(())
/// })?;
/// assert_eq!(values.len(), found.iterations + 1);
/// # Ok::<(), spinfit::Error>(())
/// ```
pub fn minimise_with(
    objective: &Objective,
    start: Vector,
    settings: &Settings,
    mut on_progress: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Outcome> {
    settings.check()?;
    let mut run = Descent::new(objective, start, settings)?;
    let status = loop {
        let wish = on_progress(&run.progress());
        if let Some(status) = run.verdict().or(wish.is_break().then_some(Status::Cancelled)) {
            break status;
        }
        if let ControlFlow::Break(status) = run.step()? {
            break status;
        }
    };
    Ok(run.outcome(status))
}

/// How far the last step went, and by how much it changed the value.
#[derive(Clone, Copy)]
struct Moved {
    length: f64,
    change: f64,
}

struct Descent<'a> {
    evaluator: Evaluator<'a>,
    settings: &'a Settings,
    current: Iterate,
    last: Option<LastStep>,
    moved: Option<Moved>,
    iterations: usize,
    steepest_steps: usize,
}

impl<'a> Descent<'a> {
    fn new(objective: &'a Objective<'a>, start: Vector, settings: &'a Settings) -> Result<Self> {
        let evaluator = Evaluator::starting_at(objective, &start)?;
        let value = evaluator.value(&start);
        let current = evaluator.iterate(start, value)?;
        Ok(Self {
            evaluator,
            settings,
            current,
            last: None,
            moved: None,
            iterations: 0,
            steepest_steps: 0,
        })
    }

    /// The reason to stop at the current iterate, if there is one.
    fn verdict(&self) -> Option<Status> {
        let Self { settings, current, moved, .. } = self;
        let gradient_norm = current.gradient.norm();
        if current.value == f64::NEG_INFINITY {
            Some(Status::Unbounded)
        } else if !(current.value.is_finite() && gradient_norm.is_finite()) {
            Some(Status::NotFinite)
        } else if self.is_stationary(gradient_norm) {
            Some(Status::Converged)
        } else if moved.is_some_and(|moved| moved.length < settings.step_tolerance) {
            Some(Status::SmallStep)
        } else if moved.is_some_and(|moved| moved.change < settings.value_tolerance) {
            Some(Status::SmallChange)
        } else if gradient_norm == 0.0 {
            Some(Status::Stalled)
        } else {
            (self.iterations >= settings.max_iterations).then_some(Status::IterationLimit)
        }
    }

    /// A difference can vanish through rounding alone, so its error must be within tolerance too.
    fn is_stationary(&self, gradient_norm: f64) -> bool {
        let Iterate { point, value, .. } = &self.current;
        let slack = self.settings.gradient_tolerance - gradient_norm;
        slack >= 0.0
            && (self.evaluator.has_gradient()
                || self.evaluator.gradient_estimate(point, *value).1.norm() <= slack)
    }

    /// Follows the method's direction, or the steepest if it has none or that leads nowhere.
    fn step(&mut self) -> Result<ControlFlow<Status>> {
        let Settings { method, line_tolerance, .. } = *self.settings;
        let guess = self.moved.map_or(1.0, |moved| moved.length);

        if let Some(direction) =
            method.propose(&self.evaluator, &self.current, self.last.as_ref())?
        {
            let line = Line::new(&self.evaluator, &self.current, &direction);
            // Only Newton's direction has a natural length, and taking it gives order two.
            let found = match method {
                Method::Newton => line.step_or_search(direction.norm(), line_tolerance)?,
                _ => line.search(guess, line_tolerance)?,
            };
            match found {
                Ok(next) => return Ok(self.advance(next, direction)),
                Err(Status::Unbounded) => return Ok(ControlFlow::Break(Status::Unbounded)),
                Err(_) => {}
            }
        }

        let direction = -&self.current.gradient;
        let line = Line::new(&self.evaluator, &self.current, &direction);
        Ok(match line.search(guess, line_tolerance)? {
            Ok(next) => {
                self.steepest_steps += 1;
                self.advance(next, direction)
            }
            Err(status) => ControlFlow::Break(status),
        })
    }

    fn advance(&mut self, next: Iterate, direction: Vector) -> ControlFlow<Status> {
        let length = next.point.metric_distance(&self.current.point);
        if length == 0.0 {
            return ControlFlow::Break(Status::Stalled);
        }
        self.moved = Some(Moved { length, change: (self.current.value - next.value).abs() });
        let gradient = mem::replace(&mut self.current, next).gradient;
        self.last = Some(LastStep { gradient, direction });
        self.iterations += 1;
        ControlFlow::Continue(())
    }

    fn progress(&self) -> Progress<'_> {
        Progress {
            iteration: self.iterations,
            point: &self.current.point,
            value: self.current.value,
            gradient_norm: self.current.gradient.norm(),
            evaluations: self.evaluator.calls(),
        }
    }

    fn outcome(self, status: Status) -> Outcome {
        Outcome {
            status,
            point: self.current.point,
            value: self.current.value,
            gradient_norm: self.current.gradient.norm(),
            iterations: self.iterations,
            steepest_steps: self.steepest_steps,
            evaluations: self.evaluator.calls(),
        }
    }
}
