//! Choosing where the work runs.

use serde::{Deserialize, Serialize};

use super::cpu::Cpu;
use crate::error::{Error, Result, require};

/// More threads than any machine has cores; starting them would only exhaust the system.
const MAX_THREADS: usize = 4096;

/// Where the kernels run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// A hardware GPU if there is one and the job is large enough to gain from it, otherwise the CPU.
    #[default]
    Auto,
    /// The CPU, with the widest vector instructions that it has.
    Cpu,
    /// A wgpu adapter, even a software one. It is an error if there is none.
    Gpu,
}

/// An opened back end. [`with_engine`] runs generic code on it.
pub(crate) enum Engine {
    Cpu(Cpu),
}

impl Engine {
    /// Opens `backend` for a job that would take one CPU core about `core_seconds`.
    pub fn open(backend: Backend, core_seconds: f64) -> Result<Self> {
        let _ = core_seconds;
        match backend {
            Backend::Auto | Backend::Cpu => Ok(Self::Cpu(Cpu::new())),
            Backend::Gpu => Err(Error::Device(
                "this build has no GPU back end: enable the `gpu` feature".into(),
            )),
        }
    }
}

/// Evaluates `$body` with `$name` bound to a reference to the engine's concrete back end.
macro_rules! with_engine {
    ($engine:expr, $name:ident => $body:expr) => {
        match &$engine {
            $crate::backend::Engine::Cpu($name) => $body,
        }
    };
}
pub(crate) use with_engine;

/// Runs `job` on a pool of `threads` workers, or on the caller's pool if that is `None`.
///
/// The job itself runs on a worker, so that its many short parallel sections start without a wake-up.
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
