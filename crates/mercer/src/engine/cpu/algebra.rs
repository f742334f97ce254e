//! Dense algebra. faer works on one block at a time, and the blocks are shared among threads.

use faer::linalg::matmul::matmul;
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, Par};

use super::dense::{Dense, grid};
use super::{Cpu, eigen, factor, thin};
use crate::data::{Array, Row};
use crate::engine::{Algebra, Op, Real, Shaped};
use crate::error::Result;
use crate::kernel::Statistic;

/// What streaming one number from memory costs, in multiply-adds.
pub const MEMORY_COST: f64 = 12.0;
/// The rows of A that one step of AᵀA sums in A's own precision.
const GRAM_RUN: usize = 1024;

impl Cpu {
    /// A copy of the first rows and columns.
    fn copy<T: Real, U: Real>(
        &self,
        matrix: &Dense<T>,
        rows: usize,
        columns: usize,
    ) -> Result<Dense<U>> {
        let mut out = Dense::zeros(rows, columns)?;
        let (cost, width) =
            (2.0 * MEMORY_COST * out.values().len() as f64, (1 << 19) / rows.max(1) + 1);
        let runs = out.values_mut().chunks_mut(width * rows.max(1)).enumerate();
        self.workers.for_each(cost, runs, |(run, out)| {
            for (to, j) in out.chunks_exact_mut(rows).zip(run * width..) {
                to.iter_mut()
                    .zip(matrix.column(j))
                    .for_each(|(to, from)| *to = U::nearest(from.wide()));
            }
        })?;
        Ok(out)
    }
}

impl Algebra for Cpu {
    type Mat<T: Real> = Dense<T>;

    fn zeros<T: Real>(&self, rows: usize, columns: usize) -> Result<Dense<T>> {
        Dense::zeros(rows, columns)
    }

    fn reserve<T: Real>(&self, rows: usize, capacity: usize) -> Result<Dense<T>> {
        Dense::reserve(rows, capacity)
    }

    fn append<T: Real>(&self, matrix: &mut Dense<T>, columns: &Dense<T>) -> Result<()> {
        assert_eq!(matrix.rows(), columns.rows());
        // Most of the time goes to touching fresh pages, which threads share well.
        let pairs = matrix
            .extend(columns.columns())
            .chunks_mut(1 << 19)
            .zip(columns.values().chunks(1 << 19));
        self.workers.for_each(
            2.0 * MEMORY_COST * columns.values().len() as f64,
            pairs,
            |(to, from)| to.copy_from_slice(from),
        )
    }

    fn upload<T: Real>(&self, array: &Array) -> Result<Dense<T>> {
        let mut out = Dense::zeros(array.rows(), array.columns())?;
        transpose(array.values(), array.columns(), out.values_mut(), T::nearest);
        Ok(out)
    }

    fn download<T: Real>(&self, matrix: &Dense<T>) -> Result<Array> {
        let mut out = Array::zeros(matrix.rows(), matrix.columns());
        transpose(matrix.values(), matrix.rows(), out.values_mut(), T::wide);
        Ok(out)
    }

    fn read<T: Real, R>(&self, matrix: &Dense<T>, visit: impl FnOnce(&[T]) -> R) -> Result<R> {
        Ok(visit(matrix.values()))
    }

    fn write<T: Real>(
        &self,
        rows: usize,
        columns: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Result<Dense<T>> {
        let mut out = Dense::zeros(rows, columns)?;
        fill(out.values_mut());
        Ok(out)
    }

    fn convert<T: Real, U: Real>(&self, matrix: &Dense<T>) -> Result<Dense<U>> {
        self.copy(matrix, matrix.rows(), matrix.columns())
    }

    fn corner<T: Real, U: Real>(&self, matrix: &Dense<T>, size: usize) -> Result<Dense<U>> {
        self.copy(matrix, size, size)
    }

    fn select_rows<T: Real>(&self, matrix: &Dense<T>, rows: &[usize]) -> Result<Dense<T>> {
        let view = matrix.view();
        Dense::from_fn(rows.len(), matrix.columns(), |i, j| view[(rows[i], j)])
    }

    fn row_squares<T: Real>(&self, matrix: &Dense<T>) -> Result<Vec<f64>> {
        let mut squares = vec![0.0; matrix.rows()];
        const RUN: usize = 4096;
        self.workers.for_each(
            MEMORY_COST * matrix.values().len() as f64,
            squares.chunks_mut(RUN).enumerate(),
            |(run, squares)| {
                for column in 0..matrix.columns() {
                    for (square, value) in
                        squares.iter_mut().zip(&matrix.column(column)[run * RUN..])
                    {
                        *square += value.wide() * value.wide();
                    }
                }
            },
        )?;
        Ok(squares)
    }

    fn column_dots(&self, a: &Dense<f64>, b: &Dense<f64>) -> Result<Vec<f64>> {
        assert_eq!(a.view().shape(), b.view().shape());
        let dot = |j| Statistic::Dot.of(Row::dense(a.column(j)), Row::dense(b.column(j)), None);
        Ok((0..a.columns()).map(dot).collect())
    }

    fn combine(
        &self,
        y: &mut Dense<f64>,
        x: &Dense<f64>,
        weights: impl Fn(usize) -> (f64, f64),
    ) -> Result<()> {
        assert_eq!(y.view().shape(), x.view().shape());
        for (j, column) in y.columns_mut().enumerate() {
            let (a, b) = weights(j);
            column.iter_mut().zip(x.column(j)).for_each(|(y, x)| *y = a * *y + b * x);
        }
        Ok(())
    }

    fn scale_rows<T: Real>(&self, matrix: &mut Dense<T>, factors: &Dense<f64>) -> Result<()> {
        assert_eq!(factors.view().shape(), (matrix.rows(), 1));
        self.workers.for_each(
            MEMORY_COST * matrix.values().len() as f64,
            matrix.columns_mut(),
            |column| {
                column
                    .iter_mut()
                    .zip(factors.values())
                    .for_each(|(v, f)| *v = T::nearest(v.wide() * f));
            },
        )
    }

    fn scale_columns<T: Real>(&self, matrix: &mut Dense<T>, factors: &[f64]) -> Result<()> {
        assert_eq!(factors.len(), matrix.columns());
        for (column, factor) in matrix.columns_mut().zip(factors) {
            column.iter_mut().for_each(|value| *value = T::nearest(value.wide() * factor));
        }
        Ok(())
    }

    fn add_to_diagonal(&self, matrix: &mut Dense<f64>, shift: f64) -> Result<()> {
        matrix.columns_mut().enumerate().for_each(|(j, column)| column[j] += shift);
        Ok(())
    }

    fn add_product<T: Real>(
        &self,
        out: &mut Dense<T>,
        factor: f64,
        a: Op<Dense<T>>,
        b: Op<Dense<T>>,
    ) -> Result<()> {
        if let Op::Plain(b) = b
            && thin::is_suitable(&a, b)
        {
            return thin::add_product(self, out, factor, a, b);
        }
        let (a, b) = (a.view(), b.view());
        assert_eq!((out.rows(), a.ncols(), out.columns()), (a.nrows(), b.nrows(), b.ncols()));

        let cost = (a.nrows() * a.ncols()) as f64
            * (b.ncols() as f64 + MEMORY_COST)
            * precision_cost::<T>();
        // Enough blocks for many threads, each tall enough to amortize packing B.
        let height = (out.rows() / 32).clamp(96, 960).next_multiple_of(48);

        self.workers.for_each(
            cost,
            grid(out.view_mut(), height, 512).into_iter(),
            |(top, left, block)| {
                let (a, b) = (a.subrows(top, block.nrows()), b.subcols(left, block.ncols()));
                matmul(block, Accum::Add, a, b, T::nearest(factor), Par::Seq);
            },
        )
    }

    fn add_gram<T: Real>(&self, out: &mut Dense<f64>, a: Op<Dense<T>>) -> Result<()> {
        let (a, size) = (a.view(), a.shape().1);
        assert_eq!(out.view().shape(), (size, size));
        let side = (size / 8).clamp(48, 384).next_multiple_of(48);
        let mut blocks = grid(out.view_mut(), side, side);
        blocks.retain(|(top, left, _)| top >= left);
        let cost = a.nrows() as f64 * (size * size) as f64 / 2.0 * precision_cost::<T>();
        self.workers.run(cost, |scope| {
            scope.for_each(
                blocks.into_iter(),
                || Mat::<T>::zeros(side, side),
                |partial, (top, left, mut block)| {
                    let (height, width) = block.shape();
                    let mut partial = partial.submatrix_mut(0, 0, height, width);
                    for start in
                        (0..a.nrows()).step_by(GRAM_RUN).take_while(|_| !scope.is_cancelled())
                    {
                        let run = a.subrows(start, GRAM_RUN.min(a.nrows() - start));
                        let (lhs, rhs) =
                            (run.subcols(top, height).transpose(), run.subcols(left, width));
                        matmul(
                            partial.rb_mut(),
                            Accum::Replace,
                            lhs,
                            rhs,
                            T::nearest(1.0),
                            Par::Seq,
                        );
                        faer::zip!(&mut block, &partial)
                            .for_each(|faer::unzip!(sum, part)| *sum += part.wide());
                    }
                },
            );
        })
    }

    fn cholesky(&self, matrix: &mut Dense<f64>) -> Result<bool> {
        factor::cholesky(&self.workers, matrix)
    }

    fn solve_triangular<T: Real>(&self, lower: Op<Dense<T>>, b: &mut Dense<T>) -> Result<()> {
        factor::solve_triangular(&self.workers, lower, b)
    }

    fn eigen(&self, matrix: &Dense<f64>) -> Result<(Vec<f64>, Dense<f64>)> {
        eigen::eigen(&self.workers, self.convert(matrix)?)
    }
}

/// Writes the transpose of runs that are `width` long, a band of them at a time so that it stays
/// in cache.
fn transpose<A: Copy, B>(from: &[A], width: usize, to: &mut [B], convert: impl Fn(A) -> B) {
    const BAND: usize = 128;
    if width <= 1 || from.len() <= width {
        return to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from));
    }
    for (band, top) in from.chunks(BAND * width).zip((0..).step_by(BAND)) {
        for (j, line) in to.chunks_exact_mut(from.len() / width).enumerate() {
            let runs = band.chunks_exact(width);
            line[top..].iter_mut().zip(runs).for_each(|(to, run)| *to = convert(run[j]));
        }
    }
}

/// What one operation in `T` costs, in float32 operations.
pub fn precision_cost<T>() -> f64 {
    size_of::<T>() as f64 / 4.0
}
