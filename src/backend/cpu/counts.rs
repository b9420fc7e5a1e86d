//! Means of features, by popcount. Counts are exact, whatever the order of the work.

use fearless_simd::{Simd, dispatch, prelude::*, u32x16};
use rayon::prelude::*;

use super::lanes::load;
use super::{Cpu, items_per_task};
use crate::backend::bits::{BitMatrix, Line};
use crate::backend::ising::Features;

/// For each lane, how many bits are set in both columns.
#[inline(always)]
pub fn count_both<'a, S: Simd>(
    simd: S,
    lines: impl Iterator<Item = (&'a Line, &'a Line)>,
) -> u32x16<S> {
    let mut counts = u32x16::splat(simd, 0);
    for (first, second) in lines {
        counts += (load(simd, first) & load(simd, second)).count_ones();
    }
    counts
}

impl Cpu {
    /// Each feature's mean over the rows of `bits`.
    pub fn feature_means(&self, features: &Features, bits: &BitMatrix) -> Vec<f64> {
        let mut means = vec![0.0; features.len()];
        self.write_feature_means(features, bits, &mut means);
        means
    }

    pub(super) fn write_feature_means(
        &self,
        features: &Features,
        bits: &BitMatrix,
        means: &mut [f64],
    ) {
        let per_row = (bits.rows() as f64).recip();
        let task = items_per_task(30 + 3 * bits.lines_per_column());
        let (shifts, products) = means.split_at_mut(features.sites());

        shifts.par_chunks_mut(task).enumerate().for_each(|(index, shifts)| {
            dispatch!(self.level, simd => for (shift, site) in shifts.iter_mut().zip(index * task..) {
                let ones = count_both(simd, bits.column(site).iter().zip(bits.column(site))).reduce_sum();
                *shift = 2.0 * f64::from(ones) * per_row - 1.0 - features.centres[site];
            });
        });
        products.par_chunks_mut(task).zip(features.pairs.par_chunks(task)).for_each(|(products, pairs)| {
            dispatch!(self.level, simd => for (product, &[i, j]) in products.iter_mut().zip(pairs) {
                let (i, j) = (i as usize, j as usize);
                let both = count_both(simd, bits.column(i).iter().zip(bits.column(j))).reduce_sum();
                *product = features.centred_product([i, j], f64::from(both) * per_row, [shifts[i], shifts[j]]);
            });
        });
    }
}
