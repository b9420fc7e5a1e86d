//! The Ising model: fit it to a binary table by penalised maximum likelihood, and sample from it.
//!
//! With spins `s` in {-1, +1}, a [`Model`] gives each row the probability
//! `exp(sum h_i s_i + sum_{i<j} J_ij s_i s_j) / Z`. [`fit`] minimises the data's mean negative
//! log-likelihood plus `lambda * sum |J_ij|`, and returns a [`Certificate`] of how close it came.
//! By default it also chooses `lambda`, prunes the graph, and refits it without the penalty.
//!
//! ```
//! use spinfit::ising::{self, FitSettings, Model, SampleSettings};
//!
//! let truth = Model::planted(30, 1)?;
//! let data = truth.sample(4000, &SampleSettings::default())?.data;
//! let fit = ising::fit(&data, &FitSettings::default())?;
//! assert!(fit.converged());
//! assert!(fit.model.recovery_of(&truth).recall > 0.9);
//! # Ok::<(), spinfit::Error>(())
//! ```

mod bootstrap;
pub(crate) mod centred;
mod checks;
mod conditional;
mod data;
mod enumerate;
mod fit;
mod matching;
mod measured;
mod model;
mod parallel;
mod planted;
mod predict;
mod sampling;
mod score;
mod selection;

pub(crate) use bootstrap::strengths;
pub use bootstrap::{Bootstrap, BootstrapSettings, Resample, Spread, Stability, bootstrap};
pub use checks::{ActiveCount, Checks, Comparison};
pub use data::{Data, Legend};
pub use fit::{
    Certificate, Fit, FitSettings, Method, Obstacle, RoundRecord, WarmStart, fit, fit_saving,
    fit_with,
};
pub use measured::Measured;
pub use model::{Edge, Model};
pub use planted::Recovery;
pub use predict::{Conditionals, Prediction};
pub use sampling::{Mixing, Sample, SampleSettings};
pub use score::{RowScore, Scores};
pub use selection::{Criterion, CrossValidation, Fold, LambdaPath, PathPoint};

/// The host's generator, from which every stream of a run is seeded.
pub(crate) type Rng = rand::rngs::Xoshiro256PlusPlus;

/// The generator for one of a run's independent units of work, such as a fold or a resample.
fn unit_rng(seed: u64, unit: usize) -> Rng {
    use rand::{RngExt, SeedableRng};
    Rng::seed_from_u64(Rng::seed_from_u64(seed).random::<u64>().wrapping_add(unit as u64))
}
