//! Tests through the public interface, in one binary so that they link once.
#[cfg(feature = "cli")]
mod cli;
mod guarantee;
mod ising;
mod latent;
mod methods;
mod proximal;
mod reading;
mod regression;
mod smooth;
