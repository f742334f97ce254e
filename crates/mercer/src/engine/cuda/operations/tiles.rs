//! Tiles of K(Z, X) in the GPU's memory, for any kernel and any rows.
//!
//! Float32 products run on tensor cores, which multiply float16 and add by truncation. A row is
//! scaled to length 2¹¹ and split into its whole part h and its fraction r, so that ⟨x, z⟩ = ⟨hₓ,
//! h_z⟩ + ⟨hₓ, r_z⟩ + ⟨rₓ, z⟩. By Cauchy and Schwarz every partial sum of the first term is a whole
//! number below 2²⁴, so that term is exact in any order. The other two are small, and need only
//! float16's digits. The cosine is then right to a few float32 roundings, or to 4√d if most entries
//! are equal and so round alike.

use std::ops::Range;

use super::Cuda;
use super::plan::{KernelPlan, Leaf, Method, RowTransform};
use super::rows::{DeviceRows, Run};
use super::shared::{DIRECT_SIDE, DIRECT_THREADS, SPLIT_NORM};
use crate::data::Precision;
use crate::engine::cuda::driver::{Grid, Mat, View};
use crate::engine::{Real, Shaped};
use crate::error::Result;
use crate::kernel::{Statistic, Tree};

/// Entries beyond this many in a tile gain nothing.
pub const MAX_TILE_ENTRIES: usize = 1 << 26;
/// The rows of Z whose terms are summed in `T`. A long list is cut at multiples of it.
pub const PARTIAL_SUM_LENGTH: usize = 256;
/// The most rows in a panel, so that no grid exceeds CUDA's limit.
const MAX_PANEL_ROWS: usize = 1 << 21;
/// The features of a split row are padded to a multiple of this, which aligns them for tensor
/// cores.
const ALIGNMENT: usize = 16;

/// A run of rows, laid out for each leaf.
pub struct Panel<T> {
    run: Run,
    layouts: Vec<Layout<T>>,
}

/// Each matrix has a column for each row.
enum Layout<T> {
    Direct(Mat<T>),
    /// The rows' norms, and their directions.
    Product(Mat<f64>, Mat<T>),
    Split(Mat<f64>, Mat<u16>),
    /// The norms, if the statistic is the cosine.
    Merge(Option<Mat<f64>>),
}

/// The most rows that a panel and the most entries that a tile may have.
#[derive(Clone, Copy)]
pub struct TileLimits {
    pub rows: usize,
    pub entries: usize,
}

impl TileLimits {
    /// For rows of `row_bytes` from these sources, and as many tiles at a time as there are
    /// `levels`.
    pub fn new<T>(cuda: &Cuda, sources: [&DeviceRows; 2], row_bytes: usize, levels: usize) -> Self {
        let streamed = sources.iter().map(|source| source.streamed_bytes()).max().unwrap_or(0);
        let rows = (cuda.scratch() / 4 / (row_bytes + streamed + 1)).clamp(1, MAX_PANEL_ROWS);
        Self {
            rows,
            entries: (cuda.scratch() / 2 / (levels * size_of::<T>())).min(MAX_TILE_ENTRIES),
        }
    }

    /// How many rows of Z and of X to take at a time, from lists of these lengths.
    pub fn tile_shape(self, z: usize, x: usize) -> (usize, usize) {
        let width = self.entries.isqrt().max(self.entries / x.clamp(1, self.rows)).min(self.rows);
        let width = if z <= width { z.max(1) } else { round_to_partial_sums(width) };
        (width, self.height_for(width))
    }

    /// How many rows of X go with this many of Z.
    pub fn height_for(self, width: usize) -> usize {
        (self.entries / width.max(1)).clamp(1, self.rows)
    }
}

/// The greatest multiple of [`PARTIAL_SUM_LENGTH`] up to a length, unless it is shorter than one.
pub fn round_to_partial_sums(length: usize) -> usize {
    if length < PARTIAL_SUM_LENGTH {
        length.max(1)
    } else {
        length / PARTIAL_SUM_LENGTH * PARTIAL_SUM_LENGTH
    }
}

impl Cuda {
    /// The rows after the transform, as columns.
    pub(super) fn pack<T: Real>(
        &self,
        run: &Run,
        transform: RowTransform,
        features: usize,
    ) -> Result<Mat<T>> {
        let out = Mat::new(self.device, features, run.len)?;
        self.device
            .run::<T>("pack", Grid::over(&out), &[&out.view(), &run.table, &transform])
            .map(|()| out)
    }

    fn lay_out<T: Real>(&self, leaf: &Leaf, method: Method, run: &Run) -> Result<Layout<T>> {
        let (device, transform) = (self.device, leaf.transform(method));
        let measure = || {
            let norms = Mat::<f64>::new(device, run.len, 1)?;
            device
                .run::<T>(
                    "row_norms",
                    Grid::of_warps(run.len),
                    &[&norms.view(), &run.table, &transform],
                )
                .map(|()| norms)
        };
        Ok(match (method, T::PRECISION) {
            (Method::Direct, _) => Layout::Direct(self.pack(run, transform, leaf.features)?),
            (Method::Merge, _) => {
                Layout::Merge(leaf.atom.statistic.normalizes_rows().then(measure).transpose()?)
            }
            (Method::Product, Precision::Double) => {
                let (norms, out) = (measure()?, Mat::<T>::new(device, leaf.features, run.len)?);
                device.run::<T>(
                    "directions",
                    Grid::over(&out),
                    &[&out.view(), &run.table, &transform, &norms.view().address],
                )?;
                Layout::Product(norms, out)
            }
            (Method::Product, Precision::Single) => {
                let padded = leaf.features.next_multiple_of(ALIGNMENT);
                let (norms, out) = (measure()?, Mat::<u16>::new(device, 3 * padded, run.len)?);
                let first = out.view().some_rows(0..padded);
                device.run::<T>(
                    "directions",
                    Grid::over(&first),
                    &[&first, &run.table, &transform, &norms.view().address],
                )?;
                Layout::Split(norms, out)
            }
        })
    }
}

/// The tiles of K(Z, X) for one plan.
#[derive(Clone, Copy)]
pub struct Tiles<'t> {
    pub cuda: &'t Cuda,
    pub plan: &'t KernelPlan,
    pub z: &'t DeviceRows<'t>,
    pub x: &'t DeviceRows<'t>,
}

impl Tiles<'_> {
    /// Sparse queries may be wider than Z, and only merging counts their other columns.
    fn method(&self, leaf: &Leaf) -> Method {
        if self.x.rows.features() > leaf.features { Method::Merge } else { leaf.method }
    }

    pub fn limits<T: Real>(&self) -> TileLimits {
        let bytes = |leaf: &&Leaf| match self.method(leaf) {
            Method::Merge => 8,
            Method::Direct | Method::Product => {
                8 + leaf.features.next_multiple_of(ALIGNMENT) * size_of::<T>().max(6)
            }
        };
        let levels = 1 + self.plan.0.as_ref().map_or(0, Tree::depth);
        TileLimits::new::<T>(
            self.cuda,
            [self.z, self.x],
            self.plan.leaves().iter().map(bytes).sum(),
            levels,
        )
    }

    /// The multiply-adds that one entry takes.
    pub fn entry_cost<T: Real>(&self) -> f64 {
        let cost = |leaf: &&Leaf| self.method(leaf).cost::<T>(&leaf.atom, &self.z.rows);
        self.plan.leaves().iter().map(cost).sum::<f64>() + 8.0 * size_of::<T>() as f64
    }

    /// Some rows of either source.
    pub fn panel<T: Real>(&self, source: &DeviceRows, rows: Range<usize>) -> Result<Panel<T>> {
        let run = source.run(self.cuda, rows)?;
        let lay_out = |leaf| self.cuda.lay_out(leaf, self.method(leaf), &run);
        let layouts = self.plan.leaves().into_iter().map(lay_out).collect::<Result<_>>()?;
        Ok(Panel { run, layouts })
    }

    pub fn tile<T: Real>(&self, z: &Panel<T>, x: &Panel<T>) -> Result<Tile<T>> {
        let tile = Tile::new(self.cuda, z.run.len, x.run.len)?;
        self.write(tile.view(), z, x).map(|()| tile)
    }

    /// The tile of these rows of Z and of X.
    pub fn between<T: Real>(&self, z: Range<usize>, x: Range<usize>) -> Result<Tile<T>> {
        self.tile(&self.panel(self.z, z)?, &self.panel(self.x, x)?)
    }

    pub fn write<T: Real>(&self, out: View<T>, z: &Panel<T>, x: &Panel<T>) -> Result<()> {
        assert_eq!(out.shape(), (z.run.len, x.run.len));
        match &self.plan.0 {
            Some(tree) => self.evaluate(tree, out, z, x),
            None => self.cuda.device.run::<T>(
                "look_up",
                Grid::over(&out),
                &[&out, &z.run.table, &x.run.table],
            ),
        }
    }

    fn evaluate<T: Real>(
        &self,
        tree: &Tree<Leaf>,
        out: View<T>,
        z: &Panel<T>,
        x: &Panel<T>,
    ) -> Result<()> {
        let (device, grid) = (self.cuda.device, Grid::over(&out));
        match tree {
            Tree::Leaf(leaf) => self.leaf(leaf, out, z, x),
            Tree::Scaled(scale, inner) => {
                self.evaluate(inner, out, z, x)?;
                device.run::<T>("scale_all", grid, &[&out, scale])
            }
            Tree::Sum(parts) | Tree::Product(parts) => {
                self.evaluate(&parts[0], out, z, x)?;
                let other = Tile::new(self.cuda, out.rows(), out.columns())?;
                let join = if matches!(tree, Tree::Sum(_)) { "add_tile" } else { "multiply_tile" };
                parts[1..].iter().try_for_each(|part| {
                    self.evaluate(part, other.view(), z, x)?;
                    device.run::<T>(join, grid, &[&out, &other.view()])
                })
            }
        }
    }

    fn leaf<T: Real>(&self, leaf: &Leaf, out: View<T>, z: &Panel<T>, x: &Panel<T>) -> Result<()> {
        let (device, parameters, grid) = (self.cuda.device, leaf.parameters(), Grid::over(&out));
        let over_pairs = |name, norms: [Option<&Mat<f64>>; 2]| {
            let [a, b] = norms.map(|norms| View::of(norms).address);
            device.run::<T>(name, grid, &[&out, &parameters, &z.run.table, &x.run.table, &a, &b])
        };
        let norms = match (&z.layouts[leaf.place], &x.layouts[leaf.place]) {
            (Layout::Direct(zs), Layout::Direct(xs)) => {
                let grid = Grid(
                    out.rows().div_ceil(DIRECT_SIDE),
                    out.columns().div_ceil(DIRECT_SIDE),
                    DIRECT_THREADS * DIRECT_THREADS,
                );
                device.run::<T>(
                    "direct_sums",
                    grid,
                    &[&out, &parameters, &zs.view(), &xs.view()],
                )?;
                [None, None]
            }
            (Layout::Merge(a), Layout::Merge(b)) => {
                over_pairs("merge", [a.as_ref(), b.as_ref()])?;
                [None, None]
            }
            (Layout::Product(a, zs), Layout::Product(b, xs)) => {
                device.multiply(out, (1.0, 0.0), zs.view().transposed(), xs.view())?;
                [Some(a), Some(b)]
            }
            (Layout::Split(a, zs), Layout::Split(b, xs)) => {
                // Each column holds the row, then r, then h. The exact term has its own product, so
                // that truncation cannot affect it.
                let (zs, xs, run, unit) =
                    (zs.view(), xs.view(), zs.rows() / 3, (SPLIT_NORM * SPLIT_NORM).recip());
                device.multiply(
                    out,
                    (unit, 0.0),
                    zs.some_rows(0..2 * run).transposed(),
                    xs.some_rows(run..3 * run),
                )?;
                let whole = 2 * run..3 * run;
                device.multiply(
                    out,
                    (unit, 1.0),
                    zs.some_rows(whole.clone()).transposed(),
                    xs.some_rows(whole),
                )?;
                [Some(a), Some(b)]
            }
            _ => unreachable!("both panels come from the same tiles"),
        };
        // A matrix product leaves cosines in the tile, and the other methods leave the statistic.
        let has_statistic = norms[0].is_none() || leaf.atom.statistic == Statistic::Cosine;
        if has_statistic && leaf.has_identity_profile() {
            return Ok(());
        }
        over_pairs("finish", norms)
    }
}

/// A matrix whose columns begin at addresses that suit tensor cores.
pub struct Tile<T> {
    padded: Mat<T>,
    rows: usize,
}

impl<T: Real> Tile<T> {
    pub fn new(cuda: &Cuda, rows: usize, columns: usize) -> Result<Self> {
        Ok(Self { padded: Mat::new(cuda.device, rows.next_multiple_of(4), columns)?, rows })
    }

    pub fn view(&self) -> View<'_, T> {
        self.padded.view().some_rows(0..self.rows)
    }
}
