//! What users fit and keep. Imports `solver`, `engine`, `kernel` and `data`.
//!
//! Each kind of model has a type of checked parameters whose `fit` gives a [`Model`].

mod approximation;
mod check;
mod deviation;
mod estimator;
mod expansion;
mod explain;
mod explicit;
mod file;
mod fitted;
mod known;
mod logistic;
mod method;
mod neighbor_index;
mod neighbor_path;
mod neighbors;
mod one_against_one;
mod pairs;
mod pairwise;
mod pca;
mod permutation;
mod ridge;
mod sharded;
mod svm;
mod training;
mod tuning;

pub use approximation::{FourierFeatures, Nystroem};
pub use check::MercerCheck;
pub use estimator::{Estimator, Parameter};
pub use expansion::Expansion;
pub use explain::{ExplainOptions, Explanation};
pub use explicit::ExplicitMap;
pub use fitted::Model;
pub use logistic::{Logistic, LogisticSolver};
pub use neighbor_index::Metric;
pub use neighbors::{Neighbors, Weighting};
pub use pca::Pca;
pub use ridge::Ridge;
pub use sharded::{Stream, cluster};
pub use svm::Svm;
pub use tuning::{HeldOut, Trial, Tuning};

pub(crate) use tuning::Residuals;
