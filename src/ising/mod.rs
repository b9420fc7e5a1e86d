//! The Ising model: fit it to a binary table by penalised maximum likelihood, and sample from it.
//!
//! With spins `s` in {-1, +1}, a [`Model`] gives each row the probability
//! `exp(sum h_i s_i + sum_{i<j} J_ij s_i s_j) / Z`. [`fit`] minimises the data's mean negative
//! log-likelihood plus `lambda * sum |J_ij|`, and returns a [`Certificate`] of how close it came.
//!
//! ```
//! use spinfit::ising::{self, FitSettings, Model, SampleSettings};
//!
//! let truth = Model::planted(30, 1)?;
//! let data = truth.sample(4000, &SampleSettings::default())?.data;
//! let fit = ising::fit(&data, &FitSettings::new(0.05))?;
//! assert!(fit.converged());
//! assert!(fit.model.recovery_of(&truth).recall > 0.9);
//! # Ok::<(), spinfit::Error>(())
//! ```

pub(crate) mod centred;
mod data;
mod enumerate;
mod fit;
mod model;
mod planted;
mod pseudolikelihood;
mod sampling;

pub use data::Data;
pub use fit::{
    Certificate, Fit, FitSettings, Method, Obstacle, RoundRecord, WarmStart, fit, fit_saving,
    fit_with,
};
pub use model::{Edge, Model};
pub use planted::Recovery;
pub use sampling::{Mixing, Sample, SampleSettings};

/// The host's generator, from which every stream of a run is seeded.
pub(crate) type Rng = rand::rngs::Xoshiro256PlusPlus;
