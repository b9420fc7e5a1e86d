//! Matrices given entry by entry, with zeros left out.

use super::coding::{Cell, Coder, HIGH, MISSING};
use super::limits::Limits;
use super::naming::Naming;
use super::pack::Planes;
use super::{ReadOptions, Table};
use crate::backend::bits::BitMatrix;
use crate::error::{Result, require};

pub(super) struct Sparse {
    pub coder: Coder,
    naming: Naming,
    transpose: bool,
    /// Each variable's column in the data, unless it is dropped.
    columns: Vec<Option<usize>>,
    planes: Planes,
    /// Set where an entry was given.
    given: BitMatrix,
}

impl Sparse {
    pub fn new(height: usize, width: usize, options: &ReadOptions) -> Result<Self> {
        let transpose = options.transpose;
        let (rows, variables) = if transpose { (width, height) } else { (height, width) };
        require!(rows > 0, "the table has no rows");
        Limits::new(options).check_table(rows, variables, 3)?;
        let mut naming = Naming::new(options)?;
        let columns = naming.admit_unnamed(variables)?;
        let given = BitMatrix::zeros(rows, naming.kept().len());
        let planes = Planes { ones: given.clone(), missing: None };
        Ok(Self { coder: Coder::new(options)?, naming, transpose, columns, planes, given })
    }

    /// Takes the entry at a position in the file, counting from 0.
    pub fn set(&mut self, down: usize, across: usize, number: f64) -> Result<()> {
        let place = || format!("row {}, column {}", down as u128 + 1, across as u128 + 1);
        let (row, variable) = if self.transpose { (across, down) } else { (down, across) };
        let inside = row < self.given.rows() && variable < self.columns.len();
        require!(inside, "the entry at {} is outside the matrix", place());
        let Some(column) = self.columns[variable] else { return Ok(()) };
        require!(
            !self.given.get(row, column),
            "{} is given twice; merge the entries, as with X.sum_duplicates()",
            place()
        );
        self.given.set(row, column);
        let Some(cell) = self.coder.code_number(number) else {
            return Err(self.coder.refuse_entry(down, across, number));
        };
        if let Some(plane) = self.planes.flagged_by(cell) {
            plane.set(row, column);
        }
        Ok(())
    }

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
