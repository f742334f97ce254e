//! The engine's part in sequential minimal optimization: one round on a working set.

use std::ops::Range;

use super::{Engine, Real, Rows};
use crate::error::Result;
use crate::kernel::Formula;

/// The size of a working set that every engine supports, in at most 16 bytes for each pair of
/// variables.
pub const MAX_WORKING_SET: usize = 1024;

/// One variable β of the problem: minimize ½βᵀKβ − tᵀβ within bounds, keeping each group's sum.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// Its row, among those of the subproblem.
    pub row: usize,
    /// 0 or 1.
    pub group: usize,
    pub value: f64,
    pub lower: f64,
    pub upper: f64,
    /// t.
    pub target: f64,
}

impl Variable {
    pub fn can_rise(&self) -> bool {
        self.value < self.upper
    }

    pub fn can_fall(&self) -> bool {
        self.value > self.lower
    }
}

/// The variables that a round may change.
pub struct WorkingSet {
    pub variables: Vec<Variable>,
    /// Each variable's slope: the negative gradient t − Kβ, minus any constant for each group.
    pub slopes: Vec<f64>,
    /// The round ends at this KKT gap within the set, or after this many steps.
    pub gap: f64,
    pub steps: usize,
}

pub trait Smo: Engine {
    /// Kernel rows in `T`, shared by problems that have rows in common.
    type RowCache<'a, T: Real>: Sync;
    /// One binary problem's view of the row cache.
    type Subproblem<'a, T: Real>;

    /// Prepares for problems whose rows are each some of the `segments`, with `bytes` to keep rows
    /// in.
    fn row_cache<'a, T: Real>(
        &self,
        formula: &Formula,
        rows: Rows<'a>,
        segments: Vec<Range<usize>>,
        bytes: usize,
    ) -> Result<Self::RowCache<'a, T>>;

    /// Opens the problem whose rows are those of these segments, one after the other.
    fn subproblem<'a, T: Real>(
        &self,
        cache: &'a Self::RowCache<'_, T>,
        segments: &[usize],
    ) -> Self::Subproblem<'a, T>;

    /// The results of `count` tasks that each solve problems of the cache, as in
    /// [`map_parallel`](Engine::map_parallel).
    fn map_problems<T: Real, R: Send + Sync>(
        &self,
        _cache: &Self::RowCache<'_, T>,
        (count, concurrency): (usize, usize),
        cost: f64,
        task: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map_parallel(count, concurrency, cost, task)
    }

    /// Whether kernel rows are cached. Updating every row's gradient then costs little more than
    /// updating a few.
    fn caches_rows<T: Real>(subproblem: &Self::Subproblem<'_, T>) -> bool;

    /// The most variables that are best optimized as one working set, within the same memory.
    fn max_working_set<T: Real>(subproblem: &Self::Subproblem<'_, T>) -> usize;

    /// Optimizes the working set by SMO with second-order pair selection (Fan, Chen and Lin, 2005),
    /// and adds the change in Kβ to `fitted` at the `active` rows. Returns the steps taken.
    fn round<T: Real>(
        &self,
        subproblem: &mut Self::Subproblem<'_, T>,
        set: &mut WorkingSet,
        active: &[usize],
        fitted: &mut [f64],
    ) -> Result<usize>;

    /// K(X, Z)·v for a Z that is used once.
    fn apply_once<T: Real>(
        &self,
        formula: &Formula,
        x: &Rows,
        z: Rows,
        v: Vec<f64>,
    ) -> Result<Vec<f64>> {
        if v.is_empty() {
            return Ok(vec![0.0; x.len()]);
        }
        let v = self.upload(&v.into())?;
        // The linear kernel's product is X(Zᵀv), unless that vector would be longer than the data.
        let compact = z.features() <= 4 * z.matrix.stored().len();
        let product = match compact.then(|| formula.linear_factors(z.features())).flatten() {
            Some(factors) => {
                let mut w = self.accumulate(&z, &v)?;
                self.scale_rows(
                    &mut w,
                    &self.upload(
                        &Vec::from_iter(factors.iter().map(|factor| factor * factor)).into(),
                    )?,
                )?;
                self.project(x, &w)?
            }
            None => self.apply(&self.operator::<T>(formula, z)?, x, &v)?,
        };
        Ok(self.download(&product)?.into_vec())
    }
}
