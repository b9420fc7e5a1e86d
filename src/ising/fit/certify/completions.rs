//! With missing cells the targets are sampled too, and a certificate must allow for their error.

use crate::backend::bits::BitMatrix;
use crate::backend::cpu::Cpu;
use crate::backend::ising::{Chains, Estimate, Features, GROUPED_ROWS, GROUPS, IsingKernels};
use crate::ising::centred::Centred;
use crate::ising::fit::completion::Gaps;
use crate::ising::fit::objective::Objective;
use crate::ising::sampling::Sampler;
use crate::ising::{Obstacle, Rng};
use crate::optim::watch::{Haltable, Watch};

/// Clamped chains that need longer than this to forget are given up on.
const LONGEST_LAG: usize = 1 << 12;

/// Clamped chains at equilibrium under fixed parameters, for a certificate.
pub struct Completions<'a, K: IsingKernels> {
    gaps: &'a Gaps,
    sampler: Sampler<K>,
    /// Sweeps between snapshots that are as good as independent.
    thin: usize,
}

impl<'a, K: IsingKernels> Completions<'a, K> {
    /// Runs two sets of chains from opposite starts, until a chain is no nearer to its own past
    /// than to its twin's.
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
            twins.iter_mut().map(|twin| twin.stack(1, lag, watch)).collect::<Haltable<Vec<_>>>()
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

    /// Completed rows to screen a sample of `sample_rows` rows against, and a bound on the standard
    /// error that they add.
    pub fn for_screen(
        &mut self,
        sample_rows: usize,
        watch: &mut Watch,
    ) -> Haltable<(BitMatrix, f64)> {
        let completed = self.sampler.stack(sample_rows, self.thin, watch)?;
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
    /// For each feature, the sum of those differences and the sum of their squares.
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

    /// Moves the uncertainty of the targets into `estimates`, means over `rows` samples of the
    /// model, so that they can be compared with the terms' fixed targets.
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
            let means = Cpu::new().feature_means(&self.features, &sampler.stack(1, *thin, watch)?);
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
