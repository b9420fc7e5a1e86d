//! Finds sets of sites that single-site updates cannot turn over, but one joint flip can.
//!
//! Duplicate columns, linked markers and ordered magnets are such sets. Flipping any fixed set by
//! its conditional law leaves the model invariant, so a poor choice costs time and never accuracy.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{CHAIN_BLOCK, Chains, Features, IsingKernels, Pair};
use crate::ising::centred::Centred;

/// Candidates are the connected components of the edges whose correlation reaches each of these.
const LEVELS: [f64; 4] = [0.9, 0.7, 0.4, 0.0];
/// A set whose couplings hold less energy than this, in nats, turns over by itself.
const LEAST_BINDING: f64 = 3.0;
/// A mirror image rarer than this weighs nothing.
const LEAST_FLIP_RATE: f64 = 1e-5;
/// A set is slow if fewer than a quarter of chains turn it over in this many sweeps.
const TRIAL_SWEEPS: usize = 32;

/// The clusters worth flipping in chains that now stand at `spins`.
pub fn slow_clusters(model: &Centred, spins: &BitMatrix) -> Result<Vec<Vec<u32>>> {
    let spins = spins.cycle_rows(spins.rows().min(8 * CHAIN_BLOCK));
    let mut clusters = bound_sets(model, &spins);
    for filter in [flippable, stubborn] {
        if !clusters.is_empty() {
            clusters = filter(model, &spins, clusters)?;
        }
    }
    Ok(clusters)
}

/// An edge, as the chains show it.
struct Bond {
    pair: Pair,
    /// Its absolute value.
    correlation: f64,
    /// The mean of the edge's term in the log weight.
    energy: f64,
}

/// The model's edges, most correlated first.
fn bonds(model: &Centred, spins: &BitMatrix) -> Vec<Bond> {
    let means = spins.spin_means();
    let about_means = Features { centres: means.clone(), pairs: model.features.pairs.clone() };
    let covariances = Cpu::new().feature_means(&about_means, spins).split_off(model.sites());

    let mut bonds: Vec<_> = (model.edges().zip(covariances))
        .map(|((pair, coupling), covariance)| {
            let [first, second] = pair.map(|site| means[site as usize]);
            let spread = ((1.0 - first * first) * (1.0 - second * second)).sqrt();
            let correlation = if spread > 0.0 { covariance.abs() / spread } else { 0.0 };
            Bond { pair, correlation, energy: coupling * (covariance + first * second) }
        })
        .collect();
    bonds.sort_by(|a, b| b.correlation.total_cmp(&a.correlation));
    bonds
}

/// Sets of sites that move together, at several strengths of correlation.
fn bound_sets(model: &Centred, spins: &BitMatrix) -> Vec<Vec<u32>> {
    let bonds = bonds(model, spins);
    let mut components = Components::new(model.sites());
    let mut candidates = BTreeSet::new();
    let mut linked = 0;
    for level in LEVELS {
        let strong = bonds.partition_point(|bond| bond.correlation >= level);
        bonds[linked..strong].iter().for_each(|bond| components.join(bond.pair));
        linked = strong;

        let roots: Vec<_> =
            (0..model.sites() as u32).map(|site| components.root(site) as usize).collect();
        let mut bindings = vec![0.0; roots.len()];
        for bond in &bonds {
            let [first, second] = bond.pair.map(|site| roots[site as usize]);
            if first == second {
                bindings[first] += bond.energy;
            }
        }
        let mut members = vec![Vec::new(); roots.len()];
        for (&root, site) in
            roots.iter().zip(0..).filter(|&(&root, _)| bindings[root] >= LEAST_BINDING)
        {
            members[root].push(site);
        }
        candidates.extend(members.into_iter().filter(|sites| !sites.is_empty()));
    }

    candidates.into_iter().collect()
}

/// The candidates whose mirror images have some weight.
fn flippable(
    model: &Centred,
    spins: &BitMatrix,
    candidates: Vec<Vec<u32>>,
) -> Result<Vec<Vec<u32>>> {
    let mut chains = Cpu::new().chains(&model.features, &candidates, spins, 0)?;
    chains.set_parameters(&model.parameters)?;
    let rated = candidates.into_iter().zip(chains.flip_rates());
    Ok(rated.filter(|&(_, rate)| rate >= LEAST_FLIP_RATE).map(|(sites, _)| sites).collect())
}

/// The candidates that sweeps leave facing one way, whether they start as in `spins` or mirrored.
fn stubborn(
    model: &Centred,
    spins: &BitMatrix,
    mut candidates: Vec<Vec<u32>>,
) -> Result<Vec<Vec<u32>>> {
    let mut start = spins.cycle_rows(CHAIN_BLOCK);
    for site in 0..model.sites() {
        start.words_mut(site)[CHAIN_BLOCK / 64..].iter_mut().for_each(|word| *word = !*word);
    }
    let mut chains = Cpu::new().chains(&model.features, &[], &start, 0)?;
    chains.set_parameters(&model.parameters)?;
    chains.sweep(TRIAL_SWEEPS)?;
    let end = chains.spins()?;
    candidates.retain(|sites| {
        let changes = |chain| {
            sites
                .iter()
                .filter(|&&site| start.get(chain, site as usize) != end.get(chain, site as usize))
                .count()
        };
        let turned =
            |chains: Range<usize>| chains.filter(|&chain| 2 * changes(chain) > sites.len()).count();
        turned(0..CHAIN_BLOCK / 2).max(turned(CHAIN_BLOCK / 2..CHAIN_BLOCK)) < CHAIN_BLOCK / 8
    });
    Ok(candidates)
}

/// Union-find over sites.
struct Components {
    parents: Vec<u32>,
}

impl Components {
    fn new(sites: usize) -> Self {
        Self { parents: (0..sites as u32).collect() }
    }

    fn root(&mut self, mut site: u32) -> u32 {
        while self.parents[site as usize] != site {
            self.parents[site as usize] = self.parents[self.parents[site as usize] as usize];
            site = self.parents[site as usize];
        }
        site
    }

    fn join(&mut self, [i, j]: Pair) {
        let root = self.root(i);
        self.parents[root as usize] = self.root(j);
    }
}
