//! A learned linear map of the scaled features, which is applied before Euclidean distances.

use faer::linalg::solvers::DenseSolveCore;

use crate::data::{Float, Matrix, Precision};
use crate::error::{Error, Result, ensure};

/// The A in x ↦ xA, so that the metric is M = AAᵀ.
#[derive(Clone, Debug, PartialEq)]
pub enum LinearMap {
    /// A's diagonal: the reciprocal of each feature's length scale.
    Diagonal(Vec<f64>),
    /// A's rows, one for each feature.
    Full(Vec<Vec<f64>>),
}

impl LinearMap {
    /// The same map as a full matrix.
    pub fn filled(&self) -> Self {
        let Self::Diagonal(factors) = self else { return self.clone() };
        let entry = |i: usize, j: usize| if i == j { factors[i] } else { 0.0 };
        let row = |i: usize| (0..factors.len()).map(|j| entry(i, j)).collect();
        Self::Full((0..factors.len()).map(row).collect())
    }

    /// The diagonal of M: the squared distance that one unit of each feature makes.
    pub fn squares(&self) -> Vec<f64> {
        match self {
            Self::Diagonal(factors) => factors.iter().map(|factor| factor * factor).collect(),
            Self::Full(map) => map.iter().map(|row| row.iter().map(|a| a * a).sum()).collect(),
        }
    }

    /// Maps the rows, keeping their precision. A diagonal keeps sparse rows sparse, at any width.
    pub fn apply(&self, rows: Matrix<'_>) -> Result<Matrix<'static>> {
        match rows.precision() {
            Precision::Single => self.apply_as::<f32>(rows),
            Precision::Double => self.apply_as::<f64>(rows),
        }
    }

    fn apply_as<T: Float>(&self, rows: Matrix<'_>) -> Result<Matrix<'static>> {
        let (count, columns) = (rows.rows(), self.features());
        if let (Self::Diagonal(factors), Some((offsets, indices)), Some(values)) =
            (self, rows.pattern(), rows.values::<T>())
        {
            let scale = |(&column, &value): (&u32, &T)| {
                T::nearest(value.into() * factors.get(column as usize).unwrap_or(&1.0))
            };
            let values: Vec<T> = indices.iter().zip(values).map(scale).collect();
            return Matrix::sparse(offsets.to_vec(), indices.to_vec(), values, rows.columns());
        }
        ensure!(
            rows.columns() == columns,
            "the model was trained on {columns} features, but the rows have {}",
            rows.columns()
        );
        let (mut values, mut image) = (rows.into_vec::<T>(), vec![0.0; columns]);
        for row in values.chunks_exact_mut(columns) {
            match self {
                Self::Diagonal(factors) => image
                    .iter_mut()
                    .zip(factors)
                    .zip(&*row)
                    .for_each(|((y, a), &x)| *y = a * x.into()),
                Self::Full(map) => {
                    image.fill(0.0);
                    for (&x, entries) in row.iter().zip(map) {
                        image.iter_mut().zip(entries).for_each(|(y, a)| *y += a * x.into());
                    }
                }
            }
            row.iter_mut().zip(&image).for_each(|(x, &y)| *x = T::nearest(y));
        }
        Matrix::dense(values, count, columns)
    }

    /// The rows that were mapped to these.
    pub fn undo(&self, rows: Matrix<'_>) -> Result<Matrix<'static>> {
        let inverse = match self {
            Self::Diagonal(factors) => Self::Diagonal(factors.iter().map(|a| a.recip()).collect()),
            Self::Full(map) => {
                let matrix = faer::Mat::from_fn(map.len(), map.len(), |i, j| map[i][j]);
                let inverse = matrix.partial_piv_lu().inverse();
                Self::Full(inverse.row_iter().map(|row| row.iter().copied().collect()).collect())
            }
        };
        let lost = |_| {
            Error::Numerical(
                "the learned metric is singular, so the rows cannot be recovered".into(),
            )
        };
        inverse.apply(rows).map_err(lost)
    }

    /// Whether a deserialized value can be applied to rows of this width.
    pub fn is_valid(&self, columns: usize) -> bool {
        let square = |map: &[Vec<f64>]| map.iter().all(|row| row.len() == columns);
        self.features() == columns && !matches!(self, Self::Full(map) if !square(map))
    }

    fn features(&self) -> usize {
        match self {
            Self::Diagonal(factors) => factors.len(),
            Self::Full(map) => map.len(),
        }
    }
}
