//! Sites' errors against the spins of every site, which finds the pairs outside a working set.
//!
//! Here a lane is a site, not a row. Each four rows get a table of their errors' signed sums, and
//! one permute looks that up for sixteen sites.

use fearless_simd::{Simd, dispatch, f32x16, prelude::*};

use super::{Conditional, Regressions, Summand, Sums};
use crate::backend::bits::{BitMatrix, Line};
use crate::backend::cpu::lanes::{Half, load, permute, signed_sums};

const LANES: usize = 16;
/// Sums over more lines than this are kept in f64.
const LINES_IN_F32: usize = 32;

/// A table's words of 32 rows, each beside the same word of every other column.
pub struct WordRows {
    lines: Vec<Line>,
    /// The lines that one word of every column fills.
    width: usize,
}

impl WordRows {
    pub fn of(bits: &BitMatrix) -> Self {
        let width = bits.columns().div_ceil(LANES);
        let mut lines = vec![Line::default(); LANES * bits.lines_per_column() * width];
        for column in 0..bits.columns() {
            for (row, &word) in lines.chunks_mut(width).zip(bits.words(column)) {
                row[column / LANES].0[column % LANES] = word;
            }
        }
        Self { lines, width }
    }

    /// Adds `values`, one for each row of `line`, times every site's spin there.
    #[inline(always)]
    fn add_products<S: Simd>(
        &self,
        simd: S,
        line: usize,
        values: &[Half<S>; 2],
        products: &mut [f32x16<S>],
    ) {
        let rows = self.lines.chunks(self.width).skip(LANES * line).take(LANES);
        for (word, row) in rows.enumerate() {
            let mut tables = [f32x16::splat(simd, 0.0); 8];
            for (nibble, table) in tables.iter_mut().enumerate() {
                let weights =
                    std::array::from_fn(|bit| values[bit % 2][2 * nibble + bit / 2][word]);
                *table = signed_sums(simd, 0.0, weights);
            }
            for (product, words) in products.iter_mut().zip(row) {
                let (words, mut sum) = (load(simd, words), f32x16::splat(simd, 0.0));
                for (&table, nibble) in tables.iter().zip(0..) {
                    sum += permute(simd, table, words >> (4 * nibble));
                }
                *product += sum;
            }
        }
    }
}

impl Regressions<'_> {
    /// For each conditional, the sums of its errors over all rows, alone and against every site.
    /// `rows` holds this table. Conditionals that are given together read it from memory once.
    pub fn errors_against_all(&self, rows: &WordRows, conditionals: &[Conditional]) -> Vec<Sums> {
        dispatch!(self.cpu.level, simd => self.errors_against_all_with(simd, rows, conditionals))
    }

    #[inline(always)]
    fn errors_against_all_with<S: Simd>(
        &self,
        simd: S,
        rows: &WordRows,
        conditionals: &[Conditional],
    ) -> Vec<Sums> {
        let (zero, length) = (f32x16::splat(simd, 0.0), self.bits.lines_per_column());
        let mut sites = Vec::new();
        for conditional in conditionals {
            let sums = Sums { products: vec![0.0; self.bits.columns()], ..Sums::default() };
            sites.push((self.prepare(simd, conditional), sums, vec![zero; rows.width]));
        }
        for line in 0..length {
            for (law, sums, recent) in &mut sites {
                let errors = self.summands(simd, law, line, Summand::Error, sums);
                rows.add_products(simd, line, &errors, recent);
                if (line + 1) % LINES_IN_F32 == 0 || line + 1 == length {
                    let recent_sums = recent.iter().flat_map(|lanes| lanes.as_slice());
                    for (product, &sum) in sums.products.iter_mut().zip(recent_sums) {
                        *product += f64::from(sum);
                    }
                    recent.fill(zero);
                }
            }
        }
        sites.into_iter().map(|(_, sums, _)| sums).collect()
    }
}
