//! A user's own model: hidden `z[i] ~ N(x[i], exp(2 t))`, each seen twice with unit noise.
//!
//! The parameters are the `x[i]`, under a lasso, and then `t`.

use std::ops::ControlFlow;

use spinfit::latent::{Em, ExponentialFamily, Model, Statistic, complete_gradient};
use spinfit::optim::Status;
use spinfit::optim::proximal::Condition::{LagFades, NoMomentum, StepsAddUp};
use spinfit::optim::proximal::{
    Gradient, Momentum, Noise, Schedule, Separable, Settings, minimise, minimise_with,
};

use super::{assert_refused, normals};

/// The mean of each pair of observations, whose variance about `z[i]` is `NOISE`.
const SEEN: [f64; 7] = [9.0, 2.0, -2.0, 1.8, -1.9, 2.0, -1.7];
const NOISE: f64 = 0.5;
const N: usize = SEEN.len();
const LAMBDA: f64 = 0.62;
const START: [f64; N + 1] = [7.0, 0.0, -0.2, 0.0, 0.0, 0.1, 0.0, 0.6];

fn penalty() -> Separable {
    Separable::l1(N + 1, LAMBDA).except(N..N + 1)
}

fn objective(point: &[f64]) -> f64 {
    let variance = NOISE + (2.0 * point[N]).exp();
    let terms = SEEN.iter().zip(point).map(|(y, x)| (y - x).powi(2) / variance + variance.ln());
    terms.sum::<f64>() / 2.0 + penalty().value(point)
}

/// The minimum nearest the start. The first entry is shrunk by `LAMBDA v` and the rest to zero,
/// where the marginal variance `v` is the mean squared residual.
fn optimum() -> Vec<f64> {
    let small: f64 = SEEN[1..].iter().map(|y| y * y).sum();
    let (a, b) = (LAMBDA * LAMBDA, N as f64);
    let variance = (b - (b * b - 4.0 * a * small).sqrt()) / (2.0 * a);
    let threshold = LAMBDA * variance;
    let mut point: Vec<_> = SEEN.iter().map(|y| y - y.clamp(-threshold, threshold)).collect();
    point.push((variance - NOISE).ln() / 2.0);
    point
}

/// The mean and the variance of `z[i]`.
fn posterior(point: &[f64], i: usize) -> (f64, f64) {
    let prior = (-2.0 * point[N]).exp();
    let variance = 1.0 / (prior + 1.0 / NOISE);
    (variance * (prior * point[i] + SEEN[i] / NOISE), variance)
}

/// A chain whose successive draws have correlation 0.6.
fn sampler(seed: u64) -> impl FnMut(&[f64]) -> [f64; N] {
    let (mut normal, mut state) = (normals(seed), [0.0; N]);
    move |point| {
        state = std::array::from_fn(|i| {
            let (mean, variance) = posterior(point, i);
            mean + 0.6 * (state[i] - mean) + 0.8 * variance.sqrt() * normal()
        });
        state
    }
}

/// `S` is each `z[i]`, and then the sum of their squares.
fn family(seed: u64) -> ExponentialFamily<'static> {
    let precision = |point: &[f64]| (-2.0 * point[N]).exp();
    let squares = |values: &[f64]| values[..N].iter().map(|x| x * x).sum::<f64>();
    let phi = move |point: &[f64]| -(N as f64) * point[N] - precision(point) * squares(point) / 2.0;
    let psi = move |point: &[f64], psi: &mut [f64]| {
        (0..N).for_each(|i| psi[i] = precision(point) * point[i]);
        psi[N] = -precision(point) / 2.0;
    };
    let mut draw = sampler(seed);
    let family = ExponentialFamily::new(N + 1, phi, psi, move |point, s| {
        s[..N].copy_from_slice(&draw(point));
        s[N] = squares(s);
    });
    family.with_expectation(|point, s| {
        for i in 0..N {
            let (mean, variance) = posterior(point, i);
            s[i] = mean;
            s[N] += mean * mean + variance;
        }
    })
}

fn by_gradient(seed: u64) -> impl Model {
    let mut draw = sampler(seed);
    complete_gradient(move |point, gradient| {
        for (i, z) in draw(point).into_iter().enumerate() {
            gradient[i] = (z - point[i]) * (-2.0 * point[N]).exp();
            gradient[N] += gradient[i] * (z - point[i]) - 1.0;
        }
    })
}

fn assert_solves(model: impl Model, statistic: Statistic, tolerance: f64) {
    let settings = Settings { tolerance: Some(tolerance), ..Settings::default() };
    let mut f = Em::new(model, statistic).unwrap();
    let found = minimise(&mut f, &penalty(), &START, &settings).unwrap();
    assert_eq!(found.status, Status::Converged, "{statistic:?}");
    // No row of the inverse Hessian at the optimum sums to more than this.
    let allowed = 9.0 * tolerance;
    for (found, best) in found.point.iter().zip(optimum()) {
        assert!((found - best).abs() <= allowed, "{statistic:?}: {found} is not {best}");
        assert_eq!(*found == 0.0, best == 0.0);
    }
}

#[test]
fn every_statistic_finds_the_closed_form() {
    assert_solves(family(0), Statistic::Exact, 1e-6);
    for statistic in [Statistic::Mcem, Statistic::SAEM] {
        assert_solves(family(1), statistic, 0.03);
        assert_solves(by_gradient(2), statistic, 0.03);
    }
}

/// The objective at the start and after each step of the exact variant.
fn exact_path(step: f64) -> Vec<f64> {
    let schedule = Schedule { step: Some(step), ..Schedule::proximal_gradient() };
    let settings = Settings { max_iterations: 3000, ..Settings::new(schedule) };
    let (mut f, mut values) =
        (Em::new(family(0), Statistic::Exact).unwrap(), vec![objective(&START)]);
    let _ = minimise_with(&mut f, &penalty(), &START, &settings, |step| {
        values.push(objective(step.point));
        ControlFlow::Continue(())
    });
    values
}

#[test]
fn the_exact_variant_is_a_generalised_em() {
    let never_rises = |values: &[f64]| values.windows(2).all(|pair| pair[1] <= pair[0] + 1e-12);
    // The complete-data curvature is largest in `t`, where it is about 2 N.
    let values = exact_path(1.0 / (4 * N) as f64);
    assert!(values.len() > 50 && never_rises(&values));
    assert!((values[values.len() - 1] - objective(&optimum())).abs() < 1e-9);
    assert!(!never_rises(&exact_path(2.0)));
}

#[test]
fn saem_smooths_steps_but_not_tests() {
    let mut draws = [4.0, 8.0, 100.0, 2.0, 7.0].into_iter();
    let model = complete_gradient(|_, gradient| gradient[0] = -draws.next().unwrap());
    let mut f = Em::new(model, Statistic::Saem { delta: 0.5, decay: 1.0 }).unwrap();
    let estimates = [Some(1), Some(2), None, Some(3), Some(1)].map(|step| {
        let mut gradient = [0.0];
        match step {
            Some(step) => f.estimate_for_step(step, &[0.0], 1, &mut gradient).unwrap(),
            None => f.estimate(&[0.0], 1, &mut gradient).unwrap(),
        }
        gradient[0]
    });
    assert_eq!(estimates, [4.0, 5.0, 100.0, 4.5, 7.0]);
}

#[test]
fn the_schedule_check_covers_delta() {
    let failures = |step_decay, decay, momentum| {
        let schedule = Schedule { step_decay, momentum, ..Schedule::decaying_step() };
        let guarantee = schedule.smoothed_guarantee(Noise::Biased, decay).unwrap();
        assert_eq!(guarantee.rate, None);
        guarantee.failures
    };
    assert_eq!(failures(0.75, 0.4, Momentum::None), []);
    assert_eq!(failures(1.0, 0.9, Momentum::None), []);
    assert_eq!(failures(0.7, 0.4, Momentum::None), [LagFades]);
    assert_eq!(failures(1.0, 1.0, Momentum::None), [LagFades]);
    assert_eq!(failures(1.1, 0.4, Momentum::None), [StepsAddUp]);
    assert!(failures(0.75, 0.4, Momentum::Nesterov).contains(&NoMomentum));
    assert_refused(Schedule::decaying_step().smoothed_guarantee(Noise::Biased, -0.1), "decay");
}

#[test]
fn bad_statistics_are_refused() {
    assert_refused(Em::new(family(0), Statistic::Saem { delta: 0.0, decay: 0.4 }), "delta is 0");
    assert_refused(Em::new(family(0), Statistic::Saem { delta: 1.0, decay: f64::NAN }), "decay");
    let mut f = Em::new(by_gradient(0), Statistic::Exact).unwrap();
    assert_refused(minimise(&mut f, &penalty(), &START, &Settings::default()), "no closed form");
}
