//! Seeded benchmarks that need no data: a parity check, the rate of each kernel, and whole fits.
//!
//! [`run`] is `spinfit bench`. A harness with statistics of its own can time a [`Trial`]:
//!
//! ```
//! use spinfit::bench::{self, Settings};
//!
//! let settings = Settings { quick: true, backend: spinfit::Backend::Cpu, ..Settings::default() };
//! let processor = &bench::processors(&settings)?[0];
//! let mut trial = bench::KERNELS[0].prepare(processor, &settings)?;
//! let rate = 10.0 * trial.items() as f64 / trial.time(10)?.as_secs_f64();
//! println!("{rate:.1e} {} a second on {}", bench::KERNELS[0].unit, processor.name);
//! # Ok::<(), spinfit::Error>(())
//! ```

mod fits;
mod inputs;
mod kernels;
mod parity;
mod trial;

use serde::Serialize;

pub use fits::FitTime;
pub use kernels::{KERNELS, Kernel};
pub use parity::Check;
pub use trial::Trial;

use crate::backend::space::Space;
use crate::backend::{on_backend, with_threads};
use crate::{Backend, DeviceKind, Result, devices};

/// What to measure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Small problems and short timings, which suit a software adapter.
    pub quick: bool,
    /// The adapter to measure beside the CPU. [`Backend::Auto`] takes the first, if there is one.
    pub backend: Backend,
    /// CPU threads. By default, those of the current rayon pool.
    pub threads: Option<usize>,
    /// The seed of every model and table.
    pub seed: u64,
}

/// Something that is measured: some threads of the CPU, or an adapter.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Processor {
    /// `cpu-` and a number of threads, `gpu`, or `software`.
    pub label: String,
    /// The hardware, in words.
    pub name: String,
    /// Whether it is an adapter emulated on the CPU, whose speed says nothing of a GPU's.
    pub software: bool,
    #[serde(skip)]
    backend: Backend,
    #[serde(skip)]
    threads: usize,
}

/// The speed of one kernel on one processor.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rate {
    /// The [`Kernel::name`].
    pub name: &'static str,
    /// The [`Processor::label`].
    pub processor: String,
    /// The median of several timings, by the wall clock.
    pub per_second: f64,
    /// What is counted.
    pub unit: &'static str,
    /// The size of the problem, in words.
    pub shape: String,
}

/// All that [`run`] measured.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this crate.
    pub version: &'static str,
    /// Whether the problems were the small ones.
    pub quick: bool,
    /// The CPU on one thread and on all, then any adapter.
    pub processors: Vec<Processor>,
    /// If any check failed, nothing was timed.
    pub parity: Vec<Check>,
    /// The kernels' rates.
    pub rates: Vec<Rate>,
    /// The times to a certified fit.
    pub fits: Vec<FitTime>,
}

impl Report {
    /// Whether every processor gave the right answers.
    pub fn has_parity(&self) -> bool {
        self.parity.iter().all(|check| check.passed)
    }
}

/// The CPU on one thread and on all, then any adapter that `settings` choose.
pub fn processors(settings: &Settings) -> Result<Vec<Processor>> {
    let threads = with_threads(settings.threads, || Ok(rayon::current_num_threads()))?;
    let name = |backend| on_backend!(backend, 0.0, kernels => Ok(kernels.name()));
    let mut processors = Vec::new();
    for threads in (1..=threads).filter(|count| [1, threads].contains(count)) {
        let (label, backend) = (format!("cpu-{threads}"), Backend::Cpu);
        let name = name(backend)?;
        processors.push(Processor { label, name, software: false, backend, threads });
    }

    let index = match settings.backend {
        Backend::Cpu => return Ok(processors),
        Backend::Auto if devices().is_empty() => return Ok(processors),
        Backend::Auto | Backend::Gpu => 0,
        Backend::Adapter(index) => index,
    };
    let backend = Backend::Adapter(index);
    let name = name(backend)?;
    let software = devices()[index].kind == DeviceKind::Software;
    let label = if software { "software" } else { "gpu" }.into();
    processors.push(Processor { label, name, software, backend, threads });
    Ok(processors)
}

/// Checks parity and then, if it holds, times every kernel and fit. `announce` is told of each
/// task.
///
/// A software adapter is always checked. It is timed only if the run is quick or asks for an
/// adapter.
pub fn run(settings: &Settings, mut announce: impl FnMut(&str, &Processor)) -> Result<Report> {
    let processors = processors(settings)?;
    let mut report = Report {
        version: env!("CARGO_PKG_VERSION"),
        quick: settings.quick,
        processors: processors.clone(),
        parity: Vec::new(),
        rates: Vec::new(),
        fits: Vec::new(),
    };
    let all_threads = processors.iter().map(|processor| processor.threads).max();
    let is_whole = |processor: &&Processor| Some(processor.threads) == all_threads;
    let is_timed = |processor: &&Processor| {
        !processor.software || settings.quick || settings.backend != Backend::Auto
    };

    for processor in processors.iter().filter(is_whole) {
        announce("parity", processor);
        report.parity.extend(parity::check(processor, settings.seed)?);
    }
    report.parity.sort_by_key(|check| check.name);
    if !report.has_parity() {
        return Ok(report);
    }
    for kernel in KERNELS {
        for processor in processors.iter().filter(is_timed) {
            announce(kernel.name, processor);
            let mut trial = kernel.prepare(processor, settings)?;
            report.rates.push(Rate {
                name: kernel.name,
                processor: processor.label.clone(),
                per_second: trial.median_rate(settings.quick)?,
                unit: kernel.unit,
                shape: trial.shape,
            });
        }
    }
    for case in fits::cases(settings)? {
        for processor in processors.iter().filter(is_timed).filter(is_whole) {
            announce(&case.name, processor);
            report.fits.push(case.time(processor, settings.seed)?);
        }
    }
    Ok(report)
}
