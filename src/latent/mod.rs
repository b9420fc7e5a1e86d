//! Penalised maximum likelihood with latent variables: MCEM and SAEM, and mixed models.
//!
//! With `h(z, x)` the likelihood of the data and the latent `z` together, the gradient of the
//! marginal log-likelihood is the posterior mean of the gradient of `log h`. [`Em`] estimates it
//! for a user's own [`Model`], and a [`MixedModel`] is ready to fit.
//!
//! ```
//! use spinfit::latent::{MixedModel, Settings};
//! use spinfit::{nalgebra::dmatrix, optim::Status};
//!
//! let herds = ["a", "a", "b", "b", "c", "c"];
//! let (cases, animals) = ([9, 4, 3, 1, 15, 11], [20; 6]);
//! let vaccinated = dmatrix![0.0; 1.0; 0.0; 1.0; 0.0; 1.0];
//!
//! let model = MixedModel::binomial(&herds, &cases, &animals, &vaccinated)?;
//! let fit = model.fit(&Settings::default())?;
//! assert_eq!(fit.status, Status::Converged);
//! assert!(fit.estimates.beta[1] < 0.0 && fit.estimates.covariance[(0, 0)] > 0.0);
//! # Ok::<(), spinfit::Error>(())
//! ```
//!
//! The marginal likelihood is seldom concave, so a converged fit is a stationary point. The method
//! is that of Fort, Ollier and Samson, "Stochastic proximal-gradient algorithms for penalized mixed
//! models", Statistics and Computing, 2018.

mod closures;
mod em;
mod mixed;

pub use closures::{ExponentialFamily, complete_gradient};
pub use em::{Em, Model, Statistic};
pub use mixed::{Covariance, Estimates, Fit, LogLikelihood, MixedModel, Settings, Snapshot};
