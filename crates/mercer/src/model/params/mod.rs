//! Each model family's parameters. Imports nothing else of `model`.
//!
//! This is the only place where a parameter is declared and validated. Python deserializes these
//! structs, and the command line fills them through their builders. The parameters that define a
//! model are grouped as its *objective*, which the model file stores under the same names. The rest
//! say only how the optimum is found, and are not stored.

mod approximation;
mod convolution;
mod density;
mod estimator;
mod family;
mod invalid;
mod listing;
mod logistic;
mod metric;
mod neighbors;
mod options;
mod pca;
mod process;
mod ridge;
mod svm;

pub use approximation::{FourierFeatures, Nystroem};
pub use convolution::ConvolutionalFeatureMap;
pub use density::{Bandwidth, Density};
pub use estimator::{Estimator, Parameter};
pub use family::Params;
pub use invalid::InvalidParameter;
pub use listing::{Listing, number, numbers};
pub use logistic::{Logistic, LogisticObjective, LogisticSolver};
pub use metric::Metric;
pub use neighbors::{Neighbors, Weighting};
pub use options::SolverOptions;
pub use pca::Pca;
pub use process::{GaussianProcess, ProcessObjective, validate_noise};
pub use ridge::{Ridge, RidgeObjective};
pub use svm::{Svm, SvmObjective, SvmTask};
