//! The smooth optimisers, against closed forms and the theory's rates.

use std::{cell::Cell, ops::ControlFlow};

use spinfit::nalgebra::{DMatrix, DVector, dmatrix, dvector};
use spinfit::optim::smooth::Method::{ConjugateGradients, Newton, SteepestDescent};
use spinfit::optim::smooth::{
    Evaluations, Method, Objective, Outcome, Settings, Stationary, Status, check_gradient,
    classify, convergence_order, minimise, minimise_with,
};

type Vector = DVector<f64>;

const METHODS: [Method; 3] = [SteepestDescent, ConjugateGradients, Newton];

fn rosenbrock_value(u: &Vector) -> f64 {
    (1.0 - u[0]).powi(2) + 100.0 * (u[1] - u[0] * u[0]).powi(2)
}

fn rosenbrock_gradient(u: &Vector) -> Vector {
    let gap = u[1] - u[0] * u[0];
    dvector![2.0 * (u[0] - 1.0) - 400.0 * u[0] * gap, 200.0 * gap]
}

fn rosenbrock() -> Objective<'static> {
    Objective::new(rosenbrock_value).with_gradient(rosenbrock_gradient).with_hessian(|u| {
        dmatrix![2.0 - 400.0 * u[1] + 1200.0 * u[0] * u[0], -400.0 * u[0]; -400.0 * u[0], 200.0]
    })
}

/// `offset + sum c_i u_i² / 2`.
fn quadratic(c: &Vector, offset: f64) -> Objective<'_> {
    Objective::new(move |u| offset + c.component_mul(u).dot(u) / 2.0)
        .with_gradient(|u| c.component_mul(u))
        .with_hessian(|_| DMatrix::from_diagonal(c))
}

fn solve(objective: &Objective, start: Vector, method: Method) -> Outcome {
    minimise(objective, start, &Settings::new(method)).unwrap()
}

fn iterates(objective: &Objective, start: Vector, settings: &Settings) -> Vec<Vector> {
    let mut points = Vec::new();
    let found = minimise_with(objective, start, settings, |now| {
        points.push(now.point.clone());
        ControlFlow::Continue(())
    });
    assert_eq!(found.unwrap().status, Status::Converged);
    points
}

#[test]
fn every_method_solves_rosenbrock_with_whichever_derivatives_it_has() {
    let values_only = || Objective::new(rosenbrock_value);
    for objective in [rosenbrock(), values_only().with_gradient(rosenbrock_gradient), values_only()]
    {
        for (method, ceiling) in METHODS.into_iter().zip([30_000, 40, 30]) {
            let found = solve(&objective, dvector![-1.2, 1.0], method);
            assert_eq!(found.status, Status::Converged, "{method:?}");
            assert!(rosenbrock_gradient(&found.point).norm() <= 1e-6, "{found:?}");
            assert!(found.iterations <= ceiling, "{method:?}: {found:?}");
        }
    }
}

#[test]
fn steepest_descent_takes_exact_orthogonal_steps_within_the_condition_bound() {
    let c = dvector![1.0, 4.0, 20.0];
    let points =
        iterates(&quadratic(&c, 0.0), dvector![9.0, -2.0, 0.5], &Settings::new(SteepestDescent));
    assert!(points.len() > 20);
    for (u, next) in points.iter().zip(&points[1..]) {
        let (gradient, next_gradient) = (c.component_mul(u), c.component_mul(next));
        let step = &gradient * gradient.norm_squared() / c.component_mul(&gradient).dot(&gradient);
        assert!((u - next - &step).norm() <= 1e-6 * step.norm());
        assert!(gradient.normalize().dot(&next_gradient.normalize()).abs() < 1e-5);
        assert!(next_gradient.dot(next) <= (19.0f64 / 21.0).powi(2) * gradient.dot(u));
    }
}

#[test]
fn a_quadratic_takes_newton_one_step_and_conjugate_gradients_one_a_dimension() {
    let c = dvector![1.0, 2.0, 3.0, 5.0, 8.0];
    for (method, steps) in [(Newton, 1), (ConjugateGradients, 5)] {
        let settings = Settings { gradient_tolerance: 1e-4, ..Settings::new(method) };
        assert_eq!(
            iterates(&quadratic(&c, 0.0), Vector::repeat(5, 1.0), &settings).len(),
            steps + 1
        );
    }
}

#[test]
fn steepest_descent_has_order_one_and_newton_order_two() {
    // Least at the origin, where the third derivative does not vanish.
    let c = dvector![1.0, 3.0, 10.0];
    let objective = Objective::new(|u| c.dot(&u.map(|u| u.exp_m1() - u)))
        .with_gradient(|u| c.component_mul(&u.map(f64::exp_m1)))
        .with_hessian(|u| DMatrix::from_diagonal(&c.component_mul(&u.map(f64::exp))));
    for (method, expected) in [(SteepestDescent, 1.0), (Newton, 2.0)] {
        let settings = Settings { gradient_tolerance: 1e-10, ..Settings::new(method) };
        let points = iterates(&objective, dvector![1.0, -0.5, 0.7], &settings);
        let errors: Vec<f64> = points.iter().map(Vector::norm).collect();
        let order = convergence_order(&errors, 1e-15).unwrap();
        println!("{method:?}: order {order}");
        assert!((order - expected).abs() < 0.05, "{method:?} has order {order}");
    }
}

#[test]
fn the_order_needs_three_falling_errors() {
    for errors in [&[][..], &[1.0, 0.1], &[1.0; 5], &[1.0, 2.0, 4.0], &[1.0, f64::NAN, 0.1, 0.01]] {
        assert_eq!(convergence_order(errors, 0.0), None, "{errors:?}");
    }
}

#[test]
fn newton_shortens_full_steps_that_would_diverge() {
    // Full steps give u <- -u³.
    let objective = Objective::new(|u| u[0].hypot(1.0));
    for start in [1.0, 2.0, -50.0] {
        let found = solve(&objective, dvector![start], Newton);
        assert_eq!((found.status, found.steepest_steps), (Status::Converged, 0));
        assert!(found.point[0].abs() < 2e-6);
    }
}

#[test]
fn newton_falls_back_where_the_hessian_is_indefinite() {
    // An unguarded step would head for the saddle at the origin.
    let wells = Objective::new(|u| (u[0] * u[0] - 1.0).powi(2) + u[1] * u[1]);
    let found = solve(&wells, dvector![0.1, 1.0], Newton);
    assert!((1..found.iterations).contains(&found.steepest_steps), "{found:?}");
    assert!((found.point - dvector![1.0, 0.0]).norm() < 1e-6);
}

#[test]
fn convergence_survives_any_scale_or_offset() {
    for method in METHODS {
        for (scale, size, offset) in [
            (1e12, 1.0, 0.0),
            (1e-12, 1.0, 0.0),
            (1.0, 1e20, 0.0),
            (1.0, 1e-20, 0.0),
            (1.0, 1.0, 1e9),
        ] {
            let c = scale * dvector![1.0, 7.0, 30.0];
            let settings =
                Settings { gradient_tolerance: 1e-10 * scale * size, ..Settings::new(method) };
            let points = iterates(&quadratic(&c, offset), Vector::repeat(3, size), &settings);
            assert!(points.len() < 500 && points.last().unwrap().norm() <= 1e-10 * size);
        }
    }
}

#[test]
fn steps_stay_inside_the_domain() {
    let barrier = Objective::new(|u| u.map(|u| 10.0 * u - u.ln()).sum());
    for method in METHODS {
        let found = solve(&barrier, dvector![3.0, 8.0], method);
        assert_eq!(found.status, Status::Converged, "{method:?}");
        assert!((found.point - dvector![0.1, 0.1]).norm() < 1e-7);
    }
}

#[test]
fn hopeless_objectives_end_promptly_in_a_status() {
    let cases = [
        (Objective::new(|u| u[0] + u[1]), Status::Unbounded),
        (Objective::new(|u| -u.norm_squared()), Status::Unbounded),
        (Objective::new(|u| -u[0].exp()), Status::Unbounded),
        (Objective::new(|u| u[0] * u[0] - 2.0 * u[1] * u[1]), Status::Unbounded),
        // Its gradient vanishes on the way down.
        (Objective::new(|u| -(u[0] * u[1]).ln()), Status::Unbounded),
        (Objective::new(|_| f64::NAN), Status::NotFinite),
        (Objective::new(|_| f64::INFINITY).with_gradient(|u| 0.0 * u), Status::NotFinite),
        (Objective::new(|u| u[0]).with_gradient(|u| f64::NAN * u), Status::NotFinite),
        // Falls all the way to the edge of its domain.
        (Objective::new(|u| u[0].sqrt()), Status::NotFinite),
        // The gradient points the wrong way.
        (Objective::new(|u| u.norm_squared()).with_gradient(|u| -2.0 * u), Status::Stalled),
        // Differences round to zero, although the slope is not small.
        (Objective::new(|u| 1e15 + u.norm_squared()), Status::Stalled),
    ];
    for (case, (objective, expected)) in cases.iter().enumerate() {
        for method in METHODS {
            let found = solve(objective, dvector![1.0, 1.0], method);
            assert_eq!(found.status, *expected, "case {case}, {method:?}");
            assert!(found.evaluations.values < 2000, "case {case}: {found:?}");
        }
    }
}

#[test]
fn each_stopping_rule_reports_itself() {
    let base = Settings::new(SteepestDescent);
    for (settings, expected) in [
        (Settings { step_tolerance: 1e-3, ..base }, Status::SmallStep),
        (Settings { value_tolerance: 1e-3, ..base }, Status::SmallChange),
        (Settings { max_iterations: 3, ..base }, Status::IterationLimit),
    ] {
        let mut path = Vec::new();
        let found = minimise_with(&rosenbrock(), dvector![-1.2, 1.0], &settings, |now| {
            path.push((now.point.clone(), now.value));
            ControlFlow::Continue(())
        });
        let first_met = path.iter().zip(&path[1..]).position(|((u, f), (next, next_f))| {
            (u - next).norm() < settings.step_tolerance || f - next_f < settings.value_tolerance
        });
        let found = found.unwrap();
        assert_eq!(found.status, expected);
        assert_eq!(found.iterations, first_met.map_or(settings.max_iterations, |step| step + 1));
    }
}

#[test]
fn the_callback_cancels() {
    let found = minimise_with(&rosenbrock(), dvector![-1.2, 1.0], &Settings::default(), |now| {
        if now.iteration == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
    .unwrap();
    assert_eq!((found.status, found.iterations), (Status::Cancelled, 2));
}

#[test]
fn evaluation_counts_are_the_calls_made() {
    let (values, gradients) = (Cell::new(0), Cell::new(0));
    let counted = Objective::new(|u| {
        values.update(|calls| calls + 1);
        rosenbrock_value(u)
    })
    .with_gradient(|u| {
        gradients.update(|calls| calls + 1);
        rosenbrock_gradient(u)
    });
    assert_eq!(
        solve(&counted, dvector![-1.2, 1.0], Newton).evaluations,
        Evaluations { values: values.get(), gradients: gradients.get(), hessians: 0 }
    );
    let found = solve(&rosenbrock(), dvector![-1.2, 1.0], Newton);
    assert_eq!(found.evaluations.hessians, found.iterations);
}

#[test]
fn stationary_points_are_classified() {
    let origin = dvector![0.0, 0.0];
    let cases = [
        (Objective::new(|u| u[0] * u[0] + 1e-4 * u[1] * u[1]), Stationary::Minimum),
        (Objective::new(|u| u[0].cos() + u[1].cos()), Stationary::Maximum),
        (Objective::new(|u| u[0] * u[1]), Stationary::Saddle),
        (Objective::new(|u| u[0] * u[0] + u[1].powi(3)), Stationary::Inconclusive),
        (Objective::new(|u| u[0].powi(4) + u[1].powi(4)), Stationary::Inconclusive),
        (Objective::new(|u| 5.0 + (u[0] - 0.3 * u[1]).powi(2)), Stationary::Inconclusive),
        // Beside an inflection the gradient is tiny and the Hessian positive definite.
        (Objective::new(|u| u[0] * u[0] + (u[1] + 1e-4).powi(3)), Stationary::Inconclusive),
        (Objective::new(|u| u[0] + u.norm_squared()), Stationary::NotStationary),
    ];
    for (case, (objective, expected)) in cases.iter().enumerate() {
        assert_eq!(classify(objective, &origin, 1e-6).unwrap(), *expected, "case {case}");
    }
    assert_eq!(classify(&rosenbrock(), &dvector![1.0, 1.0], 0.0).unwrap(), Stationary::Minimum);
}

#[test]
fn the_gradient_check_finds_the_wrong_entry_and_no_other() {
    for point in [dvector![-1.2, 1.0], dvector![1.0, 1.0], dvector![300.0, -0.01]] {
        assert_eq!(check_gradient(&rosenbrock(), &point).unwrap(), []);
    }
    for factor in [1.0001, f64::NAN] {
        let slip = Objective::new(rosenbrock_value)
            .with_gradient(|u| rosenbrock_gradient(u).component_mul(&dvector![1.0, factor]));
        let wrong = check_gradient(&slip, &dvector![-1.2, 1.0]).unwrap();
        assert_eq!((wrong.len(), wrong[0].index), (1, 1));
        assert!((wrong[0].estimate + 88.0).abs() < 1e-6);
    }
}

#[test]
fn bad_input_is_an_error_that_names_the_cause() {
    let (point, newton) = (dvector![0.5, 0.5], Settings::new(Newton));
    let plain = || Objective::new(rosenbrock_value);
    let run =
        |objective, start: &Vector, settings| minimise(&objective, start.clone(), &settings).err();
    for (error, cause) in [
        (run(plain(), &Vector::zeros(0), newton), "empty"),
        (run(plain(), &dvector![f64::NAN, 0.0], newton), "NaN"),
        (run(plain(), &point, Settings { step_tolerance: -1.0, ..newton }), "step_tolerance"),
        (run(plain().with_gradient(|_| dvector![1.0]), &point, newton), "must have 2"),
        (run(plain().with_hessian(|_| dmatrix![1.0]), &point, newton), "must be 2 x 2"),
        (check_gradient(&plain(), &point).err(), "with_gradient"),
        (classify(&Objective::new(|_| f64::NAN), &point, 1e-6).err(), "not finite"),
    ] {
        let message = error.expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}
