//! Vectors that live on a back end, and the one proximal step that moves them.

use super::penalty::{Penalty, Separable};
use crate::Result;

/// A back end's memory. Cloning shares it.
pub trait Space: Clone + Send + Sync {
    type Vector: Send;
    type Iterate: Iterate<Vector = Self::Vector> + Send;

    /// The hardware, in words.
    fn name(&self) -> String;

    fn upload(&self, values: &[f64]) -> Result<Self::Vector>;

    /// Replaces the values of `vector`, which kernels may already be bound to.
    fn overwrite(&self, vector: &mut Self::Vector, values: &[f64]) -> Result<()>;

    fn download(&self, vector: &Self::Vector) -> Result<Vec<f64>>;

    /// An iterate at rest at `start`. `rates` is the inverse of its diagonal metric, and is
    /// positive.
    fn iterate(&self, start: &State, rates: &[f64], penalty: &Separable) -> Result<Self::Iterate>;
}

/// A point `x`, with a subgradient `u` of the penalty there.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub point: Vec<f64>,
    pub subgradient: Vec<f64>,
}

impl State {
    pub fn at(point: Vec<f64>) -> Self {
        Self { subgradient: vec![0.0; point.len()], point }
    }

    /// `prox(x + steps u)`. For one state that is `x`; for an average it restores the exact zeros.
    pub fn settled(&self, penalty: &impl Penalty, steps: &[f64]) -> Vec<f64> {
        let terms = self.point.iter().zip(&self.subgradient).zip(steps);
        let mut point: Vec<_> = terms.map(|((x, u), step)| x + step * u).collect();
        penalty.prox(&mut point, steps);
        point
    }
}

/// The scalars of one step. With `g` the gradient at the lookahead `y`, and `R` the rates:
///
/// ```text
/// z  = y + prox_step R u - clamp(step R (g + u), -limit, limit)
/// x' = prox(z) with steps prox_step R        u' = (z - x') / (prox_step R)
/// y' = x' + momentum (x' - x)
/// average += average_weight ((x', u') - average)
/// ```
///
/// With `prox_step == step`, `u` cancels and this is the textbook step. A larger `prox_step` has
/// the same fixed points, but a coordinate at zero then leaves on a moving average of its gradient,
/// rather than on one noisy estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    pub step: f64,
    pub prox_step: f64,
    /// May be infinite.
    pub limit: f64,
    pub momentum: f64,
    pub average_weight: f64,
}

impl Move {
    /// The step of the textbooks: the prox is as long as the step, and nothing limits it.
    pub fn textbook(step: f64, momentum: f64, average_weight: f64) -> Self {
        Self { step, prox_step: step, limit: f64::INFINITY, momentum, average_weight }
    }
}

/// Sums over some steps of inner products in the metric, where `d = (x' - y) / step`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Motion {
    /// `<d, d>`: zero at a minimum. Not finite if any gradient or point was not.
    pub size: f64,
    /// `<d, the d before it>`: negative when steps overshoot.
    pub persistence: f64,
    /// `<d, x' - x>`: negative when momentum carries the point uphill.
    pub descent: f64,
}

/// The vectors of a proximal method. Work may be queued: only readbacks wait for it.
pub trait Iterate {
    type Vector;

    /// The lookahead `y`, and the vector that must hold the gradient there before each step.
    fn operands(&mut self) -> (&Self::Vector, &mut Self::Vector);

    fn step(&mut self, scalars: &Move) -> Result<()>;

    /// The motion since the last call.
    fn motion(&mut self) -> Result<Motion>;

    fn current(&self) -> Result<State>;

    fn average(&self) -> Result<State>;

    /// Puts the iterate and its average at `state`, at rest.
    fn reset(&mut self, state: &State) -> Result<()>;
}
