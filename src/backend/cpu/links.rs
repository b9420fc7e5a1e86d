//! From linear predictors to means, probabilities and losses, in f64.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*, u64x8};

use super::Cpu;
use crate::backend::sums::Loss;

pub const LANES: usize = 8;

/// `exp(-|x|)`, to rounding, and never below 1e-304.
#[inline(always)]
fn decay<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    /// Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    const DEGREE: usize = 12;
    let x = (-x.abs()).max(-700.0);
    let rounded = x.mul_add(std::f64::consts::LOG2_E, ROUNDER);
    let rest = (rounded - ROUNDER).mul_add(-std::f64::consts::LN_2, x);

    let mut coefficient = 1.0 / (1..=DEGREE).product::<usize>() as f64;
    let mut series = f64x8::splat(simd, coefficient);
    for power in (1..=DEGREE).rev() {
        coefficient *= power as f64;
        series = series.mul_add(rest, coefficient);
    }
    (series.bitcast::<u64x8<S>>() + (rounded.bitcast::<u64x8<S>>() << 52)).bitcast()
}

/// Replaces each value by `function` of it.
#[inline(always)]
fn apply<S: Simd>(simd: S, values: &mut [f64], function: impl Fn(S, f64x8<S>) -> f64x8<S>) {
    let (whole, tail) = values.as_chunks_mut();
    for lanes in whole {
        *lanes = function(simd, f64x8::load_array_ref(simd, lanes)).to_array();
    }
    let mut padded = [0.0; LANES];
    padded[..tail.len()].copy_from_slice(tail);
    tail.copy_from_slice(&function(simd, f64x8::load_array(simd, padded)).as_slice()[..tail.len()]);
}

/// Replaces each predictor by its fitted mean.
#[inline(always)]
pub fn to_means<S: Simd>(simd: S, loss: Loss, predictors: &mut [f64]) {
    #[inline(always)]
    fn logistic<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
        let (small, one) = (decay(simd, x), f64x8::splat(simd, 1.0));
        // Adding `0 * x` keeps a NaN.
        x.mul_add(0.0, x.simd_lt(0.0).select(small, one) / (one + small))
    }
    if loss == Loss::Logistic {
        apply(
            simd,
            predictors,
            #[inline(always)]
            |simd, x| logistic(simd, x),
        );
    }
}

impl Cpu {
    /// Turns finite log odds into probabilities.
    pub fn logistic(&self, values: &mut [f64]) {
        dispatch!(self.level, simd => to_means(simd, Loss::Logistic, values));
    }

    /// Turns log weights into probabilities, and returns the logarithm of the weights' sum. No weight
    /// counts for less than 1e-304 of the largest.
    pub fn softmax(&self, values: &mut [f64]) -> f64 {
        dispatch!(self.level, simd => softmax(simd, values))
    }
}

#[inline(always)]
fn softmax<S: Simd>(simd: S, values: &mut [f64]) -> f64 {
    let (whole, tail) = values.as_chunks();
    let mut largest = f64x8::splat(simd, tail.iter().copied().fold(f64::MIN, f64::max));
    for lanes in whole {
        largest = largest.max(f64x8::load_array_ref(simd, lanes));
    }
    let largest = largest.reduce_max();
    apply(
        simd,
        values,
        #[inline(always)]
        |simd, x| decay(simd, x - largest),
    );

    let (whole, tail) = values.as_chunks();
    let mut totals = f64x8::splat(simd, 0.0);
    for lanes in whole {
        totals += f64x8::load_array_ref(simd, lanes);
    }
    let total = totals.reduce_sum() + tail.iter().sum::<f64>();
    let scale = total.recip();
    values.iter_mut().for_each(|value| *value *= scale);
    largest + total.ln()
}

/// The summed loss of some rows.
pub fn total_loss(loss: Loss, predictors: &[f64], means: &[f64], responses: &[f64]) -> f64 {
    /// This many factors, each at least 1/2, share one logarithm without underflow.
    const FACTORS: usize = 512;
    let rows = predictors.iter().zip(responses);
    match loss {
        Loss::Squares => rows.map(|(eta, y)| (eta - y).powi(2) / 2.0).sum(),
        Loss::Logistic => {
            let likelier = |means: &[f64]| means.iter().map(|p| p.max(1.0 - p)).product::<f64>();
            rows.map(|(eta, y)| eta.max(0.0) - y * eta).sum::<f64>()
                - means.chunks(FACTORS).map(|means| likelier(means).ln()).sum::<f64>()
        }
    }
}
