//! Measures every residual of a model, on as many samples as it takes to decide.

use super::completions::{Completions, SampledTargets};
use super::equilibrium::Equilibrium;
use super::{Certifier, MOST_WATCHED};
use crate::Result;
use crate::backend::ising::{Finding, IsingKernels, Tally};
use crate::ising::centred::Centred;
use crate::ising::fit::certificate::Confidence;
use crate::ising::fit::objective::{Objective, Term};
use crate::ising::fit::survey::Query;
use crate::ising::sampling::{Sampler, Snapshots};
use crate::ising::{Certificate, Rng};
use crate::optim::proximal::{Round, Shortfall, Verdict};
use crate::optim::watch::{Haltable, Watch};

/// A fit with fewer samples than this share of its certificate's is too noisy to pass it cheaply.
const LEAST_FIT_SHARE: f64 = 0.25;
/// The share that the next fit is then given.
const FIT_SHARE: f64 = 0.7;
/// At the optimum, noise alone leaves an upper bound of about this many half-widths.
const NOISE_WIDTHS: f64 = 1.35;
/// The next look is planned for when the upper bound should be this share of its limit.
const AIM: f64 = 0.92;

impl<K: IsingKernels> Certifier<'_, K> {
    /// The pairs that the equilibrium's sample does not show to be within the tolerance of their
    /// penalty.
    fn screen(
        &self,
        chains: &Equilibrium<K>,
        completions: Option<&mut Completions<K>>,
        watch: &mut Watch,
    ) -> Haltable<Vec<Finding>> {
        let rows = chains.shape.rows();
        let (completed, data_error) =
            completions.map(|completions| completions.for_screen(rows, watch)).transpose()?.unzip();
        let Confidence { errors, margin, .. } = self.next_confidence(rows);
        let margin = margin + errors * data_error.unwrap_or(0.0);
        let query = Query {
            cut: 1.0 + self.objective.settings.tolerance,
            errors,
            margin,
            most: MOST_WATCHED,
        };
        self.survey.find(Some((&chains.sample, rows)), completed.as_ref(), query, watch)
    }

    pub(super) fn measure(
        &mut self,
        model: &Centred,
        mut chains: Equilibrium<K>,
        mut completions: Option<Completions<K>>,
        round: &Round,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Verdict> {
        self.obstacle = None;
        let tolerance = self.objective.settings.tolerance;
        let (mixing_sweeps, capacity) = (chains.mixing_sweeps, chains.shape.rows());
        let uncleared = self.screen(&chains, completions.as_mut(), watch)?;
        log::debug!("{:?} left {} pairs to count", chains.shape, uncleared.len());
        if uncleared.len() == MOST_WATCHED {
            self.screen_growth *= 2;
            return Ok(Verdict::short_by(f64::INFINITY));
        }
        let mut watched =
            Watched::new(self.kernels, self.objective, model, uncleared, completions)?;
        watched.add(&chains.sample, chains.shape)?;

        let (mut sampler, mut noise_samples) = (None, None);
        loop {
            let confidence = self.next_confidence(watched.rows);
            let certificate = Certificate {
                mixing_sweeps: mixing_sweeps as u64,
                ..watched.assess(confidence, watch)?
            };
            log::debug!("{certificate:?} at {:.3?}", watch.progress.elapsed);
            (self.looks, self.certificate) = (self.looks + 1, Some(certificate));
            // A residual that is plainly there is worth another round, even if the tolerance allows
            // it.
            let is_off = certificate.lower_bound > tolerance / 2.0;
            if !is_off && certificate.meets(tolerance) {
                return Ok(Verdict::Converged);
            }

            // At the first look the upper bound is mostly noise, which falls as the root of the
            // samples.
            let samples = certificate.samples as f64;
            let to_shrink = |bound: f64| samples * (bound / (AIM * 2.0 * tolerance)).powi(2);
            let needed = to_shrink(certificate.upper_bound);
            let noise_samples = *noise_samples.get_or_insert(if is_off {
                samples
                    * ((certificate.upper_bound - certificate.lower_bound) / (2.0 * tolerance))
                        .powi(2)
            } else {
                needed
            });
            if is_off || round.samples() < LEAST_FIT_SHARE * noise_samples {
                // The bound includes this fit's own error, which the next will not have.

                let samples =
                    FIT_SHARE * noise_samples.min(to_shrink(NOISE_WIDTHS * watched.widest));
                let distance = certificate.residual / tolerance;
                return Ok(Verdict::Short(Shortfall {
                    distance,
                    samples,
                    iterations: mixing_sweeps / 2,
                }));
            }

            let more = (needed - samples).clamp(0.3 * samples, 7.0 * samples);
            let sampler = match &mut sampler {
                Some(sampler) => sampler,
                // Copies of a chain stay in its group, so more chains need no burn-in, only time to
                // part.
                unbuilt => {
                    let most = round.batch.min(capacity).min(needed as usize / (8 * mixing_sweeps));
                    chains.shape.chains = chains.shape.chains.max(1 << most.max(1).ilog2());
                    let spins = chains.spins.cycle_rows(chains.shape.chains);
                    unbuilt.insert(Sampler::of(self.kernels, model, &chains.clusters, &spins, rng)?)
                }
            };
            let shape = &mut chains.shape;
            while (watched.samples as f64) < samples + more {
                watch.progress.fraction = (watched.samples as f64 / needed).min(1.0);
                let snapshots =
                    (samples + more - watched.samples as f64) / (shape.chains * shape.thin) as f64;
                shape.count = (snapshots.ceil() as usize).min(capacity / shape.chains);
                sampler.record(&mut chains.sample, *shape, watch)?;
                watched.add(&chains.sample, *shape)?;
            }
        }
    }
}

/// The features whose residuals are measured, and their counts.
struct Watched<'a, K: IsingKernels> {
    terms: Vec<Term>,
    parameters: Vec<f64>,
    /// What the screen showed of the other pairs.
    others_bound: f64,
    /// The largest half-width at the last look, in units.
    widest: f64,
    tally: K::Tally,
    /// `None` if no cell is missing.
    targets: Option<SampledTargets<'a, K>>,
    rows: usize,
    samples: u64,
}

impl<'a, K: IsingKernels> Watched<'a, K> {
    fn new(
        kernels: &K,
        objective: &Objective,
        model: &Centred,
        uncleared: Vec<Finding>,
        completions: Option<Completions<'a, K>>,
    ) -> Result<Self> {
        let mut pairs = model.features.pairs.clone();
        pairs.extend(uncleared.iter().map(|finding| finding.pair));
        pairs.sort();
        pairs.dedup();
        let features = objective.features(pairs);
        let is_all = features.len() as f64 == objective.coordinates();
        Ok(Self {
            terms: objective.terms(&features),
            parameters: model.parameters_in(&features),
            others_bound: if is_all { 0.0 } else { objective.settings.tolerance },
            widest: 0.0,
            tally: kernels.tally(&features)?,
            targets: completions
                .map(|completions| SampledTargets::new(completions, objective, &features)),
            rows: 0,
            samples: 0,
        })
    }

    fn add(&mut self, sample: &K::Bits, shape: Snapshots) -> Result<()> {
        self.rows += shape.rows();
        self.samples += shape.rows() as u64 * shape.thin as u64;
        self.tally.add(sample, shape.rows())
    }

    fn assess(&mut self, confidence: Confidence, watch: &mut Watch) -> Haltable<Certificate> {
        let mut estimates = self.tally.estimates()?;
        if let Some(targets) = &mut self.targets {
            targets.fold_into(&mut estimates, self.rows, watch)?;
        }
        let mut certificate = Certificate {
            upper_bound: self.others_bound,
            samples: self.samples,
            ..Certificate::default()
        };
        let features = self.terms.iter().zip(&self.parameters).zip(estimates);
        self.widest = 0.0;
        for ((term, &parameter), estimate) in features {
            let half_width = confidence.half_width(term, estimate);
            certificate.include(term, parameter, estimate.mean, half_width);
            self.widest = self.widest.max(half_width / term.unit);
        }
        Ok(certificate)
    }
}
