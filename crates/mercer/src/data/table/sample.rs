//! Weighted statistics of one column. An integer weight equals that many copies of the value.

/// Finite values with their positive weights.
#[derive(Debug, Default)]
pub struct Sample(Vec<(f64, f64)>);

/// One distinct value, and the shares of the weight that lie below it, and below or at it.
#[derive(Clone, Copy, Debug)]
pub struct DistinctValue {
    pub value: f64,
    pub below: f64,
    pub through: f64,
}

impl Sample {
    /// Adds a value, unless it is a missing value or weighs nothing.
    pub fn push(&mut self, value: f64, weight: f64) {
        if weight > 0.0 && !value.is_nan() {
            self.0.push((value, weight));
        }
    }

    pub fn weight(&self) -> f64 {
        self.0.iter().map(|&(_, weight)| weight).sum()
    }

    /// The mean and the standard deviation, which is 0 if the values differ by rounding alone.
    pub fn moments(&self) -> (f64, f64) {
        // In units of the largest value no square overflows. Measured from the first value, a
        // constant column's sums are exactly 0.
        let unit = self.0.iter().fold(f64::MIN_POSITIVE, |unit, (value, _)| value.abs().max(unit));
        let origin = self.0.first().map_or(0.0, |&(value, _)| value);
        let total = self.weight();
        let terms = self.0.iter().map(|(v, weight)| (v / unit - origin / unit, weight / total));
        let mean: f64 = terms.clone().map(|(value, share)| share * value).sum();
        let deviation = terms.map(|(v, share)| share * (v - mean).powi(2)).sum::<f64>().sqrt();
        let deviation = if deviation > 4.0 * f64::EPSILON { deviation * unit } else { 0.0 };
        ((origin / unit + mean) * unit, deviation)
    }

    /// The distinct values in ascending order.
    pub fn levels(mut self) -> Vec<DistinctValue> {
        self.0.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (total, mut below) = (self.weight(), 0.0);
        let level = |equal: &[(f64, f64)]| {
            let start = below;
            below += equal.iter().map(|&(_, weight)| weight).sum::<f64>();
            DistinctValue { value: equal[0].0, below: start / total, through: below / total }
        };
        self.0.chunk_by(|a, b| a.0 == b.0).map(level).collect()
    }
}

impl FromIterator<(f64, f64)> for Sample {
    fn from_iter<I: IntoIterator<Item = (f64, f64)>>(weighted_values: I) -> Self {
        let mut sample = Self::default();
        weighted_values.into_iter().for_each(|(value, weight)| sample.push(value, weight));
        sample
    }
}
