//! A tall K(X, Z), read a strip at a time. A strip is a few whole rows, tile after tile.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use super::Cpu;
use super::algebra::{MEMORY_COST, precision_cost};
use super::buffer::Buffer;
use super::operator::Operator;
use super::tile::{Band, TILE, TileSource};
use super::workers::lock;
use crate::engine::{Real, Rows};
use crate::error::Result;

pub struct Tall<'a, T> {
    k: Operator<'a, T>,
    x: Rows<'a>,
    /// The first strips.
    cached: Buffer<T>,
    /// How many more values there is memory for.
    capacity: usize,
    sample: Mutex<Sample<T>>,
}

/// A contiguous copy of the strips of rows that are read many times, so that they can be
/// prefetched.
pub struct Sample<T> {
    subset: Vec<usize>,
    values: Buffer<T>,
}

/// The strips of some rows of X, against the first tiles of Z.
pub struct Strips<'s, T> {
    tall: &'s Tall<'s, T>,
    subset: Option<&'s [usize]>,
    x: Rows<'s>,
    /// The strips that are already computed.
    ready: &'s [T],
    pub tiles: usize,
    pub height: usize,
}

/// One thread's space for a strip that must be computed.
pub struct Scratch<T> {
    band: Band<T>,
    strip: Buffer<T>,
}

impl<'a, T: Real> Tall<'a, T> {
    pub fn new(cpu: &Cpu, k: Operator<'a, T>, x: Rows<'a>, bytes: usize) -> Result<Self> {
        let capacity = if k.cost.cacheable_bytes > 0 { bytes / size_of::<T>() } else { 0 };
        let sample = Mutex::new(Sample { subset: Vec::new(), values: Buffer::scratch(0) });
        let tall = Self { k, x, cached: Buffer::scratch(0), capacity, sample };
        let all = tall.strips(None, usize::MAX);
        let mut cached = Buffer::zeroed(all.values().min(capacity / all.area() * all.area()))?;
        all.write(cpu, tall.k.cost.entry, &mut cached)?;
        Ok(Self { capacity: capacity - cached.len(), cached, ..tall })
    }

    /// The strips of the rows of X in `subset`, against at least the `leading` rows of Z.
    pub fn strips<'s>(&'s self, subset: Option<&'s [usize]>, leading: usize) -> Strips<'s, T> {
        let source = &self.k.source;
        let tiles = source.tiles().min(leading.div_ceil(TILE));
        Strips {
            tall: self,
            subset,
            x: subset.map_or_else(|| self.x.clone(), |rows| self.x.select(rows.iter().copied())),
            ready: if subset.is_none() && tiles == source.tiles() { &self.cached } else { &[] },
            tiles,
            height: source.height(),
        }
    }

    /// A contiguous copy of these rows' strips, if there is memory for it.
    pub fn sample(&self, cpu: &Cpu, subset: &[usize]) -> Result<Option<MutexGuard<'_, Sample<T>>>> {
        let (strips, mut sample) = (self.strips(Some(subset), usize::MAX), lock(&self.sample));
        if strips.values() > self.capacity.min(self.cached.len()) {
            return Ok(None);
        }
        if sample.subset != subset {
            // The buffer is allocated once, at full size: untouched pages cost nothing, and
            // touching a page for the first time is slow.
            if sample.values.is_empty() {
                sample.values = Buffer::zeroed(self.capacity.min(self.cached.len()))?;
            }
            sample.subset.clear();
            strips.write(cpu, MEMORY_COST, &mut sample.values[..strips.values()])?;
            sample.subset.extend(subset);
        }
        Ok(Some(sample))
    }
}

impl<'s, T: Real> Strips<'s, T> {
    /// The same strips, read from their [`Tall::sample`].
    pub fn gathered(self, sample: Option<&'s Sample<T>>) -> Self {
        Self { ready: sample.map_or(self.ready, |sample| &sample.values), ..self }
    }

    pub fn source(&self) -> &TileSource<'_, T> {
        &self.tall.k.source
    }

    pub fn rows(&self) -> usize {
        self.x.len()
    }

    /// The position in all of X of one of the rows.
    pub fn position(&self, row: usize) -> usize {
        self.subset.map_or(row, |subset| subset[row])
    }

    /// The rows of the strip that begins at `top`.
    pub fn span(&self, top: usize) -> Range<usize> {
        top..self.rows().min(top + self.height)
    }

    /// The multiply-adds of a pass that spends `each` on every value.
    pub fn cost(&self, each: usize) -> f64 {
        let entries = self.rows() * self.source().rows().len().min(self.tiles * TILE);
        entries as f64 * (self.tall.k.cost.entry + each as f64 * precision_cost::<T>())
    }

    pub fn scratch(&self) -> Scratch<T> {
        Scratch { band: self.source().band(self.height), strip: Buffer::scratch(self.area()) }
    }

    /// The strip that begins at `top`, a multiple of the height, as each tile's rows.
    pub fn read<'r>(
        &'r self,
        top: usize,
        scratch: &'r mut Scratch<T>,
    ) -> impl Iterator<Item = &'r [[T; TILE]]> + Clone {
        let start = top / self.height * self.area();
        let values = match self.ready.get(start..start + self.area()) {
            Some(ready) => ready,
            None => {
                self.fill(top, &mut scratch.band, &mut scratch.strip);
                &scratch.strip
            }
        };
        values.as_chunks().0.chunks_exact(self.height)
    }

    /// One tile's values from a row on, for prefetching. It is empty unless they are already
    /// computed.
    pub fn upcoming(&self, row: usize, tile: usize) -> &[T] {
        let within = (tile * self.height + row % self.height) * TILE;
        self.ready.get(row / self.height * self.area() + within..).unwrap_or_default()
    }

    fn area(&self) -> usize {
        self.tiles * self.height * TILE
    }

    fn values(&self) -> usize {
        self.rows().div_ceil(self.height) * self.area()
    }

    /// Writes as many of the strips as `out` holds, at about `cost` for each value.
    fn write(&self, cpu: &Cpu, cost: f64, out: &mut [T]) -> Result<()> {
        cpu.workers.run(out.len() as f64 * cost, |scope| {
            scope.for_each(
                out.chunks_exact_mut(self.area()).enumerate(),
                || self.source().band(self.height),
                |band, (strip, out)| self.fill(strip * self.height, band, out),
            );
        })
    }

    /// Writes a strip, from the cached rows if they include its own.
    fn fill(&self, top: usize, band: &mut Band<T>, out: &mut [T]) {
        let (rows, source, height) = (self.span(top), self.source(), self.height);
        let cached = self.tall.cached.as_chunks::<TILE>().0;
        if self.position(rows.end - 1) < cached.len() / source.tiles() {
            for (tile, out) in out.as_chunks_mut().0.chunks_exact_mut(height).enumerate() {
                for (out, row) in out.iter_mut().zip(rows.clone().map(|row| self.position(row))) {
                    *out = cached[(row / height * source.tiles() + tile) * height + row % height];
                }
            }
        } else {
            source.load(band, &self.x, rows);
            for (tile, out) in out.chunks_exact_mut(height * TILE).enumerate() {
                source.evaluate_into(band, &self.x, tile, out);
            }
        }
    }
}
