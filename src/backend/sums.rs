//! The kernel that a finite sum needs from a back end: gradients of a linear model's loss, on
//! minibatches.
//!
//! A vector holds the intercept, and then one coefficient for each chosen column.

use std::ops::Range;

use nalgebra::DMatrix;
use nalgebra_sparse::CscMatrix;

use super::space::Space;
use crate::Result;

/// Batches are made of blocks of this many consecutive rows, which columns store together.
pub const BLOCK: usize = 32;

/// What a row with response `y` and linear predictor `eta` costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// `log(1 + exp(eta)) - y eta`, with `y` from 0 to 1.
    Logistic,
    /// `(y - eta)^2 / 2`.
    Squares,
}

/// The features, one row an observation.
#[derive(Clone, Copy, Debug)]
pub enum Design<'a> {
    Dense(&'a DMatrix<f64>),
    Sparse(&'a CscMatrix<f64>),
}

impl Design<'_> {
    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Dense(matrix) => matrix.shape(),
            Self::Sparse(matrix) => (matrix.nrows(), matrix.ncols()),
        }
    }

    /// What every kernel subtracts from a column's values, so that a large mean costs no precision.
    pub fn origin(&self, column: usize) -> f64 {
        match self {
            Self::Dense(matrix) => matrix[(0, column)],
            Self::Sparse(_) => 0.0,
        }
    }
}

/// A sparse column's entries in `rows`, each with its row counted from their start.
pub fn entries_in<'a>(
    matrix: &'a CscMatrix<f64>,
    column: usize,
    rows: &Range<usize>,
) -> impl Iterator<Item = (usize, f64)> + use<'a> {
    let ((starts, indices, values), start) = (matrix.csc_data(), rows.start);
    let own = &indices[starts[column]..starts[column + 1]];
    let [first, last] =
        [start, rows.end].map(|end| starts[column] + own.partition_point(|&row| row < end));
    indices[first..last].iter().zip(&values[first..last]).map(move |(row, &x)| (row - start, x))
}

/// Some columns of a sparse matrix, row by row.
pub struct SparseRows {
    /// Where each row's entries start, and where the last ends.
    pub starts: Vec<usize>,
    /// Each entry's place in the list of columns.
    pub places: Vec<u32>,
    pub values: Vec<f64>,
}

impl SparseRows {
    pub fn new(matrix: &CscMatrix<f64>, columns: &[usize]) -> Self {
        // Row `r` is counted at `r + 2`, so that filling it leaves its end at `r + 1`.
        let mut starts = vec![0; matrix.nrows() + 2];
        for &column in columns {
            matrix.col(column).row_indices().iter().for_each(|row| starts[row + 2] += 1);
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let (mut places, mut values) = (vec![0; total], vec![0.0; total]);
        for (&column, place) in columns.iter().zip(0..) {
            let column = matrix.col(column);
            for (row, &value) in column.row_indices().iter().zip(column.values()) {
                let next = &mut starts[row + 1];
                (places[*next], values[*next]) = (place, value);
                *next += 1;
            }
        }
        starts.pop();
        Self { starts, places, values }
    }

    pub fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let entries = self.starts[row]..self.starts[row + 1];
        (&self.places[entries.clone()], &self.values[entries])
    }
}

/// Every `stride`-th block, from block `offset`. A uniform offset below the stride gives no bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch {
    pub offset: usize,
    pub stride: usize,
}

impl Batch {
    pub const WHOLE: Self = Self { offset: 0, stride: 1 };

    /// Its blocks in a table of `rows` rows.
    pub fn blocks(self, rows: usize) -> impl Iterator<Item = Range<usize>> {
        let starts = (self.offset * BLOCK..rows).step_by(self.stride * BLOCK);
        starts.map(move |start| start..rows.min(start + BLOCK))
    }
}

/// A point whose exact gradient is known. Minibatches estimate only the change from there.
#[derive(Clone, Debug, Default)]
pub struct Anchor {
    pub point: Vec<f64>,
    pub gradient: Vec<f64>,
    /// A chosen column's feature is its value, less its origin, less this.
    pub centres: Vec<f64>,
    /// Each row's linear predictor.
    pub predictors: Vec<f64>,
    /// Each row's fitted mean.
    pub means: Vec<f64>,
}

pub trait SumKernels: Space {
    type Minibatches<'a>: Minibatches<Self> + Send;

    /// Makes `columns` of `design` resident.
    fn minibatches<'a>(
        &self,
        design: Design<'a>,
        columns: &[usize],
        loss: Loss,
    ) -> Result<Self::Minibatches<'a>>;
}

pub trait Minibatches<K: SumKernels> {
    fn set_anchor(&mut self, anchor: Anchor) -> Result<()>;

    /// Writes the anchor's gradient, plus the batch's estimate of its change from the anchor to
    /// `point`.
    fn gradient(&mut self, point: &K::Vector, batch: Batch, gradient: &mut K::Vector)
    -> Result<()>;
}
