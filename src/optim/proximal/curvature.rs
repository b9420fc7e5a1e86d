//! The largest curvature of `f`, by power iteration on differences of gradients.

use nalgebra::DVector;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::solve::check_start;
use super::{Gradient, Noise};
use crate::error::{Result, require};

const MOST_PRODUCTS: usize = 30;
/// A difference of sampled gradients counts once it is this many times their noise.
const SIGNAL_TO_NOISE: f64 = 8.0;

/// A direction with no special relation to any problem.
pub fn arbitrary_direction(dimension: usize) -> DVector<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    DVector::from_fn(dimension, |_, _| rng.random_range(-0.5..1.0))
}

/// The largest absolute eigenvalue of a symmetric map, from below, once it rises by less than the
/// share `accuracy`. `direction` is the first guess at its eigenvector, and is left as the last.
pub fn power_iteration<E>(
    direction: &mut DVector<f64>,
    accuracy: f64,
    mut product: impl FnMut(&DVector<f64>) -> Result<DVector<f64>, E>,
) -> Result<f64, E> {
    let mut largest = 0.0_f64;
    for _ in 0..MOST_PRODUCTS {
        let image = product(&direction.normalize())?;
        let (before, gain) = (largest, image.norm());
        if !gain.is_normal() {
            break;
        }
        (*direction, largest) = (image, largest.max(gain));
        if gain <= before * (1.0 + accuracy) {
            break;
        }
    }
    Ok(largest)
}

/// The largest curvature at `point`, whose gradient is known, in a metric that makes the Hessian's
/// diagonal 1.
///
/// On one minibatch it exceeds the whole sum's by what that batch's noise adds. `scale` is the size
/// of a move that matters, and `direction` is as in [`power_iteration`].
pub fn probe_anchor<E>(
    direction: &mut DVector<f64>,
    point: &[f64],
    gradient: &[f64],
    rates: &[f64],
    scale: f64,
    mut gradient_at: impl FnMut(&[f64]) -> Result<Vec<f64>, E>,
) -> Result<f64, E> {
    let [point, gradient, rates] = [point, gradient, rates].map(DVector::from_column_slice);
    // Short enough to be linear, and long enough to show in f32.
    let (roots, radius) = (rates.map(f64::sqrt), 0.01 * scale);
    let largest = power_iteration(direction, 0.03, |direction| {
        let moved = &point + direction.component_mul(&roots) * radius;
        Ok((DVector::from(gradient_at(moved.as_slice())?) - &gradient).component_mul(&roots)
            / radius)
    })?;
    Ok(largest.max(1.0))
}

/// Estimates `L`, the largest curvature of `f`, near `point`. It may be larger elsewhere.
///
/// A sampled gradient is evaluated a few dozen times with `batch` samples, at points far enough
/// apart for the differences to show above the noise. Where `f` is flat, the result is the least
/// `L` for which a step of `1 / L` stays within a thousand times the scale of `point`.
///
/// ```
/// use spinfit::optim::proximal::{estimate_lipschitz, exact};
///
/// let mut f = exact(|x, gradient| gradient.copy_from_slice(&[x[0], 7.0 * x[1]]));
/// assert!((estimate_lipschitz(&mut f, &[1.0, 1.0], 1)? - 7.0).abs() < 0.01);
/// # Ok::<(), spinfit::Error>(())
/// ```
pub fn estimate_lipschitz(f: &mut dyn Gradient, point: &[f64], batch: usize) -> Result<f64> {
    check_start(point)?;
    require!(batch > 0, "batch must be at least 1");
    let noise = f.noise();
    lipschitz(noise, point, &vec![1.0; point.len()], |at, gradient| f.estimate(at, batch, gradient))
}

/// As [`estimate_lipschitz`], in the coordinates `point / sqrt(rates)`.
pub fn lipschitz<E>(
    noise: Noise,
    point: &[f64],
    rates: &[f64],
    mut estimate: impl FnMut(&[f64], &mut [f64]) -> Result<(), E>,
) -> Result<f64, E> {
    let roots = DVector::from_column_slice(rates).map(f64::sqrt);
    let point = DVector::from_column_slice(point);
    let mut gradient_at = |shift: DVector<f64>| {
        let mut gradient = DVector::zeros(point.len());
        estimate((&point + shift.component_mul(&roots)).as_slice(), gradient.as_mut_slice())?;
        Ok(gradient.component_mul(&roots))
    };
    let here = gradient_at(DVector::zeros(point.len()))?;
    let (least_change, accuracy) = match noise {
        Noise::Exact => (0.0, 1e-4),
        _ => (SIGNAL_TO_NOISE * (gradient_at(DVector::zeros(point.len()))? - &here).norm(), 0.02),
    };

    let scale = point.component_div(&roots).amax().max(1.0);
    let mut radius = if least_change > 0.0 { 1e-3 } else { 1e-6 } * scale;
    let largest = power_iteration(&mut arbitrary_direction(point.len()), accuracy, |direction| {
        loop {
            let change = gradient_at(direction * radius)? - &here;
            if !(change.norm() < least_change && radius < scale) {
                return Ok(change / radius);
            }
            radius *= 4.0;
        }
    })?;
    let largest = largest.max(here.amax() / (1e3 * scale));
    Ok(if largest.is_normal() { largest } else { 1.0 })
}
