//! A model with the exact gradient of its pseudolikelihood, on a list of pairs.

use super::graph::{Graph, Means, Passes};
use crate::backend::cpu::Summand;
use crate::backend::ising::Pair;
use crate::backend::penalty::Separable;
use crate::backend::sums::Batch;
use crate::ising::centred::Centred;
use crate::ising::fit::objective::{Objective, Term, penalty};

/// A unit is at least this share of its feature's standard deviation, so that f32 can resolve a
/// hundredth of it.
const LEAST_UNIT: f64 = 1e-3;

pub struct Answer {
    pub graph: Graph,
    terms: Vec<Term>,
    pub penalty: Separable,
    /// Plain fields, and then couplings.
    pub parameters: Vec<f64>,
    pub errors: Means,
}

impl Answer {
    /// Measures a model, given in plain fields, on `pairs`, which are sorted and include its edges.
    pub fn new(objective: &Objective, passes: &Passes, model: &Centred, pairs: Vec<Pair>) -> Self {
        let features = objective.features(pairs);
        let (graph, terms) = (Graph::new(&features), objective.terms(&features));
        let parameters = model.parameters_in(&features);
        let errors = passes.means(&graph, &parameters, Summand::ErrorAndLoss, Batch::WHOLE);
        Self { graph, penalty: penalty(&terms), terms, parameters, errors }
    }

    /// The model, centred on zero.
    pub fn model(&self) -> Centred {
        let (fields, couplings) = self.parameters.split_at(self.errors.sites.len());
        let edges = self.graph.pairs.iter().copied().zip(couplings.iter().copied());
        Centred::new(vec![0.0; fields.len()], fields.to_vec(), edges)
    }

    /// For each pair, how far its gradient is beyond what its penalty accounts for. Negative within
    /// it.
    fn violations(&self, objective: &Objective) -> impl Iterator<Item = f64> {
        self.graph.pairs.iter().enumerate().map(move |(index, &pair @ [i, j])| {
            let centres = [j, i].map(|site| objective.means[site as usize]);
            let place = objective.sites() + index;
            let gradient = self.errors.centred(index, pair, centres);
            self.penalty.violation(place, self.parameters[place], gradient)
        })
    }

    /// The largest residual of a field plus the largest of a pair, which also bounds those of
    /// uncentred features.
    pub fn residual(&self, objective: &Objective) -> f64 {
        let unit = |term: &Term, scale: f64| {
            let lambda = objective.settings.lambda * scale;
            if lambda > 0.0 { lambda } else { term.unit }.max(LEAST_UNIT * term.variance.sqrt())
        };
        let (fields, pairs) = self.terms.split_at(objective.sites());
        let fields = (fields.iter().zip(&self.errors.sites).zip(&objective.scales))
            .map(|((term, error), &scale)| error.abs() / unit(term, scale));
        let pairs = (pairs.iter().zip(self.violations(objective)).zip(&self.graph.pairs)).map(
            |((term, violation), pair)| {
                violation
                    / unit(term, pair.iter().map(|&site| objective.scales[site as usize]).product())
            },
        );
        fields.fold(0.0, f64::max) + pairs.fold(0.0, f64::max)
    }

    /// Keeps only the edges, and the pairs whose gradient is at least `near` times their penalty.
    pub fn narrow(&mut self, objective: &Objective, near: f64) {
        let sites = objective.sites();
        let is_wanted = |&(place, violation): &(usize, f64)| {
            self.parameters[place] != 0.0 || violation >= (near - 1.0) * self.terms[place].l1
        };
        let wanted =
            (sites..).zip(self.violations(objective)).filter(is_wanted).map(|(place, _)| place);
        let places: Vec<_> = (0..sites).chain(wanted).collect();
        let pairs = || places[sites..].iter().map(|place| place - sites);

        self.graph =
            Graph::new(&objective.features(pairs().map(|index| self.graph.pairs[index]).collect()));
        self.errors.pairs = pairs().map(|index| self.errors.pairs[index]).collect();
        (self.terms, self.parameters) =
            places.iter().map(|&place| (self.terms[place], self.parameters[place])).unzip();
        self.penalty = penalty(&self.terms);
    }
}
