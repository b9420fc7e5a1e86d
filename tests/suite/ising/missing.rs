//! Fits of the marginal likelihood, against enumeration.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use spinfit::ising::{Data, FitSettings, Method, Model, fit};

use super::oracle::{Moments, largest_residual, states};
use super::{backends, planted, spin};

/// The moments of the rows, each completed by its exact conditional law.
fn completed_moments(model: &Model, data: &Data) -> Moments {
    let states: Vec<_> = states(model).collect();
    let completions = |row: usize| {
        let agrees = |spins: &[f64]| {
            (0..spins.len()).all(|k| data.get(row, k).is_none_or(|up| up == (spins[k] > 0.0)))
        };
        let possible: Vec<_> = states.iter().filter(|(_, spins)| agrees(spins)).collect();
        let total: f64 = possible.iter().map(|(weight, _)| weight).sum();
        possible.into_iter().map(move |(weight, spins)| (weight / total, spins.clone()))
    };
    Moments::of_rows(data.variables(), (0..data.rows()).flat_map(completions))
}

#[test]
fn cells_missing_at_random_give_a_stationary_point_of_the_marginal_likelihood() {
    // Two variables are always seen, and decide how often the rest are: 30% of all cells go
    // missing.
    let (_, whole) = planted(9, 3001, 1);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let Moments(means) = Moments::of_data(&whole);
    let cell = |row, k: usize| {
        let chance = 0.3 * 9.0 / 7.0 + 0.2 * (spin(&whole, row, k % 2) - means[k % 2][k % 2]);
        whole.get(row, k).filter(|_| k < 2 || !rng.random_bool(chance))
    };
    let data = Data::from_fn_with_missing(3001, 9, cell).unwrap();
    assert!((0.29..0.31).contains(&(data.missing_cells() as f64 / (9.0 * 3001.0))));

    for backend in backends() {
        let settings = FitSettings { backend, tolerance: 0.1, ..FitSettings::new(0.03) };
        let residual = |model: &Model| {
            largest_residual(
                model,
                &Moments::of_model(model),
                &completed_moments(model, &data),
                3001,
                &settings,
            )
        };
        let marginal = fit(&data, &settings).unwrap();
        assert!(marginal.converged());
        assert!(residual(&marginal.model) < marginal.certificate.unwrap().upper_bound);

        let filled = Data::from_fn(3001, 9, |row, k| data.get(row, k) == Some(true)).unwrap();
        assert!(
            residual(&fit(&filled, &settings).unwrap().model) > 2.0,
            "the oracle accepts imputation"
        );
    }
}

#[test]
fn a_large_table_with_no_complete_row_gives_its_graph() {
    let (truth, whole) = planted(270, 3000, 2);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    let cell = |row, k| whole.get(row, k).filter(|_| !rng.random_bool(0.1));
    let fit = fit(&Data::from_fn_with_missing(3000, 270, cell).unwrap(), &FitSettings::new(0.08))
        .unwrap();
    let recovery = fit.model.recovery_of(&truth);
    assert!(fit.converged() && recovery.recall > 0.99 && recovery.precision > 0.9, "{recovery:?}");
}

#[test]
fn empty_rows_and_columns_change_nothing() {
    let (_, whole) = planted(8, 500, 3);
    let padded = Data::from_fn_with_missing(600, 9, |row, k| whole.get(row, k)).unwrap();
    let [plain, padded] =
        [&whole, &padded].map(|data| fit(data, &FitSettings::new(0.05)).unwrap().model);
    assert_eq!(padded.edges(), plain.edges());
    assert_eq!(padded.fields(), [plain.fields(), &[0.0]].concat());
}

#[test]
fn a_method_that_needs_complete_rows_says_so() {
    let data =
        Data::from_fn_with_missing(9, 3, |row, k| (row != k).then_some(row % 2 == 0)).unwrap();
    let settings = FitSettings { method: Method::Pseudolikelihood, ..FitSettings::new(0.1) };
    assert!(fit(&data, &settings).unwrap_err().to_string().contains("3 missing cells"));
}
