//! The interface for exact neighbor search.

use std::sync::Arc;

use super::Budget;
use crate::data::Matrix;
use crate::error::Result;
use crate::kernel::{Atom, PointMetric, Tree};

/// What rows are ranked by. Ties go to the lower row.
#[derive(Clone, Debug)]
pub enum Distance {
    /// Squared Euclidean, Manhattan or χ² distance: an atom with no profile.
    Statistic(Atom),
    /// 1 − cos(x, z).
    Cosine,
    /// k(x, x) − 2k(x, z) + k(z, z). That saturates if the kernel is radial, so then it is
    /// ln k(x, x) − ln k(x, z).
    Kernel(Arc<Tree<Atom>>),
    /// A metric that no kernel is built on. For a boolean one, every value must be 0 or 1.
    Metric(PointMetric),
    /// The query's entry in each of these columns.
    Precomputed(Arc<[usize]>),
}

/// Which rows a query gets: the nearest, up to `count` of them, no further than `radius`.
#[derive(Clone, Copy, Debug)]
pub struct NeighborLimit {
    pub count: usize,
    pub radius: f64,
}

/// For each query, its neighbors from nearest to farthest, with ties in row order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Neighborhoods {
    /// Query `i` has the entries from `offsets[i]` up to `offsets[i + 1]`.
    pub offsets: Vec<usize>,
    /// The neighbors' numbers among the training rows.
    pub rows: Vec<usize>,
    /// Their distances.
    pub distances: Vec<f64>,
}

impl Neighborhoods {
    /// Each query's rows and distances.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[usize], &[f64])> {
        (self.offsets.windows(2))
            .map(|span| (&self.rows[span[0]..span[1]], &self.distances[span[0]..span[1]]))
    }
}

pub trait Search {
    /// Rows arranged for search.
    type Index: Send + Sync;

    /// Arranges `rows` for queries that want about `count` neighbors.
    fn index(
        &self,
        distance: Distance,
        rows: Matrix<'static>,
        count: usize,
        budget: Budget,
    ) -> Result<Self::Index>;

    /// The method that the index uses, and why.
    fn method(index: &Self::Index) -> (&'static str, String);

    /// Each query's neighbors, with distances computed in float64 by direct differences.
    fn nearest(
        &self,
        index: &Self::Index,
        queries: &Matrix,
        neighbor_limit: NeighborLimit,
        budget: Budget,
    ) -> Result<Neighborhoods>;
}
