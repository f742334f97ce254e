//! The rows that a lower bound has not ruled out for a query, and their exact distances.

use super::exact::{ExactDistance, Query};
use super::heap::{NeighborHeap, NeighborLists};
use crate::data::Row;
use crate::engine::NeighborLimit;
use crate::engine::cpu::workers::JobScope;

const MIN_PENDING: usize = 48;
const MAX_PENDING: usize = 4096;

/// One query's search. Exact distances are deferred, because later rows rule out most candidates.
pub struct QuerySearch<'a> {
    number: usize,
    query: Query<'a>,
    wanted: usize,
    /// See [`Ties::step`](super::exact::Ties::step).
    step: f64,
    pub best: NeighborHeap,
    /// No row whose lower bound is above this can be a neighbor.
    ceiling: f64,
    /// The same for rows after all of those found, which lose a tie.
    pub later_ceiling: f64,
    /// Lower bounds, with their rows.
    pub pending: Vec<(f64, usize)>,
    /// How many candidates may be pending before the limit is tightened.
    pending_limit: usize,
    evaluated: usize,
}

/// Answers a batch of searches, unless that takes more than `max_evaluations` exact distances. Returns
/// whether it did. `collect` gives them their candidates from each tile in turn.
pub fn sweep(
    (scope, exact): (&JobScope, &ExactDistance),
    mut searches: Vec<QuerySearch>,
    (tiles, max_evaluations): (usize, usize),
    results: &NeighborLists,
    collect: &mut dyn FnMut(usize, &mut [QuerySearch]),
) -> bool {
    for tile in 0..tiles {
        collect(tile, &mut searches);
        searches.iter_mut().for_each(|search| search.tighten(exact));
        let evaluated: usize = searches.iter().map(|search| search.evaluated).sum();
        if scope.is_cancelled() || evaluated > max_evaluations {
            return false;
        }
    }
    for mut search in searches {
        search.pending.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        search.evaluate(exact, search.pending.len());
        results.set(search.number, search.best);
    }
    true
}

/// The set bits of a mask, from the lowest.
#[inline(always)]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl<'a> QuerySearch<'a> {
    pub fn new(
        exact: &ExactDistance,
        (number, row): (usize, Row<'a>),
        neighbor_limit: NeighborLimit,
        step: f64,
    ) -> Self {
        let ceiling = exact.ceiling(neighbor_limit.radius);
        Self {
            number,
            query: exact.query(row),
            wanted: neighbor_limit.count,
            step,
            best: NeighborHeap::new(neighbor_limit),
            ceiling,
            later_ceiling: ceiling,
            pending: Vec::new(),
            pending_limit: MIN_PENDING,
            evaluated: 0,
        }
    }

    /// Evaluates the candidates with the lowest bounds, and drops those that they rule out.
    fn tighten(&mut self, exact: &ExactDistance) {
        let count = self.pending.len();
        if count >= MAX_PENDING {
            return self.evaluate(exact, count);
        }
        if count < self.pending_limit.max(self.wanted.saturating_mul(2)) {
            return;
        }
        self.pending
            .select_nth_unstable_by(self.wanted, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        self.evaluate(exact, self.wanted);
        let mut pending = std::mem::take(&mut self.pending);
        pending.retain(|&candidate| self.may_win(candidate));
        self.pending_limit = MIN_PENDING + pending.len() * 3 / 2;
        self.pending = pending;
    }

    fn may_win(&self, (bound, row): (f64, usize)) -> bool {
        bound <= self.later_ceiling || (bound <= self.ceiling && self.best.last_row() > Some(row))
    }

    /// Settles the first `count` candidates.
    fn evaluate(&mut self, exact: &ExactDistance, count: usize) {
        for at in 0..count {
            let (bound, row) = self.pending[at];
            if self.may_win((bound, row)) {
                self.pending[at + 1..count]
                    .first()
                    .into_iter()
                    .for_each(|&(_, next)| exact.prefetch(next));
                self.best.offer(exact.to(self.query, row), row);
                self.ceiling = exact.ceiling(self.best.limit());
                self.later_ceiling = self.ceiling - self.best.last_row().map_or(0.0, |_| self.step);
                self.evaluated += 1;
            }
        }
        self.pending.drain(..count);
    }
}
