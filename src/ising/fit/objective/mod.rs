//! The penalised likelihood of one table: what each feature must match, and what it costs.
//!
//! Constant columns have no optimum and no edges, so they are set aside. The rest are the *sites*.

mod columns;
mod terms;

use std::borrow::Cow;
use std::collections::BTreeMap;

pub use terms::{Term, penalty};

use super::completion::{Gaps, site_cells};
use super::settings::{DEFAULT_TOLERANCE, FitSettings};
use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{Features, Pair, pairs_of};
use crate::error::{Result, require};
use crate::ising::Data;
use crate::ising::centred::Centred;
use crate::memory::Budget;

/// Up to this many pairs are listed, so that the data is counted once however long it is.
const FEW_PAIRS: usize = 1 << 15;
/// Without an L1 penalty every pair is an edge.
const MOST_DENSE_PAIRS: usize = 1 << 23;
/// Roughly, for chains, samples and a working set.
const BYTES_PER_SITE: u64 = 16 << 10;
const BYTES_PER_PAIR: u64 = 1 << 10;
/// Monte Carlo error may add this share to the estimate's own statistical error, at the default
/// tolerance.
const EXCESS_SHARE: f64 = 0.03;
/// An excess below this many nats a row is not worth chasing, however many rows there are.
const LEAST_EXCESS: f64 = 1e-5;

pub struct Objective<'a> {
    pub data: &'a Data,
    pub settings: &'a FitSettings,
    /// Each site's column in the data.
    columns: Vec<usize>,
    /// The rows that have an observed cell. A missing cell is filled at random, which serves for
    /// scales and starts.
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
        let all_pairs = columns.len() * columns.len().saturating_sub(1) / 2;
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
                pairs_of(columns.len()).collect()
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
        pairs_of(self.sites())
            .filter(|pair| self.weights.get(pair) != Some(&f64::INFINITY))
            .collect()
    }

    pub fn has_weight(&self, pair: &Pair) -> bool {
        self.weights.contains_key(pair)
    }

    /// `pairs` are sorted and distinct.
    pub fn features(&self, pairs: Vec<Pair>) -> Features {
        Features { centres: self.means.clone(), pairs }
    }

    /// The penalty on a typical pair, in standard deviations of its feature.
    pub fn typical_penalty(&self) -> f64 {
        let sites = self.variances.iter().zip(&self.scales);
        let ratios: f64 = sites.map(|(variance, scale)| variance / (scale * scale)).sum();
        self.settings.lambda / (ratios / self.sites() as f64)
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
}
