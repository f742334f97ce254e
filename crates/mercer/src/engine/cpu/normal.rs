//! Products with a tall K(X, Z). A few whole rows of it stay in cache, so that each value serves
//! both K·V and Kᵀ·G.

use std::ops::Range;

use super::Cpu;
use super::apply::{CACHED_BAND, Operand};
use super::buffer::Buffer;
use super::contract::{gather, scatter};
use super::dense::Dense;
use super::operator::Operator;
use super::prefetch::Prefetcher;
use super::tall::{Scratch, Strips, Tall};
use super::tile::TILE;
use super::workers::JobScope;
use crate::engine::loss::{logistic_curvature, logistic_slopes, softmax};
use crate::engine::{Normal, Real, RowLoss, Rows, Shaped, Summands, Sums};
use crate::error::Result;
use crate::kernel::dispatch;

/// The most partial sums of a product. Their number depends on the shape alone, so the result does
/// not depend on the thread count.
const MAX_PARTS: usize = 64;

/// One evaluation of Kᵀ·g(K·V + b).
struct Pass<'p, T> {
    cpu: &'p Cpu,
    strips: Strips<'p, T>,
    factors: Option<&'p Dense<f64>>,
    operand: Operand<T>,
    b: &'p [f64],
    g: RowLoss<'p, Dense<f64>>,
    /// The columns of G.
    columns: usize,
}

/// The sums over one part of the rows.
struct Part<'p> {
    rows: Range<usize>,
    /// By tile, then by column.
    product: Vec<f64>,
    totals: Vec<f64>,
    loss: f64,
    /// Each row's probabilities, or nothing if they are not recorded.
    record: &'p mut [f64],
}

impl<T: Real> Pass<'_, T> {
    fn sum(&self, scope: &JobScope, scratch: &mut Scratch<T>, part: &mut Part) {
        let (level, source) = (self.cpu.level, self.strips.source());
        let mut prefetchers = Vec::new();
        let mut partial = Buffer::<T>::scratch(part.product.len());
        let mut slopes = vec![[T::default(); TILE]; self.columns];
        let mut scores = vec![0.0; CACHED_BAND * self.b.len()];
        let (mut row_slopes, mut p) = (vec![0.0; self.columns], vec![0.0; self.columns.max(2)]);
        for start in part.rows.clone().step_by(self.strips.height) {
            if scope.is_cancelled() {
                return;
            }
            let (rows, tiles) = (self.strips.span(start), self.strips.read(start, scratch));
            let tiles = tiles.enumerate().map(|(at, tile)| (at, tile, source.span(at).len()));
            for top in (0..rows.len()).step_by(CACHED_BAND) {
                let count = CACHED_BAND.min(rows.len() - top);
                let scores = &mut scores[..count * self.b.len()];
                scores.fill(0.0);
                prefetchers.clear();
                for (tile, values, width) in tiles.clone() {
                    let next = self.strips.upcoming(start + top + count, tile);
                    let mut prefetcher = Prefetcher::over(next, self.b.len() + self.columns);
                    gather(
                        level,
                        &values[top..],
                        width,
                        self.operand.tile(tile),
                        scores,
                        &mut prefetcher,
                    );
                    prefetchers.push(prefetcher);
                }
                for (i, scores) in scores.chunks_exact_mut(self.b.len()).enumerate() {
                    let row = start + top + i;
                    let factor = self.factors.map_or(1.0, |factors| factors.values()[row]);
                    part.loss += factor * self.row(row, scores, &mut p, &mut row_slopes);
                    if !part.record.is_empty() {
                        let at = (row - part.rows.start) * p.len();
                        part.record[at..at + p.len()].copy_from_slice(&p);
                    }
                    for (column, slope) in row_slopes.iter().enumerate() {
                        // Adding and subtracting `small` rounds tiny values to 0. They would give
                        // subnormal products, which are slow.
                        let small = T::nearest(T::TINY.wide().sqrt());
                        slopes[column][i] = T::nearest(factor * slope) + small - small;
                        part.totals[column] += slopes[column][i].wide();
                    }
                }
                let partials = partial.as_chunks_mut().0.chunks_exact_mut(self.columns);
                for ((tile, values, width), partial) in tiles.clone().zip(partials) {
                    let prefetcher = &mut prefetchers[tile];
                    scatter(
                        level,
                        &values[top..top + count],
                        width,
                        &slopes,
                        0,
                        partial,
                        prefetcher,
                    );
                }
            }
            // Sums in `T` are moved to float64 after at most a tile's length of terms.
            if rows.end % TILE == 0 || rows.end == part.rows.end {
                let pairs = part.product.iter_mut().zip(partial.iter_mut());
                pairs.for_each(|(sum, value)| *sum += std::mem::take(value).wide());
            }
        }
    }

    /// Writes one row of G, from that of K·V, and returns its loss.
    fn row(&self, row: usize, scores: &mut [f64], p: &mut [f64], out: &mut [f64]) -> f64 {
        let position = self.strips.position(row);
        for (column, score) in scores.iter_mut().enumerate() {
            *score = *score * self.operand.scale(column) + self.b[column];
        }
        match self.g {
            RowLoss::Square { targets } => {
                let target = |column| targets.map_or(0.0, |all| all.column(column)[position]);
                (0..out.len()).for_each(|column| out[column] = scores[column] - target(column));
            }
            RowLoss::Logistic { labels, .. } => {
                let label = labels.values()[position] as usize;
                let loss = -softmax(scores, label, p);
                logistic_slopes(p, label, out);
                return loss;
            }
            RowLoss::Curvature { probabilities: Some(known) } => {
                logistic_curvature(known.column(position), scores, out)
            }
            RowLoss::Curvature { probabilities: None } => {
                let (point, f) = scores.split_at(out.len());
                softmax(point, 0, p);
                logistic_curvature(p, f, out);
            }
        }
        0.0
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
        Tall::new(self, k, x, bytes)
    }

    fn apply_tall<T: Real>(
        &self,
        k: &Tall<T>,
        subset: Option<&[usize]>,
        v: &Dense<f64>,
    ) -> Result<Dense<f64>> {
        let (strips, operand, columns) =
            (k.strips(subset, usize::MAX), Operand::<T>::new(v)?, v.columns());
        let mut sums = vec![0.0; strips.rows() * columns];
        let work = sums.chunks_mut(strips.height * columns).enumerate();
        self.workers.run(strips.cost(columns), |scope| {
            scope.for_each(
                work,
                || strips.scratch(),
                |scratch, (strip, sums)| {
                    for (tile, values) in strips.read(strip * strips.height, scratch).enumerate() {
                        let (width, idle) = (
                            strips.source().span(tile).len(),
                            &mut Prefetcher::over(&values[..0], 1),
                        );
                        gather(self.level, values, width, operand.tile(tile), sums, idle);
                    }
                },
            );
        })?;
        operand.finish(&sums, strips.rows())
    }

    fn apply_normal<T: Real>(
        &self,
        k: &Tall<T>,
        Summands { subset, factors }: Summands<Dense<f64>>,
        v: &Dense<f64>,
        b: &[f64],
        g: RowLoss<Dense<f64>>,
    ) -> Result<Sums<Dense<f64>>> {
        // Conjugate gradients ask for the Hessian of the same rows many times over.
        let repeated = subset.filter(|_| matches!(g, RowLoss::Curvature { .. }));
        let sample = repeated.map(|subset| k.sample(self, subset)).transpose()?.flatten();
        let strips = k.strips(subset, usize::MAX).gathered(sample.as_deref());
        let fused = matches!(g, RowLoss::Curvature { probabilities: None });
        let (count, columns) = (strips.rows(), if fused { b.len() / 2 } else { b.len() });
        let mut probabilities = matches!(g, RowLoss::Logistic { record: true, .. })
            .then(|| Dense::zeros(columns.max(2), count))
            .transpose()?;
        let step = count.div_ceil(MAX_PARTS).max(4 * TILE).next_multiple_of(TILE);
        let mut records = (probabilities.iter_mut())
            .flat_map(|all| all.values_mut().chunks_mut(step * columns.max(2)));
        let part = |first: usize| Part {
            rows: first..count.min(first + step),
            product: vec![0.0; strips.tiles * columns * TILE],
            totals: vec![0.0; columns],
            loss: 0.0,
            record: records.next().unwrap_or_default(),
        };
        let mut parts: Vec<Part> = (0..count).step_by(step).map(part).collect();
        let pass = Pass { cpu: self, strips, factors, operand: Operand::new(v)?, b, g, columns };
        self.workers.run(pass.strips.cost(b.len() + columns), |scope| {
            let scratch = || pass.strips.scratch();
            scope.for_each(parts.iter_mut(), scratch, |scratch, part| {
                pass.sum(scope, scratch, part)
            });
        })?;
        let total = |entry: &dyn Fn(&Part) -> f64| parts.iter().map(entry).sum();
        let product = Dense::from_fn(v.rows(), columns, |i, j| {
            parts.iter().map(|part| part.product[(i / TILE * columns + j) * TILE + i % TILE]).sum()
        })?;
        let totals = (0..columns).map(|j| total(&|part| part.totals[j])).collect();
        let loss = total(&|part| part.loss);
        Ok(Sums { product, totals, loss, probabilities })
    }

    fn sketch<T: Real>(
        &self,
        k: &Tall<T>,
        Summands { subset, factors }: Summands<Dense<f64>>,
        leading: usize,
        buckets: usize,
        first: usize,
    ) -> Result<Dense<f64>> {
        let strips = k.strips(subset, leading);
        let mut out = Dense::zeros(leading, buckets)?;
        let runs = out.values_mut().chunks_exact_mut(strips.height * leading).enumerate();
        let fill = |scope: &JobScope, scratch: &mut Scratch<T>, (run, out): (usize, &mut [f64])| {
            let tops = (run * strips.height..strips.rows()).step_by(buckets);
            for top in tops.take_while(|_| !scope.is_cancelled()) {
                for (tile, values) in strips.read(top, scratch).enumerate() {
                    let rows = out.chunks_exact_mut(leading).zip(values).zip(strips.span(top));
                    for ((bucket, values), row) in rows {
                        let factor = factors.map_or(1.0, |factors| factors.values()[row]);
                        let pairs = bucket[tile * TILE..].iter_mut().zip(values);
                        dispatch!(self.level, _ => {
                            pairs.for_each(|(sum, value)| *sum += factor * value.wide());
                        });
                    }
                }
            }
        };
        self.workers.run(strips.cost(4), |scope| {
            scope.for_each(runs, || strips.scratch(), |scratch, run| fill(scope, scratch, run));
        })?;
        out.values_mut().rotate_right(first * leading);
        Ok(out)
    }
}
