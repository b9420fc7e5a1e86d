//! `log Z` and the entropy, summed over a model's connected parts.
//!
//! A large part is annealed both ways: from independent spins to the model, and back from a sample
//! of the model. Forward runs alone miss any mode that they do not fall into, and cannot tell. The
//! sample holds every mode in proportion, and Bennett's acceptance ratio joins the two directions.

use rand::SeedableRng;

use super::Scores;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{CHAIN_BLOCK, Chains, GROUPED_ROWS, IsingKernels};
use crate::backend::on_backend;
use crate::ising::centred::Centred;
use crate::ising::conditional::{Graph, Law};
use crate::ising::sampling::{ANNEALING_STEPS, Bridge, Ensemble};
use crate::ising::{Measured, Mixing, Rng, SampleSettings};
use crate::optim::watch::{Halt, Haltable, Stage, Watch};

const MOST_ENUMERATED: usize = 22;
/// Annealing slows until the error of `log Z` is this, for a part of up to [`TOLERANCE_SITES`].
const TOLERANCE: f64 = 0.02;
/// Beyond this the tolerance grows as the root of the size, as the entropy's error does.
const TOLERANCE_SITES: f64 = 400.0;
/// Modes that forward runs never reach leave an error that only more chains reduce. So annealing
/// also ends once the error is within this many tolerances, and four times the steps keep this
/// share of it.
const NEARLY: f64 = 5.0;
const STALLED: f64 = 0.6;
/// Snapshots of each chain in the mean energy.
const SNAPSHOTS: usize = 32;

/// Scores without any rows.
pub fn normalise(graph: &Graph, settings: &SampleSettings, watch: &mut Watch) -> Haltable<Scores> {
    let rng = &mut Rng::seed_from_u64(settings.seed);
    let (mut log_z, mut entropy, mut mixed) = (Measured::default(), Measured::default(), true);
    for part in graph.parts(&Vec::from_iter(0..graph.links.len())) {
        // A connected part has no neighbours to fix.
        let model = graph.given(&part, |_| false);
        let (part_log_z, part_entropy) = if part.len() <= MOST_ENUMERATED {
            let law = Law::watched(&model, watch)?;
            (Measured::exact(law.log_z), Measured::exact(law.entropy()))
        } else {
            let seconds = model.features.core_seconds(2e3 * GROUPED_ROWS as f64);
            let (log_z, energy, mixing) = on_backend!(settings.backend, seconds, kernels => {
                log_z_and_energy(kernels, &model, settings, rng, watch).map_err(Halt::into_error)
            })?;
            mixed &= mixing != Mixing::Unmixed;
            (log_z, log_z + energy)
        };
        (log_z, entropy) = (log_z + part_log_z, entropy + part_entropy);
    }
    Ok(Scores { log_z, entropy, mixed, rows: Vec::new() })
}

/// `log Z` for a group of one row's missing cells, and whether it can be believed.
pub fn log_z_in_row(
    model: &Centred,
    settings: &SampleSettings,
    rng: &mut Rng,
    watch: &mut Watch,
) -> Haltable<(Measured, bool)> {
    if model.sites() <= Law::MOST_SITES_PER_ROW {
        return Ok((Measured::exact(Law::watched(model, watch)?.log_z), true));
    }
    let kernels = &Cpu::new();
    // The errors of many rows average out, so few chains will do.
    let chains = settings.chains.or(Some(CHAIN_BLOCK));
    let settings = &SampleSettings { chains, ..settings.clone() };
    let mut ensemble = Ensemble::new(kernels, model, settings, rng, watch)?;
    Ok((anneal(kernels, model, &mut ensemble, rng, watch)?, ensemble.mixing != Mixing::Unmixed))
}

/// `log Z`, the mean energy, and whether they can be believed.
fn log_z_and_energy<K: IsingKernels>(
    kernels: &K,
    model: &Centred,
    settings: &SampleSettings,
    rng: &mut Rng,
    watch: &mut Watch,
) -> Haltable<(Measured, Measured, Mixing)> {
    let mut ensemble = Ensemble::new(kernels, model, settings, rng, watch)?;
    let energy = mean_energy(kernels, model, &mut ensemble, watch)?;
    Ok((anneal(kernels, model, &mut ensemble, rng, watch)?, energy, ensemble.mixing))
}

/// `log Z`, where `ensemble` is a sample of `model`.
fn anneal<K: IsingKernels>(
    kernels: &K,
    model: &Centred,
    ensemble: &mut Ensemble<K>,
    rng: &mut Rng,
    watch: &mut Watch,
) -> Haltable<Measured> {
    let sample = ensemble.sampler.chains.spins()?;

    watch.progress.stage = Stage::Annealing;
    let bridge = Bridge::new(model, &ensemble.centre);
    let tolerance = TOLERANCE * (model.sites() as f64 / TOLERANCE_SITES).sqrt().max(1.0);
    let mut log_ratio = Measured { value: 0.0, error: f64::INFINITY };
    for steps in ANNEALING_STEPS {
        let forward = bridge.forward(kernels, sample.rows(), steps, rng, watch)?;
        let backward = bridge.backward(kernels, &sample, steps, rng, watch)?;
        let earlier_error = log_ratio.error;
        log_ratio = acceptance_ratio(&forward.log_weights, &backward.log_weights);
        log::debug!("the log ratio of partition functions is {log_ratio} after {steps} steps");
        let has_stalled = (STALLED * earlier_error..=NEARLY * tolerance).contains(&log_ratio.error);
        if log_ratio.error <= tolerance || has_stalled {
            break;
        }
    }
    // The bridge leads to the heaviest mode, so an error in its weight is one in `Z`.
    let weight_error = ensemble.mixing.weight_error() / ensemble.centre_weight;
    Ok(Measured::exact(bridge.base_log_z) + log_ratio.blurred(weight_error))
}

fn mean_energy<K: IsingKernels>(
    kernels: &K,
    model: &Centred,
    Ensemble { sampler, mixing, thin, .. }: &mut Ensemble<K>,
    watch: &mut Watch,
) -> Haltable<Measured> {
    watch.progress.stage = Stage::Sampling;
    let parameters = kernels.upload(&model.parameters)?;
    let mut energies = vec![0.0; sampler.count()];
    for snapshot in 0..SNAPSHOTS {
        watch.progress.fraction = snapshot as f64 / SNAPSHOTS as f64;
        sampler.run(*thin, watch)?;
        for (energy, weight) in energies.iter_mut().zip(sampler.chains.log_weights(&parameters)?) {
            *energy -= f64::from(weight) / SNAPSHOTS as f64;
        }
    }
    let [lowest, highest] = span(energies.iter().copied());
    Ok(Measured::mean_of(&energies).blurred(mixing.weight_error() * (highest - lowest)))
}

/// Bennett's estimate of a log ratio of partition functions, from the log weights of as many
/// crossings each way.
///
/// Its theory has the backward sweeps visit the sites in reverse. Their order changes the law of
/// the weights only beyond the leading order in the speed of annealing.
fn acceptance_ratio(forward: &[f64], backward: &[f64]) -> Measured {
    let guesses = || forward.iter().copied().chain(backward.iter().map(|weight| -weight));
    // Were `ratio` the truth, each crossing would be a backward one with this probability.
    let chances = |ratio: f64| guesses().map(move |guess| 1.0 / (1.0 + (ratio - guess).exp()));
    let count = forward.len() as f64;
    let [mut low, mut high] = span(guesses());
    let range = high - low;
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = low.midpoint(high);
        *(if chances(middle).sum::<f64>() > count { &mut low } else { &mut high }) = middle;
    }
    let information: f64 = chances(low).map(|chance| chance * (1.0 - chance)).sum();
    // Below this the kernels' single precision is the error.
    let rounding = f64::from(f32::EPSILON) * (1.0 + low.abs());
    let error = (information.recip() - 2.0 / count).max(0.0).sqrt().min(range).max(rounding);
    Measured { value: low, error }
}

fn span(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
}
