//! The fit by Markov chains under a textbook schedule: every pair moves, in coordinates that never change.

use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use super::certify::Certifier;
use super::objective::{Objective, penalty};
use super::survey::Survey;
use super::working_set::WorkingSet;
use super::{Outcome, RoundRecord};
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{Chains, IsingKernels};
use crate::backend::space::{Iterate, State};
use crate::error::{Result, require};
use crate::ising::Rng;
use crate::ising::centred::Centred;
use crate::ising::sampling::Sampler;
use crate::optim::proximal::{
    Problem, Round, Schedule, Textbook, Verdict, arbitrary_direction, drive, power_iteration,
};
use crate::optim::watch::{Haltable, Watch};

/// Without a working set, time and memory grow with the square of the sites.
const MOST_SITES: usize = 2000;
/// The rows that estimate the curvature. Fewer would overstate it.
const CURVATURE_ROWS: usize = 8192;

/// The largest eigenvalue of the features' covariance in the data, in the set's metric. The Hessian
/// at the optimum is that covariance under the model.
pub fn largest_curvature(objective: &Objective, set: &WorkingSet) -> f64 {
    let (bits, sites, pairs) = (&objective.bits, objective.sites(), &set.features.pairs);
    let rows = bits.rows().min(CURVATURE_ROWS);
    let spins = DMatrix::from_fn(rows, sites, |row, site| {
        let is_up = bits.get(row * bits.rows() / rows, site);
        2.0 * f64::from(is_up) - 1.0 - objective.means[site]
    });
    let (transposed, roots) = (spins.transpose(), DVector::from(set.rates.clone()).map(f64::sqrt));
    let cell = |&[i, j]: &[u32; 2]| (i as usize, j as usize);

    let Ok(largest) = power_iteration(&mut arbitrary_direction(roots.len()), 0.01, |direction| {
        let (parameters, mut couplings) =
            (direction.component_mul(&roots), DMatrix::zeros(sites, sites));
        for (pair, &coupling) in pairs.iter().zip(parameters.iter().skip(sites)) {
            couplings[cell(pair)] = coupling;
        }
        let energies = (&spins * couplings).component_mul(&spins).column_sum()
            + &spins * parameters.rows(0, sites);
        let weights = energies.add_scalar(-energies.mean()) / rows as f64;
        let weighted = spins.map_with_location(|row, _, spin| weights[row] * spin);
        let (firsts, seconds) = (weighted.row_sum(), &transposed * weighted);
        let image = firsts.iter().copied().chain(pairs.iter().map(|pair| seconds[cell(pair)]));
        Ok::<_, std::convert::Infallible>(
            DVector::from_iterator(roots.len(), image).component_mul(&roots),
        )
    });
    // The fit starts from independent sites, whose curvature is 1.
    largest.max(1.0)
}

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
    let step = schedule.step.unwrap_or_else(|| largest_curvature(objective, &set).recip());
    let mut plan = Textbook::new(Schedule { step: Some(step), ..schedule }, true)?;

    let mut rng = Rng::seed_from_u64(objective.settings.seed);
    let (answer, spins) = (objective.start(), BitMatrix::zeros(chains, sites));
    let start = State::at(answer.parameters_in(&set.features));
    let survey = Survey::new(kernels, objective)?;
    let mut problem = Scheduled {
        kernels,
        objective,
        certifier: Certifier::new(kernels, objective, &survey),
        iterate: kernels.iterate(&start, &set.rates, &penalty(&set.terms))?,
        targets: kernels.upload(&set.terms.iter().map(|term| term.target).collect::<Vec<_>>())?,
        sampler: Sampler::new(kernels, &set.features, &[], &spins, &mut rng)?,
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
    Ok(Outcome {
        answer: problem.answer,
        status,
        obstacle,
        certificate,
        round_samples: 0,
        step: None,
        trace: problem.trace,
        engine: kernels.name(),
    })
}

struct Scheduled<'a, K: IsingKernels> {
    kernels: &'a K,
    objective: &'a Objective<'a>,
    certifier: Certifier<'a, K>,
    rng: Rng,
    set: WorkingSet,
    step: f64,
    iterate: K::Iterate,
    targets: K::Vector,
    sampler: Sampler<K>,
    /// What rounding the last batch up to whole sweeps added to it.
    spare_samples: usize,
    trace: Vec<RoundRecord>,
    // The rest is as the last round left it.
    spins: BitMatrix,
    answer: Centred,
}

impl<K: IsingKernels> Scheduled<'_, K> {
    fn settled_average(&self) -> Result<Centred> {
        Ok(self.set.settled(&self.iterate.average()?, self.step))
    }
}

impl<K: IsingKernels> Problem for Scheduled<'_, K> {
    type Iterate = K::Iterate;

    fn iterate(&mut self) -> &mut K::Iterate {
        &mut self.iterate
    }

    fn begin_round(&mut self, _: &Round, _: &mut Watch) -> Haltable<()> {
        Ok(())
    }

    /// A batch grows by sweeps of the same chains, since more chains would leave the bias as it is.
    fn estimate_gradient(&mut self, batch: usize) -> Result<()> {
        let sweeps = batch.div_ceil(self.sampler.count());
        self.spare_samples = sweeps * self.sampler.count() - batch;
        let (point, gradient) = self.iterate.operands();
        self.sampler.chains.set_parameters(point)?;
        let mut mean = DVector::zeros(self.set.terms.len());
        for _ in 0..sweeps {
            self.sampler.sweep(1)?;
            self.sampler.chains.gradient(&self.targets, gradient)?;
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
        (self.spins, self.certifier.certificate) = (self.sampler.chains.spins()?, None);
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
