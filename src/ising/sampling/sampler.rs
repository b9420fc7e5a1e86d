//! Chains on a back end, with cluster flips woven into their sweeps.

use rand::RngExt;

use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{Chains, Features, IsingKernels};
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::optim::watch::{Haltable, Watch};

/// A round of flips can cost as much as two sweeps.
const SWEEPS_PER_FLIP: usize = 8;
/// Vector operations between reports: a few hundredths of a second on one core.
const TICK_COST: f64 = 2e8;

pub struct Sampler<K: IsingKernels> {
    pub chains: K::Chains,
    count: usize,
    /// `None` if there are no clusters.
    sweeps_until_flip: Option<usize>,
    sweeps_per_tick: usize,
}

impl<K: IsingKernels> Sampler<K> {
    /// Chains whose parameters the caller sets.
    pub fn new(
        kernels: &K,
        features: &Features,
        clusters: &[Vec<u32>],
        start: &BitMatrix,
        rng: &mut Rng,
    ) -> Result<Self> {
        Ok(Self {
            chains: kernels.chains(features, clusters, start, rng.random())?,
            count: start.rows(),
            sweeps_until_flip: (!clusters.is_empty()).then_some(1),
            sweeps_per_tick: (TICK_COST / (features.sweep_cost() * start.rows() as f64)).ceil()
                as usize,
        })
    }

    /// Chains under a fixed model.
    pub fn of(
        kernels: &K,
        model: &Centred,
        clusters: &[Vec<u32>],
        start: &BitMatrix,
        rng: &mut Rng,
    ) -> Result<Self> {
        let mut sampler = Self::new(kernels, &model.features, clusters, start, rng)?;
        sampler.chains.set_parameters(&kernels.upload(&model.parameters)?)?;
        Ok(sampler)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn sweep(&mut self, mut sweeps: usize) -> Result<()> {
        while let Some(due) = self.sweeps_until_flip.filter(|&due| due <= sweeps) {
            self.chains.sweep(due)?;
            self.chains.flip_clusters(1.0)?;
            (sweeps, self.sweeps_until_flip) = (sweeps - due, Some(SWEEPS_PER_FLIP));
        }
        self.sweeps_until_flip = self.sweeps_until_flip.map(|due| due - sweeps);
        if sweeps > 0 { self.chains.sweep(sweeps) } else { Ok(()) }
    }

    /// One sweep under parameters that change each time. Flips come a few chains at a time, since
    /// all at once they would answer the parameters late and hard, which makes a fit oscillate.
    pub fn follow(&mut self, parameters: &K::Vector) -> Result<()> {
        self.chains.set_parameters(parameters)?;
        self.chains.sweep(1)?;
        self.sweeps_until_flip
            .map_or(Ok(()), |_| self.chains.flip_clusters(1.0 / SWEEPS_PER_FLIP as f32))
    }

    /// Sweeps, and reports to `watch` on the way.
    pub fn run(&mut self, mut sweeps: usize, watch: &mut Watch) -> Haltable<()> {
        while sweeps > 0 {
            let stretch = sweeps.min(self.sweeps_per_tick);
            self.sweep(stretch)?;
            watch.tick(stretch * self.count)?;
            sweeps -= stretch;
        }
        Ok(())
    }

    /// Snapshots on the host, `thin` sweeps apart, one below another until there are `rows` rows.
    pub fn stack(&mut self, rows: usize, thin: usize, watch: &mut Watch) -> Haltable<BitMatrix> {
        let mut snapshots = Vec::new();
        for _ in 0..rows.div_ceil(self.count).max(1) {
            self.run(thin, watch)?;
            snapshots.push(self.chains.spins()?);
        }
        Ok(BitMatrix::concatenate(&snapshots.iter().collect::<Vec<_>>()))
    }

    /// Fills `sample` from the top.
    pub fn record(
        &mut self,
        sample: &mut K::Bits,
        shape: Snapshots,
        watch: &mut Watch,
    ) -> Haltable<()> {
        for snapshot in 0..shape.count {
            self.run(shape.thin, watch)?;
            self.chains.record(sample, snapshot * shape.chains..(snapshot + 1) * shape.chains)?;
        }
        Ok(())
    }
}

/// `count` copies of the first `chains` chains, taken `thin` sweeps apart.
#[derive(Clone, Copy, Debug)]
pub struct Snapshots {
    pub chains: usize,
    pub count: usize,
    pub thin: usize,
}

impl Snapshots {
    pub fn rows(&self) -> usize {
        self.chains * self.count
    }
}
