//! Exact nearest neighbors.
//!
//! Each method only proposes candidates, by a lower bound that allows for its own rounding. The
//! distances that rank them come from [`exact`], so all methods return the same answer.

mod best;
mod embedding;
mod exact;
mod scan;
mod tree;

use std::sync::OnceLock;

pub use self::best::{Answers, Best};
pub use self::exact::Exact;

use self::embedding::Embedding;
use self::scan::Screen;
use self::tree::KdTree;
use super::Cpu;
use super::algebra::STREAM;
use crate::data::{Matrix, Precision};
use crate::engine::{Budget, Distance, Neighborhoods, Reach, Real, Rows, Search};
use crate::error::Result;

pub struct Index {
    exact: Exact,
    /// The least precision in which tiles can screen these rows.
    precision: Precision,
    shortcut: Shortcut,
    /// The full scans, each packed when a search first needs it.
    single: OnceLock<Screen<f32>>,
    double: OnceLock<Screen<f64>>,
}

enum Shortcut {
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
        let exact = Exact::new(self, distance, rows)?;
        let range = exact.admit(&exact.rows.matrix)?;
        let shortcut = if let Some(tree) = KdTree::build(self, &exact, count, budget)? {
            Shortcut::Tree(tree)
        } else if range == Precision::Single
            && let Some(embedding) = Embedding::build(self, &exact, count, budget)?
        {
            Shortcut::Embedding(Box::new(embedding))
        } else {
            Shortcut::None
        };
        let precision = range.max(exact.rows.matrix.precision());
        Ok(Index { exact, precision, shortcut, single: OnceLock::new(), double: OnceLock::new() })
    }

    fn method(index: &Index) -> (&'static str, String) {
        match &index.shortcut {
            Shortcut::Tree(_) => ("tree", "in so few dimensions a k-d tree skips most rows".into()),
            Shortcut::Embedding(embedding) => (
                "pruned-scan",
                format!("{} principal components rule out most rows", embedding.components()),
            ),
            Shortcut::None => ("scan", "neither a tree nor a lower bound would pay here".into()),
        }
    }

    fn nearest(
        &self,
        index: &Index,
        queries: &Matrix,
        reach: Reach,
        budget: Budget,
    ) -> Result<Neighborhoods> {
        let exact = &index.exact;
        let range = exact.admit(queries)?;
        let (answers, budget) = Answers::new(queries.rows(), reach, exact.len(), budget)?;
        let queries = Rows::all(queries);
        match &index.shortcut {
            Shortcut::Tree(tree) => tree.search(self, exact, &queries, reach, &answers)?,
            Shortcut::Embedding(embedding) if range == Precision::Single => {
                embedding.search(self, exact, &queries, reach, &answers)?;
            }
            Shortcut::Embedding(_) | Shortcut::None => {}
        }
        let open = answers.open();
        if open.is_empty() {
            return answers.finish();
        }
        let precision = index.precision.max(range).max(queries.matrix.precision());
        match (&exact.distance, precision) {
            (Distance::Precomputed(_), _) => {
                let cost = (open.len() * exact.len()) as f64 * 8.0 * STREAM;
                self.workers.for_each(cost, open.iter(), |&query| {
                    let mut best = Best::new(reach);
                    let x = exact.query(queries.row(query));
                    (0..exact.len()).for_each(|row| best.offer(exact.to(x, row), row));
                    answers.set(query, best);
                })?;
            }
            (Distance::Kernel(_), _)
            | (Distance::Statistic(_) | Distance::Cosine, Precision::Double) => {
                self.screen(&index.double, exact, budget)?
                    .search(self, exact, &queries, &open, reach, &answers)?;
            }
            (Distance::Statistic(_) | Distance::Cosine, Precision::Single) => {
                self.screen(&index.single, exact, budget)?
                    .search(self, exact, &queries, &open, reach, &answers)?;
            }
        }
        answers.finish()
    }
}

impl Cpu {
    fn screen<'a, T: Real>(
        &self,
        slot: &'a OnceLock<Screen<T>>,
        exact: &Exact,
        budget: Budget,
    ) -> Result<&'a Screen<T>> {
        match slot.get() {
            Some(screen) => Ok(screen),
            None => Screen::full(self, exact, budget).map(|screen| slot.get_or_init(|| screen)),
        }
    }
}
