//! The fit by Markov chains under a textbook schedule: every pair moves, in coordinates that never
//! change.

use nalgebra::DVector;
use rand::SeedableRng;

use super::certify::Certifier;
use super::curvature::first_step;
use super::objective::Objective;
use super::resident::Resident;
use super::survey::Survey;
use super::working_set::WorkingSet;
use super::{Outcome, RoundRecord};
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{Chains, IsingKernels};
use crate::backend::space::{Iterate, State};
use crate::error::{Result, require};
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::optim::proximal::{Problem, Round, Schedule, Textbook, Verdict, drive};
use crate::optim::watch::{Haltable, Watch};

/// Without a working set, time and memory grow with the square of the sites.
const MOST_SITES: usize = 2000;

pub fn fit<K: IsingKernels>(
    kernels: &K,
    objective: &Objective,
    schedule: Schedule,
    watch: &mut Watch,
) -> Result<Outcome> {
    let sites = objective.sites();
    require!(
        sites <= MOST_SITES,
        "a schedule moves every pair, and takes at most {MOST_SITES} variables, not {sites}; leave it out"
    );
    let chains = kernels.fewest_chains(sites);
    let set = WorkingSet::new(objective, objective.every_pair(), chains as f64);
    let step = first_step(schedule, objective, &set);
    let mut plan = Textbook::new(Schedule { step: Some(step), ..schedule }, true)?;

    let mut rng = Rng::seed_from_u64(objective.settings.seed);
    let (answer, spins) = (objective.start(), BitMatrix::zeros(chains, sites));
    let start = State::at(answer.parameters_in(&set.features));
    let survey = Survey::new(kernels, objective)?;
    let mut problem = Scheduled {
        kernels,
        objective,
        certifier: Certifier::new(kernels, objective, &survey),
        resident: Resident::new(kernels, &set, &start, &[], &spins, &mut rng)?,
        spare_samples: 0,
        trace: Vec::new(),
        rng,
        set,
        step,
        spins,
        answer,
    };
    let status = drive(&mut problem, &mut plan, watch)?;
    // A run that was cut short has gone on from the answer that was last tested.
    let answer = problem.settled_average()?;
    if answer != problem.answer && answer.parameters.iter().all(|value| value.is_finite()) {
        (problem.answer, problem.certifier.certificate) = (answer, None);
    }
    let Certifier { certificate, obstacle, .. } = problem.certifier;
    let outcome = Outcome::new(problem.answer, status, kernels.name());
    Ok(Outcome { obstacle, certificate, trace: problem.trace, ..outcome })
}

struct Scheduled<'a, K: IsingKernels> {
    kernels: &'a K,
    objective: &'a Objective<'a>,
    certifier: Certifier<'a, K>,
    rng: Rng,
    set: WorkingSet,
    step: f64,
    resident: Resident<K>,
    /// What rounding the last batch up to whole sweeps added to it.
    spare_samples: usize,
    trace: Vec<RoundRecord>,
    // The rest is as the last round left it.
    spins: BitMatrix,
    answer: Centred,
}

impl<K: IsingKernels> Scheduled<'_, K> {
    fn settled_average(&self) -> Result<Centred> {
        Ok(self.set.settled(&self.resident.iterate.average()?, self.step))
    }
}

impl<K: IsingKernels> Problem for Scheduled<'_, K> {
    type Iterate = K::Iterate;

    fn iterate(&mut self) -> &mut K::Iterate {
        &mut self.resident.iterate
    }

    /// A batch grows by sweeps of the same chains, since more chains would leave the bias as it is.
    fn estimate_gradient(&mut self, batch: usize) -> Result<()> {
        let Resident { iterate, targets, sampler } = &mut self.resident;
        let sweeps = batch.div_ceil(sampler.count());
        self.spare_samples = sweeps * sampler.count() - batch;
        let (point, gradient) = iterate.operands();
        sampler.chains.set_parameters(point)?;
        let mut mean = DVector::zeros(self.set.terms.len());
        for _ in 0..sweeps {
            sampler.sweep(1)?;
            sampler.chains.gradient(targets, gradient)?;
            if sweeps == 1 {
                return Ok(());
            }
            mean += DVector::from(self.kernels.download(gradient)?) / sweeps as f64;
        }
        self.kernels.overwrite(gradient, mean.as_slice())
    }

    fn after_step(&mut self, watch: &mut Watch) -> Haltable<()> {
        watch.tick(self.spare_samples)
    }

    fn end_round(&mut self, round: &Round, _: &mut Watch) -> Haltable<f64> {
        let answer = self.settled_average()?;
        (self.spins, self.certifier.certificate) = (self.resident.sampler.chains.spins()?, None);
        let drift = answer.divergence(&self.answer, &self.spins)?;
        self.answer = answer;
        let drift = drift / self.objective.allowed_excess(self.answer.features.pairs.len());
        self.trace.push(RoundRecord::new(round, &self.answer, drift));
        Ok(drift)
    }

    fn certify(&mut self, round: &Round, watch: &mut Watch) -> Haltable<Verdict> {
        self.certifier.certify(&self.answer, &self.spins, round, &mut self.rng, watch)
    }
}
