//! Sparse Ising models by L1-penalised maximum likelihood.

mod backend;
pub mod bench;
mod error;
pub mod files;
pub mod finite_sum;
pub mod ising;
pub mod latent;
mod memory;
pub mod optim;
pub mod report;
mod wording;

pub use backend::{Backend, Device, DeviceKind, devices};
pub use error::{Error, Result};
pub use nalgebra;
pub use nalgebra_sparse;
