//! What users fit and keep. Imports `solver`, `engine`, `kernel` and `data`.
//!
//! Each kind of model has a type of checked parameters whose `fit` gives a [`Model`].

mod expansion;
mod file;
mod fitted;
mod neighbor_index;
mod neighbors;
mod pairwise;
mod ridge;

pub use expansion::Expansion;
pub use fitted::Model;
pub use neighbor_index::Metric;
pub use neighbors::{Neighbors, Weighting};
pub use ridge::Ridge;
