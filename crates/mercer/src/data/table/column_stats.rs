//! The running statistics of one column.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;

use super::Scale;
use super::feature::Feature;
use super::sample::Sample;

#[derive(Debug)]
pub enum ColumnStats {
    Numbers(Numbers),
    Texts(Texts),
}

impl ColumnStats {
    /// How the column is encoded, and its number of missing values.
    pub fn feature(&self, warn: impl FnMut(String)) -> (Feature, usize) {
        match self {
            Self::Numbers(count) => {
                let sample = count.kept.iter().copied().collect();
                (
                    Feature::of_numbers(sample, Some((count.rows, count.range)), warn),
                    count.missing.0,
                )
            }
            Self::Texts(count) => {
                let seen = count.totals.iter().map(|(text, &total)| (text, total)).collect();
                (Feature::of_texts(seen, count.forgotten, count.rows, warn), count.missing)
            }
        }
    }
}

#[derive(Debug)]
pub struct Numbers {
    /// The rows that have a value and weight, and a uniform sample of those values and weights.
    rows: usize,
    kept: Vec<(f64, f64)>,
    random: Xoshiro256PlusPlus,
    range: (f64, f64),
    moments: Moments,
    /// Their number, and their weight.
    missing: (usize, f64),
}

impl Numbers {
    pub fn new() -> Self {
        Self {
            rows: 0,
            kept: Vec::new(),
            random: Xoshiro256PlusPlus::seed_from_u64(0),
            range: (f64::INFINITY, f64::NEG_INFINITY),
            moments: Moments::default(),
            missing: (0, 0.0),
        }
    }

    pub fn add(&mut self, values: impl Iterator<Item = (f64, f64)>, capacity: usize) {
        let mut batch = Sample::default();
        for (value, weight) in values {
            if value.is_nan() {
                self.missing = (self.missing.0 + 1, self.missing.1 + weight);
            } else if weight > 0.0 {
                batch.push(value, weight);
                self.range = (self.range.0.min(value), self.range.1.max(value));
                self.rows += 1;
                // Reservoir sampling: each row so far is kept with the same chance.
                if self.kept.len() < capacity {
                    self.kept.push((value, weight));
                } else if let Some(slot) = self.kept.get_mut(self.random.random_range(0..self.rows))
                {
                    *slot = (value, weight);
                }
            }
        }
        let (mean, deviation) = batch.moments();
        self.moments = self.moments.and(Moments { weight: batch.weight(), mean, deviation });
    }

    /// A sample that the scaling cannot tell from the whole column, with the median in its missing values.
    pub fn scaling_sample(self, scale: Scale, median: f64) -> Sample {
        if scale != Scale::Quantile {
            let missing = Moments { weight: self.missing.1, mean: median, deviation: 0.0 };
            let Moments { mean, deviation, .. } = self.moments.and(missing);
            return Sample::from_iter([(mean - deviation, 1.0), (mean + deviation, 1.0)]);
        }
        let is_whole = self.kept.len() == self.rows;
        let mut sample = Sample::from_iter(self.kept);
        let kept = sample.weight();
        sample.push(median, self.missing.1 * (kept / self.moments.weight));
        if !is_whole {
            // Without its ends, a column that is seldom anything but 0 could seem constant.
            let one_row = kept / self.rows as f64;
            [self.range.0, self.range.1].into_iter().for_each(|end| sample.push(end, one_row));
        }
        sample
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Moments {
    weight: f64,
    mean: f64,
    deviation: f64,
}

impl Moments {
    /// Those of both: σ² = pσ₁² + qσ₂² + pq(μ₂ − μ₁)², for shares p and q of the weight.
    fn and(self, other: Self) -> Self {
        if other.weight == 0.0 {
            return self;
        }
        let (weight, step) = (self.weight + other.weight, other.mean - self.mean);
        let (p, q) = (self.weight / weight, other.weight / weight);
        let within = f64::hypot(p.sqrt() * self.deviation, q.sqrt() * other.deviation);
        Self { weight, mean: self.mean + q * step, deviation: within.hypot((p * q).sqrt() * step) }
    }
}

#[derive(Debug, Default)]
pub struct Texts {
    /// The rows that have a text and weight.
    rows: usize,
    missing: usize,
    /// Each text's weight. Past the capacity the lighter half is forgotten, and may come back.
    totals: FxHashMap<String, f64>,
    forgotten: usize,
}

impl Texts {
    pub fn add(
        &mut self,
        distinct: &[String],
        codes: &[Option<u32>],
        weight: impl Fn(usize) -> f64,
        capacity: usize,
    ) {
        let (seen, rows) = Feature::weigh_texts(distinct, codes, weight);
        seen.into_iter()
            .for_each(|(text, total)| *self.totals.entry(text.clone()).or_default() += total);
        self.rows += rows;
        self.missing += codes.iter().filter(|code| code.is_none()).count();
        // A text takes several times the room of a number.
        if self.totals.len() > capacity / 2 {
            let mut all = Vec::from_iter(self.totals.drain());
            all.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
            self.forgotten += all.drain(capacity / 4..).count();
            self.totals.extend(all);
        }
    }
}
