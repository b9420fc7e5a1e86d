//! The probability of every cell, present or not, given the rest of its row.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::posterior::Posterior;
use super::require_cpu;
use crate::Result;
use crate::ising::conditional::Graph;
use crate::ising::parallel::fill_rows;
use crate::ising::{Data, Model, Rng, SampleSettings, unit_rng};
use crate::memory::Budget;
use crate::optim::watch::{Haltable, Progress, Watch};

/// A present cell gets chains of its own if reweighting the row's could be further off than this.
const TOLERANCE: f64 = 0.01;

/// What a model expects of each cell of a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Conditionals {
    /// Row by row, in the model's order of variables, the probability that a cell is +1 given the
    /// other cells of its row that are present.
    pub probabilities: Vec<f64>,
    /// If not, some chains still remembered their starts, and their cells may be wrong.
    pub mixed: bool,
}

impl Model {
    /// As [`Self::predict`], for the cells that are present too: each is predicted as if it were not.
    ///
    /// It is exact where [`Self::predict`] is, and otherwise good to about 0.01.
    ///
    /// ```
    /// use spinfit::ising::{Data, Model, SampleSettings};
    ///
    /// let model = Model::new(vec![0.0, 0.0], [(0, 1, 1.0)])?;
    /// let data = Data::from_fn(1, 2, |_, k| k == 0)?;
    /// let expected = model.conditionals(&data, &SampleSettings::default())?.probabilities;
    /// assert!(expected[0] < 0.5 && expected[1] > 0.5);
    /// # Ok::<(), spinfit::Error>(())
    /// ```
    pub fn conditionals(&self, data: &Data, settings: &SampleSettings) -> Result<Conditionals> {
        self.conditionals_with(data, settings, |_| ControlFlow::Continue(()))
    }

    /// As [`Self::conditionals`], with a progress callback. If that breaks, the result is [`Cancelled`](crate::Error::Cancelled).
    pub fn conditionals_with(
        &self,
        data: &Data,
        settings: &SampleSettings,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Conditionals> {
        require_cpu(settings)?;
        let (data, graph, width) = (self.align(data)?, Graph::of(self), self.variables());
        Budget::default().check("the prediction", 8 * data.rows() as u64 * width as u64)?;
        let (mut probabilities, mixed) = (vec![0.0; data.rows() * width], AtomicBool::new(true));
        settings.run(self, callback, |watch| {
            fill_rows(&mut probabilities, width, watch, |index, probabilities, watch| {
                let (spins, rng) = (data.spins(index), unit_rng(settings.seed, index));
                let mut row = Row { graph: &graph, settings, spins, rng, mixed: &mixed };
                row.predict(&data.missing_in(index), probabilities, watch)
            })
        })?;
        Ok(Conditionals { probabilities, mixed: mixed.into_inner() })
    }
}

struct Row<'a> {
    graph: &'a Graph<'a>,
    settings: &'a SampleSettings,
    /// 0 where a cell is missing.
    spins: Vec<f64>,
    rng: Rng,
    mixed: &'a AtomicBool,
}

impl Row<'_> {
    /// Turning a present cell over changes the row's weight by its own field, and by the tilt that
    /// it gives to each group of missing cells next to it.
    fn predict(
        &mut self,
        missing: &[usize],
        probabilities: &mut [f64],
        watch: &mut Watch,
    ) -> Haltable<()> {
        let logistic = |log_odds: f64| 1.0 / (1.0 + (-log_odds).exp());
        let log_odds = probabilities;
        for (variable, log_odds) in log_odds.iter_mut().enumerate() {
            *log_odds = 2.0 * self.graph.local_field(variable, &self.spins);
        }
        let (mut settled, mut slacks) = (Vec::new(), BTreeMap::<_, f64>::new());
        for part in self.graph.parts(missing) {
            let posterior = self.posterior(&part, watch)?;
            for shifts in self.shifts(&part).chunk_by(|a, b| a.0 == b.0) {
                let variable = shifts[0].0;
                let tilt = posterior.tilt(&Vec::from_iter(shifts.iter().map(|shift| shift.1)));
                log_odds[variable] -= self.spins[variable] * tilt.gain;
                if tilt.slack > 0.0 {
                    *slacks.entry(variable).or_default() += tilt.slack;
                }
            }
            settled.extend(part.into_iter().zip(posterior.into_marginals()));
        }

        for (variable, slack) in slacks {
            let [near, far] = [0.0, slack].map(|s| log_odds[variable] - self.spins[variable] * s);
            if (logistic(near) - logistic(far)).abs() > TOLERANCE {
                let mut free = missing.to_vec();
                let place = free.partition_point(|&other| other < variable);
                free.insert(place, variable);
                settled.push((variable, self.posterior(&free, watch)?.into_marginals()[place]));
            }
        }
        let probabilities = log_odds;
        probabilities.iter_mut().for_each(|cell| *cell = logistic(*cell));
        settled.into_iter().for_each(|(variable, found)| probabilities[variable] = found.value);
        Ok(())
    }

    fn posterior(&mut self, free: &[usize], watch: &mut Watch) -> Haltable<Posterior> {
        let model = self.graph.given(free, |other| self.spins[other] > 0.0);
        let posterior = Posterior::of(model, self.settings, &mut self.rng, watch)?;
        if !posterior.has_mixed() {
            self.mixed.store(false, Relaxed);
        }
        Ok(posterior)
    }

    /// For each edge from a present cell into `part`, sorted by that cell: the place in `part`, and
    /// what turning the cell over adds to the field there.
    fn shifts(&self, part: &[usize]) -> Vec<(usize, (usize, f64))> {
        let mut shifts = Vec::new();
        for (place, &variable) in part.iter().enumerate() {
            let links = self.graph.links[variable].iter().filter(|link| self.spins[link.0] != 0.0);
            shifts.extend(links.map(|&(other, j)| (other, (place, -2.0 * self.spins[other] * j))));
        }
        shifts.sort_by_key(|shift| shift.0);
        shifts
    }
}
