//! A density kernel at one bandwidth, as a function of the squared distance.

use std::f64::consts::FRAC_PI_2;

use crate::kernel::{DensityKernel, sine};

/// Squared distances are measured in a unit near the bandwidth, so they neither overflow nor
/// underflow where they matter.
#[derive(Clone, Copy)]
pub struct Window {
    pub kernel: DensityKernel,
    /// The power of two that distances are multiplied by.
    pub unit: f64,
    /// The least square whose root is not below the bandwidth.
    edge: f64,
}

impl Window {
    pub fn new(kernel: DensityKernel, bandwidth: f64) -> Self {
        let unit = (-bandwidth.log2().round()).clamp(-1000.0, 1000.0).exp2();
        let mut edge = (unit * bandwidth).powi(2);
        while edge.next_down().sqrt() >= unit * bandwidth {
            edge = edge.next_down();
        }
        Self { kernel, unit, edge }
    }

    /// Replaces each square by the kernel's value if the kernel is compact, and otherwise by the
    /// negated logarithm of that.
    #[inline(always)]
    pub fn apply(self, squares: &mut [f64]) {
        let Self { edge, .. } = self;
        let scale = edge.recip();
        macro_rules! map {
            (|$square:ident| $value:expr) => {
                for slot in squares {
                    let $square = *slot;
                    *slot = $value;
                }
            };
        }
        match self.kernel {
            DensityKernel::Gaussian => map!(|s| 0.5 * scale * s),
            DensityKernel::Exponential => map!(|s| (scale * s).sqrt()),
            DensityKernel::Tophat => map!(|s| f64::from(s < edge)),
            DensityKernel::Epanechnikov => map!(|s| scale * (edge - s.min(edge))),
            DensityKernel::Linear => {
                map!(|s| if s < edge { linear(scale * (edge - s)) } else { 0.0 })
            }
            DensityKernel::Cosine => {
                map!(|s| if s < edge { sine(FRAC_PI_2 * linear(scale * (edge - s))) } else { 0.0 })
            }
        }
    }
}

/// 1 − r, from 1 − r². It keeps its digits near r = 1.
#[inline(always)]
fn linear(parabola: f64) -> f64 {
    parabola / (1.0 + (1.0 - parabola).abs().sqrt())
}
