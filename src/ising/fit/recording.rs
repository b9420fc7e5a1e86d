//! Snapshots of the chains from the second half of a round, for the next survey.

use super::objective::Objective;
use crate::Result;
use crate::backend::ising::{Chains, GROUPED_ROWS, IsingKernels};
use crate::ising::sampling::{Sampler, Snapshots};
use crate::optim::proximal::Round;
use crate::optim::watch::{Haltable, Watch};

/// The sample is large enough to know a typical gradient to this share of its penalty.
const NOISE: f64 = 0.12;
const MOST_CELLS: usize = 1 << 30;

pub struct Recording<K: IsingKernels> {
    pub sample: K::Bits,
    shape: Snapshots,
    taken: usize,
    steps_until_next: usize,
}

impl<K: IsingKernels> Recording<K> {
    /// Empty, and timed so that the last snapshot falls on the last step of `round`.
    pub fn new(kernels: &K, objective: &Objective, round: &Round) -> Result<Self> {
        let wanted = (NOISE * objective.typical_penalty()).powi(-2).min(round.samples() / 2.0);
        let rows = (wanted as usize).min(MOST_CELLS / objective.sites()).max(1);
        let chains = round.batch.min(GROUPED_ROWS);
        let count = (rows.next_multiple_of(GROUPED_ROWS) / chains).min(round.iterations / 2);
        let shape = Snapshots { chains, count, thin: round.iterations / 2 / count };
        Ok(Self {
            sample: kernels.empty_bits(shape.rows(), objective.sites())?,
            shape,
            taken: 0,
            steps_until_next: round.iterations - (count - 1) * shape.thin,
        })
    }

    pub fn rows(&self) -> usize {
        self.shape.rows()
    }

    /// Called at every step, and takes a snapshot if one is due.
    pub fn after_sweep(&mut self, chains: &mut K::Chains) -> Result<()> {
        self.steps_until_next -= 1;
        if self.steps_until_next == 0 {
            // A round that retreats runs long, and then overwrites its oldest snapshots.
            let first = self.taken % self.shape.count * self.shape.chains;
            chains.record(&mut self.sample, first..first + self.shape.chains)?;
            (self.taken, self.steps_until_next) = (self.taken + 1, self.shape.thin);
        }
        Ok(())
    }

    /// Takes every snapshot now, a sweep apart, where there is no round to take them from.
    pub fn fill(&mut self, sampler: &mut Sampler<K>, watch: &mut Watch) -> Haltable<()> {
        sampler.record(&mut self.sample, Snapshots { thin: 1, ..self.shape }, watch)
    }
}
