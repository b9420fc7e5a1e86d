//! What a mixed-model fit reports.

use nalgebra::DMatrix;

use crate::optim::Status;
use crate::optim::proximal::Residual;

/// A mixed model's parameters.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimates {
    /// The intercept, then one coefficient for each covariate. A nonlinear model has such a run for
    /// each of its parameters in turn.
    pub beta: Vec<f64>,
    /// The covariance of a group's random effects.
    pub covariance: DMatrix<f64>,
    /// The standard deviation of a response about its mean. The logistic model has none.
    pub noise: Option<f64>,
}

/// The marginal log-likelihood, with all its constants and without the penalty.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LogLikelihood {
    /// The estimate, by importance sampling.
    pub value: f64,
    /// Its Monte Carlo standard error, which is 0 for the linear model.
    pub error: f64,
}

/// Where a fit ended, why, and at what cost.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use = "the status says whether the fit converged"]
pub struct Fit {
    /// Why the fit ended.
    pub status: Status,
    /// The answer. A variance within the tolerance of zero is reported as zero.
    pub estimates: Estimates,
    /// Each group's most probable random effects: a row a group, in order of first appearance.
    pub effects: DMatrix<f64>,
    /// At the estimates.
    pub log_likelihood: LogLikelihood,
    /// The residual that the tolerance bounds, if the fit lasted to measure it.
    pub residual: Option<Residual>,
    /// Steps taken, those of the warm start included.
    pub iterations: u64,
    /// Draws from each group's posterior, for steps and for tests.
    pub samples: u64,
}

/// The state of a fit after a step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// Steps taken.
    pub iterations: u64,
    /// Draws from each group's posterior. The warm start takes none.
    pub samples: u64,
    /// The last iterate.
    pub estimates: Estimates,
}
