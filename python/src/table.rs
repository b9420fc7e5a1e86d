//! NumPy arrays, as tables of bits.

use half::f16;
use numpy::{PyReadonlyArray1, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyType;
use spinfit::files::{self, Number, Order, ReadOptions};
use spinfit::ising::Data;

use crate::fit::Fit;
use crate::messages::OrRaise;
use crate::settings::Settings;
use crate::units::{decode, encode};

/// Evaluates `$body` with `$numbers` bound to a slice of the array's own type.
macro_rules! with_numbers {
    ($array:expr, $numbers:ident => $body:expr) => {
        with_numbers!($array, $numbers => $body; u8 i8 u16 i16 u32 i32 u64 i64 f16 f32 f64)
    };
    ($array:expr, $numbers:ident => $body:expr; $($type:ty)+) => {
        $(if let Ok(array) = $array.extract::<PyReadonlyArray1<$type>>() {
            let $numbers = array.as_slice()?;
            $body
        } else)+ {
            Err(PyTypeError::new_err("the array must be of real numbers, in one dimension"))
        }
    };
}

#[pyclass(module = "spinfit._core", frozen, weakref)]
pub struct Table {
    pub data: Data,
    #[pyo3(get)]
    summary: String,
}

impl From<files::Table> for Table {
    fn from(table: files::Table) -> Self {
        Self { summary: table.summary.to_string(), data: table.data }
    }
}

#[pymethods]
impl Table {
    #[new]
    fn new(pickled: &[u8]) -> PyResult<Self> {
        decode(pickled).map(|(data, summary)| Self { data, summary })
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> (Bound<'py, PyType>, (Vec<u8>,)) {
        (this.get_type(), (encode(&(&this.get().data, &this.get().summary)),))
    }

    /// By this, Dask knows to send the table to each worker only once.
    fn __sizeof__(&self) -> usize {
        self.data.rows() * self.data.variables() / 8
    }

    /// The same cells, whose +1 is taken for that of `fit`.
    fn recoded(&self, fit: &Fit) -> Self {
        let plus_one = fit.0.model.plus_one().unwrap_or(self.data.plus_one());
        Self {
            data: self.data.clone().with_plus_one(plus_one.into()),
            summary: self.summary.clone(),
        }
    }
}

/// The coding that `settings` state, or else that of `fit`.
fn coding(settings: &Settings, fit: Option<&Fit>) -> PyResult<ReadOptions> {
    let stated = settings.reading()?;
    Ok(match fit {
        Some(fit) => stated.coded_as(&fit.0.model),
        None => stated,
    })
}

#[pyclass(module = "spinfit._core")]
pub struct DenseReader(Option<files::DenseReader>);

#[pymethods]
impl DenseReader {
    #[new]
    fn new(
        shape: [usize; 2],
        by_columns: bool,
        names: Vec<String>,
        settings: Settings,
        fit: Option<&Fit>,
    ) -> PyResult<Self> {
        let order = if by_columns { Order::Columns } else { Order::Rows };
        let reader = files::DenseReader::new(shape, order, &names, &coding(&settings, fit)?);
        Ok(Self(Some(reader.or_raise()?)))
    }

    fn push_numbers(&mut self, py: Python, array: &Bound<PyUntypedArray>) -> PyResult<()> {
        let reader = self.0.as_mut().ok_or_else(finished)?;
        with_numbers!(array, numbers => py.detach(|| reader.push_numbers(numbers)).or_raise())
    }

    fn push_categories(
        &mut self,
        py: Python,
        values: Vec<String>,
        indices: PyReadonlyArray1<i64>,
    ) -> PyResult<()> {
        let (reader, indices) = (self.0.as_mut().ok_or_else(finished)?, indices.as_slice()?);
        py.detach(|| reader.push_categories(&values, indices)).or_raise()
    }

    fn finish(&mut self, py: Python) -> PyResult<Table> {
        let reader = self.0.take().ok_or_else(finished)?;
        py.detach(|| reader.finish().map(Table::from)).or_raise()
    }
}

fn finished() -> PyErr {
    PyValueError::new_err("the reader has finished")
}

#[pyclass(module = "spinfit._core")]
pub struct SparseReader(Option<files::SparseReader>);

#[pymethods]
impl SparseReader {
    #[new]
    fn new(
        shape: [usize; 2],
        names: Vec<String>,
        settings: Settings,
        fit: Option<&Fit>,
    ) -> PyResult<Self> {
        Ok(Self(Some(
            files::SparseReader::new(shape, &names, &coding(&settings, fit)?).or_raise()?,
        )))
    }

    /// Takes the whole matrix, in compressed sparse rows or columns.
    fn finish(
        &mut self,
        by_columns: bool,
        starts: PyReadonlyArray1<i64>,
        indices: PyReadonlyArray1<i64>,
        values: &Bound<PyUntypedArray>,
    ) -> PyResult<Table> {
        let reader = self.0.take().ok_or_else(finished)?;
        let (py, starts, indices) = (values.py(), starts.as_slice()?, indices.as_slice()?);
        with_numbers!(values, numbers => py.detach(|| read_entries(reader, by_columns, starts, indices, numbers)).or_raise())
    }
}

fn read_entries(
    mut reader: files::SparseReader,
    by_columns: bool,
    starts: &[i64],
    indices: &[i64],
    numbers: &[impl Number],
) -> spinfit::Result<Table> {
    let mut entries = indices.iter().zip(numbers);
    for (outer, [start, end]) in starts.array_windows().enumerate() {
        for (&inner, &number) in entries.by_ref().take((end - start) as usize) {
            let (row, column) =
                if by_columns { (inner as usize, outer) } else { (outer, inner as usize) };
            reader.set(row, column, number)?;
        }
    }
    reader.finish().map(Table::from)
}
