//! How much a fit's graph would change with another sample: the same estimator, on resampled rows.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rand::RngExt;
use serde::{Deserialize, Serialize};
use statrs::statistics::{Data as Values, OrderStatistics};

use super::parallel::SharedWatch;
use super::selection::{Estimate, Estimator};
use super::{Data, Edge, Fit, FitSettings, Model, unit_rng};
use crate::backend::{Backend, with_threads};
use crate::error::{Error, Result, require};
use crate::optim::watch::{Progress, Stage, Status, Watch};

/// Every resample's edges are kept until the end.
const MOST_RESAMPLES: usize = 100_000;

/// How to resample.
#[derive(Clone, Debug, PartialEq)]
pub struct BootstrapSettings {
    /// The number of resamples.
    pub resamples: usize,
    /// Rows are drawn in runs of this many, which wrap round at the end. A time series needs runs
    /// that are longer than its memory.
    pub block_rows: usize,
    /// The share of the resamples that each interval holds.
    pub level: f64,
    /// The same seed gives the same result, on any number of threads.
    pub seed: u64,
    /// Where the chains run.
    pub backend: Backend,
    /// CPU threads. By default, those of the current rayon pool.
    pub threads: Option<usize>,
}

impl Default for BootstrapSettings {
    fn default() -> Self {
        let (backend, threads) = (Backend::Auto, None);
        Self { resamples: 1000, block_rows: 1, level: 0.95, seed: 0, backend, threads }
    }
}

/// The graph that one resample gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resample {
    /// Which resample it is, from 0.
    pub index: usize,
    /// `None` if its fit broke down.
    pub edges: Option<Vec<Edge>>,
}

/// A quantity in the fit, and over the resamples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spread {
    /// Its value in the fit.
    pub estimate: f64,
    /// The share of the resamples in which it is not zero.
    pub frequency: f64,
    /// Its mean, zeros included.
    pub mean: f64,
    /// The lower end of its percentile interval, zeros included.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// What a bootstrap found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stability {
    /// The resamples behind the figures.
    pub resamples: usize,
    /// The resamples that were left out because their fits broke down.
    pub failures: usize,
    /// The share of the resamples that each interval holds.
    pub level: f64,
    /// The variables' names, in order.
    pub names: Vec<String>,
    /// `(i, j, J_ij)`, sorted, for each pair with an edge in the fit or in any resample.
    pub edges: Vec<(usize, usize, Spread)>,
    /// For each variable, the sum of `|J|` over its edges.
    pub strengths: Vec<Spread>,
}

/// Repeats `fit` on resamples of the rows of `data`, at its lambda, and pruned and refitted if it
/// was.
///
/// ```
/// use spinfit::ising::{self, BootstrapSettings, FitSettings, Model, SampleSettings};
///
/// let data = Model::planted(8, 1)?.sample(2000, &SampleSettings::default())?.data;
/// let fit = ising::fit(&data, &FitSettings::default())?;
/// let settings = BootstrapSettings { resamples: 50, ..BootstrapSettings::default() };
/// for (i, j, coupling) in ising::bootstrap(&data, &fit, &settings)?.edges {
///     println!("{i}, {j}: in {} of resamples, from {} to {}", coupling.frequency, coupling.low, coupling.high);
/// }
/// # Ok::<(), spinfit::Error>(())
/// ```
pub fn bootstrap(data: &Data, fit: &Fit, settings: &BootstrapSettings) -> Result<Stability> {
    Bootstrap::new(data, fit, settings)?.run_all(|_| ControlFlow::Continue(()))
}

/// The parts of a [`bootstrap`], for callers who follow its progress or share out the resamples
/// themselves.
pub struct Bootstrap<'a> {
    data: &'a Data,
    model: &'a Model,
    settings: &'a BootstrapSettings,
    problem: FitSettings,
}

/// Where the fit of every resample begins.
struct Start {
    estimate: Estimate,
    step: f64,
}

impl<'a> Bootstrap<'a> {
    /// It is an error unless `fit` is of `data`.
    pub fn new(data: &'a Data, fit: &'a Fit, settings: &'a BootstrapSettings) -> Result<Self> {
        settings.check(data)?;
        fit.check_data(data)?;
        let problem = FitSettings {
            seed: settings.seed,
            backend: settings.backend,
            start: None,
            ..fit.settings.clone()
        };
        problem.check(data.variables())?;
        Ok(Self { data, model: &fit.model, settings, problem })
    }

    /// Runs every resample, and combines them. If `callback` breaks, the result is from those that
    /// had finished, or [`Error::Cancelled`] if none had.
    pub fn run_all(
        &self,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Stability> {
        let resamples = self.run(0..self.settings.resamples, callback)?;
        if resamples.is_empty() { Err(Error::Cancelled) } else { self.combine(&resamples) }
    }

    /// Fits these resamples, one on each thread at a time. Each depends on the seed and its index
    /// alone. If `callback` breaks, the result is those that had finished.
    pub fn run(
        &self,
        indices: Range<usize>,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Vec<Resample>> {
        let mut watch = Watch::new(None, callback);
        let shared = SharedWatch::new(&mut watch, Stage::Resampling, indices.len());
        let taken = AtomicUsize::new(indices.start);
        let work = |start: &Start| {
            let mut done = Vec::new();
            while let index = taken.fetch_add(1, Relaxed)
                && index < indices.end
            {
                match self.resample(index, start, shared.branch()) {
                    Ok(resample) => done.push(resample),
                    Err(Error::Cancelled) => break,
                    Err(error) => {
                        shared.stop();
                        return Err(error);
                    }
                }
                shared.finish(1);
            }
            Ok(done)
        };
        let shares = with_threads(self.settings.threads, || {
            let start = self.start(shared.branch())?;
            rayon::broadcast(|_| work(&start)).into_iter().collect::<Result<Vec<_>>>()
        })?;
        Ok(shares.into_iter().flatten().collect())
    }

    /// Summarises any resamples, in any order.
    pub fn combine(&self, resamples: &[Resample]) -> Result<Stability> {
        let graphs: Vec<&[Edge]> =
            resamples.iter().filter_map(|resample| resample.edges.as_deref()).collect();
        require!(
            !graphs.is_empty(),
            "no resample could be fitted; try a larger --lambda or --ridge"
        );
        let variables = self.model.variables();
        require!(
            graphs.iter().copied().flatten().all(|edge| edge.i < edge.j && edge.j < variables),
            "a resample has an edge that is not among the fit's {variables} variables"
        );

        let mut couplings: BTreeMap<_, Vec<f64>> =
            self.model.edges().iter().map(|edge| ((edge.i, edge.j), Vec::new())).collect();
        for edge in graphs.iter().copied().flatten() {
            couplings.entry((edge.i, edge.j)).or_default().push(edge.coupling);
        }
        let edges = couplings.into_iter().map(|((i, j), mut values)| {
            values.resize(graphs.len(), 0.0);
            (i, j, Spread::of(self.model.coupling(i, j), values, self.settings.level))
        });
        let resampled: Vec<_> = graphs.iter().map(|edges| strengths(variables, edges)).collect();
        let fitted = strengths(variables, self.model.edges()).into_iter().enumerate();
        let strengths = fitted.map(|(variable, strength)| {
            let values = resampled.iter().map(|strengths| strengths[variable]).collect();
            Spread::of(strength, values, self.settings.level)
        });
        Ok(Stability {
            resamples: graphs.len(),
            failures: resamples.len() - graphs.len(),
            level: self.settings.level,
            names: self.model.names().to_vec(),
            edges: edges.collect(),
            strengths: strengths.collect(),
        })
    }

    /// Fits the penalised model again, roughly, since a refit does not keep it.
    fn start(&self, mut watch: Watch) -> Result<Start> {
        let (mut estimator, lambda) =
            (Estimator::new(self.data, &self.problem), self.problem.lambda);
        let penalised = estimator.propose(lambda, Some(self.model), &mut watch)?.model;
        let estimate = Estimate { penalised, ..Estimate::at(lambda, self.model.clone()) };
        Ok(Start { estimate, step: estimator.step })
    }

    fn resample(&self, index: usize, start: &Start, mut watch: Watch) -> Result<Resample> {
        let (mut rng, rows) = (unit_rng(self.settings.seed, index), self.data.rows());
        let firsts = std::iter::repeat_with(|| rng.random_range(0..rows));
        let runs = firsts.flat_map(|first| first..first + self.settings.block_rows);
        let data = self.data.select_rows(&Vec::from_iter(runs.take(rows).map(|row| row % rows)));

        let mut estimator =
            Estimator { rng, step: start.step, ..Estimator::new(&data, &self.problem) };
        let estimate =
            estimator.estimate(self.problem.lambda, Some(&start.estimate), &mut watch)?;
        let edges = match estimate.failure {
            Some(Status::Cancelled) => return Err(Error::Cancelled),
            Some(_) => None,
            None => Some(estimate.answer.model.edges().to_vec()),
        };
        Ok(Resample { index, edges })
    }
}

impl BootstrapSettings {
    /// Refuses settings that are invalid, or do not suit `data`. It saves fitting first to find
    /// that out.
    pub fn check(&self, data: &Data) -> Result<()> {
        let Self { resamples, block_rows, level, .. } = *self;
        require!(
            (1..=MOST_RESAMPLES).contains(&resamples),
            "the resamples must number from 1 to {MOST_RESAMPLES}, not {resamples}"
        );
        let longest = data.rows().div_ceil(2);
        require!(
            (1..=longest).contains(&block_rows),
            "a block must have from 1 to {longest} rows, which is half the data, not {block_rows}"
        );
        require!(level > 0.0 && level < 1.0, "the level must be between 0 and 1, not {level}");
        Ok(())
    }
}

impl Spread {
    fn of(estimate: f64, mut values: Vec<f64>, level: f64) -> Self {
        // The sum must not depend on the order in which resamples finished.
        values.sort_by(f64::total_cmp);
        let count = values.len() as f64;
        let frequency = values.iter().filter(|&&value| value != 0.0).count() as f64 / count;
        let mean = values.iter().sum::<f64>() / count;
        let mut values = Values::new(values);
        let [low, high] = [-level, level].map(|offset| values.quantile((1.0 + offset) / 2.0));
        Self { estimate, frequency, mean, low, high }
    }
}

/// Each variable's sum of `|J|`.
pub(crate) fn strengths(variables: usize, edges: &[Edge]) -> Vec<f64> {
    let mut strengths = vec![0.0; variables];
    for edge in edges {
        strengths[edge.i] += edge.coupling.abs();
        strengths[edge.j] += edge.coupling.abs();
    }
    strengths
}
