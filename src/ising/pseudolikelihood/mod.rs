//! The symmetric joint pseudolikelihood, as a finite sum for the proximal driver.
//!
//! The loss is half the sum over sites of the mean negative log probability of a spin given the rest.
//! Each coupling is in two such terms, so the half gives `lambda` the meaning that it has in the likelihood.

mod answer;
mod graph;

use super::fit::objective::Objective;
use super::fit::survey::{Query, Survey};
use super::fit::{Certificate, Outcome};
use crate::Result;
use crate::backend::cpu::{Cpu, HostIterate, Summand};
use crate::backend::ising::Pair;
use crate::backend::penalty::Separable;
use crate::backend::space::{Iterate, Space, State};
use crate::backend::sums::Batch;
use crate::optim::proximal::{
    Anchored, Batches, Curvature, Ledger, Problem, Round, Shortfall, Verdict, arbitrary_direction,
    drive, probe_anchor,
};
use crate::optim::watch::{Halt, Haltable, Watch};
use answer::Answer;
use graph::{Graph, Means, Passes};

/// No sampling limits this fit, so it is held to this share of the tolerance: 0.01 lambda by default.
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
/// A feature's curvature is at least this share of what equal rows would give it.
const LEAST_CURVATURE: f64 = 0.01;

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
        curvature: Curvature { largest: 1.0, trace: 1.0 },
    };
    let status =
        drive(&mut problem, &mut Anchored::new(objective.bits.rows(), FIRST_BATCH), watch)?;
    Ok(Outcome {
        answer: problem.answer.model(),
        status,
        obstacle: None,
        certificate: problem.certificate,
        round_samples: 0,
        step: None,
        trace: Vec::new(),
        engine: Cpu::new().name(),
    })
}

/// A round's coordinates: each site sees its neighbours centred on their means over the rows where
/// it is in doubt, which frees its field from its couplings.
#[derive(Default)]
struct Frame {
    /// For each pair, the second site's centre as the first sees it, and the reverse.
    centres: Vec<[f64; 2]>,
    rates: Vec<f64>,
    /// The exact gradient at the round's start.
    gradient: Vec<f64>,
}

impl Frame {
    fn new(objective: &Objective, passes: &Passes, answer: &Answer) -> Self {
        let variances =
            passes.means(&answer.graph, &answer.parameters, Summand::Variance, Batch::WHOLE);
        let weights: Vec<_> =
            variances.sites.iter().map(|weight| weight.max(f64::EPSILON)).collect();
        let mut frame =
            Self { rates: weights.iter().map(|weight| 2.0 / weight).collect(), ..Self::default() };
        for (pair, products) in answer.graph.pairs.iter().zip(variances.pairs) {
            let [i, j] = pair.map(|site| site as usize);
            let centres = [products[0] / weights[i], products[1] / weights[j]];
            let spread = |centre: f64, site: usize| {
                (1.0 - centre * centre).max(LEAST_CURVATURE * (1.0 - objective.means[site].powi(2)))
            };
            frame.centres.push(centres);
            frame.rates.push(
                2.0 / (weights[i] * spread(centres[0], j) + weights[j] * spread(centres[1], i)),
            );
        }
        frame.gradient = frame.slopes(&answer.graph, &answer.errors);
        frame
    }

    /// Moves fields into these coordinates if `sign` is 1, and back to plain ones if it is -1.
    fn shift(&self, graph: &Graph, parameters: &[f64], sign: f64) -> Vec<f64> {
        let (mut shifted, couplings) =
            (parameters.to_vec(), &parameters[parameters.len() - graph.pairs.len()..]);
        for ((&[i, j], centres), coupling) in graph.pairs.iter().zip(&self.centres).zip(couplings) {
            shifted[i as usize] += sign * coupling * centres[0];
            shifted[j as usize] += sign * coupling * centres[1];
        }
        shifted
    }

    fn slopes(&self, graph: &Graph, errors: &Means) -> Vec<f64> {
        let pairs = graph.pairs.iter().zip(&self.centres).enumerate();
        let pairs = pairs.map(|(index, (&pair, &centres))| errors.centred(index, pair, centres));
        errors.sites.iter().map(|error| error / 2.0).chain(pairs).collect()
    }

    /// The gradient at `point`, where a minibatch estimates only its change from the answer's.
    fn estimate(&self, passes: &Passes, answer: &Answer, point: &[f64], batch: Batch) -> Vec<f64> {
        let graph = &answer.graph;
        let slopes = |parameters| {
            self.slopes(graph, &passes.means(graph, parameters, Summand::Error, batch))
        };
        let parameters = self.shift(graph, point, -1.0);
        let mut gradient = slopes(&parameters);
        if batch != Batch::WHOLE {
            for ((entry, before), exact) in
                gradient.iter_mut().zip(slopes(&answer.parameters)).zip(&self.gradient)
            {
                *entry += exact - before;
            }
        }
        gradient
    }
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
    curvature: Curvature,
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

    /// With no edges a pair's gradient is its covariance, which counting finds far faster than a scan.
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
            true => {
                self.passes.scan(objective, graph, parameters, (NEAR, self.admissions), watch)?
            }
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

    fn begin_round(&mut self, round: &Round, watch: &mut Watch) -> Haltable<()> {
        if self.scanned_residual.is_none() {
            self.admit_by_covariance(watch)?;
        }
        log::debug!("{} pairs in the working set", self.answer.graph.pairs.len());
        self.frame = Frame::new(self.objective, &self.passes, &self.answer);
        let (frame, answer, batch) = (&self.frame, &self.answer, self.batches.next(round.batch));
        let start = State::at(frame.shift(&answer.graph, &answer.parameters, 1.0));
        self.iterate = Cpu::new().iterate(&start, &frame.rates, &answer.penalty)?;

        let direction = &mut arbitrary_direction(frame.rates.len());
        let largest =
            probe_anchor(direction, &start.point, &frame.gradient, &frame.rates, 1.0, |point| {
                watch.tick(round.batch)?;
                Ok::<_, Halt>(frame.estimate(&self.passes, answer, point, batch))
            })?;
        self.curvature = Curvature { largest, trace: answer.graph.largest_trace() };
        Ok(())
    }

    fn curvature(&self) -> Option<Curvature> {
        Some(self.curvature)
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
            self.frame.rates.iter().map(|rate| rate / self.curvature.largest).collect();
        let parameters =
            self.frame.shift(graph, &self.iterate.average()?.settled(penalty, &steps), -1.0);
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
                return Ok(Verdict::Short(Shortfall { distance, ..Shortfall::default() }));
            };
            (residual, self.certificate) = (complete, Some(Certificate::exact(complete)));
        }
        Ok(self.ledger.verdict(residual / tolerance))
    }
}
