//! The gradient of a marginal likelihood, from an exact, sampled or smoothed statistic.

use crate::error::{Error, Result, require};
use crate::optim::proximal::{Gradient, Noise};

/// A complete-data likelihood `h`, with a sampler of its posterior.
///
/// A curved exponential family, `log h = phi(x) + <S(z), psi(x)>`, also implements
/// [`statistics`](Self::statistics) and [`score`](Self::score). Otherwise the statistic `S` is the
/// gradient of `log h` itself. [`ExponentialFamily`](super::ExponentialFamily) and
/// [`complete_gradient`](super::complete_gradient) make a model from closures.
pub trait Model {
    /// Writes the mean of `S` over `batch` new draws from the posterior at `point`.
    ///
    /// `mean` starts at zero. A Markov chain must go on from where the last call left it.
    fn sample(&mut self, point: &[f64], batch: usize, mean: &mut [f64]) -> Result<()>;

    /// Writes the posterior mean of `S`, for [`Statistic::Exact`]. `mean` starts at zero.
    fn expect(&mut self, point: &[f64], mean: &mut [f64]) -> Result<()> {
        let _ = (point, mean);
        Err(no_expectation())
    }

    /// The length of `S`, for points with `dimension` coordinates.
    fn statistics(&self, dimension: usize) -> usize {
        dimension
    }

    /// Overwrites `score` with the gradient of `phi(x) + <statistic, psi(x)>` at `point`.
    fn score(&self, point: &[f64], statistic: &[f64], score: &mut [f64]) -> Result<()> {
        let _ = point;
        require!(
            statistic.len() == score.len(),
            "a model whose statistic is not its gradient must implement `score`"
        );
        score.copy_from_slice(statistic);
        Ok(())
    }

    /// As [`Gradient::curvatures`], for minus the marginal log-likelihood.
    fn curvatures(&mut self, point: &[f64]) -> Result<Option<Vec<f64>>> {
        let _ = point;
        Ok(None)
    }
}

pub(super) fn no_expectation() -> Error {
    Error::Input("this model's posterior means have no closed form; use MCEM or SAEM".into())
}

/// What stands for the posterior mean of the statistic in a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// The mean itself. Steps that are short enough then make a generalised EM algorithm.
    Exact,
    /// The mean of the step's own batch: Monte Carlo EM.
    Mcem,
    /// A running mean that moves the share `delta * n^-decay` of the way to batch number `n`:
    /// stochastic approximation EM.
    ///
    /// [`Schedule::smoothed_guarantee`](crate::optim::proximal::Schedule::smoothed_guarantee) says
    /// which decays are proved to converge.
    Saem {
        /// Above 0 and at most 1.
        delta: f64,
        /// The exponent `c`, from 0 to 1.
        decay: f64,
    },
}

impl Statistic {
    /// SAEM with shares of `n^-0.4`.
    pub const SAEM: Self = Self::Saem { delta: 1.0, decay: 0.4 };

    pub(super) fn check(self) -> Result<()> {
        if let Self::Saem { delta, decay } = self {
            require!(
                delta > 0.0 && delta <= 1.0,
                "delta is {delta}; it must be above 0 and at most 1"
            );
            require!(
                (0.0..=1.0).contains(&decay),
                "delta's decay is {decay}; it must be from 0 to 1"
            );
        }
        Ok(())
    }
}

/// The [`Gradient`] of minus a model's marginal log-likelihood, for
/// [`minimise`](crate::optim::proximal::minimise).
///
/// Convergence is tested on fresh draws, never on the smoothed statistic.
pub struct Em<M> {
    model: M,
    statistic: Statistic,
    /// SAEM's running mean. Empty before the first batch.
    smoothed: Vec<f64>,
}

impl<M: Model> Em<M> {
    /// # Errors
    ///
    /// If SAEM's `delta` or `decay` is out of range.
    pub fn new(model: M, statistic: Statistic) -> Result<Self> {
        statistic.check()?;
        Ok(Self { model, statistic, smoothed: Vec::new() })
    }

    /// The model, with its sampler as the last call left it.
    pub fn into_model(self) -> M {
        self.model
    }

    fn fresh_statistic(&mut self, point: &[f64], batch: usize) -> Result<Vec<f64>> {
        let mut mean = vec![0.0; self.model.statistics(point.len())];
        match self.statistic {
            Statistic::Exact => self.model.expect(point, &mut mean)?,
            _ => self.model.sample(point, batch, &mut mean)?,
        }
        Ok(mean)
    }

    fn gradient(&self, point: &[f64], statistic: &[f64], gradient: &mut [f64]) -> Result<()> {
        self.model.score(point, statistic, gradient)?;
        gradient.iter_mut().for_each(|entry| *entry = -*entry);
        Ok(())
    }
}

impl<M: Model> Gradient for Em<M> {
    fn noise(&self) -> Noise {
        if self.statistic == Statistic::Exact { Noise::Exact } else { Noise::Biased }
    }

    fn estimate(&mut self, point: &[f64], batch: usize, gradient: &mut [f64]) -> Result<()> {
        let fresh = self.fresh_statistic(point, batch)?;
        self.gradient(point, &fresh, gradient)
    }

    fn estimate_for_step(
        &mut self,
        iteration: u64,
        point: &[f64],
        batch: usize,
        gradient: &mut [f64],
    ) -> Result<()> {
        let Statistic::Saem { delta, decay } = self.statistic else {
            return self.estimate(point, batch, gradient);
        };
        let mut mean = self.fresh_statistic(point, batch)?;
        // A new run forgets the last, and a step that was taken back must not spoil the rest.
        if iteration > 1 && self.smoothed.iter().all(|entry| entry.is_finite()) {
            let share = delta * (iteration as f64).powf(-decay);
            for (new, old) in mean.iter_mut().zip(&self.smoothed) {
                *new = old + share * (*new - old);
            }
        }
        self.smoothed = mean;
        self.gradient(point, &self.smoothed, gradient)
    }

    fn curvatures(&mut self, point: &[f64]) -> Result<Option<Vec<f64>>> {
        self.model.curvatures(point)
    }
}
