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
use crate::backend::ising::{Chains, Features, IsingKernels};
use crate::ising::sampling::Sampler;
use crate::ising::{Data, Rng};
use crate::optim::proximal::Round;
use crate::optim::watch::{Haltable, Watch};

/// However long the data, a round completes it this often.
const FEWEST_REFRESHES: usize = 4;

/// Where cells are missing.
pub struct Gaps {
    pub cells: BitMatrix,
    /// About the share of a pair's variance that completing a row leaves to chance.
    share: f64,
}

/// The cells of `columns` in the rows that have an observed cell. Missing ones are drawn with the
/// columns' `means`.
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

    /// The completed rows to draw for each sample from the model, for the least noise at a given
    /// cost.
    pub fn rows_per_sample(&self) -> f64 {
        self.share.sqrt()
    }

    /// About the largest standard deviation that completing a row gives a typical pair's feature.
    pub fn largest_spread(&self) -> f64 {
        (4.0 * self.share).sqrt().min(1.0)
    }

    /// Chains for at least `rows` rows: whole copies of `completed`.
    pub fn chains<K: IsingKernels>(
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

/// What to take from a feature's mean over completed rows to get its target. It is zero unless
/// targets are smoothed.
fn offsets(objective: &Objective, features: &Features, terms: &[Term]) -> Vec<f64> {
    let means = Cpu::new().feature_means(features, &objective.bits);
    means.iter().zip(terms).map(|(mean, term)| mean - term.target).collect()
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

    /// Completed rows, in whole copies of the data, with no more noise than `rows` rows of the
    /// model.
    pub fn draw(&mut self, rows: usize, watch: &mut Watch) -> Haltable<BitMatrix> {
        self.sampler.stack((self.share * rows as f64) as usize, 1, watch)
    }
}
