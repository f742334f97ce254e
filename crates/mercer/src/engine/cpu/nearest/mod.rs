//! Exact nearest neighbors.
//!
//! Each method only proposes candidates, by a lower bound that allows for its own rounding. The
//! distances that rank them come from [`exact`], so all methods return the same answer.

mod byte_products;
mod candidates;
mod copies;
mod direct;
mod embedding;
mod exact;
mod heap;
mod norm;
mod quantized;
mod scan;
mod sketch;
mod tree;

use std::sync::OnceLock;

pub use self::exact::ExactDistance;
pub use self::heap::{NeighborHeap, NeighborLists};

use self::copies::Copies;
use self::scan::Screening;
use self::sketch::Sketch;
use self::tree::KdTree;
use super::Cpu;
use super::algebra::MEMORY_COST;
use crate::data::{Matrix, Precision};
use crate::engine::{Budget, Distance, NeighborLimit, Neighborhoods, Real, Rows, Search};
use crate::error::Result;

pub struct Index {
    /// If there are `copies`, it has only the distinct rows.
    exact: ExactDistance,
    copies: Option<Copies>,
    /// The least precision in which tiles can screen these rows.
    precision: Precision,
    pruning: Pruning,
    /// The data for a full scan in each precision, packed when a search first needs it.
    single: OnceLock<Screening<f32>>,
    double: OnceLock<Screening<f64>>,
}

enum Pruning {
    Tree32(KdTree<f32>),
    Tree64(KdTree<f64>),
    Sketch(Box<Sketch>),
    None,
}

impl Search for Cpu {
    type Index = Index;

    fn index(
        &self,
        distance: Distance,
        rows: Matrix<'static>,
        count: usize,
        budget: Budget,
    ) -> Result<Index> {
        let mut exact = ExactDistance::new(self, distance, rows)?;
        let range = exact.check_rows(&exact.rows.matrix)?;
        let copies =
            (!exact.formula.is_precomputed()).then(|| Copies::find(&exact.rows, budget)).flatten();
        if let Some(copies) = &copies {
            exact = exact.select(&copies.firsts());
        }
        let precision = range.max(precision_of(&exact.rows.matrix));
        let tree = match precision {
            Precision::Single => KdTree::build(self, &exact, count, budget)?.map(Pruning::Tree32),
            Precision::Double => KdTree::build(self, &exact, count, budget)?.map(Pruning::Tree64),
        };
        let pruning = if let Some(tree) = tree {
            tree
        } else if range == Precision::Single
            && let Some(sketch) = Sketch::build(self, &exact, count, budget)?
        {
            Pruning::Sketch(Box::new(sketch))
        } else {
            Pruning::None
        };
        Ok(Index {
            exact,
            copies,
            precision,
            pruning,
            single: OnceLock::new(),
            double: OnceLock::new(),
        })
    }

    fn method(index: &Index) -> (&'static str, String) {
        match &index.pruning {
            Pruning::Tree32(_) | Pruning::Tree64(_) => {
                ("tree", "there are few enough features for a k-d tree to skip most rows".into())
            }
            Pruning::Sketch(sketch) => match sketch.components() {
                Some(count) => (
                    "pruned-scan",
                    format!("a lower bound from {count} principal components rules out most rows"),
                ),
                None => (
                    "pruned-scan",
                    "a lower bound from 8-bit copies of the rows rules out most of them".into(),
                ),
            },
            Pruning::None => (
                "scan",
                "neither a tree nor a lower bound would be faster than comparing every row".into(),
            ),
        }
    }

    fn nearest(
        &self,
        index: &Index,
        queries: &Matrix,
        neighbor_limit: NeighborLimit,
        budget: Budget,
    ) -> Result<Neighborhoods> {
        let found = self.nearest_distinct(index, queries, neighbor_limit, budget)?;
        match &index.copies {
            Some(copies) => copies.expand(&found, neighbor_limit.count, budget),
            None => Ok(found),
        }
    }
}

/// The least precision that holds these values.
fn precision_of(rows: &Matrix) -> Precision {
    if rows.is_binary() { Precision::Single } else { rows.precision() }
}

impl Cpu {
    fn nearest_distinct(
        &self,
        index: &Index,
        queries: &Matrix,
        limit: NeighborLimit,
        budget: Budget,
    ) -> Result<Neighborhoods> {
        let exact = &index.exact;
        let range = exact.check_rows(queries)?;
        let (results, budget) = NeighborLists::new(queries.rows(), limit, exact.len(), budget)?;
        let queries = Rows::all(queries);
        match &index.pruning {
            Pruning::Tree64(tree) => tree.search(self, exact, &queries, limit, &results)?,
            Pruning::Tree32(tree) if range == Precision::Single => {
                tree.search(self, exact, &queries, limit, &results)?
            }
            Pruning::Sketch(sketch) if range == Precision::Single => {
                sketch.search(self, exact, &queries, limit, &results)?;
            }
            Pruning::Tree32(_) | Pruning::Sketch(_) | Pruning::None => {}
        }
        let unanswered = results.unanswered();
        if unanswered.is_empty() {
            return results.finish();
        }
        let precision = index.precision.max(range).max(precision_of(&queries.matrix));
        if let Some(metric) = exact.direct_metric(&queries.matrix) {
            direct::search(self, (exact, metric), &queries, limit, &results)?;
        } else if exact.formula.is_precomputed() {
            let cost = (unanswered.len() * exact.len()) as f64 * 8.0 * MEMORY_COST;
            self.workers.for_each(cost, unanswered.iter(), |&query| {
                let mut best = NeighborHeap::new(limit);
                let x = exact.query(queries.row(query));
                (0..exact.len()).for_each(|row| best.offer(exact.to(x, row), row));
                results.set(query, best);
            })?;
        } else if precision == Precision::Double || matches!(exact.distance, Distance::Kernel(_)) {
            self.screen(&index.double, exact, budget)?.search(
                self,
                exact,
                &queries,
                &unanswered,
                limit,
                &results,
            )?;
        } else {
            self.screen(&index.single, exact, budget)?.search(
                self,
                exact,
                &queries,
                &unanswered,
                limit,
                &results,
            )?;
        }
        results.finish()
    }

    fn screen<'a, T: Real>(
        &self,
        slot: &'a OnceLock<Screening<T>>,
        exact: &ExactDistance,
        budget: Budget,
    ) -> Result<&'a Screening<T>> {
        match slot.get() {
            Some(screen) => Ok(screen),
            None => Screening::new(self, exact, budget).map(|screen| slot.get_or_init(|| screen)),
        }
    }
}
