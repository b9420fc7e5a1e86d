//! A workload for each kernel, written once for every back end.
//!
//! A new row needs an entry in [`KERNELS`], an arm in [`Kernel::prepare`], and a function that
//! returns its [`Trial`].

use std::sync::OnceLock;

use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};

use super::inputs::{Graph, random_bits, random_values};
use super::{Processor, Settings, Trial};
use crate::backend::ising::{CHAIN_BLOCK, Chains, GROUPED_ROWS, IsingKernels, Scan, Tally};
use crate::backend::penalty::Separable;
use crate::backend::space::{Iterate, Move, State};
use crate::backend::sums::{Anchor, Batch, Design, Loss, Minibatches, SumKernels};
use crate::backend::{on_backend, with_threads};
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::{Backend, Result};

/// A kernel, and a problem to time it on.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// What it does, and on what.
    pub name: &'static str,
    /// What its rate counts.
    pub unit: &'static str,
    job: Job,
}

#[derive(Clone, Copy, Debug)]
enum Job {
    Sweep(Graph),
    FlipClusters,
    LogWeights,
    Gradient,
    Tally,
    Scan { errors: f64 },
    Minibatch,
    Step,
}

const SPARSE: Graph = Graph::Even { sites: 1000, degree: 4 };
const DENSE: Graph = Graph::Dense { sites: 500 };
const HUBS: Graph = Graph::Hubs { sites: 1000, degree: 16 };
const LARGE: Graph = Graph::Even { sites: 50_000, degree: 4 };
/// As many pairs as a fit of [`SPARSE`] watches.
const WORKING_SET: Graph = Graph::Even { sites: 1000, degree: 80 };

/// Every kernel, in the order of the report.
pub const KERNELS: &[Kernel] = &[
    Kernel { name: "sampler, sparse", unit: "updates", job: Job::Sweep(SPARSE) },
    Kernel { name: "sampler, dense", unit: "updates", job: Job::Sweep(DENSE) },
    Kernel { name: "sampler, hubs", unit: "updates", job: Job::Sweep(HUBS) },
    Kernel { name: "sampler, 50,000 sites", unit: "updates", job: Job::Sweep(LARGE) },
    Kernel { name: "cluster flips", unit: "proposals", job: Job::FlipClusters },
    Kernel { name: "log weights", unit: "terms", job: Job::LogWeights },
    Kernel { name: "listed pairs", unit: "pair-samples", job: Job::Gradient },
    Kernel { name: "listed pairs, with errors", unit: "pair-samples", job: Job::Tally },
    Kernel { name: "all pairs", unit: "pair-samples", job: Job::Scan { errors: 0.0 } },
    Kernel { name: "all pairs, with errors", unit: "pair-samples", job: Job::Scan { errors: 3.0 } },
    Kernel { name: "minibatch gradient", unit: "cells", job: Job::Minibatch },
    Kernel { name: "proximal step", unit: "coordinates", job: Job::Step },
];

/// A step in which every term of the update plays a part.
pub(super) const FULL_MOVE: Move =
    Move { step: 0.1, prox_step: 0.3, limit: 0.05, momentum: 0.5, average_weight: 0.25 };

impl Kernel {
    /// Builds the problem, and puts it on `processor`.
    pub fn prepare(&self, processor: &Processor, settings: &Settings) -> Result<Trial> {
        let blocks = if processor.backend == Backend::Cpu { processor.threads } else { 1 };
        with_threads(Some(processor.threads), || {
            on_backend!(processor.backend, 0.0, kernels => {
                let rng = Rng::seed_from_u64(settings.seed);
                let mut workshop = Workshop { kernels, blocks, quick: settings.quick, rng };
                match self.job {
                    Job::Sweep(graph) => workshop.sweep(graph),
                    Job::FlipClusters => workshop.flip_clusters(),
                    Job::LogWeights => workshop.log_weights(),
                    Job::Gradient => workshop.gradient(),
                    Job::Tally => workshop.tally(),
                    Job::Scan { errors } => workshop.scan(errors),
                    Job::Minibatch => workshop.minibatch(),
                    Job::Step => workshop.step(),
                }
            })
        })
    }
}

/// Builds trials on one back end.
struct Workshop<'a, K> {
    kernels: &'a K,
    /// The fewest blocks of chains that leave no thread idle.
    blocks: usize,
    quick: bool,
    rng: Rng,
}

/// Chains of a model, at random starts.
struct Ensemble<K: IsingKernels> {
    model: Centred,
    chains: K::Chains,
    count: usize,
    shape: String,
}

impl<K: IsingKernels + SumKernels + 'static> Workshop<'_, K> {
    fn ensemble(&mut self, graph: Graph, clusters: &[Vec<u32>]) -> Result<Ensemble<K>> {
        let model = graph.model(&mut self.rng);
        let count = self.kernels.fewest_chains(model.sites()).max(self.blocks * CHAIN_BLOCK);
        let start = random_bits(count, model.sites(), &mut self.rng);
        let mut chains =
            self.kernels.chains(&model.features, clusters, &start, self.rng.random())?;
        chains.set_parameters(&self.kernels.upload(&model.parameters)?)?;
        let shape = format!("{}, {count} chains", describe(&model));
        Ok(Ensemble { model, chains, count, shape })
    }

    /// A trial that calls `once` for each repeat.
    fn repeat(
        &self,
        shape: String,
        items: usize,
        mut once: impl FnMut() -> Result<()> + Send + 'static,
    ) -> Result<Trial> {
        Trial::new(self.kernels, shape, items, move |repeats| (0..repeats).try_for_each(|_| once()))
    }

    fn sweep(&mut self, graph: Graph) -> Result<Trial> {
        let Ensemble { model, mut chains, count, shape } = self.ensemble(graph, &[])?;
        Trial::new(self.kernels, shape, model.sites() * count, move |sweeps| chains.sweep(sweeps))
    }

    fn flip_clusters(&mut self) -> Result<Trial> {
        let clusters: Vec<_> = (0..100).map(|k| Vec::from_iter(10 * k..10 * (k + 1))).collect();
        let Ensemble { mut chains, count, shape, .. } = self.ensemble(SPARSE, &clusters)?;
        let shape = format!("{shape}, {} clusters", clusters.len());
        self.repeat(shape, clusters.len() * count, move || chains.flip_clusters(0.5))
    }

    fn log_weights(&mut self) -> Result<Trial> {
        let Ensemble { model, mut chains, count, shape } = self.ensemble(WORKING_SET, &[])?;
        let direction = self.kernels.upload(&model.parameters)?;
        let terms = model.features.pairs.len() * count;
        self.repeat(shape, terms, move || chains.log_weights(&direction).map(drop))
    }

    fn gradient(&mut self) -> Result<Trial> {
        let Ensemble { model, mut chains, count, shape } = self.ensemble(WORKING_SET, &[])?;
        let zeros = vec![0.0; model.features.len()];
        let (targets, mut gradient) = (self.kernels.upload(&zeros)?, self.kernels.upload(&zeros)?);
        self.repeat(shape, zeros.len() * count, move || chains.gradient(&targets, &mut gradient))
    }

    fn bits(&mut self, rows: usize, sites: usize) -> Result<K::Bits> {
        self.kernels.upload_bits(&random_bits(rows, sites, &mut self.rng))
    }

    fn rows(&self) -> usize {
        if self.quick { GROUPED_ROWS } else { 16 * GROUPED_ROWS }
    }

    fn tally(&mut self) -> Result<Trial> {
        let (model, rows) = (WORKING_SET.model(&mut self.rng), self.rows());
        let sample = self.bits(rows, model.sites())?;
        let mut tally = self.kernels.tally(&model.features)?;
        let shape = format!("{}, {rows} rows", describe(&model));
        self.repeat(shape, model.features.len() * rows, move || tally.add(&sample, rows))
    }

    fn scan(&mut self, errors: f64) -> Result<Trial> {
        let (sites, rows) = (if self.quick { 512 } else { 4096 }, self.rows());
        let (sample, data) = (self.bits(rows, sites)?, self.bits(rows, sites)?);
        let (kernels, centres, scales) = (self.kernels.clone(), vec![0.0; sites], vec![1.0; sites]);
        // About one pair in a thousand passes, as in a fit.
        let cut = (3.3 * 2f64.sqrt() + errors) / (rows as f64).sqrt();
        let shape = format!("{sites} sites, {rows} rows each of sample and data");
        self.repeat(shape, sites * (sites - 1) * rows, move || {
            let (sample, data, centres, scales) = (Some(&sample), &data, &centres, &scales);
            let scan = Scan { sample, data, centres, scales, cut, errors, margin: 0.0 };
            kernels.scan(&scan, 0..sites).map(drop)
        })
    }

    fn minibatch(&mut self) -> Result<Trial> {
        // A trial outlives this call, and the CPU's minibatches borrow their design.
        static DESIGNS: [OnceLock<DMatrix<f64>>; 2] = [const { OnceLock::new() }; 2];
        let (rows, columns, stride) = if self.quick { (4096, 64, 4) } else { (32_768, 512, 4) };
        let design = DESIGNS[usize::from(self.quick)].get_or_init(|| {
            DMatrix::from_vec(
                rows,
                columns,
                random_values(rows * columns, -1.0..1.0, &mut self.rng),
            )
        });
        let mut minibatches = self.kernels.minibatches(
            Design::Dense(design),
            &Vec::from_iter(0..columns),
            Loss::Logistic,
        )?;
        let zeros = vec![0.0; columns + 1];
        minibatches.set_anchor(Anchor {
            point: zeros.clone(),
            gradient: zeros.clone(),
            centres: vec![0.0; columns],
            predictors: vec![0.0; rows],
            means: vec![0.5; rows],
        })?;
        let point = self.kernels.upload(&random_values(columns + 1, -0.1..0.1, &mut self.rng))?;
        let (mut gradient, mut offset) = (self.kernels.upload(&zeros)?, 0);
        let shape = format!("{} of {rows} rows, {columns} columns", rows / stride);
        self.repeat(shape, rows / stride * columns, move || {
            offset = (offset + 1) % stride;
            minibatches.gradient(&point, Batch { offset, stride }, &mut gradient)
        })
    }

    fn step(&mut self) -> Result<Trial> {
        let length = if self.quick { 1 << 16 } else { 1 << 20 };
        let start = State::at(random_values(length, 1.0..2.0, &mut self.rng));
        // So slight that the point never decays into subnormal numbers, which are slow.
        let penalty =
            Separable { l1: vec![1e-9; length], ridge: vec![1e-9; length], bounds: Vec::new() };
        let mut iterate = self.kernels.iterate(&start, &vec![1.0; length], &penalty)?;
        self.repeat(format!("{length} coordinates"), length, move || iterate.step(&FULL_MOVE))
    }
}

fn describe(model: &Centred) -> String {
    format!("{} sites, {} pairs", model.sites(), model.features.pairs.len())
}
