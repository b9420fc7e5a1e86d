//! The certifier on models whose truth is known, which no public interface can hand it.

use rand::{RngExt, SeedableRng};

use super::*;
use crate::backend::cpu::Cpu;
use crate::ising::enumerate::Enumeration;
use crate::ising::{Data, FitSettings, Model, SampleSettings};

/// Steps enough that no certificate sends the fit back for more.
const LONG_FIT: usize = 1 << 20;

/// Certifies `model` as the answer of `iterations` steps, with every chain starting at -1.
fn certify(
    objective: &Objective,
    model: &Centred,
    iterations: usize,
    seed: u64,
) -> (Verdict, Option<Certificate>, Option<Obstacle>) {
    let cpu = Cpu::new();
    let survey = Survey::new(&cpu, objective).unwrap();
    let mut certifier = Certifier::new(&cpu, objective, &survey);
    let round = Round { iterations, batch: 2048, prox_step: 1.0, settling: true };
    let spins = BitMatrix::zeros(2048, model.sites());
    let mut watch = Watch::unattended(None);
    let verdict = certifier.certify_by_sampling(
        model,
        &spins,
        &round,
        &mut Rng::seed_from_u64(seed),
        &mut watch,
    );
    (verdict.unwrap(), certifier.certificate, certifier.obstacle)
}

#[test]
fn the_bounds_hold_as_often_as_they_claim() {
    // Rare spins in a strongly coupled ring give skewed counts and slow chains.
    let ring = (0..12).map(|site| (site, (site + 1) % 12, 0.7));
    let truth = Model::new((0..12).map(|site| -0.06 * site as f64).collect(), ring).unwrap();
    let data = truth.sample(3000, &SampleSettings::default()).unwrap().data;
    let settings = FitSettings::new(0.03);
    let objective = Objective::new(&data, &settings).unwrap();
    let optimum = objective.centred(&crate::ising::fit(&data, &settings).unwrap().model);
    let (features, mut rng) = (&objective.listed, Rng::seed_from_u64(0));

    let (trials, mut misses, mut converged) = (200, 0, 0);
    for seed in 0..trials {
        let mut model = optimum.clone();
        let size = 0.025 * seed as f64 / trials as f64;
        model.parameters.iter_mut().for_each(|value| *value += size * rng.random_range(-1.0..1.0));
        let (parameters, mut means) = (model.parameters_in(features), vec![0.0; features.len()]);
        Enumeration::new(12).feature_means(features, &parameters, &mut means);
        let terms = objective.terms(features);
        let residuals = (0..means.len()).map(|k| terms[k].residual(parameters[k], means[k]).abs());
        let residual = residuals.fold(0.0, f64::max);

        let (verdict, certificate, _) = certify(&objective, &model, LONG_FIT, seed);
        let Certificate { lower_bound, upper_bound, .. } = certificate.unwrap();
        misses += u64::from(!(lower_bound..=upper_bound).contains(&residual));
        converged += u64::from(verdict == Verdict::Converged);
    }
    // At the claimed 1%, more than 8 misses in 200 has a chance of 2e-4.
    assert!(misses <= 8, "{misses} misses");
    assert!(
        (20..trials - 20).contains(&converged),
        "{converged} trials converged, so one verdict is untested"
    );
}

#[test]
fn the_bounds_hold_when_no_chain_meets_a_burst() {
    // One row in 600 is a burst, so 2,048 chains have none about 3% of the time.
    let pairs = (0..16).flat_map(|i| (0..i).map(move |j| (i, j, 0.16)));
    let truth = Model::new(vec![-0.2; 16], pairs).unwrap();
    let data = truth.sample(3000, &SampleSettings::default()).unwrap().data;
    let settings = FitSettings::new(0.003);
    let objective = Objective::new(&data, &settings).unwrap();
    let optimum = objective.centred(&crate::ising::fit(&data, &settings).unwrap().model);

    // So short a fit is sent back after one look, whose risk is 0.5%.
    let lower_bound = |seed| certify(&objective, &optimum, 1, seed).1.unwrap().lower_bound;
    let misses = (0..1500).filter(|&seed| lower_bound(seed) > 1e-6).count();
    // More than 18 misses then has a chance of 3e-4.
    assert!(misses <= 18, "{misses} misses");
}

/// A magnet of 60 spins in `field`, and 60 followers that are free when it is down and frozen when
/// it is up. The two modes are no mirror images, so no flip joins them. Also the weight of the
/// upper one.
fn lopsided_magnet(field: f64) -> (Model, f64) {
    let (size, inner, outer, lift) = (60, 0.04, 0.012, 0.7);
    let within = (0..size).flat_map(|i| (0..i).map(move |j| (i, j, inner)));
    let across = (0..size).flat_map(|i| (size..2 * size).map(move |j| (i, j, outer)));
    let fields = [vec![field; size], vec![lift; size]].concat();

    let (mut masses, mut log_choices) = ([0.0; 2], 0.0);
    for up in 0..=size {
        let total = 2.0 * up as f64 - size as f64;
        let followers = size as f64 * (lift + outer * total).cosh().ln();
        masses[usize::from(total > 0.0)] +=
            (log_choices + inner * total * total / 2.0 + field * total + followers).exp();
        log_choices += ((size - up) as f64 / (up + 1) as f64).ln();
    }
    (Model::new(fields, within.chain(across)).unwrap(), masses[1] / (masses[0] + masses[1]))
}

#[test]
fn a_hidden_mode_stops_the_certificate_only_if_it_has_weight() {
    let data = Data::from_fn(1000, 120, |row, site| (row * 7 + site * 3) % 11 < 5).unwrap();
    let settings = FitSettings::new(0.05);
    let objective = Objective::new(&data, &settings).unwrap();
    let obstacle = |model: &Model| certify(&objective, &objective.centred(model), LONG_FIT, 1).2;

    let (model, truth) = lopsided_magnet(-0.39);
    assert!((0.1..0.9).contains(&truth), "{truth}");
    let Some(Obstacle::HiddenMode { weight }) = obstacle(&model) else { panic!("it was missed") };
    assert!((weight - truth).abs() < 0.1, "{weight} is not {truth}");

    let (model, truth) = lopsided_magnet(-0.5);
    assert!(truth < 1e-4, "{truth}");
    assert_eq!(obstacle(&model), None);
}
