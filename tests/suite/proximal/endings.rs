//! Runs that go wrong or are stopped end in the right status, and bad input in an error.

use std::ops::ControlFlow;

use spinfit::Error;
use spinfit::optim::Status;
use spinfit::optim::proximal::{
    GroupLasso, Method, Momentum, Penalty, Schedule, Separable, Settings, exact, minimise,
    minimise_with, unbiased,
};

use super::{Lasso, ORIGIN};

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
