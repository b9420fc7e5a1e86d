//! A linear model measured exactly, on all rows, in f64 on the host.

use super::{Data, Loss, Settings};
use crate::backend::cpu::{Cpu, Fitted, Moments};
use crate::backend::penalty::Separable;
use crate::error::{Result, require};

/// A variance below this share of the mean square is rounding.
const CONSTANT: f64 = 1e-12;
/// A feature's curvature is taken to be at least this share of what equal rows would give it.
const LEAST_CURVATURE: f64 = 0.01;

/// A point, and what has been measured there.
pub struct Position {
    /// The predictor of a row that has every feature at its origin.
    pub offset: f64,
    pub coefficients: Vec<f64>,
    pub fitted: Fitted,
    /// Those of a column of ones.
    pub totals: Moments,
    /// For each feature that has been measured.
    pub moments: Vec<Option<Moments>>,
}

/// The loss along one feature, near a position.
pub struct LocalShape {
    /// What frees the feature from the intercept, when taken from its values.
    pub centre: f64,
    pub slope: f64,
    pub curvature: f64,
}

/// The gradient in one feature, centred on its mean.
pub struct Slope {
    pub feature: usize,
    pub gradient: f64,
    /// The feature's standard deviation.
    pub deviation: f64,
}

/// A feature's mean less its origin, and its standard deviation. Without an intercept, the mean is
/// taken to be zero.
#[derive(Clone, Copy)]
struct Spread {
    mean: f64,
    deviation: f64,
}

/// The data and the settings, with the scales that residuals are measured in.
pub struct Model<'a> {
    pub data: &'a Data<'a>,
    pub settings: &'a Settings,
    spreads: Vec<Spread>,
    /// The response's standard deviation, taken about zero if there is no intercept.
    pub scale: f64,
    /// The loss with no features.
    pub null_loss: f64,
}

impl<'a> Model<'a> {
    /// Also returns the best model with no features, whose one pass over the data checks it too.
    pub fn new(data: &'a Data, settings: &'a Settings) -> Result<(Self, Position)> {
        settings.check(data.features())?;
        let mut model = Self { data, settings, spreads: Vec::new(), scale: 1.0, null_loss: 0.0 };
        let mut start = model.position(model.null_intercept()?, vec![0.0; data.features()], &[]);
        model.measure_all(&mut start);

        let weight = start.totals.first;
        for (feature, moments) in start.moments.iter().flatten().enumerate() {
            let (centre, curvature) = model.spread_under(feature, moments, weight);
            require!(
                curvature.is_finite(),
                "feature {feature} has a value that is missing, infinite or too large to square"
            );
            let varies = curvature > CONSTANT * moments.second;
            let deviation = if varies { (curvature / weight).sqrt() } else { 0.0 };
            model.spreads.push(Spread { mean: centre, deviation });
        }
        let null_mean = start.fitted.means[0];
        let squares: f64 = data.responses.iter().map(|y| (y - null_mean).powi(2)).sum();
        let scale = (squares / data.rows() as f64).sqrt().max(CONSTANT.sqrt() * null_mean.abs());
        (model.scale, model.null_loss) = (if scale > 0.0 { scale } else { 1.0 }, start.fitted.loss);
        Ok((model, start))
    }

    fn null_intercept(&self) -> Result<f64> {
        let (responses, logistic) = (self.data.responses, self.settings.loss == Loss::Logistic);
        let allowed = if logistic { 0.0..=1.0 } else { -1e100..=1e100 };
        for (row, response) in responses.iter().enumerate() {
            require!(
                allowed.contains(response),
                "the response of row {row} is {response}; it must be from {:e} to {:e}",
                allowed.start(),
                allowed.end()
            );
        }
        let mean = responses.iter().sum::<f64>() / responses.len() as f64;
        if !self.settings.intercept {
            return Ok(0.0);
        } else if !logistic {
            return Ok(mean);
        }
        require!(
            mean > 0.0 && mean < 1.0,
            "every response is {mean}, so the intercept has no finite optimum"
        );
        Ok((mean / (1.0 - mean)).ln())
    }

    /// Evaluates a model, and measures it in `features`.
    pub fn position(&self, offset: f64, coefficients: Vec<f64>, features: &[usize]) -> Position {
        let Data { design, responses } = *self.data;
        let terms: Vec<_> =
            coefficients.iter().copied().enumerate().filter(|term| term.1 != 0.0).collect();
        let mut position = Position {
            offset,
            fitted: Cpu::new().fitted(design, responses, self.settings.loss, offset, &terms),
            totals: Moments::default(),
            moments: vec![None; coefficients.len()],
            coefficients,
        };
        self.measure(&mut position, features);
        position
    }

    fn measure(&self, position: &mut Position, features: &[usize]) {
        let (Data { design, responses }, means) = (*self.data, &position.fitted.means);
        let moments;
        (position.totals, moments) =
            Cpu::new().moments(design, responses, self.settings.loss, means, features);
        features.iter().zip(moments).for_each(|(&k, moments)| position.moments[k] = Some(moments));
    }

    pub fn measure_all(&self, position: &mut Position) {
        let rest: Vec<_> =
            (0..self.data.features()).filter(|&k| position.moments[k].is_none()).collect();
        if !rest.is_empty() {
            self.measure(position, &rest);
        }
    }

    /// A feature's weighted mean less its origin, and the curvature that is left once it is centred
    /// there.
    fn spread_under(&self, feature: usize, moments: &Moments, weight: f64) -> (f64, f64) {
        let centre = match self.settings.intercept {
            true => moments.first / weight,
            false => -self.data.design.origin(feature),
        };
        (centre, moments.second - centre * (2.0 * moments.first - centre * weight))
    }

    /// The intercept's curvature. Rows that are all but certain would leave it none.
    pub fn weight(&self, position: &Position) -> f64 {
        position.totals.first.max(f64::EPSILON)
    }

    /// `feature` must have been measured.
    pub fn local_shape(&self, position: &Position, feature: usize) -> LocalShape {
        let (moments, weight) =
            (position.moments[feature].unwrap_or_default(), self.weight(position));
        let (centre, curvature) = self.spread_under(feature, &moments, weight);
        let least = LEAST_CURVATURE * weight * self.spreads[feature].deviation.powi(2);
        let slope = moments.slope - centre * position.totals.slope;
        LocalShape { centre, slope, curvature: curvature.max(least) }
    }

    /// For each feature that has been measured and is not constant.
    pub fn slopes(&self, position: &Position) -> impl Iterator<Item = Slope> {
        let features = position.moments.iter().zip(&self.spreads).enumerate();
        features.filter_map(|(feature, (moments, &Spread { mean, deviation }))| {
            let gradient = moments.as_ref()?.slope - mean * position.totals.slope;
            (deviation > 0.0).then_some(Slope { feature, gradient, deviation })
        })
    }

    /// The largest residual that has been measured. `penalty` is on the intercept and every
    /// feature.
    pub fn residual(&self, position: &Position, penalty: &Separable) -> f64 {
        let intercept = penalty.violation(0, 0.0, position.totals.slope).max(0.0);
        let features = self.slopes(position).map(|Slope { feature, gradient, deviation }| {
            penalty.violation(feature + 1, position.coefficients[feature], gradient) / deviation
        });
        features.fold(intercept, f64::max) / self.scale
    }

    pub fn objective(&self, position: &Position, penalty: &Separable) -> f64 {
        position.fitted.loss + penalty.value(&[&[0.0], &position.coefficients[..]].concat())
    }

    pub fn intercept(&self, position: &Position) -> f64 {
        let terms = position.coefficients.iter().enumerate();
        let at_origins: f64 = terms.map(|(k, beta)| beta * self.data.design.origin(k)).sum();
        if self.settings.intercept { position.offset - at_origins } else { 0.0 }
    }
}
