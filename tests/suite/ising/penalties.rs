//! Each kind of penalty, against the optimality conditions.

use spinfit::Error;
use spinfit::ising::{Data, FitSettings, fit};

use super::oracle::exact_residual;
use super::{backends, planted};

fn variants() -> Vec<FitSettings> {
    let base = FitSettings::new(0.06);
    vec![
        FitSettings { standardize: true, ..base.clone() },
        FitSettings { ridge: 0.3, standardize: true, ..base.clone() },
        FitSettings { ridge: 0.1, ..FitSettings::new(0.0) },
        FitSettings::new(0.0),
        FitSettings {
            edge_weights: vec![(0, 1, 0.0), (3, 2, 0.1), (4, 9, 5.0), (2, 7, f64::INFINITY)],
            ..base.clone()
        },
        FitSettings {
            allowed_edges: Some((1..10).flat_map(|k| [(0, k), (k, k - 1)]).collect()),
            ..base
        },
    ]
}

#[test]
fn every_penalty_meets_its_optimality_conditions() {
    let (_, data) = planted(10, 600, 1);
    for settings in variants() {
        for backend in backends() {
            let fit = fit(&data, &FitSettings { backend, ..settings.clone() }).unwrap();
            let residual = exact_residual(&fit.model, &data, &settings);
            assert!(fit.converged(), "{settings:?}");
            assert!(
                residual <= fit.certificate.unwrap().upper_bound + 1e-9,
                "{residual} under {settings:?}"
            );
        }
    }
}

#[test]
fn a_long_sampled_fit_converges_under_a_ridge() {
    let (_, data) = planted(30, 2000, 4);
    for ridge in [0.3, 2.0] {
        let fit =
            fit(&data, &FitSettings { ridge, tolerance: 0.08, ..FitSettings::new(0.03) }).unwrap();
        assert!(fit.converged(), "{:?}", fit.advice());
    }
}

#[test]
fn weights_hold_among_pairs_that_are_scanned() {
    let (truth, data) = planted(270, 1500, 2);
    let edge = truth.edges()[0];
    let free = (1..270).find(|&k| truth.coupling(0, k) == 0.0).unwrap();
    let edge_weights = vec![(edge.j, edge.i, f64::INFINITY), (0, free, 0.0)];
    let fit = fit(&data, &FitSettings { edge_weights, ..FitSettings::new(0.1) }).unwrap();
    assert!(fit.converged() && fit.model.recovery_of(&truth).recall > 0.95);
    assert!(fit.model.coupling(edge.i, edge.j) == 0.0 && fit.model.coupling(0, free) != 0.0);
}

#[test]
fn an_empty_cell_without_a_penalty_is_refused_by_name() {
    let names = ["rain", "wet", "odd"].map(String::from).to_vec();
    let cell = |row: usize, k: usize| [row < 4, row < 8, row % 2 == 1][k];
    let data = Data::from_fn(12, 3, cell).unwrap().with_names(names).unwrap();
    let message = fit(&data, &FitSettings::new(0.0)).unwrap_err().to_string();
    assert!(
        message.contains(r#""rain" at +1 with "wet" at -1"#) && message.contains("--ridge"),
        "{message}"
    );
    assert!(fit(&data, &FitSettings { ridge: 0.01, ..FitSettings::new(0.0) }).unwrap().converged());
}

#[test]
fn bad_settings_are_errors_that_name_the_setting() {
    let (_, data) = planted(6, 50, 3);
    let base = || FitSettings::new(0.1);
    let cases = [
        (FitSettings::new(-1.0), "lambda"),
        (FitSettings::new(f64::NAN), "lambda"),
        (FitSettings { ridge: f64::INFINITY, ..base() }, "ridge"),
        (FitSettings { tolerance: 0.0, ..base() }, "tolerance"),
        (FitSettings { threads: Some(0), ..base() }, "threads"),
        (FitSettings { edge_weights: vec![(0, 1, f64::NAN)], ..base() }, "weight"),
        (FitSettings { allowed_edges: Some(vec![(0, 6)]), ..base() }, "(0, 6)"),
    ];
    for (settings, word) in cases {
        assert!(
            matches!(fit(&data, &settings), Err(Error::Input(message)) if message.contains(word)),
            "{settings:?}"
        );
    }
}
