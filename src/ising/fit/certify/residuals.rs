//! Measures every residual of a model, on as many samples as it takes to decide.

use super::completions::{Completions, SampledTargets};
use super::confidence::Confidence;
use super::equilibrium::Equilibrium;
use super::{Certifier, MOST_WATCHED};
use crate::Result;
use crate::backend::ising::{Finding, IsingKernels, Tally};
use crate::ising::centred::Centred;
use crate::ising::fit::objective::{Objective, Term};
use crate::ising::fit::survey::Query;
use crate::ising::sampling::{Sampler, Snapshots};
use crate::ising::{Certificate, Rng};
use crate::optim::proximal::{Round, Shortfall, Verdict};
use crate::optim::watch::{Haltable, Watch};

/// A fit needs the samples that would bring the widest interval to this many tolerances. Noise then
/// leaves its largest residual under the tolerance, as a rule.
const FIT_WIDTH: f64 = 1.25;
/// A fit that had less than this share of them is too noisy to pass its certificate cheaply.
const LEAST_FIT_SHARE: f64 = 0.4;
/// The most that a fit's samples grow between certificates. A rough model can be far noisier than
/// the optimum, so a great need is measured again on the way to it.
const LONGEST_LEAP: f64 = 32.0;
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

        let (mut sampler, mut fit_samples) = (None, None);
        loop {
            let confidence = self.next_confidence(watched.rows);
            let certificate = watched.assess(confidence, mixing_sweeps, watch)?;
            log::debug!("{certificate:?} at {:.3?}", watch.progress.elapsed);
            (self.looks, self.certificate) = (self.looks + 1, Some(certificate));
            // A residual that is plainly there is worth another round, even if the tolerance allows
            // it.
            let is_off = certificate.lower_bound > tolerance / 2.0;
            if !is_off && certificate.meets(tolerance) {
                return Ok(Verdict::Converged);
            }

            // Noise falls as the root of the samples.
            let samples = certificate.samples as f64;
            let to_shrink = |width: f64, aim: f64| samples * (width / (aim * tolerance)).powi(2);
            let fit_samples = *fit_samples.get_or_insert(to_shrink(watched.widest, FIT_WIDTH));
            if is_off || round.samples() < LEAST_FIT_SHARE * fit_samples {
                // This falls with each leap, so that leaps are not taken for a stall.
                let noise = FIT_WIDTH * (fit_samples / round.samples()).sqrt();
                return Ok(Verdict::Short(Shortfall {
                    distance: noise.max(certificate.residual / tolerance),
                    samples: first_leap(round.samples(), fit_samples),
                    iterations: mixing_sweeps / 2,
                }));
            }

            let needed = to_shrink(certificate.upper_bound, 2.0 * AIM);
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

/// Where the first of the fewest equal leaps lands.
fn first_leap(from: f64, to: f64) -> f64 {
    let leaps = (to / from).log(LONGEST_LEAP).ceil().max(1.0);
    from * (to / from).powf(leaps.recip())
}

/// The features whose residuals are measured, and their counts.
struct Watched<'a, K: IsingKernels> {
    terms: Vec<Term>,
    parameters: Vec<f64>,
    /// What the screen showed of the other pairs.
    others_bound: f64,
    /// The largest half-width at the last look, in units, apart from unseen bursts.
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

    fn assess(
        &mut self,
        confidence: Confidence,
        mixing_sweeps: usize,
        watch: &mut Watch,
    ) -> Haltable<Certificate> {
        let mut estimates = self.tally.estimates()?;
        if let Some(targets) = &mut self.targets {
            targets.fold_into(&mut estimates, self.rows, watch)?;
        }
        let mut certificate = Certificate {
            upper_bound: self.others_bound,
            samples: self.samples,
            mixing_sweeps: mixing_sweeps as u64,
            ..Certificate::default()
        };
        // Draws half a mixing time apart are as good as independent.
        let margin = confidence.margin_for(2.0 * self.samples as f64 / mixing_sweeps as f64);
        let intervals = estimates.iter().zip(confidence.spreads(&self.terms, &estimates));
        let features = self.terms.iter().zip(&self.parameters).zip(intervals);
        self.widest = 0.0;
        for ((term, &parameter), (estimate, spread)) in features {
            certificate.include(term, parameter, estimate.mean, spread + margin);
            self.widest = self.widest.max((spread + confidence.margin) / term.unit);
        }
        Ok(certificate)
    }
}
