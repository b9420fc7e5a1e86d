//! Logistic regression with a random intercept for each group.
//!
//!     cargo run --release --example mixed_logistic [FILE.csv [LAMBDA]]
//!
//! The file has a header, and the columns group, y, trials, then any covariates. `LAMBDA` is the
//! lasso's strength, 0 by default. With no file, the lasso seeks 20 true effects among 1,000
//! correlated covariates in 500 generated rows. The last line printed is JSON.

use std::{env, error::Error, process::ExitCode, time::Instant};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::index};
use rand_distr::StandardNormal;
use serde_json::json;
use spinfit::latent::{Fit, MixedModel, Settings};
use spinfit::{nalgebra::DMatrix, optim::Status};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROWS: usize = 500;
const COVARIATES: usize = 1000;
const TRUE_EFFECTS: usize = 20;
const GROUPS: usize = 5;
const GROUP_VARIANCE: f64 = 0.1;
const NEIGHBOUR_CORRELATION: f64 = 0.8;
const GENERATED_LAMBDA: f64 = 15.0;

fn main() -> ExitCode {
    match run() {
        Ok(Status::Converged) => ExitCode::SUCCESS,
        Ok(_) => ExitCode::from(3),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run() -> Result<Status> {
    let fit = match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => fit_generated()?,
        [path] => fit(&read(path)?, 0.0)?,
        [path, lambda] => fit(&read(path)?, lambda.parse().map_err(|_| "LAMBDA is not a number")?)?,
        _ => return Err("usage: mixed_logistic [FILE.csv [LAMBDA]]".into()),
    };
    let report = json!({
        "beta": fit.estimates.beta,
        "sigma": fit.estimates.covariance[(0, 0)].sqrt(),
        "loglik": fit.log_likelihood.value,
        "loglik_error": fit.log_likelihood.error,
        "status": fit.status,
    });
    println!("{report}");
    Ok(fit.status)
}

fn fit(model: &MixedModel, lambda: f64) -> Result<Fit> {
    let started = Instant::now();
    let fit = model.fit(&Settings::lasso(lambda))?;
    let Fit { status, iterations, samples, .. } = fit;
    println!(
        "{status:?} in {:.2?}: {iterations} steps, {samples} draws a group",
        started.elapsed()
    );
    Ok(fit)
}

fn read(path: &str) -> Result<MixedModel<'static>> {
    let reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path);
    let mut reader = reader.map_err(|cause| format!("cannot read {path}: {cause}"))?;
    let width = reader.headers()?.len().checked_sub(3);
    let width = width.ok_or("the columns must be group, y, trials, then any covariates")?;
    let (mut groups, mut successes, mut trials, mut values) = (vec![], vec![], vec![], vec![]);
    for record in reader.records() {
        let record = record?;
        let line = record.position().map_or(0, csv::Position::line);
        let fault = |cell: &str, kind| format!("line {line} has {cell:?} where {kind} belongs");
        let number = |cell: &str| cell.parse::<f64>().map_err(|_| fault(cell, "a number"));
        let count = |cell| match number(cell)? {
            value if f64::from(value as u32) == value => Ok(value as u32),
            _ => Err(fault(cell, "a count")),
        };
        groups.push(record[0].to_owned());
        successes.push(count(&record[1])?);
        trials.push(count(&record[2])?);
        for cell in record.iter().skip(3) {
            values.push(number(cell)?);
        }
    }
    let covariates = DMatrix::from_row_slice(groups.len(), width, &values);
    Ok(MixedModel::binomial(&groups, &successes, &trials, &covariates)?)
}

fn fit_generated() -> Result<Fit> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut covariates =
        DMatrix::<f64>::from_fn(ROWS, COVARIATES, |_, _| rng.sample(StandardNormal));
    let novelty = (1.0 - NEIGHBOUR_CORRELATION.powi(2)).sqrt();
    for column in 1..COVARIATES {
        let (before, mut this) = covariates.columns_range_pair_mut(column - 1, column);
        this.axpy(NEIGHBOUR_CORRELATION, &before, novelty);
    }
    let support = index::sample(&mut rng, COVARIATES, TRUE_EFFECTS);
    let truth: Vec<(usize, f64)> =
        support.iter().map(|k| (k, rng.random_range(1.0..5.0))).collect();
    let effects: [f64; GROUPS] = std::array::from_fn(|_| rng.sample(StandardNormal));

    let groups: Vec<_> = (0..ROWS).map(|row| row % GROUPS).collect();
    let responses = groups.iter().enumerate().map(|(row, &group)| {
        let fixed: f64 = truth.iter().map(|&(k, beta)| beta * covariates[(row, k)]).sum();
        let logit = fixed + GROUP_VARIANCE.sqrt() * effects[group];
        rng.random_bool(1.0 / (1.0 + (-logit).exp()))
    });
    let model = MixedModel::logistic(&groups, &responses.collect::<Vec<_>>(), &covariates)?;

    let fit = fit(&model, GENERATED_LAMBDA)?;
    let slopes = &fit.estimates.beta[1..];
    println!(
        "lambda {GENERATED_LAMBDA} keeps {} of {COVARIATES} covariates, among them {} of the {TRUE_EFFECTS} true ones",
        slopes.iter().filter(|&&slope| slope != 0.0).count(),
        truth.iter().filter(|&&(k, _)| slopes[k] != 0.0).count(),
    );
    Ok(fit)
}
