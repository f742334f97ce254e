//! K·V, computed tile by tile without storing K.

use std::sync::Mutex;

use super::Cpu;
use super::algebra::precision_cost;
use super::buffer::Buffer;
use super::contract::{gather, scatter};
use super::dense::Dense;
use super::operator::{Operator, triangle};
use super::prefetch::Prefetcher;
use super::tile::{Band, TILE};
use super::workers::{JobScope, lock};
use crate::engine::{Real, Rows, Shaped};
use crate::error::Result;

/// The number of rows of a cached tile that are used for both products while they are in the CPU's
/// cache.
pub const CACHED_BAND: usize = 24;

/// V in the tiles' precision and order: by tile, then by column, with zeros after the last row.
pub struct Operand<T> {
    values: Buffer<T>,
    /// The power of two that each column was divided by, to bring it into `T`'s range.
    scales: Vec<f64>,
}

impl<T: Real> Operand<T> {
    pub fn new(v: &Dense<f64>) -> Result<Self> {
        let mut values = Buffer::zeroed(v.rows().next_multiple_of(TILE) * v.columns())?;
        let mut scales = Vec::with_capacity(v.columns());
        for j in 0..v.columns() {
            let scale = column_scale(v.column(j));
            for (tile, run) in v.column(j).chunks(TILE).enumerate() {
                let slots = &mut values[(tile * v.columns() + j) * TILE..];
                slots
                    .iter_mut()
                    .zip(run)
                    .for_each(|(slot, value)| *slot = T::nearest(value * scale.recip()));
            }
            scales.push(scale);
        }
        Ok(Self { values, scales })
    }

    fn columns(&self) -> usize {
        self.scales.len()
    }

    pub fn scale(&self, column: usize) -> f64 {
        self.scales[column]
    }

    pub fn tile(&self, tile: usize) -> &[[T; TILE]] {
        &self.values.as_chunks().0[tile * self.columns()..][..self.columns()]
    }

    /// The product, from its row-major sums.
    pub fn finish(&self, sums: &[f64], rows: usize) -> Result<Dense<f64>> {
        Dense::from_fn(rows, self.columns(), |i, j| sums[i * self.columns() + j] * self.scales[j])
    }
}

/// The power of two that is nearest below the largest magnitude, or 1 if that is 0.
pub fn column_scale(column: &[f64]) -> f64 {
    let largest =
        column.iter().fold(0.0, |top, value| if value.abs() > top { value.abs() } else { top });
    if largest.is_normal() { largest.log2().floor().min(1022.0).exp2() } else { 1.0 }
}

/// K(X, Z)·V. Each band of X meets the tiles in order, so a row's sums do not depend on its batch.
pub fn rectangular<T: Real>(
    cpu: &Cpu,
    k: &Operator<T>,
    x: &Rows,
    v: &Dense<f64>,
) -> Result<Dense<f64>> {
    let source = &k.source;
    assert_eq!(v.rows(), source.rows().len());
    let operand = Operand::<T>::new(v)?;
    let mut sums = vec![0.0; x.len() * v.columns()];
    let height = source.height_for(x.len(), cpu.workers.threads());
    let work = sums.chunks_mut((height * v.columns()).max(1)).enumerate();
    let cost =
        (x.len() * v.rows()) as f64 * (k.cost.entry + v.columns() as f64 * precision_cost::<T>());
    cpu.workers.run(cost, |scope| {
        scope.for_each(
            work,
            || source.band(height),
            |band, (index, sums)| {
                source.load(band, x, index * height..x.len().min((index + 1) * height));
                for tile in (0..source.tiles()).take_while(|_| !scope.is_cancelled()) {
                    let values = source.evaluate(band, x, tile).as_chunks().0;
                    let idle = &mut Prefetcher::over(&values[..0], 1);
                    gather(
                        cpu.level,
                        values,
                        source.span(tile).len(),
                        operand.tile(tile),
                        sums,
                        idle,
                    );
                }
            },
        );
    })?;
    operand.finish(&sums, x.len())
}

/// K(Z, Z)·V from the lower triangle of tiles.
pub fn symmetric<T: Real>(cpu: &Cpu, k: &Operator<T>, v: &Dense<f64>) -> Result<Dense<f64>> {
    assert_eq!(v.rows(), k.source.rows().len());
    let operand = Operand::<T>::new(v)?;
    let mut sums = vec![0.0; operand.values.len()];
    if !sums.is_empty() {
        let cost = (v.rows() * v.rows()) as f64
            * (k.cost.entry / 2.0 + v.columns() as f64 * precision_cost::<T>());
        cpu.workers.run(cost, |scope| {
            scope.set_total(triangle(k.source.tiles()));
            let sweep = Sweep { cpu, scope, k, operand: &operand, idle: Mutex::new(Vec::new()) };
            sweep.triangle(Part { first: 0, tiles: k.source.tiles(), sums: &mut sums });
        })?;
    }
    operand.finish(&sums, v.rows())
}

/// Tile (i, j) adds to the sums of both its rows and its columns. Halving the triangle again and
/// again finds tiles that share neither, which run in parallel, and fixes the order in which each
/// sum gets its terms: no locks, no copies of the output, and the same bits every time.
struct Sweep<'a, T> {
    cpu: &'a Cpu,
    scope: &'a JobScope<'a>,
    k: &'a Operator<'a, T>,
    operand: &'a Operand<T>,
    /// Scratch that no thread is using: a band, and the column sums of one tile.
    idle: Mutex<Vec<(Band<T>, Buffer<T>)>>,
}

/// A run of tiles along one side, and the sums of their rows.
struct Part<'a> {
    first: usize,
    tiles: usize,
    sums: &'a mut [f64],
}

impl Part<'_> {
    fn halves(&mut self) -> (Part<'_>, Part<'_>) {
        let half = self.tiles / 2;
        let (low, high) = self.sums.split_at_mut(self.sums.len() / self.tiles * half);
        (
            Part { first: self.first, tiles: half, sums: low },
            Part { first: self.first + half, tiles: self.tiles - half, sums: high },
        )
    }
}

impl<T: Real> Sweep<'_, T> {
    fn triangle(&self, mut part: Part) {
        if part.tiles == 1 {
            return self.tile(part.first, part.sums, None);
        }
        let (low, high) = part.halves();
        self.scope.join(|| self.triangle(low), || self.triangle(high));
        let (mut low, mut high) = part.halves();
        self.rectangle(&mut high, &mut low);
    }

    fn rectangle(&self, rows: &mut Part, columns: &mut Part) {
        match (rows.tiles, columns.tiles) {
            _ if self.scope.is_cancelled() => {}
            (0, _) | (_, 0) => {}
            (1, 1) => self.tile(rows.first, rows.sums, Some(columns)),
            _ => {
                let ((mut top, mut bottom), (mut left, mut right)) =
                    (rows.halves(), columns.halves());
                self.scope.join(
                    || self.rectangle(&mut top, &mut left),
                    || self.rectangle(&mut bottom, &mut right),
                );
                self.scope.join(
                    || self.rectangle(&mut top, &mut right),
                    || self.rectangle(&mut bottom, &mut left),
                );
            }
        }
    }

    /// The tile in row i: against the given column, or on the diagonal.
    fn tile(&self, i: usize, row_sums: &mut [f64], column: Option<&mut Part>) {
        let (source, level, targets) = (&self.k.source, self.cpu.level, self.operand.columns());
        let j = column.as_ref().map_or(i, |column| column.first);
        let (rows, width) = (source.span(i), source.span(j).len());
        let idle = lock(&self.idle).pop();
        let (mut band, mut partial) =
            idle.unwrap_or_else(|| (source.band(source.height()), Buffer::scratch(targets * TILE)));

        let cached = self.k.cached(i, j);
        let height = if cached.is_some() { CACHED_BAND } else { source.height() };
        for top in (0..rows.len()).step_by(height) {
            let count = height.min(rows.len() - top);
            let values = match cached {
                Some(tile) => &tile[top * TILE..],
                None => {
                    source.load(
                        &mut band,
                        source.rows(),
                        rows.start + top..rows.start + top + count,
                    );
                    source.evaluate(&mut band, source.rows(), j)
                }
            };
            let next = cached.map_or(&values[..0], |tile| &tile[(top + count) * TILE..]);
            let (values, prefetcher) =
                (values.as_chunks().0, &mut Prefetcher::over(next, 2 * targets));
            gather(
                level,
                values,
                width,
                self.operand.tile(j),
                &mut row_sums[top * targets..][..count * targets],
                prefetcher,
            );
            if column.is_some() {
                scatter(
                    level,
                    &values[..count],
                    width,
                    self.operand.tile(i),
                    top,
                    partial.as_chunks_mut().0,
                    prefetcher,
                );
            }
        }
        if let Some(column) = column {
            let by_target = partial.as_chunks::<TILE>().0;
            for (row, sums) in (0..TILE).zip(column.sums.chunks_exact_mut(targets)) {
                sums.iter_mut().zip(by_target).for_each(|(sum, values)| *sum += values[row].wide());
            }
            partial.fill(T::default());
        }
        lock(&self.idle).push((band, partial));
        self.scope.advance();
    }
}
