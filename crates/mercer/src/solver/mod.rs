//! Optimisation, written once for every engine. Imports `engine`, `kernel` and `data`.

mod cg;
mod direct;
mod minres;
mod pivoted_cholesky;
mod preconditioner;
mod report;
pub mod ridge;
mod weighing;

pub use report::FitReport;
