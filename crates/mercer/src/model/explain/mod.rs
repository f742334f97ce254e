//! What a prediction depends on: which training rows, and which features. Imports `fitted`.

mod permutation;
mod process;
mod rows;
mod sum;

pub use rows::{ExplainOptions, Explanation};
