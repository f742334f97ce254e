//! Profiles on vectors, and the exponential that they need.

use std::f64::consts::LOG2_E;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::{TILE, vectors};
use crate::engine::Real;
use crate::kernel::Profile;

/// Replaces each statistic in the first `width` columns by its kernel value.
pub fn apply<T: Real>(level: Level, profile: Profile, band: &mut [[T; TILE]], width: usize) {
    dispatch!(level, simd => apply_with(simd, profile, band, width));
}

#[simd]
fn apply_with<S: Simd, T: Real>(simd: S, profile: Profile, band: &mut [[T; TILE]], width: usize) {
    let lanes = T::Native::<S>::LEN;
    macro_rules! map {
        (|$statistic:ident| $value:expr) => {
            for row in band {
                for at in vectors(width, lanes) {
                    let $statistic = T::Native::<S>::from_slice(simd, &row[at..at + lanes]);
                    $value.store_slice(&mut row[at..at + lanes]);
                }
            }
        };
    }
    let number = T::nearest;
    match profile {
        Profile::Identity => {}
        Profile::Decay { gamma } => {
            let rate = number(-gamma * LOG2_E);
            map!(|s| exp2::<S, T>(simd, s * rate));
        }
        Profile::Matern { rate, smoothness } => {
            let (a, b) = smoothness.polynomial();
            map!(|s| {
                // Where e⁻ʳ is 0 anyway, the cap keeps the polynomial finite.
                let r = (s.sqrt() * number(rate)).min(number(1e4));
                r.mul_add(number(b), number(a)).mul_add(r, number(1.0))
                    * exp2::<S, T>(simd, r * number(-LOG2_E))
            });
        }
        Profile::Tanh { gamma, coef0 } => map!(|s| {
            // tanh|u| = −m/(2 + m), where m = e^(−2|u|) − 1.
            let u = s.mul_add(number(gamma), number(coef0));
            let (power, excess) = exp2_parts::<S, T>(simd, u.abs() * number(-2.0 * LOG2_E));
            let m = power.mul_add(excess, power - number(1.0));
            (m / (m + number(2.0))).copysign(u)
        }),
        Profile::Power { gamma, coef0, degree } => map!(|s| {
            let base = s.mul_add(number(gamma), number(coef0));
            let mut power = T::Native::<S>::splat(simd, number(1.0));
            for bit in (0..u32::BITS - degree.leading_zeros()).rev() {
                power *= power;
                if degree >> bit & 1 == 1 {
                    power *= base;
                }
            }
            power
        }),
    }
}

/// 2ᵗ for t ≤ 0: exactly 1 at 0, and exactly 0 below the normal numbers.
#[inline(always)]
fn exp2<S: Simd, T: Real>(simd: S, t: T::Native<S>) -> T::Native<S> {
    let (power, excess) = exp2_parts::<S, T>(simd, t);
    power.mul_add(excess, power)
}

/// 2ⁿ and 2ᶠ − 1, where t = n + f and n is the nearest whole number.
#[inline(always)]
fn exp2_parts<S: Simd, T: Real>(simd: S, t: T::Native<S>) -> (T::Native<S>, T::Native<S>) {
    // Adding this rounds t, and leaves n + bias in the low bits, to be shifted into the exponent.
    let magic = T::nearest((1_u64 << T::FRACTION_BITS) as f64 * 1.5 + T::EXPONENT_BIAS);
    let t = t.max(T::nearest(-T::EXPONENT_BIAS));
    let shifted = t + magic;
    let f = t - (shifted - magic);
    let last = T::EXP2_SERIES.len() - 1;
    let mut series = T::Native::<S>::splat(simd, T::EXP2_SERIES[last]);
    for k in (0..last).rev() {
        series = series.mul_add(f, T::EXP2_SERIES[k]);
    }
    (SimdFloat::from_bits(shifted.to_bits() << T::FRACTION_BITS), series * f)
}
