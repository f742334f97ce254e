//! A list of rows of a matrix.

use std::sync::Arc;

use crate::data::{Matrix, Row};
use crate::error::Result;

/// All of a matrix's rows, or some of them in any order. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Rows<'a> {
    pub matrix: Matrix<'a>,
    list: Option<Arc<[usize]>>,
}

impl<'a> Rows<'a> {
    pub fn all(matrix: &Matrix<'a>) -> Self {
        Self { matrix: matrix.clone(), list: None }
    }

    /// Row numbers alone, which are all that a precomputed kernel of this width needs of Z.
    pub fn numbers(width: usize, numbers: impl IntoIterator<Item = usize>) -> Result<Self> {
        Ok(Self {
            matrix: Matrix::dense::<f32>(Vec::new(), 0, width)?,
            list: Some(numbers.into_iter().collect()),
        })
    }

    /// The rows at these positions of this list.
    pub fn select(&self, positions: impl IntoIterator<Item = usize>) -> Self {
        let list = positions.into_iter().map(|position| self.number(position)).collect();
        Self { matrix: self.matrix.clone(), list: Some(list) }
    }

    /// Up to `count` evenly spaced rows.
    pub fn evenly_spaced(&self, count: usize) -> Self {
        self.select(self.evenly_spaced_positions(count))
    }

    pub fn evenly_spaced_positions(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let (total, count) = (self.len(), count.min(self.len()));
        (0..count).map(move |step| step * total / count)
    }

    pub fn len(&self) -> usize {
        self.list.as_ref().map_or(self.matrix.rows(), |list| list.len())
    }

    /// The rows' numbers, unless they are all of the matrix's in order.
    pub fn list(&self) -> Option<&Arc<[usize]>> {
        self.list.as_ref()
    }

    /// The number in the matrix of the row at a position.
    #[inline(always)]
    pub fn number(&self, position: usize) -> usize {
        self.list.as_ref().map_or(position, |list| list[position])
    }

    #[inline(always)]
    pub fn row(&self, position: usize) -> Row<'_> {
        self.matrix.row(self.number(position))
    }

    pub fn features(&self) -> usize {
        self.matrix.columns()
    }
}
