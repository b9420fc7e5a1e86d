//! The checked layout of a model's data.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use nalgebra::DMatrix;

use super::likelihood::Matrix;
use crate::error::{Result, require};

/// Which covariances between a group's random effects are fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Covariance {
    /// All of them.
    Full,
    /// None: the effects are independent.
    Diagonal,
}

/// How the parameters reach the groups, and where they start.
pub struct Design<const Q: usize> {
    /// Times the coefficients, this gives the predictors.
    pub columns: DMatrix<f64>,
    /// Each group's predictors.
    pub spans: Vec<Range<usize>>,
    /// The columns that are intercepts, each with its first value.
    pub intercepts: Vec<(usize, f64)>,
    pub observations: usize,
    /// The first value of the responses' standard deviation, if the model has one.
    pub noise: Option<f64>,
    pub covariance: Covariance,
    /// Takes the likelihood's random effects to the user's.
    pub effect_basis: Matrix<Q>,
}

impl<const Q: usize> Design<Q> {
    /// One predictor for each row: an intercept plus the covariates' effects.
    pub fn by_row(groups: &Groups, covariates: &DMatrix<f64>, intercept: f64) -> Self {
        Self {
            columns: covariates.select_rows(&groups.order).insert_column(0, 1.0),
            spans: groups.spans.clone(),
            intercepts: vec![(0, intercept)],
            observations: groups.order.len(),
            noise: None,
            covariance: Covariance::Full,
            effect_basis: Matrix::identity(),
        }
    }
}

/// The rows, sorted into groups in order of first appearance.
pub struct Groups {
    pub order: Vec<usize>,
    /// Each group's part of `order`.
    pub spans: Vec<Range<usize>>,
}

impl Groups {
    pub fn new(labels: &[impl Hash + Eq]) -> Result<Self> {
        let mut places = HashMap::new();
        let mut members: Vec<Vec<usize>> = Vec::new();
        for (row, label) in labels.iter().enumerate() {
            let place = *places.entry(label).or_insert_with(|| {
                members.push(Vec::new());
                members.len() - 1
            });
            members[place].push(row);
        }
        require!(
            members.len() >= 2,
            "a mixed model needs at least 2 groups, not {}",
            members.len()
        );
        let spans = members.iter().scan(0, |end, rows| {
            *end += rows.len();
            Some(*end - rows.len()..*end)
        });
        Ok(Self { spans: spans.collect(), order: members.concat() })
    }

    /// One value for each row, in the groups' order.
    pub fn sort<T: Copy>(&self, name: &str, values: &[T]) -> Result<Vec<T>> {
        self.check_rows(name, values.len())?;
        Ok(self.order.iter().map(|&row| values[row]).collect())
    }

    /// Refuses a table that lacks a finite row for each label.
    pub fn check(&self, name: &str, table: &DMatrix<f64>) -> Result<()> {
        self.check_rows(name, table.nrows())?;
        check_finite(name, table.as_slice(), table.nrows())
    }

    /// Sorts responses that have noise of their own.
    pub fn sort_responses(&self, responses: &[f64]) -> Result<Vec<f64>> {
        let sorted = self.sort("responses", responses)?;
        check_finite("responses", responses, responses.len())?;
        require!(
            self.order.len() > self.spans.len(),
            "every group has one row, so random effects cannot be told from noise"
        );
        require!(sorted.iter().any(|&y| y != sorted[0]), "the responses are all the same");
        Ok(sorted)
    }

    fn check_rows(&self, name: &str, rows: usize) -> Result<()> {
        let labels = self.order.len();
        require!(
            rows == labels,
            "the {name} have {rows} rows, but there are {labels} group labels"
        );
        Ok(())
    }
}

fn check_finite(name: &str, columns: &[f64], rows: usize) -> Result<()> {
    for (place, value) in columns.iter().enumerate() {
        require!(
            value.is_finite(),
            "the {name} hold {value} in row {}, counted from 0; drop that row or fill it in",
            place % rows
        );
    }
    Ok(())
}
