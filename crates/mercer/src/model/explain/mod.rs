//! What a prediction depends on: which training rows, and which features. Imports `fitted`.

mod permutation;
mod process;
mod rows;
mod shapley;
mod sum;

pub use rows::{ExplainOptions, Explanation};
pub use shapley::{FeatureExplanation, ShapleyOptions};
