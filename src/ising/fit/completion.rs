//! Chains over the data's own rows, with observed cells clamped, that fill in the missing ones.
//!
//! The gradient of the marginal likelihood is a feature's mean under the model, less its mean over
//! rows completed by their conditional law. So with missing cells the targets are sampled too.

use std::borrow::Cow;

use rand::{RngExt, SeedableRng};

use super::objective::{Objective, Term};
use super::working_set::WorkingSet;
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{Chains, Estimate, Features, GROUPED_ROWS, GROUPS, IsingKernels};
use crate::ising::centred::Centred;
use crate::ising::sampling::Sampler;
use crate::ising::{Data, Obstacle, Rng};
use crate::optim::proximal::Round;
use crate::optim::watch::{Haltable, Watch};

/// However long the data, a round completes it this often.
const FEWEST_REFRESHES: usize = 4;
/// Clamped chains that need longer than this to forget are given up on.
const LONGEST_LAG: usize = 1 << 12;

/// Where cells are missing.
pub struct Gaps {
    pub cells: BitMatrix,
    /// About the share of a pair's variance that completing a row leaves to chance.
    share: f64,
}

/// The cells of `columns` in the rows that have an observed cell. Missing ones are drawn with the columns' `means`.
pub fn site_cells<'a>(
    data: &'a Data,
    columns: &[usize],
    means: &[f64],
) -> (Cow<'a, BitMatrix>, Option<Gaps>) {
    let select = |bits: &'a BitMatrix| {
        if columns.len() == bits.columns() {
            Cow::Borrowed(bits)
        } else {
            Cow::Owned(bits.select_columns(columns))
        }
    };
    let Some(missing) = data.missing() else { return (select(data.ones()), None) };
    let rows = data.observed_rows();
    let [mut ones, missing] = [data.ones(), missing].map(|bits| {
        if rows.len() == data.rows() {
            select(bits).into_owned()
        } else {
            select(bits).select_rows(&rows)
        }
    });

    let mut rng = Rng::seed_from_u64(0);
    for (site, mean) in means.iter().enumerate() {
        for (word, &gaps) in ones.words_mut(site).iter_mut().zip(missing.words(site)) {
            let lowest_first =
                std::iter::successors(Some(gaps), |rest| Some(rest & rest.wrapping_sub(1)));
            for rest in lowest_first.take(gaps.count_ones() as usize) {
                *word |= u32::from(rng.random_bool((1.0 + mean) / 2.0)) << rest.trailing_zeros();
            }
        }
    }
    (Cow::Owned(ones), Some(Gaps::new(missing)).filter(|gaps| gaps.share > 0.0))
}

impl Gaps {
    fn new(cells: BitMatrix) -> Self {
        let missing: usize = (0..cells.columns()).map(|site| cells.count_ones(site)).sum();
        Self {
            share: (2.0 * missing as f64 / (cells.rows() * cells.columns()).max(1) as f64).min(1.0),
            cells,
        }
    }

    /// The completed rows to draw for each sample from the model, for the least noise at a given cost.
    pub fn rows_per_sample(&self) -> f64 {
        self.share.sqrt()
    }

    /// Chains for at least `rows` rows: whole copies of `completed`.
    fn chains<K: IsingKernels>(
        &self,
        kernels: &K,
        features: &Features,
        completed: &BitMatrix,
        rows: usize,
        rng: &mut Rng,
    ) -> Result<Sampler<K>> {
        let copies = rows.div_ceil(self.cells.rows()).max(1);
        let repeat = |bits| BitMatrix::concatenate(&vec![bits; copies]);
        let mut sampler = Sampler::new(kernels, features, &[], &repeat(completed), rng)?;
        sampler.chains.clamp(&repeat(&self.cells))?;
        Ok(sampler)
    }
}

/// What to take from a feature's mean over completed rows to get its target. It is zero unless targets are smoothed.
fn offsets(objective: &Objective, features: &Features, terms: &[Term]) -> Vec<f64> {
    let means = Cpu::new().feature_means(features, &objective.bits);
    means.iter().zip(terms).map(|(mean, term)| mean - term.target).collect()
}

/// Snapshots of the chains, `thin` sweeps apart, one below another until there are `rows` rows.
fn stack<K: IsingKernels>(
    sampler: &mut Sampler<K>,
    rows: usize,
    thin: usize,
    watch: &mut Watch,
) -> Haltable<BitMatrix> {
    let mut snapshots = Vec::new();
    for _ in 0..rows.div_ceil(sampler.count()).max(1) {
        sampler.run(thin, watch)?;
        snapshots.push(sampler.chains.spins()?);
    }
    Ok(BitMatrix::concatenate(&snapshots.iter().collect::<Vec<_>>()))
}

/// Keeps a round's targets up to date as its parameters move.
pub struct Completer<K: IsingKernels> {
    sampler: Sampler<K>,
    offsets: K::Vector,
    share: f64,
    period: usize,
    steps: usize,
}

impl<K: IsingKernels> Completer<K> {
    /// `None` if no cell is missing. The chains carry on from the `earlier` round's.
    pub fn new(
        kernels: &K,
        objective: &Objective,
        WorkingSet { features, terms, .. }: &WorkingSet,
        earlier: Option<Self>,
        round: &Round,
        rng: &mut Rng,
    ) -> Result<Option<Self>> {
        let Some(gaps) = &objective.gaps else { return Ok(None) };
        let rows_per_step = (gaps.rows_per_sample() * round.batch as f64).max(1.0) as usize;
        let mut completed = BitMatrix::zeros(objective.bits.rows(), objective.sites());
        match earlier {
            Some(mut earlier) => completed.write_rows(0, &earlier.sampler.chains.spins()?),
            None => completed.write_rows(0, &objective.bits),
        }
        let sampler = gaps.chains(kernels, features, &completed, rows_per_step, rng)?;
        let period =
            (sampler.count() / rows_per_step).min(round.iterations.div_ceil(FEWEST_REFRESHES));
        Ok(Some(Self {
            offsets: kernels.upload(&offsets(objective, features, terms))?,
            sampler,
            share: gaps.share,
            period,
            steps: 0,
        }))
    }

    /// Called at every step.
    pub fn refresh(&mut self, point: &K::Vector, targets: &mut K::Vector) -> Result<()> {
        if self.steps.is_multiple_of(self.period) {
            self.sampler.follow(point)?;
            self.sampler.chains.gradient(&self.offsets, targets)?;
        }
        self.steps += 1;
        Ok(())
    }

    /// Completed rows, in whole copies of the data, with no more noise than `rows` rows of the model.
    pub fn draw(&mut self, rows: usize, watch: &mut Watch) -> Haltable<BitMatrix> {
        stack(&mut self.sampler, (self.share * rows as f64) as usize, 1, watch)
    }
}

/// Clamped chains at equilibrium under fixed parameters, for a certificate.
pub struct Completions<'a, K: IsingKernels> {
    gaps: &'a Gaps,
    sampler: Sampler<K>,
    /// Sweeps between snapshots that are as good as independent.
    thin: usize,
}

impl<'a, K: IsingKernels> Completions<'a, K> {
    /// Runs two sets of chains from opposite starts, until a chain is no nearer to its own past than to its twin's.
    pub fn equilibrate(
        kernels: &K,
        objective: &Objective,
        gaps: &'a Gaps,
        model: &Centred,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Result<Self, Obstacle>> {
        let mut opposite = objective.bits.clone().into_owned();
        opposite.toggle(&gaps.cells);
        let mut twins = Vec::new();
        for start in [&objective.bits, &opposite] {
            let mut sampler = gaps.chains(kernels, &model.features, start, GROUPED_ROWS, rng)?;
            sampler.chains.set_parameters(&kernels.upload(&model.parameters)?)?;
            twins.push(sampler);
        }
        let mut run = |lag| {
            twins.iter_mut().map(|twin| stack(twin, 1, lag, watch)).collect::<Haltable<Vec<_>>>()
        };
        let (mut before, mut lag) = (run(2)?, 1);
        loop {
            let after = run(lag)?;
            if have_forgotten(&before, &after) {
                return Ok(Ok(Self { gaps, sampler: twins.swap_remove(0), thin: lag.div_ceil(2) }));
            } else if lag >= LONGEST_LAG {
                return Ok(Err(Obstacle::SlowMixing { sweeps: lag }));
            }
            (before, lag) = (after, 2 * lag);
        }
    }

    /// Completed rows to screen a sample of `sample_rows` rows against, and a bound on the standard error that they add.
    pub fn for_screen(
        &mut self,
        sample_rows: usize,
        watch: &mut Watch,
    ) -> Haltable<(BitMatrix, f64)> {
        let completed = stack(&mut self.sampler, sample_rows, self.thin, watch)?;
        let cells = &self.gaps.cells;
        // Only rows that miss one of a pair's two cells vary, and a feature's range is at most 4.
        let bound = |site: usize| {
            let missing = cells.count_ones(site) as f64 / cells.rows() as f64;
            (8.0 * missing, 1.0 - completed.spin_mean(site).powi(2))
        };
        let (by_gaps, by_sites) = (0..cells.columns())
            .map(bound)
            .fold((0.0_f64, 0.0_f64), |most, own| (most.0.max(own.0), most.1.max(own.1)));
        let error = (by_gaps.min(by_sites) / completed.rows() as f64).sqrt();
        Ok((completed, error))
    }
}

fn have_forgotten(before: &[BitMatrix], after: &[BitMatrix]) -> bool {
    // For each word of chains, how much nearer they are to their own past.
    let mut leads = vec![0_i64; before[0].words(0).len()];
    for site in 0..before[0].columns() {
        for (own, other) in [(0, 1), (1, 0)] {
            let pasts = before[own].words(site).iter().zip(before[other].words(site));
            for ((lead, now), (own, other)) in
                leads.iter_mut().zip(after[own].words(site)).zip(pasts)
            {
                *lead +=
                    i64::from((now ^ other).count_ones()) - i64::from((now ^ own).count_ones());
            }
        }
    }
    let spread = leads.iter().map(|&lead| (lead as f64).powi(2)).sum::<f64>().sqrt();
    leads.iter().sum::<i64>() as f64 <= 3.0 * spread
}

/// Running estimates of some features' targets.
pub struct SampledTargets<'a, K: IsingKernels> {
    completions: Completions<'a, K>,
    features: Features,
    /// Each feature's mean in the objective's own completion, from which differences are summed.
    origins: Vec<f64>,
    sums: Vec<(f64, f64)>,
    snapshots: usize,
}

impl<'a, K: IsingKernels> SampledTargets<'a, K> {
    pub fn new(
        completions: Completions<'a, K>,
        objective: &Objective,
        features: &Features,
    ) -> Self {
        let origins = Cpu::new().feature_means(features, &objective.bits);
        Self {
            completions,
            features: features.clone(),
            sums: vec![(0.0, 0.0); origins.len()],
            origins,
            snapshots: 0,
        }
    }

    /// Moves the uncertainty of the targets into `estimates`, means over `rows` samples of the model,
    /// so that they can be compared with the terms' fixed targets.
    pub fn fold_into(
        &mut self,
        estimates: &mut [Estimate],
        rows: usize,
        watch: &mut Watch,
    ) -> Haltable<()> {
        let Completions { gaps, sampler, thin } = &mut self.completions;
        let wanted = (gaps.rows_per_sample() * rows as f64) as usize / sampler.count();
        // With no fewer snapshots than groups, the sample's quantile of Student's t covers both.
        while self.snapshots < wanted.max(GROUPS) {
            let means = Cpu::new().feature_means(&self.features, &stack(sampler, 1, *thin, watch)?);
            for ((sum, squares), (mean, origin)) in
                self.sums.iter_mut().zip(means.iter().zip(&self.origins))
            {
                (*sum, *squares) = (*sum + (mean - origin), *squares + (mean - origin).powi(2));
            }
            self.snapshots += 1;
        }
        let count = self.snapshots as f64;
        for (estimate, (sum, squares)) in estimates.iter_mut().zip(&self.sums) {
            let variance = (squares - sum * sum / count).max(0.0) / (count * (count - 1.0));
            *estimate = Estimate {
                mean: estimate.mean - sum / count,
                error: estimate.error.hypot(variance.sqrt()),
            };
        }
        Ok(())
    }
}
