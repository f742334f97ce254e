//! Products of kernel values in `T` with columns in float64, whose long sums are float64 too.

use super::Cuda;
use super::tiles::PARTIAL_SUM_LENGTH;
use crate::engine::cuda::driver::{Grid, Mat, View, WARP};
use crate::engine::{Real, Shaped};
use crate::error::Result;

/// V in `T`, with each column scaled into its range.
pub struct Operand<T> {
    pub values: Mat<T>,
    /// A column that holds the scale of each column of V.
    pub scales: Mat<f64>,
}

impl<T: Real> Operand<T> {
    pub fn new(cuda: &Cuda, v: View<f64>) -> Result<Self> {
        let (device, threads) =
            (cuda.device, (v.rows() / 8).next_multiple_of(WARP).clamp(WARP, 1024));
        let (values, scales) =
            (Mat::new(device, v.rows(), v.columns())?, Mat::new(device, v.columns(), 1)?);
        device.run::<f64>(
            "column_scales",
            Grid(v.columns(), 1, threads),
            &[&scales.view().address, &v],
        )?;
        device.run::<T>("narrow", Grid::over(&v), &[&values.view(), &v, &scales.view().address])?;
        Ok(Self { values, scales })
    }

    /// out += K·V, over V's rows from `first` on. Cutting the sum keeps its parts in `T` short, and
    /// gives the whole GPU work when V is thin.
    pub fn contract(&self, cuda: &Cuda, out: View<f64>, k: View<T>, first: usize) -> Result<()> {
        let (length, columns) = (k.columns(), out.columns());
        // The partial sums take a sixteenth of the tile's memory at most.
        let run = (16 * columns).next_multiple_of(PARTIAL_SUM_LENGTH).max(PARTIAL_SUM_LENGTH);
        let (whole, v) = (length / run, self.values.view().some_rows(first..first + length));
        let parts = Mat::<T>::new(cuda.device, out.rows(), columns * length.div_ceil(run))?;
        let (rest, others) = (whole * run..length, whole * columns..parts.columns());
        if whole > 0 {
            let (k, v) = (k.some_columns(0..rest.start), v.some_rows(0..rest.start));
            cuda.device.multiply_in_parts(
                parts.view().some_columns(0..others.start),
                (1.0, 0.0),
                k,
                v,
                whole,
            )?;
        }
        if !rest.is_empty() {
            let (k, v) = (k.some_columns(rest.clone()), v.some_rows(rest));
            cuda.device.multiply(parts.view().some_columns(others), (1.0, 0.0), k, v)?;
        }
        cuda.add_parts(out, parts.view(), self.scales.view())
    }
}
