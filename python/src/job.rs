//! Long work, done without the GIL while the caller's thread answers signals and shows progress.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use spinfit::optim::Progress;

use crate::messages::{OrRaise, issue_warnings};

const POLL: Duration = Duration::from_millis(50);

/// The library's progress callback.
pub type Callback<'a> = &'a (dyn Fn(&Progress) -> ControlFlow<()> + Sync);

/// Runs `job`, and calls `show(stage, fraction)` meanwhile. An exception from that, or from a
/// signal's handler, cancels the job and is raised.
pub fn run<T: Send>(
    show: &Bound<PyAny>,
    job: impl FnOnce(Callback) -> spinfit::Result<T> + Send,
) -> PyResult<T> {
    let (value, interruption) = run_until_interrupted(show, job)?;
    interruption.map_or(Ok(value), Err)
}

/// As [`run`], but if a cancelled job still has a result, the exception is returned beside it.
pub fn run_until_interrupted<T: Send>(
    show: &Bound<PyAny>,
    job: impl FnOnce(Callback) -> spinfit::Result<T> + Send,
) -> PyResult<(T, Option<PyErr>)> {
    let (py, show) = (show.py(), show.as_unbound());
    let (latest, is_cancelled) = (Mutex::new(Progress::default()), AtomicBool::new(false));
    let callback = |progress: &Progress| {
        if let Ok(mut latest) = latest.try_lock() {
            *latest = *progress;
        }
        if is_cancelled.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let attend = |py: Python| {
        py.check_signals()?;
        let progress = latest.lock().map(|latest| *latest).unwrap_or_default();
        show.call1(py, (progress.stage.to_string(), progress.fraction))?;
        issue_warnings(py)
    };

    // The global pool is never used, since its threads would be missing in a forked process.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    let pool = pool.map_err(|cause| PyRuntimeError::new_err(cause.to_string()))?;
    let (mut outcome, mut interruption) = (None, None);
    py.detach(|| {
        pool.in_place_scope(|scope| {
            // The channel closes when the job ends, even in a panic.
            let (running, ended) = mpsc::channel::<()>();
            scope.spawn(|_| {
                outcome = Some(job(&callback));
                drop(running);
            });
            while interruption.is_none()
                && ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout)
            {
                interruption = Python::attach(attend).err();
                is_cancelled.store(interruption.is_some(), Relaxed);
            }
        });
    });
    let interruption = interruption.or(issue_warnings(py).err());
    match outcome.expect("the scope waits for the job").or_raise() {
        Ok(value) => Ok((value, interruption)),
        Err(error) => Err(interruption.unwrap_or(error)),
    }
}
