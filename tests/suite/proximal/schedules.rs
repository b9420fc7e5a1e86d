//! Exact gradients and textbook schedules, against the theory's bounds and its recursions.

use std::cell::RefCell;
use std::ops::ControlFlow;

use spinfit::optim::Status;
use spinfit::optim::proximal::{
    Averaging, Gradient, Momentum, Penalty, Schedule, Settings, minimise, minimise_with, unbiased,
};

use super::{DIMENSION, LAMBDA, Lasso, ORIGIN, Vector, untested};

/// The iterates and their averages.
fn path(f: &mut dyn Gradient, lasso: &Lasso, settings: &Settings) -> Vec<(Vec<f64>, Vec<f64>)> {
    let mut path = Vec::new();
    let found = minimise_with(f, &lasso.penalty, &ORIGIN, settings, |now| {
        path.push((now.point.to_vec(), now.average.to_vec()));
        ControlFlow::Continue(())
    });
    assert_eq!(found.unwrap().status, Status::IterationLimit);
    path
}

#[test]
fn exact_methods_reach_the_optimum_within_their_ceilings() {
    let lasso = Lasso::new(0.95);
    let restarted = Schedule { restart: true, ..Schedule::fista() };
    for (settings, ceiling) in [
        (Settings::default(), 400),
        (Settings::new(Schedule::proximal_gradient()), 2500),
        (Settings::new(Schedule::fista()), 1500),
        (Settings::new(restarted), 250),
        (Settings::new(Schedule { step: Some(1e4), backtracking: true, ..restarted }), 500),
    ] {
        let found = minimise(&mut lasso.exact(), &lasso.penalty, &ORIGIN, &settings).unwrap();
        lasso.assert_solved(&found, 1e-6);
        assert!(found.iterations <= ceiling, "{} steps for {settings:?}", found.iterations);
        assert!((found.residual.unwrap().estimate - lasso.residual(&found.point)).abs() < 1e-8);
    }
}

#[test]
fn gaps_obey_the_one_over_n_and_one_over_n_squared_bounds() {
    let lasso = Lasso::new(0.99);
    let (step, distance) = (1.0 / lasso.lipschitz(), lasso.optimum.norm_squared());
    let gaps = |schedule| -> Vec<f64> {
        let settings = untested(Schedule { step: Some(step), ..schedule }, 300);
        path(&mut lasso.exact(), &lasso, &settings).iter().map(|(x, _)| lasso.gap(x)).collect()
    };
    let (plain, fast) = (gaps(Schedule::proximal_gradient()), gaps(Schedule::fista()));
    assert!(plain.is_sorted_by(|before, after| after <= before));
    for ((plain, fast), n) in plain.iter().zip(&fast).zip(1..) {
        assert!(*plain <= distance / (2.0 * step * f64::from(n)));
        assert!(*fast <= 2.0 * distance / (step * f64::from(n + 1).powi(2)));
    }
    // The second bound is out of the first method's reach.
    assert!(plain[299] > 2.0 * distance / (step * 301f64.powi(2)));
}

#[test]
fn every_perturbed_step_obeys_the_descent_inequality() {
    let lasso = Lasso::new(0.7);
    let first_step = 1.0 / lasso.lipschitz();
    let (errors, mut noisy) = (RefCell::new(Vec::new()), lasso.noisy(0.0, 1));
    let mut f = unbiased(|x, batch, gradient| {
        noisy(x, batch, gradient);
        errors.borrow_mut().push(Vector::from_column_slice(gradient) - lasso.gradient(x));
    });
    let schedule = Schedule {
        step: Some(first_step),
        step_decay: 0.3,
        batch: 4,
        ..Schedule::proximal_gradient()
    };
    let path = path(&mut f, &lasso, &untested(schedule, 500));

    let mut x = ORIGIN.to_vec();
    for (((next, _), eta), n) in path.into_iter().zip(errors.take()).zip(1..) {
        let step = first_step * f64::from(n).powf(-0.3);
        let mut ideal = Vector::from_column_slice(&x) - step * lasso.gradient(&x);
        lasso.penalty.prox(ideal.as_mut_slice(), &[step; DIMENSION]);
        let allowed = lasso.error(&x).norm_squared()
            - 2.0 * step * (lasso.gap(&next) + (ideal - &lasso.optimum).dot(&eta))
            + 2.0 * step * step * eta.norm_squared();
        assert!(lasso.error(&next).norm_squared() <= allowed + 1e-12, "step {n}");
        x = next;
    }
}

#[test]
fn a_schedule_is_followed_to_the_letter() {
    let lasso = Lasso::new(0.7);
    for (averaging, power) in [(Averaging::Uniform, 0.0), (Averaging::Weighted(1.5), 1.5)] {
        let schedule = Schedule {
            step: Some(0.1),
            step_decay: 0.2,
            batch: 3,
            batch_growth: 0.5,
            momentum: Momentum::Power(0.6),
            averaging,
            ..Schedule::fista()
        };
        let batches = RefCell::new(Vec::new());
        let mut f = unbiased(|x, batch, gradient| {
            batches.borrow_mut().push(batch as f64);
            gradient.copy_from_slice(lasso.gradient(x).as_slice());
        });
        let path = path(&mut f, &lasso, &untested(schedule, 70));

        let t = |n: f64| (1.0 + n / 2.0).powf(0.6);
        let [mut x, mut y, mut sum] = [(); 3].map(|()| Vector::zeros(DIMENSION));
        let mut weights = 0.0;
        for (((point, average), batch), n) in path.into_iter().zip(batches.take()).zip(1..) {
            let (n, step) = (f64::from(n), 0.1 * f64::from(n).powf(-0.2));
            let next = (&y - step * lasso.gradient(y.as_slice()))
                .map(|v| v.signum() * (v.abs() - step * LAMBDA).max(0.0));
            (y, x) = (&next + (t(n - 1.0) - 1.0) / t(n) * (&next - &x), next);
            (sum, weights) = (sum + n.powf(power) * &x, weights + n.powf(power));
            assert_eq!(batch, (3.0 * n.powf(0.5)).ceil());
            assert!((Vector::from_vec(point) - &x).amax() < 1e-12);
            assert!((Vector::from_vec(average) - &sum / weights).amax() < 1e-12);
        }
    }
}
