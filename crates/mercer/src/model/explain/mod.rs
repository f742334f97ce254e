//! What a prediction depends on: which training rows, and which features. Imports `fitted`.

mod permutation;
mod rows;

pub use rows::{ExplainOptions, Explanation};
