//! The CPU back end: one SIMD source, dispatched at run time, on all of rayon's threads.
//!
//! Work is split by the problem's size alone, so results do not depend on the number of threads.

mod chains;
mod columns;
mod counts;
mod gibbs;
mod iterate;
mod lanes;
mod links;
mod local_fields;
mod minibatches;
mod products;
mod regressions;
mod scan;
mod tally;

use std::ops::Range;

use fearless_simd::Level;

pub use columns::{Fitted, Moments};
pub use iterate::HostIterate;
pub use local_fields::LocalFields;
pub use regressions::{Conditional, Regressions, Summand, Sums, WordRows};

use super::bits::BitMatrix;
use super::ising::{CHAIN_BLOCK, Features, Finding, IsingKernels, Scan};
use super::penalty::Separable;
use super::space::{Space, State};
use crate::Result;

/// The host's cores, at one level of vector instructions.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    level: Level,
}

impl Cpu {
    /// At the widest level that this machine has.
    pub fn new() -> Self {
        Self { level: Level::new() }
    }

    /// At every level that this machine has, widest first.
    pub fn every_level() -> Vec<Self> {
        let best = Level::new();
        let mut levels = vec![best];
        #[cfg(target_arch = "x86_64")]
        levels.extend(
            best.as_avx2().map(Level::Avx2).into_iter().chain(best.as_sse4_2().map(Level::Sse4_2)),
        );
        levels.push(Level::baseline());
        levels.dedup_by_key(|level| std::mem::discriminant(level));
        levels.into_iter().map(|level| Self { level }).collect()
    }
}

impl Space for Cpu {
    type Vector = Vec<f64>;
    type Iterate = HostIterate<Separable>;

    fn name(&self) -> String {
        let level = format!("{:?}", self.level);
        format!("CPU ({})", level.split('(').next().unwrap_or_default().to_uppercase())
    }

    fn upload(&self, values: &[f64]) -> Result<Vec<f64>> {
        Ok(values.to_vec())
    }

    fn overwrite(&self, vector: &mut Vec<f64>, values: &[f64]) -> Result<()> {
        vector.copy_from_slice(values);
        Ok(())
    }

    fn download(&self, vector: &Vec<f64>) -> Result<Vec<f64>> {
        Ok(vector.clone())
    }

    fn iterate(&self, start: &State, rates: &[f64], penalty: &Separable) -> Result<Self::Iterate> {
        Ok(HostIterate::new(*self, start, rates, penalty.clone()))
    }
}

impl IsingKernels for Cpu {
    type Bits = BitMatrix;
    type Chains = chains::CpuChains;
    type Tally = tally::CpuTally;

    fn fewest_chains(&self, _sites: usize) -> usize {
        2 * CHAIN_BLOCK
    }

    fn upload_bits(&self, bits: &BitMatrix) -> Result<BitMatrix> {
        Ok(bits.clone())
    }

    fn empty_bits(&self, rows: usize, sites: usize) -> Result<BitMatrix> {
        Ok(BitMatrix::zeros(rows, sites))
    }

    fn chains(
        &self,
        features: &Features,
        clusters: &[Vec<u32>],
        start: &BitMatrix,
        seed: u64,
    ) -> Result<Self::Chains> {
        Ok(chains::CpuChains::new(*self, features, clusters, start, seed))
    }

    fn tally(&self, features: &Features) -> Result<Self::Tally> {
        Ok(tally::CpuTally::new(*self, features))
    }

    fn scan(&self, scan: &Scan<BitMatrix>, first_sites: Range<usize>) -> Result<Vec<Finding>> {
        Ok(scan::scan(self.level, scan, first_sites))
    }
}

/// How many items of `cost` vector operations each make a task worth handing to another thread.
fn items_per_task(cost: usize) -> usize {
    const TASK_OPERATIONS: usize = 60_000;
    TASK_OPERATIONS.div_ceil(cost.max(1))
}
