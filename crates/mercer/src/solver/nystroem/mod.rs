//! Nyström's restriction of f to m ≪ n centres: f = Σ aⱼk(zⱼ, ·) + b.
//!
//! With LLᵀ = K(Z, Z), the features ψ(x) = L⁻¹K(Z, x) turn that into a linear model with weights
//! w = Lᵀa and the plain penalty ‖w‖². Solvers work on w, and meet the rows only as sums.

mod centres;
mod shards;

pub use centres::Centres;
pub use shards::{InMemory, Request, Shards};
