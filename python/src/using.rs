//! Samples, scores, predictions and the report. Each result comes with whether its chains mixed.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArrayMethods};
use pyo3::prelude::*;
use spinfit::files::{check_writable, unpack_rows};
use spinfit::ising::{Data, Mixing};

use crate::fit::{Array, Fit};
use crate::job::run;
use crate::messages::OrRaise;
use crate::settings::Settings;
use crate::table::Table;

/// The cells, row by row. NumPy allocates them, so that a lack of memory is its `MemoryError`.
fn unpack<'py>(py: Python<'py>, data: &Data) -> PyResult<Array<'py, u8>> {
    let count = data.rows() * data.variables();
    let array: Array<u8> = py.import("numpy")?.call_method1("zeros", (count, "u1"))?.cast_into()?;
    let mut guard = array.readwrite();
    let cells = guard.as_slice_mut()?;
    py.detach(|| unpack_rows(data, cells)).or_raise()?;
    Ok(array)
}

#[pyfunction]
pub fn sample<'py>(
    fit: &Fit,
    given: Vec<(String, bool)>,
    settings: Settings,
    show: &Bound<'py, PyAny>,
) -> PyResult<(Array<'py, u8>, bool)> {
    let rows = settings.get("n_samples", "a whole number, 1 or more")?;
    let given = Vec::from_iter(given.iter().map(|(name, spin)| (name.as_str(), *spin)));
    let settings = settings.sampling()?;
    let sample = run(show, |callback| fit.0.model.sample_given(rows, &given, &settings, callback))?;
    Ok((unpack(show.py(), &sample.data)?, sample.mixing != Mixing::Unmixed))
}

/// Each row's log probability, and their mean.
#[pyfunction]
pub fn score<'py>(
    fit: &Fit,
    table: &Table,
    settings: Settings,
    show: &Bound<'py, PyAny>,
) -> PyResult<(Array<'py, f64>, f64, bool)> {
    let settings = settings.sampling()?;
    let scores = run(show, |callback| fit.0.model.score_with(&table.data, &settings, callback))?;
    let rows = Vec::from_iter(scores.rows.iter().map(|row| row.log_probability));
    Ok((rows.into_pyarray(show.py()), scores.mean_log_probability().value, scores.mixed))
}

#[pyfunction]
pub fn conditionals<'py>(
    fit: &Fit,
    table: &Table,
    settings: Settings,
    show: &Bound<'py, PyAny>,
) -> PyResult<(Array<'py, f64>, bool)> {
    let (model, settings) = (&fit.0.model, settings.sampling()?);
    let found = run(show, |callback| model.conditionals_with(&table.data, &settings, callback))?;
    Ok((found.probabilities.into_pyarray(show.py()), found.mixed))
}

/// The cells as 0 and 1, with a probability in place of each missing one.
#[pyfunction]
pub fn impute<'py>(
    fit: &Fit,
    table: &Table,
    settings: Settings,
    show: &Bound<'py, PyAny>,
) -> PyResult<(Array<'py, f64>, bool)> {
    let (model, settings) = (&fit.0.model, settings.sampling()?);
    let data = model.align(&table.data).or_raise()?;
    let array = unpack(show.py(), &data)?.cast_array::<f64>(false)?;
    let predictions = run(show, |callback| model.predict_with(&data, &settings, callback))?;
    let mut guard = array.readwrite();
    let cells = guard.as_slice_mut()?;
    for cell in &predictions {
        cells[cell.row * data.variables() + cell.variable] = cell.probability.value;
    }
    Ok((array, predictions.iter().all(|cell| cell.mixed)))
}

/// Writes the page to `path`, or returns it if there is none.
#[pyfunction]
pub fn report(
    fit: &Fit,
    table: &Table,
    path: Option<PathBuf>,
    settings: Settings,
    show: &Bound<PyAny>,
) -> PyResult<(Option<String>, bool)> {
    let (fit, settings) = (&fit.0, settings.sampling()?);
    run(show, |callback| {
        path.iter().try_for_each(|path| check_writable(path, &[] as &[PathBuf]))?;
        let checks = fit.model.check_with(&table.data, &settings, callback)?;
        let page = match path {
            Some(path) => spinfit::report::write(path, fit, Some(&checks)).map(|()| None)?,
            None => Some(spinfit::report::html(fit, Some(&checks))),
        };
        Ok((page, checks.mixing != Mixing::Unmixed))
    })
}
