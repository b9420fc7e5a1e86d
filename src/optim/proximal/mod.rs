//! Proximal gradient methods for `f + g`, where the gradient of `f` may only be estimated.

mod adaptive;
mod driver;

pub(crate) use adaptive::Adaptive;
pub(crate) use driver::{Problem, Round, Shortfall, Verdict, drive};
