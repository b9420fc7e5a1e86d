//! Models made from closures.

use super::em::{Model, no_expectation};
use crate::Result;
use crate::optim::smooth::central_differences;

type Writer<'a> = dyn FnMut(&[f64], &mut [f64]) + 'a;
type Natural<'a> = dyn Fn(&[f64], &mut [f64]) + 'a;
type Normaliser<'a> = dyn Fn(&[f64]) -> f64 + 'a;

/// The model `log h(z, x) = phi(x) + <S(z), psi(x)>`, differentiated by central differences.
///
/// To supply derivatives, implement [`Model`] instead.
///
/// ```
/// use rand::{RngExt, SeedableRng, rngs::SmallRng};
/// use rand_distr::StandardNormal;
/// use spinfit::latent::{Em, ExponentialFamily, Statistic};
/// use spinfit::optim::proximal::{Separable, Settings, minimise};
///
/// // z ~ N(x, 1) is hidden, and y ~ N(z, 1) is seen to be 3.
/// let mut rng = SmallRng::seed_from_u64(1);
/// let family = ExponentialFamily::new(
///     1,
///     |x| -x[0] * x[0] / 2.0,
///     |x, psi| psi[0] = x[0],
///     |x, s| s[0] = (x[0] + 3.0) / 2.0 + rng.sample::<f64, _>(StandardNormal) * 0.5_f64.sqrt(),
/// );
/// let mut f = Em::new(family, Statistic::SAEM)?;
/// let found = minimise(&mut f, &Separable::l1(1, 0.5), &[0.0], &Settings::default())?;
/// assert!((found.point[0] - 2.0).abs() < 0.03);
/// # Ok::<(), spinfit::Error>(())
/// ```
pub struct ExponentialFamily<'a> {
    statistics: usize,
    phi: Box<Normaliser<'a>>,
    psi: Box<Natural<'a>>,
    draw: Box<Writer<'a>>,
    expectation: Option<Box<Writer<'a>>>,
}

impl<'a> ExponentialFamily<'a> {
    /// `S` and `psi` have `statistics` entries. `draw(x, s)` moves the posterior sampler on by one
    /// draw `z`, and writes `S(z)`.
    pub fn new(
        statistics: usize,
        phi: impl Fn(&[f64]) -> f64 + 'a,
        psi: impl Fn(&[f64], &mut [f64]) + 'a,
        draw: impl FnMut(&[f64], &mut [f64]) + 'a,
    ) -> Self {
        let (phi, psi, draw) = (Box::new(phi), Box::new(psi), Box::new(draw));
        Self { statistics, phi, psi, draw, expectation: None }
    }

    /// Supplies the posterior mean of `S`, which allows
    /// [`Statistic::Exact`](super::Statistic::Exact).
    #[must_use]
    pub fn with_expectation(self, write: impl FnMut(&[f64], &mut [f64]) + 'a) -> Self {
        Self { expectation: Some(Box::new(write)), ..self }
    }
}

impl Model for ExponentialFamily<'_> {
    fn sample(&mut self, point: &[f64], batch: usize, mean: &mut [f64]) -> Result<()> {
        average(&mut self.draw, point, batch, mean);
        Ok(())
    }

    fn expect(&mut self, point: &[f64], mean: &mut [f64]) -> Result<()> {
        self.expectation.as_mut().map(|write| write(point, mean)).ok_or_else(no_expectation)
    }

    fn statistics(&self, _dimension: usize) -> usize {
        self.statistics
    }

    fn score(&self, point: &[f64], statistic: &[f64], score: &mut [f64]) -> Result<()> {
        let surrogate = |x: &[f64]| {
            let mut psi = vec![0.0; self.statistics];
            (self.psi)(x, &mut psi);
            (self.phi)(x) + psi.iter().zip(statistic).map(|(psi, s)| psi * s).sum::<f64>()
        };
        score.copy_from_slice(central_differences(surrogate, point).as_slice());
        Ok(())
    }
}

/// A model known only by `draw(x, gradient)`, which moves the posterior sampler on by one draw `z`,
/// and writes the gradient of `log h(z, x)` in `x`.
pub fn complete_gradient(draw: impl FnMut(&[f64], &mut [f64])) -> impl Model {
    CompleteGradient(draw)
}

struct CompleteGradient<F>(F);

impl<F: FnMut(&[f64], &mut [f64])> Model for CompleteGradient<F> {
    fn sample(&mut self, point: &[f64], batch: usize, mean: &mut [f64]) -> Result<()> {
        average(&mut self.0, point, batch, mean);
        Ok(())
    }
}

fn average(draw: &mut Writer, point: &[f64], batch: usize, mean: &mut [f64]) {
    let mut one = vec![0.0; mean.len()];
    for _ in 0..batch {
        one.fill(0.0);
        draw(point, &mut one);
        mean.iter_mut().zip(&one).for_each(|(mean, one)| *mean += one / batch as f64);
    }
}
