//! Minibatch gradients of a linear model on the device, in f32, with the chosen columns resident.

use std::ops::Range;

use nalgebra::DMatrix;
use nalgebra_sparse::CscMatrix;

use super::array::Array;
use super::kernel::{Bound, Kernel, shader};
use super::layout::shared_structs;
use super::{Gpu, narrow};
use crate::Result;
use crate::backend::sums::{
    Anchor, BLOCK, Batch, Design, Loss, Minibatches, SparseRows, SumKernels, entries_in,
};

const fn entry(name: &'static str, sources: &'static [&'static str]) -> Kernel {
    Kernel { entry: name, ..Kernel::new(name, sources) }
}

const fn pass(name: &'static str, sparse: bool) -> Kernel {
    Kernel { constant: Some(("SPARSE", sparse as usize)), ..entry(name, &[shader!("minibatches")]) }
}

const DEPART: Kernel = entry("depart", &[shader!("anchor")]);
const CONCLUDE: Kernel = entry("conclude", &[shader!("anchor")]);
/// For dense cells, and for sparse ones.
const PREDICT: [Kernel; 2] = [pass("predict", false), pass("predict", true)];
const CORRELATE: [Kernel; 2] = [pass("correlate", false), pass("correlate", true)];

#[cfg(test)]
pub fn kernels() -> Vec<Kernel> {
    [[DEPART, CONCLUDE], PREDICT, CORRELATE].concat()
}

/// Loop passes that a kernel spends on anything but its main loop.
const SPARE_PASSES: usize = 64;
/// Operations for each cell that an invocation visits.
const CELL_COST: usize = 16;

shared_structs! {
    #[wgsl(PREDICT[0], "Args")]
    struct PassArgs {
        rows: u32,
        columns: u32,
        offset: u32,
        stride: u32,
        logistic: u32,
    }

    #[wgsl(DEPART, "Args")]
    struct AnchorArgs {
        coordinates: u32,
        weight: f32,
    }

    #[wgsl(DEPART, "Anchor")]
    struct AnchorEntry {
        point: f32,
        gradient: f32,
        centre: f32,
    }
}

/// Whole blocks of rows whose cells fit in one binding.
struct Slab {
    rows: Range<usize>,
    predictors: Array<f32>,
    predict: Bound,
    correlate: Bound,
}

pub struct GpuMinibatches {
    gpu: Gpu,
    loss: Loss,
    rows: usize,
    /// The most cells in a row.
    width: usize,
    slabs: Vec<Slab>,
    anchor: Array<AnchorEntry>,
    shift: Array<f32>,
    sums: Array<f32>,
}

fn word(value: f64) -> u32 {
    (value as f32).to_bits()
}

fn dense_cells(matrix: &DMatrix<f64>, columns: &[usize], rows: Range<usize>) -> Vec<u32> {
    let mut cells = Vec::with_capacity(rows.len() * columns.len());
    for &column in columns {
        let column = matrix.column(column);
        cells.extend(column.as_slice()[rows.clone()].iter().map(|x| word(x - column[0])));
    }
    cells
}

fn sparse_cells(
    matrix: &CscMatrix<f64>,
    by_row: &SparseRows,
    columns: &[usize],
    rows: Range<usize>,
) -> Vec<u32> {
    let mut cells = vec![0; rows.len() + columns.len() + 2];
    for (slot, row) in rows.clone().enumerate() {
        cells[slot] = cells.len() as u32;
        let (places, values) = by_row.row(row);
        cells.extend(places.iter().zip(values).flat_map(|(&place, &x)| [place, word(x)]));
    }
    cells[rows.len()] = cells.len() as u32;
    for (slot, &column) in (rows.len() + 1..).zip(columns) {
        cells[slot] = cells.len() as u32;
        cells.extend(entries_in(matrix, column, &rows).flat_map(|(row, x)| [row as u32, word(x)]));
    }
    cells[rows.len() + columns.len() + 1] = cells.len() as u32;
    cells
}

impl GpuMinibatches {
    /// `words` is the size of what `cells` returns for a range of rows.
    fn new(
        gpu: &Gpu,
        design: Design,
        columns: usize,
        loss: Loss,
        width: usize,
        words: impl Fn(Range<usize>) -> usize,
        cells: impl Fn(Range<usize>) -> Vec<u32>,
    ) -> Result<Self> {
        let (rows, profile) = (design.shape().0, gpu.profile());
        let passes = profile.passes - SPARE_PASSES;
        if width.max(columns / DEPART.workgroup) > passes {
            return Err(gpu.context.failure(format!(
                "moves at most {passes} features of a row at once, and this fit needs {width}; use the CPU"
            )));
        }
        let fits = |rows: Range<usize>| {
            rows.len() <= passes * DEPART.workgroup
                && 4 * words(rows.clone()).max(rows.len()) <= profile.array_bytes
        };
        let (shift, sums) = (gpu.zeros(columns + 1)?, gpu.zeros(columns + 1)?);
        let kind = usize::from(matches!(design, Design::Sparse(_)));

        let (mut slabs, mut start) = (Vec::new(), 0);
        while start < rows {
            let mut end = rows.min(start + BLOCK);
            while end < rows && fits(start..rows.min(end + BLOCK)) {
                end = rows.min(end + BLOCK);
            }
            let cells = gpu.array(&cells(start..end))?;
            let (predictors, changes) = (gpu.zeros(end - start)?, gpu.zeros::<f32>(end - start)?);
            let bind =
                |kernel| gpu.bind(kernel, &[&cells, &predictors, &shift], &[&changes, &sums]);
            let (predict, correlate) = (bind(&PREDICT[kind])?, bind(&CORRELATE[kind])?);
            slabs.push(Slab { rows: start..end, predictors, predict, correlate });
            start = end;
        }
        let anchor = gpu.zeros(columns + 1)?;
        Ok(Self { gpu: gpu.clone(), loss, rows, width, slabs, anchor, shift, sums })
    }
}

impl SumKernels for Gpu {
    type Minibatches<'a> = GpuMinibatches;

    fn minibatches(&self, design: Design, columns: &[usize], loss: Loss) -> Result<GpuMinibatches> {
        let count = columns.len();
        match design {
            Design::Dense(matrix) => {
                let cells = |rows| dense_cells(matrix, columns, rows);
                GpuMinibatches::new(
                    self,
                    design,
                    count,
                    loss,
                    count,
                    |rows| rows.len() * count,
                    cells,
                )
            }
            Design::Sparse(matrix) => {
                let by_row = SparseRows::new(matrix, columns);
                let starts = &by_row.starts;
                let width = starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0);
                let words = |rows: Range<usize>| {
                    rows.len() + count + 2 + 4 * (starts[rows.end] - starts[rows.start])
                };
                let cells = |rows| sparse_cells(matrix, &by_row, columns, rows);
                GpuMinibatches::new(self, design, count, loss, width, words, cells)
            }
        }
    }
}

impl Minibatches<Gpu> for GpuMinibatches {
    fn set_anchor(&mut self, anchor: Anchor) -> Result<()> {
        let centres = [0.0].iter().chain(&anchor.centres);
        let entries: Vec<_> = (anchor.point.iter().zip(&anchor.gradient).zip(centres))
            .map(|((&point, &gradient), &centre)| AnchorEntry {
                point: point as f32,
                gradient: gradient as f32,
                centre: centre as f32,
            })
            .collect();
        self.gpu.write(&self.anchor, &entries)?;
        self.slabs.iter().try_for_each(|slab| {
            self.gpu.write(&slab.predictors, &narrow(&anchor.predictors[slab.rows.clone()]))
        })
    }

    fn gradient(
        &mut self,
        point: &Array<f32>,
        batch: Batch,
        gradient: &mut Array<f32>,
    ) -> Result<()> {
        let (coordinates, workgroup) = (self.anchor.len(), DEPART.workgroup);
        let weight = (batch.stride as f64 / self.rows as f64) as f32;
        let ends = AnchorArgs { coordinates: coordinates as u32, weight };
        let bind = |kernel| {
            self.gpu.bind(kernel, &[&self.anchor, point], &[&self.shift, &self.sums, gradient])
        };

        bind(&DEPART)?.dispatch(&ends, workgroup, CELL_COST * coordinates.div_ceil(workgroup))?;
        for Slab { rows, predict, correlate, .. } in &self.slabs {
            let offset =
                (batch.offset + batch.stride - rows.start / BLOCK % batch.stride) % batch.stride;
            let items = BLOCK * Batch { offset, ..batch }.blocks(rows.len()).count();
            if items > 0 {
                let args = PassArgs {
                    rows: rows.len() as u32,
                    columns: coordinates as u32 - 1,
                    offset: offset as u32,
                    stride: batch.stride as u32,
                    logistic: (self.loss == Loss::Logistic).into(),
                };
                predict.dispatch(&args, items, CELL_COST * (self.width + 8))?;
                correlate.dispatch(
                    &args,
                    coordinates * workgroup,
                    CELL_COST * (rows.len() / workgroup + 8),
                )?;
            }
        }
        bind(&CONCLUDE)?.dispatch(&ends, coordinates, CELL_COST)
    }
}
