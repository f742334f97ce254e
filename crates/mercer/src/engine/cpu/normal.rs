//! Products with a tall K(X, Z). A few whole rows of it stay in cache, so that each value serves
//! both K·V and Kᵀ·G.

use std::ops::Range;

use fearless_simd::dispatch;

use super::Cpu;
use super::algebra::precision_cost;
use super::apply::{KEPT_BAND, Operand};
use super::buffer::Buffer;
use super::contract::{gather, scatter};
use super::dense::Dense;
use super::operator::Operator;
use super::prefetch::Ahead;
use super::tile::{Band, TILE};
use crate::engine::{Normal, Real, RowLoss, Rows, Shaped};
use crate::error::Result;

/// The partial sums of a product. Their number depends on the shape alone, so their order is fixed.
const MOST_PARTS: usize = 64;

pub struct Tall<'a, T> {
    k: Operator<'a, T>,
    x: Rows<'a>,
    /// The first strips. A strip is one band's values against every tile, tile after tile.
    kept: Buffer<T>,
}

/// One thread's room for a strip that is not kept.
struct Scratch<T> {
    band: Band<T>,
    strip: Buffer<T>,
}

impl<T: Real> Tall<'_, T> {
    fn height(&self) -> usize {
        self.k.source.height()
    }

    fn strip_len(&self) -> usize {
        self.k.source.tiles() * self.height() * TILE
    }

    fn strips(&self) -> usize {
        self.x.len().div_ceil(self.height())
    }

    fn rows_of(&self, strip: usize) -> Range<usize> {
        strip * self.height()..self.x.len().min((strip + 1) * self.height())
    }

    fn scratch(&self) -> Scratch<T> {
        Scratch {
            band: self.k.source.band(self.height()),
            strip: Buffer::scratch(self.strip_len()),
        }
    }

    fn compute(&self, strip: usize, band: &mut Band<T>, out: &mut [T]) {
        self.k.source.load(band, &self.x, self.rows_of(strip));
        for (tile, out) in out.chunks_exact_mut(self.height() * TILE).enumerate() {
            self.k.source.evaluate_into(band, &self.x, tile, out);
        }
    }

    /// A strip's values, as each tile's rows.
    fn strip<'s>(
        &'s self,
        strip: usize,
        scratch: &'s mut Scratch<T>,
    ) -> impl Iterator<Item = &'s [[T; TILE]]> + Clone {
        let values = match self.kept.get(strip * self.strip_len()..(strip + 1) * self.strip_len()) {
            Some(kept) => kept,
            None => {
                self.compute(strip, &mut scratch.band, &mut scratch.strip);
                &scratch.strip
            }
        };
        values.as_chunks().0.chunks_exact(self.height())
    }

    fn cost(&self, columns: usize) -> f64 {
        (self.x.len() * self.k.source.rows().len()) as f64
            * (self.k.cost.entry + 2.0 * columns as f64 * precision_cost::<T>())
    }
}

impl Normal for Cpu {
    type Tall<'a, T: Real> = Tall<'a, T>;

    fn tall<'a, T: Real>(
        &self,
        k: Operator<'a, T>,
        x: Rows<'a>,
        bytes: usize,
    ) -> Result<Tall<'a, T>> {
        let tall = Tall { k, x, kept: Buffer::scratch(0) };
        let room = if tall.k.cost.keepable_bytes > 0 {
            bytes / (tall.strip_len() * size_of::<T>())
        } else {
            0
        };
        let mut kept = Buffer::zeroed(room.min(tall.strips()) * tall.strip_len())?;
        self.workers.run(kept.len() as f64 * tall.k.cost.entry, |team| {
            let strips = kept.chunks_exact_mut(tall.strip_len()).enumerate();
            team.for_each(
                strips,
                || tall.k.source.band(tall.height()),
                |band, (strip, out)| tall.compute(strip, band, out),
            );
        })?;
        Ok(Tall { kept, ..tall })
    }

    fn apply_normal<T: Real>(
        &self,
        k: &Tall<T>,
        v: &Dense<f64>,
        b: &[f64],
        g: RowLoss<Dense<f64>>,
    ) -> Result<(Dense<f64>, Vec<f64>)> {
        let (source, columns, operand) = (&k.k.source, v.columns(), Operand::<T>::new(v)?);
        let RowLoss::Square { weights, targets } = g;
        let slope = |row: usize, column: usize, sum: f64| {
            let misfit = sum * operand.scale(column) + b[column]
                - targets.map_or(0.0, |targets| targets.column(column)[row]);
            misfit * weights.map_or(1.0, |weights| weights.values()[row])
        };
        // Each part has its product, tile by tile, and then its column sums.
        let length = source.tiles() * columns * TILE;
        let parts = (k.x.len() / (8 * TILE)).clamp(1, MOST_PARTS);
        let mut sums = vec![0.0; parts * (length + columns)];
        self.workers.run(k.cost(columns), |team| {
            let scratch = || {
                (
                    k.scratch(),
                    Buffer::<T>::scratch(length),
                    vec![[T::default(); TILE]; columns],
                    vec![0.0; KEPT_BAND * columns],
                )
            };
            team.for_each(
                sums.chunks_exact_mut(length + columns).enumerate(),
                scratch,
                |(scratch, partial, slopes, scores), (part, sums)| {
                    let ((product, totals), idle) =
                        (sums.split_at_mut(length), &mut Ahead::over::<T>(&[], 1));
                    let strips = k.strips() * part / parts..k.strips() * (part + 1) / parts;
                    for strip in strips.clone().take_while(|_| !team.is_cancelled()) {
                        let (rows, tiles) = (k.rows_of(strip), k.strip(strip, scratch).enumerate());
                        for top in (0..rows.len()).step_by(KEPT_BAND) {
                            let count = KEPT_BAND.min(rows.len() - top);
                            let scores = &mut scores[..count * columns];
                            scores.fill(0.0);
                            for (tile, values) in tiles.clone() {
                                gather(
                                    self.level,
                                    &values[top..],
                                    source.span(tile).len(),
                                    operand.tile(tile),
                                    scores,
                                    idle,
                                );
                            }
                            for (at, &score) in scores.iter().enumerate() {
                                let (i, column) = (at / columns, at % columns);
                                slopes[column][i] =
                                    T::nearest(slope(rows.start + top + i, column, score));
                                totals[column] += slopes[column][i].wide();
                            }
                            for ((tile, values), partial) in tiles
                                .clone()
                                .zip(partial.as_chunks_mut().0.chunks_exact_mut(columns))
                            {
                                scatter(
                                    self.level,
                                    &values[top..top + count],
                                    source.span(tile).len(),
                                    slopes,
                                    0,
                                    partial,
                                    idle,
                                );
                            }
                        }
                        // Sums in `T` are kept as short as a tile's.
                        if rows.end % TILE == 0 || strip + 1 == strips.end {
                            product
                                .iter_mut()
                                .zip(partial.iter_mut())
                                .for_each(|(sum, value)| *sum += std::mem::take(value).wide());
                        }
                    }
                },
            );
        })?;
        let total = |at: usize| sums.iter().skip(at).step_by(length + columns).sum();
        let product = Dense::from_fn(v.rows(), columns, |i, j| {
            total((i / TILE * columns + j) * TILE + i % TILE)
        })?;
        Ok((product, (length..length + columns).map(total).collect()))
    }

    fn sketch<T: Real>(
        &self,
        k: &Tall<T>,
        factors: &Dense<f64>,
        buckets: usize,
        wanted: Range<usize>,
    ) -> Result<Dense<T>> {
        let (length, height) = (k.k.source.rows().len(), k.height());
        let mut out = Dense::<T>::zeros(length, wanted.len())?;
        let runs = out.values_mut().chunks_exact_mut(height * length).enumerate();
        self.workers.run(k.cost(1) * wanted.len() as f64 / buckets as f64, |team| {
            team.for_each(runs, || k.scratch(), |scratch, (run, out)| {
                for strip in (wanted.start / height + run..k.strips()).step_by(buckets / height).take_while(|_| !team.is_cancelled()) {
                    for (tile, values) in k.strip(strip, scratch).enumerate() {
                        for ((bucket, values), row) in out.chunks_exact_mut(length).zip(values).zip(k.rows_of(strip)) {
                            let (sums, factor) = (&mut bucket[k.k.source.span(tile)], T::nearest(factors.values()[row]));
                            dispatch!(self.level, _ => sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += factor * value));
                        }
                    }
                }
            });
        })?;
        Ok(out)
    }
}
