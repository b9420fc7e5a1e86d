//! The features that a round moves: every field, the edges, and the pairs that may soon be edges.

use std::collections::BTreeMap;

use super::objective::{Objective, Term, penalty};
use crate::backend::ising::{Features, Finding, Pair};
use crate::backend::space::State;
use crate::ising::centred::Centred;
use crate::optim::proximal::Round;

/// A pair whose gradient is at least this share of its penalty is worth watching.
const NEAR: f64 = 0.8;

/// Standard errors from zero that an edge needs after an exploring round.
const EXPLORED_ERRORS: f64 = 2.0;
/// The same after a settling round. It is less, since no later round makes up for what is dropped.
const SETTLED_ERRORS: f64 = 0.3;
/// An edge in doubt is kept for now if dropping it could leave a residual above this share of the
/// tolerance.
const PRUNED_SHARE: f64 = 0.55;

pub struct WorkingSet {
    pub features: Features,
    pub terms: Vec<Term>,
    /// The inverse of each feature's curvature.
    pub rates: Vec<f64>,
}

impl WorkingSet {
    /// `batch` samples go into each gradient.
    pub fn new(objective: &Objective, pairs: Vec<Pair>, batch: f64) -> Self {
        let features = objective.features(pairs);
        let terms = objective.terms(&features);
        // The floor keeps one chain, showing a rare event, from throwing its parameter far.
        let rates = terms.iter().map(|term| term.variance.max(4.0 / batch).recip()).collect();
        Self { features, terms, rates }
    }

    /// Every listed pair, for exact gradients.
    pub fn exact(objective: &Objective) -> Self {
        Self::new(objective, objective.listed.pairs.clone(), f64::INFINITY)
    }

    /// The state at `parameters`, whose couplings are all nonzero, so that their subgradients are
    /// known.
    pub fn state_at(&self, parameters: &[f64]) -> State {
        let pull = |(parameter, term): (&f64, &Term)| {
            term.l1.copysign(*parameter) + term.ridge * parameter
        };
        let subgradient = parameters.iter().zip(&self.terms).map(pull).collect();
        State { point: parameters.to_vec(), subgradient }
    }

    /// A new set, of the pairs that `keep` accepts by their index and of `newcomers`, and `state`
    /// carried into it.
    pub fn revise(
        &self,
        objective: &Objective,
        state: &State,
        keep: impl Fn(usize) -> bool,
        newcomers: impl IntoIterator<Item = Finding>,
        batch: f64,
    ) -> (Self, State) {
        let sites = self.features.sites();
        let kept = self.features.pairs.iter().zip(sites..).filter(|&(_, index)| keep(index));
        let kept =
            kept.map(|(&pair, index)| (pair, (state.point[index], state.subgradient[index])));
        let newcomers = newcomers
            .into_iter()
            .map(|finding| (finding.pair, (0.0, -f64::from(finding.gradient))));
        // Of two entries for one pair, the later stands.
        let entries: BTreeMap<Pair, (f64, f64)> = newcomers.chain(kept).collect();

        let set = Self::new(objective, entries.keys().copied().collect(), batch);
        let mut state = State::at(state.point[..sites].to_vec());
        for (&(coupling, pull), term) in entries.values().zip(&set.terms[sites..]) {
            state.point.push(coupling);
            state.subgradient.push(if coupling == 0.0 {
                pull.clamp(-term.l1, term.l1)
            } else {
                pull
            });
        }
        (set, state)
    }

    /// The model of an average of steps of about `step`, with its exact zeros restored.
    pub fn settled(&self, average: &State, step: f64) -> Centred {
        let steps: Vec<_> = self.rates.iter().map(|rate| step * rate).collect();
        Centred::sparse(&self.features, &average.settled(&penalty(&self.terms), &steps))
    }

    pub fn contains(&self, pair: &Pair) -> bool {
        self.features.pairs.binary_search(pair).is_ok()
    }

    /// Whether an averaged state holds a feature at its penalty, or nearly.
    pub fn is_near(&self, average: &State, index: usize) -> bool {
        average.subgradient[index].abs() >= NEAR * self.terms[index].l1
    }

    /// The point of a round's average, with zeros where Monte Carlo error cannot tell a coupling
    /// from zero.
    pub fn prune(&self, average: &State, round: &Round, tolerance: f64) -> Vec<f64> {
        let prune = |(index, &coupling): (usize, &f64)| {
            let (term, rate) = (&self.terms[index], self.rates[index]);
            let error = (rate / round.samples()).sqrt();
            let is_significant = if round.settling {
                coupling.abs() > SETTLED_ERRORS * error
            } else {
                // A mean of noisy iterates is seldom zero. The prox of their mean argument also
                // knows how far inside its penalty the gradient stayed.
                let (reach, pull) =
                    (round.prox_step * rate, average.subgradient[index] - term.ridge * coupling);
                let beyond = (coupling + reach * pull).abs() - reach * term.l1;
                let affordable =
                    PRUNED_SHARE * tolerance * term.unit * rate - EXPLORED_ERRORS * error;
                beyond > affordable.clamp(-error, EXPLORED_ERRORS * error)
            };
            if is_significant || term.l1 == 0.0 { coupling } else { 0.0 }
        };
        average.point.iter().enumerate().map(prune).collect()
    }
}
