//! One-compartment pharmacokinetics with penalised covariates, by MCEM and by SAEM.
//!
//!     cargo run --release --example pharmacokinetics [OUT.svg]
//!
//! Each generated patient takes one oral dose, and has an absorption rate, a volume and a
//! clearance. Two of the 20 covariates matter. The plot follows both methods, on one schedule,
//! against samples drawn.

#[path = "support/plot.rs"]
mod plot;

use std::{error::Error, ops::ControlFlow};

use plot::{Axis, Panel};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;
use spinfit::latent::{Covariance, Estimates, MixedModel, Settings, Statistic};
use spinfit::nalgebra::DMatrix;
use spinfit::optim::proximal::{Averaging, Method, Noise, Schedule};

const PATIENTS: usize = 40;
const COVARIATES: usize = 20;
const HOURS: [f64; 8] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 12.0, 24.0];
const DOSE: f64 = 4.5;
const PARAMETERS: [&str; 3] = ["absorption", "volume", "clearance"];
/// The mean and the standard deviation of each parameter's logarithm.
const POPULATION: [(f64, f64); 3] = [(0.45, 0.5), (-0.8, 0.15), (-3.2, 0.25)];
/// The parameter, the covariate and the coefficient.
const TRUE_EFFECTS: [(usize, usize, f64); 2] = [(1, 3, 0.3), (2, 11, -0.4)];
const NOISE: f64 = 0.7;
const LAMBDA: f64 = 60.0;
const STEPS: u64 = 1000;
const DELTA_DECAY: f64 = 0.4;

/// From the logarithms of the parameters.
fn concentration(parameters: [f64; 3], row: usize) -> f64 {
    let [absorption, volume, clearance] = parameters.map(f64::exp);
    let (elimination, hours) = (clearance / volume, HOURS[row % HOURS.len()]);
    DOSE * absorption / (volume * (absorption - elimination))
        * ((-elimination * hours).exp() - (-absorption * hours).exp())
}

fn generate() -> spinfit::Result<MixedModel<'static>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut normal = || rng.sample::<f64, _>(StandardNormal);
    let traits = DMatrix::from_fn(PATIENTS, COVARIATES, |_, _| normal());
    let (mut patients, mut responses) = (Vec::new(), Vec::new());
    for patient in 0..PATIENTS {
        let mut parameters = POPULATION.map(|(mean, deviation)| mean + deviation * normal());
        for (parameter, covariate, coefficient) in TRUE_EFFECTS {
            parameters[parameter] += coefficient * traits[(patient, covariate)];
        }
        patients.extend([patient; HOURS.len()]);
        responses
            .extend((0..HOURS.len()).map(|row| concentration(parameters, row) + NOISE * normal()));
    }
    let (covariates, start) = (traits.select_rows(&patients), [0.0, 0.0, -2.0]);
    MixedModel::nonlinear(
        &patients,
        &responses,
        &covariates,
        concentration,
        start,
        Covariance::Diagonal,
    )
}

fn describe(estimates: &Estimates) {
    for (k, beta) in estimates.beta.chunks(1 + COVARIATES).enumerate() {
        let (typical, spread) = (beta[0].exp(), estimates.covariance[(k, k)].sqrt());
        print!("  {:<10} {typical:.3}, spread {spread:.3}", PARAMETERS[k]);
        for (covariate, slope) in beta[1..].iter().enumerate().filter(|(_, slope)| **slope != 0.0) {
            print!(", covariate {covariate}: {slope:+.3}");
        }
        println!();
    }
}

/// The coefficients and the standard deviations, all of which are on the scale of logarithms.
fn distance(a: &Estimates, b: &Estimates) -> f64 {
    let spreads = |estimates: &Estimates| estimates.covariance.diagonal().map(f64::sqrt);
    let squares: f64 = a.beta.iter().zip(&b.beta).map(|(a, b)| (a - b).powi(2)).sum();
    (squares + (spreads(a) - spreads(b)).norm_squared()).sqrt()
}

fn main() -> Result<(), Box<dyn Error>> {
    let model = generate()?;
    let best = model.fit(&Settings::lasso(LAMBDA))?;
    let likelihood = best.log_likelihood;
    println!(
        "At the defaults: {:?} after {} draws a patient, log-likelihood {:.2} +- {:.2}",
        best.status, best.samples, likelihood.value, likelihood.error
    );
    describe(&best.estimates);

    let schedule = Schedule {
        step: Some(0.5),
        step_decay: 0.75,
        batch: 1,
        averaging: Averaging::Last,
        ..Schedule::decaying_step()
    };
    println!("MCEM's schedule {}", schedule.guarantee(Noise::Biased)?);
    println!("SAEM's schedule {}", schedule.smoothed_guarantee(Noise::Biased, DELTA_DECAY)?);

    let panel = |title, y| Panel::new(title, Axis::log("draws a patient"), y);
    let mut errors = panel("Distance from the default fit", Axis::log("distance"));
    let mut spreads = panel("Spread of absorption", Axis::linear("% of the default fit's"));
    let spread =
        |at: &Estimates| 100.0 * (at.covariance[(0, 0)] / best.estimates.covariance[(0, 0)]).sqrt();
    let saem = Statistic::Saem { delta: 1.0, decay: DELTA_DECAY };
    for (colour, (name, statistic)) in
        [("MCEM", Statistic::Mcem), ("SAEM", saem)].into_iter().enumerate()
    {
        // A tolerance of 0 spends no draws on tests.
        let settings = Settings {
            statistic: Some(statistic),
            method: Method::Schedule(schedule),
            tolerance: Some(0.0),
            ..Settings::lasso(LAMBDA)
        };
        let mut path = Vec::new();
        let _ = model.fit_with(&settings, |step| {
            path.push((step.samples as f64, step.estimates.clone()));
            if step.samples < STEPS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        let distances = path.iter().map(|(draws, at)| (*draws, distance(at, &best.estimates)));
        errors = errors.solid(name, colour, distances);
        spreads = spreads.solid(name, colour, path.iter().map(|(draws, at)| (*draws, spread(at))));
    }

    let path = plot::output_path("pharmacokinetics.svg");
    plot::save(&path, &[errors, spreads])?;
    println!("Wrote {}", path.display());
    Ok(())
}
