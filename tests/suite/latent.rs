//! Latent-variable models, against closed forms and quadrature.

mod general;
mod guards;
mod mixed;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;

/// A stream of standard normal numbers.
fn normals(seed: u64) -> impl FnMut() -> f64 {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    move || rng.sample(StandardNormal)
}

#[track_caller]
fn assert_refused<T>(result: spinfit::Result<T>, words: &str) {
    let Err(spinfit::Error::Input(message)) = result else { panic!("not refused: {words}") };
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
