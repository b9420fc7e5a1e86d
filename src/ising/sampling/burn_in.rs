//! Runs chains in stages of doubling length, until a stage is long enough for them to forget its
//! start.

use rand::RngExt;

use super::memory::Memory;
use super::{Basins, Sampler, slow_clusters};
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{Chains, IsingKernels};
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::optim::watch::{Haltable, Watch};

const FIRST_STAGE: usize = 4;
/// Before a stage is this long, waiting is cheaper than looking for separate modes.
const SHORTEST_TRAP: usize = 256;
/// Chains that need longer than this to forget are given up on.
const LONGEST_STAGE: usize = 1 << 16;

/// Chains that start from all +1, from all -1 and at random, shuffled.
pub fn extreme_starts(chains: usize, sites: usize, rng: &mut Rng) -> BitMatrix {
    let mut spins = BitMatrix::zeros(chains, sites);
    let kinds: Vec<(u32, u32)> = (0..chains / 32)
        .map(|_| (rng.random::<u32>() | rng.random::<u32>(), rng.random()))
        .collect();
    for site in 0..sites {
        for (word, (is_uniform, is_plus)) in spins.words_mut(site).iter_mut().zip(&kinds) {
            *word = (is_uniform & is_plus) | (!is_uniform & rng.random::<u32>());
        }
    }
    spins
}

pub struct BurnIn<'a, K: IsingKernels> {
    kernels: &'a K,
    model: &'a Centred,
    pub clusters: Vec<Vec<u32>>,
    pub sampler: Sampler<K>,
    /// The chains before the last stage, and after it.
    before: BitMatrix,
    pub spins: BitMatrix,
    /// The sweeps in the last stage.
    pub stage: usize,
    /// Of all the chains, over the last stage and over the one before.
    memory: Memory,
    earlier_memory: Memory,
}

impl<'a, K: IsingKernels> BurnIn<'a, K> {
    pub fn new(
        kernels: &'a K,
        model: &'a Centred,
        start: BitMatrix,
        rng: &mut Rng,
    ) -> Result<Self> {
        let (memory, sampler) = (Memory::default(), Sampler::of(kernels, model, &[], &start, rng)?);
        let (before, clusters) = (start.clone(), Vec::new());
        Ok(Self {
            kernels,
            model,
            clusters,
            sampler,
            before,
            spins: start,
            stage: 0,
            memory,
            earlier_memory: memory,
        })
    }

    /// The sweeps in the next stage.
    pub fn next_stage(&self) -> usize {
        (2 * self.stage).max(FIRST_STAGE)
    }

    pub fn run_stage(&mut self, sweeps: usize, rng: &mut Rng, watch: &mut Watch) -> Haltable<()> {
        self.run_stage_with(sweeps, rng, |sampler| sampler.run(sweeps, watch))
    }

    /// A stage whose `sweeps` sweeps are made by `run`.
    pub fn run_stage_with(
        &mut self,
        sweeps: usize,
        rng: &mut Rng,
        run: impl FnOnce(&mut Sampler<K>) -> Haltable<()>,
    ) -> Haltable<()> {
        if self.stage > 0 && !self.has_mixed() {
            let clusters = slow_clusters(self.model, &self.spins)?;
            if clusters != self.clusters {
                self.sampler = Sampler::of(self.kernels, self.model, &clusters, &self.spins, rng)?;
                self.clusters = clusters;
            }
        }
        run(&mut self.sampler)?;
        self.before = std::mem::replace(&mut self.spins, self.sampler.chains.spins()?);
        self.earlier_memory = std::mem::replace(
            &mut self.memory,
            Memory::between(&self.before, &self.spins, self.spins.rows()),
        );
        self.stage = sweeps;
        log::debug!(
            "after {sweeps} sweeps with {} clusters: {:?}",
            self.clusters.len(),
            self.memory
        );
        Ok(())
    }

    /// Whether all the chains forgot their starts within the last stage.
    pub fn has_mixed(&self) -> bool {
        self.stage > 0 && self.memory.is_gone()
    }

    /// The same for the first `chains` chains alone.
    pub fn first_have_mixed(&self, chains: usize) -> bool {
        self.has_mixed() || Memory::between(&self.before, &self.spins, chains).is_gone()
    }

    /// The modes that hold the chains apart, if there are a few and the chains mix within each.
    pub fn basins(&self, rng: &mut Rng) -> Option<Basins> {
        (self.stage >= SHORTEST_TRAP)
            .then(|| Basins::find(&self.before, &self.spins, rng))
            .flatten()
    }

    /// Whether memory fades too slowly to be gone by the longest stage.
    pub fn is_hopeless(&self) -> bool {
        let decay_per_sweep =
            (self.earlier_memory.overlap / self.memory.overlap).ln() / (self.stage / 2) as f64;
        let is_clear = self.stage >= LONGEST_STAGE / 16 && self.memory.evidence > 4.0;
        !self.has_mixed()
            && (self.stage >= LONGEST_STAGE
                || (is_clear && decay_per_sweep * (LONGEST_STAGE as f64) < 1.0))
    }
}
