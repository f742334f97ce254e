//! What a kernel computes without a model: its values, its explicit features and Mercer's condition.
//! Imports nothing else of `model`.

mod check;
mod explicit;
mod pairwise;

pub use check::MercerCheck;
pub use explicit::ExplicitMap;

pub(super) use pairwise::{fast_product, product};
