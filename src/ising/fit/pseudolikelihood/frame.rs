//! A round's coordinates: each site sees its neighbours centred on their means over the rows where
//! it is in doubt, which frees its field from its couplings.

use super::answer::Answer;
use super::graph::{Graph, Means, Passes};
use crate::backend::cpu::Summand;
use crate::backend::sums::Batch;
use crate::ising::fit::objective::Objective;

/// A feature's curvature is at least this share of what equal rows would give it.
const LEAST_CURVATURE: f64 = 0.01;

#[derive(Default)]
pub struct Frame {
    /// For each pair, the second site's centre as the first sees it, and the reverse.
    centres: Vec<[f64; 2]>,
    pub rates: Vec<f64>,
    /// The exact gradient at the round's start.
    pub gradient: Vec<f64>,
}

impl Frame {
    pub fn new(objective: &Objective, passes: &Passes, answer: &Answer) -> Self {
        let variances =
            passes.means(&answer.graph, &answer.parameters, Summand::Variance, Batch::WHOLE);
        let weights: Vec<_> =
            variances.sites.iter().map(|weight| weight.max(f64::EPSILON)).collect();
        let mut frame =
            Self { rates: weights.iter().map(|weight| 2.0 / weight).collect(), ..Self::default() };
        for (pair, products) in answer.graph.pairs.iter().zip(variances.pairs) {
            let [i, j] = pair.map(|site| site as usize);
            let centres = [products[0] / weights[i], products[1] / weights[j]];
            let spread = |centre: f64, site: usize| {
                (1.0 - centre * centre).max(LEAST_CURVATURE * (1.0 - objective.means[site].powi(2)))
            };
            frame.centres.push(centres);
            frame.rates.push(
                2.0 / (weights[i] * spread(centres[0], j) + weights[j] * spread(centres[1], i)),
            );
        }
        frame.gradient = frame.slopes(&answer.graph, &answer.errors);
        frame
    }

    /// The point in these coordinates, of parameters with plain fields.
    pub fn enter(&self, graph: &Graph, parameters: &[f64]) -> Vec<f64> {
        self.shift(graph, parameters, 1.0)
    }

    /// The reverse of [`enter`](Self::enter).
    pub fn leave(&self, graph: &Graph, point: &[f64]) -> Vec<f64> {
        self.shift(graph, point, -1.0)
    }

    fn shift(&self, graph: &Graph, parameters: &[f64], sign: f64) -> Vec<f64> {
        let (mut shifted, couplings) =
            (parameters.to_vec(), &parameters[parameters.len() - graph.pairs.len()..]);
        for ((&[i, j], centres), coupling) in graph.pairs.iter().zip(&self.centres).zip(couplings) {
            shifted[i as usize] += sign * coupling * centres[0];
            shifted[j as usize] += sign * coupling * centres[1];
        }
        shifted
    }

    fn slopes(&self, graph: &Graph, errors: &Means) -> Vec<f64> {
        let pairs = graph.pairs.iter().zip(&self.centres).enumerate();
        let pairs = pairs.map(|(index, (&pair, &centres))| errors.centred(index, pair, centres));
        errors.sites.iter().map(|error| error / 2.0).chain(pairs).collect()
    }

    /// The gradient at `point`, where a minibatch estimates only its change from the answer's.
    pub fn estimate(
        &self,
        passes: &Passes,
        answer: &Answer,
        point: &[f64],
        batch: Batch,
    ) -> Vec<f64> {
        let graph = &answer.graph;
        let slopes = |parameters| {
            self.slopes(graph, &passes.means(graph, parameters, Summand::Error, batch))
        };
        let parameters = self.leave(graph, point);
        let mut gradient = slopes(&parameters);
        if batch != Batch::WHOLE {
            for ((entry, before), exact) in
                gradient.iter_mut().zip(slopes(&answer.parameters)).zip(&self.gradient)
            {
                *entry += exact - before;
            }
        }
        gradient
    }
}
