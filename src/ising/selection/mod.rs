//! Choosing lambda, and pruning and refitting the graph that it gives.
//!
//! The L1 fit at each lambda only proposes edges. They are refitted without the penalty, those that
//! do not pay for themselves in the extended BIC are pruned, and the rest are refitted again. All
//! of that is done by rough fits. Only the chosen model is fitted to the tolerance, and certified.

mod completion;
mod estimator;
mod folds;
mod grid;
mod likelihood;
mod path;
mod prune;
mod record;

pub(super) use estimator::{Estimate, Estimator};
pub use folds::{CrossValidation, Fold};
pub use record::{Criterion, LambdaPath, PathPoint};

use super::fit::Save;
use super::{Data, Fit, FitSettings};
use crate::Result;
use crate::optim::watch::Watch;
use grid::Grid;

/// The fit for settings that ask for a choice of lambda, a refit, or both.
pub(super) fn fit(
    data: &Data,
    settings: &FitSettings,
    save: &mut Save,
    watch: &mut Watch,
) -> Result<Fit> {
    settings.check(data.variables())?;
    let mut estimator = Estimator::new(data, settings);
    match settings.selection {
        None => estimator.fit_at(settings.lambda, None, save, watch),
        Some(Criterion::Ebic) => {
            let grid = Grid::new(data, settings)?;
            let walk = path::walk(&mut estimator, &grid, None, watch)?;
            let path = LambdaPath::new(Criterion::Ebic, walk.points);
            estimator.finish(&walk.best, Some(&path), save, watch)
        }
        Some(Criterion::CrossValidation { .. }) => {
            CrossValidation::new(data, settings)?.run_all(save, watch)
        }
    }
}
