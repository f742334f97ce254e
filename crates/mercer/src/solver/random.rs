//! Random draws that the `rand` crate does not have.

use std::f64::consts::TAU;

use rand::RngExt;

/// A draw from the standard normal distribution, by the Box-Muller transform.
pub fn standard_normal(random: &mut impl RngExt) -> f64 {
    let radius = (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt();
    radius * (TAU * random.random::<f64>()).cos()
}
