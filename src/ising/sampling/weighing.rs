//! The weights of modes that chains cannot cross between, by annealed importance sampling.
//!
//! For each basin, chains start as independent spins with its means, whose partition function is known,
//! and are carried to the model. Those that end in the basin give an unbiased estimate of its share of `Z`.

use super::{Basins, Sampler};
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{Chains, Features, GROUPED_ROWS, IsingKernels};
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::optim::watch::{Haltable, Watch};

const FIRST_STEPS: usize = 64;
const MOST_STEPS: usize = 4096;
/// The base keeps every spin free to move.
const LARGEST_BASE_MEAN: f64 = 0.999;
/// Standard errors in an interval.
const ERRORS: f64 = 3.0;

/// A basin's probability, and an interval around it.
#[derive(Clone, Copy, Debug)]
pub struct Weight {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

/// Each basin's weight, annealing ever more slowly until `suffices` accepts them or the limit is reached.
pub fn weigh<K: IsingKernels>(
    kernels: &K,
    model: &Centred,
    basins: &Basins,
    suffices: impl Fn(&[Weight]) -> bool,
    rng: &mut Rng,
    watch: &mut Watch,
) -> Haltable<Vec<Weight>> {
    // Centred on zero, a model's log weight has no constant term.
    let fields = model.features.plain_fields(&model.parameters);
    let model = Centred::new(vec![0.0; model.sites()], fields, model.edges());
    let mut steps = FIRST_STEPS;
    loop {
        let masses = (0..basins.means.len())
            .map(|basin| anneal(kernels, &model, basins, basin, steps, rng, watch));
        let masses = masses.collect::<Haltable<Vec<_>>>()?;
        let weights: Vec<_> = (0..masses.len()).map(|basin| weight(&masses, basin)).collect();
        log::debug!(
            "basins of {:?} chains weigh {weights:?} after {steps} steps",
            basins.members.iter().map(Vec::len).collect::<Vec<_>>()
        );
        if steps >= MOST_STEPS || suffices(&weights) {
            return Ok(weights);
        }
        steps *= 4;
    }
}

/// A basin's `log Z`, and how far below and above that the truth may lie.
struct LogMass {
    estimate: f64,
    error: f64,
    /// Annealing that is too quick misses rare heavy paths, and so errs low.
    shortfall: f64,
}

fn weight(masses: &[LogMass], basin: usize) -> Weight {
    let share = |own: f64, other: &dyn Fn(&LogMass) -> f64| {
        let others = masses.iter().enumerate().filter(|&(index, _)| index != basin);
        1.0 / (1.0 + others.map(|(_, mass)| (other(mass) - own).exp()).sum::<f64>())
    };
    let low = |mass: &LogMass| mass.estimate - ERRORS * mass.error;
    let high = |mass: &LogMass| mass.estimate + ERRORS * mass.error + mass.shortfall;
    let own = &masses[basin];
    Weight {
        estimate: share(own.estimate, &|mass| mass.estimate),
        low: share(low(own), &high),
        high: share(high(own), &low),
    }
}

fn anneal<K: IsingKernels>(
    kernels: &K,
    model: &Centred,
    basins: &Basins,
    basin: usize,
    steps: usize,
    rng: &mut Rng,
    watch: &mut Watch,
) -> Haltable<LogMass> {
    let features: &Features = &model.features;
    let mut base: Vec<f64> = basins.means[basin]
        .iter()
        .map(|mean| mean.clamp(-LARGEST_BASE_MEAN, LARGEST_BASE_MEAN).atanh())
        .collect();
    let base_log_z: f64 = base.iter().map(|field| (2.0 * field.cosh()).ln()).sum();
    base.resize(features.len(), 0.0);
    let change: Vec<f64> =
        model.parameters.iter().zip(&base).map(|(end, start)| end - start).collect();
    let direction = kernels.upload(&change)?;

    let mut sampler =
        Sampler::new(kernels, features, &[], &BitMatrix::zeros(GROUPED_ROWS, model.sites()), rng)?;
    let mut log_weights = vec![0.0; sampler.count()];
    for step in 0..steps {
        let share = step as f64 / steps as f64;
        let parameters: Vec<f64> =
            base.iter().zip(&change).map(|(start, change)| start + share * change).collect();
        sampler.chains.set_parameters(&kernels.upload(&parameters)?)?;
        sampler.run(1, watch)?;
        for (total, gain) in log_weights.iter_mut().zip(sampler.chains.log_weights(&direction)?) {
            *total += f64::from(gain) / steps as f64;
        }
    }

    let count = log_weights.len() as f64;
    let ends = basins.classify(&sampler.chains.spins()?);
    let stayed: Vec<f64> = log_weights
        .into_iter()
        .zip(ends)
        .filter(|&(_, end)| end == basin)
        .map(|(weight, _)| weight)
        .collect();
    let Some(largest) = stayed.iter().copied().max_by(f64::total_cmp) else {
        return Ok(LogMass { estimate: f64::MIN, error: 0.0, shortfall: f64::INFINITY });
    };
    let moment = |power: f64| {
        stayed.iter().map(|weight| (power * (weight - largest)).exp()).sum::<f64>() / count
    };
    let log_mean = largest + moment(1.0).ln();
    let error = ((moment(2.0) / moment(1.0).powi(2) - 1.0).max(0.0) / count).sqrt();
    // Were log weights normal, the mean of weights would be their mean plus half their variance.
    let mean = stayed.iter().sum::<f64>() / stayed.len() as f64;
    let variance =
        stayed.iter().map(|weight| (weight - mean).powi(2)).sum::<f64>() / stayed.len() as f64;
    let shortfall = if variance > 1.0 { (mean + variance / 2.0 - log_mean).max(0.0) } else { 0.0 };
    Ok(LogMass { estimate: base_log_z + log_mean, error, shortfall })
}
