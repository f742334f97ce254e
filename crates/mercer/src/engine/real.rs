//! The two working precisions.

use fearless_simd::SimdFloatElement;

use crate::data::Float;

pub trait Real: Float + SimdFloatElement + faer::traits::RealField + bytemuck::Pod {
    /// The stored bits of the significand.
    const FRACTION_BITS: u32;
    const EXPONENT_BIAS: f64;
    /// (2ᶠ − 1)/f on [−½, ½], lowest power first, to within a rounding error or two of 2ᶠ.
    const EXP2_SERIES: &[Self];
    /// The smallest normal number.
    const TINY: Self;

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }
}

impl Real for f32 {
    const FRACTION_BITS: u32 = 23;
    const EXPONENT_BIAS: f64 = 127.0;
    // Minimax in the relative error of 2ᶠ, which is 9.2e-8.
    #[allow(clippy::approx_constant)]
    const EXP2_SERIES: &[Self] = &[0.693147, 0.24022242, 0.055507336, 0.009671513, 0.001326473];
    const TINY: Self = Self::MIN_POSITIVE;
}

impl Real for f64 {
    const FRACTION_BITS: u32 = 52;
    const EXPONENT_BIAS: f64 = 1023.0;
    // The Chebyshev interpolant, whose error is 1.3e-17.
    const EXP2_SERIES: &[Self] = &[
        std::f64::consts::LN_2,
        0.24022650695910097,
        0.0555041086648216,
        0.009618129107606888,
        0.0013333558146416936,
        0.0001540353044173605,
        1.525273382983612e-5,
        1.321544258792169e-6,
        1.0178062445845774e-7,
        7.072585949269223e-9,
        4.4549605981865186e-10,
    ];
    const TINY: Self = Self::MIN_POSITIVE;
}
