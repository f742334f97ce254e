//! Products with the rows themselves, in float64.

use std::sync::Arc;

use super::plan::RowTransform;
use super::rows::DeviceRows;
use super::tiles::TileLimits;
use super::{Cuda, Throttle};
use crate::data::Matrix;
use crate::engine::cpu::lock;
use crate::engine::cuda::driver::{Grid, Mat, View, runs};
use crate::engine::{Rows, Shaped};
use crate::error::Result;

/// Xᵀ for the sparse rows that were last summed over. With it, Xᵀ·V needs no atomics.
pub struct Transposed {
    identity: u64,
    list: Option<Arc<[usize]>>,
    source: DeviceRows<'static>,
}

impl Cuda {
    /// Visits each run of dense rows, as the columns of a matrix, with the same rows of `beside`.
    fn for_each_run(
        &self,
        x: &Rows,
        beside: View<f64>,
        visit: impl Fn(View<f64>, View<f64>) -> Result<()>,
    ) -> Result<()> {
        let (x, features) = (self.source(x.clone())?, x.features());
        let each = (features * beside.columns()) as f64;
        let mut throttle = Throttle::new(self, x.len() as f64 * each);
        runs(x.len(), TileLimits::new::<f64>(self, [&x, &x], 8 * features, 1).rows).try_for_each(
            |run| {
                let packed =
                    self.pack(&x.run(self, run.clone())?, RowTransform::plain(features), features)?;
                visit(packed.view(), beside.some_rows(run.clone()))?;
                throttle.queued(run.len() as f64 * each)
            },
        )
    }

    fn project_sparse(&self, x: &DeviceRows, w: &Mat<f64>) -> Result<Mat<f64>> {
        let out = Mat::new(self.device, x.len(), w.columns())?;
        for run in runs(x.len(), TileLimits::new::<f64>(self, [x, x], 0, 1).rows) {
            let (part, rows) = (out.view().some_rows(run.clone()), x.run(self, run)?);
            self.device.run::<f64>(
                "project",
                Grid::of_warps(rows.len),
                &[&part, &rows.table, &w.view()],
            )?;
        }
        Ok(out)
    }

    pub(super) fn times(&self, x: &Rows, w: &Mat<f64>) -> Result<Mat<f64>> {
        if x.matrix.is_sparse() || x.features() != w.rows() {
            return self.project_sparse(&self.source(x.clone())?, w);
        }
        let out = Mat::new(self.device, x.len(), w.columns())?;
        self.for_each_run(x, out.view(), |rows, out| {
            self.device.multiply(out, (1.0, 0.0), rows.transposed(), w.view())
        })?;
        Ok(out)
    }

    pub(super) fn transposed_times(&self, x: &Rows, v: &Mat<f64>) -> Result<Mat<f64>> {
        assert_eq!(x.len(), v.rows());
        if x.matrix.is_sparse() && x.len() > 0 {
            return self.project_sparse(&self.transpose(x)?, v);
        }
        let out = Mat::zeros(self.device, x.features(), v.columns())?;
        self.for_each_run(x, v.view(), |rows, v| {
            self.device.multiply(out.view(), (1.0, 1.0), rows, v)
        })?;
        Ok(out)
    }

    fn transpose(&self, x: &Rows) -> Result<DeviceRows<'static>> {
        let (identity, list) = (x.matrix.identity(), x.list().cloned());
        if let Some(last) = lock(&self.transposed)
            .as_ref()
            .filter(|last| last.identity == identity && last.list == list)
        {
            return Ok(last.source.clone());
        }
        let mut offsets = vec![0; x.features() + 1];
        (0..x.len()).for_each(|i| x.row(i).for_each(|column, _| offsets[column + 1] += 1));
        (0..x.features()).for_each(|column| offsets[column + 1] += offsets[column]);
        let (mut next, entries) = (offsets.clone(), offsets[x.features()]);
        let (mut rows, mut values) = (vec![0; entries], vec![0.0; entries]);
        for i in 0..x.len() {
            x.row(i).for_each(|column, value| {
                (rows[next[column]], values[next[column]]) = (i as u32, value);
                next[column] += 1;
            });
        }
        let source = self.source(Rows::all(&Matrix::sparse(offsets, rows, values, x.len())?))?;
        *lock(&self.transposed) = Some(Transposed { identity, list, source: source.clone() });
        Ok(source)
    }
}
