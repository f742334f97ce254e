//! The nearest rows found so far for one query, and the final lists of all queries.

use std::collections::BinaryHeap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::engine::{Budget, NeighborLimit, Neighborhoods};
use crate::error::Result;

/// The bytes that one neighbor takes, in its query's list and then in the result.
pub const NEIGHBOR_BYTES: f64 = 32.0;

/// A distance's bits and a row, ordered by both. The bits of nonnegative floats sort as the floats
/// do.
type Neighbor = (u64, usize);

pub struct NeighborHeap {
    count: usize,
    /// No row farther than this can be a neighbor.
    limit: f64,
    heap: BinaryHeap<Neighbor>,
}

impl NeighborHeap {
    pub fn new(neighbor_limit: NeighborLimit) -> Self {
        let capacity = if neighbor_limit.radius.is_finite() { 0 } else { neighbor_limit.count };
        Self {
            count: neighbor_limit.count,
            limit: neighbor_limit.radius,
            heap: BinaryHeap::with_capacity(capacity.min(1 << 16)),
        }
    }

    #[inline(always)]
    pub fn limit(&self) -> f64 {
        self.limit
    }

    /// The row that a nearer one would replace, once there are enough.
    #[inline(always)]
    pub fn last_row(&self) -> Option<usize> {
        self.heap.peek().filter(|_| self.heap.len() == self.count).map(|&(_, row)| row)
    }

    #[inline]
    pub fn offer(&mut self, distance: f64, row: usize) {
        if distance > self.limit {
            return;
        }
        let neighbor = (distance.abs().to_bits(), row);
        if self.heap.len() < self.count {
            self.heap.push(neighbor);
        } else if let Some(mut worst) = self.heap.peek_mut().filter(|worst| neighbor < **worst) {
            *worst = neighbor;
        }
        if let Some(worst) = self.heap.peek().filter(|_| self.heap.len() == self.count) {
            self.limit = f64::from_bits(worst.0);
        }
    }
}

/// One list for each query. Any thread may fill them, in any order.
pub struct NeighborLists {
    lists: Vec<OnceLock<Vec<Neighbor>>>,
    /// The neighbors found. A radius may find any number, so they are counted against the budget.
    found: AtomicUsize,
    budget: Budget,
}

impl NeighborLists {
    /// Returns the empty lists, and what is left of the budget.
    pub fn new(
        queries: usize,
        neighbor_limit: NeighborLimit,
        rows: usize,
        budget: Budget,
    ) -> Result<(Self, Budget)> {
        let budget = budget.spend(64.0 * queries as f64, "listing the neighbors")?;
        let certain = if neighbor_limit.radius.is_finite() {
            0.0
        } else {
            queries as f64 * neighbor_limit.count.min(rows) as f64
        };
        let left = budget.spend(NEIGHBOR_BYTES * certain, "listing the neighbors")?;
        let lists = (0..queries).map(|_| OnceLock::new()).collect();
        Ok((Self { lists, found: AtomicUsize::new(0), budget }, left))
    }

    pub fn set(&self, query: usize, best: NeighborHeap) {
        let found = best.heap.len() + self.found.fetch_add(best.heap.len(), Relaxed);
        let fits = self.budget.spend(NEIGHBOR_BYTES * found as f64, "").is_ok();
        self.lists[query].get_or_init(|| {
            let mut list = if fits { best.heap.into_vec() } else { Vec::new() };
            list.sort_unstable();
            list
        });
    }

    /// The queries with no answer yet.
    pub fn unanswered(&self) -> Vec<usize> {
        (0..self.lists.len()).filter(|&query| self.lists[query].get().is_none()).collect()
    }

    pub fn finish(self) -> Result<Neighborhoods> {
        let found = self.found.into_inner();
        self.budget.spend(NEIGHBOR_BYTES * found as f64, "listing the neighbors")?;
        let mut all = Neighborhoods {
            offsets: vec![0],
            rows: Vec::with_capacity(found),
            distances: Vec::with_capacity(found),
        };
        for list in self.lists {
            for (distance, row) in list.into_inner().unwrap_or_default() {
                all.rows.push(row);
                all.distances.push(f64::from_bits(distance));
            }
            all.offsets.push(all.rows.len());
        }
        Ok(all)
    }
}
