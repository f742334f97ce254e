//! Rounds of SMO. Expensive kernel rows are cached and shared between problems. Cheap ones are
//! recomputed inside the product that updates the gradient, which is faster than reading them.

mod block;
mod cached;
mod inner;
mod store;

use std::ops::Range;

use self::block::Block;
use self::store::RowStore;
use super::Cpu;
use super::algebra::MEMORY_COST;
use super::operator::Operator;
use crate::engine::{Engine, MAX_WORKING_SET, Real, Rows, Smo, WorkingSet};
use crate::error::Result;
use crate::kernel::{Formula, dispatch};

/// Rows are cached only if the cache can hold both this fraction of the largest problem's rows and
/// this number of them.
const MIN_STORED: (f64, usize) = (1.0 / 8.0, 2048);

pub struct RowCache<'a, T> {
    formula: Formula,
    rows: Rows<'a>,
    segments: Vec<Range<usize>>,
    /// K(·, segment) for each segment, and the parts of rows that they have given.
    stored: Option<(Vec<Operator<'a, T>>, RowStore<T>)>,
}

pub struct Subproblem<'a, T> {
    cache: &'a RowCache<'a, T>,
    segments: Vec<usize>,
    /// The position in the cache's list of each of the problem's rows.
    positions: Vec<usize>,
    /// The rows that it has taken from the cache. Unlike what the cache holds, that does not depend on
    /// other problems.
    fetched: Vec<bool>,
    /// The last working set's rows, and their kernel matrix.
    block: Option<(Vec<usize>, Block<'a, T>)>,
}

/// A row's values against the other segment are used by this problem only, so they are dropped when
/// it ends.
impl<T> Drop for Subproblem<'_, T> {
    fn drop(&mut self) {
        let (Some((_, store)), &[a, b]) = (&self.cache.stored, &self.segments[..]) else { return };
        for (rows, segment) in [(a, b), (b, a)] {
            store.forget(self.cache.segments[rows].clone(), segment);
        }
    }
}

impl Smo for Cpu {
    type RowCache<'a, T: Real> = RowCache<'a, T>;
    type Subproblem<'a, T: Real> = Subproblem<'a, T>;

    fn row_cache<'a, T: Real>(
        &self,
        formula: &Formula,
        rows: Rows<'a>,
        segments: Vec<Range<usize>>,
        bytes: usize,
    ) -> Result<RowCache<'a, T>> {
        let cost = self.cost::<T>(formula, &rows);
        let mut lengths: Vec<usize> = segments.iter().map(Range::len).collect();
        lengths.sort_unstable();
        let longest: usize = lengths.iter().rev().take(2).sum();
        let capacity = bytes.saturating_sub(cost.bytes);
        let enough_memory = capacity / (longest * size_of::<T>()).max(1)
            >= MIN_STORED.1.max((MIN_STORED.0 * longest as f64) as usize);
        let expensive =
            formula.is_precomputed() || (cost.cacheable_bytes > 0 && formula.linear().is_none());
        let operator =
            |segment: &Range<usize>| self.operator(formula, rows.select(segment.clone()));
        // Two or three small classes have little to share, and each pair is one working set.
        let simple = matches!(segments.len(), 2 | 3) && rows.len() <= MAX_WORKING_SET;
        let stored = match expensive && enough_memory && !simple {
            true => Some((
                segments.iter().map(operator).collect::<Result<_>>()?,
                RowStore::new(capacity),
            )),
            false => None,
        };
        Ok(RowCache { formula: formula.clone(), rows, segments, stored })
    }

    fn subproblem<'a, T: Real>(
        &self,
        cache: &'a RowCache<'_, T>,
        segments: &[usize],
    ) -> Subproblem<'a, T> {
        let positions: Vec<usize> =
            segments.iter().flat_map(|&segment| cache.segments[segment].clone()).collect();
        let fetched = vec![false; positions.len()];
        Subproblem { cache, segments: segments.into(), positions, fetched, block: None }
    }

    fn caches_rows<T: Real>(subproblem: &Subproblem<T>) -> bool {
        subproblem.cache.stored.is_some()
    }

    fn max_working_set<T: Real>(subproblem: &Subproblem<T>) -> usize {
        // Without cached rows, a block in `T` may use the memory that those rows and their block
        // take in float64.
        let capacity = 2 * size_of::<f64>() * MAX_WORKING_SET.pow(2);
        if Self::caches_rows(subproblem) {
            MAX_WORKING_SET
        } else {
            (capacity / size_of::<T>()).isqrt()
        }
    }

    fn round<T: Real>(
        &self,
        subproblem: &mut Subproblem<T>,
        set: &mut WorkingSet,
        active: &[usize],
        fitted: &mut [f64],
    ) -> Result<usize> {
        let mut members: Vec<usize> = set.variables.iter().map(|variable| variable.row).collect();
        members.resize(members.len().next_multiple_of(inner::PADDING), members[0]);
        let mut block = match subproblem.block.take() {
            Some((rows, block)) if rows == members => block,
            last => subproblem.block_of(self, &members, last)?,
        };
        let before: Vec<f64> = set.variables.iter().map(|variable| variable.value).collect();
        let steps = inner::solve(self, &mut block, set)?;
        let changes =
            set.variables.iter().zip(before).map(|(variable, before)| variable.value - before);
        let changes: Vec<(usize, f64)> =
            changes.enumerate().filter(|&(_, change)| change != 0.0).collect();

        let cache = subproblem.cache;
        if cache.stored.is_some() {
            let moved = Vec::from_iter(changes.iter().map(|&(member, _)| members[member]));
            let (parts, mut rest) = (subproblem.fetch(self, &moved)?, fitted);
            let changes = Vec::from_iter(changes.iter().map(|&(_, change)| change).enumerate());
            for (parts, &segment) in parts.iter().zip(&subproblem.segments) {
                let own;
                (own, rest) = rest.split_at_mut(cache.segments[segment].len());
                self.add_rows(own, &changes, |member| &parts[member])?;
            }
        } else if members.len() >= fitted.len()
            && members.iter().zip(0..fitted.len()).all(|(&member, row)| member == row)
        {
            self.add_rows(fitted, &changes, |member| block.column(member))?;
        } else {
            let z = cache
                .rows
                .select(changes.iter().map(|&(member, _)| subproblem.positions[members[member]]));
            let x = cache.rows.select(active.iter().map(|&row| subproblem.positions[row]));
            let product = self.apply_once::<T>(
                &cache.formula,
                &x,
                z,
                changes.iter().map(|&(_, change)| change).collect(),
            )?;
            active.iter().zip(product).for_each(|(&row, change)| fitted[row] += change);
        }
        subproblem.block = Some((members, block));
        Ok(steps)
    }
}

impl Cpu {
    /// sums += Σ change·row(member), in float64 and in order.
    fn add_rows<'a, T: Real>(
        &self,
        sums: &mut [f64],
        changes: &[(usize, f64)],
        row: impl Fn(usize) -> &'a [T] + Sync,
    ) -> Result<()> {
        const RUN: usize = 2048;
        let cost = MEMORY_COST * (sums.len() * changes.len()) as f64;
        self.workers.for_each(cost, sums.chunks_mut(RUN).enumerate(), |(run, sums)| {
            let (length, (fours, rest)) = (sums.len(), changes.as_chunks::<4>());
            let part = |(member, change): (usize, f64)| (&row(member)[run * RUN..][..length], change);
            // Rows are read four at a time, which keeps more of memory busy.
            for four in fours {
                let [(a, s), (b, t), (c, u), (d, v)] = four.map(part);
                dispatch!(self.level, _ => {
                    for ((sum, (a, b)), (c, d)) in sums.iter_mut().zip(a.iter().zip(b)).zip(c.iter().zip(d)) {
                        *sum = *sum + s * a.wide() + t * b.wide() + u * c.wide() + v * d.wide();
                    }
                });
            }
            for (values, change) in rest.iter().copied().map(part) {
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += change * value.wide());
            }
        })
    }
}
