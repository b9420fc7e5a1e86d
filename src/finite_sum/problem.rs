//! A regression as a problem for the proximal driver.
//!
//! Each round starts from an exact [`Position`], and moves a working set of features, centred and
//! scaled by their curvature there. Its first coordinate is the change in the intercept.

use nalgebra::DVector;

use super::Fit;
use super::position::{LocalShape, Model, Position, Slope};
use crate::backend::penalty::Separable;
use crate::backend::space::{Iterate, State};
use crate::backend::sums::{Anchor, Minibatches, SumKernels};
use crate::error::{Result, require};
use crate::optim::proximal::{
    Anchored, Batches, Calibration, Curvature, Ledger, Problem, Round, Verdict,
    arbitrary_direction, drive, probe_anchor,
};
use crate::optim::watch::{Haltable, Status, Watch};

const FIRST_BATCH: usize = 1024;
/// A feature whose gradient is within this share of its penalty is worth watching.
const NEAR: f64 = 0.2;
/// The working set admits this many features at once, or as many as are nonzero.
const ADMISSIONS: usize = 200;
/// All features are looked at again once the working set's residual has fallen to this share.
const RESCAN: f64 = 0.03;
/// The objective's rounding error, as a share of the loss with no features.
const ROUNDING: f64 = 1e-13;

pub struct Regression<'a, K: SumKernels> {
    kernels: &'a K,
    model: &'a Model<'a>,
    batches: Batches,
    position: Position,
    lambda: f64,
    /// On the intercept and every feature.
    penalty: Separable,
    ledger: Ledger,
    /// The residual when every feature was last measured.
    scanned_residual: f64,
    /// The direction of greatest curvature, in the intercept and every feature.
    stiffest: DVector<f64>,
    // The rest belongs to the round.
    features: Vec<usize>,
    centres: Vec<f64>,
    rates: Vec<f64>,
    largest_curvature: f64,
    minibatches: K::Minibatches<'a>,
    iterate: K::Iterate,
}

impl<'a, K: SumKernels> Regression<'a, K> {
    pub fn new(kernels: &'a K, model: &'a Model<'a>, position: Position) -> Result<Self> {
        Ok(Self {
            kernels,
            model,
            batches: Batches::new(model.data.rows(), model.settings.seed),
            position,
            lambda: 0.0,
            penalty: Separable::none(0),
            ledger: Ledger::new(0.0, 0.0),
            scanned_residual: 0.0,
            stiffest: arbitrary_direction(model.data.features() + 1),
            features: Vec::new(),
            centres: Vec::new(),
            rates: Vec::new(),
            largest_curvature: 1.0,
            minibatches: kernels.minibatches(model.data.design, &[], model.settings.loss)?,
            iterate: kernels.iterate(&State::at(vec![0.0]), &[1.0], &Separable::none(1))?,
        })
    }

    /// Fits from wherever the last fit ended.
    pub fn solve(&mut self, lambda: f64, watch: &mut Watch) -> Result<Fit> {
        let model = self.model;
        (self.lambda, self.penalty) =
            (lambda, model.settings.penalty(lambda, 0..model.data.features()));
        let objective = model.objective(&self.position, &self.penalty);
        self.ledger = Ledger::new(objective, ROUNDING * model.null_loss);
        let status = match self.scan() <= model.settings.tolerance {
            true => Status::Converged,
            false => drive(self, &mut Anchored::new(model.data.rows(), FIRST_BATCH), watch)?,
        };
        Ok(Fit {
            status,
            lambda,
            intercept: model.intercept(&self.position),
            coefficients: self.position.coefficients.clone().into(),
            objective: model.objective(&self.position, &self.penalty),
            residual: self.scan(),
            engine: self.kernels.name(),
            work: watch.progress,
        })
    }

    pub fn lambda_max(mut self) -> Result<f64> {
        /// Beyond any gradient of data that can be squared.
        const PROHIBITIVE: f64 = 1e280;
        let fit = self.solve(PROHIBITIVE, &mut Watch::unattended(None))?;
        require!(
            fit.converged(),
            "the unpenalised features alone have no optimum within tolerance"
        );
        let settings = self.model.settings;
        let free = settings.penalty(0.0, 0..self.model.data.features());
        let entries =
            self.model.slopes(&self.position).filter_map(|Slope { feature, gradient, .. }| {
                let weight = settings.alpha * settings.weight(feature);
                (weight > 0.0).then(|| free.violation(feature + 1, 0.0, gradient) / weight)
            });
        Ok(entries.fold(0.0, f64::max))
    }

    /// The residual over every feature.
    fn scan(&mut self) -> f64 {
        self.model.measure_all(&mut self.position);
        self.scanned_residual = self.model.residual(&self.position, &self.penalty);
        self.scanned_residual
    }

    /// The features that are nonzero or have no L1 penalty, and the strongest of those near their
    /// penalty.
    fn wanted_features(&self) -> Vec<usize> {
        let (mut wanted, mut candidates) = (Vec::new(), Vec::new());
        for Slope { feature, gradient, deviation } in self.model.slopes(&self.position) {
            let (l1, violation) =
                (self.penalty.l1[feature + 1], self.penalty.violation(feature + 1, 0.0, gradient));
            if l1 == 0.0 || self.position.coefficients[feature] != 0.0 {
                wanted.push(feature);
            } else if violation > -NEAR * l1 {
                candidates.push((violation / deviation, feature));
            }
        }
        candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let admitted = candidates.iter().take(ADMISSIONS.max(wanted.len()));
        wanted.extend(admitted.map(|&(_, feature)| feature));
        wanted.sort_unstable();
        wanted
    }

    /// Making a working set resident has a cost, so one that is only a little too large is kept.
    fn revise_features(&mut self) -> Result<()> {
        let wanted = self.wanted_features();
        let is_covered = wanted.iter().all(|feature| self.features.binary_search(feature).is_ok());
        if !is_covered || 3 * wanted.len() < 2 * self.features.len() {
            let (design, loss) = (self.model.data.design, self.model.settings.loss);
            self.minibatches = self.kernels.minibatches(design, &wanted, loss)?;
            self.features = wanted;
        }
        Ok(())
    }

    fn round_penalty(&self) -> Separable {
        self.model.settings.penalty(self.lambda, self.features.iter().copied())
    }

    fn probe_curvature(
        &mut self,
        anchor: &State,
        gradient: &[f64],
        round: &Round,
        watch: &mut Watch,
    ) -> Haltable<Curvature> {
        let places: Vec<_> = [0].into_iter().chain(self.features.iter().map(|k| k + 1)).collect();
        let (batch, mut direction) =
            (self.batches.next(round.batch), self.stiffest.select_rows(&places));
        let (mut moved, mut there) =
            (self.kernels.upload(gradient)?, self.kernels.upload(gradient)?);
        let largest = probe_anchor(
            &mut direction,
            &anchor.point,
            gradient,
            &self.rates,
            self.model.scale,
            |point| -> Haltable<_> {
                self.kernels.overwrite(&mut moved, point)?;
                self.minibatches.gradient(&moved, batch, &mut there)?;
                watch.tick(round.batch)?;
                Ok(self.kernels.download(&there)?)
            },
        )?;
        // A little of the old direction keeps the new one from losing any feature for good.
        direction.normalize_mut();
        for (&place, entry) in places.iter().zip(&direction) {
            self.stiffest[place] =
                entry * (places.len() as f64).sqrt() + 0.1 * self.stiffest[place];
        }
        Ok(Curvature { largest, trace: places.len() as f64 })
    }
}

impl<K: SumKernels> Problem for Regression<'_, K> {
    type Iterate = K::Iterate;

    fn iterate(&mut self) -> &mut K::Iterate {
        &mut self.iterate
    }

    fn begin_round(&mut self, round: &Round, watch: &mut Watch) -> Haltable<Calibration> {
        self.revise_features()?;
        let (model, position) = (self.model, &self.position);
        let (mut point, mut gradient) = (vec![0.0], vec![position.totals.slope]);
        (self.centres, self.rates) = (Vec::new(), vec![model.weight(position).recip()]);
        for &feature in &self.features {
            let LocalShape { centre, slope, curvature } = model.local_shape(position, feature);
            point.push(position.coefficients[feature]);
            gradient.push(slope);
            self.centres.push(centre);
            self.rates.push(curvature.recip());
        }
        log::debug!("{} features in the working set", self.features.len());
        let start = State::at(point);
        self.iterate = self.kernels.iterate(&start, &self.rates, &self.round_penalty())?;
        self.minibatches.set_anchor(Anchor {
            point: start.point.clone(),
            gradient: gradient.clone(),
            centres: self.centres.clone(),
            predictors: position.fitted.predictors.clone(),
            means: position.fitted.means.clone(),
        })?;
        let curvature = self.probe_curvature(&start, &gradient, round, watch)?;
        self.largest_curvature = curvature.largest;
        Ok(Calibration { curvature: Some(curvature), noise: None })
    }

    fn estimate_gradient(&mut self, batch: usize) -> Result<()> {
        let batch = self.batches.next(batch);
        let (point, gradient) = self.iterate.operands();
        self.minibatches.gradient(point, batch, gradient)
    }

    fn end_round(&mut self, _: &Round, _: &mut Watch) -> Haltable<f64> {
        let steps: Vec<_> = self.rates.iter().map(|rate| rate / self.largest_curvature).collect();
        let point = self.iterate.average()?.settled(&self.round_penalty(), &steps);
        let (mut offset, mut coefficients) =
            (self.position.offset + point[0], self.position.coefficients.clone());
        for ((&feature, centre), &next) in self.features.iter().zip(&self.centres).zip(&point[1..])
        {
            offset -= centre * (next - coefficients[feature]);
            coefficients[feature] = next;
        }
        let position = self.model.position(offset, coefficients, &self.features);
        if !self.ledger.accepts(self.model.objective(&position, &self.penalty)) {
            return Ok(f64::INFINITY);
        }
        self.position = position;
        Ok(self.model.residual(&self.position, &self.penalty) / self.model.settings.tolerance)
    }

    fn certify(&mut self, _: &Round, _: &mut Watch) -> Haltable<Verdict> {
        let tolerance = self.model.settings.tolerance;
        let mut residual = self.model.residual(&self.position, &self.penalty);
        if residual <= tolerance.max(RESCAN * self.scanned_residual) {
            residual = self.scan();
        }
        Ok(self.ledger.verdict(residual / tolerance))
    }
}
