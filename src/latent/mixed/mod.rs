//! Mixed models. Each group has `Q` random effects `L u`, where `u` is standard normal.
//!
//! The fit moves `L` itself, so the covariance `L L'` is valid at every point, and a variance of
//! zero is an ordinary one. A model supplies only the [`Likelihood`] of one group's data given its
//! effects.

mod chain;
mod coordinates;
mod design;
mod fit;
mod information;
mod likelihood;
mod linear;
mod logistic;
mod marginal;
mod nonlinear;
mod outcome;
mod posterior;
mod settings;

use std::ops::ControlFlow;

pub use design::Covariance;
pub use outcome::{Estimates, Fit, LogLikelihood, Snapshot};
pub use settings::Settings;

use crate::Result;
use crate::backend::with_threads;
use design::Design;
use likelihood::Likelihood;

type OnStep<'a> = dyn FnMut(&Snapshot) -> ControlFlow<()> + Send + 'a;
type Fitter<'a> = dyn Fn(&Settings, &mut OnStep) -> Result<Fit> + Send + Sync + 'a;

/// Grouped data, with a model that has fixed effects and normal random effects for each group.
///
/// Every constructor takes one group label for each row, in any order, and adds the intercept
/// itself.
pub struct MixedModel<'a>(Box<Fitter<'a>>);

impl<'a> MixedModel<'a> {
    fn new<const Q: usize>(likelihood: impl Likelihood<Q> + 'a, design: Design<Q>) -> Self {
        Self(Box::new(move |settings, on_step| fit::fit(&likelihood, &design, settings, on_step)))
    }

    /// Maximises the penalised marginal likelihood. The fit's status says whether it got there.
    ///
    /// # Errors
    ///
    /// If a setting is invalid, or the data do not determine the unpenalised coefficients.
    pub fn fit(&self, settings: &Settings) -> Result<Fit> {
        self.fit_with(settings, |_| ControlFlow::Continue(()))
    }

    /// As [`fit`](Self::fit), calling `on_step` after each step. `Break` cancels the fit.
    pub fn fit_with(
        &self,
        settings: &Settings,
        mut on_step: impl FnMut(&Snapshot) -> ControlFlow<()> + Send,
    ) -> Result<Fit> {
        with_threads(settings.threads, || (self.0)(settings, &mut on_step))
    }
}
