//! Weighted sums of products of two spins, over 512 chains at once: energies and cluster flips.

use fearless_simd::{Level, Simd, dispatch, f32x16, prelude::*, u32x16};

use super::gibbs::LOG2_ODDS_PER_FIELD;
use super::lanes::{
    Generators, Half, MAX_EXPONENT, Seeds, Table, exp2, load, look_up, signed_sums,
};
use crate::backend::bits::{LINE_BITS, Line};
use crate::backend::ising::Pair;

/// `sum weight * s_i * s_j`. A field is a product with a line of spins that are all +1.
pub struct Products {
    quads: Vec<[Pair; 4]>,
    tables: Vec<Table>,
}

impl Products {
    pub fn new(level: Level, terms: impl Iterator<Item = (Pair, f64)>) -> Self {
        // A set bit of `i ^ j` is a product of -1.
        let (mut pairs, mut weights): (Vec<_>, Vec<_>) = terms
            .filter(|&(_, weight)| weight != 0.0)
            .map(|(pair, weight)| (pair, -weight as f32))
            .unzip();
        pairs.resize(pairs.len().next_multiple_of(4), [0, 0]);
        weights.resize(pairs.len(), 0.0);
        let mut tables = vec![Table::default(); pairs.len() / 4];
        dispatch!(level, simd => for (table, &weights) in tables.iter_mut().zip(weights.as_chunks().0) {
            *table = Table(signed_sums(simd, 0.0, weights).to_array());
        });
        Self { quads: pairs.as_chunks().0.to_vec(), tables }
    }

    /// Vector operations in one evaluation, roughly.
    pub fn cost(&self) -> usize {
        400 + 120 * self.quads.len()
    }

    /// The sum for each chain.
    pub fn evaluate(&self, level: Level, spins: &[Line]) -> [f32; LINE_BITS] {
        dispatch!(level, simd => {
            let halves = [self.sums::<_, false>(simd, spins), self.sums::<_, true>(simd, spins)];
            std::array::from_fn(|chain| halves[chain % 2][chain % 32 / 2][chain / 32])
        })
    }

    /// Redraws `cluster` between its state and its mirror image, which negates exactly these
    /// products.
    pub fn flip(
        &self,
        level: Level,
        cluster: &[u32],
        share: f32,
        spins: &mut [Line],
        seeds: &mut Seeds,
    ) {
        dispatch!(level, simd => {
            let mut generators = Generators::load(simd, seeds);
            let mut odds = [self.sums::<_, false>(simd, spins), self.sums::<_, true>(simd, spins)];
            for sum in odds.as_flattened_mut() {
                let exponent = (*sum * -LOG2_ODDS_PER_FIELD as f32).max(-MAX_EXPONENT).min(MAX_EXPONENT);
                *sum = (exp2(simd, exponent) + (1.0 - share)) * share.recip();
            }
            let flips = generators.draw(simd, &odds);
            for &site in cluster {
                let line = &mut spins[site as usize];
                *line = Line((load(simd, line) ^ flips).to_array());
            }
            *seeds = generators.store();
        });
    }

    #[inline(always)]
    fn sums<S: Simd, const ODD: bool>(&self, simd: S, spins: &[Line]) -> Half<S> {
        let mut sums = [f32x16::splat(simd, 0.0); 16];
        for (quad, table) in self.quads.iter().zip(&self.tables) {
            let mut lines = [u32x16::splat(simd, 0); 4];
            for (line, &[i, j]) in lines.iter_mut().zip(quad) {
                *line = load(simd, &spins[i as usize]) ^ load(simd, &spins[j as usize]);
            }
            let terms = look_up::<S, ODD>(simd, table, lines);
            for k in 0..sums.len() {
                sums[k] += terms[k];
            }
        }
        sums
    }
}
