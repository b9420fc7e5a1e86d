//! Matrices given entry by entry, with zeros left out.

use super::coding::{Cell, Coder, HIGH, MISSING, Value};
use super::limits::Limits;
use super::naming::Naming;
use super::numbers::Number;
use super::pack::Planes;
use super::{ReadOptions, Table};
use crate::backend::bits::BitMatrix;
use crate::error::{Result, require};

/// Reads a sparse matrix in memory, with the codings of [`read_table`](super::read_table).
///
/// ```
/// use spinfit::files::{ReadOptions, SparseReader};
///
/// let mut reader = SparseReader::new([1000, 3], &[], &ReadOptions::default())?;
/// reader.set(7, 2, true)?;
/// let data = reader.finish()?.data;
/// assert_eq!([data.get(7, 1), data.get(7, 2)], [Some(false), Some(true)]);
/// # Ok::<(), spinfit::Error>(())
/// ```
pub struct SparseReader {
    coder: Coder,
    naming: Naming,
    transpose: bool,
    /// Each variable's column in the data, unless it is dropped.
    columns: Vec<Option<usize>>,
    planes: Planes,
    /// Set where an entry was given.
    given: BitMatrix,
}

impl SparseReader {
    /// `shape` counts rows and columns. Without `names`, the variables are `x0`, `x1` and so on.
    pub fn new(shape: [usize; 2], names: &[String], options: &ReadOptions) -> Result<Self> {
        let transpose = options.transpose;
        let [rows, variables] = Limits::new(options).check_array(shape, transpose, 3)?;
        let mut naming = Naming::new(options)?;
        let columns = naming.admit_all(variables, names)?;
        let given = BitMatrix::zeros(rows, naming.kept().len());
        let planes = Planes { ones: given.clone(), missing: None };
        Ok(Self { coder: Coder::new(options)?, naming, transpose, columns, planes, given })
    }

    /// Takes the entry at a position in the matrix, counting from 0. Each may be given once.
    pub fn set<T: Number>(&mut self, down: usize, across: usize, number: T) -> Result<()> {
        let place = |column| self.naming.place([down, across], column);
        let (row, variable) = if self.transpose { (across, down) } else { (down, across) };
        let inside = row < self.given.rows() && variable < self.columns.len();
        require!(inside, "the entry at {} is outside the matrix", place(None));
        let Some(column) = self.columns[variable] else { return Ok(()) };
        require!(
            !self.given.get(row, column),
            "{} is given twice; merge the entries, as with X.sum_duplicates()",
            place(None)
        );
        self.given.set(row, column);
        self.coder.set_precision::<T>();
        let Some(cell) = self.coder.code_number(number.widen()) else {
            let text = Value::number(number.widen()).to_string();
            return Err(self.coder.refusal(place(Some(column)), &text));
        };
        if let Some(plane) = self.planes.flagged_by(cell) {
            plane.set(row, column);
        }
        Ok(())
    }

    /// The table, in which each entry that was not given is the value 0.
    pub fn finish(mut self) -> Result<Table> {
        let mut zeros = self.given;
        zeros.invert_except(None);
        if (0..zeros.columns()).any(|column| zeros.count_ones(column) > 0) {
            let refusal = |coder: &Coder| coder.refusal("the entries that are left out", "0");
            let cell = self.coder.code_number(0.0).ok_or_else(|| refusal(&self.coder))?;
            if let Some(plane) = self.planes.flagged_by(cell) {
                plane.include(&zeros);
            }
        }
        Table::new(self.planes, &self.coder, self.naming, Vec::new())
    }
}

impl Planes {
    /// The plane in which a cell sets a bit, if any.
    fn flagged_by(&mut self, cell: Cell) -> Option<&mut BitMatrix> {
        let (rows, columns) = (self.ones.rows(), self.ones.columns());
        match cell {
            HIGH => Some(&mut self.ones),
            MISSING => Some(self.missing.get_or_insert_with(|| BitMatrix::zeros(rows, columns))),
            _ => None,
        }
    }
}
