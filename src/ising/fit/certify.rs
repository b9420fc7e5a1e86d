//! Tests a sampled fit on fresh chains at fixed parameters.
//!
//! 1. The fit's chains, with scouts from extreme starts, run until they forget where they began.
//!    Scouts that stay in a mode of their own have it weighed.
//! 2. The last stage of that run screens all pairs, and clears those surely inside their penalty.
//! 3. The edges and the uncleared pairs are counted on more and more samples, until their intervals decide.

use super::Obstacle;
use super::certificate::{Certificate, Confidence};
use super::objective::{Objective, Term};
use super::survey::{Query, Survey};
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{
    CHAIN_BLOCK, Estimate, Features, Finding, GROUPED_ROWS, IsingKernels, Tally,
};
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::ising::sampling::{Basins, BurnIn, Sampler, Snapshots, Weight, extreme_starts, weigh};
use crate::optim::proximal::{Round, Shortfall, Verdict};
use crate::optim::watch::{Haltable, Watch};

/// The screening sample holds at most this many rows, and this many cells (512 MiB).
const SCREEN_ROWS: usize = 1 << 20;
const SCREEN_CELLS: usize = 1 << 32;
/// A long stage is recorded this often if memory allows, to average away the fast part of the noise.
const SCREEN_SNAPSHOTS: usize = 128;
/// The most pairs that are counted, at about 350 bytes each.
const MOST_WATCHED: usize = 1 << 22;
/// A fit with fewer samples than this share of its certificate's is too noisy to pass it cheaply.
const LEAST_FIT_SHARE: f64 = 0.25;
/// The share that the next fit is then given.
const FIT_SHARE: f64 = 0.7;
/// The next look is planned for when the upper bound should be this share of its limit.
const AIM: f64 = 0.92;
/// The share of the tolerance that a mode outside the samples may account for.
const HIDDEN_SHARE: f64 = 0.5;

pub struct Certifier<'a, K: IsingKernels> {
    kernels: &'a K,
    objective: &'a Objective<'a>,
    survey: &'a Survey<'a, K>,
    looks: usize,
    /// The last estimates for the answer, whether or not they met the tolerance.
    pub certificate: Option<Certificate>,
    /// What the last attempt ran into.
    pub obstacle: Option<Obstacle>,
}

/// Chains at equilibrium, and a sample from them.
struct Equilibrium<K: IsingKernels> {
    spins: BitMatrix,
    clusters: Vec<Vec<u32>>,
    mixing_sweeps: usize,
    sample: K::Bits,
    shape: Snapshots,
}

impl<'a, K: IsingKernels> Certifier<'a, K> {
    pub fn new(kernels: &'a K, objective: &'a Objective, survey: &'a Survey<K>) -> Self {
        Self { kernels, objective, survey, looks: 0, certificate: None, obstacle: None }
    }

    /// The verdict on `model`, the answer of `round`.
    pub fn certify(
        &mut self,
        model: &Centred,
        spins: &BitMatrix,
        round: &Round,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Verdict> {
        match self.equilibrate(model, spins, rng, watch)? {
            Ok(equilibrium) => {
                self.obstacle = None;
                self.measure(model, equilibrium, round, rng, watch)
            }
            Err(obstacle) => {
                // A longer round may leave the trouble behind, so it is final only if it comes back.
                let is_back = self.obstacle.replace(obstacle).is_some();
                let shortfall = Shortfall {
                    distance: f64::INFINITY,
                    samples: 4.0 * round.samples(),
                    iterations: 0,
                };
                Ok(if is_back { Verdict::Hopeless } else { Verdict::Short(shortfall) })
            }
        }
    }

    fn equilibrate(
        &self,
        model: &Centred,
        spins: &BitMatrix,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Result<Equilibrium<K>, Obstacle>> {
        let chains = self.kernels.fewest_chains(model.sites()).max(GROUPED_ROWS);
        let start =
            spins.cycle_rows(chains).stack(&extreme_starts(CHAIN_BLOCK, model.sites(), rng));
        let mut burn_in = BurnIn::new(self.kernels, model, start, rng)?;
        let (fewest, most) = self.screen_snapshots(chains);
        let mut mixing_sweeps = None;
        loop {
            let stage = burn_in.next_stage();
            let count = stage.min(most);
            let shape = Snapshots { chains, count, thin: stage / count };
            let mut sample = (stage >= fewest)
                .then(|| self.kernels.empty_bits(shape.rows(), model.sites()))
                .transpose()?;
            match &mut sample {
                Some(sample) => burn_in
                    .run_stage_with(stage, rng, |sampler| sampler.record(sample, shape, watch))?,
                None => burn_in.run_stage(stage, rng, watch)?,
            }

            let is_settled = if burn_in.has_mixed() {
                true
            } else if sample.is_some()
                && burn_in.first_have_mixed(chains)
                && let Some(basins) = burn_in.basins(rng)
            {
                let weight = self.hidden_weight(model, &basins, chains, rng, watch)?;
                if let Some(weight) = weight.filter(|_| basins.are_closed) {
                    return Ok(Err(Obstacle::HiddenMode { weight }));
                }
                weight.is_none()
            } else {
                false
            };
            mixing_sweeps = is_settled.then(|| mixing_sweeps.unwrap_or(stage));
            if let (Some(mixing_sweeps), Some(sample)) = (mixing_sweeps, sample) {
                let spins = burn_in.spins.cycle_rows(chains);
                return Ok(Ok(Equilibrium {
                    spins,
                    clusters: burn_in.clusters,
                    mixing_sweeps,
                    sample,
                    shape,
                }));
            } else if burn_in.is_hopeless() {
                return Ok(Err(Obstacle::SlowMixing { sweeps: stage }));
            }
        }
    }

    /// The fewest snapshots that clear most pairs without an edge, and the most worth taking. Both are powers of two.
    fn screen_snapshots(&self, chains: usize) -> (usize, usize) {
        let objective = self.objective;
        // In standard deviations of a typical feature. Chance alone gives few pairs three standard errors of covariance.
        let (penalty, data_error) = (objective.typical_penalty(), objective.rows().sqrt().recip());
        let slack = objective.settings.tolerance * penalty.max(data_error);
        let room = (penalty + slack - 3.0 * data_error).max(slack);
        let errors = Confidence::new(self.looks + 1, objective.coordinates(), 1).errors;
        let limit =
            1 << (SCREEN_ROWS.min(SCREEN_CELLS / objective.sites()) / chains).max(1).ilog2();
        let fewest = (((errors / room).powi(2) as usize).min(SCREEN_ROWS) / chains)
            .next_power_of_two()
            .min(limit);
        (fewest, fewest.max(SCREEN_SNAPSHOTS.min(limit)))
    }

    /// The weight of the modes that the first `chains` chains miss, if those could shift a residual by much.
    fn hidden_weight(
        &self,
        model: &Centred,
        basins: &Basins,
        chains: usize,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Option<f64>> {
        let own =
            |basin: usize| basins.members[basin].iter().filter(|&&chain| chain < chains).count();
        let main = (0..basins.means.len()).max_by_key(|&basin| own(basin)).unwrap_or(0);
        let leverages: Vec<f64> =
            basins.means.iter().map(|means| self.leverage(means, &basins.means[main])).collect();
        let allowed = HIDDEN_SHARE * self.objective.settings.tolerance;
        let shift = |weights: &[Weight], end: fn(&Weight) -> f64| -> f64 {
            weights.iter().zip(&leverages).map(|(weight, leverage)| end(weight) * leverage).sum()
        };
        let is_harmless = |weights: &[Weight]| shift(weights, |weight| weight.high) <= allowed;
        let is_decided = |weights: &[Weight]| {
            is_harmless(weights) || shift(weights, |weight| weight.low) > allowed
        };
        let weights = weigh(self.kernels, model, basins, is_decided, rng, watch)?;
        Ok((!is_harmless(&weights)).then(|| 1.0 - weights[main].estimate))
    }

    /// The most units by which a residual would move if all the weight went from one mode to another.
    fn leverage(&self, to: &[f64], from: &[f64]) -> f64 {
        let objective = self.objective;
        let shifts = || to.iter().zip(from).map(|(to, from)| (to - from).abs()).enumerate();
        let fields = shifts()
            .map(|(site, shift)| shift / objective.field_term(site).unit)
            .fold(0.0, f64::max);
        let pairs = shifts()
            .map(|(site, shift)| shift * shift / objective.pair_term(&[site as u32; 2], 0.0).unit);
        pairs.fold(fields, f64::max)
    }

    fn measure(
        &mut self,
        model: &Centred,
        equilibrium: Equilibrium<K>,
        round: &Round,
        rng: &mut Rng,
        watch: &mut Watch,
    ) -> Haltable<Verdict> {
        let Equilibrium { spins, clusters, mixing_sweeps, mut sample, mut shape } = equilibrium;
        let (objective, tolerance) = (self.objective, self.objective.settings.tolerance);
        let capacity = shape.rows();
        let mut rows = capacity;
        let mut confidence = self.next_look(rows);
        let query = Query {
            cut: 1.0 + tolerance,
            errors: confidence.errors,
            margin: confidence.margin,
            most: MOST_WATCHED,
        };
        let uncleared = self.survey.find(Some((&sample, rows)), query, watch)?;
        let is_complete = uncleared.len() < MOST_WATCHED;
        let watched = Watched::new(objective, model, uncleared);
        log::debug!("{shape:?} left {} pairs to count", watched.features.pairs.len());

        let mut tally = self.kernels.tally(&watched.features)?;
        tally.add(&sample, rows)?;
        let (mut sampler, mut first_needed) = (None, None);
        loop {
            let estimates = tally.estimates()?;
            let samples = (rows * shape.thin) as f64;
            let mut certificate = watched.assess(&estimates, confidence);
            (certificate.samples, certificate.mixing_sweeps) =
                (samples as u64, mixing_sweeps as u64);
            if (watched.features.len() as f64) < objective.coordinates() {
                certificate.upper_bound = certificate.upper_bound.max(tolerance);
            }
            log::debug!("{certificate:?} at {:.3?}", watch.progress.elapsed);
            self.certificate = is_complete.then_some(certificate);
            // A residual that is plainly there is worth another round, even if the tolerance would allow it.
            let is_off = !is_complete || certificate.lower_bound > tolerance / 2.0;
            if !is_off && certificate.meets(tolerance) {
                return Ok(Verdict::Converged);
            }

            // Near the optimum the upper bound is all noise, and falls as the root of the samples.
            let needed = samples * (certificate.upper_bound / (AIM * 2.0 * tolerance)).powi(2);
            let first_needed = *first_needed.get_or_insert(needed);

            if is_off || round.samples() < LEAST_FIT_SHARE * first_needed {
                let shortfall = Shortfall {
                    distance: certificate.residual / tolerance,
                    samples: FIT_SHARE * needed.min(first_needed * 1.5),
                    iterations: mixing_sweeps / 2,
                };
                return Ok(Verdict::Short(shortfall));
            }

            let more = (needed - samples).clamp(0.3 * samples, 7.0 * samples);
            let sampler = match &mut sampler {
                Some(sampler) => sampler,
                None => {
                    // Copies of a chain stay in its group, so more chains need no new burn-in, only time to part.
                    while 2 * shape.chains <= round.batch.min(capacity)
                        && more >= (16 * shape.chains * mixing_sweeps) as f64
                    {
                        shape.chains *= 2;
                    }
                    sampler.insert(Sampler::of(
                        self.kernels,
                        model,
                        &clusters,
                        &spins.cycle_rows(shape.chains),
                        rng,
                    )?)
                }
            };
            let mut snapshots = (more / (shape.chains * shape.thin) as f64).ceil() as usize;
            while snapshots > 0 {
                watch.progress.fraction = ((rows * shape.thin) as f64 / needed).min(1.0);
                shape.count = snapshots.min(capacity / shape.chains);
                sampler.record(&mut sample, shape, watch)?;
                tally.add(&sample, shape.rows())?;
                (rows, snapshots) = (rows + shape.rows(), snapshots - shape.count);
            }
            confidence = self.next_look(rows);
        }
    }

    fn next_look(&mut self, rows: usize) -> Confidence {
        self.looks += 1;
        Confidence::new(self.looks, self.objective.coordinates(), rows)
    }
}

/// The features whose residuals are measured.
struct Watched {
    features: Features,
    terms: Vec<Term>,
    parameters: Vec<f64>,
}

impl Watched {
    fn new(objective: &Objective, model: &Centred, uncleared: Vec<Finding>) -> Self {
        let mut pairs = model.features.pairs.clone();
        pairs.extend(uncleared.iter().map(|finding| finding.pair));
        pairs.sort();
        pairs.dedup();
        let features = objective.features(pairs);
        Self {
            terms: objective.terms(&features),
            parameters: model.parameters_in(&features),
            features,
        }
    }

    fn assess(&self, estimates: &[Estimate], confidence: Confidence) -> Certificate {
        let mut certificate = Certificate::default();
        for ((term, &parameter), &estimate) in
            self.terms.iter().zip(&self.parameters).zip(estimates)
        {
            certificate.include(
                term,
                parameter,
                estimate.mean,
                confidence.half_width(term, estimate),
            );
        }
        certificate
    }
}
