//! Sparse Ising models by L1-penalised maximum likelihood, on any GPU or on the CPU, with nothing
//! to tune and a certificate of accuracy.
//!
//! ```
//! use spinfit::files::{ReadOptions, read_table};
//! use spinfit::ising::{FitSettings, fit};
//!
//! let table = read_table("examples/symptoms.csv", &ReadOptions::default())?;
//! let fit = fit(&table.data, &FitSettings::default())?;
//! println!("{} edges, converged: {}", fit.model.edges().len(), fit.converged());
//! # Ok::<(), spinfit::Error>(())
//! ```
//!
//! Start at [`ising`]. The same driver, in [`optim::proximal`], minimises any `f + g` whose
//! gradient can be estimated, and fits the regressions of [`finite_sum`] and the mixed models of
//! [`latent`].
//!
//! The library never prints, exits or installs a signal handler. Bad input is an [`Error`], and not
//! converging is a [status](optim::Status).

mod backend;
// What `spinfit bench` and `benches/` share. It reaches into the kernels, and changes with them.
#[doc(hidden)]
pub mod bench;
mod error;
pub mod files;
pub mod finite_sum;
pub mod ising;
pub mod latent;
#[cfg(doctest)]
mod manual;
mod memory;
pub mod optim;
pub mod report;
mod wording;

pub use backend::{Backend, Device, DeviceKind, devices};
pub use error::{Error, Result};
pub use nalgebra;
pub use nalgebra_sparse;
// The command words its messages as the library does.
#[doc(hidden)]
pub use wording::counted;
