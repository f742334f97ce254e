//! Optimization, written once for every engine. Imports `engine`, `kernel` and `data`.

// A new kernel, statistic or profile must fail to compile wherever it is not yet handled.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod adam;
mod block_cg;
mod bounded_lbfgs;
pub mod calibration;
mod cg;
mod direct;
mod fast_sums;
pub mod gp;
pub mod learning;
pub mod leave_out;
mod line_maximum;
pub mod link;
pub mod logistic;
mod minres;
mod neighborhoods;
mod normal_distribution;
pub mod nystroem;
pub mod patches;
mod pivoted_cholesky;
mod preconditioner;
pub mod projection;
pub mod refits;
mod report;
pub mod ridge;
mod row_weights;
pub mod spectrum;
pub mod stacking;
pub mod svm;
mod whitening;

pub use line_maximum::line_maximum;
pub use normal_distribution::{normal_radius, standard_normal};
pub use report::FitReport;
