//! The Ising model.

mod data;

pub use data::Data;
