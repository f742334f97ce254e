//! The rows that tuning works on, and parts of them.

use super::folds::{Split, classes_of};
use crate::data::{Array, Dataset, Float, Matrix, Precision, Target};
use crate::error::{Error, Result, ensure};

/// Rows that all have weight and a target. They are prepared already, so a model that is fitted to
/// `data` takes its queries as they are here.
#[derive(Clone)]
pub(super) struct LabeledRows<'a> {
    pub data: Dataset<'a>,
    /// Whether column j stands for row j, as in a precomputed kernel.
    pub precomputed: bool,
    /// Each row's index in the input.
    pub input_rows: Vec<usize>,
}

impl<'a> LabeledRows<'a> {
    /// The rows that have weight, in the order of [`Dataset::present`].
    pub fn new(data: &Dataset<'a>, precomputed: bool) -> Result<Self> {
        Self::listed(data, precomputed, &data.present())
    }

    /// The listed rows, which must have weight and be in ascending order.
    pub fn listed(data: &Dataset<'a>, precomputed: bool, listed: &[usize]) -> Result<Self> {
        if data.target.is_none() {
            return Err(Error::Invalid("tuning needs targets or labels".into()));
        }
        let (rows, columns) = (data.rows.rows(), data.rows.columns());
        ensure!(
            !precomputed || rows == columns,
            "a precomputed matrix must be square, not {rows} × {columns}"
        );
        let all = Dataset { preparation: None, ..data.clone() };
        Self { data: all, precomputed, input_rows: (0..rows).collect() }.select(listed)
    }

    /// The rows with these input indices.
    pub fn with_input_rows(&self, numbers: &[usize]) -> Result<Self> {
        let position = |number| self.input_rows.partition_point(|own| own < number);
        self.select(&Vec::from_iter(numbers.iter().map(position)))
    }

    pub fn len(&self) -> usize {
        self.data.rows.rows()
    }

    pub fn target(&self) -> &Target {
        self.data.target.as_ref().expect("the constructor requires a target")
    }

    pub fn total_weight(&self) -> f64 {
        (0..self.len()).map(|row| self.data.weight(row)).sum()
    }

    /// The listed rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        if rows.iter().copied().eq(0..self.len()) {
            return Ok(self.clone());
        }
        let data = self.data.select_with(rows, self.queries(rows, rows)?);
        let input_rows = rows.iter().map(|&row| self.input_rows[row]).collect();
        Ok(Self { data, precomputed: self.precomputed, input_rows })
    }

    /// A split's training rows, and its held-out rows as queries for a model fitted to them.
    pub fn split(&self, split: &Split) -> Result<(Self, Matrix<'static>)> {
        let train = split.train(self.len());
        Ok((self.select(&train)?, self.queries(&split.test, &train)?))
    }

    /// Whether a split leaves something to learn from and something to predict.
    pub fn admits(&self, split: &Split) -> bool {
        let train = split.train(self.len());
        let varied = classes_of(self)
            .is_none_or(|classes| train.iter().any(|&row| classes[row] != classes[train[0]]));
        !split.test.is_empty() && !train.is_empty() && varied
    }

    /// The numbers that ridge fits: the targets, or +1 for each row's class and −1 for the others.
    pub fn ridge_targets(&self) -> Array {
        match self.target() {
            Target::Values(values) => values.clone(),
            Target::Labels(labels) => {
                let (outputs, classes) = (self.outputs(), labels.classes().count());
                let is_own = |i: usize, j: usize| labels.indices()[i] == j + classes - outputs;
                Array::from_fn(self.len(), outputs, |i, j| if is_own(i, j) { 1.0 } else { -1.0 })
            }
        }
    }

    /// The number of columns in [`ridge_targets`](Self::ridge_targets).
    pub fn outputs(&self) -> usize {
        match self.target() {
            Target::Values(values) => values.columns(),
            Target::Labels(labels) if labels.classes().count() == 2 => 1,
            Target::Labels(labels) => labels.classes().count(),
        }
    }

    fn queries(&self, rows: &[usize], train: &[usize]) -> Result<Matrix<'static>> {
        let matrix = &self.data.rows;
        if !self.precomputed {
            return Ok(matrix.select(rows));
        }
        match matrix.precision() {
            Precision::Single => submatrix::<f32>(matrix, rows, train),
            Precision::Double => submatrix::<f64>(matrix, rows, train),
        }
    }
}

fn submatrix<T: Float>(
    matrix: &Matrix,
    rows: &[usize],
    columns: &[usize],
) -> Result<Matrix<'static>> {
    let mut entries = vec![T::nearest(0.0); rows.len() * columns.len()];
    for (&row, out) in rows.iter().zip(entries.chunks_exact_mut(columns.len().max(1))) {
        matrix.row(row).gather(columns.iter().copied(), out, T::nearest);
    }
    Matrix::dense(entries, rows.len(), columns.len())
}
