//! The probability of each missing cell, given the rest of its row.

use std::ops::ControlFlow;

use super::centred::Centred;
use super::conditional::{Graph, Law};
use super::sampling::Ensemble;
use super::score::map_rows;
use super::{Data, Measured, Mixing, Model, Rng, SampleSettings, unit_rng};
use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::error::{Result, require};
use crate::optim::watch::{Halt, Haltable, Progress, Watch};

/// Draws from each chain.
const SNAPSHOTS: usize = 4;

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
    /// sampled on the CPU, to about 0.006 by default. Four times the `chains` of `settings` halve that.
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

    /// As [`Self::predict`], with a progress callback. If that breaks, the result is [`Cancelled`](crate::Error::Cancelled).
    pub fn predict_with(
        &self,
        data: &Data,
        settings: &SampleSettings,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Vec<Prediction>> {
        require!(
            matches!(settings.backend, Backend::Auto | Backend::Cpu),
            "predictions run on the CPU alone; use --backend auto or cpu"
        );
        let (data, graph) = (self.align(data)?, Graph::of(self));
        let predict_row = |row: usize| {
            let rng = &mut unit_rng(settings.seed, row);
            let mut predictions = Vec::new();
            for part in graph.parts(&data.missing_in(row)) {
                let model = graph.given(&part, |other| data.ones().get(row, other));
                let (probabilities, mixed) =
                    marginals(&model, settings, rng).map_err(Halt::into_error)?;
                predictions.extend(part.into_iter().zip(probabilities).map(
                    |(variable, probability)| Prediction { row, variable, probability, mixed },
                ));
            }
            predictions.sort_by_key(|prediction| prediction.variable);
            Ok(predictions)
        };
        settings.run(
            self,
            callback,
            |watch| Ok(map_rows(data.rows(), watch, predict_row)?.concat()),
        )
    }
}

/// The probability that each site is +1, and whether that can be believed.
fn marginals(
    model: &Centred,
    settings: &SampleSettings,
    rng: &mut Rng,
) -> Haltable<(Vec<Measured>, bool)> {
    if model.sites() <= Law::MOST_SITES_PER_ROW {
        return Ok((
            Law::of(model).into_marginals().into_iter().map(Measured::exact).collect(),
            true,
        ));
    }
    let watch = &mut Watch::unattended(None);
    let mut ensemble = Ensemble::new(&Cpu::new(), model, settings, rng, watch)?;
    let chains = ensemble.sampler.count();
    let sample = ensemble.draw(SNAPSHOTS * chains, watch)?;
    let marginal = |site: usize| {
        let share = |chain: usize| {
            let draws = (0..SNAPSHOTS).map(|snapshot| sample.get(snapshot * chains + chain, site));
            draws.filter(|&is_plus| is_plus).count() as f64 / SNAPSHOTS as f64
        };
        let seen = Measured::mean_of(&Vec::from_iter((0..chains).map(share)));
        // Half a draw of each kind keeps what was never seen from being called impossible.
        let draws = sample.rows() as f64;
        let value = (seen.value * draws + 0.5) / (draws + 1.0);
        let error = seen.error.max((value * (1.0 - value) / draws).sqrt());
        Measured { value, error }.blurred(ensemble.mixing.weight_error())
    };
    Ok(((0..model.sites()).map(marginal).collect(), ensemble.mixing != Mixing::Unmixed))
}
