//! Search by tiles: every pair gets a cheap lower bound, and only those it cannot rule out get
//! their exact distance.

use fearless_simd::prelude::*;

use super::candidates::{QuerySearch, lanes_of, sweep};
use super::exact::ExactDistance;
use super::heap::NeighborLists;
use crate::data::Row;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::tile::{TILE, TileSource, vectors};
use crate::engine::{Budget, Distance, Engine, NeighborLimit, Real, Rows};
use crate::error::Result;
use crate::kernel::{Statistic, dispatch};

/// A generous bound on the relative error of a kernel's float64 tiles, even at degree 1,000.
const KERNEL_ROUNDING: f64 = 1e-8;

/// The lower bound factor·tile(x, z) + offset(x) + offset(z), which is the distance itself minus its
/// rounding error.
pub struct Screening<T> {
    source: TileSource<'static, T>,
    /// What the tiles hold, unless that is a kernel's values.
    statistic: Option<Statistic>,
    factor: f64,
    offsets: Vec<T>,
}

impl<T: Real> Screening<T> {
    pub fn new(cpu: &Cpu, exact: &ExactDistance, budget: Budget) -> Result<Self> {
        let bytes = cpu.cost::<T>(&exact.formula, &exact.rows).bytes + 16 * exact.len();
        budget.spend(bytes as f64, "searching for neighbors")?;
        let source = TileSource::new(cpu, &exact.formula, exact.rows.clone())?;
        let is_kernel = matches!(exact.distance, Distance::Kernel(_));
        let statistic =
            exact.formula.atoms().first().filter(|_| !is_kernel).map(|atom| atom.statistic);
        let (factor, diagonal) = match statistic {
            None => (-2.0, cpu.diagonal(&exact.formula, &exact.rows)),
            Some(Statistic::Cosine | Statistic::Tanimoto | Statistic::Dot) => (-1.0, Vec::new()),
            Some(Statistic::SquaredDistance | Statistic::Manhattan | Statistic::Chi2) => {
                ((1.0 - source.rounding()).max(0.0), Vec::new())
            }
        };
        let mut offsets =
            Vec::from_iter(diagonal.iter().map(|own| T::nearest(own * (1.0 - KERNEL_ROUNDING))));
        offsets.resize(source.tiles() * TILE, T::default());
        Ok(Self { source, statistic, factor, offsets })
    }

    fn offset(&self, exact: &ExactDistance, x: Row) -> f64 {
        match (self.statistic, &exact.distance) {
            (_, Distance::Kernel(tree)) => tree.value(x, x) * (1.0 - KERNEL_ROUNDING),
            // Two empty rows have no similarity, and yet no distance.
            (Some(Statistic::Tanimoto), _) if Statistic::Dot.of(x, x, None) == 0.0 => f64::MIN,
            (Some(Statistic::Cosine | Statistic::Tanimoto), _) => 1.0 - self.source.rounding(),
            // Only counts are ranked by an inner product, and those are exact.
            (Some(Statistic::Dot), _) => exact.rows.features() as f64,
            (
                Some(Statistic::SquaredDistance | Statistic::Manhattan | Statistic::Chi2) | None,
                _,
            ) => -T::TINY.wide() / T::PRECISION.roundoff(),
        }
    }

    /// Answers the `unanswered` queries.
    pub fn search(
        &self,
        cpu: &Cpu,
        exact: &ExactDistance,
        queries: &Rows,
        unanswered: &[usize],
        neighbor_limit: NeighborLimit,
        results: &NeighborLists,
    ) -> Result<()> {
        let (source, ties) = (&self.source, exact.ties(&queries.matrix));
        let height = source.height_for(unanswered.len(), cpu.workers.threads());
        let cost = (unanswered.len() * exact.len()) as f64
            * TileSource::<T>::entry_cost(&exact.formula, &exact.rows);
        cpu.workers.run(cost + unanswered.len() as f64 * exact.cost(), |scope| {
            scope.for_each(
                unanswered.chunks(height),
                || source.band(height),
                |band, numbers| {
                    let batch = queries.select(numbers.iter().copied());
                    let offsets = Vec::from_iter(
                        (0..batch.len()).map(|at| self.offset(exact, batch.row(at))),
                    );
                    let search = |&number: &usize| {
                        QuerySearch::new(
                            exact,
                            (number, queries.row(number)),
                            neighbor_limit,
                            ties.step,
                        )
                    };
                    source.load(band, &batch, 0..batch.len());
                    let (searches, sizes) =
                        (numbers.iter().map(search).collect(), (source.tiles(), usize::MAX));
                    sweep((scope, exact), searches, sizes, results, &mut |tile, searches| {
                        let values = source.evaluate(band, &batch, tile).as_chunks().0;
                        let work = values.iter().zip(&offsets).zip(searches);
                        dispatch!(cpu.level, simd => for ((values, &offset), search) in work {
                            self.collect(simd, tile, values, (offset, ties.zero_is_exact), search);
                        });
                    });
                },
            );
        })
    }

    /// Adds to a search the rows of the tile that its limit does not rule out.
    #[inline(always)]
    fn collect<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        values: &[T; TILE],
        (offset, zero_is_exact): (f64, bool),
        search: &mut QuerySearch,
    ) {
        let (lanes, span, factor) =
            (T::Native::<S>::LEN, self.source.span(tile), T::nearest(self.factor));
        let offsets = &self.offsets.as_chunks::<TILE>().0[tile];
        let mut threshold = search.later_ceiling - offset;
        if zero_is_exact
            && offset > 0.0
            && search.best.last_row().is_some()
            && search.best.limit() <= 1.0
        {
            threshold = threshold.min(-T::TINY.wide());
        }
        let threshold = T::nearest(threshold);
        for at in vectors(span.len(), lanes) {
            let own = T::Native::<S>::from_slice(simd, &offsets[at..at + lanes]);
            let bounds =
                T::Native::<S>::from_slice(simd, &values[at..at + lanes]).mul_add(factor, own);
            let passing = bounds.simd_le(threshold);
            if passing.any_true() {
                for lane in lanes_of(passing.to_bitmask()).filter(|lane| at + lane < span.len()) {
                    search.pending.push((bounds[lane].wide() + offset, span.start + at + lane));
                }
            }
        }
    }
}
