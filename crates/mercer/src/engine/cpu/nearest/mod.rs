//! Exact nearest neighbors.
//!
//! Each method only proposes candidates, by a lower bound that allows for its own rounding. The
//! distances that rank them come from [`exact`], so all methods return the same answer.

mod embedding;
mod exact;
mod heap;
mod scan;
mod tree;

use std::sync::OnceLock;

pub use self::exact::ExactDistance;
pub use self::heap::{NeighborHeap, NeighborLists};

use self::embedding::Embedding;
use self::scan::Screening;
use self::tree::KdTree;
use super::Cpu;
use super::algebra::MEMORY_COST;
use crate::data::{Matrix, Precision};
use crate::engine::{Budget, Distance, NeighborLimit, Neighborhoods, Real, Rows, Search};
use crate::error::Result;

pub struct Index {
    exact: ExactDistance,
    /// The least precision in which tiles can screen these rows.
    precision: Precision,
    pruning: Pruning,
    /// The data for a full scan in each precision, packed when a search first needs it.
    single: OnceLock<Screening<f32>>,
    double: OnceLock<Screening<f64>>,
}

enum Pruning {
    Tree(KdTree),
    Embedding(Box<Embedding>),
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
        let exact = ExactDistance::new(self, distance, rows)?;
        let range = exact.check_rows(&exact.rows.matrix)?;
        let pruning = if let Some(tree) = KdTree::build(self, &exact, count, budget)? {
            Pruning::Tree(tree)
        } else if range == Precision::Single
            && let Some(embedding) = Embedding::build(self, &exact, count, budget)?
        {
            Pruning::Embedding(Box::new(embedding))
        } else {
            Pruning::None
        };
        let precision = range.max(exact.rows.matrix.precision());
        Ok(Index { exact, precision, pruning, single: OnceLock::new(), double: OnceLock::new() })
    }

    fn method(index: &Index) -> (&'static str, String) {
        match &index.pruning {
            Pruning::Tree(_) => {
                ("tree", "there are few enough features for a k-d tree to skip most rows".into())
            }
            Pruning::Embedding(embedding) => (
                "pruned-scan",
                format!(
                    "a lower bound from {} principal components rules out most rows",
                    embedding.components()
                ),
            ),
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
        let exact = &index.exact;
        let range = exact.check_rows(queries)?;
        let (results, budget) =
            NeighborLists::new(queries.rows(), neighbor_limit, exact.len(), budget)?;
        let queries = Rows::all(queries);
        match &index.pruning {
            Pruning::Tree(tree) => tree.search(self, exact, &queries, neighbor_limit, &results)?,
            Pruning::Embedding(embedding) if range == Precision::Single => {
                embedding.search(self, exact, &queries, neighbor_limit, &results)?;
            }
            Pruning::Embedding(_) | Pruning::None => {}
        }
        let unanswered = results.unanswered();
        if unanswered.is_empty() {
            return results.finish();
        }
        let precision = index.precision.max(range).max(queries.matrix.precision());
        match (&exact.distance, precision) {
            (Distance::Precomputed(_), _) => {
                let cost = (unanswered.len() * exact.len()) as f64 * 8.0 * MEMORY_COST;
                self.workers.for_each(cost, unanswered.iter(), |&query| {
                    let mut best = NeighborHeap::new(neighbor_limit);
                    let x = exact.query(queries.row(query));
                    (0..exact.len()).for_each(|row| best.offer(exact.to(x, row), row));
                    results.set(query, best);
                })?;
            }
            (Distance::Kernel(_), _)
            | (Distance::Statistic(_) | Distance::Cosine, Precision::Double) => {
                self.screen(&index.double, exact, budget)?.search(
                    self,
                    exact,
                    &queries,
                    &unanswered,
                    neighbor_limit,
                    &results,
                )?;
            }
            (Distance::Statistic(_) | Distance::Cosine, Precision::Single) => {
                self.screen(&index.single, exact, budget)?.search(
                    self,
                    exact,
                    &queries,
                    &unanswered,
                    neighbor_limit,
                    &results,
                )?;
            }
        }
        results.finish()
    }
}

impl Cpu {
    fn screen<'a, T: Real>(
        &self,
        slot: &'a OnceLock<Screening<T>>,
        exact: &ExactDistance,
        budget: Budget,
    ) -> Result<&'a Screening<T>> {
        match slot.get() {
            Some(screen) => Ok(screen),
            None => Screening::full(self, exact, budget).map(|screen| slot.get_or_init(|| screen)),
        }
    }
}
