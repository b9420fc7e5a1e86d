//! Independent units of work, such as rows, folds or resamples, that run side by side under one
//! watch.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::optim::watch::{Haltable, Stage, Watch};

/// Most rows take less time than a report does.
const ROWS_PER_REPORT: usize = 64;

pub struct SharedWatch<'a, 'w> {
    watch: Mutex<&'a mut Watch<'w>>,
    units: usize,
    finished: AtomicUsize,
    has_stopped: AtomicBool,
}

impl<'a, 'w> SharedWatch<'a, 'w> {
    pub fn new(watch: &'a mut Watch<'w>, stage: Stage, units: usize) -> Self {
        watch.progress.stage = stage;
        Self { watch: Mutex::new(watch), units, finished: 0.into(), has_stopped: false.into() }
    }

    /// A watch for one thread, which reports the share of the units that have finished.
    pub fn branch(&self) -> Watch<'_> {
        Watch::new(None, |_| {
            // One thread's report is as good as another's, so none waits.
            if let Ok(mut watch) = self.watch.try_lock() {
                watch.progress.fraction = self.finished.load(Relaxed) as f64 / self.units as f64;
                self.has_stopped.fetch_or(watch.tick(0).is_err(), Relaxed);
            }
            if self.has_stopped.load(Relaxed) { Break(()) } else { Continue(()) }
        })
    }

    pub fn finish(&self, units: usize) {
        self.finished.fetch_add(units, Relaxed);
    }

    /// Cancels every branch.
    pub fn stop(&self) {
        self.has_stopped.store(true, Relaxed);
    }
}

/// Has `work` fill in each row's `width` cells. It must tick its watch if it takes long.
pub fn fill_rows<T: Send>(
    cells: &mut [T],
    width: usize,
    watch: &mut Watch,
    work: impl Fn(usize, &mut [T], &mut Watch) -> Haltable<()> + Sync,
) -> Haltable<()> {
    let shared = SharedWatch::new(watch, Stage::Sampling, cells.len().div_ceil(width));
    cells.par_chunks_mut(width).enumerate().try_for_each_init(
        || shared.branch(),
        |watch, (row, cells)| {
            if row.is_multiple_of(ROWS_PER_REPORT) {
                watch.tick(0)?;
                shared.finish(ROWS_PER_REPORT.min(shared.units - row));
            }
            work(row, cells, watch)
        },
    )
}
