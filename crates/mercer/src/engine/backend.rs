//! The engine that a context asks for. Models name this one type, so solvers are compiled once.
//!
//! A matrix or operator belongs to the engine that made it. Passing it to the other engine is a
//! bug, and panics.

use std::ops::Range;
use std::sync::OnceLock;

use super::cpu::Cpu;
use super::cuda::Cuda;
use super::{
    Algebra, Budget, Cost, Distance, Engine, FastSum, NeighborLimit, Neighborhoods, Normal, Op,
    Real, RowLoss, Rows, Search, Shaped, Smo, Summands, Sums, Tolerance, VecchiaFactor, WorkingSet,
};
use crate::context::Context;
use crate::data::{Array, Matrix};
use crate::error::Result;
use crate::kernel::Formula;

/// The CPU's or the GPU's version of a value.
pub enum Either<C, G> {
    Cpu(C),
    Cuda(G),
}

pub type Backend = Either<Cpu, Cuda>;

impl Backend {
    pub fn new(context: &Context) -> Self {
        match context.gpu {
            None => Self::Cpu(Cpu::new(context)),
            Some(gpu) => Self::Cuda(Cuda::new(gpu.number, context)),
        }
    }

    /// The CPU engine, for work on values that have been downloaded.
    pub fn host(&self) -> &Cpu {
        match self {
            Self::Cpu(cpu) => cpu,
            Self::Cuda(cuda) => &cuda.host,
        }
    }
}

/// A value that each device prepares for itself, when it first needs it.
pub struct PerDevice<T> {
    cpu: OnceLock<T>,
    gpus: OnceLock<Vec<OnceLock<T>>>,
}

impl<T> Default for PerDevice<T> {
    fn default() -> Self {
        Self { cpu: OnceLock::new(), gpus: OnceLock::new() }
    }
}

impl<T> PerDevice<T> {
    pub fn on(&self, engine: &Backend) -> &OnceLock<T> {
        let Either::Cuda(cuda) = engine else { return &self.cpu };
        let (number, count) = cuda.device.position;
        &self.gpus.get_or_init(|| (0..count).map(|_| OnceLock::new()).collect())[number]
    }
}

/// Defines the functions with which one engine unwraps its arguments from an [`Either`], and wraps
/// its results.
macro_rules! side {
    ($module:ident, $variant:ident, $inner:ident) => {
        mod $module {
            pub use super::Either::{self, $variant as wrap};

            pub fn unwrap<C, G>(value: Either<C, G>) -> $inner {
                let wrap(inner) = value else { panic!("a value was given to the wrong engine") };
                inner
            }

            pub fn unwrap_ref<C, G>(value: &Either<C, G>) -> &$inner {
                unwrap(match value {
                    Either::Cpu(inner) => Either::Cpu(inner),
                    Either::Cuda(inner) => Either::Cuda(inner),
                })
            }

            pub fn unwrap_mut<C, G>(value: &mut Either<C, G>) -> &mut $inner {
                unwrap(match value {
                    Either::Cpu(inner) => Either::Cpu(inner),
                    Either::Cuda(inner) => Either::Cuda(inner),
                })
            }
        }
    };
}

side!(cpu, Cpu, C);
side!(cuda, Cuda, G);

/// Evaluates the body for whichever engine it is, with that side's functions in scope.
macro_rules! either {
    ($backend:expr, $engine:ident => $body:expr) => {
        match $backend {
            Either::Cpu($engine) => {
                #[allow(unused_imports)]
                use self::cpu::*;
                $body
            }
            Either::Cuda($engine) => {
                #[allow(unused_imports)]
                use self::cuda::*;
                $body
            }
        }
    };
}

type Mat<T> = Either<<Cpu as Algebra>::Mat<T>, <Cuda as Algebra>::Mat<T>>;

impl<C: Shaped, G: Shaped> Shaped for Either<C, G> {
    fn rows(&self) -> usize {
        either!(self, matrix => matrix.rows())
    }

    fn columns(&self) -> usize {
        either!(self, matrix => matrix.columns())
    }
}

impl Algebra for Backend {
    type Mat<T: Real> = Mat<T>;

    fn zeros<T: Real>(&self, rows: usize, columns: usize) -> Result<Mat<T>> {
        either!(self, e => e.zeros(rows, columns).map(wrap))
    }

    fn reserve<T: Real>(&self, rows: usize, capacity: usize) -> Result<Mat<T>> {
        either!(self, e => e.reserve(rows, capacity).map(wrap))
    }

    fn append<T: Real>(&self, matrix: &mut Mat<T>, columns: &Mat<T>) -> Result<()> {
        either!(self, e => e.append(unwrap_mut(matrix), unwrap_ref(columns)))
    }

    fn upload<T: Real>(&self, array: &Array) -> Result<Mat<T>> {
        either!(self, e => e.upload(array).map(wrap))
    }

    fn download<T: Real>(&self, matrix: &Mat<T>) -> Result<Array> {
        either!(self, e => e.download(unwrap_ref(matrix)))
    }

    fn read<T: Real, R>(&self, matrix: &Mat<T>, visit: impl FnOnce(&[T]) -> R) -> Result<R> {
        either!(self, e => e.read(unwrap_ref(matrix), visit))
    }

    fn write<T: Real>(
        &self,
        rows: usize,
        columns: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Result<Mat<T>> {
        either!(self, e => e.write(rows, columns, fill).map(wrap))
    }

    fn convert<T: Real, U: Real>(&self, matrix: &Mat<T>) -> Result<Mat<U>> {
        either!(self, e => e.convert(unwrap_ref(matrix)).map(wrap))
    }

    fn corner<T: Real, U: Real>(&self, matrix: &Mat<T>, size: usize) -> Result<Mat<U>> {
        either!(self, e => e.corner(unwrap_ref(matrix), size).map(wrap))
    }

    fn select_rows<T: Real>(&self, matrix: &Mat<T>, rows: &[usize]) -> Result<Mat<T>> {
        either!(self, e => e.select_rows(unwrap_ref(matrix), rows).map(wrap))
    }

    fn row_squares<T: Real>(&self, matrix: &Mat<T>) -> Result<Vec<f64>> {
        either!(self, e => e.row_squares(unwrap_ref(matrix)))
    }

    fn column_dots(&self, a: &Mat<f64>, b: &Mat<f64>) -> Result<Vec<f64>> {
        either!(self, e => e.column_dots(unwrap_ref(a), unwrap_ref(b)))
    }

    fn combine(
        &self,
        y: &mut Mat<f64>,
        x: &Mat<f64>,
        weights: impl Fn(usize) -> (f64, f64),
    ) -> Result<()> {
        // With one type for every closure, each engine's version is compiled once.
        let weights: &dyn Fn(usize) -> (f64, f64) = &weights;
        either!(self, e => e.combine(unwrap_mut(y), unwrap_ref(x), weights))
    }

    fn scale_rows<T: Real>(&self, matrix: &mut Mat<T>, factors: &Mat<f64>) -> Result<()> {
        either!(self, e => e.scale_rows(unwrap_mut(matrix), unwrap_ref(factors)))
    }

    fn scale_columns<T: Real>(&self, matrix: &mut Mat<T>, factors: &[f64]) -> Result<()> {
        either!(self, e => e.scale_columns(unwrap_mut(matrix), factors))
    }

    fn add_to_diagonal(&self, matrix: &mut Mat<f64>, shift: f64) -> Result<()> {
        either!(self, e => e.add_to_diagonal(unwrap_mut(matrix), shift))
    }

    fn add_product<T: Real>(
        &self,
        out: &mut Mat<T>,
        factor: f64,
        a: Op<Mat<T>>,
        b: Op<Mat<T>>,
    ) -> Result<()> {
        either!(self, e => {
            e.add_product(unwrap_mut(out), factor, a.map(unwrap_ref), b.map(unwrap_ref))
        })
    }

    fn add_gram<T: Real>(&self, out: &mut Mat<f64>, a: Op<Mat<T>>) -> Result<()> {
        either!(self, e => e.add_gram(unwrap_mut(out), a.map(unwrap_ref)))
    }

    fn cholesky(&self, matrix: &mut Mat<f64>) -> Result<bool> {
        either!(self, e => e.cholesky(unwrap_mut(matrix)))
    }

    fn solve_triangular<T: Real>(&self, lower: Op<Mat<T>>, b: &mut Mat<T>) -> Result<()> {
        either!(self, e => e.solve_triangular(lower.map(unwrap_ref), unwrap_mut(b)))
    }

    fn eigen(&self, matrix: &Mat<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
        either!(self, e => {
            e.eigen(unwrap_ref(matrix)).map(|(values, vectors)| (values, wrap(vectors)))
        })
    }
}

type Operator<'a, T> = Either<<Cpu as Engine>::Operator<'a, T>, <Cuda as Engine>::Operator<'a, T>>;

impl Engine for Backend {
    type Operator<'a, T: Real> = Operator<'a, T>;

    fn cost<T: Real>(&self, formula: &Formula, z: &Rows) -> Cost {
        either!(self, e => e.cost::<T>(formula, z))
    }

    fn operator<'a, T: Real>(&self, formula: &Formula, z: Rows<'a>) -> Result<Operator<'a, T>> {
        either!(self, e => e.operator(formula, z).map(wrap))
    }

    fn cache_tiles<T: Real>(&self, k: &mut Operator<T>, bytes: usize) -> Result<()> {
        either!(self, e => e.cache_tiles(unwrap_mut(k), bytes))
    }

    fn diagonal(&self, formula: &Formula, x: &Rows) -> Vec<f64> {
        either!(self, e => e.diagonal(formula, x))
    }

    fn block<T: Real>(&self, k: &Operator<T>, x: &Rows) -> Result<Mat<T>> {
        either!(self, e => e.block(unwrap_ref(k), x).map(wrap))
    }

    fn apply<T: Real>(&self, k: &Operator<T>, x: &Rows, v: &Mat<f64>) -> Result<Mat<f64>> {
        either!(self, e => e.apply(unwrap_ref(k), x, unwrap_ref(v)).map(wrap))
    }

    fn apply_symmetric<T: Real>(&self, k: &Operator<T>, v: &Mat<f64>) -> Result<Mat<f64>> {
        either!(self, e => e.apply_symmetric(unwrap_ref(k), unwrap_ref(v)).map(wrap))
    }

    fn apply_fast<T: Real>(
        &self,
        formula: &Formula,
        rows: (&Rows, &Rows),
        v: &Mat<f64>,
        tolerance: Tolerance,
        bytes: f64,
    ) -> Result<Option<Mat<f64>>> {
        either!(self, e => Ok(e.apply_fast::<T>(formula, rows, unwrap_ref(v), tolerance, bytes)?.map(wrap)))
    }

    fn accelerate<T: Real>(
        &self,
        k: &mut Operator<T>,
        formula: &Formula,
        columns: usize,
        rtol: f64,
        bytes: f64,
    ) -> Result<Option<FastSum>> {
        either!(self, e => e.accelerate(unwrap_mut(k), formula, columns, rtol, bytes))
    }

    fn has_vecchia(&self, formula: &Formula, z: &Rows) -> bool {
        either!(self, e => e.has_vecchia(formula, z))
    }

    fn vecchia(&self, formula: &Formula, z: &Rows, noise: &[f64]) -> Result<VecchiaFactor> {
        either!(self, e => e.vecchia(formula, z, noise))
    }

    fn project(&self, x: &Rows, w: &Mat<f64>) -> Result<Mat<f64>> {
        either!(self, e => e.project(x, unwrap_ref(w)).map(wrap))
    }

    fn accumulate(&self, x: &Rows, v: &Mat<f64>) -> Result<Mat<f64>> {
        either!(self, e => e.accumulate(x, unwrap_ref(v)).map(wrap))
    }

    fn map_parallel<R: Send + Sync>(
        &self,
        count: usize,
        concurrency: usize,
        cost: f64,
        task: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let task: &(dyn Fn(usize) -> Result<R> + Sync) = &task;
        either!(self, e => e.map_parallel(count, concurrency, cost, task))
    }

    fn report(&self, stage: &'static str, fraction: f64) -> Result<()> {
        either!(self, e => e.report(stage, fraction))
    }

    fn check_cancelled(&self) -> Result<()> {
        either!(self, e => e.check_cancelled())
    }

    fn stage<R>(&self, stage: &'static str, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.host().stage(stage, work)
    }
}

type Tall<'a, T> = Either<<Cpu as Normal>::Tall<'a, T>, <Cuda as Normal>::Tall<'a, T>>;

impl Normal for Backend {
    type Tall<'a, T: Real> = Tall<'a, T>;

    fn tall<'a, T: Real>(
        &self,
        k: Operator<'a, T>,
        x: Rows<'a>,
        bytes: usize,
    ) -> Result<Tall<'a, T>> {
        either!(self, e => e.tall(unwrap(k), x, bytes).map(wrap))
    }

    fn apply_tall<T: Real>(
        &self,
        k: &Tall<T>,
        subset: Option<&[usize]>,
        v: &Mat<f64>,
    ) -> Result<Mat<f64>> {
        either!(self, e => e.apply_tall(unwrap_ref(k), subset, unwrap_ref(v)).map(wrap))
    }

    fn apply_normal<T: Real>(
        &self,
        k: &Tall<T>,
        rows: Summands<Mat<f64>>,
        v: &Mat<f64>,
        b: &[f64],
        g: RowLoss<Mat<f64>>,
    ) -> Result<Sums<Mat<f64>>> {
        either!(self, e => {
            let (rows, g) = (rows.map(unwrap_ref), g.map(unwrap_ref));
            Ok(e.apply_normal(unwrap_ref(k), rows, unwrap_ref(v), b, g)?.map(wrap))
        })
    }

    fn sketch<T: Real>(
        &self,
        k: &Tall<T>,
        rows: Summands<Mat<f64>>,
        leading: usize,
        buckets: usize,
        first: usize,
    ) -> Result<Mat<f64>> {
        either!(self, e => {
            e.sketch(unwrap_ref(k), rows.map(unwrap_ref), leading, buckets, first).map(wrap)
        })
    }
}

type RowCache<'a, T> = Either<<Cpu as Smo>::RowCache<'a, T>, <Cuda as Smo>::RowCache<'a, T>>;
type Subproblem<'a, T> = Either<<Cpu as Smo>::Subproblem<'a, T>, <Cuda as Smo>::Subproblem<'a, T>>;

impl Smo for Backend {
    type RowCache<'a, T: Real> = RowCache<'a, T>;
    type Subproblem<'a, T: Real> = Subproblem<'a, T>;

    fn row_cache<'a, T: Real>(
        &self,
        formula: &Formula,
        rows: Rows<'a>,
        segments: Vec<Range<usize>>,
        bytes: usize,
    ) -> Result<RowCache<'a, T>> {
        either!(self, e => e.row_cache(formula, rows, segments, bytes).map(wrap))
    }

    fn subproblem<'a, T: Real>(
        &self,
        cache: &'a RowCache<T>,
        segments: &[usize],
    ) -> Subproblem<'a, T> {
        either!(self, e => wrap(e.subproblem(unwrap_ref(cache), segments)))
    }

    fn map_problems<T: Real, R: Send + Sync>(
        &self,
        cache: &RowCache<T>,
        counts: (usize, usize),
        cost: f64,
        task: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        // One type of task for both engines keeps the solver from being compiled twice.
        let task: &(dyn Fn(usize) -> Result<R> + Sync) = &task;
        either!(self, e => e.map_problems::<T, R>(unwrap_ref(cache), counts, cost, task))
    }

    fn caches_rows<T: Real>(subproblem: &Subproblem<T>) -> bool {
        match subproblem {
            Either::Cpu(subproblem) => Cpu::caches_rows(subproblem),
            Either::Cuda(subproblem) => Cuda::caches_rows(subproblem),
        }
    }

    fn max_working_set<T: Real>(subproblem: &Subproblem<T>) -> usize {
        match subproblem {
            Either::Cpu(subproblem) => Cpu::max_working_set(subproblem),
            Either::Cuda(subproblem) => Cuda::max_working_set(subproblem),
        }
    }

    fn round<T: Real>(
        &self,
        subproblem: &mut Subproblem<T>,
        set: &mut WorkingSet,
        active: &[usize],
        fitted: &mut [f64],
    ) -> Result<usize> {
        either!(self, e => e.round(unwrap_mut(subproblem), set, active, fitted))
    }
}

impl Search for Backend {
    type Index = Either<<Cpu as Search>::Index, <Cuda as Search>::Index>;

    fn index(
        &self,
        distance: Distance,
        rows: Matrix<'static>,
        count: usize,
        budget: Budget,
    ) -> Result<Self::Index> {
        either!(self, e => e.index(distance, rows, count, budget).map(wrap))
    }

    fn method(index: &Self::Index) -> (&'static str, String) {
        match index {
            Either::Cpu(index) => Cpu::method(index),
            Either::Cuda(index) => Cuda::method(index),
        }
    }

    fn nearest(
        &self,
        index: &Self::Index,
        queries: &Matrix,
        neighbor_limit: NeighborLimit,
        budget: Budget,
    ) -> Result<Neighborhoods> {
        either!(self, e => e.nearest(unwrap_ref(index), queries, neighbor_limit, budget))
    }
}
