//! The fit by Markov chains: one sweep of persistent chains for each step of the driver.
//!
//! Exploring rounds move every pair near its penalty. A settling round moves only the edges that
//! stood out from the noise, so that its average is sparse and can be certified as it is.

use rand::SeedableRng;

use super::certify::Certifier;
use super::completion::{Completer, Gaps};
use super::data_rows::random_rows;
use super::flips::Flips;
use super::objective::Objective;
use super::recording::Recording;
use super::resident::Resident;
use super::survey::{Query, Survey};
use super::working_set::WorkingSet;
use super::{Aim, Outcome, RoundRecord};
use crate::Result;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{Chains, Finding, IsingKernels};
use crate::backend::space::{Iterate, State};
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::ising::sampling::Sampler;
use crate::optim::proximal::{
    AdaptiveSampled, Calibration, Problem, Reversals, Round, Verdict, drive,
};
use crate::optim::watch::{Halt, Haltable, Progress, Status, Watch};

/// More chains than this no longer cost less a sample on the CPU.
const MOST_CHAINS: usize = 16_384;
/// The furthest that one step moves a field or a coupling.
const LONGEST_MOVE: f64 = 0.25;
/// The strongest violators are largely redundant, so a survey admits this many pairs a site.
const ADMISSIONS_PER_SITE: usize = 40;
/// A survey finds the pairs within this many standard errors of this share of their penalty.
const SURVEY_ERRORS: f64 = 1.5;
const SURVEY_CUT: f64 = 0.95;
/// A pair enters a settling round straight from a survey if it is this many standard errors beyond
/// its penalty.
const ENTRY_ERRORS: f64 = 4.0;
const WARM_UP_SWEEPS: usize = 16;

/// A low guess at the time that one core would take, made before anything is known of the graph.
pub fn core_seconds(objective: &Objective) -> f64 {
    let samples = 4.0 * objective.sites() as f64 / objective.allowed_excess(0);
    let scanned = 4.0 * objective.coordinates() * (objective.rows() + 2e4);
    objective.features(Vec::new()).core_seconds(samples) + scanned * 5e-13
}

/// `save` is given the answer of each round.
pub fn fit<K: IsingKernels>(
    kernels: &K,
    objective: &Objective,
    aim: Aim,
    mut save: impl FnMut(Outcome, &Progress) -> Result<()>,
    watch: &mut Watch,
) -> Result<Outcome> {
    let survey = Survey::new(kernels, objective)?;
    let mut problem = Sampled::new(kernels, objective, aim, &survey, &mut save)?;
    let fewest = problem.spins.rows();
    let first_samples = objective.settings.start.as_ref().map_or(0.0, |start| start.samples as f64);
    let most = MOST_CHAINS.max(4 * fewest);
    let mut plan = AdaptiveSampled::new(fewest, most, LONGEST_MOVE, Reversals::PROMPT)
        .starting_at(first_samples);
    if let Aim::Rough { first_step } = aim {
        plan = plan.with_step_size(first_step);
    }
    if objective.settings.ridge > 0.0 {
        plan = plan.without_momentum();
    }
    let status = drive(&mut problem, &mut plan, watch)?;

    let Sampled { certifier, answer, spins, rng, .. } = &mut problem;
    if status == Status::Stalled
        && let Err(Halt::Failed(error)) = certifier.diagnose(answer, spins, rng, watch)
    {
        return Err(error);
    }
    Ok(Outcome { step: Some(plan.step_size()), ..problem.outcome(status) })
}

struct Sampled<'a, K: IsingKernels> {
    kernels: &'a K,
    objective: &'a Objective<'a>,
    aim: Aim,
    survey: &'a Survey<'a, K>,
    save: &'a mut dyn FnMut(Outcome, &Progress) -> Result<()>,
    certifier: Certifier<'a, K>,
    rng: Rng,
    set: WorkingSet,
    flips: Flips,
    resident: Resident<K>,
    /// `None` if no cell is missing.
    completer: Option<Completer<K>>,
    recording: Option<Recording<K>>,
    /// Vector operations spent on sweeps, to set against the cost of a survey.
    cost_since_survey: f64,
    trace: Vec<RoundRecord>,
    // The rest is as the last round left it.
    last_round: Option<Round>,
    spins: BitMatrix,
    average: State,
    /// The average's point.
    mean: Centred,
    /// `mean` without the edges that noise could explain.
    answer: Centred,
}

impl<'a, K: IsingKernels> Sampled<'a, K> {
    fn new(
        kernels: &'a K,
        objective: &'a Objective,
        aim: Aim,
        survey: &'a Survey<K>,
        save: &'a mut dyn FnMut(Outcome, &Progress) -> Result<()>,
    ) -> Result<Self> {
        let chains = kernels.fewest_chains(objective.sites());
        let mut rng = Rng::seed_from_u64(objective.settings.seed);
        let answer = objective.start();
        let set = WorkingSet::new(objective, answer.features.pairs.clone(), chains as f64);
        let state = set.state_at(&answer.parameters);
        // Without edges one sweep is an exact draw. With them, data rows start each mode with its
        // share of chains.
        let spins = if answer.features.pairs.is_empty() {
            BitMatrix::zeros(chains, objective.sites())
        } else {
            random_rows(objective, chains, &mut rng)
        };
        Ok(Self {
            kernels,
            objective,
            aim,
            survey,
            save,
            certifier: Certifier::new(kernels, objective, survey),
            resident: Resident::new(kernels, &set, &state, &[], &spins, &mut rng)?,
            rng,
            set,
            spins,
            flips: Flips::default(),
            completer: None,
            recording: None,
            cost_since_survey: 0.0,
            trace: Vec::new(),
            last_round: None,
            average: state,
            mean: answer.clone(),
            answer,
        })
    }

    fn outcome(&self, status: Status) -> Outcome {
        let started_with = self.objective.settings.start.as_ref().map_or(0, |start| start.samples);
        Outcome {
            answer: self.answer.clone(),
            status,
            obstacle: self.certifier.obstacle,
            certificate: self.certifier.certificate,
            round_samples: self.last_round.map_or(started_with, |round| round.samples() as u64),
            step: None,
            trace: self.trace.clone(),
            engine: self.kernels.name(),
        }
    }

    /// Brings the chains near a warm start, and records them for its first survey.
    fn warm_up(&mut self, round: &Round, watch: &mut Watch) -> Haltable<()> {
        let mut recording = Recording::new(self.kernels, self.objective, round)?;
        let spins = self.spins.cycle_rows(round.batch);
        let mut sampler = Sampler::of(self.kernels, &self.answer, &[], &spins, &mut self.rng)?;
        sampler.run(WARM_UP_SWEEPS, watch)?;
        recording.fill(&mut sampler, watch)?;
        (self.spins, self.recording) = (sampler.chains.spins()?, Some(recording));
        Ok(())
    }

    /// The pairs that were near their penalty in the last round.
    fn survey(&mut self, watch: &mut Watch) -> Haltable<Vec<Finding>> {
        self.cost_since_survey = 0.0;
        let sample = self.recording.as_ref().map(|recording| (&recording.sample, recording.rows()));
        let most =
            ADMISSIONS_PER_SITE * self.objective.sites() + 2 * self.answer.features.pairs.len();
        let rows = self.recorded_rows();
        let completed =
            self.completer.as_mut().map(|completer| completer.draw(rows, watch)).transpose()?;
        self.survey.find(
            sample,
            completed.as_ref(),
            Query { cut: SURVEY_CUT, errors: SURVEY_ERRORS, margin: 0.0, most },
            watch,
        )
    }

    /// The squared size of a step from `state` that is all noise.
    fn noise(&self, state: &State) -> f64 {
        let nonzero = state.point.iter().filter(|&&parameter| parameter != 0.0).count();
        // Each feature that moves has a variance of about 1 in the metric.
        let variance = 1.0 + self.objective.gaps.as_ref().map_or(0.0, Gaps::rows_per_sample);
        variance * nonzero.max(self.objective.sites()) as f64 / self.resident.sampler.count() as f64
    }

    fn recorded_rows(&self) -> usize {
        self.recording.as_ref().map_or(0, Recording::rows)
    }

    /// The working set and the start of an exploring round.
    fn explore(&mut self, batch: f64, watch: &mut Watch) -> Haltable<(WorkingSet, State)> {
        // After an exploring round the set already holds most near pairs, so a costly survey can
        // wait.
        let can_wait = self.last_round.is_some_and(|last| !last.settling)
            && self.survey.cost(self.recorded_rows()) > 2.0 * self.cost_since_survey;
        let newcomers = if can_wait { Vec::new() } else { self.survey(watch)? };
        let current = self.resident.iterate.current()?;
        let keep = |index| current.point[index] != 0.0 || self.set.is_near(&self.average, index);
        Ok(self.set.revise(self.objective, &current, keep, newcomers, batch))
    }

    /// The same for a settling round.
    fn settle(&mut self, batch: f64, watch: &mut Watch) -> Haltable<(WorkingSet, State)> {
        let mut newcomers = self.survey(watch)?;
        // The last round knows its own pairs better than the survey does.
        newcomers.retain(|finding| {
            let term = self.objective.pair_term(&finding.pair, 0.0);
            let error = (term.variance / self.recorded_rows() as f64).sqrt();
            !self.set.contains(&finding.pair)
                && f64::from(finding.gradient.abs()) > term.l1 + ENTRY_ERRORS * error
        });
        let keep = |index| {
            self.answer.coupling(&self.set.features.pairs[index - self.objective.sites()]) != 0.0
        };
        Ok(self.set.revise(self.objective, &self.average, keep, newcomers, batch))
    }
}

impl<K: IsingKernels> Problem for Sampled<'_, K> {
    type Iterate = K::Iterate;

    fn iterate(&mut self) -> &mut K::Iterate {
        &mut self.resident.iterate
    }

    fn begin_round(&mut self, round: &Round, watch: &mut Watch) -> Haltable<Calibration> {
        if self.last_round.is_none() && self.objective.settings.start.is_some() {
            self.warm_up(round, watch)?;
        }
        let batch = round.batch as f64;
        let (set, state) =
            if round.settling { self.settle(batch, watch)? } else { self.explore(batch, watch)? };
        let clusters = self.flips.next(self.objective, &self.answer, &self.spins, &mut self.rng)?;
        log::debug!(
            "{} pairs in the working set, {} clusters",
            set.features.pairs.len(),
            clusters.len()
        );

        let Self { kernels, objective, rng, .. } = self;
        let (spins, earlier) = (self.spins.cycle_rows(round.batch), self.completer.take());
        self.resident = Resident::new(*kernels, &set, &state, &clusters, &spins, rng)?;
        self.completer = Completer::new(*kernels, objective, &set, earlier, round, rng)?;
        self.recording = Some(Recording::new(*kernels, objective, round)?);
        self.set = set;
        // The edges that will move are not known before the first round.
        let noise = self.last_round.map(|_| self.noise(&state));
        Ok(Calibration { curvature: None, noise })
    }

    fn estimate_gradient(&mut self, _batch: usize) -> Result<()> {
        let Resident { iterate, targets, sampler } = &mut self.resident;
        let (point, gradient) = iterate.operands();
        if let Some(completer) = &mut self.completer {
            completer.refresh(point, targets)?;
        }
        sampler.follow(point)?;
        sampler.chains.gradient(targets, gradient)?;
        if let Some(recording) = &mut self.recording {
            recording.after_sweep(&mut sampler.chains)?;
        }
        Ok(())
    }

    fn end_round(&mut self, round: &Round, watch: &mut Watch) -> Haltable<f64> {
        self.average = self.resident.iterate.average()?;
        self.spins = self.resident.sampler.chains.spins()?;
        self.last_round = Some(*round);
        self.certifier.certificate = None;

        let features = &self.set.features;
        let pruned = self.set.prune(&self.average, round, self.objective.settings.tolerance);
        self.answer = Centred::sparse(features, &pruned);
        let outcome = self.outcome(Status::Running);
        (self.save)(outcome, &watch.progress)?;
        self.cost_since_survey += round.samples() * self.answer.features.sweep_cost();

        let earlier =
            std::mem::replace(&mut self.mean, Centred::sparse(features, &self.average.point));
        let edges = self.answer.features.pairs.len();
        log::debug!("{edges} edges, of {} in the mean", self.mean.features.pairs.len());
        let drift =
            self.mean.divergence(&earlier, &self.spins)? / self.objective.allowed_excess(edges);
        self.trace.push(RoundRecord::new(round, &self.answer, drift));
        Ok(if self.aim.is_met_by(round.samples(), self.objective) { 0.0 } else { drift })
    }

    fn certify(&mut self, round: &Round, watch: &mut Watch) -> Haltable<Verdict> {
        match self.aim {
            Aim::Certified => {
                self.certifier.certify(&self.answer, &self.spins, round, &mut self.rng, watch)
            }
            Aim::Rough { .. } => Ok(Verdict::Converged),
        }
    }
}
