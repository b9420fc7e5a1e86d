//! The Ising kernels on the device.

mod bits;
mod chains;
mod colouring;
mod resident;
mod scan;
mod tally;
mod terms;
mod wide;

use std::ops::Range;

use super::Gpu;
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{CHAIN_BLOCK, Features, Finding, IsingKernels, Pair, Scan};

/// Every kernel here, in each form that differs in more than a size.
#[cfg(test)]
pub fn kernels() -> Vec<super::kernel::Kernel> {
    let mut kernels = vec![terms::SET_TERMS, resident::RESIDENT, tally::TALLY];
    kernels.extend([chains::COUNTS, chains::GRADIENT, chains::RECORD]);
    kernels.extend([scan::COUNT_DATA, scan::COUNT_SAMPLE, scan::JUDGE]);
    kernels.extend(
        wide::PARTS.iter().flat_map(|&parts| [wide::FLIP.with(parts), wide::WEIGH.with(parts)]),
    );
    kernels
}

impl IsingKernels for Gpu {
    type Bits = bits::GpuBits;
    type Chains = chains::GpuChains;
    type Tally = tally::GpuTally;

    fn fewest_chains(&self, sites: usize) -> usize {
        // A sweep should give each lane 32 words. A small model cannot, and settles for a workgroup
        // of the resident sampler on every 128 lanes.
        let lanes = self.profile().lanes;
        (lanes * 32 * 32 / sites.max(1)).next_power_of_two().min(lanes / 4).max(2 * CHAIN_BLOCK)
    }

    fn upload_bits(&self, bits: &BitMatrix) -> Result<Self::Bits> {
        bits::GpuBits::upload(self, bits)
    }

    fn empty_bits(&self, rows: usize, sites: usize) -> Result<Self::Bits> {
        bits::GpuBits::zeros(self, rows, sites)
    }

    fn chains(
        &self,
        features: &Features,
        clusters: &[Vec<u32>],
        start: &BitMatrix,
        seed: u64,
    ) -> Result<Self::Chains> {
        chains::GpuChains::new(self, features, clusters, start, seed)
    }

    fn tally(&self, features: &Features) -> Result<Self::Tally> {
        tally::GpuTally::new(self, features)
    }

    fn scan(&self, scan: &Scan<Self::Bits>, first_sites: Range<usize>) -> Result<Vec<Finding>> {
        scan::scan(self, scan, first_sites)
    }
}

/// Each feature's two sites. A site's own feature has it twice, so one kernel counts both kinds.
fn ends(sites: usize, pairs: &[Pair]) -> Vec<Pair> {
    (0..sites as u32).map(|site| [site; 2]).chain(pairs.iter().copied()).collect()
}
