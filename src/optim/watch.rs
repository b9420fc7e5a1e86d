//! Progress, cancellation and the time limit of a run.

use std::fmt;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::Error;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It has not ended: this is an answer saved on the way.
    Running,
    /// The problem's own test of optimality holds.
    Converged,
    /// The time limit came first.
    OutOfTime,
    /// The iterations ran out.
    IterationLimit,
    /// The progress callback asked to stop.
    Cancelled,
    /// More work had stopped improving the answer.
    Stalled,
    /// Gradients or points were not finite.
    Diverged,
    /// The answer was read from a file that does not say.
    Unknown,
}

/// What a run is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Taking steps.
    #[default]
    Optimising,
    /// Testing a candidate answer.
    Certifying,
    /// Running chains until they forget their starts.
    BurningIn,
    /// Drawing the rows that were asked for.
    Sampling,
    /// Fitting the folds of a cross-validation.
    Validating,
    /// Fitting resamples of the data.
    Resampling,
    /// Carrying chains between a model and independent spins, to find its partition function.
    Annealing,
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Optimising => "optimising",
            Self::Certifying => "certifying",
            Self::BurningIn => "burning in",
            Self::Sampling => "sampling",
            Self::Validating => "validating",
            Self::Resampling => "resampling",
            Self::Annealing => "annealing",
        })
    }
}

/// A report to the progress callback.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// What the run is doing.
    pub stage: Stage,
    /// Proximal steps taken.
    pub iterations: u64,
    /// Samples drawn: rows of minibatches, or sweeps of single chains.
    pub samples: u64,
    /// Time since the start.
    pub elapsed: Duration,
    /// A rough share of the stage that is done, from 0 to 1.
    pub fraction: f64,
}

/// What cuts a run short.
#[derive(Debug)]
pub(crate) enum Halt {
    Stopped(Status),
    Failed(Error),
}

impl Halt {
    /// For work that has no partial result.
    pub fn into_error(self) -> Error {
        match self {
            Self::Failed(error) => error,
            Self::Stopped(_) => Error::Cancelled,
        }
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The result of work that can be cut short.
pub(crate) type Haltable<T> = Result<T, Halt>;

type Callback<'a> = dyn FnMut(&Progress) -> ControlFlow<()> + Send + 'a;

/// Carries a run's counts to its callback, and stops the run when told to or when time is up.
pub(crate) struct Watch<'a> {
    pub progress: Progress,
    pub max_iterations: u64,
    started: Instant,
    max_time: Option<Duration>,
    callback: Box<Callback<'a>>,
    /// A run may be a series of fits, and one request stops them all.
    is_cancelled: bool,
}

impl<'a> Watch<'a> {
    pub fn new(
        max_time: Option<Duration>,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        Self {
            progress: Progress::default(),
            max_iterations: u64::MAX,
            started: Instant::now(),
            max_time,
            callback: Box::new(callback),
            is_cancelled: false,
        }
    }

    /// For work that nobody follows or cancels.
    pub fn unattended(max_time: Option<Duration>) -> Self {
        Self::new(max_time, |_| ControlFlow::Continue(()))
    }

    /// Counts `samples` more and reports. Long work calls this many times a second.
    pub fn tick(&mut self, samples: usize) -> Haltable<()> {
        self.progress.samples += samples as u64;
        self.progress.elapsed = self.started.elapsed();
        self.is_cancelled = self.is_cancelled || (self.callback)(&self.progress).is_break();
        if self.is_cancelled {
            Err(Halt::Stopped(Status::Cancelled))
        } else if self.max_time.is_some_and(|limit| self.progress.elapsed >= limit) {
            Err(Halt::Stopped(Status::OutOfTime))
        } else {
            Ok(())
        }
    }
}
