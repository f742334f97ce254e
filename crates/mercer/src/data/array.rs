//! A plain table of float64 numbers.

use std::ops::{Index, IndexMut};

use crate::error::{Result, ensure};

/// A row-major table of `f64`: targets, coefficients and predictions, one row per data row.
///
/// `array[i]` is row `i`, so `array[i][j]` is one entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    rows: usize,
    columns: usize,
    values: Vec<f64>,
}

impl Array {
    /// An array from its values, row after row.
    pub fn new(values: Vec<f64>, rows: usize, columns: usize) -> Result<Self> {
        ensure!(
            rows.checked_mul(columns) == Some(values.len()),
            "a {rows} × {columns} array cannot hold {} values",
            values.len()
        );
        Ok(Self { rows, columns, values })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Every value, row after row.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Every value, row after row, with no copy.
    pub fn into_vec(self) -> Vec<f64> {
        self.values
    }

    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, values: vec![0.0; rows * columns] }
    }

    pub(crate) fn from_fn(
        rows: usize,
        columns: usize,
        mut entry: impl FnMut(usize, usize) -> f64,
    ) -> Self {
        let mut values = Vec::with_capacity(rows * columns);
        for row in 0..rows {
            values.extend((0..columns).map(|column| entry(row, column)));
        }
        Self { rows, columns, values }
    }

    /// The parts' rows, one part after another.
    pub(crate) fn stacked<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let (mut values, mut rows, mut columns) = (Vec::new(), 0, 0);
        for part in parts {
            values.extend(&part.values);
            (rows, columns) = (rows + part.rows, part.columns);
        }
        Self::new(values, rows, columns)
    }

    pub(crate) fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        Self::from_fn(rows.len(), self.columns, |row, column| self[rows[row]][column])
    }

    /// The first rows.
    pub(crate) fn head(&self, rows: usize) -> Self {
        Self { rows, columns: self.columns, values: self.values[..rows * self.columns].to_vec() }
    }

    pub(crate) fn with_row(mut self, row: &[f64]) -> Self {
        assert_eq!(row.len(), self.columns);
        self.values.extend_from_slice(row);
        Self { rows: self.rows + 1, ..self }
    }

    /// The sum of the products of the entries.
    pub(crate) fn dot(&self, other: &Self) -> f64 {
        self.values.iter().zip(&other.values).map(|(a, b)| a * b).sum()
    }

    pub(crate) fn add_scaled(&mut self, factor: f64, other: &Self) {
        self.values.iter_mut().zip(&other.values).for_each(|(a, b)| *a += factor * b);
    }

    pub(crate) fn column_sums(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.columns];
        (0..self.rows)
            .for_each(|row| sums.iter_mut().zip(&self[row]).for_each(|(sum, value)| *sum += value));
        sums
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.values.iter().all(|value| value.is_finite())
    }
}

/// One column.
impl From<Vec<f64>> for Array {
    fn from(values: Vec<f64>) -> Self {
        Self { rows: values.len(), columns: 1, values }
    }
}

impl Index<usize> for Array {
    type Output = [f64];

    #[inline]
    fn index(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }
}

impl IndexMut<usize> for Array {
    #[inline]
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.columns..][..self.columns]
    }
}
