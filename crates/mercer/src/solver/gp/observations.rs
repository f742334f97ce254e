//! The data that a Gaussian process is conditioned on.

use super::trend::{Basis, Trend};
use crate::data::{Array, Matrix};
use crate::error::Result;

/// Rows with their targets, which have been normalized if they are to be.
#[derive(Clone)]
pub struct Sample {
    /// With a precomputed kernel, this is K.
    pub rows: Matrix<'static>,
    pub targets: Array,
    /// What each row's noise is multiplied by: the reciprocal of its weight.
    pub white: Vec<f64>,
    /// The variance of each row's noise, apart from the kernel's white noise.
    pub noise: Vec<f64>,
}

impl Sample {
    pub fn len(&self) -> usize {
        self.rows.rows()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let pick = |all: &[f64]| rows.iter().map(|&row| all[row]).collect();
        let (white, noise) = (pick(&self.white), pick(&self.noise));
        Self { rows: self.rows.select(rows), targets: self.targets.select(rows), white, noise }
    }
}

/// A sample with the basis of its trend.
pub struct Observations {
    pub sample: Sample,
    pub basis: Basis,
    /// [H y], where y has lost its least-squares trend so that sums of its squares do not cancel.
    pub columns: Array,
    /// The coefficients of that trend.
    removed: Array,
}

impl Observations {
    pub fn new(sample: Sample, trend: Trend) -> Result<Self> {
        let (basis, functions) = Basis::new(trend, &sample.rows)?;
        let (n, p, y) = (sample.len(), basis.len(), &sample.targets);
        let removed =
            Array::from_fn(p, y.columns(), |k, j| (0..n).map(|i| functions[k][i] * y[i][j]).sum());
        let columns = Array::from_fn(n, p + y.columns(), |i, j| match j.checked_sub(p) {
            None => functions[j][i],
            Some(j) => y[i][j] - (0..p).map(|k| functions[k][i] * removed[k][j]).sum::<f64>(),
        });
        Ok(Self { sample, basis, columns, removed })
    }

    pub fn len(&self) -> usize {
        self.sample.len()
    }

    pub fn targets(&self) -> usize {
        self.sample.targets.columns()
    }

    /// The trend's coefficients for the targets as given, from those for the columns.
    pub fn restore(&self, coefficients: &Array) -> Array {
        let mut total = self.removed.clone();
        total.add_scaled(1.0, coefficients);
        total
    }
}
