//! A tall K(X, Z), read a strip at a time. A strip is a few whole rows, tile after tile.

use std::ops::Range;

use super::Cpu;
use super::algebra::precision_cost;
use super::apply::KEPT_BAND;
use super::buffer::Buffer;
use super::operator::Operator;
use super::tile::{Band, Source, TILE};
use crate::engine::{Real, Rows};
use crate::error::Result;

pub struct Tall<'a, T> {
    k: Operator<'a, T>,
    x: Rows<'a>,
    /// The first strips.
    kept: Buffer<T>,
}

/// The strips of some rows of X, against the first tiles of Z.
pub struct Strips<'s, T> {
    tall: &'s Tall<'s, T>,
    among: Option<&'s [usize]>,
    x: Rows<'s>,
    pub tiles: usize,
    pub height: usize,
}

/// One thread's room for a strip that is not kept as it is.
pub struct Scratch<T> {
    band: Band<T>,
    strip: Buffer<T>,
}

impl<'a, T: Real> Tall<'a, T> {
    pub fn new(cpu: &Cpu, k: Operator<'a, T>, x: Rows<'a>, bytes: usize) -> Result<Self> {
        let tall = Self { k, x, kept: Buffer::scratch(0) };
        let all = tall.strips(None, usize::MAX);
        let room = if tall.k.cost.keepable_bytes > 0 { bytes / size_of::<T>() } else { 0 };
        let count = (room / all.area()).min(all.rows().div_ceil(all.height));
        let mut kept = Buffer::zeroed(count * all.area())?;
        cpu.workers.run(kept.len() as f64 * tall.k.cost.entry, |team| {
            team.for_each(
                kept.chunks_exact_mut(all.area()).enumerate(),
                || tall.k.source.band(all.height),
                |band, (strip, out)| all.compute(all.span(strip * all.height), band, out),
            );
        })?;
        Ok(Self { kept, ..tall })
    }

    /// The strips of the rows `among` X, against at least the `leading` rows of Z.
    pub fn strips<'s>(&'s self, among: Option<&'s [usize]>, leading: usize) -> Strips<'s, T> {
        let source = &self.k.source;
        // Rows that are only copied need no tall band, and a short strip stays in cache.
        let copied = among.is_some() && self.kept_rows() >= self.x.len();
        Strips {
            tall: self,
            among,
            x: among.map_or_else(|| self.x.clone(), |rows| self.x.select(rows.iter().copied())),
            tiles: source.tiles().min(leading.div_ceil(TILE)),
            height: if copied { source.height().min(KEPT_BAND) } else { source.height() },
        }
    }

    fn kept_rows(&self) -> usize {
        self.kept.len() / (self.k.source.tiles() * TILE)
    }
}

impl<T: Real> Strips<'_, T> {
    pub fn source(&self) -> &Source<'_, T> {
        &self.tall.k.source
    }

    pub fn rows(&self) -> usize {
        self.x.len()
    }

    /// The position in all of X of one of the rows.
    pub fn position(&self, row: usize) -> usize {
        self.among.map_or(row, |among| among[row])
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
        let (rows, source) = (self.span(top), self.source());
        let kept = self.tall.kept.as_chunks::<TILE>().0;
        let values = if self.position(rows.end - 1) >= self.tall.kept_rows() {
            self.compute(rows, &mut scratch.band, &mut scratch.strip);
            scratch.strip.as_chunks().0
        } else if let Some(among) = self.among {
            let (stored, out) = (source.height(), scratch.strip.as_chunks_mut().0);
            for (at, row) in among[rows].iter().enumerate() {
                let first = row / stored * stored * source.tiles() + row % stored;
                for tile in 0..self.tiles {
                    out[tile * self.height + at] = kept[first + tile * stored];
                }
            }
            out
        } else {
            &kept[top * source.tiles()..]
        };
        values.chunks_exact(self.height).take(self.tiles)
    }

    /// The kept values of one tile from a row on, to be fetched before they are read in order.
    pub fn upcoming(&self, row: usize, tile: usize) -> &[T] {
        let start =
            row / self.height * self.area() + (tile * self.height + row % self.height) * TILE;
        self.tall.kept.get(start..).filter(|_| self.among.is_none()).unwrap_or_default()
    }

    fn area(&self) -> usize {
        self.tiles * self.height * TILE
    }

    fn compute(&self, rows: Range<usize>, band: &mut Band<T>, out: &mut [T]) {
        self.source().load(band, &self.x, rows);
        for (tile, out) in out.chunks_exact_mut(self.height * TILE).enumerate() {
            self.source().evaluate_into(band, &self.x, tile, out);
        }
    }
}
