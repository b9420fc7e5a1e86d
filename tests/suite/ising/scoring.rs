//! Probabilities, `log Z` and the entropy, against enumeration and closed forms.

use std::ops::ControlFlow;

use approx::assert_abs_diff_eq;
use spinfit::Error;
use spinfit::ising::{Data, Model, SampleSettings, Scores};

use super::oracle::states;
use super::{assert_agrees, backends};

fn normalise(model: &Model, settings: &SampleSettings) -> Scores {
    model.score(&Data::from_fn(1, model.variables(), |_, _| true).unwrap(), settings).unwrap()
}

#[test]
fn a_small_model_is_scored_exactly() {
    let model = Model::planted(10, 3).unwrap();
    let weights: Vec<f64> = states(&model).map(|(weight, _)| weight).collect();
    let total: f64 = weights.iter().sum();
    let every_state = Data::from_fn(1024, 10, |row, k| row >> k & 1 == 1).unwrap();
    let scores = model.score(&every_state, &SampleSettings::default()).unwrap();
    assert_eq!((scores.log_z.error, scores.entropy.error), (0.0, 0.0));
    assert_agrees(scores.log_z, total.ln());
    assert_agrees(scores.entropy, weights.iter().map(|w| w / total * (total / w).ln()).sum());
    for (row, weight) in scores.rows.iter().zip(weights) {
        assert_abs_diff_eq!(row.energy.unwrap(), -weight.ln(), epsilon = 1e-12);
        assert_abs_diff_eq!(row.log_probability, (weight / total).ln(), epsilon = 1e-12);
    }
}

#[test]
fn missing_cells_are_summed_over() {
    let model = Model::planted(10, 3).unwrap();
    // Row `r` has only the first `r` cells.
    let cell = |row: usize, k: usize| (k < row).then_some(k.is_multiple_of(3));
    let data = Data::from_fn_with_missing(10, 10, cell).unwrap();
    let scores = model.score(&data, &SampleSettings::default()).unwrap();
    let mass = |row: usize| -> f64 {
        let fits = |spins: &[f64]| (0..row).all(|k| cell(row, k) == Some(spins[k] > 0.0));
        states(&model).filter(|(_, spins)| fits(spins)).map(|(weight, _)| weight).sum()
    };
    for (row, score) in scores.rows.iter().enumerate() {
        assert_eq!(score.energy, None);
        let expected = (mass(row) / mass(0)).ln();
        assert_abs_diff_eq!(score.log_probability, expected, epsilon = 1e-12);
    }
}

#[test]
fn many_linked_missing_cells_are_summed_over_by_annealing() {
    // Along a chain with no fields, two spins agree with the product of the tanh between them.
    let model = Model::new(vec![0.0; 22], (1..22).map(|k| (k - 1, k, 1.2))).unwrap();
    let ends = |row: usize, k: usize| [0, 21].contains(&k).then_some(k == 0 || row == 0);
    let data = Data::from_fn_with_missing(2, 22, ends).unwrap();
    let scores = model.score(&data, &SampleSettings::default()).unwrap();
    let truths = [1.0, -1.0].map(|sign| ((1.0 + sign * 1.2_f64.tanh().powi(21)) / 4.0).ln());
    for (score, truth) in scores.rows.iter().zip(truths) {
        assert!((1e-4..=0.02).contains(&score.error), "{score:?}");
        assert_abs_diff_eq!(score.log_probability, truth, epsilon = 5.0 * score.error);
    }
    assert_agrees(scores.mean_log_probability(), truths[0].midpoint(truths[1]));
}

#[test]
fn the_largest_parameters_do_not_overflow() {
    let model = Model::new(vec![0.0, 0.0, 1e4], [(0, 1, -1e4)]).unwrap();
    let scores = normalise(&model, &SampleSettings::default());
    assert_agrees(scores.log_z, 2e4 + 2_f64.ln());
    assert_agrees(scores.entropy, 2_f64.ln());
}

#[test]
fn annealing_agrees_with_enumeration() {
    // A coupling too weak to matter joins two small models into one that is annealed.
    let halves = [1, 2].map(|seed| Model::planted(14, seed).unwrap());
    let edges = (halves.iter().zip([0, 14])).flat_map(|(half, k)| {
        half.edges().iter().map(move |e| (e.i + k, e.j + k, 2.0 * e.coupling))
    });
    let fields = halves.each_ref().map(Model::fields).concat();
    let apart = Model::new(fields.clone(), edges.clone()).unwrap();
    let joined = Model::new(fields, edges.chain([(0, 14, 1e-12)])).unwrap();
    let exact = normalise(&apart, &SampleSettings::default());
    assert_eq!(exact.log_z.error, 0.0);
    for backend in backends() {
        let annealed = normalise(&joined, &SampleSettings { backend, ..SampleSettings::default() });
        assert!(annealed.mixed && (1e-4..=0.02).contains(&annealed.log_z.error), "{annealed:?}");
        assert_agrees(annealed.log_z, exact.log_z.value);
        assert_agrees(annealed.entropy, exact.entropy.value);
    }
}

#[test]
fn a_chain_of_a_thousand_spins_has_its_closed_form() {
    let couplings: Vec<f64> = (0..999).map(|k| [0.5, -0.3, 0.8][k % 3]).collect();
    let edges = couplings.iter().enumerate().map(|(k, &coupling)| (k, k + 1, coupling));
    let scores =
        normalise(&Model::new(vec![0.0; 1000], edges).unwrap(), &SampleSettings::default());
    let log_z = 2_f64.ln() + couplings.iter().map(|j| (2.0 * j.cosh()).ln()).sum::<f64>();
    assert!(scores.mixed && scores.log_z.error < 0.04, "{scores:?}");
    assert_agrees(scores.log_z, log_z);
    assert_agrees(scores.entropy, log_z - couplings.iter().map(|j| j * j.tanh()).sum::<f64>());
}

#[test]
fn chains_that_have_not_mixed_are_reported_and_work_can_be_cancelled() {
    let model = Model::new(vec![0.0; 30], (1..30).map(|k| (k - 1, k, 1.5))).unwrap();
    let settings = SampleSettings { burn_in: Some(2), ..SampleSettings::default() };
    assert!(!normalise(&model, &settings).mixed);
    let row = Data::from_fn(1, 30, |_, _| true).unwrap();
    let stopped = model.score_with(&row, &settings, |_| ControlFlow::Break(()));
    assert!(matches!(stopped, Err(Error::Cancelled)));
}
