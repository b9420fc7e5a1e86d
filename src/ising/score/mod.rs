//! The probability of rows under a model.

mod partition;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::conditional::{Graph, log_weight_of_all_minus};
use super::parallel::fill_rows;
use super::{Data, Measured, Model, SampleSettings, unit_rng};
use crate::Result;
use crate::backend::bits::{BitMatrix, LINE_BITS, Line};
use crate::optim::watch::Progress;

/// A model's normalisation, and the rows of a table under it. Logarithms are natural.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scores {
    /// The logarithm of the partition function, in the coding -1/+1.
    pub log_z: Measured,
    /// The model's entropy, in nats.
    pub entropy: Measured,
    /// If not, chains still remembered their starts, and any of these may be wrong by more than its
    /// error.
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
    /// The log probability of the cells that are present, with the others summed over.
    pub log_probability: f64,
    /// The standard error of that sum, which is sampled if edges join more than 18 missing cells.
    /// The error of [`Scores::log_z`], which every row shares, comes on top.
    pub error: f64,
}

impl Scores {
    /// The mean log probability of a row.
    pub fn mean_log_probability(&self) -> Measured {
        let count = self.rows.len() as f64;
        let value = self.rows.iter().map(|row| row.log_probability).sum::<f64>() / count;
        let variance: f64 = self.rows.iter().map(|row| row.error.powi(2)).sum();
        Measured { value, ..self.log_z }.blurred(variance.sqrt() / count)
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

    /// As [`Self::score`], with a progress callback. If that breaks, the result is
    /// [`Cancelled`](crate::Error::Cancelled).
    pub fn score_with(
        &self,
        data: &Data,
        settings: &SampleSettings,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Scores> {
        let (data, graph) = (self.align(data)?, Graph::of(self));
        settings.run(self, callback, |watch| {
            let mut scores = partition::normalise(&graph, settings, watch)?;
            let (log_z, mixed) = (scores.log_z.value, AtomicBool::new(scores.mixed));
            let complete = |energy: f64| RowScore {
                energy: Some(energy),
                log_probability: -energy - log_z,
                error: 0.0,
            };
            scores.rows = energies(self, data.ones()).into_iter().map(complete).collect();
            if data.missing().is_none() {
                return Ok(scores);
            }
            // So far each missing spin is -1, and P(seen) = P(seen, -1) / P(-1 | seen).
            fill_rows(&mut scores.rows, 1, watch, |row, scores, watch| {
                let (score, rng) = (&mut scores[0], &mut unit_rng(settings.seed, row));
                for part in graph.parts(&data.missing_in(row)) {
                    let model = graph.given(&part, |other| data.ones().get(row, other));
                    let (log_z, has_mixed) = partition::log_z_in_row(&model, settings, rng, watch)?;
                    score.energy = None;
                    score.log_probability += log_z.value - log_weight_of_all_minus(&model);
                    score.error = score.error.hypot(log_z.error);
                    if !has_mixed {
                        mixed.store(false, Relaxed);
                    }
                }
                Ok(())
            })?;
            Ok(Scores { mixed: mixed.into_inner(), ..scores })
        })
    }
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
