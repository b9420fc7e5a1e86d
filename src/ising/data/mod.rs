//! A binary table with named variables.

mod legend;
mod packed;

use serde::{Deserialize, Serialize};

pub use legend::Legend;

use crate::backend::bits::BitMatrix;
use crate::error::{Result, require};

/// Observations of binary variables, one bit a cell. `true` is the spin +1.
///
/// It can be serialised, to be sent to another process of the same version. To store one, use
/// [`write_rows`](crate::files::write_rows).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "packed::Packed", into = "packed::Packed")]
pub struct Data {
    names: Vec<String>,
    /// Set where the spin is +1. Clear in missing cells.
    ones: BitMatrix,
    /// Set where the cell is missing. `None` if no cell is.
    missing: Option<BitMatrix>,
    plus_one: String,
    legend: Legend,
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

    /// As [`Self::from_fn`], where `None` is a missing cell.
    ///
    /// ```
    /// let cells = [[Some(true), None], [Some(false), Some(true)]];
    /// let data = spinfit::ising::Data::from_fn_with_missing(2, 2, |row, k| cells[row][k])?;
    /// assert_eq!(data.missing_cells(), 1);
    /// # Ok::<(), spinfit::Error>(())
    /// ```
    pub fn from_fn_with_missing(
        rows: usize,
        variables: usize,
        mut cell: impl FnMut(usize, usize) -> Option<bool>,
    ) -> Result<Self> {
        let mut missing = BitMatrix::zeros(rows, variables);
        let data = Self::from_fn(rows, variables, |row, variable| {
            cell(row, variable).unwrap_or_else(|| {
                missing.set(row, variable);
                false
            })
        })?;
        data.with_missing(Some(missing))
    }

    pub(crate) fn from_bits(ones: BitMatrix) -> Result<Self> {
        require!(ones.rows() > 0, "the data has no rows");
        require!(ones.columns() > 0, "the data has no columns");
        let names = (0..ones.columns()).map(|column| format!("x{column}")).collect();
        Ok(Self { names, ones, missing: None, plus_one: "1".into(), legend: Legend::default() })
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

    /// Marks cells as missing. They must be clear in the table.
    pub(crate) fn with_missing(self, missing: Option<BitMatrix>) -> Result<Self> {
        let data = Self { missing, ..self };
        let cells = data.missing_cells();
        require!(cells < data.rows() * data.variables(), "every cell of the data is missing");
        Ok(Self { missing: data.missing.filter(|_| cells > 0), ..data })
    }

    /// Says which value `true` stands for, as a model that was fitted to another coding requires.
    pub fn with_plus_one(self, plus_one: String) -> Self {
        Self { plus_one, ..self }
    }

    pub(crate) fn with_legend(self, legend: Legend) -> Self {
        Self { legend, ..self }
    }

    /// The given rows, in the given order.
    pub(crate) fn select_rows(&self, rows: &[usize]) -> Self {
        let missing = self.missing().map(|missing| missing.select_rows(rows));
        Self {
            names: self.names.clone(),
            ones: self.ones.select_rows(rows),
            missing: missing.filter(|gaps| (0..gaps.columns()).any(|k| gaps.count_ones(k) > 0)),
            plus_one: self.plus_one.clone(),
            legend: self.legend.clone(),
        }
    }

    /// The given variables, in the given order, with default names.
    pub(crate) fn select_variables(&self, variables: &[usize]) -> Result<Self> {
        let data = Self::from_bits(self.ones.select_columns(variables))?;
        let missing = self.missing().map(|missing| missing.select_columns(variables));
        data.with_plus_one(self.plus_one.clone())
            .with_legend(self.legend.clone())
            .with_missing(missing)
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

    /// The number of missing cells.
    pub fn missing_cells(&self) -> usize {
        let Some(missing) = &self.missing else { return 0 };
        (0..self.variables()).map(|variable| missing.count_ones(variable)).sum()
    }

    /// The number of rows in which every cell is missing.
    pub fn unobserved_rows(&self) -> usize {
        self.missing().map_or(0, |_| self.rows() - self.observed_rows().len())
    }

    /// The rows with an observed cell.
    pub(crate) fn observed_rows(&self) -> Vec<usize> {
        let Some(missing) = &self.missing else { return (0..self.rows()).collect() };
        let mut common = missing.words(0).to_vec();
        for variable in 1..self.variables() {
            common.iter_mut().zip(missing.words(variable)).for_each(|(all, word)| *all &= word);
        }
        (0..self.rows()).filter(|row| common[row / 32] >> (row % 32) & 1 == 0).collect()
    }

    /// The variables whose observed cells, if they have any, are all alike.
    pub fn constant_variables(&self) -> Vec<usize> {
        (0..self.variables()).filter(|&variable| self.is_constant(variable)).collect()
    }

    /// `(first, copy)` for each variable that repeats an earlier one and is not constant.
    pub fn duplicate_variables(&self) -> Vec<(usize, usize)> {
        // Sorting beats hashing here, since two columns differ within their first few bytes.
        let cells = |variable: usize| {
            let planes = [Some(&self.ones), self.missing()];
            planes.map(|plane| plane.map(|p| bytemuck::cast_slice::<_, u8>(p.column(variable))))
        };
        let mut varying: Vec<_> = (0..self.variables()).filter(|&k| !self.is_constant(k)).collect();
        varying.sort_by_key(|&variable| cells(variable));
        let groups = varying.chunk_by(|&left, &right| cells(left) == cells(right));
        let mut pairs: Vec<_> =
            groups.flat_map(|group| group[1..].iter().map(|&copy| (group[0], copy))).collect();
        pairs.sort_by_key(|&(_, copy)| copy);
        pairs
    }

    /// The mean of a variable's observed spins, or 0 if it has none.
    pub(crate) fn observed_mean(&self, variable: usize) -> f64 {
        let observed =
            self.rows() - self.missing().map_or(0, |missing| missing.count_ones(variable));
        (2.0 * self.ones.count_ones(variable) as f64 - observed as f64) / observed.max(1) as f64
    }

    /// A CRC-32 of the cells.
    pub(crate) fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for plane in [&self.ones].into_iter().chain(self.missing()) {
            hasher.update(bytemuck::cast_slice(plane.lines()));
        }
        hasher.finalize()
    }

    fn is_constant(&self, variable: usize) -> bool {
        let ones = self.ones.words(variable);
        let missing = |index: usize| self.missing().map_or(0, |m| m.words(variable)[index]);
        let has_no_zero = |(index, word): (usize, &u32)| {
            (word | missing(index)).count_ones() as usize
                == self.rows().saturating_sub(32 * index).min(32)
        };
        ones.iter().all(|&word| word == 0) || ones.iter().enumerate().all(has_no_zero)
    }

    /// The variables that a row lacks.
    pub(crate) fn missing_in(&self, row: usize) -> Vec<usize> {
        let Some(missing) = &self.missing else { return Vec::new() };
        (0..self.variables()).filter(|&variable| missing.get(row, variable)).collect()
    }

    /// Which of the 32 rows in a word have a cell for this variable.
    pub(crate) fn present_word(&self, variable: usize, word: usize) -> u32 {
        let inside = (1_u64 << self.rows().saturating_sub(32 * word).min(32)) - 1;
        inside as u32 & !self.missing().map_or(0, |missing| missing.words(variable)[word])
    }

    pub(crate) fn legend(&self) -> &Legend {
        &self.legend
    }

    pub(crate) fn ones(&self) -> &BitMatrix {
        &self.ones
    }

    pub(crate) fn missing(&self) -> Option<&BitMatrix> {
        self.missing.as_ref()
    }
}
