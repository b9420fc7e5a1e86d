//! Counts of listed features in each group of rows.

use fearless_simd::{dispatch, prelude::*};
use rayon::prelude::*;

use super::lanes::load;
use super::{Cpu, items_per_task};
use crate::Result;
use crate::backend::bits::{BitMatrix, LINE_BITS, Line};
use crate::backend::ising::{Estimate, Features, GROUPED_ROWS, Tally};

/// Each lane of this many consecutive lines is one group.
pub const GROUP_LINES: usize = GROUPED_ROWS / LINE_BITS;

pub struct CpuTally {
    cpu: Cpu,
    features: Features,
    /// For each feature, the rows of each group in which all its sites are set.
    counts: Vec<[Line; GROUP_LINES]>,
    rows: usize,
}

impl CpuTally {
    pub fn new(cpu: Cpu, features: &Features) -> Self {
        Self {
            cpu,
            features: features.clone(),
            counts: bytemuck::zeroed_vec(features.len()),
            rows: 0,
        }
    }
}

impl Tally<Cpu> for CpuTally {
    fn add(&mut self, sample: &BitMatrix, rows: usize) -> Result<()> {
        let (features, lines) = (&self.features, rows / LINE_BITS);
        let column = |site: usize| sample.column(site)[..lines].as_chunks::<GROUP_LINES>().0;
        let task = items_per_task(3 * lines);
        self.counts.par_chunks_mut(task).enumerate().for_each(|(index, counts)| {
            dispatch!(self.cpu.level, simd => for (counts, feature) in counts.iter_mut().zip(index * task..) {
                let pair = feature.checked_sub(features.sites());
                let [i, j] = pair.map_or([feature; 2], |pair| features.pairs[pair].map(|site| site as usize));
                let mut sums = [load(simd, &Line::default()); GROUP_LINES];
                for (first, second) in column(i).iter().zip(column(j)) {
                    for k in 0..GROUP_LINES {
                        sums[k] += (load(simd, &first[k]) & load(simd, &second[k])).count_ones();
                    }
                }
                for (count, sum) in counts.iter_mut().zip(sums) {
                    *count = Line((load(simd, count) + sum).to_array());
                }
            });
        });
        self.rows += rows;
        Ok(())
    }

    fn estimates(&mut self) -> Result<Vec<Estimate>> {
        Ok(self.features.estimates(self.rows, |feature| bytemuck::cast(self.counts[feature])))
    }
}
