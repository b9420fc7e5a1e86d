//! Tests a sampled fit by enumeration if it is small, and otherwise on fresh chains at fixed
//! parameters.
//!
//! 1. [`equilibrium`]: the fit's chains, with scouts from extreme starts, run until they forget
//!    where they began. Scouts that stay in a mode of their own have it weighed.
//! 2. [`residuals`]: the last stage of that run screens all pairs, and clears those surely inside
//!    their penalty. The edges and the uncleared pairs are then counted on more and more samples,
//!    until their intervals decide.

mod completions;
mod confidence;
mod equilibrium;
mod residuals;
#[cfg(test)]
mod tests;

use super::certificate::Certificate;
use super::objective::Objective;
use super::survey::Survey;
use super::{Obstacle, exact};
use crate::backend::bits::BitMatrix;
use crate::backend::ising::IsingKernels;
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::optim::proximal::{Round, Shortfall, Verdict};
use crate::optim::watch::{Haltable, Watch};
use completions::Completions;
use confidence::Confidence;

/// The most pairs that are counted, at about 350 bytes each.
const MOST_WATCHED: usize = 1 << 22;
/// A screen of the usual size leaves up to about this share of the pairs.
const USUALLY_UNCLEARED: f64 = 0.02;

pub struct Certifier<'a, K: IsingKernels> {
    kernels: &'a K,
    objective: &'a Objective<'a>,
    survey: &'a Survey<'a, K>,
    /// How often intervals have been drawn. Each time spends some of the risk.
    looks: usize,
    /// How many times its usual size the screening sample is, so that few enough pairs are left to
    /// count.
    screen_growth: usize,
    /// The last estimates for the answer, whether or not they met the tolerance.
    pub certificate: Option<Certificate>,
    /// What the last attempt ran into.
    pub obstacle: Option<Obstacle>,
}

impl<'a, K: IsingKernels> Certifier<'a, K> {
    pub fn new(kernels: &'a K, objective: &'a Objective, survey: &'a Survey<K>) -> Self {
        let is_vast = USUALLY_UNCLEARED * objective.coordinates() > MOST_WATCHED as f64;
        Self {
            kernels,
            objective,
            survey,
            looks: 0,
            screen_growth: if is_vast { 2 } else { 1 },
            certificate: None,
            obstacle: None,
        }
    }

    /// The verdict on `model`, the answer of `round`, whose chains ended at `spins`.
    pub fn certify(
        &mut self,
        model: &Centred,
        spins: &BitMatrix,
        round: &Round,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Verdict> {
        let Some(certificate) = exact::certificate(self.objective, model) else {
            return self.certify_by_sampling(model, spins, round, rng, watch);
        };
        self.certificate = Some(certificate);
        let tolerance = self.objective.settings.tolerance;
        let distance = certificate.residual / tolerance;
        let shortfall = Shortfall {
            distance,
            samples: round.samples() * (2.0 * distance * distance).min(16.0),
            iterations: 0,
        };
        Ok(if certificate.meets(tolerance) {
            Verdict::Converged
        } else {
            Verdict::Short(shortfall)
        })
    }

    fn certify_by_sampling(
        &mut self,
        model: &Centred,
        spins: &BitMatrix,
        round: &Round,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Verdict> {
        let chains = match self.equilibrate(model, spins, rng, watch)? {
            Ok(chains) => chains,
            Err(obstacle) => return Ok(self.obstructed(obstacle, round)),
        };
        let Some(gaps) = &self.objective.gaps else {
            return self.measure(model, chains, None, round, rng, watch);
        };
        match Completions::equilibrate(self.kernels, self.objective, gaps, model, rng, watch)? {
            Ok(completions) => self.measure(model, chains, Some(completions), round, rng, watch),
            Err(obstacle) => Ok(self.obstructed(obstacle, round)),
        }
    }

    /// A longer round may leave the trouble behind, so it is final only if it comes back.
    fn obstructed(&mut self, obstacle: Obstacle, round: &Round) -> Verdict {
        if self.obstacle.replace(obstacle).is_some() {
            return Verdict::Hopeless;
        }
        let samples = 4.0 * round.samples();
        Verdict::Short(Shortfall { distance: f64::INFINITY, samples, iterations: 0 })
    }

    /// Finds out whether the chains are why a fit has stalled.
    pub fn diagnose(
        &mut self,
        model: &Centred,
        spins: &BitMatrix,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<()> {
        if self.obstacle.is_none() && self.certificate.is_none() {
            self.obstacle = self.equilibrate(model, spins, rng, watch)?.err();
        }
        Ok(())
    }

    fn next_confidence(&self, rows: usize) -> Confidence {
        Confidence::new(self.looks + 1, self.objective.coordinates(), rows)
    }
}
