//! Sampled gradients: convergence whatever the scale, the dimension or the correlation.

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use rand_distr::StandardNormal;
use spinfit::optim::Status;
use spinfit::optim::proximal::{
    Gradient, GroupLasso, Method, Noise, Schedule, Separable, Settings, estimate_lipschitz, markov,
    minimise, unbiased,
};

use super::{DIMENSION, LAMBDA, Lasso, ORIGIN, untested};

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
