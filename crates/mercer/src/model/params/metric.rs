//! The distances that neighbor models and densities measure by.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::invalid::{Validation, require};
use crate::kernel::Kernel;

/// The distance between two rows. Those for booleans count every nonzero value as true, and are
/// written for rows of d features, of which `a` are true in both rows and `b` in only one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Metric {
    /// ‖x − z‖.
    #[default]
    Euclidean,
    /// ‖x − z‖₁.
    Manhattan,
    /// 1 − cos(x, z), and 1 for a zero row.
    Cosine,
    /// ‖φ(x) − φ(z)‖, the square root of k(x, x) − 2k(x, z) + k(z, z).
    Kernel(Kernel),
    /// The rows are distances already: column j holds the distance to training row j.
    Precomputed,
    /// The greatest |xⱼ − zⱼ|.
    Chebyshev,
    /// (Σ |xⱼ − zⱼ|ᵖ)^(1/p), for this positive p.
    Minkowski(f64),
    /// √((x − z)ᵀM(x − z)), for this positive definite M, which is usually an inverse covariance.
    Mahalanobis(Vec<Vec<f64>>),
    /// The angle between two places on a sphere. A row is a latitude and a longitude, in radians.
    Haversine,
    /// The fraction of the features that differ.
    Hamming,
    /// Σ |xⱼ − zⱼ| / (|xⱼ| + |zⱼ|).
    Canberra,
    /// Σ |xⱼ − zⱼ| / Σ (|xⱼ| + |zⱼ|).
    BrayCurtis,
    /// b / (a + b), for booleans.
    Jaccard,
    /// b / (2a + b), for booleans.
    Dice,
    /// 2b / (d + b), for booleans.
    RogersTanimoto,
    /// (d − a) / d, for booleans.
    RussellRao,
    /// 2b / (a + 2b), for booleans.
    SokalSneath,
    /// ‖x − z‖², for neighbors only.
    SquaredEuclidean,
}

impl Metric {
    pub(crate) fn kernel(&self) -> Option<&Kernel> {
        if let Self::Kernel(kernel) = self { Some(kernel) } else { None }
    }

    /// The first format version in which a neighbor model can have it.
    pub(crate) fn format_version(&self) -> u64 {
        let is_first = matches!(
            self,
            Self::Euclidean | Self::Manhattan | Self::Cosine | Self::Kernel(_) | Self::Precomputed
        );
        if is_first { 1 } else { 2 }
    }

    pub(super) fn validate(&self) -> Validation {
        if let Self::Minkowski(p) = self {
            require!(p.is_finite() && *p > 0.0, p as "p", "must be finite and positive, not {p}");
        }
        Ok(())
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Euclidean => "euclidean",
            Self::Manhattan => "manhattan",
            Self::Cosine => "cosine",
            Self::Kernel(_) => "kernel",
            Self::Precomputed => "precomputed",
            Self::Chebyshev => "chebyshev",
            Self::Minkowski(p) => return write!(f, "minkowski(p={p})"),
            Self::Mahalanobis(_) => "mahalanobis",
            Self::Haversine => "haversine",
            Self::Hamming => "hamming",
            Self::Canberra => "canberra",
            Self::BrayCurtis => "braycurtis",
            Self::Jaccard => "jaccard",
            Self::Dice => "dice",
            Self::RogersTanimoto => "rogerstanimoto",
            Self::RussellRao => "russellrao",
            Self::SokalSneath => "sokalsneath",
            Self::SquaredEuclidean => "sqeuclidean",
        })
    }
}
