//! The loss, the shape of the penalty, and how closely to fit.

use std::time::Duration;

use super::Loss;
use crate::backend::Backend;
use crate::backend::penalty::{Separable, UNBOUNDED};
use crate::error::{Result, require};

/// Everything about a regression but its data and its `lambda`.
///
/// ```
/// use spinfit::finite_sum::{Loss, Settings};
///
/// let elastic_net = Settings { alpha: 0.5, ..Settings::new(Loss::Logistic) };
/// let nonnegative = Settings { bounds: [0.0, f64::INFINITY], ..Settings::new(Loss::Squares) };
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// What a row costs.
    pub loss: Loss,
    /// The L1 penalty's share, from 0 (ridge) to 1 (lasso). Default: 1.
    pub alpha: f64,
    /// Each feature's multiple `w` of the penalty; 0 leaves it unpenalised. Default: all 1.
    pub penalty_weights: Option<Vec<f64>>,
    /// The least and the greatest value of any coefficient. They must admit 0. Default: infinite.
    pub bounds: [f64; 2],
    /// Whether to fit an intercept, which is never penalised. Default: true.
    pub intercept: bool,
    /// The largest [`residual`](super::Fit::residual) of a converged fit. Default: 1e-6.
    pub tolerance: f64,
    /// When this is up, the fit returns its best model so far. Default: no limit.
    pub max_time: Option<Duration>,
    /// Orders the minibatches. The same seed gives the same model, on any number of threads.
    pub seed: u64,
    /// Where minibatches and steps run. The default, `Auto`, is the CPU.
    pub backend: Backend,
    /// CPU threads. By default, those of the current rayon pool.
    pub threads: Option<usize>,
}

impl Settings {
    /// The lasso with an intercept, and defaults for the rest.
    pub fn new(loss: Loss) -> Self {
        Self {
            loss,
            alpha: 1.0,
            penalty_weights: None,
            bounds: UNBOUNDED,
            intercept: true,
            tolerance: 1e-6,
            max_time: None,
            seed: 0,
            backend: Backend::Auto,
            threads: None,
        }
    }

    pub(super) fn weight(&self, feature: usize) -> f64 {
        self.penalty_weights.as_ref().map_or(1.0, |weights| weights[feature])
    }

    /// The penalty on an intercept followed by `features`.
    pub(super) fn penalty(&self, lambda: f64, features: impl Iterator<Item = usize>) -> Separable {
        let strengths = [0.0].into_iter().chain(features.map(|k| lambda * self.weight(k)));
        let (l1, ridge) = strengths.map(|all| (all * self.alpha, all * (1.0 - self.alpha))).unzip();
        let mut penalty = Separable::weighted(l1, ridge).within(self.bounds[0], self.bounds[1]);
        penalty.bounds[0] = if self.intercept { UNBOUNDED } else { [0.0; 2] };
        penalty
    }

    pub(super) fn check(&self, features: usize) -> Result<()> {
        let Self { alpha, tolerance, bounds: [lower, upper], .. } = *self;
        require!((0.0..=1.0).contains(&alpha), "alpha must be from 0 to 1, not {alpha}");
        require!(
            tolerance > 0.0 && tolerance.is_finite(),
            "the tolerance must be finite and above 0, not {tolerance}"
        );
        require!(lower <= 0.0 && upper >= 0.0, "the bounds, {lower} and {upper}, must admit 0");
        if let Some(weights) = &self.penalty_weights {
            require!(
                weights.len() == features,
                "{} penalty weights were given for {features} features",
                weights.len()
            );
            for (feature, weight) in weights.iter().enumerate() {
                require!(
                    *weight >= 0.0 && weight.is_finite(),
                    "the penalty weight of feature {feature} must be finite and 0 or more, not {weight}"
                );
            }
        }
        Ok(())
    }
}
