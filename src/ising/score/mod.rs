//! The probability of rows under a model.

mod partition;

use std::ops::ControlFlow;

use rayon::prelude::*;

use super::conditional::{Graph, Law};
use super::{Data, Measured, Model, SampleSettings};
use crate::Result;
use crate::backend::bits::{BitMatrix, LINE_BITS, Line};
use crate::optim::watch::{Haltable, Progress, Stage, Watch};

/// A model's normalisation, and the rows of a table under it. Logarithms are natural.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scores {
    /// The logarithm of the partition function, in the coding -1/+1.
    pub log_z: Measured,
    /// The model's entropy, in nats.
    pub entropy: Measured,
    /// If not, chains still remembered their starts, and both may be wrong by more than their errors.
    pub mixed: bool,
    /// One for each row of the data.
    pub rows: Vec<RowScore>,
}

/// One row under a model.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RowScore {
    /// `-(sum h_i s_i + sum J_ij s_i s_j)`, or `None` if a cell is missing.
    pub energy: Option<f64>,
    /// The log probability of the cells that are present. Its error is that of [`Scores::log_z`].
    ///
    /// Missing cells are summed over. It is `None` if edges join more than 18 of them.
    pub log_probability: Option<f64>,
}

impl Scores {
    /// The mean log probability of the rows that have one.
    pub fn mean_log_probability(&self) -> Option<Measured> {
        let known = || self.rows.iter().filter_map(|row| row.log_probability);
        let count = known().count();
        (count > 0).then(|| Measured { value: known().sum::<f64>() / count as f64, ..self.log_z })
    }
}

impl Model {
    /// Each row's energy and log probability, with `log Z` and the entropy.
    ///
    /// Connected parts of up to 22 variables are enumerated. Larger ones are annealed, by chains
    /// that `settings` describes.
    ///
    /// ```
    /// use spinfit::ising::{Data, Model, SampleSettings};
    ///
    /// let model = Model::new(vec![0.0, 0.0], [(0, 1, 1.0)])?;
    /// let scores = model.score(&Data::from_fn(1, 2, |_, _| true)?, &SampleSettings::default())?;
    /// assert_eq!(scores.rows[0].energy, Some(-1.0));
    /// assert!((scores.log_z.value - (4.0 * 1f64.cosh()).ln()).abs() < 1e-12);
    /// # Ok::<(), spinfit::Error>(())
    /// ```
    pub fn score(&self, data: &Data, settings: &SampleSettings) -> Result<Scores> {
        self.score_with(data, settings, |_| ControlFlow::Continue(()))
    }

    /// As [`Self::score`], with a progress callback. If that breaks, the result is [`Cancelled`](crate::Error::Cancelled).
    pub fn score_with(
        &self,
        data: &Data,
        settings: &SampleSettings,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Scores> {
        let (data, graph) = (self.align(data)?, Graph::of(self));
        settings.run(self, callback, |watch| {
            let mut scores = partition::normalise(&graph, settings, watch)?;
            let energies = energies(self, data.ones());
            scores.rows = map_rows(data.rows(), watch, |row| {
                let missing = data.missing_in(row);
                // The energy has the missing spins at -1, and P(seen) = P(seen, -1) / P(-1 | seen).
                let log_all_minus = |part: &Vec<usize>| {
                    let law = || Law::of(&graph.given(part, |other| data.ones().get(row, other)));
                    (part.len() <= Law::MOST_SITES_PER_ROW).then(|| law().log_all_minus)
                };
                let unseen: Option<f64> = graph.parts(&missing).iter().map(log_all_minus).sum();
                Ok(RowScore {
                    energy: missing.is_empty().then_some(energies[row]),
                    log_probability: unseen
                        .map(|unseen| -energies[row] - scores.log_z.value - unseen),
                })
            })?;
            Ok(scores)
        })
    }
}

/// `work` for each row, in parallel, with reports to `watch` on the way.
pub(super) fn map_rows<T: Send>(
    rows: usize,
    watch: &mut Watch,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Haltable<Vec<T>> {
    let (mut results, batch) = (Vec::with_capacity(rows), 32 * rayon::current_num_threads());
    watch.progress.stage = Stage::Sampling;
    for first in (0..rows).step_by(batch) {
        let batch = (first..rows.min(first + batch)).into_par_iter();
        results.extend(batch.map(&work).collect::<Result<Vec<_>>>()?);
        watch.progress.fraction = results.len() as f64 / rows as f64;
        watch.tick(0)?;
    }
    Ok(results)
}

/// In double precision, which the kernels lack. In the coding 0/1, only set bits cost anything.
fn energies(model: &Model, ones: &BitMatrix) -> Vec<f64> {
    let couplings: f64 = model.edges().iter().map(|edge| edge.coupling).sum();
    let all_minus = model.fields().iter().sum::<f64>() - couplings;
    let thresholds = model.thresholds();
    let mut energies = vec![all_minus; ones.rows()];
    energies.par_chunks_mut(LINE_BITS).enumerate().for_each(|(line, energies)| {
        let mut lower = |i: usize, j: usize, amount: f64| {
            let [Line(first), Line(second)] = [i, j].map(|column| &ones.column(column)[line]);
            for (word, (first, second)) in first.iter().zip(second).enumerate() {
                let mut both = first & second;
                while both != 0 {
                    energies[32 * word + both.trailing_zeros() as usize] -= amount;
                    both &= both - 1;
                }
            }
        };
        thresholds.iter().enumerate().for_each(|(i, &threshold)| lower(i, i, threshold));
        model.edges().iter().for_each(|edge| lower(edge.i, edge.j, edge.weight()));
    });
    energies
}
