//! The engine that a context asks for. Models name this one type, so solvers are compiled once.
//!
//! Whatever an engine makes belongs to it, and handing it to another is a bug that panics.

use std::ops::Range;
use std::sync::OnceLock;

use super::cpu::Cpu;
use super::cuda::Cuda;
use super::{
    Algebra, Budget, Cost, Distance, Engine, Neighborhoods, Normal, Op, Reach, Real, RowLoss, Rows,
    Search, Shaped, Smo, Summands, Sums, WorkingSet,
};
use crate::context::Context;
use crate::data::{Array, Matrix};
use crate::error::Result;
use crate::kernel::Formula;

/// One engine's version of something.
pub enum On<C, G> {
    Cpu(C),
    Cuda(G),
}

pub type Backend = On<Cpu, Cuda>;

impl Backend {
    pub fn new(context: &Context) -> Self {
        match context.gpu {
            None => Self::Cpu(Cpu::new(context)),
            Some(gpu) => Self::Cuda(Cuda::new(gpu.number, context)),
        }
    }

    /// The processor, for work on values that have come back.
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
    cards: OnceLock<Vec<OnceLock<T>>>,
}

impl<T> Default for PerDevice<T> {
    fn default() -> Self {
        Self { cpu: OnceLock::new(), cards: OnceLock::new() }
    }
}

impl<T> PerDevice<T> {
    pub fn on(&self, engine: &Backend) -> &OnceLock<T> {
        let On::Cuda(cuda) = engine else { return &self.cpu };
        let (number, count) = cuda.card.place;
        &self.cards.get_or_init(|| (0..count).map(|_| OnceLock::new()).collect())[number]
    }
}

/// Defines how one side takes its own values out of an [`On`], and puts its results into one.
macro_rules! side {
    ($module:ident, $variant:ident, $own:ident) => {
        mod $module {
            pub use super::On::{self, $variant as made};

            pub fn taken<C, G>(value: On<C, G>) -> $own {
                let made(own) = value else { panic!("a value was given to the wrong engine") };
                own
            }

            pub fn own<C, G>(value: &On<C, G>) -> &$own {
                taken(match value {
                    On::Cpu(own) => On::Cpu(own),
                    On::Cuda(own) => On::Cuda(own),
                })
            }

            pub fn own_mut<C, G>(value: &mut On<C, G>) -> &mut $own {
                taken(match value {
                    On::Cpu(own) => On::Cpu(own),
                    On::Cuda(own) => On::Cuda(own),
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
            On::Cpu($engine) => {
                #[allow(unused_imports)]
                use self::cpu::*;
                $body
            }
            On::Cuda($engine) => {
                #[allow(unused_imports)]
                use self::cuda::*;
                $body
            }
        }
    };
}

type Mat<T> = On<<Cpu as Algebra>::Mat<T>, <Cuda as Algebra>::Mat<T>>;

impl<C: Shaped, G: Shaped> Shaped for On<C, G> {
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
        either!(self, e => e.zeros(rows, columns).map(made))
    }

    fn reserve<T: Real>(&self, rows: usize, capacity: usize) -> Result<Mat<T>> {
        either!(self, e => e.reserve(rows, capacity).map(made))
    }

    fn append<T: Real>(&self, matrix: &mut Mat<T>, columns: &Mat<T>) -> Result<()> {
        either!(self, e => e.append(own_mut(matrix), own(columns)))
    }

    fn upload<T: Real>(&self, array: &Array) -> Result<Mat<T>> {
        either!(self, e => e.upload(array).map(made))
    }

    fn download<T: Real>(&self, matrix: &Mat<T>) -> Result<Array> {
        either!(self, e => e.download(own(matrix)))
    }

    fn read<T: Real, R>(&self, matrix: &Mat<T>, visit: impl FnOnce(&[T]) -> R) -> Result<R> {
        either!(self, e => e.read(own(matrix), visit))
    }

    fn convert<T: Real, U: Real>(&self, matrix: &Mat<T>) -> Result<Mat<U>> {
        either!(self, e => e.convert(own(matrix)).map(made))
    }

    fn corner<T: Real, U: Real>(&self, matrix: &Mat<T>, size: usize) -> Result<Mat<U>> {
        either!(self, e => e.corner(own(matrix), size).map(made))
    }

    fn select_rows<T: Real>(&self, matrix: &Mat<T>, rows: &[usize]) -> Result<Mat<T>> {
        either!(self, e => e.select_rows(own(matrix), rows).map(made))
    }

    fn row_squares<T: Real>(&self, matrix: &Mat<T>) -> Result<Vec<f64>> {
        either!(self, e => e.row_squares(own(matrix)))
    }

    fn column_dots(&self, a: &Mat<f64>, b: &Mat<f64>) -> Result<Vec<f64>> {
        either!(self, e => e.column_dots(own(a), own(b)))
    }

    fn combine(
        &self,
        y: &mut Mat<f64>,
        x: &Mat<f64>,
        weights: impl Fn(usize) -> (f64, f64),
    ) -> Result<()> {
        // With one type for every closure, each engine's version is compiled once.
        let weights: &dyn Fn(usize) -> (f64, f64) = &weights;
        either!(self, e => e.combine(own_mut(y), own(x), weights))
    }

    fn scale_rows<T: Real>(&self, matrix: &mut Mat<T>, factors: &Mat<f64>) -> Result<()> {
        either!(self, e => e.scale_rows(own_mut(matrix), own(factors)))
    }

    fn scale_columns<T: Real>(&self, matrix: &mut Mat<T>, factors: &[f64]) -> Result<()> {
        either!(self, e => e.scale_columns(own_mut(matrix), factors))
    }

    fn add_to_diagonal(&self, matrix: &mut Mat<f64>, shift: f64) -> Result<()> {
        either!(self, e => e.add_to_diagonal(own_mut(matrix), shift))
    }

    fn add_product<T: Real>(
        &self,
        out: &mut Mat<T>,
        factor: f64,
        a: Op<Mat<T>>,
        b: Op<Mat<T>>,
    ) -> Result<()> {
        either!(self, e => e.add_product(own_mut(out), factor, a.map(own), b.map(own)))
    }

    fn add_gram<T: Real>(&self, out: &mut Mat<f64>, a: Op<Mat<T>>) -> Result<()> {
        either!(self, e => e.add_gram(own_mut(out), a.map(own)))
    }

    fn cholesky(&self, matrix: &mut Mat<f64>) -> Result<bool> {
        either!(self, e => e.cholesky(own_mut(matrix)))
    }

    fn solve_triangular<T: Real>(&self, lower: Op<Mat<T>>, b: &mut Mat<T>) -> Result<()> {
        either!(self, e => e.solve_triangular(lower.map(own), own_mut(b)))
    }

    fn eigen(&self, matrix: &Mat<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
        either!(self, e => e.eigen(own(matrix)).map(|(values, vectors)| (values, made(vectors))))
    }
}

type Operator<'a, T> = On<<Cpu as Engine>::Operator<'a, T>, <Cuda as Engine>::Operator<'a, T>>;

impl Engine for Backend {
    type Operator<'a, T: Real> = Operator<'a, T>;

    fn cost<T: Real>(&self, formula: &Formula, z: &Rows) -> Cost {
        either!(self, e => e.cost::<T>(formula, z))
    }

    fn operator<'a, T: Real>(&self, formula: &Formula, z: Rows<'a>) -> Result<Operator<'a, T>> {
        either!(self, e => e.operator(formula, z).map(made))
    }

    fn keep<T: Real>(&self, k: &mut Operator<T>, bytes: usize) -> Result<()> {
        either!(self, e => e.keep(own_mut(k), bytes))
    }

    fn diagonal(&self, formula: &Formula, x: &Rows) -> Vec<f64> {
        either!(self, e => e.diagonal(formula, x))
    }

    fn block<T: Real>(&self, k: &Operator<T>, x: &Rows) -> Result<Mat<T>> {
        either!(self, e => e.block(own(k), x).map(made))
    }

    fn apply<T: Real>(&self, k: &Operator<T>, x: &Rows, v: &Mat<f64>) -> Result<Mat<f64>> {
        either!(self, e => e.apply(own(k), x, own(v)).map(made))
    }

    fn apply_symmetric<T: Real>(&self, k: &Operator<T>, v: &Mat<f64>) -> Result<Mat<f64>> {
        either!(self, e => e.apply_symmetric(own(k), own(v)).map(made))
    }

    fn project(&self, x: &Rows, w: &Mat<f64>) -> Result<Mat<f64>> {
        either!(self, e => e.project(x, own(w)).map(made))
    }

    fn accumulate(&self, x: &Rows, v: &Mat<f64>) -> Result<Mat<f64>> {
        either!(self, e => e.accumulate(x, own(v)).map(made))
    }

    fn side_by_side<R: Send + Sync>(
        &self,
        count: usize,
        lanes: usize,
        cost: f64,
        task: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let task: &(dyn Fn(usize) -> Result<R> + Sync) = &task;
        either!(self, e => e.side_by_side(count, lanes, cost, task))
    }

    fn report(&self, stage: &'static str, fraction: f64) -> Result<()> {
        either!(self, e => e.report(stage, fraction))
    }

    fn check_in(&self) -> Result<()> {
        either!(self, e => e.check_in())
    }

    fn stage<R>(&self, stage: &'static str, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.host().stage(stage, work)
    }
}

type Tall<'a, T> = On<<Cpu as Normal>::Tall<'a, T>, <Cuda as Normal>::Tall<'a, T>>;

impl Normal for Backend {
    type Tall<'a, T: Real> = Tall<'a, T>;

    fn tall<'a, T: Real>(
        &self,
        k: Operator<'a, T>,
        x: Rows<'a>,
        bytes: usize,
    ) -> Result<Tall<'a, T>> {
        either!(self, e => e.tall(taken(k), x, bytes).map(made))
    }

    fn apply_normal<T: Real>(
        &self,
        k: &Tall<T>,
        rows: Summands<Mat<f64>>,
        v: &Mat<f64>,
        b: &[f64],
        g: RowLoss<Mat<f64>>,
    ) -> Result<Sums<Mat<f64>>> {
        either!(self, e => Ok(e.apply_normal(own(k), rows.map(own), own(v), b, g.map(own))?.map(made)))
    }

    fn sketch<T: Real>(
        &self,
        k: &Tall<T>,
        rows: Summands<Mat<f64>>,
        leading: usize,
        buckets: usize,
        first: usize,
    ) -> Result<Mat<f64>> {
        either!(self, e => e.sketch(own(k), rows.map(own), leading, buckets, first).map(made))
    }
}

type RowCache<'a, T> = On<<Cpu as Smo>::RowCache<'a, T>, <Cuda as Smo>::RowCache<'a, T>>;
type Session<'a, T> = On<<Cpu as Smo>::Session<'a, T>, <Cuda as Smo>::Session<'a, T>>;

impl Smo for Backend {
    type RowCache<'a, T: Real> = RowCache<'a, T>;
    type Session<'a, T: Real> = Session<'a, T>;

    fn row_cache<'a, T: Real>(
        &self,
        formula: &Formula,
        rows: Rows<'a>,
        segments: Vec<Range<usize>>,
        bytes: usize,
    ) -> Result<RowCache<'a, T>> {
        either!(self, e => e.row_cache(formula, rows, segments, bytes).map(made))
    }

    fn session<'a, T: Real>(&self, cache: &'a RowCache<T>, segments: &[usize]) -> Session<'a, T> {
        either!(self, e => made(e.session(own(cache), segments)))
    }

    fn has_rows<T: Real>(session: &Session<T>) -> bool {
        match session {
            On::Cpu(session) => Cpu::has_rows(session),
            On::Cuda(session) => Cuda::has_rows(session),
        }
    }

    fn largest_set<T: Real>(session: &Session<T>) -> usize {
        match session {
            On::Cpu(session) => Cpu::largest_set(session),
            On::Cuda(session) => Cuda::largest_set(session),
        }
    }

    fn round<T: Real>(
        &self,
        session: &mut Session<T>,
        set: &mut WorkingSet,
        active: &[usize],
        fitted: &mut [f64],
    ) -> Result<usize> {
        either!(self, e => e.round(own_mut(session), set, active, fitted))
    }
}

impl Search for Backend {
    type Index = On<<Cpu as Search>::Index, <Cuda as Search>::Index>;

    fn index(
        &self,
        distance: Distance,
        rows: Matrix<'static>,
        count: usize,
        budget: Budget,
    ) -> Result<Self::Index> {
        either!(self, e => e.index(distance, rows, count, budget).map(made))
    }

    fn method(index: &Self::Index) -> (&'static str, String) {
        match index {
            On::Cpu(index) => Cpu::method(index),
            On::Cuda(index) => Cuda::method(index),
        }
    }

    fn nearest(
        &self,
        index: &Self::Index,
        queries: &Matrix,
        reach: Reach,
        budget: Budget,
    ) -> Result<Neighborhoods> {
        either!(self, e => e.nearest(own(index), queries, reach, budget))
    }
}
