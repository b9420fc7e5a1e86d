//! Runs the Rust in the manual as doctests. `tests/suite/manual.rs` fails if a page is left out.

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("../docs/fitting.md")]
mod fitting {}

#[doc = include_str!("../docs/latent.md")]
mod latent {}

#[doc = include_str!("../docs/proximal.md")]
mod proximal {}

#[doc = include_str!("../docs/regression.md")]
mod regression {}

#[doc = include_str!("../docs/selection.md")]
mod selection {}

#[doc = include_str!("../docs/smooth.md")]
mod smooth {}

#[doc = include_str!("../docs/using-a-model.md")]
mod using_a_model {}
