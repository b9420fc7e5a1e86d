//! Conditional probabilities and draws, against enumeration.

use std::ops::{ControlFlow, Range};

use spinfit::ising::{Data, Model, SampleSettings};

use super::assert_agrees;
use super::oracle::states;

/// For each variable, the probability that it is +1 given the cells of `row` that are present.
fn conditionals(model: &Model, row: &[Option<bool>]) -> Vec<f64> {
    let (mut masses, mut total) = (vec![0.0; row.len()], 0.0);
    for (weight, spins) in states(model) {
        if row.iter().zip(&spins).all(|(cell, &spin)| *cell != Some(spin < 0.0)) {
            total += weight;
            masses.iter_mut().zip(spins).for_each(|(mass, s)| *mass += weight * (1.0 + s) / 2.0);
        }
    }
    masses.iter().map(|mass| mass / total).collect()
}

#[test]
fn a_few_missing_cells_are_predicted_exactly() {
    let model = Model::planted(10, 2).unwrap();
    // Row `r` lacks the cells whose bits are set in `37 r`.
    let cell =
        |row: usize, k: usize| ((37 * row) >> k & 1 == 0).then_some((row + k).is_multiple_of(3));
    let data = Data::from_fn_with_missing(80, 10, cell).unwrap();
    let predictions = model.predict(&data, &SampleSettings::default()).unwrap();
    assert_eq!(predictions.len(), data.missing_cells());
    assert!(predictions.is_sorted_by_key(|each| (each.row, each.variable)));
    for each in predictions {
        let row = Vec::from_iter((0..10).map(|k| cell(each.row, k)));
        assert_eq!((row[each.variable], each.probability.error), (None, 0.0));
        assert_agrees(each.probability, conditionals(&model, &row)[each.variable]);
    }
}

#[test]
fn many_missing_cells_are_sampled_alike_on_any_threads() {
    let edges = (0..20).flat_map(|k| [(k, (k + 1) % 20, 0.5), (k, (k + 7) % 20, -0.3)]);
    let model =
        Model::new(Vec::from_iter((0..20).map(|k| f64::from(k - 8) / 10.0)), edges).unwrap();
    let row = Vec::from_iter((0..20).map(|k| (k == 4).then_some(true)));
    let data = Data::from_fn_with_missing(3, 20, |_, k| row[k]).unwrap();
    let [predictions, on_three] = [1, 3].map(|threads| {
        let settings = SampleSettings { threads: Some(threads), ..SampleSettings::default() };
        model.predict(&data, &settings).unwrap()
    });
    assert_eq!((predictions.len(), &predictions), (57, &on_three));
    let truth = conditionals(&model, &row);
    for each in predictions {
        assert!(each.mixed && (1e-5..0.01).contains(&each.probability.error), "{each:?}");
        assert_agrees(each.probability, truth[each.variable]);
    }
}

/// The largest error of [`Model::conditionals`] in these cells of a table with one row.
fn error_of_conditionals(model: &Model, row: &[Option<bool>], cells: Range<usize>) -> f64 {
    let data = Data::from_fn_with_missing(1, row.len(), |_, k| row[k]).unwrap();
    let found = model.conditionals(&data, &SampleSettings::default()).unwrap();
    assert!(found.mixed);
    let errors = cells.map(|k| {
        let mut rest = row.to_vec();
        rest[k] = None;
        (found.probabilities[k] - conditionals(model, &rest)[k]).abs()
    });
    errors.max_by(f64::total_cmp).unwrap()
}

#[test]
fn present_cells_are_predicted_as_if_they_were_missing() {
    let model = Model::planted(10, 2).unwrap();
    for gaps in (0..1000).step_by(37) {
        let row = Vec::from_iter((0..10).map(|k| (gaps >> k & 1 == 0).then_some(k % 3 == 0)));
        assert!(error_of_conditionals(&model, &row, 0..10) < 1e-12, "{row:?}");
    }
}

#[test]
fn couplings_beyond_the_range_of_exp_are_still_exact() {
    // Site 1 copies site 0, so the two act as one spin with the sum of their fields.
    for coupling in [100.0, 1000.0] {
        let model = Model::new(vec![0.2, 0.3], [(0, 1, coupling)]).unwrap();
        let data = Data::from_fn_with_missing(1, 2, |_, k| [Some(false), None][k]).unwrap();
        let found = model.conditionals(&data, &SampleSettings::default()).unwrap().probabilities;
        approx::assert_abs_diff_eq!(found[0], (1.0 + 0.5_f64.tanh()) / 2.0, epsilon = 1e-11);
    }
}

#[test]
fn a_present_cell_that_pins_many_missing_ones_is_not_taken_for_granted() {
    // Site 0 is held by so strong an edge that no draw shows what would follow from its other
    // value.
    let ring = (0..19).map(|k| (2 + k, 2 + (k + 1) % 19, 0.4));
    let model = Model::new(vec![0.1; 21], ring.chain([(0, 2, 7.0), (1, 9, -0.6)])).unwrap();
    let row = Vec::from_iter((0..21).map(|k| (k < 2).then_some(false)));
    assert!(error_of_conditionals(&model, &row, 0..3) < 5.0 * 0.006);
}

#[test]
fn rows_drawn_with_variables_fixed_have_the_conditional_law() {
    let (model, rows) = (Model::planted(8, 2).unwrap(), 20_001);
    let draw = |given: &[(&str, bool)]| {
        model.sample_given(rows, given, &SampleSettings::default(), |_| ControlFlow::Continue(()))
    };
    let data = draw(&[("x5", false), ("x1", true)]).unwrap().data;
    let row = [None, Some(true), None, None, None, Some(false), None, None];
    for (k, truth) in conditionals(&model, &row).into_iter().enumerate() {
        let ones = (0..rows).filter(|&row| data.get(row, k) == Some(true)).count();
        let error = (1.5 * truth * (1.0 - truth) / rows as f64).sqrt();
        assert!((ones as f64 / rows as f64 - truth).abs() <= 5.0 * error, "{k}: {ones}, {truth}");
    }
    assert!(draw(&[("x1", true), ("x1", false)]).unwrap_err().to_string().contains("twice"));
}
