//! The penalised likelihood of one table: what each feature must match, and what it costs.
//!
//! Constant columns have no optimum and no edges, so they are set aside. The rest are the *sites*.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::completion::{Gaps, site_cells};
use super::settings::{DEFAULT_TOLERANCE, FitSettings};
use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{Features, Pair};
use crate::backend::penalty::Separable;
use crate::error::{Result, require};
use crate::ising::centred::Centred;
use crate::ising::{Data, Edge, Model};
use crate::memory::Budget;

/// Up to this many pairs are listed, so that the data is counted once however long it is.
const FEW_PAIRS: usize = 1 << 15;
/// Without an L1 penalty every pair is an edge.
const MOST_DENSE_PAIRS: usize = 1 << 23;
/// Roughly, for chains, samples and a working set.
const BYTES_PER_SITE: u64 = 16 << 10;
const BYTES_PER_PAIR: u64 = 1 << 10;
/// Monte Carlo error may add this share to the estimate's own statistical error, at the default tolerance.
const EXCESS_SHARE: f64 = 0.03;
/// An excess below this many nats a row is not worth chasing, however many rows there are.
const LEAST_EXCESS: f64 = 1e-5;

/// One feature's part of the objective.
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
    /// The signed residual in units, given the feature's mean under the model. It rises with that mean.
    pub fn residual(&self, parameter: f64, mean: f64) -> f64 {
        let gradient = mean - self.target + self.ridge * parameter;
        (gradient + (self.stiffness * parameter - gradient).clamp(-self.l1, self.l1)) / self.unit
    }
}

pub fn penalty(terms: &[Term]) -> Separable {
    let (l1, ridge) = terms.iter().map(|term| (term.l1, term.ridge)).unzip();
    Separable::weighted(l1, ridge)
}

pub struct Objective<'a> {
    pub data: &'a Data,
    pub settings: &'a FitSettings,
    /// Each site's column in the data.
    columns: Vec<usize>,
    /// The rows that have an observed cell. A missing cell is filled at random, which serves for scales and starts.
    pub bits: Cow<'a, BitMatrix>,
    pub gaps: Option<Gaps>,
    pub means: Vec<f64>,
    variances: Vec<f64>,
    /// A pair's penalty is `lambda` times its sites' scales, times its weight.
    pub scales: Vec<f64>,
    weights: BTreeMap<Pair, f64>,
    /// The pairs that are looked at one by one, and the data's means of their features.
    pub listed: Features,
    listed_targets: Vec<f64>,
    /// Whether any other pair may have an edge, so that all must be scanned.
    pub needs_scan: bool,
}

impl<'a> Objective<'a> {
    pub fn new(data: &'a Data, settings: &'a FitSettings) -> Result<Self> {
        settings.check(data.variables())?;
        let constant = data.constant_variables();
        let columns: Vec<usize> = (0..data.variables())
            .filter(|column| constant.binary_search(column).is_err())
            .collect();
        let means: Vec<f64> = columns.iter().map(|&column| data.observed_mean(column)).collect();
        let (bits, gaps) = site_cells(data, &columns, &means);
        let variances: Vec<f64> =
            means.iter().map(|mean| (1.0 - mean * mean).max(4.0 / bits.rows() as f64)).collect();
        let scales = variances
            .iter()
            .map(|variance| if settings.standardize { variance.sqrt() } else { 1.0 })
            .collect();

        Budget::default().check("the fit", BYTES_PER_SITE * columns.len() as u64)?;
        let site = |column: usize| columns.binary_search(&column).ok().map(|site| site as u32);
        let pair = |i: usize, j: usize| Some([site(i.min(j))?, site(i.max(j))?]);
        let weights: BTreeMap<_, _> = settings
            .edge_weights
            .iter()
            .filter_map(|&(i, j, weight)| Some((pair(i, j)?, weight)))
            .collect();
        let (sites, all_pairs) =
            (columns.len() as u32, columns.len() * columns.len().saturating_sub(1) / 2);
        let needs_scan =
            settings.allowed_edges.is_none() && all_pairs > FEW_PAIRS && settings.lambda > 0.0;
        let mut pairs: Vec<Pair> = match &settings.allowed_edges {
            Some(allowed) => allowed.iter().filter_map(|&(i, j)| pair(i, j)).collect(),
            None if needs_scan => weights.keys().copied().collect(),
            None => {
                require!(
                    all_pairs <= MOST_DENSE_PAIRS,
                    "with lambda 0 all {all_pairs} pairs are edges, and the limit is {MOST_DENSE_PAIRS}; use a positive --lambda"
                );
                Budget::default()
                    .check("a fit of every pair", BYTES_PER_PAIR * all_pairs as u64)?;
                (0..sites).flat_map(|i| (i + 1..sites).map(move |j| [i, j])).collect()
            }
        };
        pairs.retain(|pair| weights.get(pair) != Some(&f64::INFINITY));
        pairs.sort_unstable();
        pairs.dedup();

        let listed = Features { centres: means.clone(), pairs };
        let listed_targets = Cpu::new().feature_means(&listed, &bits);
        let objective = Self {
            data,
            settings,
            columns,
            bits,
            gaps,
            means,
            variances,
            scales,
            weights,
            listed,
            listed_targets,
            needs_scan,
        };
        if !settings.refit {
            objective.check_bounded()?;
        }
        Ok(objective)
    }

    /// An unpenalised pair that never shows one of its four states would have an infinite coupling.
    fn check_bounded(&self) -> Result<()> {
        let terms = self.terms(&self.listed);
        for (pair, term) in self
            .listed
            .pairs
            .iter()
            .zip(&terms[self.sites()..])
            .filter(|(_, term)| term.l1 + term.ridge == 0.0)
        {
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

    pub fn sites(&self) -> usize {
        self.columns.len()
    }

    pub fn rows(&self) -> f64 {
        self.bits.rows() as f64
    }

    /// The number of fields and of pairs that may have edges.
    pub fn coordinates(&self) -> f64 {
        let sites = self.sites() as f64;
        if self.needs_scan { sites * (sites + 1.0) / 2.0 } else { self.listed.len() as f64 }
    }

    /// Every pair that may have an edge, in order.
    pub fn every_pair(&self) -> Vec<Pair> {
        if !self.needs_scan {
            return self.listed.pairs.clone();
        }
        let sites = self.sites() as u32;
        let pairs = (0..sites).flat_map(|i| (i + 1..sites).map(move |j| [i, j]));
        pairs.filter(|pair| self.weights.get(pair) != Some(&f64::INFINITY)).collect()
    }

    pub fn has_weight(&self, pair: &Pair) -> bool {
        self.weights.contains_key(pair)
    }

    /// `pairs` are sorted and distinct.
    pub fn features(&self, pairs: Vec<Pair>) -> Features {
        Features { centres: self.means.clone(), pairs }
    }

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
        fields
            .chain(
                features
                    .pairs
                    .iter()
                    .zip(targets)
                    .map(|(pair, target)| self.pair_term(pair, target)),
            )
            .collect()
    }

    pub fn field_term(&self, site: usize) -> Term {
        let variance = self.variances[site];
        let unit = self.unit(self.settings.lambda * self.scales[site], variance);
        // The centre is the mean of the observed cells, and that of `bits` too unless some were filled.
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

    /// In a refit, adds one pseudo-observation, in which the feature's mean is `uniform`. That moves
    /// a target by at most an eighth of its unit.
    fn smoothed(&self, term: Term, uniform: f64) -> Term {
        let weight = if self.settings.refit { (self.rows() + 1.0).recip() } else { 0.0 };
        Term { target: term.target + weight * (uniform - term.target), ..term }
    }

    fn unit(&self, penalty: f64, variance: f64) -> f64 {
        penalty.max((variance / self.rows()).sqrt()).max(8.0 / self.rows())
    }

    /// The penalty on a typical pair, in standard deviations of its feature.
    pub fn typical_penalty(&self) -> f64 {
        let mean =
            |values: &mut dyn Iterator<Item = f64>| values.sum::<f64>() / self.sites() as f64;
        let ratios = &mut self
            .variances
            .iter()
            .zip(&self.scales)
            .map(|(variance, scale)| variance / (scale * scale));
        self.settings.lambda / mean(ratios)
    }

    /// How far above the optimum, in nats a row, a model with this many edges may be.
    pub fn allowed_excess(&self, edges: usize) -> f64 {
        let statistical_error = (self.sites() + edges) as f64 / (2.0 * self.rows());
        (EXCESS_SHARE * statistical_error).max(LEAST_EXCESS)
            * (self.settings.tolerance / DEFAULT_TOLERANCE).powi(2)
    }

    /// The optimum among models with no edges.
    pub fn independent(&self) -> Centred {
        Centred::new(self.means.clone(), self.means.iter().map(|mean| mean.atanh()).collect(), [])
    }

    pub fn start(&self) -> Centred {
        self.settings
            .start
            .as_ref()
            .map_or_else(|| self.independent(), |start| self.centred(&start.model))
    }

    /// A model of the whole table as one of the sites. An edge that is not allowed here gives way to its mean pull.
    pub fn centred(&self, model: &Model) -> Centred {
        let mut fields = model.fields().to_vec();
        let means = (0..model.variables())
            .map(|column| self.data.observed_mean(column))
            .collect::<Vec<_>>();
        let mut edges = Vec::new();
        for &Edge { i, j, coupling } in model.edges() {
            fields[i] += coupling * means[j];
            fields[j] += coupling * means[i];
            if let [Ok(i), Ok(j)] = [i, j].map(|column| self.columns.binary_search(&column)) {
                edges.push(([i as u32, j as u32], coupling));
            }
        }
        let is_listed = |pair: &Pair| self.listed.pairs.binary_search(pair).is_ok();
        edges.retain(|(pair, _)| is_listed(pair) || (self.needs_scan && !self.has_weight(pair)));
        Centred::new(
            self.means.clone(),
            self.columns.iter().map(|&column| fields[column]).collect(),
            edges,
        )
    }

    /// A model of the sites as one of the whole table.
    pub fn model(&self, centred: &Centred) -> Result<Model> {
        let constant_field =
            |column| self.data.observed_mean(column) * (1.0 - 1.0 / self.rows()).atanh();
        let mut fields: Vec<f64> = (0..self.data.variables()).map(constant_field).collect();
        for (&column, field) in
            self.columns.iter().zip(centred.features.plain_fields(&centred.parameters))
        {
            fields[column] = field;
        }
        let edges = centred.edges().map(|([i, j], coupling)| {
            (self.columns[i as usize], self.columns[j as usize], coupling)
        });
        let plus_one = Some(self.data.plus_one().into());
        Model::new(fields, edges)?.with_plus_one(plus_one).with_names(self.data.names().to_vec())
    }
}
