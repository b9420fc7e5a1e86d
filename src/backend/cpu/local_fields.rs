//! Each site's law given the rest of its row, for a few rows of a table at once, in f64.

use fearless_simd::{Simd, dispatch, f64x8, mask64x8, prelude::*};

use super::Cpu;
use super::links::LANES;
use crate::backend::bits::BitMatrix;

/// A model as each site sees it, and a table in which missing cells pull neither way.
pub struct LocalFields<'a> {
    pub fields: &'a [f64],
    /// Each site's neighbours, with their couplings.
    pub links: &'a [Vec<(usize, f64)>],
    pub ones: &'a BitMatrix,
    pub missing: Option<&'a BitMatrix>,
}

impl LocalFields<'_> {
    /// The rows in a block.
    pub const ROWS: usize = LANES;

    /// Fills `out`, row by row, with each site's log odds of +1 in the rows of one block.
    pub fn log_odds(&self, cpu: Cpu, block: usize, out: &mut [f64]) {
        dispatch!(cpu.level, simd => self.log_odds_with(simd, block, out));
    }

    #[inline(always)]
    fn log_odds_with<S: Simd>(&self, simd: S, block: usize, out: &mut [f64]) {
        let (sites, first) = (self.fields.len(), block * Self::ROWS);
        let byte = |bits: &BitMatrix, site| (bits.words(site)[first / 32] >> (first % 32)) as u8;
        let [minus, zero, plus] = [-1.0, 0.0, 1.0].map(|spin| f64x8::splat(simd, spin));
        let mut spins = vec![zero; sites];
        for (site, spins) in spins.iter_mut().enumerate() {
            let gaps = self.missing.map_or(0, |missing| byte(missing, site));
            let seen =
                mask64x8::from_bitmask(simd, byte(self.ones, site).into()).select(plus, minus);
            *spins = mask64x8::from_bitmask(simd, gaps.into()).select(zero, seen);
        }
        for (site, (&field, links)) in self.fields.iter().zip(self.links).enumerate() {
            let mut sums = f64x8::splat(simd, field);
            for &(other, coupling) in links {
                sums += spins[other] * coupling;
            }
            for (row, sum) in (sums * 2.0).to_array().into_iter().enumerate() {
                if let Some(cell) = out.get_mut(row * sites + site) {
                    *cell = sum;
                }
            }
        }
    }
}
