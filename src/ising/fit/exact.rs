//! The fit of a model small enough to enumerate.

use super::certificate::Certificate;
use super::curvature::first_step;
use super::objective::{Objective, penalty};
use super::working_set::WorkingSet;
use super::{Aim, Outcome};
use crate::Result;
use crate::backend::cpu::{Cpu, HostIterate};
use crate::backend::penalty::Separable;
use crate::backend::space::{Iterate, Space, State};
use crate::ising::centred::Centred;
use crate::ising::enumerate::Enumeration;
use crate::optim::proximal::{AdaptiveExact, Problem, Round, Schedule, Textbook, Verdict, drive};
use crate::optim::watch::{Haltable, Status, Watch};

/// Enumeration always wins up to the first size, and never past the second.
const SURELY_SMALL: usize = 16;
const LARGEST: usize = 22;
/// The error in a feature's mean that rounding leaves.
const ROUNDING: f64 = 1e-11;

/// Whether enumerating is faster than sampling, whose cost grows with the rows and as the tolerance
/// falls.
pub fn is_faster(objective: &Objective) -> bool {
    let is_for_sampling = |schedule: Schedule| schedule.step_decay + schedule.batch_growth > 0.0;
    if objective.sites() > 0 && objective.settings.schedule.is_some_and(is_for_sampling) {
        return false;
    }
    let samples = objective.sites() as f64 / objective.allowed_excess(0);
    objective.sites() <= SURELY_SMALL
        || (objective.sites() <= LARGEST && f64::from(1 << objective.sites()) <= samples / 4.0)
}

/// The exact certificate of a model, if it is small enough to enumerate once and no cell is
/// missing.
pub fn certificate(objective: &Objective, model: &Centred) -> Option<Certificate> {
    (objective.sites() <= LARGEST && objective.gaps.is_none()).then(|| {
        let set = WorkingSet::exact(objective);
        residuals(&mut Enumeration::new(objective.sites()), &set, model).0
    })
}

/// The certificate over `set`, and the largest residual as a plain mean.
fn residuals(
    enumeration: &mut Enumeration,
    set: &WorkingSet,
    model: &Centred,
) -> (Certificate, f64) {
    let parameters = model.parameters_in(&set.features);
    let mut means = vec![0.0; parameters.len()];
    enumeration.feature_means(&set.features, &parameters, &mut means);
    let (mut certificate, mut worst) = (Certificate::default(), 0.0_f64);
    for ((term, &parameter), mean) in set.terms.iter().zip(&parameters).zip(means) {
        certificate.include(term, parameter, mean, 0.0);
        worst = worst.max(term.residual(parameter, mean).abs() * term.unit);
    }
    (certificate, worst)
}

pub fn fit(objective: &Objective, aim: Aim, watch: &mut Watch) -> Result<Outcome> {
    let set = WorkingSet::exact(objective);
    let answer = objective.start();
    let start = State::at(answer.parameters_in(&set.features));
    let iterate = Cpu::new().iterate(&start, &set.rates, &penalty(&set.terms))?;
    let mut problem = Exact {
        enumeration: Enumeration::new(objective.sites()),
        set,
        iterate,
        answer,
        certificate: None,
        goal: aim.exact_tolerance(objective),
    };
    let status = match objective.settings.schedule {
        None => drive(&mut problem, &mut AdaptiveExact::new(), watch)?,
        Some(schedule) => {
            let step = Some(first_step(schedule, objective, &problem.set));
            drive(&mut problem, &mut Textbook::new(Schedule { step, ..schedule }, false)?, watch)?
        }
    };

    // Where the optimum is at infinity or nearly flat, rounding is out of reach but the tolerance
    // is not.
    let is_met = problem
        .certificate
        .is_some_and(|certificate| certificate.meets(objective.settings.tolerance));
    let status = if status == Status::Stalled && is_met { Status::Converged } else { status };
    let outcome = Outcome::new(problem.answer, status, "enumeration".into());
    Ok(Outcome { certificate: problem.certificate, ..outcome })
}

struct Exact {
    enumeration: Enumeration,
    set: WorkingSet,
    iterate: HostIterate<Separable>,
    answer: Centred,
    certificate: Option<Certificate>,
    /// A tolerance that ends the fit before rounding does.
    goal: Option<f64>,
}

fn write_gradient(
    enumeration: &mut Enumeration,
    set: &WorkingSet,
    point: &[f64],
    gradient: &mut [f64],
) -> Result<()> {
    enumeration.feature_means(&set.features, point, gradient);
    gradient.iter_mut().zip(&set.terms).for_each(|(mean, term)| *mean -= term.target);
    Ok(())
}

impl Problem for Exact {
    type Iterate = HostIterate<Separable>;

    fn iterate(&mut self) -> &mut Self::Iterate {
        &mut self.iterate
    }

    fn estimate_gradient(&mut self, _: usize) -> Result<()> {
        let (point, gradient) = self.iterate.operands();
        write_gradient(&mut self.enumeration, &self.set, point, gradient)
    }

    fn overshoots(&mut self, step: f64) -> Result<bool> {
        self.iterate.overshoots(step, |point, gradient| {
            write_gradient(&mut self.enumeration, &self.set, point, gradient)
        })
    }

    fn end_round(&mut self, _: &Round, _: &mut Watch) -> Haltable<f64> {
        self.answer = Centred::sparse(&self.set.features, &self.iterate.average()?.point);
        Ok(0.0)
    }

    fn certify(&mut self, _: &Round, _: &mut Watch) -> Haltable<Verdict> {
        let (certificate, worst) = residuals(&mut self.enumeration, &self.set, &self.answer);
        self.certificate = Some(certificate);
        let is_met = self.goal.is_some_and(|tolerance| certificate.meets(tolerance));
        Ok(if is_met || (worst <= ROUNDING && certificate.upper_bound < 1.0) {
            Verdict::Converged
        } else {
            Verdict::short_by(worst / ROUNDING)
        })
    }
}
