//! Carries chains between a model and independent spins, whose partition function is known.

use super::Sampler;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{Chains, IsingKernels};
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::optim::watch::{Haltable, Watch};

/// The lengths of annealing to try in turn, in sweeps.
pub const ANNEALING_STEPS: [usize; 4] = [64, 256, 1024, 4096];
/// The base keeps every spin free to move.
const LARGEST_BASE_MEAN: f64 = 0.999;

/// The straight line from a base of independent spins to a model.
pub struct Bridge<'a> {
    model: &'a Centred,
    base: Vec<f64>,
    pub base_log_z: f64,
}

/// Chains that have crossed a bridge. The mean of their weights estimates the far end's `Z` over
/// the near end's.
pub struct Crossing {
    pub log_weights: Vec<f64>,
    pub spins: BitMatrix,
}

impl<'a> Bridge<'a> {
    /// `model` is centred on zero, so that its log weight has no constant term.
    pub fn new(model: &'a Centred, base_means: &[f64]) -> Self {
        let field = |mean: &f64| mean.clamp(-LARGEST_BASE_MEAN, LARGEST_BASE_MEAN).atanh();
        let mut base: Vec<f64> = base_means.iter().map(field).collect();
        let base_log_z = base.iter().map(|field| (2.0 * field.cosh()).ln()).sum();
        base.resize(model.features.len(), 0.0);
        Self { model, base, base_log_z }
    }

    /// From the base to the model.
    pub fn forward<K: IsingKernels>(
        &self,
        kernels: &K,
        chains: usize,
        steps: usize,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Crossing> {
        // The first sweep is an exact draw from the base, wherever it starts.
        let start = BitMatrix::zeros(chains, self.model.sites());
        self.cross(kernels, [&self.base, &self.model.parameters], &start, steps, rng, watch)
    }

    /// From `start`, a sample of the model, to the base.
    pub fn backward<K: IsingKernels>(
        &self,
        kernels: &K,
        start: &BitMatrix,
        steps: usize,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Crossing> {
        self.cross(kernels, [&self.model.parameters, &self.base], start, steps, rng, watch)
    }

    fn cross<K: IsingKernels>(
        &self,
        kernels: &K,
        [from, to]: [&[f64]; 2],
        start: &BitMatrix,
        steps: usize,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Crossing> {
        let change: Vec<f64> = to.iter().zip(from).map(|(to, from)| to - from).collect();
        let direction = kernels.upload(&change)?;
        let mut sampler = Sampler::new(kernels, &self.model.features, &[], start, rng)?;
        let mut log_weights = vec![0.0; sampler.count()];
        for step in 0..steps {
            let share = step as f64 / steps as f64;
            let parameters: Vec<f64> =
                from.iter().zip(&change).map(|(from, change)| from + share * change).collect();
            sampler.chains.set_parameters(&kernels.upload(&parameters)?)?;
            watch.progress.fraction = share;
            sampler.run(1, watch)?;
            let gains = sampler.chains.log_weights(&direction)?;
            for (total, gain) in log_weights.iter_mut().zip(gains) {
                *total += f64::from(gain) / steps as f64;
            }
        }
        Ok(Crossing { log_weights, spins: sampler.chains.spins()? })
    }
}
