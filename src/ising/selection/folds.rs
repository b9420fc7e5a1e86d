//! Cross-validation, as folds that can run anywhere and in any order.

use std::ops::ControlFlow;
use std::time::Duration;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Criterion, Estimator, Grid, LambdaPath, PathPoint, path};
use crate::backend::with_threads;
use crate::error::{Error, Result, require};
use crate::ising::fit::Save;
use crate::ising::parallel::SharedWatch;
use crate::ising::{Data, Fit, FitSettings, Rng, unit_rng};
use crate::optim::watch::{Halt, Progress, Stage, Status, Watch};

/// The parts of a cross-validated [`fit`](crate::ising::fit), for callers who share out the folds
/// themselves. The result is the same.
///
/// ```
/// use std::ops::ControlFlow::Continue;
///
/// use spinfit::ising::{Criterion, CrossValidation, FitSettings, Model, SampleSettings};
///
/// let data = Model::planted(8, 1)?.sample(2000, &SampleSettings::default())?.data;
/// let selection = Some(Criterion::CrossValidation { folds: 3, blocks: false });
/// let settings = FitSettings { selection, ..FitSettings::default() };
/// let validation = CrossValidation::new(&data, &settings)?;
/// let folds: Result<Vec<_>, _> = (0..3).map(|k| validation.run(k, |_| Continue(()))).collect();
/// assert!(validation.combine(&folds?, |_| Continue(()))?.converged());
/// # Ok::<(), spinfit::Error>(())
/// ```
pub struct CrossValidation<'a> {
    data: &'a Data,
    settings: &'a FitSettings,
    folds: usize,
    blocks: bool,
    grid: Grid,
}

/// How the models fitted without one fold did on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fold {
    /// Which fold it is, from 0.
    pub index: usize,
    /// Its path, down to where its own score turned.
    pub points: Vec<PathPoint>,
    /// Whether time or steps ran out first.
    pub is_cut_short: bool,
}

impl<'a> CrossValidation<'a> {
    /// `settings` must select by [`Criterion::CrossValidation`].
    pub fn new(data: &'a Data, settings: &'a FitSettings) -> Result<Self> {
        settings.check(data.variables())?;
        let Some(Criterion::CrossValidation { folds, blocks }) = settings.selection else {
            return Err(Error::Input("the settings do not select by cross-validation".into()));
        };
        require!(
            (2..=data.rows()).contains(&folds),
            "the folds must number from 2 to the data's {} rows, not {folds}",
            data.rows()
        );
        let grid = with_threads(settings.threads, || Grid::new(data, settings))?;
        Ok(Self { data, settings, folds, blocks, grid })
    }

    /// The number of folds.
    pub fn folds(&self) -> usize {
        self.folds
    }

    /// The rows that fold `index` holds out, in order. There are none if there is no such fold.
    pub fn held_out(&self, index: usize) -> Vec<usize> {
        let mut rows: Vec<usize> = (0..self.data.rows()).collect();
        if !self.blocks {
            rows.shuffle(&mut Rng::seed_from_u64(self.settings.seed));
        }
        let edge = |fold: usize| fold.min(self.folds) * rows.len() / self.folds;
        let mut held_out = rows[edge(index)..edge(index.saturating_add(1))].to_vec();
        held_out.sort_unstable();
        held_out
    }

    /// Runs fold `index`. If `callback` breaks, the result is [`Error::Cancelled`].
    pub fn run(
        &self,
        index: usize,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Fold> {
        require!(index < self.folds, "there is no fold {index} among {}", self.folds);
        let mut watch = self.settings.watch(callback);
        let fold = with_threads(self.settings.threads, || self.fold(index, &mut watch))?;
        match watch.tick(0) {
            Err(Halt::Stopped(Status::Cancelled)) => Err(Error::Cancelled),
            _ => Ok(fold),
        }
    }

    /// Chooses lambda from all the folds, in any order, and fits the whole table there. If a fold
    /// was cut short, the fit is out of time too.
    pub fn combine(
        &self,
        folds: &[Fold],
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send,
    ) -> Result<Fit> {
        let mut folds = folds.to_vec();
        folds.sort_by_key(|fold| fold.index);
        require!(
            folds.iter().map(|fold| fold.index).eq(0..self.folds)
                && folds.iter().all(|fold| !fold.points.is_empty()),
            "each of the {} folds must be given once, with its points",
            self.folds
        );
        let is_late = folds.iter().any(|fold| fold.is_cut_short);
        let max_time = if is_late { Some(Duration::ZERO) } else { self.settings.max_time };
        let mut watch = FitSettings { max_time, ..self.settings.clone() }.watch(callback);
        with_threads(self.settings.threads, || self.fit(&folds, &mut |_| Ok(()), &mut watch))
    }

    pub(super) fn run_all(&self, save: &mut Save, watch: &mut Watch) -> Result<Fit> {
        let max_iterations = watch.max_iterations;
        let shared = SharedWatch::new(watch, Stage::Validating, self.folds);
        let run = |index| {
            let mut branch = shared.branch();
            branch.max_iterations = max_iterations;
            let fold = self.fold(index, &mut branch).inspect_err(|_| shared.stop())?;
            shared.finish(1);
            Ok((fold, branch.progress))
        };
        // Small fits keep only a few threads busy.
        let (folds, work): (Vec<_>, Vec<Progress>) =
            (0..self.folds).into_par_iter().map(run).collect::<Result<_>>()?;
        watch.progress.iterations += work.iter().map(|work| work.iterations).sum::<u64>();
        watch.progress.samples += work.iter().map(|work| work.samples).sum::<u64>();
        self.fit(&folds, save, watch)
    }

    fn fold(&self, index: usize, watch: &mut Watch) -> Result<Fold> {
        let held_out = self.held_out(index);
        let rest: Vec<usize> =
            (0..self.data.rows()).filter(|row| held_out.binary_search(row).is_err()).collect();
        let [held_out, rest] = [held_out, rest].map(|rows| self.data.select_rows(&rows));
        let rng = unit_rng(self.settings.seed, index);
        let estimator = &mut Estimator { rng, ..Estimator::new(&rest, self.settings) };
        let points = path::walk(estimator, &self.grid, Some(&held_out), watch)?.points;
        let is_cut_short =
            watch.tick(0).is_err() || watch.progress.iterations >= watch.max_iterations;
        Ok(Fold { index, points, is_cut_short })
    }

    fn fit(&self, folds: &[Fold], save: &mut Save, watch: &mut Watch) -> Result<Fit> {
        let criterion = Criterion::CrossValidation { folds: self.folds, blocks: self.blocks };
        let length = folds.iter().map(|fold| fold.points.len()).max().unwrap_or(0);
        let path = LambdaPath::new(criterion, (0..length).map(|step| pool(folds, step)).collect());
        let lambda = path.points[path.chosen].lambda;
        Estimator::new(self.data, self.settings).fit_at(lambda, Some(&path), save, watch)
    }
}

/// The folds' points at one step. A fold whose score has turned stays at its last point.
fn pool(folds: &[Fold], step: usize) -> PathPoint {
    let at = |fold: &Fold, step: usize| fold.points[step.min(fold.points.len() - 1)];
    let (points, count) = (folds.iter().map(|fold| at(fold, step)), folds.len() as f64);
    let mean = |value: fn(PathPoint) -> f64| points.clone().map(value).sum::<f64>() / count;
    let changes =
        folds.iter().map(|fold| at(fold, step).score - at(fold, step.saturating_sub(1)).score);
    let mean_change = changes.clone().sum::<f64>() / count;
    let squares: f64 = changes.map(|change| (change - mean_change).powi(2)).sum();
    PathPoint {
        lambda: points.clone().map(|point| point.lambda).fold(f64::INFINITY, f64::min),
        candidates: mean(|point| point.candidates as f64).round() as usize,
        edges: mean(|point| point.edges as f64).round() as usize,
        log_likelihood: mean(|point| point.log_likelihood),
        score: count * mean(|point| point.score),
        error: (squares * count / (count - 1.0).max(1.0)).sqrt(),
    }
}
