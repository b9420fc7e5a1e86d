//! What a file cannot say about itself.

use std::path::PathBuf;

use crate::ising::{Legend, Model};

/// How to read a table. The default reads any plainly coded one.
///
/// Messages call each field by its command-line flag, such as `--threshold`. Listed values match
/// in any letter case, and numbers in any spelling.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// Numbers of at least this are +1, and smaller ones -1.
    pub threshold: Option<f64>,
    /// The values that are +1.
    pub one: Vec<String>,
    /// The values that are -1.
    pub zero: Vec<String>,
    /// The values that mark a missing cell, besides an empty one, `NA`, `NaN` and `?`.
    pub missing: Vec<String>,
    /// Columns to leave out, by name or by number, counting from 1.
    pub drop: Vec<String>,
    /// The file holds a variable in each row and an observation in each column.
    pub transpose: bool,
    /// Whether the table starts with names (`--header`, `--no-header`). `None` goes by its cells.
    pub header: Option<bool>,
    /// The text lists the items of one basket on each line, whatever the file's extension.
    pub baskets: bool,
    /// The sheet of a workbook. `None` is the first.
    pub sheet: Option<String>,
    /// The array of an `.npz` file. `None` is its only two-dimensional one.
    pub array: Option<String>,
    /// A file that names the variables, one on each line. For baskets it also sets their order.
    pub names: Option<PathBuf>,
    /// The most bytes that the packed table may take. `None` is the memory that is free.
    pub memory_limit: Option<u64>,
}

impl ReadOptions {
    /// These options, with the coding of the data that `model` was fitted to unless they state
    /// their own.
    pub fn coded_as(mut self, model: &Model) -> Self {
        if self.baskets {
            return self;
        }
        let Legend { threshold, one, zero, missing } = model.legend().clone();
        if self.threshold.is_none() && self.one.is_empty() && self.zero.is_empty() {
            (self.threshold, self.one, self.zero) = (threshold, one, zero);
        }
        if self.missing.is_empty() {
            self.missing = missing;
        }
        self
    }
}
