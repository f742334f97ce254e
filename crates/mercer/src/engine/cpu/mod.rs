//! The engine for CPUs: cache-sized tiles, a private thread pool, and vector code that is compiled
//! for each instruction set and chosen at run time. Imports the engine's traits, and must not
//! import `cuda` or `backend`.

mod algebra;
mod apply;
mod buffer;
mod contract;
mod convolution;
mod cosines;
mod dense;
mod density;
mod derivatives;
mod eigen;
mod factor;
mod fast;
mod lanes;
mod linear;
mod nearest;
mod normal;
mod operator;
mod prefetch;
mod smo;
mod tall;
mod thin;
mod tile;
mod workers;

use fearless_simd::Level;

pub use self::dense::Dense;
pub use self::density::{DensitySum, DensityTree};
pub use self::derivatives::{Conditioning, Derivatives, LocalSystems, NO_ROW};
pub use self::nearest::{ExactDistance, NeighborHeap, NeighborLists};
pub use self::tile::CANCELLATION_LIMIT;
pub use self::workers::lock;

use self::fast::SymmetricPlan;
use self::operator::Operator;
use self::workers::Workers;
use super::{Cost, Engine, FastSum, Real, Rows, Tolerance, VecchiaFactor};
use crate::context::Context;
use crate::error::Result;
use crate::kernel::Formula;

pub struct Cpu {
    workers: Workers,
    level: Level,
}

impl Cpu {
    pub fn new(context: &Context) -> Self {
        Self { workers: Workers::new(context), level: Level::new() }
    }

    pub fn workers(&self) -> &Workers {
        &self.workers
    }

    /// An engine for each instruction set that this CPU has, from the widest down.
    #[cfg(test)]
    pub fn at_every_level(context: &Context) -> Vec<Self> {
        let best = Level::new();
        let mut levels = vec![best];
        #[cfg(target_arch = "x86_64")]
        levels.extend(best.as_avx512().and(best.as_avx2()).map(Level::Avx2));
        levels.push(Level::baseline());
        levels.into_iter().map(|level| Self { level, ..Self::new(context) }).collect()
    }
}

impl Engine for Cpu {
    type Operator<'a, T: Real> = Operator<'a, T>;

    fn cost<T: Real>(&self, formula: &Formula, z: &Rows) -> Cost {
        Operator::<T>::cost(formula, z)
    }

    fn operator<'a, T: Real>(&self, formula: &Formula, z: Rows<'a>) -> Result<Operator<'a, T>> {
        Operator::new(self, formula, z)
    }

    fn cache_tiles<T: Real>(&self, k: &mut Operator<T>, bytes: usize) -> Result<()> {
        k.cache_tiles(self, bytes)
    }

    fn diagonal(&self, formula: &Formula, x: &Rows) -> Vec<f64> {
        let entry = |i| match formula {
            Formula::Precomputed => x.row(i).at(x.number(i)),
            Formula::Computed(tree) if tree.is_radial() => tree.evaluate(&|_| 1.0),
            Formula::Computed(tree) => tree.value(x.row(i), x.row(i)),
        };
        (0..x.len()).map(entry).collect()
    }

    fn block<T: Real>(&self, k: &Operator<T>, x: &Rows) -> Result<Self::Mat<T>> {
        k.block(self, x)
    }

    fn apply<T: Real>(
        &self,
        k: &Operator<T>,
        x: &Rows,
        v: &Self::Mat<f64>,
    ) -> Result<Self::Mat<f64>> {
        apply::rectangular(self, k, x, v)
    }

    fn apply_symmetric<T: Real>(
        &self,
        k: &Operator<T>,
        v: &Self::Mat<f64>,
    ) -> Result<Self::Mat<f64>> {
        match &k.plan {
            Some(plan) => plan.apply::<T>(self, k.source.rows(), v),
            None => apply::symmetric(self, k, v),
        }
    }

    fn apply_fast<T: Real>(
        &self,
        formula: &Formula,
        rows: (&Rows, &Rows),
        v: &Self::Mat<f64>,
        tolerance: Tolerance,
        bytes: f64,
    ) -> Result<Option<Self::Mat<f64>>> {
        fast::product::<T>(self, formula, rows, v, tolerance, bytes)
    }

    fn accelerate<T: Real>(
        &self,
        k: &mut Operator<T>,
        formula: &Formula,
        columns: usize,
        rtol: f64,
        bytes: f64,
    ) -> Result<Option<FastSum>> {
        k.plan = None;
        k.plan = SymmetricPlan::new::<T>(self, formula, k.source.rows(), columns, rtol, bytes)?;
        Ok(k.plan.as_ref().map(SymmetricPlan::summary))
    }

    fn has_vecchia(&self, formula: &Formula, z: &Rows) -> bool {
        fast::vecchia::supports(formula, z)
    }

    fn vecchia(&self, formula: &Formula, z: &Rows, noise: &[f64]) -> Result<VecchiaFactor> {
        fast::vecchia::factorize(self, formula, z, noise)
    }

    fn project(&self, x: &Rows, w: &Self::Mat<f64>) -> Result<Self::Mat<f64>> {
        linear::project(self, x, w)
    }

    fn accumulate(&self, x: &Rows, v: &Self::Mat<f64>) -> Result<Self::Mat<f64>> {
        linear::accumulate(self, x, v)
    }

    fn map_parallel<R: Send + Sync>(
        &self,
        count: usize,
        concurrency: usize,
        cost: f64,
        task: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.workers.map_parallel(count, concurrency, cost, task)
    }

    fn report(&self, stage: &'static str, fraction: f64) -> Result<()> {
        self.workers.report(stage, fraction)
    }

    fn check_cancelled(&self) -> Result<()> {
        self.workers.check_cancelled()
    }

    fn stage<R>(&self, stage: &'static str, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.workers.stage(stage, work)
    }
}
