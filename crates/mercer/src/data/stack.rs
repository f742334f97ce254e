//! Matrices, one below another.

use super::{Float, Matrix, Precision};
use crate::error::{Result, ensure};

impl Matrix<'_> {
    /// The rows of all the parts: sparse if any is, and in the widest precision among them.
    pub(crate) fn stack(parts: &[Self]) -> Result<Matrix<'static>> {
        let columns = parts.first().map_or(0, Self::columns);
        ensure!(parts.iter().all(|part| part.columns() == columns), "the parts differ in width");
        match parts.iter().map(Self::precision).max() {
            Some(Precision::Single) => stack::<f32>(parts, columns),
            _ => stack::<f64>(parts, columns),
        }
    }
}

fn stack<T: Float>(parts: &[Matrix], columns: usize) -> Result<Matrix<'static>> {
    let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    let sparse = parts.iter().any(Matrix::is_sparse);
    for row in parts.iter().flat_map(|part| (0..part.rows()).map(|row| part.row(row))) {
        row.for_each(|column, value| {
            indices.extend(sparse.then_some(column as u32));
            values.push(T::nearest(value));
        });
        offsets.push(values.len());
    }
    match sparse {
        true => Matrix::sparse(offsets, indices, values, columns),
        false => Matrix::dense(values, offsets.len() - 1, columns),
    }
}
