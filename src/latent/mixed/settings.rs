//! What to fit, and how closely.

use std::time::Duration;

use crate::error::{Result, require};
use crate::latent::Statistic;
use crate::optim::proximal::Method;

/// The problem that [`MixedModel::fit`](super::MixedModel::fit) solves, and the resources that it
/// may use.
///
/// It minimises minus the log-likelihood, summed over the data, plus
/// `lambda (alpha |b| + (1 - alpha) b^2 / 2)` for each covariate's coefficient `b`. Covariates are
/// penalised on their own scales, and intercepts and variances not at all.
///
/// ```
/// use spinfit::latent::{Settings, Statistic};
///
/// let settings = Settings { statistic: Some(Statistic::SAEM), seed: 7, ..Settings::lasso(30.0) };
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The strength of the penalty. Default: 0.
    pub lambda: f64,
    /// From 0, for ridge, to 1, the default, for the lasso.
    pub alpha: f64,
    /// Further coefficients to leave unpenalised, by their places in
    /// [`Estimates::beta`](super::Estimates::beta).
    pub unpenalised: Vec<usize>,
    /// By default, exact for the linear model and MCEM for the others.
    pub statistic: Option<Statistic>,
    /// Default: adaptive. A schedule's step is in a metric that gives each coordinate a curvature
    /// near 1.
    pub method: Method,
    /// Converged once the gradient's residual is at most this, in units that are about standard
    /// errors. By default 0.02, or 1e-6 for the exact statistic. Halving it takes about four times
    /// the draws.
    pub tolerance: Option<f64>,
    /// The most steps to take. Default: 100,000.
    pub max_iterations: u64,
    /// When this is up, the fit returns its best estimates so far.
    pub max_time: Option<Duration>,
    /// The same seed gives the same fit, on any number of threads.
    pub seed: u64,
    /// CPU threads. By default, those of the current rayon pool.
    pub threads: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self::lasso(0.0)
    }
}

impl Settings {
    /// An L1 penalty of strength `lambda`, and defaults for the rest.
    pub fn lasso(lambda: f64) -> Self {
        Self {
            lambda,
            alpha: 1.0,
            unpenalised: Vec::new(),
            statistic: None,
            method: Method::Adaptive,
            tolerance: None,
            max_iterations: 100_000,
            max_time: None,
            seed: 0,
            threads: None,
        }
    }

    pub(super) fn check(&self, coefficients: usize) -> Result<()> {
        let Self { lambda, alpha, .. } = *self;
        require!(
            (0.0..f64::INFINITY).contains(&lambda),
            "lambda is {lambda}; it must be finite and at least 0"
        );
        require!((0.0..=1.0).contains(&alpha), "alpha is {alpha}; it must be from 0 to 1");
        for &place in &self.unpenalised {
            require!(
                place < coefficients,
                "coefficient {place} is listed as unpenalised, but there are only {coefficients}"
            );
        }
        self.statistic.map_or(Ok(()), Statistic::check)
    }
}
