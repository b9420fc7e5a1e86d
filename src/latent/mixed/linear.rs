//! The linear mixed model.

use std::hash::Hash;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::MixedModel;
use super::design::{Covariance, Design, Groups};
use super::likelihood::{
    Group, Likelihood, Matrix, Scores, Vector, Weights, normal_log_likelihood,
};
use crate::error::{Error, Result, require};

impl MixedModel<'static> {
    /// `response = intercept + covariates beta + <loadings, effects> + noise`, with `Q` random
    /// effects for each group. A random intercept has a loading of 1. The fit is by maximum
    /// likelihood, not REML.
    ///
    /// ```
    /// use spinfit::latent::{Covariance, MixedModel, Settings};
    /// use spinfit::nalgebra::DMatrix;
    ///
    /// let subjects = [1, 1, 1, 2, 2, 2, 3, 3, 3];
    /// let days = [0.0, 1.0, 2.0, 0.0, 1.0, 2.0, 0.0, 1.0, 2.0];
    /// let times = [10.0, 12.5, 14.0, 20.0, 20.5, 22.0, 15.0, 18.5, 21.0];
    ///
    /// // A random intercept and a random slope.
    /// let (fixed, random) = (DMatrix::from_column_slice(9, 1, &days), days.map(|day| [1.0, day]));
    /// let model = MixedModel::linear(&subjects, &times, &fixed, &random, Covariance::Full)?;
    /// let fit = model.fit(&Settings::default())?;
    /// assert!((fit.estimates.beta[1] - 2.0).abs() < 1e-5);
    /// # Ok::<(), spinfit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If lengths differ, a value is not finite, the responses are constant, or the loadings are
    /// collinear.
    pub fn linear<const Q: usize>(
        groups: &[impl Hash + Eq],
        responses: &[f64],
        covariates: &DMatrix<f64>,
        loadings: &[[f64; Q]],
        covariance: Covariance,
    ) -> Result<Self> {
        require!(Q > 0, "a mixed model needs at least one random effect");
        let groups = Groups::new(groups)?;
        groups.check("covariates", covariates)?;
        groups.check(
            "loadings",
            &DMatrix::from_row_slice(loadings.len(), Q, loadings.as_flattened()),
        )?;
        let responses = DVector::from(groups.sort_responses(responses)?);
        let loadings: Vec<_> =
            groups.sort("loadings", loadings)?.into_iter().map(Vector::from).collect();

        let effect_basis = match covariance {
            Covariance::Full => orthonormal_basis(&loadings).ok_or_else(|| {
                Error::Input("one random effect's loadings are a combination of the others'".into())
            })?,
            Covariance::Diagonal => Matrix::identity(),
        };
        let design = Design {
            noise: Some(responses.variance().sqrt()),
            covariance,
            effect_basis,
            ..Design::by_row(&groups, covariates, responses.mean())
        };
        let rows = responses.iter().zip(loadings).map(|(&y, z)| (y, effect_basis.tr_mul(&z)));
        Ok(Self::new(Linear { rows: rows.collect(), spans: groups.spans }, design))
    }
}

/// Effects in which the loadings are orthonormal. A slope on, say, the year would otherwise be
/// almost perfectly correlated with its intercept.
fn orthonormal_basis<const Q: usize>(loadings: &[Vector<Q>]) -> Option<Matrix<Q>> {
    let gram: Matrix<Q> = loadings.iter().map(|z| z * z.transpose()).sum();
    let root = gram.cholesky()?.unpack();
    let independent = (0..Q).all(|k| root[(k, k)].powi(2) > 1e-13 * gram[(k, k)]);
    root.tr_solve_lower_triangular(&Matrix::identity()).filter(|_| independent)
}

struct Linear<const Q: usize> {
    /// Responses and loadings.
    rows: Vec<(f64, Vector<Q>)>,
    spans: Vec<Range<usize>>,
}

struct LinearGroup<const Q: usize> {
    /// Responses less predictors, and loadings.
    rows: Vec<(f64, Vector<Q>)>,
    noise: f64,
}

impl<const Q: usize> Likelihood<Q> for Linear<Q> {
    type Group<'a> = LinearGroup<Q>;

    const NORMAL: bool = true;

    fn group(&self, index: usize, predictors: &[f64], noise: f64) -> LinearGroup<Q> {
        let rows = self.rows[self.spans[index].clone()].iter().zip(predictors);
        LinearGroup { rows: rows.map(|(&(y, z), mean)| (y - mean, z)).collect(), noise }
    }
}

impl<const Q: usize> Group<Q> for LinearGroup<Q> {
    fn log_likelihood(&self, effects: &Vector<Q>) -> f64 {
        let squares: f64 = self.rows.iter().map(|(y, z)| (y - z.dot(effects)).powi(2)).sum();
        normal_log_likelihood(squares / self.noise.powi(2), self.rows.len(), self.noise)
    }

    fn add_scores(&self, effects: &Vector<Q>, weight: f64, sums: &mut [f64]) -> Scores<Q> {
        let precision = self.noise.powi(-2);
        let mut scores = Scores { effects: Vector::zeros(), log_noise: 0.0 };
        for ((y, z), sum) in self.rows.iter().zip(sums) {
            let residual = y - z.dot(effects);
            *sum += weight * precision * residual;
            scores.effects += precision * residual * z;
            scores.log_noise += precision * residual * residual - 1.0;
        }
        scores
    }

    fn weights(&self, _effects: &Vector<Q>) -> Weights<Q> {
        let precision = self.noise.powi(-2);
        Weights::Diagonal(self.rows.iter().map(|&(_, z)| (precision, z)).collect())
    }
}
