//! Models whose scores are new features for a row.

mod approximation;
mod pca;

pub use approximation::{FourierFeatures, Nystroem};
pub use pca::Pca;

pub(super) use approximation::cosines;
