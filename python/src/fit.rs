//! Fitting, and what a fit holds.

use std::path::PathBuf;

use numpy::{PyArray1, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyType;
use serde_json::json;
use spinfit::files::{format_fit, parse_fit, read_fit, write_fit};
use spinfit::ising::{self, Criterion, Edge};

use crate::job::{Callback, run_until_interrupted};
use crate::messages::{OrRaise, respell};
use crate::settings::Settings;
use crate::table::Table;

pub type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// A fit, and the exception that cut it short, if one did.
pub type Attempt = (Fit, Option<PyErr>);

#[pyclass(module = "spinfit._core", frozen, weakref)]
pub struct Fit(pub ising::Fit);

#[pymethods]
impl Fit {
    #[new]
    fn new(py: Python, text: &str) -> PyResult<Self> {
        py.detach(|| parse_fit(text)).map(Self).or_raise()
    }

    /// A pickle holds the model file, so it opens in every later version.
    fn __reduce__<'py>(this: &Bound<'py, Self>) -> (Bound<'py, PyType>, (String,)) {
        (this.get_type(), (format_fit(&this.get().0),))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| read_fit(path)).map(Self).or_raise()
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| write_fit(path, &self.0)).or_raise()
    }

    fn names(&self) -> &[String] {
        self.0.model.names()
    }

    fn fields<'py>(&self, py: Python<'py>, zero_one: bool) -> Array<'py, f64> {
        let model = &self.0.model;
        if zero_one { model.thresholds().to_pyarray(py) } else { model.fields().to_pyarray(py) }
    }

    fn edges<'py>(
        &self,
        py: Python<'py>,
        zero_one: bool,
    ) -> (Array<'py, i32>, Array<'py, i32>, Array<'py, f64>) {
        let edges = || self.0.model.edges().iter();
        let value = |edge: &Edge| if zero_one { edge.weight() } else { edge.coupling };
        (
            PyArray1::from_iter(py, edges().map(|edge| edge.i as i32)),
            PyArray1::from_iter(py, edges().map(|edge| edge.j as i32)),
            PyArray1::from_iter(py, edges().map(value)),
        )
    }

    /// How the fit went, in JSON.
    fn outcome(&self) -> String {
        let fit = &self.0;
        let outcome = json!({
            "converged": fit.converged(),
            "status": fit.status,
            "advice": fit.advice().map(|advice| respell(&advice)),
            "certificate": fit.certificate,
            "lambda": fit.settings.lambda,
            "path": fit.path,
            "engine": fit.engine,
        });
        outcome.to_string()
    }

    /// The estimator's parameters that pose this fit's problem, in JSON.
    fn parameters(&self) -> String {
        let ising::Fit { settings, path, model, .. } = &self.0;
        let legend = model.legend();
        let [one, zero, missing] = [&legend.one, &legend.zero, &legend.missing]
            .map(|list| Some(list).filter(|list| !list.is_empty()));
        let mut parameters = json!({
            "lam": path.is_none().then_some(settings.lambda),
            "standardize": settings.standardize,
            "refit": settings.refit,
            "gamma": settings.gamma,
            "ridge": settings.ridge,
            "method": settings.method,
            "edge_weights": settings.edge_weights,
            "allowed_edges": settings.allowed_edges,
            "threshold": legend.threshold,
            "one": one,
            "zero": zero,
            "missing": missing,
            "tol": settings.tolerance,
            "random_state": settings.seed,
        });
        if let Some(Criterion::CrossValidation { folds, blocks }) =
            path.as_ref().map(|path| path.criterion)
        {
            parameters["select"] = "cv".into();
            parameters["folds"] = folds.into();
            parameters["blocks"] = blocks.into();
        }
        parameters.to_string()
    }
}

/// Runs a job whose result, if it is cancelled, is its best fit so far.
pub fn attempt(
    show: &Bound<PyAny>,
    job: impl FnOnce(Callback) -> spinfit::Result<ising::Fit> + Send,
) -> PyResult<Attempt> {
    run_until_interrupted(show, job).map(|(fit, interruption)| (Fit(fit), interruption))
}

#[pyfunction]
pub fn fit(table: &Table, settings: Settings, show: &Bound<PyAny>) -> PyResult<Attempt> {
    let settings = settings.fitting()?;
    attempt(show, |callback| ising::fit_with(&table.data, &settings, callback))
}

#[pyfunction]
pub fn resume(
    saved: &Fit,
    table: &Table,
    settings: Settings,
    show: &Bound<PyAny>,
) -> PyResult<Attempt> {
    let settings = settings.running(saved.0.resume(&table.data).or_raise()?)?;
    attempt(show, |callback| {
        let mut fit = ising::fit_with(&table.data, &settings, callback)?;
        fit.path = fit.path.or_else(|| saved.0.path.clone());
        Ok(fit)
    })
}
