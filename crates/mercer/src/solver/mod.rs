//! Optimization, written once for every engine. Imports `engine`, `kernel` and `data`.

mod adam;
mod block_cg;
pub mod calibration;
mod cg;
mod direct;
pub mod learning;
pub mod leave_out;
pub mod link;
pub mod logistic;
mod minres;
pub mod nystroem;
mod pivoted_cholesky;
mod preconditioner;
pub mod refits;
mod report;
pub mod ridge;
pub mod spectrum;
pub mod svm;
mod weighing;
mod whitening;

pub use report::FitReport;

use crate::error::{Result, ensure};

/// Checks the two settings that every iterative solver has.
pub fn check_stopping(tolerance: Option<f64>, max_iterations: Option<usize>) -> Result<()> {
    if let Some(tolerance) = tolerance {
        ensure!(
            tolerance.is_finite() && tolerance > 0.0,
            "the tolerance must be positive, not {tolerance}"
        );
    }
    ensure!(max_iterations != Some(0), "at least one iteration must be allowed");
    Ok(())
}
