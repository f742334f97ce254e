//! The rows of a Nyström problem, as the sums that can be asked of them.

use serde::{Deserialize, Serialize};

use super::hinge::{HingeSum, Smoothed};
use crate::data::{Array, Precision};
use crate::engine::Algebra;
use crate::error::Result;

/// The training rows, which may be in memory, in a stream or on a cluster.
pub trait Shards<E: Algebra> {
    /// Fixes the centers, as positions among the candidates, and the tiles' usual precision.
    /// `spare` bytes may go to keeping K(X, Z).
    fn prepare(&mut self, centers: &[usize], precision: Precision, spare: usize) -> Result<()>;

    /// The sum over all the rows.
    fn reduce(&self, request: &Request) -> Result<Reply<E>>;
}

/// A sum over the rows, with all that it depends on, so that any shard can answer at any time.
pub struct Request {
    pub sum: Sum,
    /// A column for each function f: its a, and then its b.
    pub functions: Array,
}

/// What each row adds, times its weight. The result has a row for each center: K(Z, x)·gᵀ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Sum {
    /// g = f − y, with the target y that is listed for each function, or with none, 0.
    Square { targets: Vec<Option<usize>>, precision: Precision },
    /// g = p − y, the gradient of the cross-entropy.
    Logistic { share: RowSubset, precision: Precision },
    /// g is the cross-entropy's Hessian at the first half of the functions, times the second half.
    /// Rows may be sampled, each with a chance of at least `c` times its curvature.
    Curvature { c: f64 },
    /// A sum for each of these support vector machines. The other columns of the result are 0.
    Hinges { machines: Vec<Smoothed>, sum: HingeSum, precision: Precision },
    /// g has one entry that is not 0, in a column that the rows take in turn: a random sign, over
    /// the root of the weight. So the result times its transpose is KᵀSK on average. S may also hold
    /// a function's curvature.
    Sketch {
        share: RowSubset,
        buckets: usize,
        leading: usize,
        curvature: Option<Curvature>,
        seed: u64,
    },
}

/// Whose curvature a sketch weighs the rows by.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Curvature {
    /// One class's in the cross-entropy. Rows may be sampled, as in [`Sum::Curvature`].
    Logistic {
        class: usize,
        c: f64,
    },
    Hinges(Smoothed),
}

/// The rows whose position in the whole data set equals `remainder` modulo `of`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowSubset {
    pub remainder: usize,
    pub of: usize,
}

impl RowSubset {
    pub const ALL: Self = Self { remainder: 0, of: 1 };
}

/// Replies of separate shards add up.
pub struct Reply<E: Algebra> {
    pub sums: E::Mat<f64>,
    /// The same sums for a feature that is always 1.
    pub ones: Vec<f64>,
    /// The cross-entropy, where its gradient was asked for.
    pub loss: f64,
    /// How many rows it took.
    pub rows: usize,
    /// The least precision in which `sums` can be sent to another machine.
    pub precision: Precision,
}

impl<E: Algebra> Reply<E> {
    pub fn add(&mut self, engine: &E, other: &Self) -> Result<()> {
        self.ones.iter_mut().zip(&other.ones).for_each(|(sum, term)| *sum += term);
        self.loss += other.loss;
        self.rows += other.rows;
        self.precision = self.precision.max(other.precision);
        engine.combine(&mut self.sums, &other.sums, |_| (1.0, 1.0))
    }
}
