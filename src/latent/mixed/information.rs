//! The Fisher information of the marginal likelihood, with each posterior taken to be normal.

use std::ops::Range;

use nalgebra::DVector;

use super::likelihood::{Matrix, Vector, Weights};

pub struct Information<'a, const Q: usize> {
    /// Each group's weights, and the posterior covariance of its standardised effects.
    pub groups: Vec<(Weights<Q>, Matrix<Q>)>,
    pub spans: &'a [Range<usize>],
    pub factor: Matrix<Q>,
}

impl<const Q: usize> Information<'_, Q> {
    /// The information about the predictors, times a vector of them.
    pub fn times(&self, values: &[f64]) -> DVector<f64> {
        let mut product = DVector::zeros(values.len());
        for ((weights, covariance), span) in self.groups.iter().zip(self.spans) {
            let (values, sums) = (&values[span.clone()], &mut product.as_mut_slice()[span.clone()]);
            let absorbed =
                self.factor * (covariance * self.factor.tr_mul(&weights.project(values)));
            weights.add_residual(|row| values[row], &absorbed, sums);
        }
        product
    }

    /// The information about the coefficient of this column.
    pub fn of_column(&self, column: &[f64]) -> f64 {
        self.times(column).iter().zip(column).map(|(a, b)| a * b).sum()
    }

    /// Each group's information about a shift in its random effects.
    fn of_shifts(&self) -> impl Iterator<Item = Matrix<Q>> {
        self.groups.iter().map(|(weights, covariance)| {
            let given_effects = weights.of_effects();
            let loaded = given_effects * self.factor;
            given_effects - loaded * covariance * loaded.transpose()
        })
    }

    /// The information that a typical group has about a shift in each effect.
    pub fn of_typical_shift(&self) -> Vector<Q> {
        self.of_shifts().sum::<Matrix<Q>>().diagonal() / self.groups.len() as f64
    }

    /// The standard error of each effect's variance.
    pub fn variance_errors(&self) -> Vector<Q> {
        let squares = self.of_shifts().map(|shift| shift.diagonal().map(|entry| entry * entry));
        squares.sum::<Vector<Q>>().map(|sum| (2.0 / sum).sqrt())
    }

    /// A curvature for each entry of the factor.
    ///
    /// Their information vanishes with the factor. The curvature does not, since it also holds
    /// twice the score of the variance, so the usual size of that is added.
    pub fn of_factor(&self) -> Matrix<Q> {
        let terms = self.of_shifts().map(|shift| {
            let loaded = shift * self.factor;
            shift.diagonal() * self.factor.tr_mul(&loaded).diagonal().transpose()
                + loaded.component_mul(&loaded)
        });
        let errors = self.variance_errors();
        terms.sum::<Matrix<Q>>() + Matrix::from_fn(|effect, _| 2.0 / errors[effect])
    }

    pub fn of_log_noise(&self, observations: usize) -> f64 {
        let absorbed =
            self.groups.iter().map(|(_, covariance)| Q as f64 - covariance.norm_squared());
        2.0 * (observations as f64 - absorbed.sum::<f64>()).max(1.0)
    }
}
