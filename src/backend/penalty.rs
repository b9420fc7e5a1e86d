//! Penalties, known to the solver through their proximal maps.

use std::ops::Range;

use crate::error::{Result, require};

/// A convex penalty `g`.
///
/// ```
/// use spinfit::optim::proximal::Penalty;
///
/// /// Charges for positive values only.
/// struct Hinge(f64);
///
/// impl Penalty for Hinge {
///     fn prox(&self, point: &mut [f64], steps: &[f64]) {
///         for (x, step) in point.iter_mut().zip(steps) {
///             *x -= x.clamp(0.0, step * self.0);
///         }
///     }
/// }
/// ```
pub trait Penalty {
    /// Replaces `point` by the `x` that minimises `g(x) + sum (x[k] - point[k])^2 / (2 steps[k])`,
    /// to rounding.
    ///
    /// The steps are positive. They are all equal unless the gradient supplies
    /// [`curvatures`](crate::optim::proximal::Gradient::curvatures).
    fn prox(&self, point: &mut [f64], steps: &[f64]);

    /// Refuses a penalty that is invalid, or does not suit points with `dimension` coordinates.
    fn check(&self, dimension: usize) -> Result<()> {
        let _ = dimension;
        Ok(())
    }
}

/// `sum l1[k] |x[k]| + ridge[k] x[k]^2 / 2`, inside a box if one is given.
///
/// ```
/// use spinfit::optim::proximal::Separable;
///
/// // A nonnegative lasso on all but the first of four coordinates.
/// let penalty = Separable::l1(4, 0.5).within(0.0, f64::INFINITY).except(0..1);
/// assert_eq!(penalty.value(&[-9.0, 1.0, 0.0, 2.0]), 1.5);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Separable {
    pub(crate) l1: Vec<f64>,
    pub(crate) ridge: Vec<f64>,
    /// The least and the greatest value of each coordinate. Empty if there is no box.
    pub(crate) bounds: Vec<[f64; 2]>,
}

pub(crate) const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

impl Separable {
    /// No penalty.
    pub fn none(dimension: usize) -> Self {
        Self::l1(dimension, 0.0)
    }

    /// `lambda |x|_1`.
    pub fn l1(dimension: usize, lambda: f64) -> Self {
        Self::weighted_l1(vec![lambda; dimension])
    }

    /// `sum weights[k] |x[k]|`.
    pub fn weighted_l1(weights: Vec<f64>) -> Self {
        let ridge = vec![0.0; weights.len()];
        Self::weighted(weights, ridge)
    }

    /// `lambda (alpha |x|_1 + (1 - alpha) |x|^2 / 2)`, with `alpha` from 0 to 1.
    pub fn elastic_net(dimension: usize, lambda: f64, alpha: f64) -> Self {
        Self::weighted(vec![lambda * alpha; dimension], vec![lambda * (1.0 - alpha); dimension])
    }

    /// `sum l1[k] |x[k]| + ridge[k] x[k]^2 / 2`.
    pub fn weighted(l1: Vec<f64>, ridge: Vec<f64>) -> Self {
        Self { l1, ridge, bounds: Vec::new() }
    }

    /// Keeps every coordinate from `lower` to `upper`. Either may be infinite.
    pub fn within(self, lower: f64, upper: f64) -> Self {
        let bounds = vec![[lower, upper]; self.l1.len()];
        self.within_each(bounds)
    }

    /// Keeps each coordinate within its own `[lower, upper]`.
    pub fn within_each(self, bounds: Vec<[f64; 2]>) -> Self {
        Self { bounds, ..self }
    }

    /// Leaves some coordinates, such as an intercept, unpenalised and unbounded.
    pub fn except(mut self, coordinates: Range<usize>) -> Self {
        fn fill<T: Copy>(values: &mut [T], range: &Range<usize>, value: T) {
            values.iter_mut().take(range.end).skip(range.start).for_each(|slot| *slot = value);
        }
        fill(&mut self.l1, &coordinates, 0.0);
        fill(&mut self.ridge, &coordinates, 0.0);
        fill(&mut self.bounds, &coordinates, UNBOUNDED);
        self
    }

    /// The penalty at `point`: infinite outside the box.
    pub fn value(&self, point: &[f64]) -> f64 {
        if point.iter().zip(&self.bounds).any(|(x, [lower, upper])| x < lower || x > upper) {
            return f64::INFINITY;
        }
        let terms = point.iter().zip(self.l1.iter().zip(&self.ridge));
        terms.map(|(x, (l1, ridge))| l1 * x.abs() + ridge * x * x / 2.0).sum()
    }

    pub(crate) fn bounds_of(&self, k: usize) -> [f64; 2] {
        self.bounds.get(k).copied().unwrap_or(UNBOUNDED)
    }

    /// How far `-gradient` lies outside the subgradients of coordinate `k` at `x`. Negative inside
    /// them.
    pub(crate) fn violation(&self, k: usize, x: f64, gradient: f64) -> f64 {
        let [lower, upper] = self.bounds_of(k);
        let (l1, pull) = (self.l1[k], -gradient - self.ridge[k] * x);
        let upwards = pull - if x < 0.0 { -l1 } else { l1 };
        let downwards = -pull - if x > 0.0 { -l1 } else { l1 };
        let allowed = |is_free, gain| if is_free { gain } else { f64::NEG_INFINITY };
        allowed(x < upper, upwards).max(allowed(x > lower, downwards))
    }
}

impl Penalty for Separable {
    fn prox(&self, point: &mut [f64], steps: &[f64]) {
        for ((value, step), (l1, ridge)) in
            point.iter_mut().zip(steps).zip(self.l1.iter().zip(&self.ridge))
        {
            // Subtracting, rather than selecting zero, lets a NaN through to be reported.
            let threshold = step * l1;
            *value = (*value - value.max(-threshold).min(threshold)) / (1.0 + step * ridge);
        }
        for (value, &[lower, upper]) in point.iter_mut().zip(&self.bounds) {
            *value = value.max(lower).min(upper) + 0.0 * *value;
        }
    }

    fn check(&self, dimension: usize) -> Result<()> {
        let bounds = if self.bounds.is_empty() { dimension } else { self.bounds.len() };
        for length in [self.l1.len(), self.ridge.len(), bounds] {
            require!(
                length == dimension,
                "the penalty has {length} coordinates, but the problem has {dimension}"
            );
        }
        self.l1.iter().chain(&self.ridge).try_for_each(|&weight| check_weight(weight))?;
        for &[lower, upper] in &self.bounds {
            require!(
                lower <= upper && lower < f64::INFINITY && upper > f64::NEG_INFINITY,
                "no number lies in the box from {lower} to {upper}"
            );
        }
        Ok(())
    }
}

fn check_weight(weight: f64) -> Result<()> {
    require!(
        (0.0..f64::INFINITY).contains(&weight),
        "a penalty's weight is {weight}: lambda must be finite and at least 0, and alpha from 0 to 1"
    );
    Ok(())
}

/// The sum over groups of a weight times the group's Euclidean norm.
///
/// Groups do not overlap, and a coordinate in none is unpenalised.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupLasso {
    groups: Vec<(Vec<usize>, f64)>,
}

impl GroupLasso {
    /// Weighs each list of coordinates by `lambda` times the square root of its length.
    pub fn new(groups: impl IntoIterator<Item = Vec<usize>>, lambda: f64) -> Self {
        Self::weighted(groups.into_iter().map(|group| {
            let weight = lambda * (group.len() as f64).sqrt();
            (group, weight)
        }))
    }

    /// Takes each list of coordinates with its own weight.
    pub fn weighted(groups: impl IntoIterator<Item = (Vec<usize>, f64)>) -> Self {
        Self { groups: groups.into_iter().collect() }
    }

    /// The penalty at `point`.
    pub fn value(&self, point: &[f64]) -> f64 {
        let squares = |group: &[usize]| -> f64 {
            group.iter().filter_map(|&k| point.get(k)).map(|x| x * x).sum()
        };
        self.groups.iter().map(|(group, weight)| weight * squares(group).sqrt()).sum()
    }
}

impl Penalty for GroupLasso {
    fn prox(&self, point: &mut [f64], steps: &[f64]) {
        for (group, weight) in self.groups.iter().filter(|(_, weight)| *weight > 0.0) {
            let norm = shrunken_norm(group.iter().map(|&k| (point[k], weight * steps[k])));
            group.iter().for_each(|&k| point[k] *= norm / (norm + weight * steps[k]));
        }
    }

    fn check(&self, dimension: usize) -> Result<()> {
        let mut taken = vec![false; dimension];
        for (group, weight) in &self.groups {
            check_weight(*weight)?;
            for &k in group {
                require!(k < dimension, "a group lists coordinate {k}, of only {dimension}");
                require!(!taken[k], "coordinate {k} is listed twice: groups must not overlap");
                taken[k] = true;
            }
        }
        Ok(())
    }
}

/// A group's norm after the prox: the `r > 0` at which `value / (r + threshold)` has norm 1, or
/// else 0.
///
/// The reciprocal of that norm is concave in `r`, so Newton's method rises to the root. With equal
/// thresholds it is linear, and one step is exact.
fn shrunken_norm(entries: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    const MOST_STEPS: usize = 100;
    let mut norm = 0.0;
    for _ in 0..MOST_STEPS {
        let (mut squares, mut slope) = (0.0, 0.0);
        for (value, threshold) in entries.clone() {
            let square = (value / (norm + threshold)).powi(2);
            squares += square;
            slope += square / (norm + threshold);
        }
        let next = norm + (squares.sqrt() - 1.0) * (squares / slope);
        if squares <= 1.0 || next == norm {
            break;
        }
        norm = next;
    }
    norm
}
