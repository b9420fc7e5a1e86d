//! The proximal methods on problems defined here, against closed forms and the theory's bounds.

use std::{cell::RefCell, ops::ControlFlow};

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use rand_distr::StandardNormal;
use spinfit::Error;
use spinfit::nalgebra::{DMatrix, DVector};
use spinfit::optim::Status;
use spinfit::optim::proximal::{
    Averaging, Gradient, GroupLasso, Method, Momentum, Noise, Outcome, Penalty, Schedule,
    Separable, Settings, estimate_lipschitz, exact, markov, minimise, minimise_with, unbiased,
};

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

#[test]
fn sampled_methods_converge_and_mean_it() {
    let lasso = Lasso::new(0.5);
    let presets =
        [Schedule::growing_batch(), Schedule::decaying_step(), Schedule::stochastic_fista()];
    let methods = presets.map(Method::Schedule).into_iter().chain([Method::Adaptive]);
    for (method, seed) in methods.zip(1..) {
        let settings = Settings { method, tolerance: Some(0.03), ..Settings::default() };
        let run = |f: &mut dyn Gradient| minimise(f, &lasso.penalty, &ORIGIN, &settings).unwrap();
        for found in
            [run(&mut unbiased(lasso.noisy(0.0, seed))), run(&mut markov(lasso.noisy(0.8, seed)))]
        {
            lasso.assert_solved(&found, 0.03);
            assert!(found.trace.is_sorted_by_key(|at| (at.iterations, at.samples, at.elapsed)));
            assert_eq!(found.trace.last().map(|at| at.samples), Some(found.samples));
        }
    }
}

#[test]
fn the_default_is_reliable_in_few_dimensions_and_under_correlation() {
    let settings = Settings { tolerance: Some(0.01), ..Settings::default() };
    for seed in 0..20 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut noise = |batch: usize| rng.sample::<f64, _>(StandardNormal) / (batch as f64).sqrt();
        let mut f = unbiased(|x, batch, gradient| gradient[0] = x[0].exp() - 3.0 + noise(batch));
        let found = minimise(&mut f, &Separable::l1(1, 1.0), &[-3.0], &settings).unwrap();
        assert_eq!(found.status, Status::Converged, "seed {seed}");
        assert!((found.point[0].exp() - 2.0).abs() < 0.015 && found.samples < 20_000_000);
        drop(f);

        // A curved penalty: the optimum is (2.4, -3.2).
        let mut f = unbiased(|x, batch, gradient| {
            gradient.copy_from_slice(&[x[0] - 3.0 + noise(batch), x[1] + 4.0 + noise(batch)]);
        });
        let penalty = GroupLasso::weighted([(vec![0, 1], 1.0)]);
        let found = minimise(&mut f, &penalty, &[0.0; 2], &settings).unwrap();
        assert_eq!(found.status, Status::Converged, "seed {seed}");
        assert!((found.point[0] - 2.4).hypot(found.point[1] + 3.2) < 0.02);
        drop(f);

        // A ridge beside a flat direction: the optimum is (1, 10).
        let mut f = unbiased(|x, batch, gradient| {
            gradient
                .copy_from_slice(&[x[0] - 1.3 + noise(batch), 0.05 * x[1] - 0.5 + noise(batch)]);
        });
        let penalty = Separable::weighted(vec![0.0; 2], vec![0.3, 0.0]);
        let found = minimise(&mut f, &penalty, &[0.0; 2], &settings).unwrap();
        assert_eq!(found.status, Status::Converged, "seed {seed}");
        assert!((found.point[0] - 1.0).abs() < 0.015 && (found.point[1] - 10.0).abs() < 0.3);
        drop(f);

        let lasso = Lasso::new(0.97);
        let mut f = unbiased(|x, batch, gradient| {
            gradient.copy_from_slice(lasso.gradient(x).map(|g| g + noise(batch)).as_slice());
        });
        let found = minimise(&mut f, &lasso.penalty, &ORIGIN, &settings).unwrap();
        assert_eq!(found.status, Status::Converged, "seed {seed}");
        assert!(lasso.residual(&found.point) < 0.015);
    }
}

/// `log cosh x - x / 2 + |x| / 10`, whose gradient is the mean of a sticky spin, less 1/2.
fn sticky_spin_answer(persistent: bool) -> f64 {
    let (mut rng, mut spin) = (SmallRng::seed_from_u64(3), -1.0);
    let mut f = markov(|x, _, gradient| {
        if !persistent {
            spin = -1.0;
        }
        if rng.random_bool(0.8) {
            spin = if rng.random_bool((1.0 + x[0].tanh()) / 2.0) { 1.0 } else { -1.0 };
        }
        gradient[0] = spin - 0.5;
    });
    let schedule =
        Schedule { step: Some(1.0), step_decay: 0.6, batch: 1, ..Schedule::decaying_step() };
    minimise(&mut f, &Separable::l1(1, 0.1), &[0.0], &untested(schedule, 200_000)).unwrap().point[0]
}

// The standard error of either answer is under 0.006.
#[test]
fn a_persistent_chain_converges_on_one_draw_a_step() {
    assert!((sticky_spin_answer(true) - 0.4f64.atanh()).abs() < 0.03);
}

#[test]
fn a_chain_restarted_each_step_stays_biased() {
    // It settles where 0.8 tanh x - 0.2 = 0.4, which is 0.55 from the optimum.
    assert!((sticky_spin_answer(false) - 0.75f64.atanh()).abs() < 0.03);
}

#[test]
fn curvatures_rescue_a_badly_scaled_problem() {
    const SCALES: [f64; 3] = [1e-4, 1.0, 1e4];
    struct Scaled(SmallRng);
    impl Gradient for Scaled {
        fn noise(&self) -> Noise {
            Noise::Unbiased
        }
        fn estimate(
            &mut self,
            x: &[f64],
            batch: usize,
            gradient: &mut [f64],
        ) -> spinfit::Result<()> {
            for ((entry, x), scale) in gradient.iter_mut().zip(x).zip(SCALES) {
                let noise = self.0.sample::<f64, _>(StandardNormal) / (batch as f64).sqrt();
                *entry = scale * ((scale * x).exp() - 5.0 + noise);
            }
            Ok(())
        }
        fn curvatures(&mut self, x: &[f64]) -> spinfit::Result<Option<Vec<f64>>> {
            Ok(Some(
                x.iter().zip(SCALES).map(|(x, scale)| scale * scale * (scale * x).exp()).collect(),
            ))
        }
    }
    let mut f = Scaled(SmallRng::seed_from_u64(4));
    let found = minimise(&mut f, &Separable::none(3), &[0.0; 3], &Settings::default()).unwrap();
    assert_eq!(found.status, Status::Converged);
    assert!(found.point.iter().zip(SCALES).all(|(x, scale)| (scale * x - 5f64.ln()).abs() < 0.01));
}

#[test]
fn a_stiff_problem_with_unit_curvatures_finds_a_stable_step() {
    // The largest eigenvalue is 11 times the diagonal.
    struct Stiff<F>(F);
    impl<F: FnMut(&[f64], usize, &mut [f64])> Gradient for Stiff<F> {
        fn noise(&self) -> Noise {
            Noise::Biased
        }
        fn estimate(
            &mut self,
            x: &[f64],
            batch: usize,
            gradient: &mut [f64],
        ) -> spinfit::Result<()> {
            (self.0)(x, batch, gradient);
            Ok(())
        }
        fn curvatures(&mut self, _: &[f64]) -> spinfit::Result<Option<Vec<f64>>> {
            Ok(Some(vec![1.0; DIMENSION]))
        }
    }
    let (lasso, settings) =
        (Lasso::new(0.98), Settings { tolerance: Some(0.03), ..Settings::default() });
    for seed in 0..10 {
        let found =
            minimise(&mut Stiff(lasso.noisy(0.5, seed)), &lasso.penalty, &ORIGIN, &settings)
                .unwrap();
        assert!(
            found.status == Status::Converged && lasso.residual(&found.point) < 0.04,
            "{found:?}"
        );
    }
}

#[test]
fn the_default_needs_no_scale() {
    for scale in [1e-5, 1e5] {
        let lasso = Lasso::new(0.5);
        let mut noisy = lasso.noisy(0.0, 5);
        let mut f = unbiased(|x, batch, gradient| {
            noisy(x, batch, gradient);
            gradient.iter_mut().for_each(|entry| *entry *= scale);
        });
        let estimate = estimate_lipschitz(&mut f, &ORIGIN, 10_000).unwrap();
        assert!((estimate / (scale * lasso.lipschitz()) - 1.0).abs() < 0.3);
        let settings = Settings { tolerance: Some(0.03 * scale), ..Settings::default() };
        let penalty = Separable::l1(DIMENSION, scale * LAMBDA);
        lasso.assert_solved(&minimise(&mut f, &penalty, &ORIGIN, &settings).unwrap(), 0.03);
    }
}

#[test]
fn penalties_give_their_closed_forms() {
    let target = [3.0, -4.0, 0.3, -0.4];
    let cases: [(&dyn Penalty, _); 7] = [
        (&Separable::none(4), target),
        (&Separable::l1(4, 1.0).except(3..4), [2.0, -3.0, 0.0, -0.4]),
        (&Separable::weighted_l1(vec![4.0, 1.0, 0.1, 0.0]), [0.0, -3.0, 0.2, -0.4]),
        (&Separable::elastic_net(4, 2.0, 0.5), [1.0, -1.5, 0.0, 0.0]),
        (&Separable::none(4).within(0.1, 1.0), [1.0, 0.1, 0.3, 0.1]),
        (&Separable::l1(4, 1.0).within(-2.5, 5.0), [2.0, -2.5, 0.0, 0.0]),
        (&GroupLasso::new([vec![0, 1], vec![2, 3]], 0.5f64.sqrt()), [2.4, -3.2, 0.0, 0.0]),
    ];
    for (penalty, expected) in cases {
        let mut f = exact(|x, gradient| (0..4).for_each(|k| gradient[k] = x[k] - target[k]));
        let found = minimise(&mut f, penalty, &[7.0; 4], &Settings::default()).unwrap();
        assert_eq!(found.status, Status::Converged);
        assert!(found.point.iter().zip(expected).all(|(x, best)| (x - best).abs() < 1e-5));
    }
}

#[test]
fn the_group_prox_is_stationary_under_unequal_steps() {
    let (from, steps) = ([3.0, -40.0, 0.5], [0.01, 30.0, 1.0]);
    let (mut to, penalty) = (from, GroupLasso::weighted([(vec![0, 1, 2], 2.0)]));
    penalty.prox(&mut to, &steps);
    let norm = penalty.value(&to) / 2.0;
    assert!((0..3).all(|k| (2.0 * to[k] / norm + (to[k] - from[k]) / steps[k]).abs() < 1e-10));
}

#[test]
fn values_that_are_not_finite_are_divergence_under_any_penalty() {
    struct Swallowing;
    impl Penalty for Swallowing {
        fn prox(&self, point: &mut [f64], _: &[f64]) {
            point.iter_mut().for_each(|x| *x = x.max(0.0));
        }
    }
    let backtracking = Schedule { backtracking: true, ..Schedule::fista() };
    let penalties: [&dyn Penalty; 3] =
        [&Separable::l1(1, 1.0), &Separable::l1(1, 1.0).within(-1.0, 1.0), &Swallowing];
    for settings in
        [Settings::default(), Settings::new(Schedule::fista()), Settings::new(backtracking)]
    {
        for (penalty, bad) in penalties.iter().flat_map(|&p| [(p, f64::NAN), (p, f64::INFINITY)]) {
            let found =
                minimise(&mut exact(|_, g| g[0] = bad), penalty, &[0.5], &settings).unwrap();
            assert_eq!((found.status, found.point), (Status::Diverged, vec![0.5]));
        }
    }
}

#[test]
fn unbounded_objectives_and_wild_steps_end_in_a_status() {
    let none = Separable::none(1);
    for method in [Method::Adaptive, Method::Schedule(Schedule::fista())] {
        let settings = Settings { method, max_iterations: 20_000, ..Settings::default() };
        for slope in [|_| 1.0, |x: f64| -x] {
            let found = minimise(&mut exact(|x, g| g[0] = slope(x[0])), &none, &[1.0], &settings);
            assert_ne!(found.unwrap().status, Status::Converged);
        }
    }
    let wild = Settings::new(Schedule { step: Some(3.0), ..Schedule::proximal_gradient() });
    let found = minimise(&mut exact(|x, g| g[0] = x[0]), &none, &[1.0], &wild).unwrap();
    assert_eq!(found.status, Status::Diverged);
}

#[test]
fn a_flat_start_is_not_mistaken_for_the_optimum() {
    let mut f = exact(|x, gradient| gradient[0] = x[0].tanh() - 0.9);
    let found = minimise(&mut f, &Separable::l1(1, 0.4), &[60.0], &Settings::default()).unwrap();
    assert_eq!(found.status, Status::Converged);
    assert!((found.point[0] - 0.5f64.atanh()).abs() < 1e-5);
}

#[test]
fn a_callback_cancels() {
    let lasso = Lasso::new(0.5);
    let found =
        minimise_with(&mut lasso.exact(), &lasso.penalty, &ORIGIN, &Settings::default(), |now| {
            if now.iterations == 5 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    let found = found.unwrap();
    assert_eq!((found.status, found.iterations, found.residual), (Status::Cancelled, 5, None));
}

#[test]
fn bad_input_is_named() {
    let refusal = |penalty: &dyn Penalty, start: &[f64], schedule| match minimise(
        &mut unbiased(|_, _, _| ()),
        penalty,
        start,
        &Settings::new(schedule),
    ) {
        Err(Error::Input(message)) => message,
        other => panic!("{other:?}"),
    };
    let (none, fine) = (Separable::none(1), Schedule::growing_batch());
    for (message, word) in [
        (refusal(&none, &[], fine), "no coordinates"),
        (refusal(&none, &[f64::NAN], fine), "finite"),
        (refusal(&none, &[0.0, 0.0], fine), "coordinates"),
        (refusal(&Separable::elastic_net(1, 1.0, 2.0), &[0.0], fine), "alpha"),
        (refusal(&none.clone().within(1.0, 0.0), &[0.0], fine), "box"),
        (refusal(&GroupLasso::new([vec![0], vec![0]], 1.0), &[0.0], fine), "overlap"),
        (refusal(&GroupLasso::new([vec![1]], 1.0), &[0.0], fine), "coordinate 1"),
        (refusal(&none, &[0.0], Schedule { step: Some(0.0), ..fine }), "step"),
        (refusal(&none, &[0.0], Schedule { batch_growth: f64::NAN, ..fine }), "batch_growth"),
        (refusal(&none, &[0.0], Schedule { momentum: Momentum::Power(2.0), ..fine }), "momentum"),
        (refusal(&none, &[0.0], Schedule { backtracking: true, ..fine }), "exact gradients"),
    ] {
        assert!(message.contains(word), "{message}");
    }
}
