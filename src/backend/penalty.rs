//! Penalties, known to the solver through their proximal maps.

/// A convex penalty `g`.
pub trait Penalty {
    /// Replaces `point` by the `x` that minimises `g(x) + sum (x[k] - point[k])^2 / (2 steps[k])`.
    fn prox(&self, point: &mut [f64], steps: &[f64]);
}

/// `sum l1[k] |x[k]| + ridge[k] x[k]^2 / 2`, which every back end can apply.
#[derive(Clone, Debug, PartialEq)]
pub struct Separable {
    pub l1: Vec<f64>,
    pub ridge: Vec<f64>,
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
    }
}
