//! The weights of modes that chains cannot cross between, by annealed importance sampling.
//!
//! For each basin, chains start as independent spins with its means, whose partition function is
//! known, and are carried to the model. Those that end in the basin give an unbiased estimate of
//! its share of `Z`.

use super::Basins;
use super::annealing::{ANNEALING_STEPS, Bridge, Crossing};
use crate::backend::ising::{GROUPED_ROWS, IsingKernels};
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::optim::watch::{Haltable, Watch};

/// Standard errors in an interval.
pub const ERRORS: f64 = 3.0;

/// A basin's probability, and an interval around it.
#[derive(Clone, Copy, Debug)]
pub struct Weight {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

/// Each basin's weight, annealing ever more slowly until `suffices` accepts them or the limit is
/// reached.
pub fn weigh<K: IsingKernels>(
    kernels: &K,
    model: &Centred,
    basins: &Basins,
    suffices: impl Fn(&[Weight]) -> bool,
    rng: &mut Rng,
    watch: &mut Watch,
) -> Haltable<Vec<Weight>> {
    let fields = model.features.plain_fields(&model.parameters);
    let model = Centred::new(vec![0.0; model.sites()], fields, model.edges());
    let mut weights = Vec::new();
    for steps in ANNEALING_STEPS {
        let masses = (0..basins.means.len())
            .map(|basin| anneal(kernels, &model, basins, basin, steps, rng, watch));
        let masses = masses.collect::<Haltable<Vec<_>>>()?;
        weights = (0..masses.len()).map(|basin| weight(&masses, basin)).collect();
        log::debug!(
            "basins of {:?} chains weigh {weights:?} after {steps} steps",
            basins.members.iter().map(Vec::len).collect::<Vec<_>>()
        );
        if suffices(&weights) {
            break;
        }
    }
    Ok(weights)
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
    let bridge = Bridge::new(model, &basins.means[basin]);
    let Crossing { log_weights, spins } =
        bridge.forward(kernels, GROUPED_ROWS, steps, rng, watch)?;
    let count = log_weights.len() as f64;
    let ends = basins.classify(&spins);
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
    Ok(LogMass { estimate: bridge.base_log_z + log_mean, error, shortfall })
}
