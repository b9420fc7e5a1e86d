//! What stays on the back end through a round of a fit by Markov chains.

use super::objective::penalty;
use super::working_set::WorkingSet;
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::IsingKernels;
use crate::backend::space::State;
use crate::ising::Rng;
use crate::ising::sampling::Sampler;

pub struct Resident<K: IsingKernels> {
    pub iterate: K::Iterate,
    /// Each feature's mean in the data.
    pub targets: K::Vector,
    pub sampler: Sampler<K>,
}

impl<K: IsingKernels> Resident<K> {
    pub fn new(
        kernels: &K,
        set: &WorkingSet,
        state: &State,
        clusters: &[Vec<u32>],
        spins: &BitMatrix,
        rng: &mut Rng,
    ) -> Result<Self> {
        let targets: Vec<_> = set.terms.iter().map(|term| term.target).collect();
        Ok(Self {
            iterate: kernels.iterate(state, &set.rates, &penalty(&set.terms))?,
            targets: kernels.upload(&targets)?,
            sampler: Sampler::new(kernels, &set.features, clusters, spins, rng)?,
        })
    }
}
