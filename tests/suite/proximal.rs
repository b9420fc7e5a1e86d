//! The proximal methods on problems defined here, against closed forms and the theory's bounds.

mod endings;
mod penalties;
mod sampled;
mod schedules;

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use rand_distr::StandardNormal;
use spinfit::nalgebra::{DMatrix, DVector};
use spinfit::optim::Status;
use spinfit::optim::proximal::{Gradient, Outcome, Schedule, Separable, Settings, exact};

type Vector = DVector<f64>;

const DIMENSION: usize = 12;
const LAMBDA: f64 = 0.3;
const ORIGIN: [f64; DIMENSION] = [0.0; DIMENSION];

/// A quadratic plus an L1 penalty, built backwards from its minimiser.
struct Lasso {
    hessian: DMatrix<f64>,
    optimum: Vector,
    /// The gradient of the quadratic at the optimum.
    slope: Vector,
    penalty: Separable,
}

impl Lasso {
    fn new(correlation: f64) -> Self {
        let optimum = Vector::from_fn(DIMENSION, |k, _| [1.5, 0.0, -1.0, 0.0][k % 4]);
        Self {
            hessian: DMatrix::from_fn(DIMENSION, DIMENSION, |i, j| {
                correlation.powi(i.abs_diff(j) as i32)
            }),
            slope: optimum.map(|x| -LAMBDA * if x == 0.0 { 0.4 } else { x.signum() }),
            optimum,
            penalty: Separable::l1(DIMENSION, LAMBDA),
        }
    }

    fn lipschitz(&self) -> f64 {
        self.hessian.symmetric_eigenvalues().max()
    }

    fn error(&self, x: &[f64]) -> Vector {
        Vector::from_column_slice(x) - &self.optimum
    }

    fn gradient(&self, x: &[f64]) -> Vector {
        &self.hessian * self.error(x) + &self.slope
    }

    fn gap(&self, x: &[f64]) -> f64 {
        (self.gradient(x) + &self.slope).dot(&self.error(x)) / 2.0 + self.penalty.value(x)
            - self.penalty.value(self.optimum.as_slice())
    }

    fn residual(&self, x: &[f64]) -> f64 {
        let entry = |g: f64, x: f64| {
            if x == 0.0 { (g.abs() - LAMBDA).max(0.0) } else { g + LAMBDA * x.signum() }
        };
        self.gradient(x).zip_map(&Vector::from_column_slice(x), entry).amax()
    }

    fn exact(&self) -> impl Gradient {
        exact(|x, gradient| gradient.copy_from_slice(self.gradient(x).as_slice()))
    }

    /// Each sample errs by an autoregression of variance 1/4 that keeps the share `memory`.
    fn noisy(&self, memory: f64, seed: u64) -> impl FnMut(&[f64], usize, &mut [f64]) {
        let (mut rng, mut state) = (SmallRng::seed_from_u64(seed), ORIGIN);
        move |x, batch, gradient| {
            gradient.copy_from_slice(self.gradient(x).as_slice());
            for _ in 0..batch {
                for (entry, state) in gradient.iter_mut().zip(&mut state) {
                    let shock: f64 = rng.sample(StandardNormal);
                    *state = memory * *state + (1.0 - memory * memory).sqrt() * shock / 2.0;
                    *entry += *state / batch as f64;
                }
            }
        }
    }

    fn assert_solved(&self, found: &Outcome, tolerance: f64) {
        assert_eq!(found.status, Status::Converged);
        assert!(self.residual(&found.point) <= tolerance, "{found:?}");
        assert!(
            found.point.iter().zip(&self.optimum).all(|(x, best)| (*x == 0.0) == (*best == 0.0))
        );
    }
}

fn untested(schedule: Schedule, steps: u64) -> Settings {
    Settings { tolerance: Some(0.0), max_iterations: steps, ..Settings::new(schedule) }
}
