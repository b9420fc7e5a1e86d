//! From linear predictors to fitted means and losses, in f64.

use fearless_simd::{Simd, f64x8, prelude::*, u64x8};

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

/// Replaces each predictor by its fitted mean.
#[inline(always)]
pub fn to_means<S: Simd>(simd: S, loss: Loss, predictors: &mut [f64]) {
    #[inline(always)]
    fn logistic<S: Simd>(simd: S, lanes: &mut [f64; LANES]) {
        let (x, one) = (f64x8::load_array_ref(simd, lanes), f64x8::splat(simd, 1.0));
        let small = decay(simd, x);
        // Adding `0 * x` keeps a NaN.
        *lanes = x.mul_add(0.0, x.simd_lt(0.0).select(small, one) / (one + small)).to_array();
    }
    if loss == Loss::Logistic {
        let (whole, tail) = predictors.as_chunks_mut();
        for lanes in whole {
            logistic(simd, lanes);
        }
        let mut padded = [0.0; LANES];
        padded[..tail.len()].copy_from_slice(tail);
        logistic(simd, &mut padded);
        tail.copy_from_slice(&padded[..tail.len()]);
    }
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
