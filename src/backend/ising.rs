//! The kernels that an Ising model needs from a back end.
//!
//! A set bit is the spin +1. Models are written in centred features, `s_i - c_i` for each site and
//! `(s_i - c_i)(s_j - c_j)` for each listed pair. A vector has one entry a feature, sites first.

use std::ops::Range;

use rayon::prelude::*;

use super::bits::{BitMatrix, LINE_BITS};
use super::space::Space;
use crate::Result;

/// Standard errors come from this many groups of rows. Row `r` is in group `r / 32 % GROUPS`.
pub const GROUPS: usize = 64;

/// The fewest rows that fill every group equally.
pub const GROUPED_ROWS: usize = 32 * GROUPS;

/// Chains come in multiples of this.
pub const CHAIN_BLOCK: usize = LINE_BITS;

/// Two sites, the smaller first.
pub type Pair = [u32; 2];

/// Every pair of `sites` sites, in order.
pub fn pairs_of(sites: usize) -> impl Iterator<Item = Pair> {
    (0..sites as u32).flat_map(move |i| (i + 1..sites as u32).map(move |j| [i, j]))
}

/// A list of centred features.
#[derive(Clone, Debug, PartialEq)]
pub struct Features {
    pub centres: Vec<f64>,
    /// Sorted and distinct.
    pub pairs: Vec<Pair>,
}

impl Features {
    pub fn sites(&self) -> usize {
        self.centres.len()
    }

    pub fn len(&self) -> usize {
        self.sites() + self.pairs.len()
    }

    /// The fields `h` of the same distribution written as `exp(h.s + sum J_ij s_i s_j)`.
    pub fn plain_fields(&self, parameters: &[f64]) -> Vec<f64> {
        let (fields, couplings) = parameters.split_at(self.sites());
        let mut fields = fields.to_vec();
        for (&[i, j], coupling) in self.pairs.iter().zip(couplings) {
            fields[i as usize] -= coupling * self.centres[j as usize];
            fields[j as usize] -= coupling * self.centres[i as usize];
        }
        fields
    }

    /// The mean of a pair's feature, from the share of rows with both bits set and the means of its
    /// sites' features.
    #[inline(always)]
    pub fn centred_product(
        &self,
        [i, j]: [usize; 2],
        both: f64,
        [shift_i, shift_j]: [f64; 2],
    ) -> f64 {
        let (raised_i, raised_j) = (1.0 + self.centres[i], 1.0 + self.centres[j]);
        4.0 * both - raised_i * (raised_j + shift_j) - raised_j * shift_i
    }

    /// One estimate a feature. `counts` gives, for each group of the `rows`, those with all its
    /// sites set.
    pub fn estimates(
        &self,
        rows: usize,
        counts: impl Fn(usize) -> [u32; GROUPS] + Sync,
    ) -> Vec<Estimate> {
        const FEATURES_PER_TASK: usize = 200;
        let per_row = GROUPS as f64 / rows as f64;
        let shares = |feature: usize| counts(feature).map(|count| f64::from(count) * per_row);
        let shifts = |site: usize| shares(site).map(|share| 2.0 * share - 1.0 - self.centres[site]);
        let estimate = |feature: usize| {
            let values = match feature.checked_sub(self.sites()) {
                None => shifts(feature),
                Some(pair) => {
                    let [i, j] = self.pairs[pair].map(|site| site as usize);
                    let (both, first, second) = (shares(feature), shifts(i), shifts(j));
                    std::array::from_fn(|g| {
                        self.centred_product([i, j], both[g], [first[g], second[g]])
                    })
                }
            };
            let mean = values.iter().sum::<f64>() / GROUPS as f64;
            let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
            Estimate { mean, error: (squares / (GROUPS * (GROUPS - 1)) as f64).sqrt() }
        };
        (0..self.len()).into_par_iter().with_min_len(FEATURES_PER_TASK).map(estimate).collect()
    }

    /// Vector operations in one sweep of one chain on the CPU, roughly.
    pub fn sweep_cost(&self) -> f64 {
        self.sites() as f64 + 0.1 * self.pairs.len() as f64
    }

    /// Roughly how long one core takes over this many sweeps of single chains.
    pub fn core_seconds(&self, sweeps: f64) -> f64 {
        sweeps * self.sweep_cost() * 1e-10
    }

    /// For each site, its neighbours, each with the index of their pair.
    pub fn neighbours(&self) -> Vec<Vec<(u32, u32)>> {
        let mut neighbours = vec![Vec::new(); self.sites()];
        for (&[i, j], pair) in self.pairs.iter().zip(0..) {
            neighbours[i as usize].push((j, pair));
            neighbours[j as usize].push((i, pair));
        }
        neighbours
    }

    /// For each cluster, the indices of the pairs with exactly one site in it.
    pub fn crossing_pairs(&self, clusters: &[Vec<u32>]) -> Vec<Vec<u32>> {
        let neighbours = if clusters.is_empty() { Vec::new() } else { self.neighbours() };
        let crossing = |cluster: &Vec<u32>| {
            let links = cluster.iter().flat_map(|&site| &neighbours[site as usize]);
            links
                .filter(|(other, _)| cluster.binary_search(other).is_err())
                .map(|&(_, pair)| pair)
                .collect()
        };
        clusters.iter().map(crossing).collect()
    }
}

/// A mean over rows, with its standard error over the groups.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub mean: f64,
    pub error: f64,
}

/// A test of every pair, by its gradient: the feature's mean in the sample less its mean in the
/// data.
///
/// A pair is returned if
/// `|gradient| + errors * standard error + margin > cut * scales[i] * scales[j]`.
pub struct Scan<'a, Bits> {
    /// Its rows are a multiple of [`GROUPED_ROWS`]. `None` stands for independent spins at the
    /// centres.
    pub sample: Option<&'a Bits>,
    pub data: &'a Bits,
    /// The data's means.
    pub centres: &'a [f64],
    pub scales: &'a [f64],
    pub cut: f64,
    pub errors: f64,
    pub margin: f64,
}

/// A pair that a [`Scan`] returned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Finding {
    pub pair: Pair,
    pub gradient: f32,
}

pub trait IsingKernels: Space {
    /// A bit matrix with one column a site.
    type Bits: Send;
    type Chains: Chains<Self> + Send;
    type Tally: Tally<Self> + Send;

    /// The fewest chains that keep the back end busy: a power of two, at least [`CHAIN_BLOCK`].
    fn fewest_chains(&self, sites: usize) -> usize;

    fn upload_bits(&self, bits: &BitMatrix) -> Result<Self::Bits>;

    /// Room for [`Chains::record`] to fill.
    fn empty_bits(&self, rows: usize, sites: usize) -> Result<Self::Bits>;

    /// One chain for each row of `start`, with all parameters zero.
    ///
    /// Each of `clusters` lists, in order, sites that [`Chains::flip_clusters`] tries to flip
    /// together.
    fn chains(
        &self,
        features: &Features,
        clusters: &[Vec<u32>],
        start: &BitMatrix,
        seed: u64,
    ) -> Result<Self::Chains>;

    fn tally(&self, features: &Features) -> Result<Self::Tally>;

    /// Tests the pairs whose smaller site is in `first_sites`, and returns the findings in any
    /// order.
    fn scan(&self, scan: &Scan<Self::Bits>, first_sites: Range<usize>) -> Result<Vec<Finding>>;
}

/// Independent Markov chains whose stationary law is proportional to `exp(parameters . features)`.
pub trait Chains<K: IsingKernels> {
    fn set_parameters(&mut self, parameters: &K::Vector) -> Result<()>;

    /// From now on, a site changes in a chain only if its bit in `free` is set. Call it before
    /// parameters are set, on chains with no clusters.
    ///
    /// `free` has the shape of the chains' start, whose rows need then be no multiple of
    /// [`CHAIN_BLOCK`].
    fn clamp(&mut self, free: &BitMatrix) -> Result<()>;

    /// Redraws every site from its conditional law, `sweeps` times over.
    fn sweep(&mut self, sweeps: usize) -> Result<()>;

    /// Redraws each cluster in turn between its state and its mirror image, by their weights, in a
    /// random `share` of the chains.
    fn flip_clusters(&mut self, share: f32) -> Result<()>;

    /// Writes each feature's mean over the chains, less its target, to `gradient`.
    fn gradient(&mut self, targets: &K::Vector, gradient: &mut K::Vector) -> Result<()>;

    /// `direction . features` for each chain, up to a constant: exactly, `h.s + sum J_ij s_i s_j`
    /// for the plain fields and the couplings of `direction`.
    fn log_weights(&mut self, direction: &K::Vector) -> Result<Vec<f32>>;

    /// Copies the first `rows.len()` chains to `rows` of `sample`. Both ends are multiples of
    /// [`CHAIN_BLOCK`].
    fn record(&mut self, sample: &mut K::Bits, rows: Range<usize>) -> Result<()>;

    fn spins(&mut self) -> Result<BitMatrix>;
}

/// Exact counts of features in each group, over any number of samples.
pub trait Tally<K: IsingKernels> {
    /// Counts the first `rows` rows of `sample`, a multiple of [`GROUPED_ROWS`].
    fn add(&mut self, sample: &K::Bits, rows: usize) -> Result<()>;

    /// One estimate a feature, over all rows added.
    fn estimates(&mut self) -> Result<Vec<Estimate>>;
}
