//! Folds and resamples, as units of work whose inputs and results can be pickled.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use spinfit::ising::{Bootstrap, CrossValidation, Resample};

use crate::fit::{Attempt, Fit, attempt};
use crate::job::run;
use crate::messages::OrRaise;
use crate::settings::Settings;
use crate::table::Table;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("every sequence knows its length")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    postcard::from_bytes(bytes).map_err(|cause| {
        PyValueError::new_err(format!("{cause}; install the same spinfit on every machine"))
    })
}

fn decode_all<T: DeserializeOwned>(parts: &[PyBackedBytes]) -> PyResult<Vec<T>> {
    parts.iter().map(|part| decode(part)).collect()
}

/// Refuses bad settings before any work is sent out.
#[pyfunction]
pub fn count_folds(table: &Table, settings: Settings, show: &Bound<PyAny>) -> PyResult<usize> {
    let settings = settings.fitting()?;
    run(show, |_| Ok(CrossValidation::new(&table.data, &settings)?.folds()))
}

#[pyfunction]
pub fn run_fold(
    table: &Table,
    settings: Settings,
    index: usize,
    show: &Bound<PyAny>,
) -> PyResult<Vec<u8>> {
    let settings = settings.fitting()?;

    run(show, |callback| {
        Ok(encode(&CrossValidation::new(&table.data, &settings)?.run(index, callback)?))
    })
}

#[pyfunction]
pub fn combine_folds(
    table: &Table,
    settings: Settings,
    folds: Vec<PyBackedBytes>,
    show: &Bound<PyAny>,
) -> PyResult<Attempt> {
    let (settings, folds) = (settings.fitting()?, decode_all(&folds)?);
    attempt(show, |callback| {
        CrossValidation::new(&table.data, &settings)?.combine(&folds, callback)
    })
}

/// Refuses bad settings before any work is sent out.
#[pyfunction]
pub fn count_resamples(fit: &Fit, table: &Table, settings: Settings) -> PyResult<usize> {
    let settings = settings.resampling()?;
    Bootstrap::new(&table.data, &fit.0, &settings).or_raise()?;
    Ok(settings.resamples)
}

#[pyfunction]
pub fn run_resamples(
    fit: &Fit,
    table: &Table,
    settings: Settings,
    start: usize,
    stop: usize,
    show: &Bound<PyAny>,
) -> PyResult<Vec<u8>> {
    let settings = settings.resampling()?;
    run(show, |callback| {
        Ok(encode(&Bootstrap::new(&table.data, &fit.0, &settings)?.run(start..stop, callback)?))
    })
}

/// The bootstrap's findings, in JSON.
#[pyfunction]
pub fn combine_resamples(
    fit: &Fit,
    table: &Table,
    settings: Settings,
    batches: Vec<PyBackedBytes>,
    show: &Bound<PyAny>,
) -> PyResult<String> {
    let settings = settings.resampling()?;
    let resamples = Vec::from_iter(decode_all::<Vec<Resample>>(&batches)?.into_iter().flatten());
    run(show, |_| {
        let stability = Bootstrap::new(&table.data, &fit.0, &settings)?.combine(&resamples)?;
        Ok(serde_json::json!(stability).to_string())
    })
}
