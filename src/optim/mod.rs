//! Optimisers that know no model.

pub mod smooth;
