//! The normal equations of a tall K(X, Z), with many rows X and few rows Z. Nyström solvers need
//! nothing else.

use super::{Engine, Real, RowLoss, Rows};
use crate::error::Result;

/// Which rows of X a sum runs over, and what each is multiplied by.
pub struct Summands<'a, M> {
    /// Their positions, in ascending order, unless it is all of them.
    pub subset: Option<&'a [usize]>,
    /// A column with a factor for each of those, unless all are 1.
    pub factors: Option<&'a M>,
}

/// What [`Normal::apply_normal`] finds.
pub struct Sums<M> {
    /// Kᵀ·G.
    pub product: M,
    /// The column sums of G.
    pub totals: Vec<f64>,
    /// The cross-entropy, if that is the loss.
    pub loss: f64,
    /// A column for each row of the sum, if they were asked for.
    pub probabilities: Option<M>,
}

impl<'a, M> Summands<'a, M> {
    pub fn map<N>(self, part: impl Fn(&'a M) -> &'a N) -> Summands<'a, N> {
        Summands { subset: self.subset, factors: self.factors.map(part) }
    }
}

impl<M> Sums<M> {
    pub fn map<N>(self, wrap: impl Fn(M) -> N) -> Sums<N> {
        let Self { product, totals, loss, probabilities } = self;
        Sums { product: wrap(product), totals, loss, probabilities: probabilities.map(wrap) }
    }
}

pub trait Normal: Engine {
    /// K(X, Z) for one X, with the part of it that is cached.
    type Tall<'a, T: Real>: Sync;

    /// Prepares K(X, Z), and caches as much as fits in `bytes` if that saves time. Results do not
    /// change.
    fn tall<'a, T: Real>(
        &self,
        k: Self::Operator<'a, T>,
        x: Rows<'a>,
        bytes: usize,
    ) -> Result<Self::Tall<'a, T>>;

    /// K·V for the rows of X in `subset`, which ascend, or for all of them.
    fn apply_tall<T: Real>(
        &self,
        k: &Self::Tall<'_, T>,
        subset: Option<&[usize]>,
        v: &Self::Mat<f64>,
    ) -> Result<Self::Mat<f64>>;

    /// Kᵀ·G, where G = g(K·V + b), evaluating each tile once. What g holds is indexed by position
    /// in X.
    fn apply_normal<T: Real>(
        &self,
        k: &Self::Tall<'_, T>,
        rows: Summands<Self::Mat<f64>>,
        v: &Self::Mat<f64>,
        b: &[f64],
        g: RowLoss<Self::Mat<f64>>,
    ) -> Result<Sums<Self::Mat<f64>>>;

    /// A count sketch. It assigns the rows to `buckets` in rotation, beginning with bucket `first`.
    /// Each bucket is a column Σ K(Z, xᵢ) over the `leading` rows of Z. Their number is a multiple
    /// of [`SKETCH_RUN`].
    fn sketch<T: Real>(
        &self,
        k: &Self::Tall<'_, T>,
        rows: Summands<Self::Mat<f64>>,
        leading: usize,
        buckets: usize,
        first: usize,
    ) -> Result<Self::Mat<f64>>;
}

/// The buckets of a sketch that an engine fills together.
pub const SKETCH_RUN: usize = 96;
