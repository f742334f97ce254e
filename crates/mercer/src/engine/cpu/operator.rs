//! K(·, Z): computes its tiles, and caches some of them.

use std::sync::Arc;

use super::Cpu;
use super::algebra::{MEMORY_COST, precision_cost};
use super::buffer::Buffer;
use super::dense::Dense;
use super::fast::SymmetricPlan;
use super::tile::{TILE, TileSource};
use crate::engine::{Cost, Real, Rows};
use crate::error::Result;
use crate::kernel::Formula;

const AREA: usize = TILE * TILE;
/// The tiles that are filled together.
const RUN: usize = 6;
/// A matrix of up to this many bytes stays in the CPU's cache. Reading it is then faster than
/// computing even cheap tiles.
const SMALL_MATRIX_BYTES: usize = 16 << 20;

pub struct Operator<'a, T> {
    pub source: TileSource<'a, T>,
    pub cost: Cost,
    /// The first tiles of the lower triangle of K(Z, Z), row after row.
    cached: Buffer<T>,
    /// What multiplies by K(Z, Z) in place of the tiles, if anything.
    pub plan: Option<SymmetricPlan>,
}

impl<'a, T: Real> Operator<'a, T> {
    pub fn cost(formula: &Formula, z: &Rows) -> Cost {
        let (entry, cached_entry) =
            (TileSource::<T>::entry_cost(formula, z), MEMORY_COST * precision_cost::<T>());
        // A tile must be written once, in fresh pages, before reading it saves anything.
        let saves_time = !formula.is_precomputed() && entry > 4.0 * cached_entry;
        let tiles = if saves_time { triangle(z.len().div_ceil(TILE)) } else { 0 };
        Cost {
            entry,
            cached_entry,
            bytes: TileSource::<T>::bytes(formula, z),
            cacheable_bytes: tiles.saturating_mul(AREA * size_of::<T>()),
        }
    }

    pub fn new(cpu: &Cpu, formula: &Formula, z: Rows<'a>) -> Result<Self> {
        let cost = Self::cost(formula, &z);
        Ok(Self {
            source: TileSource::new(cpu, formula, z)?,
            cost,
            cached: Buffer::scratch(0),
            plan: None,
        })
    }

    pub fn cache_tiles(&mut self, cpu: &Cpu, bytes: usize) -> Result<()> {
        let all = triangle(self.source.tiles()).saturating_mul(AREA * size_of::<T>());
        let worthwhile = if all <= SMALL_MATRIX_BYTES { all } else { self.cost.cacheable_bytes };
        let tiles = bytes.min(worthwhile) / (AREA * size_of::<T>());
        let mut cached = Buffer::zeroed(tiles * AREA)?;
        let (source, z) = (&self.source, self.source.rows());
        // A task is a run of tiles in one row, which share the loading of each band.
        let (mut work, mut rest) = (Vec::new(), &mut cached[..]);
        for (i, first) in
            (0..source.tiles()).flat_map(|i| (0..=i).step_by(RUN).map(move |first| (i, first)))
        {
            let run;
            (run, rest) = rest.split_at_mut(rest.len().min(RUN.min(i + 1 - first) * AREA));
            if run.is_empty() {
                break;
            }
            work.push((i, first, run));
        }
        cpu.workers.run((tiles * AREA) as f64 * self.cost.entry, |scope| {
            scope.for_each(
                work.into_iter(),
                || source.band(source.height()),
                |band, (i, first, run)| {
                    for (rows, top) in source.bands_of(i).zip((0..).step_by(source.height() * TILE))
                    {
                        source.load(band, z, rows);
                        for (tile, j) in run.chunks_exact_mut(AREA).zip(first..) {
                            source.evaluate_into(band, z, j, &mut tile[top..]);
                        }
                    }
                },
            );
        })?;
        self.cached = cached;
        Ok(())
    }

    /// The tile in row i and column j ≤ i of K(Z, Z), if it is kept.
    pub fn cached(&self, i: usize, j: usize) -> Option<&[T]> {
        let start = (triangle(i) + j) * AREA;
        self.cached.get(start..start + AREA)
    }

    pub fn block(&self, cpu: &Cpu, x: &Rows) -> Result<Dense<T>> {
        let (source, length) = (&self.source, self.source.rows().len());
        let mut out = Dense::zeros(length, x.len())?;
        let height = source.height_for(x.len(), cpu.workers.threads());
        let work = out.values_mut().chunks_mut((height * length).max(1)).enumerate();
        cpu.workers.run((length * x.len()) as f64 * (self.cost.entry + MEMORY_COST), |scope| {
            scope.for_each(
                work,
                || source.band(height),
                |band, (index, out)| {
                    source.load(band, x, index * height..x.len().min((index + 1) * height));
                    for tile in (0..source.tiles()).take_while(|_| !scope.is_cancelled()) {
                        let span = source.span(tile);
                        let values = source.evaluate(band, x, tile).chunks_exact(TILE);
                        for (column, values) in out.chunks_exact_mut(length).zip(values) {
                            column[span.clone()].copy_from_slice(&values[..span.len()]);
                        }
                    }
                },
            );
        })?;
        Ok(out)
    }

    /// The columns of a [`block`](Self::block), each in its own allocation. X has few rows, so the
    /// threads share out Z, and each part of Z is read from memory only once.
    pub fn columns(&self, cpu: &Cpu, x: &Rows) -> Result<Vec<Arc<[T]>>> {
        let (source, length) = (&self.source, self.source.rows().len());
        let blank = |_| std::iter::repeat_n(T::default(), length).collect::<Arc<[T]>>();
        let mut columns = Vec::from_iter((0..x.len()).map(blank));
        let (height, run) =
            (source.height_for(x.len(), 1), source.tiles().div_ceil(cpu.workers.threads()).max(1));
        // A task is a band of X against a run of tiles.
        let mut work = Vec::new();
        for (band, columns) in columns.chunks_mut(height).enumerate() {
            let own = columns.iter_mut().filter_map(Arc::get_mut);
            let mut runs = Vec::from_iter(own.map(|column| column.chunks_mut(run * TILE)));
            for first in (0..source.tiles()).step_by(run) {
                work.push((
                    band * height,
                    first,
                    Vec::from_iter(runs.iter_mut().flat_map(Iterator::next)),
                ));
            }
        }
        cpu.workers.run((length * x.len()) as f64 * (self.cost.entry + MEMORY_COST), |scope| {
            scope.for_each(
                work.into_iter(),
                || source.band(height),
                |band, (top, first, mut out)| {
                    source.load(band, x, top..top + out.len());
                    let tiles = first..source.tiles().min(first + run);
                    for tile in tiles.take_while(|_| !scope.is_cancelled()) {
                        let (start, width) = ((tile - first) * TILE, source.span(tile).len());
                        let values = source.evaluate(band, x, tile).chunks_exact(TILE);
                        for (column, values) in out.iter_mut().zip(values) {
                            column[start..start + width].copy_from_slice(&values[..width]);
                        }
                    }
                },
            );
        })?;
        Ok(columns)
    }
}

pub fn triangle(side: usize) -> usize {
    side * (side + 1) / 2
}
