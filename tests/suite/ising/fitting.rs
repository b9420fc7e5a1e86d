//! Fits reach the optimum, and say how nearly.

use spinfit::Backend;
use spinfit::ising::{Data, FitSettings, Model, fit};

use super::oracle::{Moments, exact_residual, largest_residual, objective};
use super::{backends, draw, planted};

#[test]
fn a_small_model_is_enumerated_and_solved_to_rounding() {
    let (_, data) = planted(11, 1001, 1);
    let settings = FitSettings::new(0.04);
    let fit = fit(&data, &settings).unwrap();
    assert!(fit.converged() && fit.engine == "enumeration");
    assert!(exact_residual(&fit.model, &data, &settings) < 1e-8);
    assert!((1..55).contains(&fit.model.edges().len()));
    assert!(fit.work.iterations < 600, "acceleration is broken: {:?}", fit.work);
}

#[test]
fn two_variables_have_their_closed_form() {
    // Both means are zero and the covariance is 0.6, so tanh J = 0.6 - lambda.
    let data = Data::from_fn(10, 2, |row, k| (row < 5) != (k == 1 && row % 5 == 0)).unwrap();
    let model = fit(&data, &FitSettings::new(0.1)).unwrap().model;
    approx::assert_abs_diff_eq!(model.coupling(0, 1), 0.5_f64.atanh(), epsilon = 1e-9);
    assert!(fit(&data, &FitSettings::new(0.61)).unwrap().model.edges().is_empty());
}

#[test]
fn a_sampled_fit_is_within_its_certificate_and_near_the_optimum() {
    let (_, data) = planted(17, 1501, 2);
    // So fine a tolerance makes enumeration the faster way.
    let optimum = fit(&data, &FitSettings { tolerance: 0.001, ..FitSettings::new(0.05) }).unwrap();
    assert_eq!(optimum.engine, "enumeration");
    let edges = optimum.model.edges().len();

    for backend in backends() {
        let settings = FitSettings { backend, ..FitSettings::new(0.05) };
        let fit = fit(&data, &settings).unwrap();
        let certificate = fit.certificate.unwrap();
        assert!(fit.converged() && fit.engine != "enumeration");
        let residual = exact_residual(&fit.model, &data, &settings);
        approx::assert_abs_diff_eq!(residual, certificate.residual, epsilon = 1e-6);
        assert!(residual <= settings.tolerance);

        let excess = objective(&fit.model, &data, 0.05) - objective(&optimum.model, &data, 0.05);
        let statistical_error = (17 + edges) as f64 / (2.0 * 1501.0);
        assert!((0.0..0.05 * statistical_error).contains(&excess), "{excess}");
        assert!(fit.model.edges().len().abs_diff(edges) <= 3);
    }
}

#[test]
fn a_large_fit_finds_the_graph_and_matches_the_data() {
    // Too many pairs to list, and no multiple of a word or a tile.
    let (truth, data) = planted(301, 3001, 3);
    for backend in backends() {
        let settings = FitSettings { backend, ..FitSettings::new(0.09) };
        let fit = fit(&data, &settings).unwrap();
        assert!(fit.converged());
        let recovery = fit.model.recovery_of(&truth);
        assert!(recovery.recall > 0.99 && recovery.precision > 0.9, "{recovery:?}");

        let rows = 60_000;
        let fitted = Moments::of_data(&draw(&fit.model, rows, 4));
        let residual =
            largest_residual(&fit.model, &fitted, &Moments::of_data(&data), 3001, &settings);
        let noise = 5.5 / (rows as f64).sqrt() / 0.09;
        assert!(residual < settings.tolerance + noise, "{residual}");
    }
}

#[test]
fn a_seed_gives_the_same_model_on_any_number_of_threads() {
    let (_, data) = planted(280, 900, 5);
    let model = |seed, threads| {
        let settings = FitSettings {
            seed,
            threads: Some(threads),
            backend: Backend::Cpu,
            ..FitSettings::new(0.12)
        };
        fit(&data, &settings).unwrap().model
    };
    assert_eq!(model(1, 1), model(1, 3));
    assert_ne!(model(1, 1), model(2, 1));
}

#[test]
fn constant_duplicate_and_rare_columns_give_finite_fits() {
    for variables in [12, 40] {
        let (_, base) = planted(variables, 700, 6);
        let cell = |row, k| match k {
            0 | 5 => k == 5,
            2 | 3 => base.get(row, 1) == Some(k == 2),
            4 => row == 17,
            _ => base.get(row, k).unwrap(),
        };
        let data = Data::from_fn(700, variables, cell).unwrap();
        for backend in backends() {
            let fit = fit(&data, &FitSettings { backend, ..FitSettings::new(0.05) }).unwrap();
            let (model, frozen) = (&fit.model, (1.0 - 1.0 / 700.0_f64).atanh());
            assert!(fit.converged(), "{:?}", fit.advice());
            assert_eq!([model.fields()[0], model.fields()[5]], [-frozen, frozen]);
            assert!(
                model
                    .edges()
                    .iter()
                    .all(|edge| [0, 4, 5].iter().all(|&k| k != edge.i && k != edge.j))
            );
            assert!(model.coupling(1, 2) > 0.5 && model.coupling(1, 3) < -0.5);
        }
    }
}

#[test]
fn degenerate_tables_are_fitted() {
    for (rows, variables) in [(1, 1), (1, 40), (2, 1), (2, 40), (3, 300)] {
        let data = Data::from_fn(rows, variables, |row, k| (row + k) % 3 == 0).unwrap();
        for backend in backends() {
            let fit = fit(&data, &FitSettings { backend, ..FitSettings::new(0.5) }).unwrap();
            assert!(fit.converged(), "{rows} x {variables}: {:?}", fit.advice());
        }
    }
}

#[test]
fn a_finer_tolerance_is_more_accurate_and_costs_its_inverse_square() {
    let (_, data) = planted(40, 1000, 7);
    let fit = |tolerance| fit(&data, &FitSettings { tolerance, ..FitSettings::new(0.05) }).unwrap();
    let (coarse, fine) = (fit(0.25), fit(0.25 / 4.0));
    assert!(fine.converged() && fine.certificate.unwrap().upper_bound < 0.125);
    let ratio = fine.work.samples as f64 / coarse.work.samples as f64;
    assert!((4.0..64.0).contains(&ratio), "{ratio}");
}

#[test]
fn an_ill_conditioned_fit_stays_under_a_ceiling_on_samples() {
    // Near its critical point, a magnet's top curvature is thousands of times the typical one.
    let pairs = (0..100).flat_map(|i| (0..i).map(move |j| (i, j, 0.011)));
    let data = draw(&Model::new(vec![0.0; 100], pairs).unwrap(), 2000, 8);
    let fit = fit(&data, &FitSettings::new(0.05)).unwrap();
    assert!(fit.converged() && fit.work.samples < 30_000_000, "{:?}", fit.work);
}
