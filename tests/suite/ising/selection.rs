//! Choosing lambda, pruning and refitting, against known graphs and enumeration.

use std::ops::ControlFlow::{Break, Continue};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use spinfit::files::{read_fit, write_fit};
use spinfit::ising::{Criterion, CrossValidation, Data, FitSettings, Method, Model, fit, fit_with};
use spinfit::optim::Status;

use super::oracle::{Moments, states};
use super::{backends, draw, planted};

fn refit_at(lambda: f64) -> FitSettings {
    FitSettings { refit: true, standardize: true, ..FitSettings::new(lambda) }
}

fn cross_validated(folds: usize, blocks: bool) -> FitSettings {
    let selection = Some(Criterion::CrossValidation { folds, blocks });
    FitSettings { selection, ..FitSettings::default() }
}

fn with_gaps(data: &Data, share: f64) -> Data {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let cell = |row, k| data.get(row, k).filter(|_| !rng.random_bool(share));
    Data::from_fn_with_missing(data.rows(), data.variables(), cell).unwrap()
}

/// The mean log probability of a row's observed cells.
fn log_likelihood(model: &Model, data: &Data) -> f64 {
    let states: Vec<_> = states(model).collect();
    let weight = |row: usize| -> f64 {
        let agrees = |spins: &[f64]| {
            (0..spins.len()).all(|k| data.get(row, k).is_none_or(|up| up == (spins[k] > 0.0)))
        };
        states.iter().filter(|(_, spins)| agrees(spins)).map(|(weight, _)| weight).sum()
    };
    // Past the last row, no cell is observed.
    let sum: f64 = (0..data.rows()).map(|row| weight(row).ln()).sum();
    sum / data.rows() as f64 - weight(data.rows()).ln()
}

#[track_caller]
fn assert_recovers(model: &Model, truth: &Model, rows: usize) {
    let recovery = model.recovery_of(truth);
    assert!(recovery.recall > 0.97 && recovery.precision > 0.97, "{recovery:?}");
    let sizes = truth.edges().iter().map(|edge| model.coupling(edge.i, edge.j).abs());
    let edges = truth.edges().len() as f64;
    // One coupling's standard error is under 2 / sqrt(rows).
    let bias = sizes.sum::<f64>() / edges - 0.3;
    assert!(bias.abs() < 4.0 * 2.0 / (rows as f64 * edges).sqrt(), "{bias}");
}

#[test]
fn the_default_fit_finds_the_graph_without_shrinking_it() {
    let (truth, data) = planted(50, 3000, 1);
    for backend in backends() {
        let fit = fit(&data, &FitSettings { backend, ..FitSettings::default() }).unwrap();
        assert!(fit.converged() && fit.certificate.is_some_and(|found| found.samples > 0));
        assert_recovers(&fit.model, &truth, 3000);
        let path = fit.path.unwrap();
        assert!(path.points.is_sorted_by(|earlier, later| earlier.lambda > later.lambda));
        assert!(path.chosen + 1 < path.points.len(), "the path ended before it turned");
        assert_eq!(path.points[path.chosen].lambda, fit.settings.lambda);
        assert_eq!(path.points[path.chosen].edges, fit.model.edges().len());
    }
}

#[test]
fn missing_cells_neither_hide_the_graph_nor_shrink_it() {
    let (truth, data) = planted(30, 4000, 2);
    let fit = fit(&with_gaps(&data, 0.15), &FitSettings::default()).unwrap();
    assert!(fit.converged());
    assert_recovers(&fit.model, &truth, 2800);
}

#[test]
fn the_path_starts_where_the_first_edge_is_about_to_enter() {
    let (_, data) = planted(10, 2000, 3);
    let first = fit(&data, &FitSettings::default()).unwrap().path.unwrap().points[0];
    let edges = |share: f64| {
        let settings = FitSettings { refit: false, ..refit_at(share * first.lambda) };
        fit(&data, &settings).unwrap().model.edges().len()
    };
    assert_eq!([first.edges, edges(1.001), edges(0.999)], [0, 0, 1]);
}

#[test]
fn scores_agree_with_enumeration() {
    let (_, whole) = planted(8, 2000, 4);
    for data in [with_gaps(&whole, 0.2), whole] {
        let fit = fit(&data, &FitSettings { gamma: 0.25, ..FitSettings::default() }).unwrap();
        let path = fit.path.unwrap();
        let cost = 2000_f64.ln() + 8_f64.ln();
        let exact =
            -4000.0 * log_likelihood(&fit.model, &data) + cost * fit.model.edges().len() as f64;
        let squares = path.points[..=path.chosen].iter().map(|point| point.error.powi(2));
        let (error, score) = (squares.sum::<f64>().sqrt(), path.points[path.chosen].score);
        assert!(error < 0.03 * (path.points[0].score - score));
        assert!((score - exact).abs() < 5.0 * error, "{score} ± {error} against {exact}");
    }
}

#[test]
fn a_lone_weak_edge_is_found_among_independent_columns_and_little_else() {
    let fields: Vec<f64> = (0..150).map(|k| -0.01 * f64::from(k)).collect();
    for coupling in [0.0, 0.15] {
        let data = draw(&Model::new(fields.clone(), [(0, 1, coupling)]).unwrap(), 4000, 5);
        let fit = fit(&data, &FitSettings::default()).unwrap();
        assert!(fit.converged() && fit.model.edges().len() <= 3);
        assert!((fit.model.coupling(0, 1) - coupling).abs() < 4.0 / 4000_f64.sqrt());
    }
}

#[test]
fn a_refit_drops_two_hop_edges_and_matches_the_smoothed_moments() {
    let chain = Model::new(vec![0.0; 8], (0..7).map(|k| (k, k + 1, 0.9))).unwrap();
    let data = draw(&chain, 5000, 6);
    let plain = fit(&data, &FitSettings { refit: false, ..refit_at(0.1) }).unwrap();
    assert!(plain.model.edges().len() > 10);

    let refit = fit(&data, &refit_at(0.1)).unwrap();
    let recovery = refit.model.recovery_of(&chain);
    assert!(refit.converged() && refit.path.is_none());
    assert_eq!((recovery.recall, recovery.precision), (1.0, 1.0));
    let (Moments(fitted), Moments(seen)) =
        (Moments::of_model(&refit.model), Moments::of_data(&data));
    for (i, j) in (0..8).map(|k| (k, k)).chain((0..7).map(|k| (k + 1, k))) {
        assert!((fitted[i][j] - seen[i][j] * 5000.0 / 5001.0).abs() < 1e-9);
    }
}

#[test]
fn a_pair_with_an_empty_cell_keeps_its_edge_and_a_finite_coupling() {
    // The two are never +1 together, where independence would give 40 such rows.
    let data = Data::from_fn(1000, 2, |row, k| row % 5 == k).unwrap();
    let fit = fit(&data, &FitSettings::default()).unwrap();
    let log_odds_ratio = (0.25_f64 * 600.25 / (200.25 * 200.25)).ln();
    assert!(fit.converged() && (fit.model.coupling(0, 1) - log_odds_ratio / 4.0).abs() < 1e-6);
}

#[test]
fn of_two_redundant_edges_one_stays() {
    let pair = draw(&Model::new(vec![0.0; 2], [(0, 1, 0.4)]).unwrap(), 2000, 7);
    let data = Data::from_fn(2000, 3, |row, k| pair.get(row, k.min(1)).unwrap()).unwrap();
    let model = fit(&data, &refit_at(0.05)).unwrap().model;
    assert_eq!(model.edges().len(), 2);
    assert!((model.coupling(0, 1) + model.coupling(0, 2) - 0.4).abs() < 0.1);
}

#[test]
fn gamma_and_edge_weights_decide_what_is_pruned() {
    let data = draw(&Model::new(vec![0.0; 6], [(0, 1, 0.2), (2, 3, 0.6)]).unwrap(), 2000, 8);
    let edges = |settings: FitSettings| {
        let model = fit(&data, &settings).unwrap().model;
        model.edges().iter().map(|edge| (edge.i, edge.j)).collect::<Vec<_>>()
    };
    assert_eq!(edges(FitSettings::default()), [(0, 1), (2, 3)]);
    assert_eq!(edges(FitSettings { gamma: 30.0, ..FitSettings::default() }), [(2, 3)]);
    let edge_weights = vec![(5, 4, 0.0), (2, 3, f64::INFINITY)];
    assert_eq!(edges(FitSettings { edge_weights, ..FitSettings::default() }), [(0, 1), (4, 5)]);
}

#[test]
fn tables_with_nothing_to_choose_give_no_edges() {
    let tables = [(1, 3, 1), (50, 1, 2), (50, 4, 1), (2, 2, 2)];
    for (rows, variables, period) in tables {
        let data = Data::from_fn(rows, variables, |row, _| row % period == 0).unwrap();
        let fit = fit(&data, &FitSettings::default()).unwrap();
        assert!(fit.converged() && fit.model.edges().is_empty(), "{rows} by {variables}");
    }
}

#[test]
fn folds_run_apart_give_the_cross_validated_fit() {
    let (truth, data) = planted(30, 3000, 9);
    let settings = cross_validated(3, false);
    let whole = fit(&data, &settings).unwrap();
    assert!(whole.converged());
    assert_recovers(&whole.model, &truth, 3000);

    let validation = CrossValidation::new(&data, &settings).unwrap();
    let folds = [2, 0, 1].map(|index| validation.run(index, |_| Continue(())).unwrap());
    let combined = validation.combine(&folds, |_| Continue(())).unwrap();
    assert_eq!((combined.model, combined.path), (whole.model, whole.path));
    assert!(validation.combine(&folds[1..], |_| Continue(())).is_err());
    assert!(validation.run(0, |_| Break(())).is_err());

    let hurried = FitSettings { max_time: Some(std::time::Duration::ZERO), ..settings.clone() };
    let mut folds = folds;
    folds[0] = CrossValidation::new(&data, &hurried).unwrap().run(2, |_| Continue(())).unwrap();
    assert!(!validation.combine(&folds, |_| Continue(())).unwrap().converged());
}

#[test]
fn folds_partition_the_rows_at_random_or_in_blocks() {
    let (_, data) = planted(6, 100, 10);
    for blocks in [false, true] {
        let settings = cross_validated(3, blocks);
        let validation = CrossValidation::new(&data, &settings).unwrap();
        let mut rows: Vec<usize> = (0..3).flat_map(|fold| validation.held_out(fold)).collect();
        assert_eq!(rows.is_sorted(), blocks);
        rows.sort_unstable();
        assert!(rows.into_iter().eq(0..100));
    }
}

#[test]
fn blocks_are_not_fooled_by_repeated_rows() {
    // Independent variables that hold their values for ten rows at a time.
    let slow = draw(&Model::new(vec![0.0; 10], [(0, 1, 0.0)]).unwrap(), 200, 11);
    let data = Data::from_fn(2000, 10, |row, k| slow.get(row / 10, k).unwrap()).unwrap();
    let [random, blocks] = [false, true]
        .map(|blocks| fit(&data, &cross_validated(5, blocks)).unwrap().model.edges().len());
    assert!(random >= 6 && blocks <= 3, "{random} and {blocks}");
}

#[test]
fn a_path_that_is_cut_short_is_not_called_converged() {
    let (_, data) = planted(30, 2000, 12);
    let steps = fit(&data, &FitSettings::default()).unwrap().work.iterations;
    // The callback asks only once.
    let mut has_asked = false;
    let cut = fit_with(&data, &FitSettings::default(), |progress| {
        let asks = progress.iterations >= steps / 3 && !std::mem::replace(&mut has_asked, true);
        if asks { Break(()) } else { Continue(()) }
    });
    let cut = cut.unwrap();
    assert!(cut.status == Status::Cancelled && !cut.model.edges().is_empty());
}

#[test]
fn the_model_file_keeps_the_path_and_the_refit() {
    let (_, data) = planted(8, 1000, 13);
    let fit = fit(&data, &FitSettings { gamma: 0.3, ..cross_validated(2, true) }).unwrap();
    let file = tempfile::tempdir().unwrap();
    write_fit(file.path().join("model.json"), &fit).unwrap();
    let stored = read_fit(file.path().join("model.json")).unwrap();
    assert!(stored.settings.refit && stored.path.is_some());
    assert_eq!((stored.settings, stored.path), (fit.settings, fit.path));
}

#[test]
fn settings_that_cannot_choose_are_refused() {
    let (_, data) = planted(6, 100, 14);
    for (settings, cause) in [
        (FitSettings { lambda: 0.1, ..FitSettings::default() }, "both given and to be chosen"),
        (FitSettings { gamma: f64::NAN, ..FitSettings::default() }, "gamma"),
        (FitSettings { method: Method::Pseudolikelihood, ..FitSettings::default() }, "--lambda"),
        (cross_validated(1, false), "folds"),
        (cross_validated(101, false), "folds"),
    ] {
        let error = fit(&data, &settings).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
