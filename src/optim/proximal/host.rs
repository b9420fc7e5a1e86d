//! A user's own gradient and penalty, as a problem for the driver.

use std::ops::ControlFlow;

use super::curvature::lipschitz;
use super::driver::{Calibration, Curvature, Problem, Round, Verdict};
use super::residual::{GROUPS, Interval, Residual};
use super::{Averaging, Checkpoint, Gradient, Method, Noise, Outcome, Penalty, Settings, Snapshot};
use crate::backend::cpu::{Cpu, HostIterate};
use crate::backend::space::{Iterate, State};
use crate::error::{Result, require};
use crate::optim::watch::{Halt, Haltable, Progress, Status, Watch};

/// The fewest samples in a probe of curvature.
const PROBE_BATCH: usize = 256;
/// The groups that a test discards while a chain settles at the answer.
const BURN_IN_GROUPS: usize = GROUPS / 8;
/// The adaptive method stalls after this many rounds with no smaller residual.
const PATIENCE: usize = 30;

/// A penalty that cannot hide a value that is not finite.
#[derive(Clone, Copy)]
pub struct Guarded<'a>(&'a dyn Penalty);

impl Penalty for Guarded<'_> {
    fn prox(&self, point: &mut [f64], steps: &[f64]) {
        if is_finite(point) {
            self.0.prox(point, steps);
        }
    }
}

fn is_finite(values: &[f64]) -> bool {
    values.iter().all(|value| value.is_finite())
}

pub struct HostProblem<'a> {
    f: &'a mut dyn Gradient,
    penalty: Guarded<'a>,
    settings: &'a Settings,
    on_step: &'a mut dyn FnMut(&Snapshot) -> ControlFlow<()>,
    iterate: HostIterate<Guarded<'a>>,
    /// The reciprocals of the user's curvatures, or ones. Residuals are measured in these.
    rates: Vec<f64>,
    /// The largest curvature under `rates`, when last probed.
    lipschitz: f64,
    /// The last round's [`Round::prox_step`].
    prox_step: f64,
    steps: u64,
    /// Gradients that backtracking took, and the watch has yet to count.
    trials: usize,
    /// The last finite answer of a round, and its residual.
    answer: (Vec<f64>, Option<Residual>),
    trace: Vec<Checkpoint>,
}

impl<'a> HostProblem<'a> {
    pub fn new(
        f: &'a mut dyn Gradient,
        penalty: &'a dyn Penalty,
        start: &[f64],
        settings: &'a Settings,
        on_step: &'a mut dyn FnMut(&Snapshot) -> ControlFlow<()>,
    ) -> Self {
        let (penalty, rates) = (Guarded(penalty), vec![1.0; start.len()]);
        let start = feasible_state(start, &penalty);
        Self {
            f,
            penalty,
            settings,
            on_step,
            iterate: HostIterate::new(Cpu::new(), &start, &rates, penalty),
            rates,
            lipschitz: 1.0,
            prox_step: 1.0,
            steps: 0,
            trials: 0,
            answer: (start.point, None),
            trace: Vec::new(),
        }
    }

    pub fn outcome(self, status: Status, progress: &Progress) -> Outcome {
        // Part of an adaptive round averages too few samples to improve on the round before.
        let unfinished_counts = self.is_exact() || !self.is_adaptive() || self.trace.is_empty();
        let moved = self.trace.last().map_or(0, |last| last.iterations) < progress.iterations;
        let latest = self.settled_average();
        let (point, residual) =
            if moved && unfinished_counts && status != Status::Diverged && is_finite(&latest) {
                (latest, None)
            } else {
                self.answer
            };
        let Progress { iterations, samples, .. } = *progress;
        Outcome { status, point, residual, iterations, samples, trace: self.trace }
    }

    fn is_exact(&self) -> bool {
        self.f.noise() == Noise::Exact
    }

    fn is_adaptive(&self) -> bool {
        self.settings.method == Method::Adaptive
    }

    fn tolerance(&self) -> f64 {
        self.settings.tolerance_for(self.f.noise())
    }

    fn settled_average(&self) -> Vec<f64> {
        let (current, average) = self.iterate.states();
        let step = match self.settings.method {
            Method::Adaptive if !self.is_exact() => self.prox_step,
            Method::Schedule(schedule) if schedule.averaging != Averaging::Last => {
                schedule.step.unwrap_or(self.lipschitz.recip())
            }
            _ => return current.point.clone(),
        };
        let steps: Vec<_> = self.iterate.rates().iter().map(|rate| step * rate).collect();
        average.settled(&self.penalty, &steps)
    }

    /// Takes the user's curvatures, and says whether there were any.
    fn revise_rates(&mut self) -> Result<bool> {
        let Some(curvatures) = self.f.curvatures(&self.answer.0)? else { return Ok(false) };
        require!(
            curvatures.len() == self.rates.len(),
            "{} curvatures were given for {} coordinates",
            curvatures.len(),
            self.rates.len()
        );
        for (rate, curvature) in self.rates.iter_mut().zip(curvatures) {
            require!(
                curvature > 0.0 && curvature.is_normal(),
                "a curvature is {curvature}; each must be finite and above 0"
            );
            *rate = curvature.recip();
        }
        Ok(true)
    }

    fn probe_curvature(&mut self, round: &Round, watch: &mut Watch) -> Haltable<()> {
        let batch = if self.is_exact() { 1 } else { group_size(round).max(PROBE_BATCH) };
        self.lipschitz = lipschitz(self.f.noise(), &self.answer.0, &self.rates, |at, gradient| {
            self.f.estimate(at, batch, gradient)?;
            watch.tick(batch)
        })?;
        Ok(())
    }

    /// Measures the residual at `point` on about as many fresh samples as the round drew.
    fn measure(&mut self, point: &[f64], round: &Round, watch: &mut Watch) -> Haltable<Residual> {
        let (discarded, kept, batch) = match self.f.noise() {
            Noise::Exact => (0, 1, 1),
            Noise::Unbiased => (0, GROUPS, group_size(round)),
            Noise::Biased => (BURN_IN_GROUPS, GROUPS, group_size(round)),
        };
        let mut groups = vec![0.0; (discarded + kept) * point.len()];
        for group in groups.chunks_mut(point.len()) {
            self.f.estimate(point, batch, group)?;
            watch.tick(batch)?;
        }
        let gradient = Interval::new(&groups[discarded * point.len()..], point.len());
        Ok(gradient.residual(point, &self.penalty, &self.rates, self.tolerance()))
    }

    fn distance(&self) -> f64 {
        self.answer.1.map_or(f64::INFINITY, |residual| residual.bound / self.tolerance())
    }
}

fn group_size(round: &Round) -> usize {
    (round.samples() / GROUPS as f64).ceil() as usize
}

/// The nearest point of the penalty's domain, with the smallest subgradient there.
fn feasible_state(start: &[f64], penalty: &impl Penalty) -> State {
    let prox = |mut point: Vec<f64>, step: f64| {
        penalty.prox(&mut point, &vec![step; start.len()]);
        point
    };
    let point = prox(start.to_vec(), 1e-50);
    let step = f64::EPSILON.sqrt();
    let moved = prox(point.clone(), step);
    let subgradient = point.iter().zip(moved).map(|(from, to)| (from - to) / step).collect();
    State { point, subgradient }
}

impl<'a> Problem for HostProblem<'a> {
    type Iterate = HostIterate<Guarded<'a>>;

    fn iterate(&mut self) -> &mut Self::Iterate {
        &mut self.iterate
    }

    fn begin_round(&mut self, round: &Round, watch: &mut Watch) -> Haltable<Calibration> {
        self.prox_step = round.prox_step;
        let first = self.trace.is_empty();
        let revised = (first || self.is_adaptive()) && self.revise_rates()?;
        // The sampled plan expects curvatures near 1. The others take `1 / L` as their first step.
        let rescales = self.is_adaptive() && !self.is_exact();
        let needs_probe = match self.settings.method {
            Method::Adaptive if rescales => !revised,
            Method::Adaptive => first,
            Method::Schedule(schedule) => first && schedule.step.is_none(),
        };
        if needs_probe {
            self.probe_curvature(round, watch)?;
        }
        let divisor = if rescales && !revised { self.lipschitz } else { 1.0 };
        self.iterate.set_rates(self.rates.iter().map(|rate| rate / divisor));
        let (largest, dimension) = (self.lipschitz, self.rates.len() as f64);
        let curvature = first.then_some(Curvature { largest, trace: largest * dimension });
        Ok(Calibration { curvature, noise: None })
    }

    fn estimate_gradient(&mut self, batch: usize) -> Result<()> {
        self.steps += 1;
        let (lookahead, gradient) = self.iterate.operands();
        self.f.estimate_for_step(self.steps, lookahead, batch, gradient)
    }

    fn overshoots(&mut self, step: f64) -> Result<bool> {
        self.trials += 1;
        self.iterate.overshoots(step, |point, gradient| self.f.estimate(point, 1, gradient))
    }

    fn after_step(&mut self, watch: &mut Watch) -> Haltable<()> {
        watch.progress.samples += std::mem::take(&mut self.trials) as u64;
        let Progress { iterations, samples, elapsed, .. } = watch.progress;
        let (State { point, .. }, State { point: average, .. }) = self.iterate.states();
        match (self.on_step)(&Snapshot { iterations, samples, elapsed, point, average }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Halt::Stopped(Status::Cancelled)),
        }
    }

    fn end_round(&mut self, round: &Round, watch: &mut Watch) -> Haltable<f64> {
        let point = self.settled_average();
        let tested = self.tolerance() > 0.0;
        let residual = tested.then(|| self.measure(&point, round, watch)).transpose()?;
        if !is_finite(&point) || residual.is_some_and(|residual| !residual.bound.is_finite()) {
            return Err(Halt::Stopped(Status::Diverged));
        }
        self.answer = (point, residual);
        let Progress { iterations, samples, elapsed, .. } = watch.progress;
        self.trace.push(Checkpoint { iterations, samples, elapsed, residual });
        // The test that other problems defer to `certify` has been made, so its result need not
        // wait.
        if self.distance() <= 1.0 {
            return Err(Halt::Stopped(Status::Converged));
        }
        Ok(self.distance().powi(2))
    }

    fn certify(&mut self, _round: &Round, _watch: &mut Watch) -> Haltable<Verdict> {
        let least = |rounds: &[Checkpoint]| {
            rounds.iter().filter_map(|at| Some(at.residual?.bound)).fold(f64::INFINITY, f64::min)
        };
        let (earlier, recent) = self.trace.split_at(self.trace.len().saturating_sub(PATIENCE));
        if self.is_adaptive() && least(recent) >= least(earlier) {
            return Ok(Verdict::Hopeless);
        }
        Ok(Verdict::short_by(self.distance()))
    }
}
