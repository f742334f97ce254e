//! The kernels of density estimation, which are functions of a distance in bandwidths.

use std::f64::consts::{FRAC_PI_2, TAU};
use std::fmt;

use serde::{Deserialize, Serialize};

/// How a row's weight is spread around it, as a function of r = distance / bandwidth. The last
/// four are 0 unless r < 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DensityKernel {
    /// exp(−r²/2).
    #[default]
    Gaussian,
    /// exp(−r).
    Exponential,
    /// 1.
    Tophat,
    /// 1 − r².
    Epanechnikov,
    /// 1 − r.
    Linear,
    /// cos(πr/2).
    Cosine,
}

impl DensityKernel {
    /// Whether it is 0 from r = 1 on.
    pub(crate) fn is_compact(self) -> bool {
        match self {
            Self::Gaussian | Self::Exponential => false,
            Self::Tophat | Self::Epanechnikov | Self::Linear | Self::Cosine => true,
        }
    }

    /// The logarithm of its integral over Euclidean space, at a bandwidth of 1.
    pub(crate) fn log_integral(self, dimensions: usize) -> f64 {
        let d = dimensions as f64;
        // The unit ball has volume 1 and 2 in 0 and 1 dimensions, and gains 2π/k from k − 2 to k.
        let gains = (2..=dimensions).rev().step_by(2).map(|k| (TAU / k as f64).ln());
        let log_ball = gains.sum::<f64>() + (1.0 + d % 2.0).ln();
        match self {
            Self::Gaussian => d / 2.0 * TAU.ln(),
            Self::Exponential => log_ball + (2..=dimensions).map(|k| (k as f64).ln()).sum::<f64>(),
            Self::Tophat => log_ball,
            Self::Epanechnikov => log_ball + (2.0 / (d + 2.0)).ln(),
            Self::Linear => log_ball - (d + 1.0).ln(),
            Self::Cosine => {
                // d∫cos(πr/2)rᵈ⁻¹dr = Σ (−1)ᵏ (π/2)²ᵏ⁺¹ d!/(d + 2k + 1)!, by expanding about r = 1.
                let (mut term, mut mean) = (FRAC_PI_2 / (d + 1.0), 0.0);
                for k in (2..30).step_by(2).map(f64::from) {
                    mean += term;
                    term *= -FRAC_PI_2.powi(2) / ((d + k) * (d + k + 1.0));
                }
                log_ball + mean.ln()
            }
        }
    }
}

impl fmt::Display for DensityKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gaussian => "gaussian",
            Self::Exponential => "exponential",
            Self::Tophat => "tophat",
            Self::Epanechnikov => "epanechnikov",
            Self::Linear => "linear",
            Self::Cosine => "cosine",
        })
    }
}
