//! The user's function, with central differences for the derivatives that it lacks.

use std::cell::Cell;

use super::{Matrix, Vector};
use crate::{Result, error::require};

/// About epsilon^(1/3), which balances truncation and rounding in one central difference.
const SINGLE_SPACING: f64 = 6e-6;
/// About epsilon^(1/4), which does the same in a difference of differences.
const NESTED_SPACING: f64 = 1.2e-4;

type Function<'a, T> = Box<dyn Fn(&Vector) -> T + 'a>;

/// A smooth function to minimise, with whichever derivatives are known.
///
/// The value may be NaN or infinite outside the function's domain: steps stop short of it.
///
/// ```
/// use spinfit::nalgebra::DMatrix;
/// use spinfit::optim::smooth::Objective;
///
/// let bowl = Objective::new(|u| u.map(f64::cosh).sum())
///     .with_gradient(|u| u.map(f64::sinh))
///     .with_hessian(|u| DMatrix::from_diagonal(&u.map(f64::cosh)));
/// ```
pub struct Objective<'a> {
    value: Function<'a, f64>,
    gradient: Option<Function<'a, Vector>>,
    hessian: Option<Function<'a, Matrix>>,
}

impl<'a> Objective<'a> {
    /// A function known by its values alone.
    pub fn new(value: impl Fn(&Vector) -> f64 + 'a) -> Self {
        Self { value: Box::new(value), gradient: None, hessian: None }
    }

    /// Supplies the gradient, which otherwise costs `2m` values in dimension `m`.
    #[must_use]
    pub fn with_gradient(self, gradient: impl Fn(&Vector) -> Vector + 'a) -> Self {
        Self { gradient: Some(Box::new(gradient)), ..self }
    }

    /// Supplies the symmetric Hessian, which otherwise costs `2m` gradients in dimension `m`.
    #[must_use]
    pub fn with_hessian(self, hessian: impl Fn(&Vector) -> Matrix + 'a) -> Self {
        Self { hessian: Some(Box::new(hessian)), ..self }
    }
}

/// Calls to each of an [`Objective`]'s closures, including those made for finite differences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Evaluations {
    /// Calls for the value.
    pub values: usize,
    /// Calls for the gradient.
    pub gradients: usize,
    /// Calls for the Hessian.
    pub hessians: usize,
}

/// A point with the value and gradient there.
pub(super) struct Iterate {
    pub point: Vector,
    pub value: f64,
    pub gradient: Vector,
}

/// Evaluates an objective for one run, counting the calls and checking the shapes returned.
pub(super) struct Evaluator<'a> {
    objective: &'a Objective<'a>,
    calls: Cell<Evaluations>,
}

impl<'a> Evaluator<'a> {
    /// Checks the first point at which the objective will be evaluated.
    pub fn starting_at(objective: &'a Objective<'a>, point: &Vector) -> Result<Self> {
        require!(!point.is_empty(), "the point is empty; give it at least one coordinate");
        require!(
            point.iter().all(|coordinate| coordinate.is_finite()),
            "the point has a NaN or infinite coordinate; give finite numbers"
        );
        Ok(Self { objective, calls: Cell::default() })
    }

    pub fn calls(&self) -> Evaluations {
        self.calls.get()
    }

    pub fn has_gradient(&self) -> bool {
        self.objective.gradient.is_some()
    }

    pub fn iterate(&self, point: Vector, value: f64) -> Result<Iterate> {
        Ok(Iterate { gradient: self.gradient(&point)?, point, value })
    }

    pub fn value(&self, point: &Vector) -> f64 {
        self.calls.update(|calls| Evaluations { values: calls.values + 1, ..calls });
        (self.objective.value)(point)
    }

    pub fn gradient(&self, point: &Vector) -> Result<Vector> {
        let Some(gradient) = &self.objective.gradient else {
            return Ok(self.differenced_gradient(point, SINGLE_SPACING));
        };
        self.calls.update(|calls| Evaluations { gradients: calls.gradients + 1, ..calls });
        let gradient = gradient(point);
        let (returned, needed) = (gradient.len(), point.len());
        require!(returned == needed, "the gradient has {returned} entries; it must have {needed}");
        Ok(gradient)
    }

    pub fn hessian(&self, point: &Vector) -> Result<Matrix> {
        let Some(hessian) = &self.objective.hessian else {
            return self.differenced_hessian(point, 1.0);
        };
        self.calls.update(|calls| Evaluations { hessians: calls.hessians + 1, ..calls });
        let hessian = hessian(point);
        let ((rows, columns), m) = (hessian.shape(), point.len());
        require!(
            (rows, columns) == (m, m),
            "the Hessian is {rows} x {columns}; it must be {m} x {m}"
        );
        Ok(hessian)
    }

    /// The gradient by differences, whether or not one was given, and each entry's likely error.
    pub fn gradient_estimate(&self, point: &Vector, value: f64) -> (Vector, Vector) {
        let estimate = self.differenced_gradient(point, SINGLE_SPACING);
        // Truncation error is quadratic in the spacing, so doubling that adds three times as much.
        let coarse = self.differenced_gradient(point, 2.0 * SINGLE_SPACING);
        let truncation = (coarse - &estimate).abs() / 3.0;
        let rounding = point.map(|u| f64::EPSILON * value.abs() / offset(u, 2.0 * SINGLE_SPACING));
        (estimate, truncation + rounding)
    }

    /// A generous estimate of the norm of the error in `hessian`, as computed at `point`.
    pub fn hessian_error(&self, point: &Vector, hessian: &Matrix) -> Result<f64> {
        if self.objective.hessian.is_some() {
            return Ok(8.0 * f64::EPSILON * point.len() as f64 * hessian.norm());
        }
        let truncation = (self.differenced_hessian(point, 2.0)? - hessian).norm();
        let mut rounding = f64::EPSILON.sqrt() * hessian.norm();
        if !self.has_gradient() {
            let amplification = point.map(|u| offset(u, NESTED_SPACING).recip()).norm_squared();
            rounding += f64::EPSILON * self.value(point).abs() * amplification;
        }
        Ok(truncation + rounding)
    }

    fn differenced_gradient(&self, point: &Vector, spacing: f64) -> Vector {
        differences(|u| self.value(u), point.clone(), spacing)
    }

    /// Differences the gradient, at `stretch` times the best spacing.
    fn differenced_hessian(&self, point: &Vector, stretch: f64) -> Result<Matrix> {
        let spacing = stretch * if self.has_gradient() { SINGLE_SPACING } else { NESTED_SPACING };
        let gradient = |u: &Vector| {
            if self.has_gradient() {
                self.gradient(u)
            } else {
                Ok(self.differenced_gradient(u, spacing))
            }
        };
        let mut probe = point.clone();
        let mut hessian = Matrix::zeros(point.len(), point.len());
        for axis in 0..point.len() {
            let (ahead, behind, width) = straddle(&mut probe, axis, spacing, gradient);
            hessian.set_column(axis, &((ahead? - behind?) / width));
        }
        Ok(hessian.symmetric_part())
    }
}

/// The gradient of a function known by its values.
pub(crate) fn central_differences(value: impl Fn(&[f64]) -> f64, point: &[f64]) -> Vector {
    differences(|u| value(u.as_slice()), Vector::from_column_slice(point), SINGLE_SPACING)
}

fn differences(value: impl Fn(&Vector) -> f64, mut probe: Vector, spacing: f64) -> Vector {
    Vector::from_fn(probe.len(), |axis, _| {
        let (ahead, behind, width) = straddle(&mut probe, axis, spacing, &value);
        (ahead - behind) / width
    })
}

/// How far a difference moves a coordinate: relative to it when it is large, absolute near zero.
fn offset(coordinate: f64, spacing: f64) -> f64 {
    spacing * coordinate.abs().max(1.0)
}

/// Evaluates ahead of and behind `point` on one axis, and gives the distance between, as rounded.
fn straddle<T>(
    point: &mut Vector,
    axis: usize,
    spacing: f64,
    function: impl Fn(&Vector) -> T,
) -> (T, T, f64) {
    let centre = point[axis];
    let (high, low) = (centre + offset(centre, spacing), centre - offset(centre, spacing));
    let [ahead, behind] = [high, low].map(|coordinate| {
        point[axis] = coordinate;
        function(point)
    });
    point[axis] = centre;
    (ahead, behind, high - low)
}
