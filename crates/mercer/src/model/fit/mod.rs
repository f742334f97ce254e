//! How each family is fitted. Imports `params` and `fitted`.
//!
//! Each file adds `fit` to one family's parameters. A kernel model prepares its rows as a `Training`
//! set, or as a `sharded` one if it has centers, and hands them to its solver.

mod approximation;
mod classes;
mod convolution;
mod density;
mod estimator;
mod logistic;
mod neighbors;
mod pca;
mod process;
mod ridge;
mod sharded;
mod svm;
mod training;

pub use process::MarginalLikelihood;
pub use sharded::{Stream, cluster};
