//! The standard normal distribution.

use std::f64::consts::{SQRT_2, TAU};

use rand::RngExt;

/// A draw from the standard normal distribution, by the Box-Muller transform.
pub fn standard_normal(random: &mut impl RngExt) -> f64 {
    let radius = (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt();
    radius * (TAU * random.random::<f64>()).cos()
}

/// The z for which [−z, z] has this probability, by bisection.
pub fn normal_radius(level: f64) -> f64 {
    let (mut low, mut high) = (0.0_f64, 10.0);
    for _ in 0..64 {
        let middle = low.midpoint(high);
        *(if libm::erfc(middle / SQRT_2) > 1.0 - level { &mut low } else { &mut high }) = middle;
    }
    high
}
