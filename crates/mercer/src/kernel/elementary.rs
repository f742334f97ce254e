//! Elementary functions without branches or calls, so that the compiler can vectorize loops of them.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, PI};

/// Floats from here up are whole numbers.
const WHOLE: f64 = (1_u64 << 52) as f64;

/// The sine on [−π/2, π/2].
#[inline(always)]
pub fn sine(angle: f64) -> f64 {
    let mut series = 1.0;
    for k in (1..=10).rev() {
        series = 1.0 - series * (angle * angle) * (1.0 / f64::from(2 * k * (2 * k + 1)));
    }
    angle * series
}

/// sin²(πx) for x ≥ 0.
#[inline(always)]
pub fn squared_sine_pi(x: f64) -> f64 {
    let x = x.min(WHOLE);
    sine(PI * (x - ((x + WHOLE) - WHOLE))).powi(2)
}

/// ln(1 + x) for x ≥ 0.
#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    let x = x.min(1e300);
    // 1 + x = 2ᵏm with m within a factor of √2 of 1, and ln m = 2 artanh((m − 1)/(m + 1)).
    let sum = 1.0 + x;
    let k = sum.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) >> 52;
    let m = f64::from_bits(sum.to_bits().wrapping_sub(k << 52));
    let ratio = (m - 1.0) / (m + 1.0);
    let mut series = 0.0;
    for power in (0..=10).rev() {
        series = series * (ratio * ratio) + 2.0 / f64::from(2 * power + 1);
    }
    let rounded_off = (x - (sum - 1.0)) / sum;
    (f64::from_bits(WHOLE.to_bits() | k) - WHOLE) * LN_2 + (ratio * series + rounded_off)
}
