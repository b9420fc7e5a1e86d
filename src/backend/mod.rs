//! Kernels and the memory that they work on.

pub(crate) mod bits;
