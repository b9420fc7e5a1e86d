//! The probability of each missing cell, given the rest of its row.

mod conditionals;
mod posterior;

use std::ops::ControlFlow;

pub use conditionals::Conditionals;
use posterior::Posterior;

use super::conditional::Graph;
use super::parallel::fill_rows;
use super::{Data, Measured, Model, SampleSettings, unit_rng};
use crate::backend::Backend;
use crate::error::{Result, require};
use crate::optim::watch::{Progress, Watch};

/// What a model expects of a missing cell.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The cell's row, counted from 0.
    pub row: usize,
    /// Its variable, as the model numbers them.
    pub variable: usize,
    /// The probability that it is +1, given the cells of its row that are present.
    pub probability: Measured,
    /// If not, chains still remembered their starts, and it may be wrong by more than its error.
    pub mixed: bool,
}

impl Model {
    /// One prediction for each missing cell of `data`, row by row.
    ///
    /// Where edges join at most 18 of a row's missing cells, the result is exact. Larger groups are
    /// sampled on the CPU, to about 0.006 by default. Four times the `chains` of `settings` halve
    /// that.
    ///
    /// ```
    /// use spinfit::ising::{Data, Model, SampleSettings};
    ///
    /// let model = Model::new(vec![0.0, 0.0], [(0, 1, 1.0)])?;
    /// let data = Data::from_fn_with_missing(1, 2, |_, k| [Some(true), None][k])?;
    /// let predictions = model.predict(&data, &SampleSettings::default())?;
    /// assert!((predictions[0].probability.value - (1.0 + 1f64.tanh()) / 2.0).abs() < 1e-12);
    /// # Ok::<(), spinfit::Error>(())
    /// ```
    pub fn predict(&self, data: &Data, settings: &SampleSettings) -> Result<Vec<Prediction>> {
        self.predict_with(data, settings, |_| ControlFlow::Continue(()))
    }

    /// As [`Self::predict`], with a progress callback. If that breaks, the result is
    /// [`Cancelled`](crate::Error::Cancelled).
    pub fn predict_with(
        &self,
        data: &Data,
        settings: &SampleSettings,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Vec<Prediction>> {
        require_cpu(settings)?;
        let (data, graph) = (self.align(data)?, Graph::of(self));
        let mut rows = vec![Vec::new(); data.rows()];
        let predict_row = |row: usize, cells: &mut [Vec<Prediction>], watch: &mut Watch| {
            let (predictions, rng) = (&mut cells[0], &mut unit_rng(settings.seed, row));
            for part in graph.parts(&data.missing_in(row)) {
                let model = graph.given(&part, |other| data.ones().get(row, other));
                let posterior = Posterior::of(model, settings, rng, watch)?;
                let mixed = posterior.has_mixed();
                predictions.extend(part.into_iter().zip(posterior.into_marginals()).map(
                    |(variable, probability)| Prediction { row, variable, probability, mixed },
                ));
            }
            predictions.sort_by_key(|prediction| prediction.variable);
            Ok(())
        };
        settings.run(self, callback, |watch| fill_rows(&mut rows, 1, watch, predict_row))?;
        Ok(rows.concat())
    }
}

fn require_cpu(settings: &SampleSettings) -> Result<()> {
    require!(
        matches!(settings.backend, Backend::Auto | Backend::Cpu),
        "predictions run on the CPU alone; use --backend auto or cpu"
    );
    Ok(())
}
