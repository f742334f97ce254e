//! What users fit and keep. Imports `solver`, `engine`, `kernel` and `data`.
//!
//! Each kind of model has a type of checked parameters whose `fit` gives a [`Model`]. A kernel model
//! starts from a `training` set, and keeps an `expansion` and the `method` that reads its scores.

mod estimator;
mod expansion;
mod explain;
mod file;
mod fitted;
mod kernels;
mod known;
mod logistic;
mod method;
mod neighbors;
mod predict;
mod ridge;
mod sharded;
mod svm;
mod training;
mod transform;
mod tuning;

pub use estimator::{Estimator, Parameter};
pub use expansion::Expansion;
pub use explain::{ExplainOptions, Explanation};
pub use file::Draft;
pub use fitted::Model;
pub use kernels::{ExplicitMap, MercerCheck};
pub use logistic::{Logistic, LogisticSolver};
pub use neighbors::{Metric, Neighbors, Weighting};
pub use ridge::Ridge;
pub use sharded::{Stream, cluster};
pub use svm::Svm;
pub use transform::{FourierFeatures, Nystroem, Pca};
pub use tuning::{HeldOut, Trial, Tuning};

pub(crate) use tuning::Residuals;
