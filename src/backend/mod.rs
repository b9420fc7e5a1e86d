//! Kernels and the memory that they work on. Nothing here knows a schedule or a stopping rule.
//!
//! A back end is a [`space::Space`] that also implements one small trait for each model family.

pub(crate) mod bits;
pub(crate) mod cpu;
pub(crate) mod ising;
pub(crate) mod penalty;
mod select;
pub(crate) mod space;

pub use select::Backend;
pub(crate) use select::{Engine, with_engine, with_threads};
