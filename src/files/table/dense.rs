//! Arrays that hold every cell, from memory or from a file.

use super::coding::{Cell, Coder, MISSING, UNSEEN, Value};
use super::limits::Limits;
use super::naming::Naming;
use super::numbers::Number;
use super::pack::{Packer, Record};
use super::{ReadOptions, Table};
use crate::error::{Error, Result, require};

/// Cells coded in one step.
const CHUNK: usize = 4096;

/// The order in which an array's cells come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// One row after another, as C and NumPy store them.
    Rows,
    /// One column after another, as Fortran, nalgebra and data frames store them.
    Columns,
}

/// Reads an array in memory, with the codings of [`read_table`](super::read_table).
///
/// Cells may come in pieces of any length and type. Only their bits are kept.
///
/// ```
/// use spinfit::files::{DenseReader, Order, ReadOptions};
///
/// let names = ["smokes", "runs"].map(String::from);
/// let mut reader = DenseReader::new([3, 2], Order::Columns, &names, &ReadOptions::default())?;
/// reader.push_numbers(&[1.0, 0.0, f64::NAN])?;
/// reader.push_categories(&["no", "yes"], &[0, 0, 1])?;
/// let data = reader.finish()?.data;
/// assert_eq!([data.get(2, 0), data.get(2, 1)], [None, Some(true)]);
/// # Ok::<(), spinfit::Error>(())
/// ```
pub struct DenseReader {
    shape: [usize; 2],
    order: Order,
    record: Record,
    coder: Coder,
    naming: Naming,
    /// Each variable's column in the data, unless it is dropped.
    columns: Vec<Option<usize>>,
    packer: Packer,
    /// Cells taken so far, dropped ones included.
    taken: usize,
    /// Cells that do not yet fill a record.
    pending: Vec<Cell>,
}

impl DenseReader {
    /// `shape` counts rows and columns. Without `names`, the variables are `x0`, `x1` and so on.
    pub fn new(
        shape: [usize; 2],
        order: Order,
        names: &[String],
        options: &ReadOptions,
    ) -> Result<Self> {
        let [rows, variables] = Limits::new(options).check_array(shape, options.transpose, 1)?;
        let mut naming = Naming::new(options)?;
        let columns = naming.admit_all(variables, names)?;
        let (record, length) = if (order == Order::Rows) == options.transpose {
            (Record::Variable, rows)
        } else {
            (Record::Observation, naming.kept().len())
        };
        let (coder, packer) = (Coder::new(options)?, Packer::new(record, length, options)?);
        Ok(Self { shape, order, record, coder, naming, columns, packer, taken: 0, pending: vec![] })
    }

    /// Takes the next cells. NaN is a missing one.
    pub fn push_numbers<T: Number>(&mut self, numbers: &[T]) -> Result<()> {
        self.push(numbers, Coder::code_numbers, |number| Value::number(number.widen()).to_string())
    }

    /// Takes the next cells as indices of `values`. A negative index is a missing cell.
    pub fn push_categories(&mut self, values: &[impl AsRef<str>], indices: &[i64]) -> Result<()> {
        let count = values.len();
        require!(
            indices.iter().all(|&index| index < count as i64),
            "an index is beyond the {count} categories"
        );
        // Only a value that occurs may shape the coding.
        let mut known = vec![UNSEEN; count];
        let code = |coder: &mut Coder, indices: &[i64], cells: &mut [Cell]| {
            for (place, (cell, &index)) in cells.iter_mut().zip(indices).enumerate() {
                *cell = match usize::try_from(index) {
                    Err(_) => MISSING,
                    Ok(index) if known[index] != UNSEEN => known[index],
                    Ok(index) => {
                        let value = Value::parse(values[index].as_ref());
                        known[index] = coder.code(&value).ok_or(place)?;
                        known[index]
                    }
                };
            }
            Ok(())
        };
        self.push(indices, code, |&index| values[index as usize].as_ref().into())
    }

    /// The table, once every cell has come.
    pub fn finish(self) -> Result<Table> {
        require!(self.remaining() == 0, "the array lacks {} cells", self.remaining());
        Table::new(self.packer.finish()?, &self.coder, self.naming, Vec::new())
    }

    fn remaining(&self) -> usize {
        self.shape[0] * self.shape[1] - self.taken
    }

    fn push<T>(
        &mut self,
        mut items: &[T],
        mut code: impl FnMut(&mut Coder, &[T], &mut [Cell]) -> Result<(), usize>,
        spell: impl Fn(&T) -> String,
    ) -> Result<()> {
        require!(items.len() <= self.remaining(), "the cells overflow the shape {:?}", self.shape);
        while !items.is_empty() {
            let (length, is_kept) = self.next_run();
            let run;
            (run, items) = items.split_at(length.min(items.len()));
            if is_kept {
                let start = self.pending.len();
                self.pending.resize(start + run.len(), UNSEEN);
                code(&mut self.coder, run, &mut self.pending[start..])
                    .map_err(|index| self.refusal(self.taken + index, &spell(&run[index])))?;
                self.pack()?;
            }
            self.taken += run.len();
        }
        Ok(())
    }

    /// A number of cells to come that are all kept or all dropped, and which.
    fn next_run(&self) -> (usize, bool) {
        if self.naming.kept().len() == self.columns.len() {
            return (CHUNK, true);
        }
        let variable = self.variable_of(self.taken);
        let is_kept = self.columns[variable].is_some();
        let length = match self.record {
            Record::Variable => self.packer.length() - self.taken % self.packer.length(),
            Record::Observation => {
                let later = self.columns[variable..].iter().take(CHUNK);
                later.take_while(|column| column.is_some() == is_kept).count()
            }
        };
        (length.min(CHUNK), is_kept)
    }

    fn variable_of(&self, cell: usize) -> usize {
        match self.record {
            Record::Variable => cell / self.packer.length(),
            Record::Observation => cell % self.columns.len(),
        }
    }

    fn pack(&mut self) -> Result<()> {
        let mut records = self.pending.chunks_exact(self.packer.length());
        records.try_for_each(|record| self.packer.push(record))?;
        let packed = self.pending.len() - records.remainder().len();
        self.pending.drain(..packed);
        Ok(())
    }

    #[cold]
    fn refusal(&self, cell: usize, text: &str) -> Error {
        let [height, width] = self.shape;
        let position = match self.order {
            Order::Rows => [cell / width, cell % width],
            Order::Columns => [cell % height, cell / height],
        };
        self.coder.refusal(self.naming.place(position, self.columns[self.variable_of(cell)]), text)
    }
}
