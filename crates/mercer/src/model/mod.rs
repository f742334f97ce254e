//! What users fit and keep. Imports `solver`, `engine`, `kernel` and `data`.
//!
//! Each kind of model has a type of checked parameters whose `fit` gives a [`Model`].

mod check;
mod expansion;
mod explicit;
mod file;
mod fitted;
mod method;
mod neighbor_index;
mod neighbors;
mod pairwise;
mod pca;
mod ridge;

pub use check::MercerCheck;
pub use expansion::Expansion;
pub use explicit::ExplicitMap;
pub use fitted::Model;
pub use neighbor_index::Metric;
pub use neighbors::{Neighbors, Weighting};
pub use pca::Pca;
pub use ridge::Ridge;
