//! K(·, Z): its blocks and its products, fused where that is possible and otherwise by tiles.

use std::ops::Range;
use std::sync::Arc;

use super::contract::Operand;
use super::fused::Fused;
use super::plan::{KernelPlan, Method};
use super::rows::DeviceRows;
use super::tiles::{MAX_TILE_ENTRIES, Tile, Tiles, round_to_partial_sums};
use super::{Cuda, Throttle};
use crate::engine::cuda::driver::{Mat, View, runs};
use crate::engine::{Cost, Real, Rows, Shaped};
use crate::error::Result;
use crate::kernel::Formula;

pub struct Operator<'a, T> {
    plan: Arc<KernelPlan>,
    fused: Option<Arc<Fused<T>>>,
    pub z: DeviceRows<'a>,
    /// The first tiles of the lower triangle of K(Z, Z), row after row.
    cached: Vec<Tile<T>>,
}

impl<'a, T: Real> Operator<'a, T> {
    pub fn cost(cuda: &Cuda, formula: &Formula, z: &Rows) -> Cost {
        // A symmetric product reads each cached entry twice.
        let (n, cached_entry) = (z.len(), 16.0 * size_of::<T>() as f64);
        let resident =
            if formula.is_precomputed() { z.matrix.bytes() } else { DeviceRows::bytes(z) };
        let bytes = 4 * n + if resident <= cuda.max_row_bytes() { resident } else { 0 };
        if let Some(fused) = Fused::<T>::new(formula, z) {
            // It evaluates both triangles.
            return Cost { entry: 2.0 * fused.entry_cost, cached_entry, bytes, cacheable_bytes: 0 };
        }
        let computed: f64 =
            formula.atoms().iter().map(|atom| Method::of(atom, z).cost::<T>(atom, z)).sum();
        let side = (cuda.scratch() / 2 / size_of::<T>()).min(MAX_TILE_ENTRIES).isqrt().min(n);
        let triangle = ((n + 4) as f64 * (n + side) as f64 / 2.0) as usize;
        let cacheable_bytes =
            if formula.is_precomputed() { 0 } else { triangle.saturating_mul(size_of::<T>()) };
        Cost { entry: computed + cached_entry, cached_entry, bytes, cacheable_bytes }
    }

    pub fn new(cuda: &Cuda, formula: &Formula, z: Rows<'a>) -> Result<Self> {
        let (plan, fused) = (
            Arc::new(KernelPlan::new::<T>(cuda, formula, &z)?),
            Fused::new(formula, &z).map(Arc::new),
        );
        Self::with(cuda, plan, fused, z)
    }

    /// The same kernel on other rows of the same kind.
    pub fn on(&self, cuda: &Cuda, z: Rows<'a>) -> Result<Self> {
        Self::with(cuda, self.plan.clone(), self.fused.clone(), z)
    }

    fn with(
        cuda: &Cuda,
        plan: Arc<KernelPlan>,
        fused: Option<Arc<Fused<T>>>,
        z: Rows<'a>,
    ) -> Result<Self> {
        let z = if plan.0.is_some() { cuda.source(z)? } else { DeviceRows::numbers(cuda, z)? };
        Ok(Self { plan, fused, z, cached: Vec::new() })
    }

    pub fn tiles<'t>(&'t self, cuda: &'t Cuda, x: &'t DeviceRows) -> Tiles<'t> {
        Tiles { cuda, plan: &self.plan, z: &self.z, x }
    }

    /// The fused product, if it serves these rows.
    pub fn fused(&self, x: &DeviceRows) -> Option<&Fused<T>> {
        self.fused.as_deref().filter(|fused| fused.supports(x))
    }

    /// Writes K(Z, X) for the rows of X from `first` on, and as many leading rows of Z as `out`
    /// has.
    pub fn write(&self, cuda: &Cuda, out: View<T>, x: &DeviceRows, first: usize) -> Result<()> {
        let tiles = self.tiles(cuda, x);
        let ((width, height), entry) =
            (tiles.limits::<T>().tile_shape(out.rows(), out.columns()), tiles.entry_cost::<T>());
        let mut throttle = Throttle::new(cuda, out.rows() as f64 * out.columns() as f64 * entry);
        for z in runs(out.rows(), width) {
            let zs = tiles.panel(&self.z, z.clone())?;
            for band in runs(out.columns(), height) {
                let xs = tiles.panel(x, first + band.start..first + band.end)?;
                tiles.write(out.part(z.clone(), band.clone()), &zs, &xs)?;
                throttle.queued((z.len() * band.len()) as f64 * entry)?;
            }
        }
        Ok(())
    }

    pub fn block(&self, cuda: &Cuda, x: &DeviceRows) -> Result<Mat<T>> {
        let out = Mat::new(cuda.device, self.z.len(), x.len())?;
        self.write(cuda, out.view(), x, 0).map(|()| out)
    }

    pub fn apply(&self, cuda: &Cuda, x: &DeviceRows, v: &Mat<f64>) -> Result<Mat<f64>> {
        assert_eq!(v.rows(), self.z.len());
        let (tiles, out) = (self.tiles(cuda, x), Mat::zeros(cuda.device, x.len(), v.columns())?);
        let v = Operand::new(cuda, v.view())?;
        if let Some(fused) = self.fused(x) {
            return fused.apply(&tiles, out.view(), &v).map(|()| out);
        }
        let ((width, height), entry) =
            (tiles.limits::<T>().tile_shape(self.z.len(), x.len()), tiles.entry_cost::<T>());
        let mut throttle = Throttle::new(cuda, self.z.len() as f64 * x.len() as f64 * entry);
        for z in runs(self.z.len(), width) {
            let zs = tiles.panel(&self.z, z.clone())?;
            for band in runs(x.len(), height) {
                let tile = tiles.tile(&zs, &tiles.panel(x, band.clone())?)?;
                v.contract(
                    cuda,
                    out.view().some_rows(band.clone()),
                    tile.view().transposed(),
                    z.start,
                )?;
                throttle.queued((z.len() * band.len()) as f64 * entry)?;
            }
        }
        Ok(out)
    }

    /// The rows of Z, for use as X. A precomputed kernel needs their values there, and not just
    /// their numbers.
    fn z_as_queries(&self, cuda: &Cuda) -> Result<DeviceRows<'a>> {
        if self.plan.0.is_some() { Ok(self.z.clone()) } else { cuda.source(self.z.rows.clone()) }
    }

    /// The rows and columns of each tile in the lower triangle, row after row.
    fn triangle(
        &self,
        tiles: &Tiles,
    ) -> impl Iterator<Item = (Range<usize>, Range<usize>)> + use<T> {
        let limits = tiles.limits::<T>();
        let side = round_to_partial_sums(limits.entries.isqrt().min(limits.rows));
        runs(self.z.len(), side)
            .flat_map(move |rows| runs(rows.end, side).map(move |columns| (rows.clone(), columns)))
    }

    pub fn cache_tiles(&mut self, cuda: &Cuda, bytes: usize) -> Result<()> {
        self.cached.clear();
        if self.fused.is_some() || self.plan.0.is_none() {
            return Ok(());
        }
        let (tiles, mut cached, mut left) =
            (self.tiles(cuda, &self.z), Vec::new(), bytes.min(cuda.memory_limit));
        let entry = tiles.entry_cost::<T>();
        let mut throttle = Throttle::new(
            cuda,
            (left / size_of::<T>()).min(self.z.len().pow(2) / 2) as f64 * entry,
        );
        for (rows, columns) in self.triangle(&tiles) {
            let area = rows.len().next_multiple_of(4) * columns.len();
            let Some(rest) = left.checked_sub(area * size_of::<T>()) else { break };
            left = rest;
            cached.push(tiles.between(rows, columns)?);
            throttle.queued(area as f64 * entry)?;
        }
        self.cached = cached;
        Ok(())
    }

    pub fn apply_symmetric(&self, cuda: &Cuda, v: &Mat<f64>) -> Result<Mat<f64>> {
        if self.fused.is_some() {
            return self.apply(cuda, &self.z, v);
        }
        assert_eq!(v.rows(), self.z.len());
        let (out, v) =
            (Mat::zeros(cuda.device, v.rows(), v.columns())?, Operand::new(cuda, v.view())?);
        let x = self.z_as_queries(cuda)?;
        let tiles = self.tiles(cuda, &x);
        let entry = tiles.entry_cost::<T>();
        let mut throttle = Throttle::new(cuda, (self.z.len() as f64).powi(2) / 2.0 * entry);
        for (number, (rows, columns)) in self.triangle(&tiles).enumerate() {
            let fresh = (number >= self.cached.len())
                .then(|| tiles.between(rows.clone(), columns.clone()))
                .transpose()?;
            let tile = fresh.as_ref().unwrap_or_else(|| &self.cached[number]).view();
            v.contract(cuda, out.view().some_rows(columns.clone()), tile.transposed(), rows.start)?;
            if rows != columns {
                v.contract(cuda, out.view().some_rows(rows), tile, columns.start)?;
            }
            throttle.queued((tile.rows() * tile.columns()) as f64 * entry)?;
        }
        Ok(out)
    }
}
