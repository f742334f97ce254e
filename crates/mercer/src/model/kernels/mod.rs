//! What a kernel gives with no model: its values, its explicit features and Mercer's condition.

mod check;
mod explicit;
mod pairwise;

pub use check::MercerCheck;
pub use explicit::ExplicitMap;

pub(super) use pairwise::product;
