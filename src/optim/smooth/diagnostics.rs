//! Checks on a gradient, on a stationary point, and on the speed of a run.

use super::descent::check_tolerance;
use super::objective::Evaluator;
use super::{Objective, Vector};
use crate::{Result, error::require};

/// An entry of a supplied gradient that finite differences contradict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mismatch {
    /// Which entry, counted from 0.
    pub index: usize,
    /// What the supplied gradient holds.
    pub given: f64,
    /// What central differences find.
    pub estimate: f64,
}

/// Lists the entries of the gradient at `point` that differ from central differences by more than
/// the error of those explains. Choose a point with no special structure.
///
/// ```
/// use spinfit::nalgebra::dvector;
/// use spinfit::optim::smooth::{Objective, check_gradient};
///
/// let slip = Objective::new(|u| u.norm_squared()).with_gradient(|u| dvector![2.0 * u[0], u[1]]);
/// let wrong = check_gradient(&slip, &dvector![0.3, 0.7])?;
/// assert_eq!((wrong.len(), wrong[0].index), (1, 1));
/// # Ok::<(), spinfit::Error>(())
/// ```
///
/// # Errors
///
/// If the objective has no gradient or one of the wrong length, or is not finite around `point`.
pub fn check_gradient(objective: &Objective, point: &Vector) -> Result<Vec<Mismatch>> {
    let evaluator = Evaluator::starting_at(objective, point)?;
    require!(
        evaluator.has_gradient(),
        "there is no gradient to check; add one with `with_gradient`"
    );
    let given = evaluator.gradient(point)?;
    let (estimate, error) = evaluator.gradient_estimate(point, evaluator.value(point));
    require!(error.sum().is_finite(), "the objective is not finite around this point; try another");
    // Both margins allow for cancellation inside the objective, which the error estimate can miss.
    let allowed = (100.0 * error).add_scalar(f64::EPSILON.sqrt() * estimate.amax());
    let agrees = |index: usize| (given[index] - estimate[index]).abs() <= allowed[index];
    Ok((0..point.len())
        .filter(|&index| !agrees(index))
        .map(|index| Mismatch { index, given: given[index], estimate: estimate[index] })
        .collect())
}

/// What the second-derivative test says of a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stationary {
    /// The Hessian is positive definite: a strict local minimum.
    Minimum,
    /// The Hessian is negative definite: a strict local maximum.
    Maximum,
    /// The Hessian has eigenvalues of both signs.
    Saddle,
    /// An eigenvalue cannot be told from zero, so higher derivatives decide, as for `u³` and `u⁴`.
    Inconclusive,
    /// The gradient exceeds the tolerance.
    NotStationary,
}

/// Classifies a point whose gradient's norm is at most `gradient_tolerance`.
///
/// An eigenvalue counts only if it clearly exceeds both the Hessian's error and the change in the
/// Hessian between here and the exact stationary point. Thus a point just beside the inflection of
/// `u³` is not taken for a minimum.
///
/// # Errors
///
/// If the point, the tolerance or a derivative is not finite, or a derivative has the wrong shape.
pub fn classify(
    objective: &Objective,
    point: &Vector,
    gradient_tolerance: f64,
) -> Result<Stationary> {
    check_tolerance("gradient_tolerance", gradient_tolerance)?;
    let evaluator = Evaluator::starting_at(objective, point)?;
    let gradient = evaluator.gradient(point)?;
    require!(gradient.norm().is_finite(), "the gradient is not finite at this point");
    if gradient.norm() > gradient_tolerance {
        return Ok(Stationary::NotStationary);
    }
    let hessian = evaluator.hessian(point)?;
    require!(hessian.norm().is_finite(), "the Hessian is not finite at this point");
    let error = evaluator.hessian_error(point, &hessian)?;

    let spectrum = hessian.clone().symmetric_eigen();
    let along_axes = spectrum.eigenvectors.tr_mul(&gradient);
    let newton_step = along_axes.zip_map(&spectrum.eigenvalues, |slope, curvature| {
        if curvature.abs() > error { -slope / curvature } else { 0.0 }
    });
    let ahead = evaluator.hessian(&(point + &spectrum.eigenvectors * newton_step))?;
    // Kantorovich's theorem needs a factor of 2, which `u³` meets exactly.
    let margin = error + 4.0 * (ahead - hessian).norm();

    let (lowest, highest) = (spectrum.eigenvalues.min(), spectrum.eigenvalues.max());
    Ok(if lowest > margin {
        Stationary::Minimum
    } else if highest < -margin {
        Stationary::Maximum
    } else if lowest < -margin && highest > margin {
        Stationary::Saddle
    } else {
        Stationary::Inconclusive
    })
}

/// Estimates the order `q` in `e[k+1] ≈ C e[k]^q` from a run's errors or gradient norms.
///
/// The sequence is cut at its first entry at or below `floor`, where rounding takes over. The
/// estimate is the least-squares slope of `log e[k+1]` on `log e[k]` over the later half of the
/// fall in `log e`, and at least three entries. It is `None` if there are fewer, or they do not
/// fall.
///
/// ```
/// use spinfit::optim::smooth::convergence_order;
///
/// let order = convergence_order(&[1e-1, 1e-2, 1e-4, 1e-8, 3e-16, 2e-16], 1e-14);
/// assert!((order.unwrap() - 2.0).abs() < 1e-9);
/// ```
pub fn convergence_order(errors: &[f64], floor: f64) -> Option<f64> {
    let logs: Vec<f64> = errors.iter().take_while(|&&e| e > floor).map(|e| e.ln()).collect();
    let halfway = logs.first()?.midpoint(*logs.last()?);
    let start = logs.iter().rposition(|&log| log > halfway)?;
    let tail = &logs[start.min(logs.len().checked_sub(3)?)..];

    let before = Vector::from_column_slice(&tail[..tail.len() - 1]);
    let centred = before.add_scalar(-before.mean());
    let slope = centred.dot(&Vector::from_column_slice(&tail[1..])) / centred.norm_squared();
    (logs.last() < logs.first() && slope.is_finite()).then_some(slope)
}
