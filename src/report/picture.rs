//! What the network and the heat map share, since they stand side by side.

/// The side of a picture, and the height of the legend under it, in pixels.
pub const SIDE: f64 = 560.0;
pub const LEGEND: f64 = 30.0;

/// The class that colours a coupling.
pub fn sign(coupling: f64) -> &'static str {
    if coupling > 0.0 { "positive" } else { "negative" }
}
