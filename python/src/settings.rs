//! A dictionary of the estimator's parameters, as the library's settings.

use std::num::NonZeroUsize;
use std::thread::available_parallelism;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use spinfit::Backend;
use spinfit::files::ReadOptions;
use spinfit::ising::{BootstrapSettings, Criterion, FitSettings, Method, SampleSettings};

const NUMBER: &str = "a number";
const OPTIONAL_NUMBER: &str = "a number or None";
const COUNT: &str = "a whole number, 0 or more";
const OPTIONAL_COUNT: &str = "a whole number, 0 or more, or None";
const FLAG: &str = "True or False";
const OPTIONAL_FLAG: &str = "True, False or None";

#[derive(FromPyObject)]
pub struct Settings<'py>(Bound<'py, PyAny>);

impl<'py> Settings<'py> {
    pub fn fitting(&self) -> PyResult<FitSettings> {
        let lambda: Option<f64> = self.get("lam", OPTIONAL_NUMBER)?;
        let base = lambda.map_or_else(FitSettings::default, FitSettings::new);
        let (folds, blocks) = (self.get("folds", COUNT)?, self.get("blocks", FLAG)?);
        let validation = Criterion::CrossValidation { folds, blocks };
        let criterion = self.choose("select", [("ebic", Criterion::Ebic), ("cv", validation)])?;
        let methods =
            [("likelihood", Method::Likelihood), ("pseudolikelihood", Method::Pseudolikelihood)];
        let flag = |name, default| {
            self.get::<Option<bool>>(name, OPTIONAL_FLAG).map(|given| given.unwrap_or(default))
        };
        let weights: Option<_> = self.get("edge_weights", "a list of (i, j, weight), or None")?;
        self.running(FitSettings {
            selection: base.selection.and(Some(criterion)),
            standardize: flag("standardize", base.standardize)?,
            refit: flag("refit", base.refit)?,
            gamma: self.get("gamma", NUMBER)?,
            ridge: self.get("ridge", NUMBER)?,
            method: self.choose("method", methods)?,
            edge_weights: weights.unwrap_or_default(),
            allowed_edges: self.get("allowed_edges", "a list of (i, j), or None")?,
            ..base
        })
    }

    /// `problem`, to the tolerance and with the resources that these settings give.
    pub fn running(&self, problem: FitSettings) -> PyResult<FitSettings> {
        let limit = |seconds| {
            Duration::try_from_secs_f64(seconds)
                .map_err(|_| self.refusal("max_time", "a finite number, 0 or more, or None"))
        };
        Ok(FitSettings {
            tolerance: self.get("tol", NUMBER)?,
            max_time: self
                .get::<Option<f64>>("max_time", OPTIONAL_NUMBER)?
                .map(limit)
                .transpose()?,
            seed: self.seed()?,
            backend: self.backend()?,
            threads: self.threads()?,
            ..problem
        })
    }

    pub fn sampling(&self) -> PyResult<SampleSettings> {
        Ok(SampleSettings {
            chains: self.get("chains", OPTIONAL_COUNT)?,
            burn_in: self.get("burn_in", OPTIONAL_COUNT)?,
            thin: self.get("thin", OPTIONAL_COUNT)?,
            seed: self.seed()?,
            backend: self.backend()?,
            threads: self.threads()?,
        })
    }

    pub fn resampling(&self) -> PyResult<BootstrapSettings> {
        Ok(BootstrapSettings {
            resamples: self.get("n_resamples", COUNT)?,
            block_rows: self.get("block_rows", COUNT)?,
            level: self.get("level", NUMBER)?,
            seed: self.seed()?,
            backend: self.backend()?,
            threads: self.threads()?,
        })
    }

    pub fn reading(&self) -> PyResult<ReadOptions> {
        let values = |name| self.get(name, "a value or a list of values");
        Ok(ReadOptions {
            threshold: self.get("threshold", OPTIONAL_NUMBER)?,
            one: values("one")?,
            zero: values("zero")?,
            missing: values("missing")?,
            ..ReadOptions::default()
        })
    }

    /// The value of `name`, which must be what `expected` says.
    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &str, expected: &str) -> PyResult<T> {
        self.0.get_item(name)?.extract().map_err(|_| self.refusal(name, expected))
    }

    fn seed(&self) -> PyResult<u64> {
        self.get("random_state", "a whole number from 0 to 2**64 - 1, a NumPy generator or None")
    }

    fn backend(&self) -> PyResult<Backend> {
        let named = [("auto", Backend::Auto), ("cpu", Backend::Cpu), ("gpu", Backend::Gpu)];
        self.get("backend", COUNT).map(Backend::Adapter).or_else(|_| self.choose("backend", named))
    }

    /// Never `None`, which would leave a job on the one thread that starts it.
    fn threads(&self) -> PyResult<Option<usize>> {
        let given: Option<usize> = self.get("threads", "a whole number, 1 or more, or None")?;
        // joblib and Dask share the cores among their workers through this.
        let share = || std::env::var("OMP_NUM_THREADS").ok()?.parse::<NonZeroUsize>().ok();
        let by_default = || share().or(available_parallelism().ok()).map_or(1, usize::from);
        Ok(Some(given.unwrap_or_else(by_default)))
    }

    fn choose<T, const N: usize>(&self, name: &str, choices: [(&str, T); N]) -> PyResult<T> {
        let expected = choices.each_ref().map(|(word, _)| format!("'{word}'")).join(" or ");
        let given: String = self.get(name, &expected)?;
        let chosen = choices.into_iter().find(|(word, _)| *word == given);
        chosen.map(|(_, value)| value).ok_or_else(|| self.refusal(name, &expected))
    }

    fn refusal(&self, name: &str, expected: &str) -> PyErr {
        match self.0.get_item(name).and_then(|value| value.repr()) {
            Ok(value) => PyValueError::new_err(format!(
                "{name} must be {expected}, not {:.80}",
                value.to_string()
            )),
            Err(error) => error,
        }
    }
}
