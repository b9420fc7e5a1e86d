//! Exact passes over a design, column by column, where the caller keeps it.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::Cpu;
use super::links::{LANES, to_means, total_loss};
use crate::backend::sums::{Design, Loss, entries_in};

/// The values that this many rows have of their own stay in cache while columns stream past.
const PANEL_ROWS: usize = 8192;
/// Dense columns are read this many at once, which keeps more loads in flight.
const STREAMS: usize = 4;
const TASK_COLUMNS: usize = 8 * STREAMS;

/// A linear model, evaluated on every row.
#[derive(Clone, Default)]
pub struct Fitted {
    pub predictors: Vec<f64>,
    pub means: Vec<f64>,
    /// The mean loss.
    pub loss: f64,
}

/// Means over the rows, of a column `x` less its origin, with each row's loss having slope `r` and
/// curvature `w`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    /// `r x`.
    pub slope: f64,
    /// `w x`.
    pub first: f64,
    /// `w x^2`.
    pub second: f64,
}

#[inline(always)]
pub fn dense_column(matrix: &DMatrix<f64>, column: usize) -> &[f64] {
    &matrix.as_slice()[column * matrix.nrows()..][..matrix.nrows()]
}

/// A row's slope and curvature.
#[inline(always)]
fn derivatives(loss: Loss, mean: f64, response: f64) -> [f64; 2] {
    [mean - response, if loss == Loss::Logistic { mean * (1.0 - mean) } else { 1.0 }]
}

#[inline(always)]
fn with_cell(sums: [f64; 3], [r, w]: [f64; 2], x: f64) -> [f64; 3] {
    [sums[0] + r * x, sums[1] + w * x, sums[2] + w * x * x]
}

impl Cpu {
    /// Evaluates `intercept + sum coefficient * (column - origin)`.
    pub fn fitted(
        &self,
        design: Design,
        responses: &[f64],
        loss: Loss,
        intercept: f64,
        terms: &[(usize, f64)],
    ) -> Fitted {
        let (mut predictors, mut means) =
            (vec![intercept; responses.len()], vec![0.0; responses.len()]);
        let panels = predictors.par_chunks_mut(PANEL_ROWS).zip(means.par_chunks_mut(PANEL_ROWS));
        let losses: Vec<f64> = (panels.enumerate())
            .map(|(panel, (predictors, means))| {
                let rows = panel * PANEL_ROWS..panel * PANEL_ROWS + means.len();
                dispatch!(self.level, simd => {
                    add_terms(design, terms, rows.clone(), predictors);
                    means.copy_from_slice(predictors);
                    to_means(simd, loss, means);
                    total_loss(loss, predictors, means, &responses[rows])
                })
            })
            .collect();
        Fitted { predictors, means, loss: losses.iter().sum::<f64>() / responses.len() as f64 }
    }

    /// The moments of a column of ones, and those of `columns`.
    pub fn moments(
        &self,
        design: Design,
        responses: &[f64],
        loss: Loss,
        means: &[f64],
        columns: &[usize],
    ) -> (Moments, Vec<Moments>) {
        let rows = means.iter().zip(responses).map(|(&mean, &y)| derivatives(loss, mean, y));
        let (slope, weight) = rows.clone().fold((0.0, 0.0), |sum, [r, w]| (sum.0 + r, sum.1 + w));
        let mut sums = vec![[0.0; 3]; columns.len()];
        let tasks = sums.par_chunks_mut(TASK_COLUMNS).zip(columns.par_chunks(TASK_COLUMNS));
        match design {
            Design::Dense(matrix) => {
                let (slopes, weights): (Vec<_>, Vec<_>) = rows.map(<(f64, f64)>::from).unzip();
                tasks.for_each(|(sums, columns)| {
                    dispatch!(self.level, simd => dense_sums(simd, matrix, columns, &slopes, &weights, sums));
                });
            }
            Design::Sparse(matrix) => {
                let (rows, (starts, indices, values)) =
                    (rows.collect::<Vec<_>>(), matrix.csc_data());
                tasks.for_each(|(sums, columns)| {
                    for (sums, &column) in sums.iter_mut().zip(columns) {
                        let entries = starts[column]..starts[column + 1];
                        let entries = indices[entries.clone()].iter().zip(&values[entries]);
                        *sums = entries
                            .fold([0.0; 3], |sums, (&row, &x)| with_cell(sums, rows[row], x));
                    }
                });
            }
        }
        let average = |sums: [f64; 3]| {
            let [slope, first, second] = sums.map(|sum| sum / means.len() as f64);
            Moments { slope, first, second }
        };
        (average([slope, weight, weight]), sums.into_iter().map(average).collect())
    }
}

#[inline(always)]
fn add_terms(design: Design, terms: &[(usize, f64)], rows: Range<usize>, predictors: &mut [f64]) {
    match design {
        Design::Dense(matrix) => {
            for group in terms.chunks(STREAMS) {
                let padded = |k: usize| group.get(k).copied().unwrap_or((group[0].0, 0.0));
                let streams: [_; STREAMS] = std::array::from_fn(|k| {
                    let column = dense_column(matrix, padded(k).0);
                    (&column[rows.start..][..predictors.len()], column[0], padded(k).1)
                });
                for (row, predictor) in predictors.iter_mut().enumerate() {
                    for (values, origin, coefficient) in streams {
                        *predictor += coefficient * (values[row] - origin);
                    }
                }
            }
        }
        Design::Sparse(matrix) => {
            for &(column, coefficient) in terms {
                for (row, x) in entries_in(matrix, column, &rows) {
                    predictors[row] += coefficient * x;
                }
            }
        }
    }
}

#[inline(always)]
fn dense_sums<S: Simd>(
    simd: S,
    matrix: &DMatrix<f64>,
    columns: &[usize],
    slopes: &[f64],
    weights: &[f64],
    sums: &mut [[f64; 3]],
) {
    let panels = slopes.chunks(PANEL_ROWS).zip(weights.chunks(PANEL_ROWS));
    for ((slopes, weights), first_row) in panels.zip((0..).step_by(PANEL_ROWS)) {
        let (whole_slopes, whole_weights) = (slopes.as_chunks().0, weights.as_chunks().0);
        for (group, sums) in columns.chunks(STREAMS).zip(sums.chunks_mut(STREAMS)) {
            let streams: [_; STREAMS] = std::array::from_fn(|k| {
                let column = dense_column(matrix, group[k % group.len()]);
                (column[first_row..][..slopes.len()].as_chunks::<LANES>(), column[0])
            });
            let mut lanes = [[f64x8::splat(simd, 0.0); 3]; STREAMS];
            for (index, (r, w)) in whole_slopes.iter().zip(whole_weights).enumerate() {
                let (r, w) = (f64x8::load_array_ref(simd, r), f64x8::load_array_ref(simd, w));
                for (lanes, ((values, _), origin)) in lanes.iter_mut().zip(streams) {
                    let x = f64x8::load_array_ref(simd, &values[index]) - origin;
                    let weighted = w * x;
                    *lanes = [
                        r.mul_add(x, lanes[0]),
                        lanes[1] + weighted,
                        weighted.mul_add(x, lanes[2]),
                    ];
                }
            }
            for ((sums, lanes), ((_, tail), origin)) in sums.iter_mut().zip(lanes).zip(streams) {
                for (sum, lanes) in sums.iter_mut().zip(lanes) {
                    *sum += lanes.reduce_sum();
                }
                for (row, value) in (slopes.len() - tail.len()..).zip(tail) {
                    *sums = with_cell(*sums, [slopes[row], weights[row]], value - origin);
                }
            }
        }
    }
}
