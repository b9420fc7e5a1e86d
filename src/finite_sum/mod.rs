//! Penalised logistic and least-squares regression, on dense or sparse data.
//!
//! [`fit`] minimises the mean [`Loss`] of `eta = intercept + x . beta`, plus
//! `lambda * sum w[k] (alpha |beta[k]| + (1 - alpha) beta[k]^2 / 2)`. Features are penalised on the
//! scale that they are given in, and are read where they lie, without a copy.
//!
//! ```
//! use spinfit::finite_sum::{self, Data, Loss, Settings};
//! use spinfit::nalgebra::dmatrix;
//!
//! let features = dmatrix![0.0, 1.0; 1.0, -1.0; 2.0, -1.0; 3.0, 1.0];
//! let data = Data::dense(&features, &[1.0, 3.0, 5.0, 7.0])?;
//! let fit = finite_sum::fit(&data, 0.25, &Settings::new(Loss::Squares))?;
//!
//! assert!(fit.converged());
//! assert!((fit.coefficients[0] - 1.8).abs() < 1e-5 && fit.coefficients[1] == 0.0);
//! # Ok::<(), spinfit::Error>(())
//! ```

mod data;
mod position;
mod problem;
mod settings;

use std::ops::ControlFlow;

use nalgebra::DVector;

pub use crate::backend::sums::Loss;
pub use data::Data;
pub use settings::Settings;

use crate::backend::cpu::Cpu;
use crate::backend::sums::SumKernels;
use crate::backend::{on_backend, with_threads};
use crate::error::{Result, require};
use crate::optim::watch::{Progress, Status, Watch};
use position::Model;
use problem::Regression;

/// A fitted linear model, and how far to trust it.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "the status says whether the fit converged"]
pub struct Fit {
    /// Why the fit ended.
    pub status: Status,
    /// The strength of the penalty.
    pub lambda: f64,
    /// The constant term.
    pub intercept: f64,
    /// One for each feature.
    pub coefficients: DVector<f64>,
    /// The mean loss plus the penalty.
    pub objective: f64,
    /// The largest violation of the optimality conditions, over all rows and features, in f64.
    ///
    /// A feature's is divided by its own standard deviation and the response's, so it reads as a
    /// correlation that the model has left unexplained.
    pub residual: f64,
    /// The processor that computed the minibatches.
    pub engine: String,
    /// The steps, the rows of minibatches and the time, since the start of the path.
    pub work: Progress,
}

impl Fit {
    /// Whether the residual is within tolerance.
    pub fn converged(&self) -> bool {
        self.status == Status::Converged
    }
}

/// Fits one model. Falling short is not an error: see [`Fit::converged`].
///
/// # Errors
///
/// If a value or a setting is invalid, or the back end fails.
pub fn fit(data: &Data, lambda: f64, settings: &Settings) -> Result<Fit> {
    Ok(path(data, &[lambda], settings)?.swap_remove(0))
}

/// Fits a model for each of `lambdas`, each from the one before. Falling order is fastest.
///
/// ```
/// use spinfit::finite_sum::{self, Data, Loss, Settings};
/// use spinfit::nalgebra::dmatrix;
///
/// let features = dmatrix![0.0; 1.0; 2.0; 3.0];
/// let data = Data::dense(&features, &[0.0, 1.0, 0.0, 1.0])?;
/// let settings = Settings::new(Loss::Logistic);
/// let largest = finite_sum::lambda_max(&data, &settings)?;
/// let fits = finite_sum::path(&data, &[largest, largest / 10.0], &settings)?;
/// assert!(fits[0].coefficients[0] == 0.0 && fits[1].coefficients[0] > 0.0);
/// # Ok::<(), spinfit::Error>(())
/// ```
pub fn path(data: &Data, lambdas: &[f64], settings: &Settings) -> Result<Vec<Fit>> {
    path_with(data, lambdas, settings, |_| ControlFlow::Continue(()))
}

/// As [`path`], with a callback that is called after each step.
///
/// If it breaks, or time runs out, the path ends with the fit that was under way.
pub fn path_with(
    data: &Data,
    lambdas: &[f64],
    settings: &Settings,
    mut callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
) -> Result<Vec<Fit>> {
    for &lambda in lambdas {
        require!(
            lambda >= 0.0 && lambda.is_finite(),
            "lambda must be a finite number, 0 or more, not {lambda}"
        );
    }
    let mut watch = Watch::new(settings.max_time, &mut callback);
    with_threads(settings.threads, || {
        // The exact passes run on the host and outweigh the minibatches, so `Auto` stays there.
        on_backend!(settings.backend, 0.0, kernels => follow(kernels, data, lambdas, settings, &mut watch))
    })
}

fn follow<K: SumKernels>(
    kernels: &K,
    data: &Data,
    lambdas: &[f64],
    settings: &Settings,
    watch: &mut Watch,
) -> Result<Vec<Fit>> {
    let (model, start) = Model::new(data, settings)?;
    let mut regression = Regression::new(kernels, &model, start)?;
    let mut fits = Vec::new();
    for &lambda in lambdas {
        let fit = regression.solve(lambda, watch)?;
        let is_last = matches!(fit.status, Status::Cancelled | Status::OutOfTime);
        fits.push(fit);
        if is_last {
            break;
        }
    }
    Ok(fits)
}

/// The least `lambda` at which every penalised coefficient is zero.
///
/// # Errors
///
/// As [`fit`], and if `alpha` is 0, since a ridge penalty zeroes nothing.
pub fn lambda_max(data: &Data, settings: &Settings) -> Result<f64> {
    require!(settings.alpha > 0.0, "with alpha {} no lambda zeroes a coefficient", settings.alpha);
    with_threads(settings.threads, || {
        let (model, start) = Model::new(data, settings)?;
        Regression::new(&Cpu::new(), &model, start)?.lambda_max()
    })
}
