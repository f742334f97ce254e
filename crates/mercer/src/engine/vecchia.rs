//! Vecchia's sparse approximation of the inverse of a kernel matrix with noise.
//!
//! The rows are put in maximin order, and each is regressed on its nearest earlier rows. That gives a
//! sparse triangular U with UUᵀ ≈ (K + N)⁻¹, which is the closest in Kullback-Leibler divergence
//! among those with its pattern (Schäfer, Katzfuss and Owhadi, 2021).

use crate::data::Array;

pub struct VecchiaFactor {
    /// The row that each point stands for. Points that are near in space are near in this list.
    rows: Vec<usize>,
    /// Each point's column of U.
    pub(super) columns: Vec<SparseColumn>,
}

#[derive(Clone)]
pub struct SparseColumn {
    pub points: [u32; VecchiaFactor::COLUMN_SIZE],
    pub values: [f64; VecchiaFactor::COLUMN_SIZE],
}

impl VecchiaFactor {
    /// A row and its neighbors.
    pub const COLUMN_SIZE: usize = 32;
    /// The time to build one column, in float32 multiply-adds.
    pub const SETUP_COST: f64 = 2e5;

    /// The memory that it takes to build and hold the factor of so many rows.
    pub fn bytes(rows: usize) -> f64 {
        rows as f64 * (size_of::<SparseColumn>() + 112) as f64
    }

    pub(super) fn zeros(rows: Vec<usize>) -> Self {
        let zero = SparseColumn { points: Default::default(), values: Default::default() };
        Self { columns: vec![zero; rows.len()], rows }
    }

    /// UUᵀ·B, which is about (K + N)⁻¹B.
    pub fn solve(&self, b: &Array) -> Array {
        let mut solution = Array::zeros(b.rows(), b.columns());
        for j in 0..b.columns() {
            let given = Vec::from_iter(self.rows.iter().map(|&row| b[row][j]));
            let mut sums = vec![0.0; given.len()];
            for SparseColumn { points, values } in &self.columns {
                let entries = points.iter().map(|&point| point as usize).zip(values);
                let whitened: f64 = entries.clone().map(|(at, value)| value * given[at]).sum();
                entries.for_each(|(at, value)| sums[at] += value * whitened);
            }
            self.rows.iter().zip(sums).for_each(|(&row, sum)| solution[row][j] = sum);
        }
        solution
    }
}
