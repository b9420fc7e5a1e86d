//! Choosing where the work runs.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::cpu::Cpu;
#[cfg(feature = "gpu")]
use super::gpu::{self, Gpu};
use crate::error::{Error, Result, require};

/// More threads than any machine has cores; starting them would only exhaust the system.
const MAX_THREADS: usize = 4096;

/// Allowed for loading a driver, opening a device and compiling its kernels.
const OPENING_SECONDS: f64 = 1.0;

/// Where the kernels run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// A hardware GPU if there is one and the job is large enough to gain from it, otherwise the
    /// CPU. If the GPU fails, the job logs a warning and starts again on the CPU.
    #[default]
    Auto,
    /// The CPU, with the widest vector instructions that it has.
    Cpu,
    /// The first of [`devices`], even a software one. It is an error if there is none.
    Gpu,
    /// The adapter with this index in [`devices`].
    Adapter(usize),
}

/// A graphics adapter that the kernels can run on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Device {
    /// The name that its driver gives it.
    pub name: String,
    /// What sort of hardware it is.
    pub kind: DeviceKind,
    /// `Vulkan`, `Metal` or `Dx12`. One card may be listed under several.
    pub api: String,
    /// The driver's name and version.
    pub driver: String,
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = format!("{:?}", self.kind).to_lowercase();
        write!(formatter, "{} ({kind}, {})", self.name, self.api)
    }
}

/// The sorts of adapter, most promising first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    /// A GPU with its own memory.
    Discrete,
    /// A GPU that shares the host's memory, or a share of one in a virtual machine.
    Integrated,
    /// The driver does not say. [`Backend::Auto`] never picks it.
    Unknown,
    /// An emulation on the CPU, far slower than [`Backend::Cpu`]. [`Backend::Auto`] never picks it.
    Software,
}

impl DeviceKind {
    /// Whether it is expected to finish a job sooner than `threads` cores.
    fn is_faster(self, core_seconds: f64, threads: usize) -> bool {
        // Assumptions, not measurements.
        let cores = match self {
            Self::Discrete => 64.0,
            Self::Integrated => 6.0,
            Self::Unknown | Self::Software => return false,
        };
        OPENING_SECONDS + core_seconds / cores < core_seconds / threads as f64
    }
}

/// The adapters of this machine, most promising first. There are none without the `gpu` feature.
///
/// ```
/// for (index, device) in spinfit::devices().iter().enumerate() {
///     println!("{:?} runs on {device}", spinfit::Backend::Adapter(index));
/// }
/// ```
pub fn devices() -> Vec<Device> {
    cfg_select! {
        feature = "gpu" => gpu::devices(),
        _ => Vec::new(),
    }
}

/// Whether [`Backend::Auto`] takes the first adapter. A job too small for any loads no driver.
fn prefers_gpu(
    core_seconds: f64,
    threads: usize,
    first: impl FnOnce() -> Option<DeviceKind>,
) -> bool {
    let is_faster = |kind: DeviceKind| kind.is_faster(core_seconds, threads);
    is_faster(DeviceKind::Discrete) && first().is_some_and(is_faster)
}

/// An opened back end. [`on_backend`] runs generic code on one.
pub(crate) enum Engine {
    Cpu(Cpu),
    #[cfg(feature = "gpu")]
    Gpu(Gpu),
}

impl Engine {
    /// Runs a job that would take one CPU core about `core_seconds`.
    pub fn run<T>(
        backend: Backend,
        core_seconds: f64,
        mut job: impl FnMut(Self) -> Result<T>,
    ) -> Result<T> {
        let first = || devices().first().map(|device| device.kind);
        match backend {
            Backend::Auto if prefers_gpu(core_seconds, rayon::current_num_threads(), first) => {
                Self::try_first(Self::adapter(0), job)
            }
            Backend::Auto | Backend::Cpu => job(Self::Cpu(Cpu::new())),
            Backend::Gpu => job(Self::adapter(0)?),
            Backend::Adapter(index) => job(Self::adapter(index)?),
        }
    }

    /// Runs `job` on `engine`, and again on the CPU if the device fails.
    pub(super) fn try_first<T>(
        engine: Result<Self>,
        mut job: impl FnMut(Self) -> Result<T>,
    ) -> Result<T> {
        match engine.and_then(&mut job) {
            Err(Error::Device(cause)) => {
                log::warn!("the GPU failed, so the job is starting again on the CPU ({cause})");
                job(Self::Cpu(Cpu::new()))
            }
            outcome => outcome,
        }
    }

    fn adapter(index: usize) -> Result<Self> {
        cfg_select! {
            feature = "gpu" => Gpu::open(index).map(Self::Gpu),
            _ => Err(Error::Device(format!(
                "this build cannot open adapter {index}, or any GPU: enable the `gpu` feature"
            ))),
        }
    }
}

/// Evaluates `$body`, a `Result`, with `$name` bound to a reference to the concrete back end that
/// `$backend` picks for a job of `$core_seconds`.
///
/// Under [`Backend::Auto`] the body runs a second time, on the CPU, if it ends in
/// [`Error::Device`].
macro_rules! on_backend {
    ($backend:expr, $core_seconds:expr, $name:ident => $body:expr) => {
        $crate::backend::Engine::run($backend, $core_seconds, |engine| match &engine {
            $crate::backend::Engine::Cpu($name) => $body,
            #[cfg(feature = "gpu")]
            $crate::backend::Engine::Gpu($name) => $body,
        })
    };
}
pub(crate) use on_backend;

/// Runs `job` on a pool of `threads` workers, or on the caller's pool if that is `None`.
///
/// The job itself runs on a worker, so that its many short parallel sections start without a
/// wake-up.
pub(crate) fn with_threads<T: Send>(
    threads: Option<usize>,
    job: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let Some(threads) = threads else { return rayon::scope(|_| job()) };
    require!(
        (1..=MAX_THREADS).contains(&threads),
        "threads must be from 1 to {MAX_THREADS}, not {threads}"
    );
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|cause| Error::Device(format!("cannot start {threads} threads: {cause}")))?
        .install(job)
}

#[cfg(test)]
mod tests {
    use super::DeviceKind::{Discrete, Integrated, Software, Unknown};
    use super::*;

    #[test]
    fn auto_takes_only_hardware_that_should_win() {
        assert!(prefers_gpu(60.0, 16, || Some(Discrete)));
        assert!(prefers_gpu(60.0, 2, || Some(Integrated)));
        assert!(!prefers_gpu(60.0, 16, || Some(Integrated)));
        for kind in [None, Some(Software), Some(Unknown)] {
            assert!(!prefers_gpu(1e9, 1, || kind));
        }
    }

    #[test]
    fn a_short_job_never_looks_for_an_adapter() {
        for (core_seconds, threads) in [(0.9, 1), (10.0, 16), (1e9, 128)] {
            assert!(!prefers_gpu(core_seconds, threads, || panic!("a driver was loaded")));
        }
    }

    #[test]
    fn a_missing_adapter_is_an_error() {
        let outcome = Engine::run(Backend::Adapter(devices().len()), 0.0, |_| Ok(()));
        assert!(outcome.is_err_and(|error| error.to_string().contains("adapter")));
    }
}
