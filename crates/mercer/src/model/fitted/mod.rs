//! The fitted [`Model`] and its predictions. Imports `params` and `kernels`.
//!
//! A kernel model keeps an `expansion`, which gives its scores, and the `method` that says what
//! those scores mean. A neighbor model keeps its rows in an index, and a density keeps its rows
//! with their weights. A Gaussian process keeps all of its data beside an expansion.

mod convolution;
mod density;
mod deviation;
mod expansion;
mod fast_sums;
mod fourier;
mod images;
mod intervals;
mod kind;
mod method;
mod metric_space;
mod model;
mod neighbors;
mod pairs;
mod parameters;
mod posterior;
mod predict;
mod process;
mod scores;
mod spread;
mod stored_targets;
mod sum;
mod tables;
mod threshold;
mod transform;
mod tuning;

pub use convolution::require_cpu;
pub use density::{FittedDensity, WeightedPoints, density_engine};
pub use expansion::{Expansion, Terms};
pub use kind::ModelKind;
pub use method::{INFINITE_C, Machines, Method, one_class_labels};
pub use metric_space::{MetricSpace, mahalanobis_factor};
pub use model::{ImageStep, Mixing, Model, Predictor};
pub use neighbors::FittedNeighbors;
pub use pairs::{PairwiseScores, pair_column, pairs};
pub use parameters::FittedParams;
pub use process::{
    FittedProcess, ProcessData, ProcessMean, ProcessSummary, observe, process_engine,
};
pub use scores::{argmax, outputs_for};
pub use stored_targets::StoredTargets;
pub use threshold::check_threshold;
pub use tuning::{HeldOut, Residuals, Trial, Tuning};
