//! Search by tiles: every pair gets a cheap lower bound, and only those it cannot rule out get
//! their exact distance.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::best::{Answers, Best};
use super::exact::{Exact, Query};
use crate::data::Row;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::tile::{Band, Source, TILE, vectors};
use crate::engine::cpu::workers::Team;
use crate::engine::{Budget, Distance, Engine, Reach, Real, Rows};
use crate::error::Result;
use crate::kernel::dispatch;

/// A generous bound on the relative error of a kernel's float64 tiles, even at degree 1,000.
const KERNEL_ROUNDING: f64 = 1e-8;

/// The lower bound factor·tile(x, z) + offset(x) + offset(z).
pub struct Screen<T> {
    pub source: Source<'static, T>,
    factor: f64,
    offsets: Vec<T>,
}

/// Some queries on their way through the tiles.
pub struct Batch<'a> {
    /// The rows that tiles are evaluated on: the queries, or their embeddings.
    pub screened: Rows<'a>,
    pub hunts: Vec<Hunt<'a>>,
}

impl<T: Real> Screen<T> {
    pub fn new(
        source: Source<'static, T>,
        factor: f64,
        offsets: impl Iterator<Item = f64>,
    ) -> Self {
        let mut offsets: Vec<T> = offsets.map(T::nearest).collect();
        offsets.resize(source.tiles() * TILE, T::default());
        Self { source, factor, offsets }
    }

    /// The screen that evaluates the distance itself, less its rounding.
    pub fn full(cpu: &Cpu, exact: &Exact, budget: Budget) -> Result<Self> {
        let bytes = cpu.cost::<T>(&exact.formula, &exact.rows).bytes + 16 * exact.len();
        budget.spend(bytes as f64, "searching for neighbors")?;
        let source = Source::new(cpu, &exact.formula, exact.rows.clone())?;
        let (factor, diagonal) = match exact.distance {
            Distance::Kernel(_) => (-2.0, cpu.diagonal(&exact.formula, &exact.rows)),
            Distance::Cosine => (-1.0, Vec::new()),
            Distance::Statistic(_) | Distance::Precomputed(_) => {
                ((1.0 - source.rounding()).max(0.0), Vec::new())
            }
        };
        Ok(Self::new(source, factor, diagonal.iter().map(|own| own * (1.0 - KERNEL_ROUNDING))))
    }

    /// Answers the `open` queries with a [`full`](Self::full) screen.
    pub fn search(
        &self,
        cpu: &Cpu,
        exact: &Exact,
        queries: &Rows,
        open: &[usize],
        reach: Reach,
        answers: &Answers,
    ) -> Result<()> {
        let rounding = self.source.rounding();
        let offset = |x| match &exact.distance {
            Distance::Kernel(tree) => tree.value(x, x) * (1.0 - KERNEL_ROUNDING),
            Distance::Cosine => 1.0 - rounding,
            Distance::Statistic(_) | Distance::Precomputed(_) => {
                -T::TINY.wide() / T::PRECISION.roundoff()
            }
        };
        let height = self.source.height_for(open.len(), cpu.workers.threads());
        let cost = (open.len() * exact.len()) as f64
            * Source::<T>::entry_cost(&exact.formula, &exact.rows);
        cpu.workers.run(cost + open.len() as f64 * exact.cost(), |team| {
            team.for_each(
                open.chunks(height),
                || self.source.band(height),
                |band, numbers| {
                    let hunt = |&number: &usize| {
                        let row = queries.row(number);
                        Hunt::new(exact, number, row, offset(row), reach)
                    };
                    let batch = Batch {
                        screened: queries.select(numbers.iter().copied()),
                        hunts: numbers.iter().map(hunt).collect(),
                    };
                    self.run(cpu, team, exact, band, batch, usize::MAX, answers);
                },
            );
        })
    }

    /// Answers a batch, unless it takes more than `allowance` exact distances. Returns whether it did.
    #[allow(clippy::too_many_arguments)]
    pub fn run(
        &self,
        cpu: &Cpu,
        team: &Team,
        exact: &Exact,
        band: &mut Band<T>,
        mut batch: Batch,
        allowance: usize,
        answers: &Answers,
    ) -> bool {
        self.source.load(band, &batch.screened, 0..batch.hunts.len());
        for (tile, offsets) in self.offsets.as_chunks().0.iter().enumerate() {
            let (values, span) = (
                self.source.evaluate(band, &batch.screened, tile).as_chunks().0,
                self.source.span(tile),
            );
            dispatch!(cpu.level, simd => sift(simd, values, T::nearest(self.factor), offsets, span.start, span.len(), &mut batch.hunts));
            batch.hunts.iter_mut().for_each(|hunt| hunt.tighten(exact));
            if team.is_cancelled()
                || batch.hunts.iter().map(|hunt| hunt.evaluated).sum::<usize>() > allowance
            {
                return false;
            }
        }
        for mut hunt in batch.hunts {
            hunt.settle(exact);
            answers.set(hunt.number, hunt.best);
        }
        true
    }
}

/// Adds to each hunt the rows of the tile that its limit does not rule out.
#[simd]
fn sift<S: Simd, T: Real>(
    simd: S,
    values: &[[T; TILE]],
    factor: T,
    offsets: &[T; TILE],
    first: usize,
    width: usize,
    hunts: &mut [Hunt],
) {
    let lanes = T::Native::<S>::LEN;
    for (row, hunt) in values.iter().zip(hunts) {
        let threshold = T::nearest(hunt.ceiling - hunt.offset);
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
                        hunt.pending.push((bounds[lane].wide() + hunt.offset, first + at + lane));
                    }
                    mask &= mask - 1;
                }
            }
        }
    }
}

/// One query's search. Candidates wait, because most are ruled out by rows that come later.
pub struct Hunt<'a> {
    number: usize,
    query: Query<'a>,
    offset: f64,
    wanted: usize,
    best: Best,
    /// No row whose bound is above this can enter.
    ceiling: f64,
    /// Lower bounds, with their rows.
    pending: Vec<(f64, usize)>,
    /// How many may wait before the limit is tightened.
    patience: usize,
    evaluated: usize,
}

impl<'a> Hunt<'a> {
    const LEAST_PATIENCE: usize = 48;
    const MOST_PATIENCE: usize = 4096;

    pub fn new(exact: &Exact, number: usize, row: Row<'a>, offset: f64, reach: Reach) -> Self {
        let (query, ceiling) = (exact.query(row), exact.ceiling(reach.radius));
        let (best, patience) = (Best::new(reach), Self::LEAST_PATIENCE);
        Self {
            number,
            query,
            offset,
            wanted: reach.count,
            best,
            ceiling,
            pending: Vec::new(),
            patience,
            evaluated: 0,
        }
    }

    /// Evaluates the most promising candidates, and drops those that they rule out.
    fn tighten(&mut self, exact: &Exact) {
        if self.pending.len()
            < self.patience.max(self.wanted.saturating_mul(2)).min(Self::MOST_PATIENCE)
        {
            return;
        }
        if self.pending.len() >= Self::MOST_PATIENCE {
            return self.settle(exact);
        }
        self.pending.select_nth_unstable_by(self.wanted, |a, b| a.0.total_cmp(&b.0));
        for (_, row) in self.pending.drain(..self.wanted) {
            self.best.offer(exact.to(self.query, row), row);
        }
        self.evaluated += self.wanted;
        self.ceiling = exact.ceiling(self.best.limit());
        self.pending.retain(|&(bound, _)| bound <= self.ceiling);
        self.patience = Self::LEAST_PATIENCE + self.pending.len() * 3 / 2;
    }

    /// Evaluates candidates in order of promise until the rest are ruled out.
    fn settle(&mut self, exact: &Exact) {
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
