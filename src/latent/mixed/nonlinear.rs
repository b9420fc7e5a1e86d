//! The nonlinear mixed model. A group's predictors are the fixed parts of its `Q` parameters.

use std::hash::Hash;
use std::ops::Range;

use nalgebra::DMatrix;

use super::MixedModel;
use super::design::{Covariance, Design, Groups};
use super::likelihood::{
    Group, Likelihood, Matrix, Scores, Vector, Weights, normal_log_likelihood,
};
use crate::error::{Result, require};

/// About the square root of epsilon, which balances truncation and rounding in a forward
/// difference.
const SPACING: f64 = 1.5e-8;

impl<'a> MixedModel<'a> {
    /// `response = mean(parameters, row) + noise`, where each of a group's `Q` parameters is its
    /// own intercept, plus its own coefficients times the group's covariates, plus a random effect.
    ///
    /// `mean` must be smooth and defined for all parameters, so pass the logarithms of positive
    /// ones. The intercepts begin at `start`. Covariates have a row for each response, and do not
    /// vary within a group.
    ///
    /// ```
    /// use spinfit::latent::{Covariance, MixedModel, Settings};
    /// use spinfit::nalgebra::DMatrix;
    ///
    /// let samples = [1, 1, 1, 2, 2, 2, 3, 3, 3];
    /// let hours = [1.0, 2.0, 4.0, 1.0, 2.0, 4.0, 1.0, 2.0, 4.0];
    /// let left = [0.62, 0.35, 0.14, 0.77, 0.62, 0.36, 0.36, 0.15, 0.01];
    ///
    /// let decay = |[log_rate]: [f64; 1], row: usize| (-log_rate.exp() * hours[row]).exp();
    /// let none = DMatrix::zeros(9, 0);
    /// let model = MixedModel::nonlinear(&samples, &left, &none, decay, [0.0], Covariance::Full)?;
    /// let fit = model.fit(&Settings::default())?;
    /// assert!((fit.estimates.beta[0].exp() - 0.5).abs() < 0.02);
    /// # Ok::<(), spinfit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If lengths differ, a value or a mean at `start` is not finite, or a covariate varies within
    /// a group.
    pub fn nonlinear<const Q: usize>(
        groups: &[impl Hash + Eq],
        responses: &[f64],
        covariates: &DMatrix<f64>,
        mean: impl Fn([f64; Q], usize) -> f64 + Send + Sync + 'a,
        start: [f64; Q],
        covariance: Covariance,
    ) -> Result<Self> {
        require!(Q > 0, "the mean needs at least one parameter");
        require!(start.iter().all(|value| value.is_finite()), "the start must be finite");
        let groups = Groups::new(groups)?;
        groups.check("covariates", covariates)?;
        let rows: Vec<_> =
            groups.order.iter().copied().zip(groups.sort_responses(responses)?).collect();
        let mut squares = 0.0;
        for &(row, response) in &rows {
            let first = mean(start, row);
            require!(first.is_finite(), "at the start, the mean of row {row} is {first}");
            squares += (response - first).powi(2);
        }

        let of_groups = group_covariates(&groups, covariates)?;
        let (count, width) = of_groups.shape();
        let entry = |row: usize, column: usize| {
            if row % Q == column / width { of_groups[(row / Q, column % width)] } else { 0.0 }
        };
        let design = Design {
            columns: DMatrix::from_fn(count * Q, width * Q, entry),
            spans: (0..count).map(|group| group * Q..(group + 1) * Q).collect(),
            intercepts: (0..).step_by(width).zip(start).collect(),
            observations: rows.len(),
            noise: Some((squares / rows.len() as f64).sqrt()),
            covariance,
            effect_basis: Matrix::identity(),
        };
        let scales =
            Vector::from(start).map(|value| if value == 0.0 { 1.0 } else { value.abs().min(1.0) });
        Ok(Self::new(Nonlinear { mean, scales, rows, spans: groups.spans }, design))
    }
}

/// A row for each group, after a column of ones.
fn group_covariates(groups: &Groups, covariates: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    let firsts: Vec<_> = groups.spans.iter().map(|span| groups.order[span.start]).collect();
    for (span, &first) in groups.spans.iter().zip(&firsts) {
        for &row in &groups.order[span.clone()] {
            require!(
                covariates.row(row) == covariates.row(first),
                "rows {first} and {row} are in one group but differ in a covariate; \
                 put what varies within a group in the mean function"
            );
        }
    }
    Ok(covariates.select_rows(&firsts).insert_column(0, 1.0))
}

struct Nonlinear<F, const Q: usize> {
    mean: F,
    /// The least size that each parameter is taken to have, for differencing.
    scales: Vector<Q>,
    /// The user's row numbers, and the responses.
    rows: Vec<(usize, f64)>,
    spans: Vec<Range<usize>>,
}

struct NonlinearGroup<'a, F, const Q: usize> {
    model: &'a Nonlinear<F, Q>,
    rows: &'a [(usize, f64)],
    centre: Vector<Q>,
    noise: f64,
}

impl<F: Fn([f64; Q], usize) -> f64 + Send + Sync, const Q: usize> Likelihood<Q>
    for Nonlinear<F, Q>
{
    type Group<'a>
        = NonlinearGroup<'a, F, Q>
    where
        F: 'a;

    fn group(&self, index: usize, predictors: &[f64], noise: f64) -> Self::Group<'_> {
        let (rows, centre) =
            (&self.rows[self.spans[index].clone()], Vector::from_row_slice(predictors));
        NonlinearGroup { model: self, rows, centre, noise }
    }
}

impl<F: Fn([f64; Q], usize) -> f64, const Q: usize> NonlinearGroup<'_, F, Q> {
    /// Each row's residual and its mean's gradient, both in standard deviations.
    fn linearised(&self, effects: &Vector<Q>) -> impl Iterator<Item = (f64, Vector<Q>)> {
        let (mean, parameters) = (&self.model.mean, self.centre + effects);
        let spacings = SPACING * parameters.abs().sup(&self.model.scales);
        self.rows.iter().map(move |&(row, response)| {
            let here = mean(parameters.into(), row);
            let gradient = Vector::from_fn(|k, _| {
                let mut moved = parameters;
                moved[k] += spacings[k];
                (mean(moved.into(), row) - here) / (spacings[k] * self.noise)
            });
            ((response - here) / self.noise, gradient)
        })
    }
}

impl<F: Fn([f64; Q], usize) -> f64, const Q: usize> Group<Q> for NonlinearGroup<'_, F, Q> {
    fn log_likelihood(&self, effects: &Vector<Q>) -> f64 {
        let parameters = (self.centre + effects).into();
        let residuals = self.rows.iter().map(|&(row, y)| y - (self.model.mean)(parameters, row));
        let squares: f64 = residuals.map(|residual| residual * residual).sum();
        normal_log_likelihood(squares / self.noise.powi(2), self.rows.len(), self.noise)
    }

    fn add_scores(&self, effects: &Vector<Q>, weight: f64, sums: &mut [f64]) -> Scores<Q> {
        let mut scores = Scores { effects: Vector::zeros(), log_noise: 0.0 };
        for (residual, gradient) in self.linearised(effects) {
            scores.effects += residual * gradient;
            scores.log_noise += residual * residual - 1.0;
        }
        sums.iter_mut().zip(&scores.effects).for_each(|(sum, score)| *sum += weight * score);
        scores
    }

    fn weights(&self, effects: &Vector<Q>) -> Weights<Q> {
        Weights::Full(self.linearised(effects).map(|(_, slope)| slope * slope.transpose()).sum())
    }
}
