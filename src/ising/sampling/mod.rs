//! Markov chains for an Ising model, and the checks that they can be believed.

mod annealing;
mod basins;
mod burn_in;
mod clusters;
mod draw;
mod ensemble;
mod memory;
mod sampler;
mod weighing;

pub(super) use annealing::{ANNEALING_STEPS, Bridge};
pub(super) use basins::Basins;
pub(super) use burn_in::{BurnIn, extreme_starts};
pub(super) use clusters::slow_clusters;
pub use draw::{Mixing, Sample, SampleSettings};
pub(super) use ensemble::Ensemble;
pub(super) use sampler::{Sampler, Snapshots};
pub(super) use weighing::{Weight, weigh};
