//! The kernels' contract, checked against scalar oracles on every back end.

/// Makes a module of tests from a function that is generic over the back end: one test for all the
/// CPU's levels of vector instructions, and one for each way of setting up the GPU.
macro_rules! on_every_backend {
    ($($check:ident),+ $(,)?) => {$(
        mod $check {
            #[test]
            fn cpu() -> crate::Result<()> {
                crate::backend::cpu::Cpu::every_level().iter().try_for_each(super::$check)
            }

            on_every_backend!(@gpu $check: native, webgpu_defaults, cramped_wide, cramped_resident);
        }
    )+};
    (@gpu $check:ident: $($setup:ident),+) => {$(
        #[test]
        #[cfg(feature = "gpu")]
        fn $setup() -> crate::Result<()> {
            use crate::backend::gpu::tests;
            tests::validated(tests::$setup(), super::$check)
        }
    )+};
}

mod counting;
mod minibatches;
mod regressions;
mod sampling;
mod step;

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use super::bits::BitMatrix;
use super::ising::{Features, pairs_of};

fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

fn uniform(count: usize, bound: f64, rng: &mut Rng) -> Vec<f64> {
    (0..count).map(|_| rng.random_range(-bound..bound)).collect()
}

fn spin(bits: &BitMatrix, row: usize, site: usize) -> f64 {
    if bits.get(row, site) { 1.0 } else { -1.0 }
}

/// The value of a feature in a row.
fn feature(features: &Features, index: usize, bits: &BitMatrix, row: usize) -> f64 {
    let centred = |site: usize| spin(bits, row, site) - features.centres[site];
    match index.checked_sub(features.sites()) {
        None => centred(index),
        Some(pair) => features.pairs[pair].iter().map(|&site| centred(site as usize)).product(),
    }
}

/// The mean of independent values, and its standard error.
fn mean_and_error(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (count * (count - 1.0))).sqrt())
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let allowed = tolerance * (1.0 + expected.abs());
        assert!((actual - expected).abs() <= allowed, "entry {index} is {actual}, not {expected}");
    }
}
