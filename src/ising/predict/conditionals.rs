//! The probability of every cell, present or not, given the rest of its row.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::posterior::Posterior;
use super::require_cpu;
use crate::Result;
use crate::backend::cpu::{Cpu, LocalFields};
use crate::ising::conditional::Graph;
use crate::ising::parallel::fill_rows;
use crate::ising::{Data, Measured, Model, Rng, SampleSettings, unit_rng};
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
    /// As [`Self::predict`], for the cells that are present too: each is predicted as if it were
    /// not.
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

    /// As [`Self::conditionals`], with a progress callback. If that breaks, the result is
    /// [`Cancelled`](crate::Error::Cancelled).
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
        let (fields, links, cpu) = (self.fields(), &graph.links, Cpu::new());
        let local = LocalFields { fields, links, ones: data.ones(), missing: data.missing() };
        let predict_block = |block: usize, cells: &mut [f64], watch: &mut Watch| {
            local.log_odds(cpu, block, cells);
            for (index, cells) in (block * LocalFields::ROWS..).zip(cells.chunks_mut(width)) {
                let rng = unit_rng(settings.seed, index);
                let mut row =
                    Row { graph: &graph, data: &data, index, settings, rng, mixed: &mixed };
                let settled = row.sum_over_missing(cells, watch)?;
                cpu.logistic(cells);
                settled.into_iter().for_each(|(variable, found)| cells[variable] = found.value);
            }
            Ok(())
        };
        settings.run(self, callback, |watch| {
            fill_rows(&mut probabilities, LocalFields::ROWS * width, watch, predict_block)
        })?;
        Ok(Conditionals { probabilities, mixed: mixed.into_inner() })
    }
}

struct Row<'a> {
    graph: &'a Graph<'a>,
    settings: &'a SampleSettings,
    data: &'a Data,
    index: usize,
    rng: Rng,
    mixed: &'a AtomicBool,
}

impl Row<'_> {
    /// Corrects `log_odds`, which so far leave the missing cells out, and returns the cells that
    /// have a probability instead. Turning a present cell over tilts each group of missing cells
    /// next to it.
    fn sum_over_missing(
        &mut self,
        log_odds: &mut [f64],
        watch: &mut Watch,
    ) -> Haltable<Vec<(usize, Measured)>> {
        let missing = self.data.missing_in(self.index);
        let (mut settled, mut slacks) = (Vec::new(), BTreeMap::<_, f64>::new());
        for part in self.graph.parts(&missing) {
            let posterior = self.posterior(&part, watch)?;
            for shifts in self.shifts(&part).chunk_by(|a, b| a.0 == b.0) {
                let variable = shifts[0].0;
                let tilt = posterior.tilt(&Vec::from_iter(shifts.iter().map(|shift| shift.1)));
                log_odds[variable] -= self.spin(variable) * tilt.gain;
                if tilt.slack > 0.0 {
                    *slacks.entry(variable).or_default() += tilt.slack;
                }
            }
            settled.extend(part.into_iter().zip(posterior.into_marginals()));
        }

        for (variable, slack) in slacks {
            let mut ends =
                [0.0, slack].map(|slack| log_odds[variable] - self.spin(variable) * slack);
            Cpu::new().logistic(&mut ends);
            if (ends[0] - ends[1]).abs() > TOLERANCE {
                let mut free = missing.clone();
                let place = free.partition_point(|&other| other < variable);
                free.insert(place, variable);
                settled.push((variable, self.posterior(&free, watch)?.into_marginals()[place]));
            }
        }
        Ok(settled)
    }

    /// 0 for a missing cell.
    fn spin(&self, variable: usize) -> f64 {
        self.data.get(self.index, variable).map_or(0.0, |is_plus| 2.0 * f64::from(is_plus) - 1.0)
    }

    fn posterior(&mut self, free: &[usize], watch: &mut Watch) -> Haltable<Posterior> {
        let model = self.graph.given(free, |other| self.spin(other) > 0.0);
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
            let links = self.graph.links[variable].iter().filter(|link| self.spin(link.0) != 0.0);
            shifts.extend(links.map(|&(other, j)| (other, (place, -2.0 * self.spin(other) * j))));
        }
        shifts.sort_by_key(|shift| shift.0);
        shifts
    }
}
