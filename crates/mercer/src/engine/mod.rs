//! The kernel matrix as an operator. Imports `kernel` and `data`.
//!
//! Within this folder, each of these may import only those before it: the traits (the files here
//! other than `backend`), `cpu`, `cuda::driver`, `cuda::operations` and `backend`.
//!
//! Solvers never evaluate a kernel or touch a long vector. They are generic over [`Engine`], and
//! ask it for a few coarse operations on matrices that it owns, so that only scalars and index
//! lists cross between them inside a loop. Every operation gives the same bits at any thread
//! count, and may fail with `Error::Cancelled`.

// A new kernel, statistic or profile must fail to compile wherever it is not yet handled.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod algebra;
mod backend;
mod budget;
mod cpu;
mod cuda;
mod loss;
mod normal;
mod real;
mod rows;
mod search;
mod smo;
#[cfg(test)]
mod tests;
mod vecchia;

pub use search::Neighborhoods;

pub(crate) use algebra::{Algebra, Op, Shaped};
pub(crate) use backend::{Backend, PerDevice};
pub(crate) use budget::Budget;
pub(crate) use cpu::{
    Conditioning, Cpu, Dense, DensitySum, DensityTree, Derivatives, LocalSystems, NO_ROW, lock,
};
pub(crate) use loss::{RowLoss, logistic_slopes, softmax};
pub(crate) use normal::{Normal, SKETCH_RUN, Summands, Sums};
pub(crate) use real::Real;
pub(crate) use rows::Rows;
pub(crate) use search::{Distance, NeighborLimit, Search};
pub(crate) use smo::{MAX_WORKING_SET, Smo, Variable, WorkingSet};
pub(crate) use vecchia::VecchiaFactor;

use crate::error::Result;
use crate::kernel::Formula;

/// What an operator costs. Time is in float32 multiply-adds, so that choices made from it are
/// repeatable.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// The time to evaluate one entry.
    pub entry: f64,
    /// The time to read one cached entry.
    pub cached_entry: f64,
    /// The memory that the operator holds, and that its operations need for tiles.
    pub bytes: usize,
    /// The memory that [`Engine::cache_tiles`] could use. It is 0 if caching tiles would not save time.
    pub cacheable_bytes: usize,
}

/// Below this tolerance, the rounding of the fast multipole method rules it out.
pub const MIN_FAST_RTOL: f64 = 1e-13;
/// It may still aim at this one, for a caller that checks the result by direct sums.
pub const MIN_CHECKED_RTOL: f64 = 1e-14;

/// How close a fast product must be to K·V, relative to |K|·|V|.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub rtol: f64,
    /// Whether it holds for every entry, however small. Otherwise it holds for each column's norm,
    /// and no entry's error is above `rtol` times its column's greatest entry.
    pub is_entrywise: bool,
    /// Whether the caller checks the result.
    pub is_checked: bool,
}

impl Tolerance {
    pub fn in_norm(rtol: f64) -> Self {
        Self { rtol, is_entrywise: false, is_checked: false }
    }
}

/// A method that multiplies by K(Z, Z) in less than n² time.
#[derive(Clone, Copy, Debug)]
pub struct FastSum {
    /// What a fit report calls it.
    pub name: &'static str,
    /// The time of one product, in float32 multiply-adds.
    pub cost: f64,
    /// The memory that its plan holds, and that a product needs.
    pub bytes: f64,
}

pub trait Engine: Algebra {
    /// K(·, Z) for one kernel and one list of rows Z, evaluated in `T`.
    type Operator<'a, T: Real>: Send + Sync;

    /// What [`operator`](Self::operator) would cost, without building it.
    fn cost<T: Real>(&self, formula: &Formula, z: &Rows) -> Cost;

    /// Prepares K(·, Z). The caller must have checked with [`Formula::check_rows`] that `T` can hold the
    /// kernel's values on all the rows that it will be used with.
    fn operator<'a, T: Real>(
        &self,
        formula: &Formula,
        z: Rows<'a>,
    ) -> Result<Self::Operator<'a, T>>;

    /// Stores as much of K(Z, Z) as fits in `bytes`, if that speeds up
    /// [`apply_symmetric`](Self::apply_symmetric), whose results do not change.
    fn cache_tiles<T: Real>(&self, k: &mut Self::Operator<'_, T>, bytes: usize) -> Result<()>;

    /// k(x, x) for each row.
    fn diagonal(&self, formula: &Formula, x: &Rows) -> Vec<f64>;

    /// K(Z, X): one column for each row of X.
    fn block<T: Real>(&self, k: &Self::Operator<'_, T>, x: &Rows) -> Result<Self::Mat<T>>;

    /// K(X, Z)·V.
    fn apply<T: Real>(
        &self,
        k: &Self::Operator<'_, T>,
        x: &Rows,
        v: &Self::Mat<f64>,
    ) -> Result<Self::Mat<f64>>;

    /// K(Z, Z)·V, evaluating each pair only once if that saves time.
    fn apply_symmetric<T: Real>(
        &self,
        k: &Self::Operator<'_, T>,
        v: &Self::Mat<f64>,
    ) -> Result<Self::Mat<f64>>;

    /// K(X, Z)·V in less than n² time.
    ///
    /// It gives `None` if [`apply`](Self::apply) in `T` is faster, or if no such method
    /// suits the kernel or fits in `bytes`.
    fn apply_fast<T: Real>(
        &self,
        _formula: &Formula,
        _rows: (&Rows, &Rows),
        _v: &Self::Mat<f64>,
        _tolerance: Tolerance,
        _bytes: f64,
    ) -> Result<Option<Self::Mat<f64>>> {
        Ok(None)
    }

    /// Makes [`apply_symmetric`](Self::apply_symmetric) take less than n² time, if that is faster for
    /// so many columns and fits in `bytes`. It then multiplies by a symmetric matrix whose distance
    /// from K, in the spectral norm, is within `rtol` times K's greatest row sum.
    fn accelerate<T: Real>(
        &self,
        _k: &mut Self::Operator<'_, T>,
        _formula: &Formula,
        _columns: usize,
        _rtol: f64,
        _bytes: f64,
    ) -> Result<Option<FastSum>> {
        Ok(None)
    }

    /// Whether the engine has [`vecchia`](Self::vecchia) for this kernel and these rows.
    fn has_vecchia(&self, _formula: &Formula, _z: &Rows) -> bool {
        false
    }

    /// The sparse factor of the inverse of K(Z, Z) + diag(`noise`).
    fn vecchia(&self, _formula: &Formula, _z: &Rows, _noise: &[f64]) -> Result<VecchiaFactor> {
        unreachable!("the caller has asked `has_vecchia`")
    }

    /// X·W, with no kernel. Columns of a sparse X beyond W's rows are ignored.
    fn project(&self, x: &Rows, w: &Self::Mat<f64>) -> Result<Self::Mat<f64>>;

    /// Xᵀ·V, with no kernel.
    fn accumulate(&self, x: &Rows, v: &Self::Mat<f64>) -> Result<Self::Mat<f64>>;

    /// The results of `count` independent tasks, up to `concurrency` of them at a time. They may
    /// use the engine, and do not reach the observer; together they cost about `cost`.
    fn map_parallel<R: Send + Sync>(
        &self,
        count: usize,
        concurrency: usize,
        cost: f64,
        task: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>>;

    /// Tells the observer how far a stage has come, and fails if it has cancelled.
    fn report(&self, stage: &'static str, fraction: f64) -> Result<()>;

    /// Fails if the observer has cancelled.
    fn check_cancelled(&self) -> Result<()>;

    /// Runs `work` as a stage whose progress is that of the engine's operations inside it.
    fn stage<R>(&self, stage: &'static str, work: impl FnOnce() -> Result<R>) -> Result<R>;
}
