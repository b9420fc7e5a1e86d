//! Minibatch gradients of a linear model on the host. `shaders/minibatches.wgsl` is its twin.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::Cpu;
use super::columns::dense_column;
use super::links::{LANES, to_means};
use crate::Result;
use crate::backend::sums::{
    Anchor, BLOCK, Batch, Design, Loss, Minibatches, SparseRows, SumKernels,
};

/// A tile's cells are read twice, the second time from cache.
const TILE_BLOCKS: usize = 8;
/// A batch is split into at most this many tasks, of at least this many cells.
const MOST_TASKS: usize = 64;
const TASK_CELLS: usize = 1 << 16;

/// A value for each row of a tile.
type Tile = [[f64; BLOCK]; TILE_BLOCKS];

enum Cells<'a> {
    /// Read in place.
    Dense(&'a DMatrix<f64>, Vec<usize>),
    Sparse(SparseRows),
}

pub struct CpuMinibatches<'a> {
    cpu: Cpu,
    cells: Cells<'a>,
    cells_per_row: usize,
    loss: Loss,
    anchor: Anchor,
}

impl SumKernels for Cpu {
    type Minibatches<'a> = CpuMinibatches<'a>;

    fn minibatches<'a>(
        &self,
        design: Design<'a>,
        columns: &[usize],
        loss: Loss,
    ) -> Result<CpuMinibatches<'a>> {
        let (cells_per_row, cells) = match design {
            Design::Dense(matrix) => (columns.len(), Cells::Dense(matrix, columns.to_vec())),
            Design::Sparse(matrix) => {
                let rows = SparseRows::new(matrix, columns);
                (rows.values.len() / matrix.nrows(), Cells::Sparse(rows))
            }
        };
        Ok(CpuMinibatches { cpu: *self, cells, cells_per_row, loss, anchor: Anchor::default() })
    }
}

impl Minibatches<Cpu> for CpuMinibatches<'_> {
    fn set_anchor(&mut self, anchor: Anchor) -> Result<()> {
        self.anchor = anchor;
        Ok(())
    }

    fn gradient(&mut self, point: &Vec<f64>, batch: Batch, gradient: &mut Vec<f64>) -> Result<()> {
        let Anchor { centres, predictors, .. } = &self.anchor;
        let mut shift: Vec<_> =
            point.iter().zip(&self.anchor.point).map(|(x, at)| x - at).collect();
        shift[0] -= shift[1..].iter().zip(centres).map(|(x, centre)| x * centre).sum::<f64>();

        let blocks: Vec<_> = batch.blocks(predictors.len()).collect();
        let fewest = TASK_CELLS / (BLOCK * (self.cells_per_row + 1));
        let task = fewest.max(blocks.len() / MOST_TASKS + 1).next_multiple_of(TILE_BLOCKS);
        let parts: Vec<_> = (blocks.par_chunks(task))
            .map(|blocks| dispatch!(self.cpu.level, simd => self.sums(simd, &shift, blocks)))
            .collect();

        let weight = batch.stride as f64 / predictors.len() as f64;
        gradient.copy_from_slice(&self.anchor.gradient);
        for sums in parts {
            gradient[0] += weight * sums[0];
            for ((entry, sum), centre) in gradient[1..].iter_mut().zip(&sums[1..]).zip(centres) {
                *entry += weight * (sum - centre * sums[0]);
            }
        }
        Ok(())
    }
}

impl CpuMinibatches<'_> {
    /// The sums over `blocks` of each row's change of mean, and of that times each column.
    #[inline(always)]
    fn sums<S: Simd>(&self, simd: S, shift: &[f64], blocks: &[Range<usize>]) -> Vec<f64> {
        let mut sums = vec![0.0; shift.len()];
        for blocks in blocks.chunks(TILE_BLOCKS) {
            let mut tile: Tile = [[shift[0]; BLOCK]; TILE_BLOCKS];
            self.cells.multiply(blocks, &shift[1..], &mut tile);
            for (values, rows) in tile.iter_mut().zip(blocks) {
                let (predictors, means) =
                    (&self.anchor.predictors[rows.clone()], &self.anchor.means[rows.clone()]);
                values.iter_mut().zip(predictors).for_each(|(value, before)| *value += before);
                to_means(simd, self.loss, values);
                values.iter_mut().zip(means).for_each(|(value, before)| *value -= before);
                sums[0] += values[..rows.len()].iter().sum::<f64>();
            }
            self.cells.multiply_transposed(simd, blocks, &tile, &mut sums[1..]);
        }
        sums
    }
}

impl Cells<'_> {
    #[inline(always)]
    fn multiply(&self, blocks: &[Range<usize>], coefficients: &[f64], tile: &mut Tile) {
        match self {
            Self::Dense(matrix, columns) => {
                for (&column, &coefficient) in columns.iter().zip(coefficients) {
                    let column = dense_column(matrix, column);
                    let add = |values: &mut [f64; BLOCK], cells: &[f64]| {
                        for (value, x) in values.iter_mut().zip(cells) {
                            *value += coefficient * (x - column[0]);
                        }
                    };
                    for (values, rows) in tile.iter_mut().zip(blocks) {
                        // A known length lets the loop unroll.
                        match column[rows.start..].first_chunk::<BLOCK>() {
                            Some(cells) => add(values, cells),
                            None => add(values, &column[rows.clone()]),
                        }
                    }
                }
            }
            Self::Sparse(matrix) => {
                for (values, rows) in tile.iter_mut().zip(blocks) {
                    for (value, row) in values.iter_mut().zip(rows.clone()) {
                        let (places, cells) = matrix.row(row);
                        let terms = places.iter().zip(cells);
                        *value += terms.map(|(&k, x)| coefficients[k as usize] * x).sum::<f64>();
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn multiply_transposed<S: Simd>(
        &self,
        simd: S,
        blocks: &[Range<usize>],
        tile: &Tile,
        sums: &mut [f64],
    ) {
        match self {
            Self::Dense(matrix, columns) => {
                for (&column, sum) in columns.iter().zip(sums) {
                    let column = dense_column(matrix, column);
                    let mut lanes = [f64x8::splat(simd, 0.0); BLOCK / LANES];
                    for (values, rows) in tile.iter().zip(blocks) {
                        let Some(cells) = column[rows.start..].first_chunk::<BLOCK>() else {
                            let terms = column[rows.clone()].iter().zip(values);
                            *sum += terms.map(|(x, value)| (x - column[0]) * value).sum::<f64>();
                            continue;
                        };
                        let parts = cells.as_chunks().0.iter().zip(values.as_chunks().0);
                        for (lanes, (x, value)) in lanes.iter_mut().zip(parts) {
                            let x = f64x8::load_array_ref(simd, x) - column[0];
                            *lanes = x.mul_add(f64x8::load_array_ref(simd, value), *lanes);
                        }
                    }
                    *sum += ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])).reduce_sum();
                }
            }
            Self::Sparse(matrix) => {
                for (values, rows) in tile.iter().zip(blocks) {
                    for (value, row) in values.iter().zip(rows.clone()) {
                        let (places, cells) = matrix.row(row);
                        places.iter().zip(cells).for_each(|(&k, x)| sums[k as usize] += value * x);
                    }
                }
            }
        }
    }
}
