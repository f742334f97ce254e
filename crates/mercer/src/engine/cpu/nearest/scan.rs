//! Search by tiles: every pair gets a cheap lower bound, and only those it cannot rule out get
//! their exact distance.

use fearless_simd::prelude::*;

use super::exact::{ExactDistance, Query};
use super::heap::{NeighborHeap, NeighborLists};
use crate::data::Row;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::tile::{Band, TILE, TileSource, vectors};
use crate::engine::cpu::workers::JobScope;
use crate::engine::{Budget, Distance, Engine, NeighborLimit, Real, Rows};
use crate::error::Result;
use crate::kernel::dispatch;

/// A generous bound on the relative error of a kernel's float64 tiles, even at degree 1,000.
const KERNEL_ROUNDING: f64 = 1e-8;

/// The lower bound factor·tile(x, z) + offset(x) + offset(z).
pub struct Screening<T> {
    pub source: TileSource<'static, T>,
    factor: f64,
    offsets: Vec<T>,
}

/// Queries that are compared with the tiles together.
pub struct Batch<'a> {
    /// The rows that tiles are evaluated on: the queries, or their embeddings.
    pub screened: Rows<'a>,
    pub searches: Vec<QuerySearch<'a>>,
}

impl<T: Real> Screening<T> {
    pub fn new(
        source: TileSource<'static, T>,
        factor: f64,
        offsets: impl Iterator<Item = f64>,
    ) -> Self {
        let mut offsets: Vec<T> = offsets.map(T::nearest).collect();
        offsets.resize(source.tiles() * TILE, T::default());
        Self { source, factor, offsets }
    }

    /// A screening whose lower bound is the distance itself, minus its rounding error.
    pub fn full(cpu: &Cpu, exact: &ExactDistance, budget: Budget) -> Result<Self> {
        let bytes = cpu.cost::<T>(&exact.formula, &exact.rows).bytes + 16 * exact.len();
        budget.spend(bytes as f64, "searching for neighbors")?;
        let source = TileSource::new(cpu, &exact.formula, exact.rows.clone())?;
        let (factor, diagonal) = match exact.distance {
            Distance::Kernel(_) => (-2.0, cpu.diagonal(&exact.formula, &exact.rows)),
            Distance::Cosine => (-1.0, Vec::new()),
            Distance::Statistic(_) | Distance::Precomputed(_) => {
                ((1.0 - source.rounding()).max(0.0), Vec::new())
            }
        };
        Ok(Self::new(source, factor, diagonal.iter().map(|own| own * (1.0 - KERNEL_ROUNDING))))
    }

    /// Answers the `unanswered` queries with a [`full`](Self::full) screening.
    pub fn search(
        &self,
        cpu: &Cpu,
        exact: &ExactDistance,
        queries: &Rows,
        unanswered: &[usize],
        neighbor_limit: NeighborLimit,
        results: &NeighborLists,
    ) -> Result<()> {
        let rounding = self.source.rounding();
        let offset = |x| match &exact.distance {
            Distance::Kernel(tree) => tree.value(x, x) * (1.0 - KERNEL_ROUNDING),
            Distance::Cosine => 1.0 - rounding,
            Distance::Statistic(_) | Distance::Precomputed(_) => {
                -T::TINY.wide() / T::PRECISION.roundoff()
            }
        };
        let height = self.source.height_for(unanswered.len(), cpu.workers.threads());
        let cost = (unanswered.len() * exact.len()) as f64
            * TileSource::<T>::entry_cost(&exact.formula, &exact.rows);
        cpu.workers.run(cost + unanswered.len() as f64 * exact.cost(), |scope| {
            scope.for_each(
                unanswered.chunks(height),
                || self.source.band(height),
                |band, numbers| {
                    let search = |&number: &usize| {
                        let row = queries.row(number);
                        QuerySearch::new(exact, number, row, offset(row), neighbor_limit)
                    };
                    let batch = Batch {
                        screened: queries.select(numbers.iter().copied()),
                        searches: numbers.iter().map(search).collect(),
                    };
                    self.run(cpu, scope, exact, band, batch, usize::MAX, results);
                },
            );
        })
    }

    /// Answers a batch, unless it takes more than `max_evaluations` exact distances. Returns
    /// whether it did.
    #[allow(clippy::too_many_arguments)]
    pub fn run(
        &self,
        cpu: &Cpu,
        scope: &JobScope,
        exact: &ExactDistance,
        band: &mut Band<T>,
        mut batch: Batch,
        max_evaluations: usize,
        results: &NeighborLists,
    ) -> bool {
        self.source.load(band, &batch.screened, 0..batch.searches.len());
        for (tile, offsets) in self.offsets.as_chunks().0.iter().enumerate() {
            let (values, span) = (
                self.source.evaluate(band, &batch.screened, tile).as_chunks().0,
                self.source.span(tile),
            );
            let (factor, searches) = (T::nearest(self.factor), &mut batch.searches);
            dispatch!(cpu.level, simd => {
                collect_candidates(simd, values, factor, offsets, span.start, span.len(), searches);
            });
            batch.searches.iter_mut().for_each(|search| search.tighten(exact));
            if scope.is_cancelled()
                || batch.searches.iter().map(|search| search.evaluated).sum::<usize>()
                    > max_evaluations
            {
                return false;
            }
        }
        for mut search in batch.searches {
            search.evaluate_pending(exact);
            results.set(search.number, search.best);
        }
        true
    }
}

/// Adds to each search the rows of the tile that its limit does not rule out.
#[inline(always)]
fn collect_candidates<S: Simd, T: Real>(
    simd: S,
    values: &[[T; TILE]],
    factor: T,
    offsets: &[T; TILE],
    first: usize,
    width: usize,
    searches: &mut [QuerySearch],
) {
    let lanes = T::Native::<S>::LEN;
    for (row, search) in values.iter().zip(searches) {
        let threshold = T::nearest(search.ceiling - search.offset);
        for at in vectors(width, lanes) {
            let offset = T::Native::<S>::from_slice(simd, &offsets[at..at + lanes]);
            let bounds =
                T::Native::<S>::from_slice(simd, &row[at..at + lanes]).mul_add(factor, offset);
            let passing = bounds.simd_le(threshold);
            if passing.any_true() {
                let mut mask = passing.to_bitmask();
                while mask != 0 {
                    let lane = mask.trailing_zeros() as usize;
                    if at + lane < width {
                        search
                            .pending
                            .push((bounds[lane].wide() + search.offset, first + at + lane));
                    }
                    mask &= mask - 1;
                }
            }
        }
    }
}

/// One query's search. Exact distances are deferred, because later rows rule out most candidates.
pub struct QuerySearch<'a> {
    number: usize,
    query: Query<'a>,
    offset: f64,
    wanted: usize,
    best: NeighborHeap,
    /// No row whose lower bound is above this can be a neighbor.
    ceiling: f64,
    /// Lower bounds, with their rows.
    pending: Vec<(f64, usize)>,
    /// How many candidates may be pending before the limit is tightened.
    pending_limit: usize,
    evaluated: usize,
}

impl<'a> QuerySearch<'a> {
    const MIN_PENDING: usize = 48;
    const MAX_PENDING: usize = 4096;

    pub fn new(
        exact: &ExactDistance,
        number: usize,
        row: Row<'a>,
        offset: f64,
        neighbor_limit: NeighborLimit,
    ) -> Self {
        let (query, ceiling) = (exact.query(row), exact.ceiling(neighbor_limit.radius));
        let (best, pending_limit) = (NeighborHeap::new(neighbor_limit), Self::MIN_PENDING);
        Self {
            number,
            query,
            offset,
            wanted: neighbor_limit.count,
            best,
            ceiling,
            pending: Vec::new(),
            pending_limit,
            evaluated: 0,
        }
    }

    /// Evaluates the candidates with the lowest bounds, and drops those that they rule out.
    fn tighten(&mut self, exact: &ExactDistance) {
        if self.pending.len()
            < self.pending_limit.max(self.wanted.saturating_mul(2)).min(Self::MAX_PENDING)
        {
            return;
        }
        if self.pending.len() >= Self::MAX_PENDING {
            return self.evaluate_pending(exact);
        }
        self.pending.select_nth_unstable_by(self.wanted, |a, b| a.0.total_cmp(&b.0));
        for (_, row) in self.pending.drain(..self.wanted) {
            self.best.offer(exact.to(self.query, row), row);
        }
        self.evaluated += self.wanted;
        self.ceiling = exact.ceiling(self.best.limit());
        self.pending.retain(|&(bound, _)| bound <= self.ceiling);
        self.pending_limit = Self::MIN_PENDING + self.pending.len() * 3 / 2;
    }

    /// Evaluates candidates in order of their bounds, until the rest are ruled out.
    fn evaluate_pending(&mut self, exact: &ExactDistance) {
        self.pending.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for (bound, row) in self.pending.drain(..) {
            if bound > self.ceiling {
                break;
            }
            self.best.offer(exact.to(self.query, row), row);
            self.ceiling = exact.ceiling(self.best.limit());
            self.evaluated += 1;
        }
    }
}
