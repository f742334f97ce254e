//! Sums over a tall K(X, Z), a band of X at a time. A band's tile serves both K·V and Kᵀ·G; narrow
//! rows are evaluated twice instead, which is faster than storing them once.

use std::ops::Range;

use super::contract::Operand;
use super::operator::Operator;
use super::rows::DeviceRows;
use super::shared::LossCode;
use super::tiles::Tile;
use super::{Cuda, Throttle};
use crate::engine::cuda::driver::{Address, Buffer, Grid, Mat, View, runs, structure};
use crate::engine::{Normal, Real, RowLoss, Rows, Shaped, Summands, Sums};
use crate::error::Result;

pub struct Tall<'a, T> {
    k: Operator<'a, T>,
    x: DeviceRows<'a>,
    /// K(Z, X) for the first rows of X.
    cached: Tile<T>,
}

/// It matches `Band` in the CUDA source.
#[repr(C)]
struct Band {
    positions: Address,
    first: u64,
    factors: Address,
}

structure!(Band, "Band");

/// The rows of one sum.
struct Pass<'p, T> {
    cuda: &'p Cuda,
    tall: &'p Tall<'p, T>,
    x: DeviceRows<'p>,
    /// Their positions in X, here and on the GPU, unless they are all of its rows.
    subset: Option<(&'p [usize], Buffer<u32>)>,
}

impl<'p, T: Real> Pass<'p, T> {
    fn new(cuda: &'p Cuda, tall: &'p Tall<'p, T>, subset: Option<&'p [usize]>) -> Result<Self> {
        let Some(subset) = subset else {
            return Ok(Self { cuda, tall, x: tall.x.clone(), subset: None });
        };
        let x = DeviceRows::new(cuda, tall.x.rows.select(subset.iter().copied()), cuda.scratch())?;
        Ok(Self { cuda, tall, x, subset: Some((subset, cuda.list(subset.iter().copied())?)) })
    }

    /// Visits each band, against this many leading rows of Z and with this many numbers for each
    /// row.
    fn for_each(
        &self,
        leading: usize,
        numbers: usize,
        mut visit: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let tiles = self.tall.k.tiles(self.cuda, &self.x);
        let (limits, entry) = match self.tall.k.fused(&self.x) {
            Some(fused) => (fused.limits(&tiles), fused.entry_cost),
            None => (tiles.limits::<T>(), tiles.entry_cost::<T>()),
        };
        let height = limits.height_for(leading).min(self.cuda.scratch() / 4 / (8 * numbers));
        let mut throttle = Throttle::new(self.cuda, self.x.len() as f64 * leading as f64 * entry);
        runs(self.x.len(), height).try_for_each(|band| {
            visit(band.clone())
                .and_then(|()| throttle.queued((band.len() * leading) as f64 * entry))
        })
    }

    /// Runs `work` on a band's tile.
    fn with_tile(
        &self,
        leading: usize,
        band: Range<usize>,
        work: impl FnOnce(View<T>) -> Result<()>,
    ) -> Result<()> {
        let cached = self.tall.cached.view().some_rows(0..leading);
        if self.subset.is_none() && band.end <= cached.columns() {
            return work(cached.some_columns(band));
        }
        let tile = Tile::new(self.cuda, leading, band.len())?;
        match &self.subset {
            Some((subset, list)) if subset[band.end - 1] < cached.columns() => {
                let out = tile.view();
                self.cuda.device.run::<T>(
                    "select_columns",
                    Grid::over(&out),
                    &[&out, &cached, &list.at(band.start)],
                )?;
            }
            _ => self.tall.k.write(self.cuda, tile.view(), &self.x, band.start)?,
        }
        work(tile.view())
    }
}

impl Normal for Cuda {
    type Tall<'a, T: Real> = Tall<'a, T>;

    fn tall<'a, T: Real>(
        &self,
        k: Operator<'a, T>,
        x: Rows<'a>,
        bytes: usize,
    ) -> Result<Tall<'a, T>> {
        let bytes = bytes.min(self.memory_limit);
        let x = DeviceRows::new(self, x, bytes.max(self.scratch()))?;
        let left = if x.streamed_bytes() > 0 {
            bytes
        } else {
            bytes.saturating_sub(DeviceRows::bytes(&x.rows))
        };
        let fitting = left / (k.z.len().next_multiple_of(4) * size_of::<T>()).max(1);
        let cached = Tile::new(
            self,
            k.z.len(),
            if k.fused(&x).is_some() { 0 } else { fitting.min(x.len()) },
        )?;
        if !cached.view().is_empty() {
            k.write(self, cached.view(), &x, 0)?;
        }
        Ok(Tall { k, x, cached })
    }

    fn apply_tall<T: Real>(
        &self,
        k: &Tall<T>,
        subset: Option<&[usize]>,
        v: &Mat<f64>,
    ) -> Result<Mat<f64>> {
        let (pass, m, columns) = (Pass::new(self, k, subset)?, k.k.z.len(), v.columns());
        let (v, out) =
            (Operand::<T>::new(self, v.view())?, Mat::zeros(self.device, pass.x.len(), columns)?);
        let tiles = k.k.tiles(self, &pass.x);
        let fused =
            k.k.fused(&pass.x)
                .map(|fused| fused.pack(&tiles, tiles.z, 0..m).map(|zs| (fused, zs)))
                .transpose()?;
        pass.for_each(m, columns, |band| {
            let scores = out.view().some_rows(band.clone());
            match &fused {
                None => {
                    pass.with_tile(m, band, |tile| v.contract(self, scores, tile.transposed(), 0))
                }
                Some((fused, zs)) => {
                    fused.contract(self, scores, &fused.pack(&tiles, tiles.x, band)?, zs, &v, 0)
                }
            }
        })?;
        Ok(out)
    }

    fn apply_normal<T: Real>(
        &self,
        k: &Tall<T>,
        Summands { subset, factors }: Summands<Mat<f64>>,
        v: &Mat<f64>,
        b: &[f64],
        g: RowLoss<Mat<f64>>,
    ) -> Result<Sums<Mat<f64>>> {
        let (device, pass, m) = (self.device, Pass::new(self, k, subset)?, k.k.z.len());
        let (kind, given, columns) = match g {
            RowLoss::Square { targets } => (LossCode::Square, targets, b.len()),
            RowLoss::Logistic { labels, .. } => (LossCode::Logistic, Some(labels), b.len()),
            RowLoss::Curvature { probabilities: None } => (LossCode::Curvature, None, b.len() / 2),
            RowLoss::Curvature { probabilities } => (LossCode::Curvature, probabilities, b.len()),
        };
        let probabilities = matches!(g, RowLoss::Logistic { record: true, .. })
            .then(|| Mat::new(device, columns.max(2), pass.x.len()))
            .transpose()?;
        let (v, intercepts) = (Operand::<T>::new(self, v.view())?, Buffer::of(device, b)?);
        // The column sums of G, and then the loss.
        let (product, mut totals) = (Mat::zeros(device, m, columns)?, vec![0.0; columns + 1]);

        let mut slopes = |band: Range<usize>, scores: &Mat<f64>| {
            let both = Mat::<f64>::new(device, band.len(), columns + 1)?;
            let (slopes, losses) = (
                both.view().some_columns(0..columns),
                both.view().some_columns(columns..columns + 1),
            );
            let record = probabilities
                .as_ref()
                .map_or(View::of(None), |all| all.view().some_columns(band.clone()));
            let rows = Band {
                positions: pass.subset.as_ref().map_or(0, |(_, list)| list.at(band.start)),
                first: band.start as u64,
                factors: factors.map_or(0, |all| all.view().some_rows(band).address),
            };
            let (scores, given) = (scores.view(), View::of(given));
            device.run::<f64>(
                "row_losses",
                Grid::over(&losses),
                &[&losses, &slopes, &scores, &intercepts.at(0), &kind, &rows, &given, &record],
            )?;
            let sums = self.column_sums(both.view(), View::of(None))?;
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
            Operand::<T>::new(self, slopes)
        };
        let tiles = k.k.tiles(self, &pass.x);
        let fused =
            k.k.fused(&pass.x)
                .map(|fused| fused.pack(&tiles, tiles.z, 0..m).map(|zs| (fused, zs)))
                .transpose()?;
        pass.for_each(m, b.len() + 2 * columns + 1, |band| {
            let scores = Mat::zeros(device, band.len(), b.len())?;
            let Some((fused, zs)) = &fused else {
                return pass.with_tile(m, band.clone(), |tile| {
                    v.contract(self, scores.view(), tile.transposed(), 0)?;
                    slopes(band, &scores)?.contract(self, product.view(), tile, 0)
                });
            };
            let xs = fused.pack(&tiles, tiles.x, band.clone())?;
            fused.contract(self, scores.view(), &xs, zs, &v, 0)?;
            fused.contract(self, product.view(), zs, &xs, &slopes(band, &scores)?, 0)
        })?;
        let loss = totals.pop().unwrap_or(0.0);
        Ok(Sums { product, totals, loss, probabilities })
    }

    fn sketch<T: Real>(
        &self,
        k: &Tall<T>,
        Summands { subset, factors }: Summands<Mat<f64>>,
        leading: usize,
        buckets: usize,
        first: usize,
    ) -> Result<Mat<f64>> {
        let (pass, out) = (Pass::new(self, k, subset)?, Mat::zeros(self.device, leading, buckets)?);
        let one = Mat::of(self.device, &[1.0], 1, 1)?;
        let factors = factors.map_or(one.view().repeated(pass.x.len()).transposed(), Mat::view);
        let tiles = k.k.tiles(self, &pass.x);
        let fused =
            k.k.fused(&pass.x)
                .map(|fused| fused.pack(&tiles, tiles.z, 0..leading).map(|zs| (fused, zs)))
                .transpose()?;
        pass.for_each(leading, 1, |band| {
            let (factors, first) =
                (factors.some_rows(band.clone()), (first + band.start) % buckets);
            let Some((fused, zs)) = &fused else {
                return pass.with_tile(leading, band, |tile| {
                    self.device.run::<T>(
                        "add_to_buckets",
                        Grid::over(&out),
                        &[&out.view(), &tile, &factors, &(first as u64)],
                    )
                });
            };
            let xs = fused.pack(&tiles, tiles.x, band)?;
            fused.add_to_buckets(self, out.view(), zs, &xs, &Operand::new(self, factors)?, first)
        })?;
        Ok(out)
    }
}
