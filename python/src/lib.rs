//! `spinfit._core`: the library, in Python's types. `spinfit/_core.pyi` describes it.

mod fit;
mod job;
mod messages;
mod settings;
mod table;
mod units;
mod using;

#[pyo3::pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        fit::{Fit, fit, resume},
        table::{DenseReader, SparseReader, Table},
        units::{
            combine_folds, combine_resamples, count_folds, count_resamples, run_fold, run_resamples,
        },
        using::{conditionals, impute, report, sample, score},
    };

    /// The adapters of this machine, most promising first.
    #[pyfunction]
    fn devices(py: Python) -> Vec<String> {
        py.detach(|| spinfit::devices().iter().map(ToString::to_string).collect())
    }

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        crate::messages::collect_warnings();
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
