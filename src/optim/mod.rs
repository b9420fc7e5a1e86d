//! Optimisers that know no model.

pub mod proximal;
pub mod smooth;
pub(crate) mod watch;

pub use watch::{Progress, Stage, Status};
