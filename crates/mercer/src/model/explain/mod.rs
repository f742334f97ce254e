//! What a prediction depends on: which training rows, and which features. Imports `fitted`.

mod blend;
mod permutation;
mod rows;

pub use rows::{ExplainOptions, Explanation};
