//! What one lambda makes of one table: the penalised fit, and its pruned refit.

use rand::{RngExt, SeedableRng};

use super::completion::Completion;
use super::prune::prune;
use super::{Criterion, LambdaPath};
use crate::Result;
use crate::ising::fit::objective::Objective;
use crate::ising::fit::{Aim, Save, solve};
use crate::ising::{Data, Fit, FitSettings, Model, Rng, WarmStart};
use crate::optim::watch::{Status, Watch};

/// A rough fit starts with this step, or less if the last one needed less. From a poor start,
/// longer ones throw the parameters of rare variables far.
const FIRST_STEP: f64 = 0.05;

/// Rough models at one lambda.
#[derive(Clone)]
pub struct Estimate {
    pub lambda: f64,
    pub penalised: Model,
    /// The pruned refit, or the penalised model again if the estimator does not refit.
    pub answer: WarmStart,
    /// Why it is unfinished, if it is.
    pub failure: Option<Status>,
}

impl Estimate {
    pub fn at(lambda: f64, model: Model) -> Self {
        let answer = WarmStart { model: model.clone(), samples: 0 };
        Self { lambda, penalised: model, answer, failure: None }
    }
}

/// A rough fit that has stalled is as good as it will get, and is used.
fn failure(fit: &Fit) -> Option<Status> {
    Some(fit.status).filter(|status| !matches!(status, Status::Converged | Status::Stalled))
}

pub struct Estimator<'a> {
    pub data: &'a Data,
    pub settings: &'a FitSettings,
    /// Whether estimates are pruned and refitted.
    pub refits: bool,
    pub rng: Rng,
    /// The step size that the next rough fit starts with.
    pub step: f64,
}

impl<'a> Estimator<'a> {
    pub fn new(data: &'a Data, settings: &'a FitSettings) -> Self {
        let refits = settings.refit || settings.selection == Some(Criterion::Ebic);
        Self { data, settings, refits, rng: Rng::seed_from_u64(settings.seed), step: FIRST_STEP }
    }

    /// The rough penalised fit at `lambda`.
    pub fn propose(&mut self, lambda: f64, near: Option<&Model>, watch: &mut Watch) -> Result<Fit> {
        // Only an unpenalised pair needs smoothing to stay finite.
        let smooths = lambda == 0.0 || !self.settings.unpenalised_pairs().is_empty();
        let refit = smooths && self.settings.is_self_tuning();
        let start = near.map(|near| WarmStart { model: near.clone(), samples: 0 });
        self.rough(FitSettings { refit, ..self.penalised(lambda, start) }, watch)
    }

    /// The estimate at `lambda`, starting from one nearby.
    pub fn estimate(
        &mut self,
        lambda: f64,
        near: Option<&Estimate>,
        watch: &mut Watch,
    ) -> Result<Estimate> {
        let mut fit = self.propose(lambda, near.map(|near| &near.penalised), watch)?;
        let penalised = fit.model.clone();

        if self.refits && failure(&fit).is_none() {
            let near = near.map(|near| &near.answer.model).filter(|near| !near.edges().is_empty());
            let start = WarmStart { model: near.unwrap_or(&penalised).clone(), samples: 0 };
            fit = self.rough(self.refit(&penalised, start), watch)?;
        }
        if self.refits && failure(&fit).is_none() {
            let rows = Completion::under(self.data, &fit.model, &mut self.rng)?;
            let cost = self.settings.edge_cost(self.data);
            let model = prune(&fit.model, &rows, cost, &self.settings.unpenalised_pairs())?;
            if model.edges().len() < fit.model.edges().len() {
                let start = WarmStart { model: model.clone(), samples: 0 };
                fit = self.rough(self.refit(&model, start), watch)?;
            }
        }
        Ok(Estimate { lambda, penalised, answer: fit.warm_start(), failure: failure(&fit) })
    }

    /// The certified fit at `lambda`.
    pub fn fit_at(
        &mut self,
        lambda: f64,
        path: Option<&LambdaPath>,
        save: &mut Save,
        watch: &mut Watch,
    ) -> Result<Fit> {
        let start = self.settings.start.as_ref();
        let near = start.map(|start| Estimate::at(lambda, start.model.clone()));
        let estimate = self.estimate(lambda, near.as_ref(), watch)?;
        self.finish(&estimate, path, save, watch)
    }

    /// Fits `estimate` to the tolerance, and certifies it. If `watch` has stopped, it comes back as
    /// it is.
    pub fn finish(
        &mut self,
        estimate: &Estimate,
        path: Option<&LambdaPath>,
        save: &mut Save,
        watch: &mut Watch,
    ) -> Result<Fit> {
        let problem = if self.settings.refit {
            self.refit(&estimate.answer.model, estimate.answer.clone())
        } else {
            let start = WarmStart { model: estimate.penalised.clone(), samples: 0 };
            self.penalised(estimate.lambda, Some(start))
        };
        let settings =
            FitSettings { lambda: estimate.lambda, selection: None, ..self.settings.clone() };
        let label = |fit: Fit| Fit { settings: settings.clone(), path: path.cloned(), ..fit };
        let objective = Objective::new(self.data, &problem)?;
        solve(&objective, Aim::Certified, &mut |fit| save(&label(fit.clone())), watch).map(label)
    }

    fn penalised(&self, lambda: f64, start: Option<WarmStart>) -> FitSettings {
        FitSettings { lambda, start, selection: None, refit: false, ..self.settings.clone() }
    }

    /// The problem that frees the edges of `graph`, and holds all other pairs at zero.
    fn refit(&self, graph: &Model, start: WarmStart) -> FitSettings {
        let allowed_edges = Some(graph.edges().iter().map(|edge| (edge.i, edge.j)).collect());
        FitSettings { allowed_edges, refit: true, ..self.penalised(0.0, Some(start)) }
    }

    fn rough(&mut self, problem: FitSettings, watch: &mut Watch) -> Result<Fit> {
        let problem = FitSettings { seed: self.rng.random(), ..problem };
        let aim = Aim::Rough { first_step: self.step };
        let fit = solve(&Objective::new(self.data, &problem)?, aim, &mut |_| Ok(()), watch)?;
        self.step = fit.step.unwrap_or(self.step).min(FIRST_STEP);
        log::debug!(
            "{} edges at lambda {:.4}: {:?} on {} samples at {:.3?}",
            fit.model.edges().len(),
            problem.lambda,
            fit.status,
            fit.round_samples,
            watch.progress.elapsed
        );
        Ok(fit)
    }
}
