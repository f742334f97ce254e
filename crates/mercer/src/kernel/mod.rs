//! Kernels: their formulas, their algebra and their explicit feature maps. Imports `data`.
//!
//! A [`Kernel`] is what users write. Resolved against the training rows it becomes a [`Formula`]:
//! a tree of sums and products whose leaves are a pair [`Statistic`] followed by a scalar
//! [`Profile`]. The scalar code here defines each value; engines compute the same by tiles.

// A new kernel, statistic or profile must fail to compile wherever it is not yet handled.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod definition;
mod elementary;
mod features;
mod formula;
mod hyperparameters;
mod metric;
mod monomials;
mod profile;
mod resolve;
mod simd;
mod statistic;
mod tree;
mod window;

pub use definition::{Gamma, Kernel, Smoothness};
pub use window::DensityKernel;

pub(crate) use elementary::{ln_1p, sine, squared_sine_pi};
pub(crate) use features::FeatureMap;
pub(crate) use formula::{Atom, Formula};
pub(crate) use hyperparameters::{LearnableAtom, Role};
pub(crate) use metric::PointMetric;
pub(crate) use monomials::Monomials;
pub(crate) use profile::Profile;
pub(crate) use simd::dispatch;
pub(crate) use statistic::{Statistic, cosine_distance, inverse_norm};
pub(crate) use tree::Tree;
