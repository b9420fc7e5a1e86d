//! Mixed models' seeds, limits and refusals.

use std::{ops::ControlFlow, time::Duration};

use spinfit::latent::Covariance::{Diagonal, Full};
use spinfit::latent::{MixedModel, Settings, Statistic};
use spinfit::nalgebra::DMatrix;
use spinfit::optim::Status;

use super::assert_refused;
use super::mixed::{Counts, Curves};

const GROUPS: [u8; 8] = [0, 0, 0, 0, 1, 1, 1, 1];
const BINARY: [bool; 8] = [true, false, false, true, true, true, false, true];
const VALUES: [f64; 8] = [0.3, 1.1, -0.4, 2.0, 0.9, -1.3, 0.6, 1.7];

fn columns(columns: &[[f64; 8]]) -> DMatrix<f64> {
    DMatrix::from_column_slice(8, columns.len(), columns.as_flattened())
}

#[test]
fn a_seed_gives_one_fit_on_any_number_of_threads() {
    for model in [Counts::generate(100, 2000, 2, 1.0).model(), Curves::generate().model()] {
        let fit = |seed, threads| {
            let (threads, tolerance) = (Some(threads), Some(0.1));
            model.fit(&Settings { seed, threads, tolerance, ..Settings::lasso(1.0) }).unwrap()
        };
        let first = fit(1, 1);
        assert_eq!(first, fit(1, 3));
        assert_ne!(first.estimates, fit(2, 1).estimates);
    }
}

#[test]
fn limits_end_a_fit_with_a_status() {
    let model = Counts::generate(15, 90, 4, 1.0).model();
    let short = model.fit(&Settings { max_iterations: 5, ..Settings::default() }).unwrap();
    assert_eq!((short.status, short.iterations), (Status::IterationLimit, 5));
    let late =
        model.fit(&Settings { max_time: Some(Duration::ZERO), ..Settings::default() }).unwrap();
    assert_eq!(late.status, Status::OutOfTime);
    let cancelled = model.fit_with(&Settings::default(), |step| match step.samples {
        0 => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    });
    let cancelled = cancelled.unwrap();
    assert_eq!((cancelled.status, cancelled.samples), (Status::Cancelled, 1));
    assert!([short, late, cancelled].iter().all(|fit| fit.log_likelihood.value.is_finite()));
}

#[test]
fn shifting_and_scaling_a_covariate_changes_only_its_coefficient() {
    let fit = |covariate: [f64; 8]| {
        let model = MixedModel::logistic(&GROUPS, &BINARY, &columns(&[covariate])).unwrap();
        model.fit(&Settings::default()).unwrap()
    };
    let (plain, moved) = (fit(VALUES), fit(VALUES.map(|x| 1e9 + 1e3 * x)));
    assert_eq!(moved.status, Status::Converged);
    assert!((plain.estimates.beta[1] - 1e3 * moved.estimates.beta[1]).abs() < 1e-6);
}

#[test]
fn bad_data_are_refused() {
    let (none, ones) = (columns(&[]), [[1.0]; 8]);
    assert_refused(MixedModel::logistic(&[7; 8], &BINARY, &none), "at least 2 groups");
    assert_refused(MixedModel::logistic(&GROUPS, &BINARY[1..], &none), "7 rows");
    assert_refused(MixedModel::logistic(&GROUPS, &BINARY, &columns(&[[f64::NAN; 8]])), "NaN");
    assert_refused(
        MixedModel::logistic(&GROUPS, &GROUPS.map(|g| g == 0), &none),
        "no group has both",
    );
    assert_refused(MixedModel::binomial(&GROUPS, &[3; 8], &[2; 8], &none), "3 successes in 2");

    assert_refused(MixedModel::linear(&GROUPS, &[1.0; 8], &none, &ones, Full), "all the same");
    assert_refused(MixedModel::linear(b"abcdefgh", &VALUES, &none, &ones, Full), "one row");
    assert_refused(
        MixedModel::linear(&GROUPS, &VALUES, &none, &[[1.0, 0.1]; 8], Full),
        "combination",
    );
    assert_refused(MixedModel::linear(&GROUPS, &VALUES, &none, &[[]; 8], Full), "at least one");

    let root = |covariates: &DMatrix<f64>, start| {
        MixedModel::nonlinear(&GROUPS, &VALUES, covariates, |[x], _| x.sqrt(), [start], Full)
    };
    assert_refused(root(&none, -1.0), "the mean of row 0 is NaN");
    assert_refused(root(&columns(&[VALUES]), 1.0), "differ in a covariate");
}

#[test]
fn likelihoods_with_no_one_maximum_are_refused() {
    let logistic = |covariates: &[[f64; 8]], lambda| {
        MixedModel::logistic(&GROUPS, &BINARY, &columns(covariates))?.fit(&Settings::lasso(lambda))
    };
    let one_success = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    for (covariates, words) in [
        (&[VALUES, VALUES.map(|x| 3.0 * x - 1.0)][..], "coefficient 2"),
        (&[[0.1; 8]], "coefficient 1"),
        (&[VALUES; 8], "at most 8"),
        (&[BINARY.map(f64::from)], "separate"),
        (&[VALUES, one_success], "separate"),
    ] {
        assert_refused(logistic(covariates, 0.0), words);
        assert_eq!(logistic(covariates, 0.2).unwrap().status, Status::Converged);
    }

    let linear = |covariates: &[[f64; 8]], loadings| {
        let model =
            MixedModel::linear(&GROUPS, &VALUES, &columns(covariates), &[loadings; 8], Diagonal);
        model?.fit(&Settings::default())
    };
    assert_refused(linear(&[VALUES], [1.0]), "exactly");
    assert_refused(linear(&[], [0.0]), "does not change the mean");
}

#[test]
fn bad_settings_are_refused() {
    let model = MixedModel::logistic(&GROUPS, &BINARY, &columns(&[VALUES])).unwrap();
    for (settings, words) in [
        (Settings::lasso(-1.0), "lambda is -1"),
        (Settings { alpha: 2.0, ..Settings::default() }, "alpha is 2"),
        (Settings { unpenalised: vec![2], ..Settings::default() }, "only 2"),
        (Settings { tolerance: Some(f64::NAN), ..Settings::default() }, "tolerance"),
        (Settings { threads: Some(0), ..Settings::default() }, "threads"),
        (Settings { statistic: Some(Statistic::Exact), ..Settings::default() }, "no closed form"),
    ] {
        assert_refused(model.fit(&settings), words);
    }
}
