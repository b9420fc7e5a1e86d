//! Tests through the public interface, in one binary so that they link once.
#[cfg(feature = "cli")]
mod cli;
mod exports;
mod guarantee;
mod ising;
mod latent;
#[cfg(all(feature = "cli", unix))]
mod manual;
mod methods;
mod model_file;
mod proximal;
mod reading;
mod regression;
mod report;
mod smooth;
