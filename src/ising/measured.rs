//! A number with its Monte Carlo error.

use std::fmt;
use std::ops::Add;

/// A number, and the standard error that sampling left in it.
///
/// It is displayed to the digits that the error warrants, as in `731.42 ± 0.03`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Measured {
    /// The estimate.
    pub value: f64,
    /// One standard error, or 0 if the value was computed exactly.
    pub error: f64,
}

impl Measured {
    pub(super) fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    /// The mean of two or more independent values.
    pub(super) fn mean_of(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let value = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|each| (each - value).powi(2)).sum();
        Self { value, error: (squares / (count * (count - 1.0))).sqrt() }
    }

    /// With a further, independent error.
    pub(super) fn blurred(self, error: f64) -> Self {
        self + Self { value: 0.0, error }
    }
}

/// The sum of independent estimates.
impl Add for Measured {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, error: self.error.hypot(other.error) }
    }
}

impl fmt::Display for Measured {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { value, error } = self;
        if *error == 0.0 {
            return write!(formatter, "{value:.6} (exact)");
        }
        let digits = (1.0 - error.log10().floor()).clamp(0.0, 6.0) as usize;
        write!(formatter, "{value:.digits$} ± {error:.digits$}")
    }
}
