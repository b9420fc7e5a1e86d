//! Each feature's part of the objective: what it must match, what it costs, and its residual's
//! unit.

use super::Objective;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{Features, Pair};
use crate::backend::penalty::Separable;
use crate::error::{Result, require};

#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// Its mean in the data.
    pub target: f64,
    /// Its variance in the data, or that of independent sites if greater.
    pub variance: f64,
    pub l1: f64,
    pub ridge: f64,
    /// What its residual is measured in.
    pub unit: f64,
    /// The gradient that one unit of its parameter stands for, in the residual.
    pub stiffness: f64,
}

impl Term {
    /// The signed residual in units, given the feature's mean under the model. It rises with that
    /// mean.
    pub fn residual(&self, parameter: f64, mean: f64) -> f64 {
        let gradient = mean - self.target + self.ridge * parameter;
        (gradient + (self.stiffness * parameter - gradient).clamp(-self.l1, self.l1)) / self.unit
    }
}

pub fn penalty(terms: &[Term]) -> Separable {
    let (l1, ridge) = terms.iter().map(|term| (term.l1, term.ridge)).unzip();
    Separable::weighted(l1, ridge)
}

impl Objective<'_> {
    /// One for each feature, sites first.
    pub fn terms(&self, features: &Features) -> Vec<Term> {
        let listed = |pair| {
            self.listed
                .pairs
                .binary_search(pair)
                .ok()
                .map(|index| self.listed_targets[self.sites() + index])
        };
        let targets: Option<Vec<f64>> = features.pairs.iter().map(listed).collect();
        let targets = targets.unwrap_or_else(|| {
            Cpu::new().feature_means(features, &self.bits).split_off(self.sites())
        });
        let fields = (0..self.sites()).map(|site| self.field_term(site));
        let pairs = features.pairs.iter().zip(targets);
        fields.chain(pairs.map(|(pair, target)| self.pair_term(pair, target))).collect()
    }

    pub fn field_term(&self, site: usize) -> Term {
        let variance = self.variances[site];
        let unit = self.unit(self.settings.lambda * self.scales[site], variance);
        // The centre is the mean of the observed cells, and that of `bits` too unless some were
        // filled.
        let target = if self.gaps.is_some() { self.listed_targets[site] } else { 0.0 };
        let term = Term { target, variance, l1: 0.0, ridge: 0.0, unit, stiffness: 0.0 };
        self.smoothed(term, -self.means[site])
    }

    pub fn pair_term(&self, pair: &Pair, covariance: f64) -> Term {
        let [i, j] = pair.map(|site| site as usize);
        let scale = self.scales[i] * self.scales[j];
        let l1 = self.settings.lambda * scale * self.weights.get(pair).unwrap_or(&1.0);
        let independent = self.variances[i] * self.variances[j];
        let variance = independent
            + (covariance * (4.0 * self.means[i] * self.means[j] - covariance)).max(0.0);
        let stiffness = ((1.0 - self.means[i].powi(2)) * (1.0 - self.means[j].powi(2))).max(l1);
        let term = Term {
            target: covariance,
            variance,
            l1,
            ridge: self.settings.ridge * scale * scale,
            unit: self.unit(l1, variance),
            stiffness,
        };
        self.smoothed(term, self.means[i] * self.means[j])
    }

    /// In a refit, adds one pseudo-observation, in which the feature's mean is `uniform`. That
    /// moves a target by at most an eighth of its unit.
    fn smoothed(&self, term: Term, uniform: f64) -> Term {
        let weight = if self.settings.refit { (self.rows() + 1.0).recip() } else { 0.0 };
        Term { target: term.target + weight * (uniform - term.target), ..term }
    }

    fn unit(&self, penalty: f64, variance: f64) -> f64 {
        penalty.max((variance / self.rows()).sqrt()).max(8.0 / self.rows())
    }

    /// An unpenalised pair that never shows one of its four states would have an infinite coupling.
    pub(super) fn check_bounded(&self) -> Result<()> {
        let terms = self.terms(&self.listed);
        let pairs = self.listed.pairs.iter().zip(&terms[self.sites()..]);
        for (pair, term) in pairs.filter(|(_, term)| term.l1 + term.ridge == 0.0) {
            let [i, j] = pair.map(|site| site as usize);
            for (a, b) in [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)] {
                let (first, second) = (1.0 + a * self.means[i], 1.0 + b * self.means[j]);
                let shifts = a * terms[i].target * second + b * terms[j].target * first;
                let share = (first * second + shifts + a * b * term.target) / 4.0;
                let name = |site: usize| &self.data.names()[self.columns[site]];
                require!(
                    share * self.rows() > 0.5,
                    "no row has {:?} at {a:+} with {:?} at {b:+}, so without a penalty their coupling has no finite \
                     optimum; use a positive --lambda or --ridge",
                    name(i),
                    name(j)
                );
            }
        }
        Ok(())
    }
}
