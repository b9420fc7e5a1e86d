//! The walk down a grid of lambdas, each warm-started from the last, until the criterion turns.

use super::likelihood::{Change, Likelihood, independent, without_edges};
use super::{Estimate, Estimator, Grid, PathPoint};
use crate::Result;
use crate::ising::{Data, Model};
use crate::optim::watch::{Halt, Haltable, Status, Watch};

/// A fall in the likelihood of this many errors, beyond what marginal edges explain, is not noise.
const FALL_ERRORS: f64 = 3.0;

pub struct Walk {
    pub points: Vec<PathPoint>,
    /// At the point with the lowest score.
    pub best: Estimate,
}

/// Scores each estimate on `held_out` if that is given, and otherwise by the extended BIC.
///
/// If `watch` stops, or a fit breaks down, the walk ends with the points that it has.
pub fn walk(
    estimator: &mut Estimator,
    grid: &Grid,
    held_out: Option<&Data>,
    watch: &mut Watch,
) -> Result<Walk> {
    let (data, settings) = (estimator.data, estimator.settings);
    let scored = held_out.unwrap_or(data);
    let edge_cost = if held_out.is_some() { 0.0 } else { settings.edge_cost(data) };
    let deviance = 2.0 * scored.rows() as f64;
    let point = |estimate: &Estimate, log_likelihood: f64, error: f64| {
        let edges = estimate.answer.model.edges().len();
        PathPoint {
            lambda: estimate.lambda,
            candidates: estimate.penalised.edges().len(),
            edges,
            log_likelihood,
            score: edges as f64 * edge_cost - deviance * log_likelihood,
            error: deviance * error,
        }
    };

    let mut lambdas = grid.lambdas().peekable();
    let mut last = Estimate::at(lambdas.peek().copied().unwrap_or_default(), independent(data)?);
    let mut log_likelihood = without_edges(&last.answer.model, scored);
    let mut likelihood = Likelihood::new(data, scored, &last.answer.model, &mut estimator.rng)?;
    let mut walk = Walk { points: vec![point(&last, log_likelihood, 0.0)], best: last.clone() };
    // That is the first lambda's estimate, unless some pairs have edges at any lambda.
    let mut lowest = f64::INFINITY;
    if settings.unpenalised_pairs().is_empty() {
        lambdas.next();
        lowest = walk.points[0].score;
    }

    for lambda in lambdas {
        let (estimate, change) = match step(estimator, &mut likelihood, &last, lambda, watch) {
            Ok(next) => next,
            Err(Halt::Failed(error)) => return Err(error),
            Err(Halt::Stopped(status)) => {
                if status == Status::Diverged {
                    log::warn!("the path ends early, since its fit at lambda {lambda:.4} diverged");
                }
                break;
            }
        };
        log_likelihood += change.mean;
        let point = point(&estimate, log_likelihood, change.error());
        log::debug!("{point:?} at {:.3?}", watch.progress.elapsed);
        if lowest.is_infinite() {
            walk.points.clear();
        }
        walk.points.push(point);
        let gain = lowest - point.score;
        if gain > 0.0 {
            (lowest, walk.best) = (point.score, estimate.clone());
        }
        if gain <= edge_cost + point.error && !grid.may_hide_edges(lambda) {
            break;
        }
        last = estimate;
    }
    Ok(walk)
}

/// The estimate at `lambda`, and the change in likelihood from `last`.
fn step(
    estimator: &mut Estimator,
    likelihood: &mut Likelihood,
    last: &Estimate,
    lambda: f64,
    watch: &mut Watch,
) -> Haltable<(Estimate, Change)> {
    let edge_worth =
        estimator.settings.edge_cost(estimator.data) / (2.0 * estimator.data.rows() as f64);
    let mut attempt = || {
        let estimate = estimator.estimate(lambda, Some(last), watch)?;
        let (from, to) = (&last.answer.model, &estimate.answer.model);
        if let Some(status) = estimate.failure {
            Err(Halt::Stopped(status))
        } else if estimator.refits && differing_edges(from, to) == 0 {
            // Two refits of one graph differ only by noise.
            Ok((Estimate { answer: last.answer.clone(), ..estimate }, Change::default()))
        } else {
            let change = likelihood.change(from, to, &mut estimator.rng, watch)?;
            Ok((estimate, change))
        }
    };
    // A rough fit may hide a mode from its own chains, and that must not pass for the criterion's
    // turn.
    let (estimate, change) = attempt()?;
    let explained = edge_worth * differing_edges(&last.answer.model, &estimate.answer.model) as f64;
    if change.mean + explained < -FALL_ERRORS * change.error() {
        attempt()
    } else {
        Ok((estimate, change))
    }
}

/// The pairs that have an edge in just one of two models.
fn differing_edges(first: &Model, second: &Model) -> usize {
    let shared = first.edges().iter().filter(|edge| second.coupling(edge.i, edge.j) != 0.0).count();
    first.edges().len() + second.edges().len() - 2 * shared
}
