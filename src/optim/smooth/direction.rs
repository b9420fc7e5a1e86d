//! The methods, which differ only in the direction that they propose.

use super::Vector;
use super::objective::{Evaluator, Iterate};
use crate::Result;

/// Successive gradients of a quadratic are orthogonal. Past this overlap, conjugacy is lost.
const RESTART_OVERLAP: f64 = 0.2;

/// How to choose the direction of each step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// The negative gradient. Converges linearly, and slowly if the Hessian is ill-conditioned.
    SteepestDescent,
    /// Polak–Ribière conjugate gradients, with Powell's restarts.
    /// A step costs about as much as one of steepest descent, and far fewer are needed.
    #[default]
    ConjugateGradients,
    /// Solves `H p = -gradient` by Cholesky, or takes a steepest-descent step if the Hessian `H` is
    /// not positive definite. Converges quadratically, at O(m³) a step in dimension `m`.
    Newton,
}

/// What conjugate gradients remember of the step before.
pub(super) struct LastStep {
    pub gradient: Vector,
    pub direction: Vector,
}

impl Method {
    /// A downhill direction, or `None` if the method has nothing better than steepest descent.
    pub(super) fn propose(
        self,
        evaluator: &Evaluator,
        at: &Iterate,
        last: Option<&LastStep>,
    ) -> Result<Option<Vector>> {
        let gradient = &at.gradient;
        let direction = match self {
            Self::SteepestDescent => None,
            Self::ConjugateGradients => last.and_then(|last| {
                let (size, overlap) = (gradient.norm_squared(), gradient.dot(&last.gradient));
                let beta = (size - overlap) / last.gradient.norm_squared();
                (overlap.abs() < RESTART_OVERLAP * size).then(|| beta * &last.direction - gradient)
            }),
            Self::Newton => {
                evaluator.hessian(&at.point)?.cholesky().map(|factor| -factor.solve(gradient))
            }
        };
        Ok(direction.filter(|p| p.norm().is_finite() && p.dot(gradient) < 0.0))
    }
}
