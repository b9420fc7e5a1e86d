//! Optimisers that know no model.

pub(crate) mod proximal;
pub mod smooth;
pub(crate) mod watch;

pub use watch::{Progress, Stage, Status};
