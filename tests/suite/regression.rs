//! Penalised regression, against closed forms and optimality conditions worked out here.

use std::ops::ControlFlow;

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use rand_distr::StandardNormal;
use spinfit::finite_sum::{Data, Fit, Loss, Settings, fit, lambda_max, path, path_with};
use spinfit::nalgebra::{DMatrix, DVector};
use spinfit::nalgebra_sparse::CscMatrix;
use spinfit::optim::Status;
use spinfit::{Backend, Error};

const LOSSES: [Loss; 2] = [Loss::Logistic, Loss::Squares];

#[derive(Clone)]
struct Table {
    x: DMatrix<f64>,
    y: DVector<f64>,
}

fn logistic(eta: f64) -> f64 {
    1.0 / (1.0 + (-eta).exp())
}

impl Table {
    /// Features that follow an autoregression, of which the share `kept` is nonzero, and a binary
    /// response.
    fn new(rows: usize, features: usize, correlation: f64, kept: f64) -> Self {
        let mut rng = SmallRng::seed_from_u64((rows + features) as u64);
        let mut x = DMatrix::<f64>::from_fn(rows, features, |_, _| rng.sample(StandardNormal));
        for k in 1..features {
            let next =
                correlation * x.column(k - 1) + (1.0 - correlation.powi(2)).sqrt() * x.column(k);
            x.set_column(k, &next);
        }
        x.apply(|cell| *cell *= f64::from(rng.random_bool(kept)));
        let truth =
            DVector::from_fn(
                features,
                |k, _| if k < 20 { [1.0, 0.0, -0.7, 0.0][k % 4] } else { 0.0 },
            );
        let y = (&x * truth).map(|eta| f64::from(rng.random_bool(logistic(eta - 1.0))));
        Self { x, y }
    }

    fn data(&self) -> Data<'_> {
        Data::dense(&self.x, self.y.as_slice()).unwrap()
    }

    /// Checks the objective, and that a projected, soft-thresholded step stays where it is.
    #[track_caller]
    fn assert_optimal(&self, fit: &Fit, settings: &Settings) {
        assert_eq!(fit.status, Status::Converged, "residual {}", fit.residual);
        let eta = (&self.x * &fit.coefficients).add_scalar(fit.intercept);
        let (losses, means) = match settings.loss {
            Loss::Logistic => (
                eta.zip_map(&self.y, |eta, y| eta.max(0.0) + (-eta.abs()).exp().ln_1p() - y * eta),
                eta.map(logistic),
            ),
            Loss::Squares => ((&eta - &self.y).map(|error| error * error / 2.0), eta),
        };
        let (errors, mut objective) = (means - &self.y, losses.mean());
        let centred = |values: DVector<f64>| {
            values.add_scalar(-values.mean() * f64::from(settings.intercept))
        };
        let spread = |values: &DVector<f64>| values.norm() / (values.len() as f64).sqrt();
        let allowed = 2.0 * settings.tolerance * spread(&centred(self.y.clone())).max(0.5);
        assert!(if settings.intercept {
            errors.mean().abs() <= allowed
        } else {
            fit.intercept == 0.0
        });

        for (k, &beta) in fit.coefficients.iter().enumerate() {
            let strength =
                fit.lambda * settings.penalty_weights.as_ref().map_or(1.0, |weights| weights[k]);
            let (l1, ridge) = (strength * settings.alpha, strength * (1.0 - settings.alpha));
            objective += l1 * beta.abs() + ridge * beta * beta / 2.0;
            let column = centred(self.x.column(k).into());
            let deviation = spread(&column).max(1e-9);
            let step = deviation.powi(-2);
            let moved = beta - step * (column.dot(&errors) / errors.len() as f64 + ridge * beta);
            let next = (moved - moved.clamp(-step * l1, step * l1))
                .clamp(settings.bounds[0], settings.bounds[1]);
            assert!(
                (next - beta).abs() * deviation <= allowed,
                "feature {k}: {beta} moves to {next}"
            );
        }
        assert!((fit.objective - objective).abs() <= 1e-9 * objective.max(1.0));
    }

    #[track_caller]
    fn solve(&self, share_of_max: f64, settings: &Settings) -> Fit {
        let lambda = share_of_max * lambda_max(&self.data(), settings).unwrap();
        let fit = fit(&self.data(), lambda, settings).unwrap();
        self.assert_optimal(&fit, settings);
        fit
    }
}

/// Every form of the problem, dense and sparse, on batches far smaller than the table.
fn every_form_is_solved(backend: Backend) {
    let table = Table::new(9001, 37, 0.8, 0.3);
    let sparse = CscMatrix::from(&table.x);
    let sparse = Data::sparse(&sparse, table.y.as_slice()).unwrap();
    for loss in LOSSES {
        let plain = Settings { backend, ..Settings::new(loss) };
        for settings in [
            Settings { alpha: 0.3, ..plain.clone() },
            Settings { intercept: false, ..plain.clone() },
            Settings { bounds: [0.0, 0.1], ..plain.clone() },
            Settings {
                penalty_weights: Some((0..37).map(|k| f64::from(k % 3)).collect()),
                ..plain.clone()
            },
            plain,
        ] {
            let dense = table.solve(0.02, &settings);
            let Fit { work, .. } = dense;
            assert!(
                work.iterations <= 500 && work.samples < work.iterations * 9001 / 2,
                "{work:?}"
            );
            table.assert_optimal(&fit(&sparse, dense.lambda, &settings).unwrap(), &settings);
        }
    }
}

#[test]
fn every_form_is_solved_on_the_cpu() {
    every_form_is_solved(Backend::Cpu);
}

#[test]
fn every_form_is_solved_on_the_gpu() {
    if crate::ising::backends().contains(&Backend::Gpu) {
        every_form_is_solved(Backend::Gpu);
    }
}

#[test]
fn ridge_and_least_squares_match_the_normal_equations() {
    let table = Table::new(300, 9, 0.9, 1.0);
    let settings =
        Settings { alpha: 0.0, intercept: false, tolerance: 1e-11, ..Settings::new(Loss::Squares) };
    for lambda in [0.0, 0.5] {
        let gram: DMatrix<f64> =
            table.x.tr_mul(&table.x) + 300.0 * lambda * DMatrix::identity(9, 9);
        let expected = gram.cholesky().unwrap().solve(&table.x.tr_mul(&table.y));
        assert!(
            (fit(&table.data(), lambda, &settings).unwrap().coefficients - expected).amax() < 1e-8
        );
    }
}

#[test]
fn awkward_tables_need_no_tuning() {
    let tall = Table::new(6000, 30, 0.5, 1.0);
    let altered = |change: &dyn Fn(&mut Table)| {
        let mut table = tall.clone();
        change(&mut table);
        table
    };
    let tables = [
        Table::new(60, 900, 0.5, 1.0),
        Table::new(5000, 40, 0.999, 1.0),
        Table::new(8000, 300, 0.0, 0.003),
        // Scales and means far apart, a constant column and a copy.
        altered(&|table| {
            for (k, mut column) in table.x.column_iter_mut().enumerate() {
                column.apply(|x| *x = (*x + 1e4) * 10f64.powi(k as i32 % 5 - 2));
            }
            table.x.column_mut(1).fill(0.1);
            table.x.set_column(3, &table.x.column(4).clone_owned());
        }),
        // Heavy tails.
        altered(&|table| table.x.apply(|x| *x = x.powi(7))),
        // A rare response that a feature separates.
        altered(&|table| table.y = table.x.column(0).map(|x| f64::from(x > 2.7))),
        // Blocks that differ with the period of a minibatch.
        altered(&|table| {
            (0..6000)
                .filter(|row| row / 32 % 5 == 0)
                .for_each(|row| table.x.row_mut(row).scale_mut(30.0))
        }),
    ];
    for (index, table) in tables.iter().enumerate() {
        for loss in LOSSES {
            let steps = table.solve(0.003, &Settings::new(loss)).work.iterations;
            assert!(steps <= 10_000, "table {index}, {loss:?}: {steps} steps");
        }
    }
}

#[test]
fn a_path_starts_empty_and_gains_from_warm_starts() {
    let table = Table::new(500, 40, 0.8, 1.0);
    let weights = (0..40).map(|k| f64::from(k.min(1))).collect();
    let settings = Settings { penalty_weights: Some(weights), ..Settings::new(Loss::Logistic) };
    let largest = lambda_max(&table.data(), &settings).unwrap();
    let lambdas: Vec<_> = (0..12).map(|k| 1.001 * largest * 0.95f64.powi(k * k)).collect();
    let fits = path(&table.data(), &lambdas, &settings).unwrap();
    fits.iter().for_each(|fit| table.assert_optimal(fit, &settings));

    let nonzero = |fit: &Fit| fit.coefficients.iter().filter(|beta| **beta != 0.0).count();
    assert!(nonzero(&fits[0]) == 1 && nonzero(&fits[1]) > 1);
    let cold = lambdas
        .iter()
        .map(|&lambda| fit(&table.data(), lambda, &settings).unwrap().work.iterations);
    assert!(fits[11].work.iterations < cold.sum());
}

#[test]
fn threads_do_not_change_the_answer() {
    let table = Table::new(20_000, 300, 0.5, 1.0);
    let on = |threads| {
        table.solve(0.01, &Settings { threads: Some(threads), ..Settings::new(Loss::Logistic) })
    };
    assert_eq!(on(1).coefficients, on(3).coefficients);
}

#[test]
fn falling_short_is_a_status() {
    let (table, settings) = (Table::new(200, 10, 0.5, 1.0), Settings::new(Loss::Logistic));
    let fits =
        path_with(&table.data(), &[0.01, 0.001], &settings, |_| ControlFlow::Break(())).unwrap();
    assert!(fits.len() == 1 && fits[0].status == Status::Cancelled && fits[0].residual > 0.01);

    let beyond_rounding =
        fit(&table.data(), 0.01, &Settings { tolerance: 1e-30, ..settings }).unwrap();
    assert!(beyond_rounding.status == Status::Stalled && beyond_rounding.residual < 1e-12);
}

#[test]
fn degenerate_tables_have_their_obvious_fits() {
    let settings = Settings::new(Loss::Squares);
    for (x, y, mean) in [
        (DMatrix::zeros(3, 0), vec![1.0, 2.0, 6.0], 3.0),
        (DMatrix::from_element(1, 2, 5.0), vec![4.0], 4.0),
        (DMatrix::from_fn(3, 1, |row, _| row as f64), vec![0.1; 3], 0.1),
    ] {
        let fit = fit(&Data::dense(&x, &y).unwrap(), 0.0, &settings).unwrap();
        assert!(fit.converged() && (fit.intercept - mean).abs() < 1e-12, "{fit:?}");
    }
}

#[test]
fn bad_input_is_named() {
    let (table, fine) = (Table::new(50, 3, 0.0, 1.0), Settings::new(Loss::Logistic));
    let spoilt = |spoil: fn(&mut Table)| {
        let mut table = table.clone();
        spoil(&mut table);
        fit(&table.data(), 0.1, &fine)
    };
    let with = |settings| fit(&table.data(), 0.1, &settings);
    for (outcome, word) in [
        (spoilt(|table| table.x[(7, 2)] = f64::NAN), "feature 2"),
        (spoilt(|table| table.x[(0, 1)] = f64::INFINITY), "feature 1"),
        (spoilt(|table| table.y[4] = -1.0), "row 4"),
        (spoilt(|table| table.y.fill(1.0)), "every response"),
        (fit(&table.data(), f64::NAN, &fine), "lambda"),
        (with(Settings { alpha: 2.0, ..fine.clone() }), "alpha"),
        (with(Settings { bounds: [1.0, 2.0], ..fine.clone() }), "admit 0"),
        (with(Settings { penalty_weights: Some(vec![1.0]), ..fine.clone() }), "weights"),
        (with(Settings { tolerance: 0.0, ..fine.clone() }), "tolerance"),
    ] {
        assert!(
            matches!(&outcome, Err(Error::Input(message)) if message.contains(word)),
            "{outcome:?}"
        );
    }
    assert!(Data::dense(&table.x, &[1.0]).is_err());
}
