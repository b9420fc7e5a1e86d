//! Gibbs chains in blocks of 512, one block to a thread at a time.

use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::gibbs::Conditionals;
use super::lanes::Seeds;
use super::products::Products;
use super::{Cpu, items_per_task};
use crate::Result;
use crate::backend::bits::{BitMatrix, LINE_BITS, Line};
use crate::backend::ising::{Chains, Features, Pair};

pub struct CpuChains {
    cpu: Cpu,
    features: Features,
    conditionals: Conditionals,
    count: usize,
    blocks: Vec<Block>,
    clusters: Vec<Cluster>,
    /// The parameters, kept only if there are clusters.
    parameters: Vec<f64>,
    /// For each cluster, the terms that its flip negates. Built on first use after a change of
    /// parameters.
    boundaries: Vec<Products>,
    /// Scratch: the chains site by site, for counting.
    gathered: BitMatrix,
}

struct Block {
    /// One line a site, then a line that is all +1.
    spins: Vec<Line>,
    /// The bits that may change, one line a site. Empty if all may.
    free: Vec<Line>,
    seeds: Seeds,
}

struct Cluster {
    sites: Vec<u32>,
    /// Indices of the pairs with exactly one site inside.
    crossing: Vec<u32>,
}

impl CpuChains {
    pub fn new(
        cpu: Cpu,
        features: &Features,
        clusters: &[Vec<u32>],
        start: &BitMatrix,
        seed: u64,
    ) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let block = |index| Block {
            spins: (0..features.sites())
                .map(|site| start.column(site)[index])
                .chain([Line([!0; 16])])
                .collect(),
            free: Vec::new(),
            seeds: Seeds::new(&mut rng),
        };
        let crossing = features.crossing_pairs(clusters);
        let mut chains = Self {
            cpu,
            features: features.clone(),
            conditionals: Conditionals::new(features),
            count: start.rows(),
            blocks: (0..start.lines_per_column()).map(block).collect(),
            clusters: clusters
                .iter()
                .cloned()
                .zip(crossing)
                .map(|(sites, crossing)| Cluster { sites, crossing })
                .collect(),
            parameters: Vec::new(),
            boundaries: Vec::new(),
            gathered: BitMatrix::zeros(0, 0),
        };
        chains.set(&vec![0.0; features.len()]);
        chains
    }

    fn set(&mut self, parameters: &[f64]) {
        self.conditionals.set(self.cpu.level, &self.features.centres, parameters);
        if !self.clusters.is_empty() {
            parameters.clone_into(&mut self.parameters);
            self.boundaries.clear();
        }
    }

    /// The terms of the given sites' plain fields and the given pairs' couplings.
    fn products(
        &self,
        fields: &[f64],
        couplings: &[f64],
        sites: impl Iterator<Item = u32>,
        pairs: impl Iterator<Item = u32>,
    ) -> Products {
        let plus_one = self.features.sites() as u32;
        let fields = sites.map(|site| -> (Pair, f64) { ([site, plus_one], fields[site as usize]) });
        let couplings =
            pairs.map(|pair| (self.features.pairs[pair as usize], couplings[pair as usize]));
        Products::new(self.cpu.level, fields.chain(couplings))
    }

    fn build_boundaries(&mut self) {
        let (fields, couplings) = (
            self.features.plain_fields(&self.parameters),
            &self.parameters[self.features.sites()..],
        );
        let boundary = |cluster: &Cluster| {
            self.products(
                &fields,
                couplings,
                cluster.sites.iter().copied(),
                cluster.crossing.iter().copied(),
            )
        };
        self.boundaries = self.clusters.iter().map(boundary).collect();
    }

    /// For each cluster, the mean over the chains of the probability that its flip is taken.
    pub fn flip_rates(&mut self) -> Vec<f64> {
        self.build_boundaries();
        let rate = |boundary: &Products| {
            let sums = self
                .blocks
                .iter()
                .flat_map(|block| boundary.evaluate(self.cpu.level, &block.spins));
            sums.map(|sum| f64::from(1.0 / (1.0 + (2.0 * sum).exp()))).sum::<f64>()
                / self.count as f64
        };
        self.boundaries.par_iter().map(rate).collect()
    }
}

/// Copies the first blocks to the given lines of every column.
fn gather(blocks: &[Block], into: &mut BitMatrix, lines: Range<usize>) {
    let (length, task) = (into.lines_per_column(), items_per_task(16 * lines.len()));
    into.lines_mut().par_chunks_mut(length * task).enumerate().for_each(|(index, columns)| {
        for (column, site) in columns.chunks_exact_mut(length).zip(index * task..) {
            column[lines.clone()]
                .iter_mut()
                .zip(blocks)
                .for_each(|(line, block)| *line = block.spins[site]);
        }
    });
}

impl Chains<Cpu> for CpuChains {
    fn set_parameters(&mut self, parameters: &Vec<f64>) -> Result<()> {
        self.set(parameters);
        Ok(())
    }

    fn clamp(&mut self, free: &BitMatrix) -> Result<()> {
        for (index, block) in self.blocks.iter_mut().enumerate() {
            block.free = (0..free.columns()).map(|site| free.column(site)[index]).collect();
        }
        Ok(())
    }

    fn sweep(&mut self, sweeps: usize) -> Result<()> {
        let blocks = self
            .blocks
            .par_iter_mut()
            .with_min_len(items_per_task(sweeps.saturating_mul(self.conditionals.cost())));
        blocks.for_each(|block| {
            self.conditionals.sweep(
                self.cpu.level,
                &mut block.spins,
                &block.free,
                &mut block.seeds,
                sweeps,
            )
        });
        Ok(())
    }

    fn flip_clusters(&mut self, share: f32) -> Result<()> {
        if self.boundaries.len() < self.clusters.len() {
            self.build_boundaries();
        }
        let task = items_per_task(self.boundaries.iter().map(Products::cost).sum());
        self.blocks.par_iter_mut().with_min_len(task).for_each(|block| {
            for (cluster, boundary) in self.clusters.iter().zip(&self.boundaries) {
                boundary.flip(
                    self.cpu.level,
                    &cluster.sites,
                    share,
                    &mut block.spins,
                    &mut block.seeds,
                );
            }
        });
        Ok(())
    }

    fn gradient(&mut self, targets: &Vec<f64>, gradient: &mut Vec<f64>) -> Result<()> {
        if self.gathered.rows() == 0 {
            self.gathered = BitMatrix::zeros(self.count, self.features.sites());
        }
        gather(&self.blocks, &mut self.gathered, 0..self.blocks.len());
        self.cpu.write_feature_means(&self.features, &self.gathered, gradient);
        gradient.iter_mut().zip(targets).for_each(|(mean, target)| *mean -= target);
        Ok(())
    }

    fn log_weights(&mut self, direction: &Vec<f64>) -> Result<Vec<f32>> {
        let (sites, pairs) = (self.features.sites(), self.features.pairs.len());
        let fields = self.features.plain_fields(direction);
        let products =
            self.products(&fields, &direction[sites..], 0..sites as u32, 0..pairs as u32);
        let blocks = self.blocks.par_iter().with_min_len(items_per_task(products.cost()));
        Ok(blocks.flat_map_iter(|block| products.evaluate(self.cpu.level, &block.spins)).collect())
    }

    fn record(&mut self, sample: &mut BitMatrix, rows: Range<usize>) -> Result<()> {
        gather(&self.blocks, sample, rows.start / LINE_BITS..rows.end / LINE_BITS);
        Ok(())
    }

    fn spins(&mut self) -> Result<BitMatrix> {
        let mut spins = BitMatrix::zeros(self.count, self.features.sites());
        gather(&self.blocks, &mut spins, 0..self.blocks.len());
        Ok(spins)
    }
}
