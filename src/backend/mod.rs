//! Kernels and the memory that they work on. Nothing here knows a schedule or a stopping rule.
//!
//! A back end is a [`space::Space`] that also implements one small trait for each model family.

pub(crate) mod bits;
pub(crate) mod cpu;
#[cfg(feature = "gpu")]
pub(crate) mod gpu;
pub(crate) mod ising;
pub(crate) mod penalty;
mod select;
pub(crate) mod space;
pub(crate) mod sums;
#[cfg(test)]
mod tests;

pub use select::{Backend, Device, DeviceKind, devices};
pub(crate) use select::{Engine, on_backend, with_threads};
