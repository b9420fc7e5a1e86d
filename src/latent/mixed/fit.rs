//! A fit: a warm start that takes each posterior to be normal, then the chosen statistic.
//!
//! Both are runs of the proximal driver. The warm start draws nothing and can backtrack, so it is
//! cheap and safe far from the optimum. Only the second run can call the fit converged.

use std::time::Instant;

use nalgebra::DMatrix;

use super::chain::Chain;
use super::coordinates::Coordinates;
use super::design::Design;
use super::information::Information;
use super::likelihood::Likelihood;
use super::marginal::Marginal;
use super::{Fit, LogLikelihood, OnStep, Settings, Snapshot};
use crate::error::{Error, Result, require};
use crate::latent::em::no_expectation;
use crate::latent::{Em, Statistic};
use crate::optim::Status;
use crate::optim::proximal::{self, Residual, minimise_with};

const EXACT_TOLERANCE: f64 = 1e-6;
const SAMPLED_TOLERANCE: f64 = 0.02;
const WARM_TOLERANCE: f64 = 1e-3;
/// The most steps in each leg of the warm start. The coordinates are revised after each.
const WARM_LEGS: [u64; 3] = [50, 250, 2500];
/// Below this share of its first value, the noise is on its way to zero.
const LEAST_NOISE: f64 = 1e-7;
/// The first batch has about this many points.
const FIRST_POINTS: usize = 16;
/// The standard error sought for the log-likelihood, and the points that may go to it.
const LIKELIHOOD_ERROR: f64 = 0.01;
const LIKELIHOOD_POINTS: [usize; 2] = [1 << 9, 1 << 19];

pub fn fit<L: Likelihood<Q>, const Q: usize>(
    likelihood: &L,
    design: &Design<Q>,
    settings: &Settings,
    on_step: &mut OnStep,
) -> Result<Fit> {
    settings.check(design.columns.ncols())?;
    let default = if L::NORMAL { Statistic::Exact } else { Statistic::Mcem };
    let statistic = settings.statistic.unwrap_or(default);
    let is_exact = statistic == Statistic::Exact;
    if is_exact && !L::NORMAL {
        return Err(no_expectation());
    }
    let tolerance =
        settings.tolerance.unwrap_or(if is_exact { EXACT_TOLERANCE } else { SAMPLED_TOLERANCE });

    let coordinates = Coordinates::new(design, settings)?;
    let mut run = Run {
        likelihood,
        settings,
        started: Instant::now(),
        chains: Chain::several(design.spans.len(), settings.seed),
        point: coordinates.start(),
        coordinates,
        iterations: 0,
        samples: 0,
    };
    let (status, residual) = match run.warm_up(on_step)? {
        Some(status) => (status, None),
        None => run.solve(statistic, tolerance, on_step)?,
    };
    let log_likelihood = run.log_likelihood(status);
    let Run { coordinates, chains, point, iterations, samples, .. } = run;
    let factor = design.effect_basis * coordinates.factor(&point);
    let effects = DMatrix::from_fn(chains.len(), Q, |group, k| (factor * chains[group].mode)[k]);
    let estimates = coordinates.estimates(&point);
    Ok(Fit { status, estimates, effects, log_likelihood, residual, iterations, samples })
}

struct Run<'a, L, const Q: usize> {
    likelihood: &'a L,
    settings: &'a Settings,
    started: Instant,
    coordinates: Coordinates<'a, Q>,
    chains: Vec<Chain<Q>>,
    point: Vec<f64>,
    iterations: u64,
    samples: u64,
}

impl<'a, L: Likelihood<Q>, const Q: usize> Run<'a, L, Q> {
    /// The marginal likelihood, and the current point.
    fn marginal(&mut self) -> (Marginal<'_, 'a, L, Q>, &[f64]) {
        let (likelihood, coordinates) = (self.likelihood, &self.coordinates);
        (Marginal { likelihood, coordinates, chains: &mut self.chains }, &self.point)
    }

    fn information(&mut self) -> Result<Information<'a, Q>> {
        let (mut marginal, point) = self.marginal();
        marginal.information(point).ok_or_else(|| {
            Error::Input(
                "the likelihood is not finite; check the data's scale and any start".into(),
            )
        })
    }

    fn revise_coordinates(&mut self) -> Result<()> {
        let noises = self.coordinates.noise(&self.point).zip(self.coordinates.design.noise);
        require!(
            noises.is_none_or(|(noise, first)| noise > LEAST_NOISE * first),
            "the model fits the responses exactly, so the likelihood has no maximum; fit fewer effects or raise lambda"
        );
        let information = self.information()?;
        self.coordinates.orthogonalise(&information, &mut self.point)?;
        require!(
            self.coordinates.largest_error() <= L::LARGEST_ERROR,
            "the unpenalised covariates separate successes from failures, so their coefficients \
             have no finite estimate; penalise them"
        );
        Ok(())
    }

    /// Returns a status if that ends the fit.
    fn warm_up(&mut self, on_step: &mut OnStep) -> Result<Option<Status>> {
        // Each effect starts with the variance at which its prior and a group's data weigh the
        // same.
        let shifts = self.information()?.of_typical_shift();
        for (effect, shift) in shifts.iter().enumerate() {
            require!(
                shift.is_normal(),
                "random effect {effect}, counted from 0, does not change the mean at the start"
            );
        }
        self.coordinates.edit_diagonal(&mut self.point, |effect, _| shifts[effect].sqrt().recip());
        self.revise_coordinates()?;
        for max_iterations in WARM_LEGS {
            let tolerance = Some(WARM_TOLERANCE);
            let leg = proximal::Settings { tolerance, max_iterations, ..Default::default() };
            let (status, _) = self.minimise(Statistic::Exact, leg, on_step)?;
            if matches!(status, Status::Cancelled | Status::OutOfTime) {
                return Ok(Some(status));
            }
            self.revise_coordinates()?;
        }
        Ok(None)
    }

    fn solve(
        &mut self,
        statistic: Statistic,
        tolerance: f64,
        on_step: &mut OnStep,
    ) -> Result<(Status, Option<Residual>)> {
        // A variance of zero is stationary whatever the data say, so the run must start clear of
        // it.
        let errors = self.information()?.variance_errors();
        self.coordinates.edit_diagonal(&mut self.point, |effect, entry| {
            entry.abs().max((errors[effect] / 2.0).sqrt()).copysign(entry)
        });
        let solver = proximal::Settings {
            method: self.settings.method,
            tolerance: Some(tolerance),
            first_batch: FIRST_POINTS / Chain::<Q>::POINTS,
            max_iterations: u64::MAX,
            ..Default::default()
        };
        let ending = self.minimise(statistic, solver, on_step)?;
        if ending.0 == Status::Converged {
            // Gradients also fade on the way to infinity, which this refuses.
            self.revise_coordinates()?;
            let negligible = self.information()?.variance_errors() * tolerance / 2.0;
            self.coordinates.edit_diagonal(&mut self.point, |effect, entry| {
                if entry * entry <= negligible[effect] { 0.0 } else { entry }
            });
        }
        Ok(ending)
    }

    /// One run of the driver, within what is left of the user's limits.
    fn minimise(
        &mut self,
        statistic: Statistic,
        mut solver: proximal::Settings,
        on_step: &mut OnStep,
    ) -> Result<(Status, Option<Residual>)> {
        let Self { likelihood, settings, ref coordinates, iterations, .. } = *self;
        solver.max_iterations = solver.max_iterations.min(settings.max_iterations - iterations);
        solver.max_time = settings.max_time.map(|all| all.saturating_sub(self.started.elapsed()));
        let draws = |samples| if statistic == Statistic::Exact { 0 } else { samples };

        let mut f =
            Em::new(Marginal { likelihood, coordinates, chains: &mut self.chains }, statistic)?;
        let penalty = coordinates.penalty(settings, self.point.len());
        let found = minimise_with(&mut f, &penalty, &self.point, &solver, |step| {
            on_step(&Snapshot {
                iterations: iterations + step.iterations,
                samples: draws(step.samples),
                estimates: coordinates.estimates(step.point),
            })
        })?;
        log::debug!("{statistic:?}: {:?} after {} steps", found.status, found.iterations);
        self.iterations += found.iterations;
        (self.point, self.samples) = (found.point, draws(found.samples));
        Ok((found.status, found.residual))
    }

    /// A fit that was cut short gets only the first, rough estimate.
    fn log_likelihood(&mut self, status: Status) -> LogLikelihood {
        let [mut draws, most] = LIKELIHOOD_POINTS.map(|points| points / Chain::<Q>::POINTS);
        loop {
            let (mut marginal, point) = self.marginal();
            let estimate = marginal.log_likelihood(point, draws);
            let shortfall = (estimate.error / LIKELIHOOD_ERROR).powi(2);
            let has_time = self.settings.max_time.is_none_or(|all| self.started.elapsed() < all);
            if !(status == Status::Converged && has_time && shortfall > 1.0 && draws < most) {
                return estimate;
            }
            draws = most.min((draws as f64 * (1.25 * shortfall).min(16.0)) as usize);
        }
    }
}
