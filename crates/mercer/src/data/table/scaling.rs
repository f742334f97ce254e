//! Puts a matrix's columns on comparable scales.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::sample::Sample;
use crate::data::{Dataset, Float, Matrix, Precision};
use crate::error::{Result, ensure};

/// The most points that a column's distribution function is stored at, besides its last.
const KNOTS: f64 = 256.0;

/// How to scale the features. A table's categories, indicators and cycles are never scaled, and a
/// sparse matrix is not centered, so that it stays sparse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scale {
    /// Leaves the values as they are.
    #[default]
    None,
    /// (x − mean) / deviation in each column. A constant column becomes 0.
    Standard,
    /// √12·(F(x) − ½), where F is the column's distribution function: ranks with mean 0 and
    /// variance 1, which outliers cannot distort.
    Quantile,
    /// x / 255, for pixels.
    Bytes,
}

/// A fitted [`Scale`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scaling {
    pub method: Scale,
    /// Only the columns that change, in ascending order: a sparse matrix may have billions.
    pub maps: Vec<(u32, Map)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Map {
    /// (x − center) / deviation, or 0 if the deviation is.
    Affine { center: f64, deviation: f64 },
    /// Straight lines between these points, constant beyond the first and last, minus `offset`.
    Knots { points: Vec<(f64, f64)>, offset: f64 },
}

impl Scaling {
    /// Fits `method` to the columns that `wanted` accepts.
    pub fn fit(method: Scale, data: &Dataset<'_>, wanted: impl Fn(usize) -> bool) -> Self {
        let fit = match method {
            Scale::None | Scale::Bytes => return Self { method, maps: Vec::new() },
            Scale::Standard => Map::standard,
            Scale::Quantile => Map::quantile,
        };
        let (rows, present) = (&data.rows, data.present());
        // A table's sparse rows store every scaled feature, so centering does not fill them in.
        if !rows.is_sparse() || data.is_table() {
            let sample = |j| present.iter().map(|&i| (rows.row(i).at(j), data.weight(i))).collect();
            let columns = (0..rows.columns()).filter(|&j| wanted(j));
            return Self { method, maps: columns.map(|j| (j as u32, fit(sample(j)))).collect() };
        }
        // Summed in the same order, a full column's weight equals the total exactly.
        let total: f64 = present.iter().map(|&row| data.weight(row)).sum();
        let mut samples: BTreeMap<usize, (Sample, f64)> = BTreeMap::new();
        for &row in &present {
            rows.row(row).for_each(|column, value| {
                let (sample, stored) = samples.entry(column).or_default();
                sample.push(value, data.weight(row));
                *stored += data.weight(row);
            });
        }
        let maps = samples.into_iter().map(|(column, (mut sample, stored))| {
            sample.push(0.0, total - stored);
            (column as u32, fit(sample).uncentered())
        });
        Self { method, maps: maps.collect() }
    }

    /// Fits `method` to a sample of each of these columns, which come in ascending order.
    pub fn of_samples(method: Scale, samples: Vec<(usize, Sample)>) -> Self {
        let fit = |(column, sample)| match method {
            Scale::None | Scale::Bytes => None,
            Scale::Standard => Some((column as u32, Map::standard(sample))),
            Scale::Quantile => Some((column as u32, Map::quantile(sample))),
        };
        Self { method, maps: samples.into_iter().filter_map(fit).collect() }
    }

    /// Scales the rows, in place if nothing else holds their values.
    pub fn apply<'a>(&self, rows: Matrix<'a>, columns: usize) -> Result<Matrix<'a>> {
        match (self.method, rows.precision()) {
            (Scale::None, _) => Ok(rows),
            (_, Precision::Single) => self.apply_as::<f32>(rows, columns),
            (_, Precision::Double) => self.apply_as::<f64>(rows, columns),
        }
    }

    /// Whether every zero that the rows leave out stays zero.
    pub fn keeps_sparse(&self, rows: &Matrix<'_>) -> bool {
        let is_stored = |column: &u32| {
            let has =
                |row| rows.row(row).columns.is_none_or(|own| own.binary_search(column).is_ok());
            (0..rows.rows()).all(has)
        };
        self.maps.iter().all(|(column, map)| map.apply(0.0) == 0.0 || is_stored(column))
    }

    fn apply_as<T: Float>(&self, rows: Matrix<'_>, columns: usize) -> Result<Matrix<'static>> {
        if let (Some((offsets, indices)), Some(values)) = (rows.pattern(), rows.values::<T>())
            && self.keeps_sparse(&rows)
        {
            let scale = |(&column, &value)| T::nearest(self.entry(column, T::into(value)));
            let values: Vec<T> = indices.iter().zip(values).map(scale).collect();
            return Matrix::sparse(offsets.to_vec(), indices.to_vec(), values, rows.columns());
        }
        ensure!(
            rows.columns() == columns,
            "the model was trained on {columns} features, but the rows have {}",
            rows.columns()
        );
        let count = rows.rows();
        let mut values = rows.into_vec::<T>();
        if self.method == Scale::Bytes {
            values.iter_mut().for_each(|value| *value = T::nearest(T::into(*value) / 255.0));
        }
        for row in values.chunks_exact_mut(columns) {
            for (column, map) in &self.maps {
                let value = &mut row[*column as usize];
                *value = T::nearest(map.apply(T::into(*value)));
            }
        }
        Matrix::dense(values, count, columns)
    }

    /// Inverts the scaling of a value that has a relative rounding error of at most `roundoff`.
    pub fn undo(&self, column: u32, value: f64, roundoff: f64) -> f64 {
        match self.maps.binary_search_by_key(&column, |&(column, _)| column) {
            Ok(position) => self.maps[position].1.undo(value, roundoff),
            Err(_) if self.method == Scale::Bytes => value * 255.0,
            Err(_) => value,
        }
    }

    fn entry(&self, column: u32, value: f64) -> f64 {
        match self.maps.binary_search_by_key(&column, |&(column, _)| column) {
            Ok(position) => self.maps[position].1.apply(value),
            Err(_) if self.method == Scale::Bytes => value / 255.0,
            Err(_) => value,
        }
    }

    /// Whether a deserialized value can be applied to rows of this width.
    pub fn is_valid(&self, columns: usize) -> bool {
        let valid = |(column, map): &(u32, Map)| (*column as usize) < columns && map.is_valid();
        self.maps.is_sorted_by(|a, b| a.0 < b.0) && self.maps.iter().all(valid)
    }
}

impl Map {
    fn standard(sample: Sample) -> Self {
        let (center, deviation) = sample.moments();
        Self::Affine { center, deviation }
    }

    fn quantile(sample: Sample) -> Self {
        let levels = sample.levels();
        // A value gets a knot when its weight spans a multiple of 1/KNOTS, so heavy ones all do.
        let points = (levels.iter().enumerate())
            .filter(|&(position, level)| {
                let spans = (level.below * KNOTS).ceil() < level.through * KNOTS;
                spans || position == 0 || position + 1 == levels.len()
            })
            .map(|(_, level)| (level.value, 3f64.sqrt() * (level.below + level.through - 1.0)));
        Self::Knots { points: points.collect(), offset: 0.0 }
    }

    /// The same map, shifted so that 0 stays 0.
    pub fn uncentered(self) -> Self {
        let offset = self.apply(0.0);
        match self {
            Self::Affine { deviation, .. } => Self::Affine { center: 0.0, deviation },
            Self::Knots { points, .. } => Self::Knots { points, offset },
        }
    }

    fn apply(&self, x: f64) -> f64 {
        match self {
            Self::Affine { deviation: 0.0, .. } => 0.0,
            Self::Affine { center, deviation } => (x - center) / deviation,
            Self::Knots { points, offset } => {
                let after = points.partition_point(|&(knot, _)| knot <= x);
                let (x0, y0) = points[after.saturating_sub(1)];
                let (x1, y1) = points[after.min(points.len() - 1)];
                let rise = if x1 > x0 { (y1 - y0) * ((x - x0) / (x1 - x0)) } else { 0.0 };
                y0 + rise - offset
            }
        }
    }

    fn undo(&self, y: f64, roundoff: f64) -> f64 {
        // Where x = start + run·(y − base) cancels, what is left is only y's rounding.
        let (start, run, base) = match self {
            Self::Affine { center, deviation } => (*center, *deviation, 0.0),
            Self::Knots { points, offset } => {
                let after = points.partition_point(|&(_, knot)| knot - offset <= y);
                let (x0, y0) = points[after.saturating_sub(1)];
                let (x1, y1) = points[after.min(points.len() - 1)];
                (x0, if y1 > y0 { (x1 - x0) / (y1 - y0) } else { 0.0 }, y0 - offset)
            }
        };
        let x = start + run * (y - base);
        if x.abs() <= 8.0 * roundoff * (run * y).abs() { 0.0 } else { x }
    }

    fn is_valid(&self) -> bool {
        match self {
            Self::Affine { deviation, .. } => *deviation >= 0.0,
            Self::Knots { points, .. } => {
                !points.is_empty() && points.is_sorted_by(|a, b| a.0 < b.0)
            }
        }
    }
}
