//! K(·, Z): its blocks and its products, fused where that is possible and otherwise by tiles.

use std::ops::Range;
use std::sync::Arc;

use super::contract::Operand;
use super::fused::Fused;
use super::recipe::{Method, Recipe};
use super::source::Source;
use super::tiles::{LARGEST_TILE, Tile, Tiles, whole_sums};
use super::{Cuda, Pace};
use crate::engine::cuda::driver::{Mat, View, runs};
use crate::engine::{Cost, Real, Rows, Shaped};
use crate::error::Result;
use crate::kernel::Formula;

pub struct Operator<'a, T> {
    recipe: Arc<Recipe>,
    fused: Option<Arc<Fused<T>>>,
    pub z: Source<'a>,
    /// The first tiles of the lower triangle of K(Z, Z), row after row.
    kept: Vec<Tile<T>>,
}

impl<'a, T: Real> Operator<'a, T> {
    pub fn cost(cuda: &Cuda, formula: &Formula, z: &Rows) -> Cost {
        // A symmetric product reads each kept entry twice.
        let (n, kept_entry) = (z.len(), 16.0 * size_of::<T>() as f64);
        let held = if formula.is_precomputed() { z.matrix.bytes() } else { Source::bytes(z) };
        let bytes = 4 * n + if held <= cuda.for_rows() { held } else { 0 };
        if let Some(fused) = Fused::<T>::new(formula, z) {
            // It evaluates both triangles.
            return Cost { entry: 2.0 * fused.entry_cost, kept_entry, bytes, keepable_bytes: 0 };
        }
        let computed: f64 =
            formula.atoms().iter().map(|atom| Method::of(atom, z).cost::<T>(atom, z)).sum();
        let side = (cuda.scratch() / 2 / size_of::<T>()).min(LARGEST_TILE).isqrt().min(n);
        let triangle = ((n + 4) as f64 * (n + side) as f64 / 2.0) as usize;
        let keepable_bytes =
            if formula.is_precomputed() { 0 } else { triangle.saturating_mul(size_of::<T>()) };
        Cost { entry: computed + kept_entry, kept_entry, bytes, keepable_bytes }
    }

    pub fn new(cuda: &Cuda, formula: &Formula, z: Rows<'a>) -> Result<Self> {
        let (recipe, fused) =
            (Arc::new(Recipe::new::<T>(cuda, formula, &z)?), Fused::new(formula, &z).map(Arc::new));
        Self::with(cuda, recipe, fused, z)
    }

    /// The same kernel on other rows of the same kind.
    pub fn on(&self, cuda: &Cuda, z: Rows<'a>) -> Result<Self> {
        Self::with(cuda, self.recipe.clone(), self.fused.clone(), z)
    }

    fn with(
        cuda: &Cuda,
        recipe: Arc<Recipe>,
        fused: Option<Arc<Fused<T>>>,
        z: Rows<'a>,
    ) -> Result<Self> {
        let z = if recipe.0.is_some() { cuda.source(z)? } else { Source::numbers(cuda, z)? };
        Ok(Self { recipe, fused, z, kept: Vec::new() })
    }

    pub fn tiles<'t>(&'t self, cuda: &'t Cuda, x: &'t Source) -> Tiles<'t> {
        Tiles { cuda, recipe: &self.recipe, z: &self.z, x }
    }

    /// The fused product, if it serves these rows.
    pub fn fused(&self, x: &Source) -> Option<&Fused<T>> {
        self.fused.as_deref().filter(|fused| fused.takes(x))
    }

    /// Writes K(Z, X) for the rows of X from `first` on, and as many leading rows of Z as `out` has.
    pub fn write(&self, cuda: &Cuda, out: View<T>, x: &Source, first: usize) -> Result<()> {
        let tiles = self.tiles(cuda, x);
        let ((width, height), entry) =
            (tiles.room::<T>().cut(out.rows(), out.columns()), tiles.entry_cost::<T>());
        let mut pace = Pace::new(cuda, out.rows() as f64 * out.columns() as f64 * entry);
        for z in runs(out.rows(), width) {
            let zs = tiles.panel(&self.z, z.clone())?;
            for band in runs(out.columns(), height) {
                let xs = tiles.panel(x, first + band.start..first + band.end)?;
                tiles.write(out.part(z.clone(), band.clone()), &zs, &xs)?;
                pace.queued((z.len() * band.len()) as f64 * entry)?;
            }
        }
        Ok(())
    }

    pub fn block(&self, cuda: &Cuda, x: &Source) -> Result<Mat<T>> {
        let out = Mat::new(cuda.card, self.z.len(), x.len())?;
        self.write(cuda, out.view(), x, 0).map(|()| out)
    }

    pub fn apply(&self, cuda: &Cuda, x: &Source, v: &Mat<f64>) -> Result<Mat<f64>> {
        assert_eq!(v.rows(), self.z.len());
        let (tiles, out) = (self.tiles(cuda, x), Mat::zeros(cuda.card, x.len(), v.columns())?);
        let v = Operand::new(cuda, v.view())?;
        if let Some(fused) = self.fused(x) {
            return fused.apply(&tiles, out.view(), &v).map(|()| out);
        }
        let ((width, height), entry) =
            (tiles.room::<T>().cut(self.z.len(), x.len()), tiles.entry_cost::<T>());
        let mut pace = Pace::new(cuda, self.z.len() as f64 * x.len() as f64 * entry);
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
                pace.queued((z.len() * band.len()) as f64 * entry)?;
            }
        }
        Ok(out)
    }

    /// Z in the part of X. A precomputed kernel needs its values there, and not just its numbers.
    fn mirror(&self, cuda: &Cuda) -> Result<Source<'a>> {
        if self.recipe.0.is_some() { Ok(self.z.clone()) } else { cuda.source(self.z.rows.clone()) }
    }

    /// The rows and columns of each tile in the lower triangle, row after row.
    fn triangle(
        &self,
        tiles: &Tiles,
    ) -> impl Iterator<Item = (Range<usize>, Range<usize>)> + use<T> {
        let room = tiles.room::<T>();
        let side = whole_sums(room.entries.isqrt().min(room.rows));
        runs(self.z.len(), side)
            .flat_map(move |rows| runs(rows.end, side).map(move |columns| (rows.clone(), columns)))
    }

    pub fn keep(&mut self, cuda: &Cuda, bytes: usize) -> Result<()> {
        self.kept.clear();
        if self.fused.is_some() || self.recipe.0.is_none() {
            return Ok(());
        }
        let (tiles, mut kept, mut left) =
            (self.tiles(cuda, &self.z), Vec::new(), bytes.min(cuda.room));
        let entry = tiles.entry_cost::<T>();
        let mut pace =
            Pace::new(cuda, (left / size_of::<T>()).min(self.z.len().pow(2) / 2) as f64 * entry);
        for (rows, columns) in self.triangle(&tiles) {
            let area = rows.len().next_multiple_of(4) * columns.len();
            let Some(rest) = left.checked_sub(area * size_of::<T>()) else { break };
            left = rest;
            kept.push(tiles.between(rows, columns)?);
            pace.queued(area as f64 * entry)?;
        }
        self.kept = kept;
        Ok(())
    }

    pub fn apply_symmetric(&self, cuda: &Cuda, v: &Mat<f64>) -> Result<Mat<f64>> {
        if self.fused.is_some() {
            return self.apply(cuda, &self.z, v);
        }
        assert_eq!(v.rows(), self.z.len());
        let (out, v) =
            (Mat::zeros(cuda.card, v.rows(), v.columns())?, Operand::new(cuda, v.view())?);
        let x = self.mirror(cuda)?;
        let tiles = self.tiles(cuda, &x);
        let entry = tiles.entry_cost::<T>();
        let mut pace = Pace::new(cuda, (self.z.len() as f64).powi(2) / 2.0 * entry);
        for (number, (rows, columns)) in self.triangle(&tiles).enumerate() {
            let fresh = (number >= self.kept.len())
                .then(|| tiles.between(rows.clone(), columns.clone()))
                .transpose()?;
            let tile = fresh.as_ref().unwrap_or_else(|| &self.kept[number]).view();
            v.contract(cuda, out.view().some_rows(columns.clone()), tile.transposed(), rows.start)?;
            if rows != columns {
                v.contract(cuda, out.view().some_rows(rows), tile, columns.start)?;
            }
            pace.queued((tile.rows() * tile.columns()) as f64 * entry)?;
        }
        Ok(out)
    }
}
