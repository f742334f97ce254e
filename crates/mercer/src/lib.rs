//! Kernel methods without the n × n wall: nearest neighbors, kernel ridge, kernel logistic
//! regression and support vector machines on one fused, threaded and vectorized engine.
//!
//! Put rows in a [`Matrix`], and with their targets in a [`Dataset`]. Fit [`Ridge`], [`Logistic`],
//! [`Svm`], [`Neighbors`], [`GaussianProcess`], [`Pca`] or [`Density`] to that within a [`Context`],
//! which gives the threads and the memory limit. The result is a [`Model`], which predicts, says how
//! it was fitted, and can be saved.
//!
//! ```
//! use mercer::{Context, Dataset, Gamma, Kernel, Labels, Matrix, Ridge};
//!
//! // Exclusive or, which no line separates.
//! let corners = Matrix::dense(vec![0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], 4, 2)?;
//! let labels = Labels::from_texts(&["same", "other", "other", "same"]);
//! let data = Dataset::new(corners.clone(), labels.clone())?;
//!
//! let context = Context::new();
//! let model = Ridge::new(Kernel::rbf(Gamma::Scale)).alpha(0.01).fit(&data, &context)?;
//! assert!(model.report().converged);
//! assert_eq!(model.predict(&corners, &context)?.labels(), Some(&labels));
//! # Ok::<(), mercer::Error>(())
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | Choose parameters, or everything | [`Tuner`], [`Auto`] |
//! | Start from columns of numbers, text and dates | [`Table`], [`Dataset::from_table`], [`Preparation`] |
//! | Learn from images | [`Auto::images`], [`ConvolutionalFeatureMap`] |
//! | Fit rows that memory cannot hold | [`Stream`], [`Ridge::centers`] |
//! | See the rows or the columns behind a prediction | [`Model::explain`], [`Model::explain_features`] |
//! | Predict where Mercer is not installed | [`Model::to_onnx`] |
//! | Work with a kernel itself | [`Kernel::matrix`], [`Kernel::apply`], [`Nystroem`], [`ExplicitMap`], [`MercerCheck`] |
//! | Show progress, or cancel | [`Observer`] |
//!
//! All that these pages show is kept in later versions, except for the wording of text meant for
//! people. The only names of another crate in it are serde's two traits.

mod context;
mod data;
mod engine;
mod error;
#[doc(hidden)]
pub mod internal;
mod kernel;
mod model;
mod select;
mod solver;
mod tensors;

pub use context::{Context, Observer, Progress};
pub use data::{
    Array, Classes, Column, ConvolutionalLayer, Dataset, DateOrder, Float, Header, ImageShape,
    Labels, Matrix, Preparation, Scale, Table, Target,
};
pub use engine::Neighborhoods;
pub use error::{Error, Result};
pub use kernel::{DensityKernel, Gamma, Kernel, Smoothness};
pub use model::{
    Bandwidth, ConvolutionalFeatureMap, Density, Estimator, Expansion, ExplainOptions, Explanation,
    ExplicitMap, FeatureExplanation, GaussianProcess, HeldOut, Logistic, LogisticSolver,
    MercerCheck, Metric, Model, Neighbors, Nystroem, Parameter, Pca, Ridge, ShapleyOptions, Stream,
    Svm, Trial, Tuning, Weighting,
};
pub use select::{Auto, Folds, Score, Threshold, Tuner};
pub use solver::FitReport;
pub use solver::gp::Trend;
pub use solver::ridge::RidgeSolver;
