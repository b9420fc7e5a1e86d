//! How far a point is from stationary, from exact gradients or from fresh samples.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Penalty;

/// Standard errors come from this many successive groups of samples.
pub const GROUPS: usize = 64;
/// The chance that a bound fails for any coordinate.
const RISK: f64 = 0.01;
/// A probing step is long enough for rounding to blur the residual by one part in this of the
/// tolerance.
const RESOLUTION: f64 = 1024.0;

/// The largest entry of the smallest subgradient of `f + g`, which is zero at a stationary point.
///
/// If the gradient supplies curvatures, each entry is divided by the square root of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Residual {
    /// The value measured.
    pub estimate: f64,
    /// The same plus rounding and, for sampled gradients, the Monte Carlo error at 99% confidence.
    pub bound: f64,
}

/// A gradient, and how far each entry may be from the truth.
pub struct Interval {
    means: Vec<f64>,
    margins: Vec<f64>,
}

impl Interval {
    /// From one exact gradient, or from the means of [`GROUPS`] groups, one after another.
    pub fn new(groups: &[f64], dimension: usize) -> Self {
        if groups.len() == dimension {
            return Self { means: groups.to_vec(), margins: vec![0.0; dimension] };
        }
        let student = StudentsT::new(0.0, 1.0, (GROUPS - 1) as f64).expect("GROUPS exceeds 1");
        let quantile = student.inverse_cdf(1.0 - RISK / (2 * dimension) as f64);
        let (means, margins) = (0..dimension)
            .map(|k| mean_and_error(std::array::from_fn(|group| groups[group * dimension + k])))
            .map(|(mean, error)| (mean, quantile * error))
            .unzip();
        Self { means, margins }
    }

    /// The residual at `point`, through a proximal step too short to cross any kink but one at the
    /// point.
    pub fn residual(
        &self,
        point: &[f64],
        penalty: &impl Penalty,
        rates: &[f64],
        tolerance: f64,
    ) -> Residual {
        let scale = largest(point.iter().zip(rates).map(|(x, rate)| x / rate.sqrt())).max(1e-50);
        let resolved = if tolerance > 0.0 { tolerance } else { f64::EPSILON.sqrt() };
        let step = RESOLUTION * f64::EPSILON * scale / resolved;
        let steps: Vec<_> = rates.iter().map(|rate| step * rate).collect();

        let with_margins = |outwards: f64| {
            let gradient = self.means.iter().zip(&self.margins);
            let gradient = gradient.map(|(mean, margin)| mean + outwards * margin.copysign(*mean));
            let mut moved: Vec<_> =
                gradient.zip(point).zip(&steps).map(|((g, x), step)| x - step * g).collect();
            penalty.prox(&mut moved, &steps);
            let moves = moved.iter().zip(point).zip(rates);
            largest(moves.map(|((to, from), rate)| (to - from) / (step * rate.sqrt())))
        };
        let bound = largest([with_margins(1.0), with_margins(-1.0)].into_iter());
        Residual { estimate: with_margins(0.0), bound: bound + 2.0 * resolved / RESOLUTION }
    }
}

/// The largest absolute value, or NaN if any is.
fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// A slow chain correlates successive groups, which widens the error as for an autoregression.
fn mean_and_error(groups: [f64; GROUPS]) -> (f64, f64) {
    let mean = groups.iter().sum::<f64>() / GROUPS as f64;
    let squares: f64 = groups.iter().map(|group| (group - mean).powi(2)).sum();
    let lagged: f64 = groups.windows(2).map(|pair| (pair[0] - mean) * (pair[1] - mean)).sum();
    // The sample correlation falls short by about (1 + 4 r) / n.
    let sampled = if squares > 0.0 { lagged / squares } else { 0.0 };
    let correlation = (sampled + (1.0 + 4.0 * sampled) / GROUPS as f64).clamp(0.0, 0.99);
    let variance = squares / (GROUPS * (GROUPS - 1)) as f64;
    (mean, (variance * (1.0 + correlation) / (1.0 - correlation)).sqrt())
}
