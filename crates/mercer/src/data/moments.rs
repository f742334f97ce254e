//! Weighted means and deviations that can be found part by part.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    pub weight: f64,
    pub mean: f64,
    /// The standard deviation, since the variance may overflow where that does not.
    pub deviation: f64,
}

impl Moments {
    /// The moments of values that each come with a positive weight.
    pub fn of(values: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let weight: f64 = values.clone().map(|(_, weight)| weight).sum();
        let mean: f64 = values.clone().map(|(value, own)| own / weight * value).sum();
        let offsets = values.map(|(value, own)| (value - mean, own / weight));
        let unit =
            offsets.clone().fold(f64::MIN_POSITIVE, |unit, (offset, _)| offset.abs().max(unit));
        let square: f64 = offsets.map(|(offset, share)| share * (offset / unit).powi(2)).sum();
        Self { weight, mean, deviation: unit * square.sqrt() }
    }

    /// Updates these moments to cover the other values too.
    pub fn merge(&mut self, other: Self) {
        let weight = self.weight + other.weight;
        if other.weight > 0.0 {
            let (own, their, offset) =
                (self.weight / weight, other.weight / weight, other.mean - self.mean);
            let within = (own.sqrt() * self.deviation).hypot(their.sqrt() * other.deviation);
            let deviation = within.hypot((own * their).sqrt() * offset);
            *self = Self { weight, mean: self.mean + their * offset, deviation };
        }
    }
}
