//! The profiles with SIMD instructions, and the exponential that they need.

use std::f64::consts::LOG2_E;

use fearless_simd::{Level, prelude::*};

use super::{TILE, vectors};
use crate::engine::Real;
use crate::kernel::{Profile, dispatch, ln_1p, squared_sine_pi};

/// The number of vectors that go through each step together. A single vector would form a chain of
/// dependent operations too long for the CPU to overlap.
const UNROLL: usize = 4;

/// `[value; UNROLL]`, computed for each index in turn.
macro_rules! each {
    (|$index:ident| $value:expr) => {
        [
            {
                let $index = 0;
                $value
            },
            {
                let $index = 1;
                $value
            },
            {
                let $index = 2;
                $value
            },
            {
                let $index = 3;
                $value
            },
        ]
    };
}

type Unrolled<S, T> = [<T as SimdFloatElement>::Native<S>; UNROLL];

/// Replaces each statistic in the first `width` columns by its kernel value.
pub fn apply<T: Real>(level: Level, profile: Profile, band: &mut [[T; TILE]], width: usize) {
    dispatch!(level, simd => apply_with(simd, profile, band, width));
}

#[inline(always)]
fn apply_with<S: Simd, T: Real>(simd: S, profile: Profile, band: &mut [[T; TILE]], width: usize) {
    let lanes = T::Native::<S>::LEN;
    macro_rules! map {
        (|$statistics:ident| $values:expr) => {
            for row in band {
                for at in vectors(width, UNROLL * lanes) {
                    let run = &mut row[at..at + UNROLL * lanes];
                    let $statistics =
                        each!(|w| T::Native::<S>::from_slice(simd, &run[w * lanes..][..lanes]));
                    let values: Unrolled<S, T> = $values;
                    each!(|w| values[w].store_slice(&mut run[w * lanes..][..lanes]));
                }
            }
        };
    }
    let number = T::nearest;
    match profile {
        Profile::Identity => {}
        Profile::Decay { gamma }
        | Profile::Periodic { gamma, .. }
        | Profile::RationalQuadratic { alpha: gamma, .. } => {
            // The last two are the decay of a function of the statistic.
            macro_rules! replace {
                (|$statistic:ident| $value:expr) => {
                    for row in &mut *band {
                        for slot in &mut row[..width] {
                            let $statistic = slot.wide();
                            *slot = number($value);
                        }
                    }
                };
            }
            if let Profile::Periodic { period, .. } = profile {
                replace!(|s| squared_sine_pi(s.sqrt() / period));
            } else if let Profile::RationalQuadratic { gamma, alpha } = profile {
                replace!(|s| ln_1p(gamma / alpha * s));
            }
            let rate = number(-gamma * LOG2_E);
            map!(|s| exp2::<S, T>(simd, each!(|w| s[w] * rate)));
        }
        Profile::Matern { rate, smoothness } => {
            let (a, b) = smoothness.polynomial();
            map!(|s| {
                // Where e⁻ʳ is 0 anyway, the cap keeps the polynomial finite.
                let r = each!(|w| (s[w].sqrt() * number(rate)).min(number(1e4)));
                let decay = exp2::<S, T>(simd, each!(|w| r[w] * number(-LOG2_E)));
                each!(|w| r[w].mul_add(number(b), number(a)).mul_add(r[w], number(1.0)) * decay[w])
            });
        }
        Profile::Tanh { gamma, coef0 } => map!(|s| {
            // tanh|u| = −m/(2 + m), where m = e^(−2|u|) − 1.
            let u = each!(|w| s[w].mul_add(number(gamma), number(coef0)));
            let (power, excess) =
                exp2_parts::<S, T>(simd, each!(|w| u[w].abs() * number(-2.0 * LOG2_E)));
            let m = each!(|w| power[w].mul_add(excess[w], power[w] - number(1.0)));
            each!(|w| (m[w] / (m[w] + number(2.0))).copysign(u[w]))
        }),
        Profile::Power { gamma, coef0, degree } => map!(|s| {
            let base = each!(|w| s[w].mul_add(number(gamma), number(coef0)));
            let mut power = [T::Native::<S>::splat(simd, number(1.0)); UNROLL];
            for bit in (0..u32::BITS - degree.leading_zeros()).rev() {
                power = each!(|w| power[w] * power[w]);
                if degree >> bit & 1 == 1 {
                    power = each!(|w| power[w] * base[w]);
                }
            }
            power
        }),
    }
}

/// 2ᵗ for t ≤ 0: exactly 1 at 0, and exactly 0 below the normal numbers.
#[inline(always)]
fn exp2<S: Simd, T: Real>(simd: S, t: Unrolled<S, T>) -> Unrolled<S, T> {
    let (power, excess) = exp2_parts::<S, T>(simd, t);
    each!(|w| power[w].mul_add(excess[w], power[w]))
}

/// 2ⁿ and 2ᶠ − 1, where t = n + f and n is the nearest integer.
#[inline(always)]
fn exp2_parts<S: Simd, T: Real>(simd: S, t: Unrolled<S, T>) -> (Unrolled<S, T>, Unrolled<S, T>) {
    // Adding this rounds t, and leaves n + bias in the low bits, to be shifted into the exponent.
    let magic = T::nearest((1_u64 << T::FRACTION_BITS) as f64 * 1.5 + T::EXPONENT_BIAS);
    let t = each!(|w| t[w].max(T::nearest(-T::EXPONENT_BIAS)));
    let shifted = each!(|w| t[w] + magic);
    let f = each!(|w| t[w] - (shifted[w] - magic));
    let last = T::EXP2_SERIES.len() - 1;
    let mut series = [T::Native::<S>::splat(simd, T::EXP2_SERIES[last]); UNROLL];
    for k in (0..last).rev() {
        series = each!(|w| series[w].mul_add(f[w], T::EXP2_SERIES[k]));
    }
    (
        each!(|w| SimdFloat::from_bits(shifted[w].to_bits() << T::FRACTION_BITS)),
        each!(|w| series[w] * f[w]),
    )
}
