//! The coordinates that the solver moves: coefficients, the factor's entries, and any log noise.
//!
//! The unpenalised columns are made orthonormal in the information, and the penalised ones
//! orthogonal to them. That leaves the problem as it was, and lets a diagonal metric serve for
//! covariates that are uncentred or correlated.

use nalgebra::{DMatrix, DVector};

use super::design::{Covariance, Design};
use super::information::Information;
use super::likelihood::Matrix;
use super::posterior::GroupScore;
use super::{Estimates, Settings};
use crate::error::{Result, require};
use crate::optim::proximal::Separable;

/// A column that keeps less than this share of its information is a combination of the others.
const COLLINEAR: f64 = 1e-20;

pub struct Coordinates<'a, const Q: usize> {
    pub design: &'a Design<Q>,
    columns: DMatrix<f64>,
    /// The unpenalised coefficients. The others are coordinates as they stand.
    free: Vec<usize>,
    /// Takes the coordinates of all the columns to the unpenalised coefficients.
    mixing: DMatrix<f64>,
    /// The entries of the factor that are fitted.
    entries: Vec<(usize, usize)>,
}

impl<'a, const Q: usize> Coordinates<'a, Q> {
    pub fn new(design: &'a Design<Q>, settings: &Settings) -> Result<Self> {
        let (rows, columns) = design.columns.shape();
        let is_free = |column: &usize| {
            settings.lambda == 0.0
                || settings.unpenalised.contains(column)
                || design.intercepts.iter().any(|(intercept, _)| intercept == column)
        };
        let free: Vec<_> = (0..columns).filter(is_free).collect();
        require!(
            free.len() <= rows,
            "these data can determine at most {rows} unpenalised coefficients, not {}; set lambda above 0",
            free.len()
        );
        let mixing =
            DMatrix::from_fn(free.len(), columns, |k, column| f64::from(free[k] == column));
        let entries = (0..Q).flat_map(|row| (0..=row).map(move |column| (row, column)));
        let entries =
            entries.filter(|(row, column)| row == column || design.covariance == Covariance::Full);
        let (columns, entries) = (design.columns.clone(), entries.collect());
        Ok(Self { design, columns, free, mixing, entries })
    }

    /// The design's first values, with no random effects.
    pub fn start(&self) -> Vec<f64> {
        let mut point = vec![0.0; self.columns.ncols() + self.entries.len()];
        self.design.intercepts.iter().for_each(|&(column, value)| point[column] = value);
        point.extend(self.design.noise.map(f64::ln));
        point
    }

    pub fn penalty(
        &self,
        &Settings { lambda, alpha, .. }: &Settings,
        dimension: usize,
    ) -> Separable {
        let penalty = Separable::elastic_net(dimension, lambda, alpha);
        let penalty = penalty.except(self.columns.ncols()..dimension);
        self.free.iter().fold(penalty, |penalty, &column| penalty.except(column..column + 1))
    }

    pub fn predictors(&self, point: &[f64]) -> DVector<f64> {
        let mut predictors = DVector::zeros(self.columns.nrows());
        for (column, &value) in self.columns.column_iter().zip(point).filter(|(_, x)| **x != 0.0) {
            predictors.axpy(value, &column, 1.0);
        }
        predictors
    }

    pub fn factor(&self, point: &[f64]) -> Matrix<Q> {
        let mut factor = Matrix::zeros();
        let values = &point[self.columns.ncols()..];
        self.entries.iter().zip(values).for_each(|(&entry, &value)| factor[entry] = value);
        factor
    }

    pub fn noise(&self, point: &[f64]) -> Option<f64> {
        self.design.noise.and(point.last()).map(|log_noise| log_noise.exp())
    }

    /// Replaces each diagonal entry of the factor by `edit(effect, entry)`.
    pub fn edit_diagonal(&self, point: &mut [f64], edit: impl Fn(usize, f64) -> f64) {
        for (&(row, column), value) in self.entries.iter().zip(&mut point[self.columns.ncols()..]) {
            if row == column {
                *value = edit(row, *value);
            }
        }
    }

    pub fn estimates(&self, point: &[f64]) -> Estimates {
        let mut beta = point[..self.columns.ncols()].to_vec();
        let unpenalised = &self.mixing * DVector::from_column_slice(&beta);
        self.free.iter().zip(&unpenalised).for_each(|(&column, &value)| beta[column] = value);
        let factor = self.design.effect_basis * self.factor(point);
        let covariance = DMatrix::from_column_slice(Q, Q, (factor * factor.transpose()).as_slice());
        Estimates { beta, covariance, noise: self.noise(point) }
    }

    /// The sum of the groups' scores.
    pub fn score(&self, groups: &[GroupScore<Q>]) -> Vec<f64> {
        let predictors = groups.iter().flat_map(|group| &group.predictors).copied();
        let predictors = DVector::from_iterator(self.columns.nrows(), predictors);
        self.lay_out(
            self.columns.tr_mul(&predictors).data.into(),
            groups.iter().map(|group| group.factor).sum(),
            groups.iter().map(|group| group.log_noise).sum(),
        )
    }

    pub fn curvatures(&self, information: &Information<Q>) -> Vec<f64> {
        let curvatures = self.lay_out(
            self.of_columns(information),
            information.of_factor(),
            information.of_log_noise(self.design.observations),
        );
        curvatures.into_iter().map(|c| if c > 0.0 && c.is_normal() { c } else { 1.0 }).collect()
    }

    fn of_columns(&self, information: &Information<Q>) -> Vec<f64> {
        let columns = self.columns.as_slice().chunks(self.columns.nrows());
        columns.map(|column| information.of_column(column)).collect()
    }

    fn lay_out(&self, mut columns: Vec<f64>, factor: Matrix<Q>, log_noise: f64) -> Vec<f64> {
        columns.extend(self.entries.iter().map(|&entry| factor[entry]));
        columns.extend(self.design.noise.and(Some(log_noise)));
        columns
    }

    /// Gram-Schmidt in the information. `point` is changed so that it means what it did.
    pub fn orthogonalise(&mut self, information: &Information<Q>, point: &mut [f64]) -> Result<()> {
        let before = self.of_columns(information);
        for (done, &pivot) in self.free.iter().enumerate() {
            let (column, mixture) =
                (self.columns.column(pivot).clone_owned(), self.mixing.column(pivot).clone_owned());
            let mut shares = self.columns.tr_mul(&information.times(column.as_slice()));
            let square = shares[pivot];
            require!(
                square > COLLINEAR * before[pivot].abs(),
                "the data do not determine coefficient {pivot}, counted from the intercept's 0: its covariate \
                 is constant or a combination of others, or has no effect; drop it or penalise it"
            );
            shares /= square;
            self.free[..=done].iter().for_each(|&earlier| shares[earlier] = 0.0);
            self.columns.ger(-1.0, &column, &shares, 1.0);
            self.mixing.ger(-1.0, &mixture, &shares, 1.0);
            point[pivot] += shares.iter().zip(&*point).map(|(share, x)| share * x).sum::<f64>();

            self.columns.column_mut(pivot).unscale_mut(square.sqrt());
            self.mixing.column_mut(pivot).unscale_mut(square.sqrt());
            point[pivot] *= square.sqrt();
        }
        // What is left of a collinear penalised column is rounding, which the metric would magnify.
        for (column, after) in self.of_columns(information).into_iter().enumerate() {
            if after <= COLLINEAR * before[column] && !self.free.contains(&column) {
                self.columns.column_mut(column).fill(0.0);
            }
        }
        Ok(())
    }

    /// The largest standard error that the unpenalised coefficients give a predictor, once
    /// orthonormal.
    pub fn largest_error(&self) -> f64 {
        let free = self.columns.select_columns(&self.free);
        free.component_mul(&free).column_sum().max().sqrt()
    }
}
