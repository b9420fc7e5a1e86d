//! A binary table with named variables.

use crate::backend::bits::BitMatrix;
use crate::error::{Result, require};

/// Observations of binary variables, one bit a cell. `true` is the spin +1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data {
    names: Vec<String>,
    /// Set where the spin is +1. Clear in missing cells.
    ones: BitMatrix,
    /// Set where the cell is missing. `None` if no cell is.
    missing: Option<BitMatrix>,
    plus_one: String,
}

impl Data {
    /// Builds a table from `cell(row, variable)`, with variables named `x0`, `x1` and so on.
    pub fn from_fn(
        rows: usize,
        variables: usize,
        cell: impl FnMut(usize, usize) -> bool,
    ) -> Result<Self> {
        Self::from_bits(BitMatrix::from_fn(rows, variables, cell))
    }

    pub(crate) fn from_bits(ones: BitMatrix) -> Result<Self> {
        require!(ones.rows() > 0, "the data has no rows");
        require!(ones.columns() > 0, "the data has no columns");
        let names = (0..ones.columns()).map(|column| format!("x{column}")).collect();
        Ok(Self { names, ones, missing: None, plus_one: "1".into() })
    }

    /// Names the variables.
    pub fn with_names(self, names: Vec<String>) -> Result<Self> {
        require!(
            names.len() == self.variables(),
            "{} names were given for {} variables",
            names.len(),
            self.variables()
        );
        Ok(Self { names, ..self })
    }

    /// The number of observations.
    pub fn rows(&self) -> usize {
        self.ones.rows()
    }

    /// The number of variables.
    pub fn variables(&self) -> usize {
        self.ones.columns()
    }

    /// The variables' names, in order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The value in the source that stands for the spin +1, such as `1` or `yes`.
    pub fn plus_one(&self) -> &str {
        &self.plus_one
    }

    /// Whether a spin is +1, or `None` if the cell is missing or outside the table.
    pub fn get(&self, row: usize, variable: usize) -> Option<bool> {
        let inside = row < self.rows() && variable < self.variables();
        let observed =
            inside && !self.missing.as_ref().is_some_and(|missing| missing.get(row, variable));
        observed.then(|| self.ones.get(row, variable))
    }

    pub(crate) fn ones(&self) -> &BitMatrix {
        &self.ones
    }

    pub(crate) fn missing(&self) -> Option<&BitMatrix> {
        self.missing.as_ref()
    }
}
