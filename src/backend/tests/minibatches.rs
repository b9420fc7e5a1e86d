//! Minibatch gradients of linear models, against their definition applied to one row at a time.

use nalgebra::DMatrix;
use nalgebra_sparse::CscMatrix;
use rand::RngExt;

use super::{assert_close, rng, uniform};
use crate::Result;
use crate::backend::sums::{Anchor, BLOCK, Batch, Design, Loss, Minibatches, SumKernels};

on_every_backend!(minibatches_follow_their_definition);

fn minibatches_follow_their_definition(kernels: &impl SumKernels) -> Result<()> {
    let rng = &mut rng(1);
    for (rows, chosen) in [(1, 1), (31, 0), (77, 5), (3001, 23)] {
        let dense = DMatrix::from_fn(rows, 2 * chosen + 1, |_, _| {
            if rng.random_bool(0.6) { 0.0 } else { rng.random_range(-1.0..2.0) }
        });
        let sparse = CscMatrix::from(&dense);
        let columns: Vec<_> = (0..chosen).map(|k| 2 * k + 1).collect();
        for design in [Design::Dense(&dense), Design::Sparse(&sparse)] {
            for loss in [Loss::Logistic, Loss::Squares] {
                let mean = |eta: f64| {
                    if loss == Loss::Logistic { 1.0 / (1.0 + (-eta).exp()) } else { eta }
                };
                let mut predictors = uniform(rows, 4.0, rng);
                predictors[rows / 2] = 900.0;
                let anchor = Anchor {
                    point: uniform(chosen + 1, 0.5, rng),
                    gradient: uniform(chosen + 1, 0.1, rng),
                    centres: uniform(chosen, 1.0, rng),
                    means: predictors.iter().map(|&eta| mean(eta)).collect(),
                    predictors,
                };
                let feature = |row: usize, k: usize| match k.checked_sub(1) {
                    None => 1.0,
                    Some(k) => {
                        dense[(row, columns[k])] - design.origin(columns[k]) - anchor.centres[k]
                    }
                };
                let mut minibatches = kernels.minibatches(design, &columns, loss)?;
                minibatches.set_anchor(anchor.clone())?;

                for (offset, stride) in [(0, 1), (2, 3), (5, 7)] {
                    let point = uniform(chosen + 1, 0.5, rng);
                    let mut expected = anchor.gradient.clone();
                    for row in (0..rows).filter(|row| row / BLOCK % stride == offset) {
                        let shift: f64 = (0..=chosen)
                            .map(|k| (point[k] - anchor.point[k]) * feature(row, k))
                            .sum();
                        let change = mean(anchor.predictors[row] + shift) - anchor.means[row];
                        for (k, entry) in expected.iter_mut().enumerate() {
                            *entry += change * feature(row, k) * stride as f64 / rows as f64;
                        }
                    }
                    let (point, mut gradient) = (kernels.upload(&point)?, kernels.upload(&point)?);
                    minibatches.gradient(&point, Batch { offset, stride }, &mut gradient)?;
                    assert_close(&kernels.download(&gradient)?, &expected, 1e-5);
                }
            }
        }
    }
    Ok(())
}
