//! `mercer._native`, the private module beneath the Python package.
//!
//! It converts values, releases the GIL and maps errors. scikit-learn's conventions are kept in
//! `python/mercer`, where `_native.pyi` declares all that is exported here. Kernels, metrics and
//! reports cross as JSON, in the form that the model file fixes.

mod approximation;
mod arrays;
mod dataset;
mod error;
mod explicit_map;
mod fit;
mod json;
mod kernels;
mod model;
mod parts;
mod resources;
mod tuning;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        approximation::{fit_fourier, fit_nystroem},
        explicit_map::ExplicitMap,
        fit::{fit_logistic, fit_neighbors, fit_pca, fit_ridge, fit_svm},
        kernels::{check_kernel, kernel_matrix, kernel_product},
        model::Model,
        parts::{answer, merge},
        resources::{default_memory_limit, parse_size},
        tuning::{fit_auto, tune_ridge},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs one command line, and returns its exit status.
    #[pyfunction]
    fn command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| mercer_cli::run(arguments))
    }
}
