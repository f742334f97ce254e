//! `mercer._native`, the private module beneath the Python package.
//!
//! It converts values, releases the GIL and maps errors. scikit-learn's conventions are kept in
//! `python/mercer`, where `_native.pyi` declares all that is exported here. Parameters, kernels and
//! reports cross as plain dicts, lists and numbers.

mod arrays;
mod dataset;
mod error;
mod explicit_map;
mod fit;
mod fourier;
mod kernels;
mod kind;
mod model;
mod params;
mod parts;
mod plain;
mod process;
mod resources;
mod table;
mod tuning;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        explicit_map::ExplicitMap,
        fit::fit,
        fourier::fit_fourier,
        kernels::{check_kernel, kernel_matrix, kernel_product},
        kind::ModelKind,
        model::Model,
        params::Params,
        parts::{Chunk, merge, reply},
        process::{
            Likelihood, process_cholesky, process_covariances, process_gradients, process_spreads,
            process_targets, process_with_rows,
        },
        resources::{default_memory_limit, parse_size},
        table::{column_numbers, column_ordering, ends_in_totals},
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
