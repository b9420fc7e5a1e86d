//! The values of lambda that a path tries.

use std::iter::successors;

use crate::Result;
use crate::backend::cpu::Cpu;
use crate::ising::fit::objective::Objective;
use crate::ising::fit::survey::{Query, Survey};
use crate::ising::{Data, FitSettings};
use crate::optim::watch::{Halt, Watch};

/// Each lambda is at least this share of the one before.
const RATIO: f64 = 0.6;
/// In standard errors. Below this, the penalty lets in a third of all pairs by chance alone.
const LOWEST: f64 = 0.9;

pub struct Grid {
    /// The smallest lambda at which no penalised pair has an edge.
    largest: f64,
    /// The lambda that is one standard error of a typical pair's covariance.
    noise: f64,
    /// The standard errors at which an edge between independent variables just pays for itself.
    significance: f64,
}

impl Grid {
    pub fn new(data: &Data, settings: &FitSettings) -> Result<Self> {
        let significance = settings.edge_cost(data).sqrt();
        // Smoothing lets unpenalised pairs have empty cells.
        let mut problem = FitSettings { lambda: 1.0, selection: None, ..settings.clone() };
        problem.refit = true;
        // A scan returns every pair above its penalty, so the penalty comes down by halves.
        loop {
            let objective = Objective::new(data, &problem)?;
            let errors = objective.typical_penalty() * objective.rows().sqrt();
            let largest = problem.lambda * largest_violation(&objective)?;
            if largest > 0.0 || errors < LOWEST || objective.sites() < 2 {
                let noise = if objective.sites() < 2 { 1.0 } else { problem.lambda / errors };
                let largest = if largest > 0.0 { largest } else { problem.lambda.min(noise) };
                return Ok(Self { largest, noise, significance });
            }
            problem.lambda /= 2.0;
        }
    }

    pub fn lambdas(&self) -> impl Iterator<Item = f64> {
        successors(Some(self.largest), |lambda| {
            // Among chance covariances the edges multiply, so steps there are one standard error.
            let errors = lambda / self.noise;
            let next = (RATIO * errors).max(errors.min(self.significance) - 1.0);
            (next >= LOWEST).then_some(next * self.noise)
        })
    }

    /// Whether a pair that `lambda` keeps out may still be plainly worth an edge. Until it is not,
    /// a criterion that stands still has only met a gap between strong edges and weaker ones.
    pub fn may_hide_edges(&self, lambda: f64) -> bool {
        lambda > self.significance * self.noise
    }
}

/// The largest covariance in multiples of its penalty, or 0 if none reaches it.
fn largest_violation(objective: &Objective) -> Result<f64> {
    let query = Query { cut: 1.0, errors: 0.0, margin: 0.0, most: usize::MAX };
    let watch = &mut Watch::unattended(None);
    let findings = match Survey::new(&Cpu::new(), objective)?.find(None, None, query, watch) {
        Err(Halt::Failed(error)) => return Err(error),
        found => found.unwrap_or_default(),
    };
    let violations = findings.iter().map(|finding| {
        f64::from(finding.gradient.abs()) / objective.pair_term(&finding.pair, 0.0).l1
    });
    Ok(violations.filter(|violation| violation.is_finite()).fold(0.0, f64::max))
}
