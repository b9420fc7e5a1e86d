//! Timing a kernel.

use std::time::{Duration, Instant};

use crate::Result;
use crate::backend::space::Space;
use crate::backend::with_threads;

/// A kernel with its inputs in place on a processor.
pub struct Trial {
    pub(super) shape: String,
    threads: usize,
    items: usize,
    /// Runs the kernel so many times, and waits for it.
    run: Box<dyn FnMut(usize) -> Result<()> + Send>,
}

impl Trial {
    /// `run(repeats)` does `items` units of work that many times over, and may leave them queued.
    /// It will run on as many threads as the caller has.
    pub(super) fn new<S: Space + 'static>(
        space: &S,
        shape: String,
        items: usize,
        mut run: impl FnMut(usize) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let (space, marker) = (space.clone(), space.upload(&[0.0])?);
        let run = move |repeats| {
            run(repeats)?;
            // A readback waits for all the work that was queued before it.
            space.download(&marker).map(drop)
        };
        Ok(Self { shape, threads: rayon::current_num_threads(), items, run: Box::new(run) })
    }

    /// The work in one repeat, in the kernel's unit.
    pub fn items(&self) -> usize {
        self.items
    }

    /// Runs the kernel `repeats` times, and returns the time until the processor had finished.
    pub fn time(&mut self, repeats: usize) -> Result<Duration> {
        with_threads(Some(self.threads), || {
            let started = Instant::now();
            (self.run)(repeats)?;
            Ok(started.elapsed())
        })
    }

    /// Items a second, over timings long enough to hide the cost of waiting.
    pub(super) fn median_rate(&mut self, quick: bool) -> Result<f64> {
        let (shortest, timings) = if quick { (0.02, 3) } else { (0.15, 5) };
        // The first run compiles shaders and touches memory.
        self.time(1)?;
        let mut repeats = 1;
        while self.time(repeats)?.as_secs_f64() < shortest {
            repeats *= 2;
        }
        let mut times = (0..timings).map(|_| self.time(repeats)).collect::<Result<Vec<_>>>()?;
        times.sort();
        Ok(self.items as f64 * repeats as f64 / times[timings / 2].as_secs_f64())
    }
}
