//! The engine's column-major matrix.

use faer::{MatMut, MatRef};

use super::buffer::Buffer;
use crate::engine::{Op, Real, Shaped};
use crate::error::Result;

#[derive(Debug)]
pub struct Dense<T> {
    rows: usize,
    columns: usize,
    /// The columns, and after them space for more.
    buffer: Buffer<T>,
}

impl<T> Shaped for Dense<T> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn columns(&self) -> usize {
        self.columns
    }
}

impl<T: Real> Dense<T> {
    pub fn zeros(rows: usize, columns: usize) -> Result<Self> {
        Ok(Self { columns, ..Self::reserve(rows, columns)? })
    }

    pub fn reserve(rows: usize, capacity: usize) -> Result<Self> {
        Ok(Self { rows, columns: 0, buffer: Buffer::zeroed(rows.saturating_mul(capacity))? })
    }

    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> T) -> Result<Self> {
        let mut matrix = Self::zeros(rows, columns)?;
        for (j, column) in matrix.columns_mut().enumerate() {
            column.iter_mut().enumerate().for_each(|(i, slot)| *slot = entry(i, j));
        }
        Ok(matrix)
    }

    /// Takes `count` more of the reserved columns into use, and returns them.
    pub fn extend(&mut self, count: usize) -> &mut [T] {
        self.columns += count;
        &mut self.buffer[self.rows * (self.columns - count)..self.rows * self.columns]
    }

    pub fn values(&self) -> &[T] {
        &self.buffer[..self.rows * self.columns]
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.buffer[..self.rows * self.columns]
    }

    pub fn column(&self, column: usize) -> &[T] {
        &self.values()[column * self.rows..][..self.rows]
    }

    pub fn columns_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        let rows = self.rows.max(1);
        self.values_mut().chunks_exact_mut(rows)
    }

    pub fn view(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice(self.values(), self.rows, self.columns)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        let (rows, columns) = (self.rows, self.columns);
        MatMut::from_column_major_slice_mut(self.values_mut(), rows, columns)
    }
}

/// What Gaussian processes need of square matrices.
impl Dense<f64> {
    /// A multiple of the identity.
    pub fn from_diagonal(size: usize, value: f64) -> Result<Self> {
        let mut matrix = Self::zeros(size, size)?;
        matrix.add_diagonal(&vec![value; size]);
        Ok(matrix)
    }

    pub fn add_diagonal(&mut self, diagonal: &[f64]) {
        self.columns_mut()
            .zip(diagonal)
            .enumerate()
            .for_each(|(j, (column, own))| column[j] += own);
    }

    /// log det LLᵀ, for a Cholesky factor L.
    pub fn log_determinant(&self) -> f64 {
        (0..self.columns).map(|j| 2.0 * self.column(j)[j].ln()).sum()
    }

    /// Copies the lower triangle to the upper one.
    pub fn mirror_lower(&mut self) {
        const BAND: usize = 32;
        let (size, values) = (self.rows, self.values_mut());
        for top in (0..size).step_by(BAND) {
            for j in top..size {
                (top..j.min(top + BAND)).for_each(|i| values[j * size + i] = values[i * size + j]);
            }
        }
    }
}

impl<'a, T: Real> Op<'a, Dense<T>> {
    pub(super) fn view(&self) -> MatRef<'a, T> {
        match self {
            Self::Plain(matrix) => matrix.view(),
            Self::Transposed(matrix) => matrix.view().transpose(),
        }
    }
}

/// Cuts a matrix into blocks, each with the row and column where it starts. The cuts depend on
/// the shape alone, which is what makes threaded algebra repeatable.
pub fn grid<T>(
    mut matrix: MatMut<'_, T>,
    height: usize,
    width: usize,
) -> Vec<(usize, usize, MatMut<'_, T>)> {
    let (rows, columns) = matrix.shape();
    let mut blocks = Vec::new();
    for left in (0..columns).step_by(width) {
        let mut strip;
        (strip, matrix) = matrix.split_at_col_mut(width.min(columns - left));
        for top in (0..rows).step_by(height) {
            let block;
            (block, strip) = strip.split_at_row_mut(height.min(rows - top));
            blocks.push((top, left, block));
        }
    }
    blocks
}
