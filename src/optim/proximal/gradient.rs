//! What the solver knows of `f`.

use crate::Result;

/// How a gradient estimate errs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noise {
    /// It does not.
    Exact,
    /// Its mean is right, and estimates are independent: minibatches, or exact draws.
    Unbiased,
    /// It averages a Markov chain's draws, so a batch of `m` has a bias of order `1 / m`.
    Biased,
}

/// The gradient of a smooth function, or an estimator of it.
///
/// [`exact`], [`unbiased`] and [`markov`] make one from a closure, which finds `gradient` at zero.
pub trait Gradient {
    /// How the estimates err.
    fn noise(&self) -> Noise;

    /// Overwrites `gradient` with an estimate at `point`, from `batch` new samples.
    ///
    /// Momentum and probes of curvature can put `point` outside the penalty's domain.
    fn estimate(&mut self, point: &[f64], batch: usize, gradient: &mut [f64]) -> Result<()>;

    /// The estimate that step number `iteration` takes, counted from 1.
    ///
    /// Override this to blend in earlier samples. Tests of optimality never use it.
    fn estimate_for_step(
        &mut self,
        iteration: u64,
        point: &[f64],
        batch: usize,
        gradient: &mut [f64],
    ) -> Result<()> {
        let _ = iteration;
        self.estimate(point, batch, gradient)
    }

    /// A rough diagonal of the Hessian near `point`, all positive.
    ///
    /// Each coordinate's step is divided by it, and its residual by its square root. The adaptive
    /// method asks again before each round of steps; a schedule asks once.
    fn curvatures(&mut self, point: &[f64]) -> Result<Option<Vec<f64>>> {
        let _ = point;
        Ok(None)
    }
}

/// An exact gradient: `write(point, gradient)`.
pub fn exact(mut write: impl FnMut(&[f64], &mut [f64])) -> impl Gradient {
    FromFn(Noise::Exact, move |point: &[f64], _, gradient: &mut [f64]| write(point, gradient))
}

/// A mean over independent samples: `write(point, batch, gradient)`.
pub fn unbiased(write: impl FnMut(&[f64], usize, &mut [f64])) -> impl Gradient {
    FromFn(Noise::Unbiased, write)
}

/// A mean over a Markov chain's draws: `write(point, batch, gradient)`.
///
/// The chain must go on from where the last call left it. One that restarts stays biased, and no
/// test on its own draws can show that.
pub fn markov(write: impl FnMut(&[f64], usize, &mut [f64])) -> impl Gradient {
    FromFn(Noise::Biased, write)
}

struct FromFn<F>(Noise, F);

impl<F: FnMut(&[f64], usize, &mut [f64])> Gradient for FromFn<F> {
    fn noise(&self) -> Noise {
        self.0
    }

    fn estimate(&mut self, point: &[f64], batch: usize, gradient: &mut [f64]) -> Result<()> {
        // A closure may then add its samples up.
        gradient.fill(0.0);
        (self.1)(point, batch, gradient);
        Ok(())
    }
}
