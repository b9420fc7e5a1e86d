//! Penalised maximum likelihood for the Ising model, as a problem for the proximal driver.

mod aim;
mod certificate;
mod certify;
mod completion;
mod curvature;
mod data_rows;
mod exact;
mod flips;
pub(super) mod objective;
mod pseudolikelihood;
mod recording;
mod resident;
mod sampled;
mod scheduled;
mod settings;
pub(super) mod survey;
mod trace;
mod working_set;

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

pub(super) use aim::Aim;
pub use certificate::Certificate;
use objective::Objective;
pub use settings::{FitSettings, Method, WarmStart};
pub use trace::RoundRecord;

use super::centred::Centred;
use super::{Data, LambdaPath, Model, selection};
use crate::backend::{Backend, on_backend, with_threads};
use crate::error::{Result, require};
use crate::optim::watch::{Progress, Status, Watch};

/// A fitted model, and how far to trust it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit {
    /// The answer, or the best model so far if the fit did not converge.
    pub model: Model,
    /// Why the fit ended.
    pub status: Status,
    /// What kept the last candidate from being certified, if the chains did.
    pub obstacle: Option<Obstacle>,
    /// The residuals of `model`. A converged fit always has them, unless its file left them out.
    pub certificate: Option<Certificate>,
    /// The settings that were given. If they left lambda to be chosen, these have the choice
    /// instead.
    pub settings: FitSettings,
    /// How lambda was chosen, if it was not given.
    pub path: Option<LambdaPath>,
    /// The number of rows in the data.
    pub rows: usize,
    /// A CRC-32 of the data's cells, by which [`Self::resume`] knows them.
    pub data_checksum: Option<u32>,
    /// What computed the gradients: a processor's name, or `enumeration`.
    pub engine: String,
    /// The steps, samples and time that the fit took.
    pub work: Progress,
    /// The samples in the round that gave `model`, or 0 if the fit has no such rounds.
    pub round_samples: u64,
    /// The step size that the fit ended with, if it tuned one under sampled gradients.
    pub(crate) step: Option<f64>,
    /// The rounds that were finished, if the fit used Markov chains.
    pub trace: Vec<RoundRecord>,
}

/// Why chains could not vouch for a model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Obstacle {
    /// Chains do not forget where they start.
    SlowMixing {
        /// The longest run that was tried.
        sweeps: usize,
    },
    /// Chains from extreme starts stay in a mode that the fit's own chains never reach, and it is
    /// not negligible.
    HiddenMode {
        /// Its estimated probability.
        weight: f64,
    },
}

impl Fit {
    /// Whether the chains mix and the certificate meets the tolerance.
    pub fn converged(&self) -> bool {
        self.status == Status::Converged
    }

    /// The start from which another fit carries on with this one.
    pub fn warm_start(&self) -> WarmStart {
        WarmStart { model: self.model.clone(), samples: self.round_samples }
    }

    /// The settings that carry on with this fit. It is an error if it was of other data.
    pub fn resume(&self, data: &Data) -> Result<FitSettings> {
        self.check_data(data)?;
        // Until the chosen model has had a round of its own, the choice may have been cut short.
        let selection =
            self.path.as_ref().filter(|_| self.trace.is_empty()).map(|path| path.criterion);
        Ok(match selection {
            Some(_) => FitSettings { selection, lambda: 0.0, start: None, ..self.settings.clone() },
            None => FitSettings { start: Some(self.warm_start()), ..self.settings.clone() },
        })
    }

    /// Refuses any table but the one that was fitted.
    pub(super) fn check_data(&self, data: &Data) -> Result<()> {
        require!(
            self.data_checksum.is_some(),
            "the model does not record its data, so it cannot be resumed or resampled"
        );
        require!(
            (self.rows, self.model.variables(), self.data_checksum)
                == (data.rows(), data.variables(), Some(data.checksum())),
            "the model was fitted to other data, of {} rows and {} variables; give the same table, read in the same way",
            self.rows,
            self.model.variables()
        );
        Ok(())
    }

    /// Why the fit did not converge and what may help, or `None` if it did.
    pub fn advice(&self) -> Option<String> {
        let cause = match (self.status, self.obstacle) {
            (Status::Converged, _) => return None,
            (Status::Running, _) => "the fit had not ended; continue it with --resume".into(),
            (Status::Unknown, _) => "the file does not say how the fit ended".into(),
            (Status::Cancelled, _) => "the fit was interrupted; carry on with --resume".into(),
            (Status::IterationLimit, _) => "the steps ran out; raise max_iterations".into(),
            (Status::Diverged, _) if self.settings.schedule.is_some() => {
                "the steps diverged; give the schedule a smaller step".into()
            }
            (Status::OutOfTime, None) => {
                "time ran out; carry on with --resume, allow more with --max-time, or ask for less with a larger --tol"
                    .into()
            }
            (_, Some(Obstacle::SlowMixing { sweeps })) => format!(
                "chains still remember their starts after {sweeps} sweeps, so the weights of the model's modes are \
                 unknown; a larger --lambda or --ridge gives a model that mixes"
            ),
            (_, Some(Obstacle::HiddenMode { weight })) => format!(
                "the model has a mode, of probability about {weight:.1e}, that the fit's chains do not reach; a larger \
                 --lambda or --ridge removes it"
            ),
            (_, None) => {
                "more work had stopped improving the model; try a larger --lambda, --ridge or --tol"
                    .into()
            }
        };
        Some(cause)
    }
}

/// What every way of fitting ends with.
struct Outcome {
    answer: Centred,
    status: Status,
    obstacle: Option<Obstacle>,
    certificate: Option<Certificate>,
    round_samples: u64,
    step: Option<f64>,
    trace: Vec<RoundRecord>,
    engine: String,
}

impl Outcome {
    /// With no certificate, and no record of sampled rounds.
    fn new(answer: Centred, status: Status, engine: String) -> Self {
        Self {
            answer,
            status,
            obstacle: None,
            certificate: None,
            round_samples: 0,
            step: None,
            trace: Vec::new(),
            engine,
        }
    }

    fn into_fit(self, objective: &Objective, work: &Progress) -> Result<Fit> {
        let Self { answer, status, obstacle, certificate, round_samples, step, trace, engine } =
            self;
        Ok(Fit {
            model: objective.model(&answer)?,
            status,
            obstacle,
            certificate,
            settings: objective.settings.clone(),
            path: None,
            rows: objective.data.rows(),
            data_checksum: Some(objective.data.checksum()),
            engine,
            work: *work,
            round_samples,
            step,
            trace,
        })
    }
}

/// Fits an Ising model to `data` by penalised maximum likelihood.
///
/// [`FitSettings::default`] chooses the penalty, and [`FitSettings::new`] takes it as given.
///
/// Small models are enumerated and solved to rounding. The rest are fitted with Markov chains, and
/// then certified on fresh ones. A fit that falls short is not an error: see [`Fit::converged`].
pub fn fit(data: &Data, settings: &FitSettings) -> Result<Fit> {
    fit_with(data, settings, |_| ControlFlow::Continue(()))
}

/// As [`fit`], with a callback that is called many times a second. If it breaks, the fit returns
/// its best model so far.
pub fn fit_with(
    data: &Data,
    settings: &FitSettings,
    callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
) -> Result<Fit> {
    fit_saving(data, settings, callback, |_| Ok(()))
}

/// As [`fit_with`], and each time that the best model improves, `save` is given it with
/// [`Status::Running`].
///
/// That is about once for each doubling of the work. An error from `save` ends the fit.
pub fn fit_saving(
    data: &Data,
    settings: &FitSettings,
    callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    mut save: impl FnMut(&Fit) -> Result<()> + Send,
) -> Result<Fit> {
    let mut watch = settings.watch(callback);
    with_threads(settings.threads, || {
        if settings.selection.is_some() || settings.refit {
            selection::fit(data, settings, &mut save, &mut watch)
        } else {
            solve(&Objective::new(data, settings)?, Aim::Certified, &mut save, &mut watch)
        }
    })
}

/// Is given each model that improves on the last.
pub(super) type Save<'a> = dyn FnMut(&Fit) -> Result<()> + 'a;

pub(super) fn solve(
    objective: &Objective,
    aim: Aim,
    save: &mut Save,
    watch: &mut Watch,
) -> Result<Fit> {
    let FitSettings { backend, method, schedule, .. } = *objective.settings;
    require!(
        objective.gaps.is_none() || objective.settings.is_self_tuning(),
        "the data has {} missing cells, which only the default method can fit; leave out --method and any schedule",
        objective.data.missing_cells()
    );
    let may_enumerate = matches!(backend, Backend::Auto | Backend::Cpu) || objective.sites() == 0;
    let outcome = if method == Method::Pseudolikelihood {
        pseudolikelihood::fit(objective, watch)?
    } else if may_enumerate && objective.gaps.is_none() && exact::is_faster(objective) {
        exact::fit(objective, aim, watch)?
    } else {
        let mut save =
            |outcome: Outcome, work: &Progress| save(&outcome.into_fit(objective, work)?);
        let seconds = sampled::core_seconds(objective);
        on_backend!(backend, seconds, kernels => match schedule {
            Some(schedule) => scheduled::fit(kernels, objective, schedule, watch),
            None => sampled::fit(kernels, objective, aim, &mut save, watch),
        })?
    };
    outcome.into_fit(objective, &watch.progress)
}
