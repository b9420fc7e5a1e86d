//! The symmetric joint pseudolikelihood, as a finite sum for the proximal driver.
//!
//! The loss is half the sum over sites of the mean negative log probability of a spin given the
//! rest. Each coupling is in two such terms, so the half gives `lambda` the meaning that it has in
//! the likelihood.

mod answer;
mod frame;
mod graph;

use super::objective::Objective;
use super::survey::{Query, Survey};
use super::{Certificate, Outcome};
use crate::Result;
use crate::backend::cpu::{Cpu, HostIterate, Summand};
use crate::backend::ising::Pair;
use crate::backend::penalty::Separable;
use crate::backend::space::{Iterate, Space, State};
use crate::backend::sums::Batch;
use crate::optim::proximal::{
    Anchored, Batches, Calibration, Curvature, Ledger, Problem, Round, Verdict,
    arbitrary_direction, drive, probe_anchor,
};
use crate::optim::watch::{Halt, Haltable, Watch};
use answer::Answer;
use frame::Frame;
use graph::Passes;

/// No sampling limits this fit, so it is held to this share of the tolerance: 0.01 lambda by
/// default.
const TOLERANCE_SHARE: f64 = 0.04;
/// Coincidences of rare events need this many rows to show in a minibatch.
const FIRST_BATCH: usize = 8192;
/// A pair whose gradient is at least this share of its penalty is worth watching.
const NEAR: f64 = 0.9;
/// The pairs that a site may put forward at once, at first.
const ADMISSIONS_PER_SITE: usize = 12;
/// All pairs are looked at again once the working set's residual has fallen to this share.
const RESCAN: f64 = 0.1;
/// What f32 leaves in one site's loss.
const ROUNDING: f64 = 2e-7;

pub fn fit(objective: &Objective, watch: &mut Watch) -> Result<Outcome> {
    let passes = Passes::new(&objective.bits);
    let mut start = objective.independent();
    start.features.centres.fill(0.0);
    let answer = Answer::new(objective, &passes, &start, Vec::new());
    let mut problem = Pseudolikelihood {
        objective,
        passes,
        ledger: Ledger::new(answer.errors.loss, ROUNDING * objective.sites() as f64),
        answer,
        admissions: ADMISSIONS_PER_SITE,
        scanned_residual: None,
        certificate: None,
        batches: Batches::new(objective.bits.rows(), objective.settings.seed),
        frame: Frame::default(),
        iterate: Cpu::new().iterate(&State::default(), &[], &Separable::none(0))?,
        largest_curvature: 1.0,
    };
    let status =
        drive(&mut problem, &mut Anchored::new(objective.bits.rows(), FIRST_BATCH), watch)?;
    let outcome = Outcome::new(problem.answer.model(), status, Cpu::new().name());
    Ok(Outcome { certificate: problem.certificate, ..outcome })
}

struct Pseudolikelihood<'a> {
    objective: &'a Objective<'a>,
    passes: Passes<'a>,
    ledger: Ledger,
    answer: Answer,
    admissions: usize,
    /// The residual when all pairs were last looked at.
    scanned_residual: Option<f64>,
    certificate: Option<Certificate>,
    batches: Batches,
    frame: Frame,
    iterate: HostIterate<Separable>,
    largest_curvature: f64,
}

impl Pseudolikelihood<'_> {
    fn tolerance(&self) -> f64 {
        TOLERANCE_SHARE * self.objective.settings.tolerance
    }

    /// Measures `newcomers` too, keeps the pairs worth watching, and returns the residual.
    fn admit(&mut self, newcomers: impl IntoIterator<Item = Pair>) -> f64 {
        let mut pairs: Vec<_> = self.answer.graph.pairs.iter().copied().chain(newcomers).collect();
        pairs.sort();
        pairs.dedup();
        self.answer = Answer::new(self.objective, &self.passes, &self.answer.model(), pairs);
        self.answer.narrow(self.objective, NEAR);
        *self.scanned_residual.insert(self.answer.residual(self.objective))
    }

    /// With no edges a pair's gradient is its covariance, which counting finds far faster than a
    /// scan.
    fn admit_by_covariance(&mut self, watch: &mut Watch) -> Haltable<()> {
        let most = self.admissions * self.objective.sites() / 2;
        let query = Query { cut: NEAR, errors: 0.0, margin: 0.0, most };
        let findings = Survey::new(&Cpu::new(), self.objective)?.find(None, None, query, watch)?;
        self.admit(findings.into_iter().map(|finding| finding.pair));
        Ok(())
    }

    /// Looks at every pair, and returns the residual if none that matters was left out.
    fn scan(&mut self, watch: &mut Watch) -> Haltable<Option<f64>> {
        let (objective, Answer { graph, parameters, .. }) = (self.objective, &self.answer);
        let (suspects, is_short) = match objective.needs_scan {
            true => self.passes.scan(objective, graph, parameters, NEAR, self.admissions, watch)?,
            false => Default::default(),
        };
        if is_short {
            self.admissions *= 2;
        }
        let residual =
            self.admit(suspects.into_iter().chain(objective.listed.pairs.iter().copied()));
        Ok((!is_short).then_some(residual))
    }
}

impl Problem for Pseudolikelihood<'_> {
    type Iterate = HostIterate<Separable>;

    fn iterate(&mut self) -> &mut Self::Iterate {
        &mut self.iterate
    }

    fn begin_round(&mut self, round: &Round, watch: &mut Watch) -> Haltable<Calibration> {
        if self.scanned_residual.is_none() {
            self.admit_by_covariance(watch)?;
        }
        log::debug!("{} pairs in the working set", self.answer.graph.pairs.len());
        self.frame = Frame::new(self.objective, &self.passes, &self.answer);
        let (frame, answer, batch) = (&self.frame, &self.answer, self.batches.next(round.batch));
        let start = State::at(frame.enter(&answer.graph, &answer.parameters));
        self.iterate = Cpu::new().iterate(&start, &frame.rates, &answer.penalty)?;

        let direction = &mut arbitrary_direction(frame.rates.len());
        let largest =
            probe_anchor(direction, &start.point, &frame.gradient, &frame.rates, 1.0, |point| {
                watch.tick(round.batch)?;
                Ok::<_, Halt>(frame.estimate(&self.passes, answer, point, batch))
            })?;
        self.largest_curvature = largest;
        let curvature = Curvature { largest, trace: answer.graph.largest_trace() };
        Ok(Calibration { curvature: Some(curvature), noise: None })
    }

    fn estimate_gradient(&mut self, batch: usize) -> Result<()> {
        let (point, gradient) = self.iterate.operands();
        *gradient =
            self.frame.estimate(&self.passes, &self.answer, point, self.batches.next(batch));
        Ok(())
    }

    fn end_round(&mut self, _: &Round, _: &mut Watch) -> Haltable<f64> {
        let Answer { graph, penalty, .. } = &self.answer;
        let steps: Vec<_> =
            self.frame.rates.iter().map(|rate| rate / self.largest_curvature).collect();
        let point = self.iterate.average()?.settled(penalty, &steps);
        let parameters = self.frame.leave(graph, &point);
        let errors = self.passes.means(graph, &parameters, Summand::ErrorAndLoss, Batch::WHOLE);
        if !self.ledger.accepts(errors.loss + penalty.value(&parameters)) {
            return Ok(f64::INFINITY);
        }
        (self.answer.parameters, self.answer.errors, self.certificate) = (parameters, errors, None);
        Ok(self.answer.residual(self.objective) / self.tolerance())
    }

    fn certify(&mut self, _: &Round, watch: &mut Watch) -> Haltable<Verdict> {
        let (tolerance, mut residual) = (self.tolerance(), self.answer.residual(self.objective));
        if residual <= tolerance.max(RESCAN * self.scanned_residual.unwrap_or_default()) {
            let Some(complete) = self.scan(watch)? else {
                let distance = self.answer.residual(self.objective) / tolerance;
                return Ok(Verdict::short_by(distance));
            };
            (residual, self.certificate) = (complete, Some(Certificate::exact(complete)));
        }
        Ok(self.ledger.verdict(residual / tolerance))
    }
}
