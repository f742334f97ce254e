//! What users fit and keep. Imports `solver`, `engine`, `kernel`, `tensors` and `data`.
//!
//! Imports among its folders point one way too, and no two files import each other.
//!
//! | Folder | Job | Imports |
//! | --- | --- | --- |
//! | `kernels` | What a kernel computes without a model | |
//! | `params` | Each family's parameters, declared and validated | |
//! | `fitted` | The fitted [`Model`] and its predictions | `params`, `kernels` |
//! | `fit` | How each family is fitted | `params`, `fitted` |
//! | `io` | Model files | `params`, `fitted` |
//! | `explain` | What a prediction depends on | `fitted` |

mod explain;
mod fit;
mod fitted;
mod io;
mod kernels;
mod params;

pub use explain::{ExplainOptions, Explanation, FeatureExplanation, ShapleyOptions};
pub use fit::{MarginalLikelihood, Stream, cluster};
pub use fitted::{
    Expansion, FittedParams, FittedProcess, HeldOut, Model, ModelKind, Trial, Tuning,
};
pub use io::{Draft, TargetForm};
pub use kernels::{ExplicitMap, MercerCheck};
pub use params::{
    Bandwidth, ConvolutionalFeatureMap, Density, Estimator, FourierFeatures, GaussianProcess,
    InvalidParameter, Logistic, LogisticSolver, Metric, Neighbors, Nystroem, Parameter, Params,
    Pca, Ridge, Svm, Weighting,
};

pub(crate) use fitted::{Mixing, Residuals, argmax, check_threshold};
