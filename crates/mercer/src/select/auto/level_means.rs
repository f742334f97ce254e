//! Target encoding, for columns with more categories than one-hot features can hold.
//!
//! Each category gets the mean of its rows' targets, shrunk toward the overall mean as a random
//! effect is. A training row's own target must not reach its feature, so it gets the mean of the earlier
//! rows: in time, or else in a random order (Prokhorenkova and others, 2018). The mean of all the other
//! rows would give its target away to a model that can tell the category.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;

use crate::data::{Array, Dataset, Feature, Levels, Matrix, Moments, Target};
use crate::error::Result;

/// The least and the most rows that the overall mean counts for in each category's.
const PRIOR_ROWS: (f64, f64) = (0.1, 100.0);
const POWER_STEPS: usize = 12;
/// Training rows whose feature varies less than this share of the queries' cannot show how to use it.
/// That happens if the categories are the groups.
const MIN_DEVIATION_SHARE: f64 = 0.3;
/// The most classes whose shares are told apart. Later ones join the earlier.
const MAX_CLASSES: usize = 64;

/// One column's level in each row, with the rows' weights, which are 1 on average.
struct Column<'a> {
    levels: Vec<usize>,
    count: usize,
    weights: &'a [f64],
}

/// The data with means in place of its levels' numbers, and a sentence about each such column.
pub fn encoded<'a>(data: &Dataset<'a>, seed: u64) -> Result<(Dataset<'a>, Vec<String>)> {
    let (mut result, mut reasons, mut replaced) = (data.clone(), Vec::new(), Vec::new());
    let (Some(preparation), Some(target), Some(changed)) =
        (&data.preparation, &data.target, &mut result.preparation)
    else {
        return Ok((result, reasons));
    };
    let n = data.rows.rows();
    for (position, feature, all) in preparation.levels() {
        let unit = (0..n).map(|i| data.weight(i)).sum::<f64>() / data.present().len() as f64;
        let weights = Vec::from_iter((0..n).map(|i| data.weight(i) / unit));
        let levels = (0..n).map(|i| all.level(data.rows.row(i).at(feature)).unwrap_or(0)).collect();
        let column = Column { levels, count: all.names.len() + 1, weights: &weights };
        let Some((means, own)) = column.means(target, data, seed) else { continue };
        if let Feature::Categories(categories) = &mut changed.features[position] {
            categories.levels = Some(Levels { means, ..all.clone() });
        }
        replaced.push((feature, own));
        reasons.push(format!(
            "each of the {} categories of {} is also described by its rows' mean target",
            all.names.len(),
            preparation.describe(position)
        ));
    }
    if !replaced.is_empty() {
        result.rows = with_columns(&data.rows, &replaced)?;
    }
    Ok((result, reasons))
}

impl Column<'_> {
    /// The weighted sum of a term over each level's rows.
    fn sums(&self, term: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        self.levels.iter().enumerate().for_each(|(i, &own)| sums[own] += self.weights[i] * term(i));
        sums
    }

    fn moments(&self, value: impl Fn(usize) -> f64) -> Moments {
        Moments::of(self.weights.iter().enumerate().map(|(i, &weight)| (value(i), weight)))
    }

    /// Each level's value for queries, and each training row's, with a deviation of 1.
    fn means(&self, target: &Target, data: &Dataset, seed: u64) -> Option<(Vec<f64>, Vec<f64>)> {
        let y = self.summary(target);
        let (sums, counts) = (self.sums(|i| y[i]), self.sums(|_| 1.0));
        let prior = self.prior_rows(&y, &sums, &counts);
        let shrunk = |sum: f64, count: f64| sum / (count + prior);
        let means = Vec::from_iter(sums.iter().zip(&counts).map(|(&sum, &n)| shrunk(sum, n)));
        let (mut own, mut seen) = (vec![0.0; y.len()], vec![(0.0, 0.0); self.count]);
        let (ranks, mut order) = (ranks(data, seed), Vec::from_iter(0..y.len()));
        order.sort_by(|&a, &b| ranks[a].total_cmp(&ranks[b]));
        for tied in order.chunk_by(|&a, &b| ranks[a] == ranks[b]) {
            tied.iter()
                .for_each(|&i| own[i] = shrunk(seen[self.levels[i]].0, seen[self.levels[i]].1));
            for &i in tied {
                seen[self.levels[i]].0 += self.weights[i] * y[i];
                seen[self.levels[i]].1 += self.weights[i];
            }
        }
        let unit = self.moments(|i| own[i]).deviation;
        let enough = MIN_DEVIATION_SHARE * self.moments(|i| means[self.levels[i]]).deviation;
        let least = means.iter().chain(&own).copied().fold(0.0, f64::min);
        let scaled = |all: Vec<f64>| all.iter().map(|value| (value - least) / unit).collect();
        (unit.is_normal() && unit > enough).then(|| (scaled(means), scaled(own)))
    }

    /// One centered number for each row. Several targets or classes are projected onto the direction in
    /// which the levels differ most.
    fn summary(&self, target: &Target) -> Vec<f64> {
        let n = self.levels.len();
        let columns = match target {
            Target::Values(values) => values.columns(),
            Target::Labels(labels) => labels.classes().count().min(MAX_CLASSES),
        };
        let raw = |i: usize, j: usize| match target {
            Target::Values(values) => values[i][j],
            Target::Labels(labels) => f64::from(labels.indices()[i] % columns == j),
        };
        let moments = Vec::from_iter((0..columns).map(|j| self.moments(|i| raw(i, j))));
        let value = |i: usize, j: usize| {
            let Moments { mean, deviation, .. } = moments[j];
            if deviation.is_normal() { (raw(i, j) - mean) / deviation } else { 0.0 }
        };
        let (sums, counts) =
            (Vec::from_iter((0..columns).map(|j| self.sums(|i| value(i, j)))), self.sums(|_| 1.0));
        let between = Array::from_fn(columns, columns, |a, b| {
            (0..self.count)
                .map(|level| sums[a][level] * sums[b][level] / (counts[level] + 1.0))
                .sum()
        });
        let mut direction = Vec::from_iter((0..columns).map(|j| ((j + 1) as f64).sqrt()));
        for _ in 0..POWER_STEPS {
            let length = direction.iter().copied().fold(f64::MIN_POSITIVE, f64::hypot);
            direction = (0..columns)
                .map(|a| between[a].iter().zip(&direction).map(|(b, v)| b * v / length).sum())
                .collect();
        }
        (0..n).map(|i| direction.iter().enumerate().map(|(j, v)| v * value(i, j)).sum()).collect()
    }

    /// The variance within levels over that between them, from the analysis of variance.
    fn prior_rows(&self, y: &[f64], sums: &[f64], counts: &[f64]) -> f64 {
        let present = || sums.iter().zip(counts).filter(|own| *own.1 > 0.0);
        let (n, levels) = (counts.iter().sum::<f64>(), present().count() as f64);
        let between: f64 = present().map(|(sum, count)| sum * sum / count).sum();
        let within = (self.sums(|i| y[i] * y[i]).iter().sum::<f64>() - between) / (n - levels);
        let effective = n - counts.iter().map(|count| count * count).sum::<f64>() / n;
        let variance = (between - (levels - 1.0) * within) / effective;
        if variance > 0.0 {
            (within / variance).clamp(PRIOR_ROWS.0, PRIOR_ROWS.1)
        } else {
            PRIOR_ROWS.1
        }
    }
}

/// Each row's time, or else a random number that its group shares.
fn ranks(data: &Dataset, seed: u64) -> Vec<f64> {
    let (mut random, mut drawn) = (Xoshiro256PlusPlus::seed_from_u64(seed), FxHashMap::default());
    let rank = |row: usize| match (&data.times, &data.groups) {
        (Some(times), _) => times[row],
        (None, Some(groups)) => *drawn.entry(groups[row]).or_insert_with(|| random.random()),
        (None, None) => random.random(),
    };
    (0..data.rows.rows()).map(rank).collect()
}

/// The rows with other values in some features, which every row stores.
fn with_columns(rows: &Matrix, replaced: &[(usize, Vec<f64>)]) -> Result<Matrix<'static>> {
    let mut values = Vec::new();
    for i in 0..rows.rows() {
        rows.row(i).for_each(|j, value| {
            values.push(replaced.iter().find(|own| own.0 == j).map_or(value, |own| own.1[i]));
        });
    }
    match rows.pattern() {
        Some((offsets, indices)) => {
            Matrix::sparse(offsets.to_vec(), indices.to_vec(), values, rows.columns())
        }
        None => Matrix::dense(values, rows.rows(), rows.columns()),
    }
}
