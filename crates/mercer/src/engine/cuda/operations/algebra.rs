//! Dense algebra. Long operations go block by block, so that they can be cancelled.

use super::{Cuda, Throttle};
use crate::data::{Array, Precision};
use crate::engine::cuda::driver::{BLOCK, Buffer, Grid, Mat, View, runs};
use crate::engine::{Algebra, Op, Real, Shaped};
use crate::error::{Error, Result};

/// The columns that one step of a blocked operation takes.
const PANEL: usize = 2048;
/// The rows of A that one step of AᵀA sums in float32.
const GRAM_RUN: usize = 1024;
/// Up to this size, the CPU finishes an eigendecomposition sooner than the GPU starts one.
const SMALL_EIGEN: usize = 96;

fn view<'a, T: Real>(operand: &Op<'a, Mat<T>>) -> View<'a, T> {
    match *operand {
        Op::Plain(matrix) => matrix.view(),
        Op::Transposed(matrix) => matrix.view().transposed(),
    }
}

impl Cuda {
    fn copy<T: Real, U: Real>(&self, out: View<U>, from: View<T>) -> Result<()> {
        assert_eq!(out.shape(), from.shape());
        let name = if T::PRECISION == Precision::Single { "from_single" } else { "from_double" };
        self.device.run::<U>(name, Grid::over(&out), &[&out, &from])
    }

    fn copied<T: Real, U: Real>(&self, from: View<T>) -> Result<Mat<U>> {
        let out = Mat::new(self.device, from.rows(), from.columns())?;
        self.copy(out.view(), from).map(|()| out)
    }

    /// Row or column numbers, which all fit in 32 bits.
    pub(super) fn list(&self, numbers: impl IntoIterator<Item = usize>) -> Result<Buffer<u32>> {
        Buffer::of(self.device, &Vec::from_iter(numbers.into_iter().map(|number| number as u32)))
    }

    /// Adds the partial sums that lie side by side in `parts` to `out`, each column times any
    /// scale.
    pub(super) fn add_parts<T: Real>(
        &self,
        out: View<f64>,
        parts: View<T>,
        scales: View<f64>,
    ) -> Result<()> {
        assert_eq!(out.rows(), parts.rows());
        self.device.run::<T>("add_parts", Grid::over(&out), &[&out, &parts, &scales.address])
    }

    /// The inner products of the columns, or with no `b`, their sums.
    pub(super) fn column_sums(&self, a: View<f64>, b: View<f64>) -> Result<Vec<f64>> {
        let Grid(_, down, threads) = Grid::over(&a);
        let blocks = a.rows().div_ceil(8 * BLOCK).clamp(1, 128);
        let parts = Mat::<f64>::zeros(self.device, blocks, a.columns())?;
        self.device.run::<f64>(
            "column_dots",
            Grid(blocks, down, threads),
            &[&parts.view(), &a, &b],
        )?;
        Ok(parts.read()?.chunks_exact(blocks).map(|parts| parts.iter().sum()).collect())
    }

    fn scale<T: Real>(&self, matrix: View<T>, factors: View<f64>) -> Result<()> {
        assert_eq!(matrix.shape(), factors.shape());
        self.device.run::<T>("scale", Grid::over(&matrix), &[&matrix, &factors])
    }
}

impl Algebra for Cuda {
    type Mat<T: Real> = Mat<T>;

    fn zeros<T: Real>(&self, rows: usize, columns: usize) -> Result<Mat<T>> {
        Mat::zeros(self.device, rows, columns)
    }

    fn reserve<T: Real>(&self, rows: usize, capacity: usize) -> Result<Mat<T>> {
        let mut matrix = Mat::new(self.device, rows, capacity)?;
        matrix.resize(0);
        Ok(matrix)
    }

    fn append<T: Real>(&self, matrix: &mut Mat<T>, columns: &Mat<T>) -> Result<()> {
        let added = matrix.columns()..matrix.columns() + columns.columns();
        matrix.resize(added.end);
        self.copy(matrix.view().some_columns(added), columns.view())
    }

    fn upload<T: Real>(&self, array: &Array) -> Result<Mat<T>> {
        let by_rows = Mat::of(self.device, array.values(), array.columns(), array.rows())?;
        self.copied(by_rows.view().transposed())
    }

    fn download<T: Real>(&self, matrix: &Mat<T>) -> Result<Array> {
        let by_rows = self.copied::<T, f64>(matrix.view().transposed())?;
        Array::new(by_rows.read()?, matrix.rows(), matrix.columns())
    }

    fn read<T: Real, R>(&self, matrix: &Mat<T>, visit: impl FnOnce(&[T]) -> R) -> Result<R> {
        Ok(visit(&matrix.read()?))
    }

    fn write<T: Real>(
        &self,
        rows: usize,
        columns: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Result<Mat<T>> {
        let mut values = bytemuck::zeroed_vec(rows * columns);
        fill(&mut values);
        Mat::of(self.device, &values, rows, columns)
    }

    fn convert<T: Real, U: Real>(&self, matrix: &Mat<T>) -> Result<Mat<U>> {
        self.copied(matrix.view())
    }

    fn corner<T: Real, U: Real>(&self, matrix: &Mat<T>, size: usize) -> Result<Mat<U>> {
        self.copied(matrix.view().part(0..size, 0..size))
    }

    fn select_rows<T: Real>(&self, matrix: &Mat<T>, rows: &[usize]) -> Result<Mat<T>> {
        assert!(rows.iter().all(|&row| row < matrix.rows()));
        let (out, list) = (
            Mat::new(self.device, rows.len(), matrix.columns())?,
            self.list(rows.iter().copied())?,
        );
        self.device.run::<T>(
            "select_rows",
            Grid::over(&out),
            &[&out.view(), &matrix.view(), &list.at(0)],
        )?;
        Ok(out)
    }

    fn row_squares<T: Real>(&self, matrix: &Mat<T>) -> Result<Vec<f64>> {
        let out = Mat::<f64>::new(self.device, matrix.rows(), 1)?;
        self.device.run::<T>("row_squares", Grid::over(&out), &[&out.view(), &matrix.view()])?;
        out.read()
    }

    fn column_dots(&self, a: &Mat<f64>, b: &Mat<f64>) -> Result<Vec<f64>> {
        assert_eq!(a.view().shape(), b.view().shape());
        self.column_sums(a.view(), b.view())
    }

    fn combine(
        &self,
        y: &mut Mat<f64>,
        x: &Mat<f64>,
        weights: impl Fn(usize) -> (f64, f64),
    ) -> Result<()> {
        assert_eq!(y.view().shape(), x.view().shape());
        let weights = Vec::from_iter((0..y.columns()).flat_map(|j| <[f64; 2]>::from(weights(j))));
        let weights = Buffer::of(self.device, &weights)?;
        self.device.run::<f64>("combine", Grid::over(y), &[&y.view(), &x.view(), &weights.at(0)])
    }

    fn scale_rows<T: Real>(&self, matrix: &mut Mat<T>, factors: &Mat<f64>) -> Result<()> {
        self.scale(matrix.view(), factors.view().repeated(matrix.columns()))
    }

    fn scale_columns<T: Real>(&self, matrix: &mut Mat<T>, factors: &[f64]) -> Result<()> {
        let factors = Mat::of(self.device, factors, factors.len(), 1)?;
        self.scale(matrix.view(), factors.view().repeated(matrix.rows()).transposed())
    }

    fn add_to_diagonal(&self, matrix: &mut Mat<f64>, shift: f64) -> Result<()> {
        let diagonal = matrix.view().diagonal();
        self.device.run::<f64>("shift", Grid::over(&diagonal), &[&diagonal, &shift])
    }

    fn add_product<T: Real>(
        &self,
        out: &mut Mat<T>,
        factor: f64,
        a: Op<Mat<T>>,
        b: Op<Mat<T>>,
    ) -> Result<()> {
        let (a, b) = (view(&a), view(&b));
        assert_eq!(out.columns(), b.columns());
        let depth = (a.rows() * a.columns()) as f64;
        let mut throttle = Throttle::new(self, depth * b.columns() as f64);
        runs(b.columns(), PANEL).try_for_each(|columns| {
            let (out, b) = (out.view().some_columns(columns.clone()), b.some_columns(columns));
            self.device.multiply(out, (factor, 1.0), a, b)?;
            throttle.queued(depth * b.columns() as f64)
        })
    }

    fn add_gram<T: Real>(&self, out: &mut Mat<f64>, a: Op<Mat<T>>) -> Result<()> {
        let (a, size) = (view(&a), a.shape().1);
        assert_eq!(out.view().shape(), (size, size));
        let mut throttle = Throttle::new(self, a.rows() as f64 * (size * size) as f64 / 2.0);
        let run = if T::PRECISION == Precision::Single { GRAM_RUN } else { 16 * GRAM_RUN };
        let width = (self.scratch() / (size.max(1) * size_of::<T>())).min(PANEL);
        for columns in runs(size, width) {
            let block = out.view().part(columns.start..size, columns.clone());
            let partial = Mat::<T>::new(self.device, block.rows(), block.columns())?;
            for rows in runs(a.rows(), run).map(|rows| a.some_rows(rows)) {
                let (tall, short) =
                    (rows.some_columns(columns.start..size), rows.some_columns(columns.clone()));
                self.device.multiply(partial.view(), (1.0, 0.0), tall.transposed(), short)?;
                self.add_parts(block, partial.view(), View::of(None))?;
                throttle.queued((rows.rows() * block.rows() * block.columns()) as f64)?;
            }
        }
        Ok(())
    }

    /// Left-looking, so that all but the panels' own work is one product each.
    fn cholesky(&self, matrix: &mut Mat<f64>) -> Result<bool> {
        let (a, size) = (matrix.view(), matrix.rows());
        let mut throttle = Throttle::new(self, (size as f64).powi(3) / 6.0);
        for columns in runs(size, PANEL.min(self.scratch().isqrt() / 4)) {
            let (done, rest) = (0..columns.start, columns.start..size);
            let (panel, earlier) = (a.part(rest.clone(), columns.clone()), a.part(rest, done));
            self.device.multiply(
                panel,
                (-1.0, 1.0),
                earlier,
                earlier.some_rows(0..columns.len()).transposed(),
            )?;
            let (corner, below) =
                (panel.some_rows(0..columns.len()), panel.some_rows(columns.len()..panel.rows()));
            if !self.device.factorize(corner)? {
                return Ok(false);
            }
            self.device.solve_triangular(below, corner, true, true)?;
            throttle.queued((panel.rows() * columns.len()) as f64 * columns.end as f64)?;
        }
        // cuSOLVER may not report a pivot that is NaN.
        Ok(self.copied::<f64, f64>(a.diagonal())?.read()?.iter().all(|pivot| pivot.is_finite()))
    }

    fn solve_triangular<T: Real>(&self, lower: Op<Mat<T>>, b: &mut Mat<T>) -> Result<()> {
        let (Op::Plain(factor) | Op::Transposed(factor)) = lower;
        let each = (b.rows() as f64).powi(2) / 2.0;
        let mut throttle = Throttle::new(self, each * b.columns() as f64);
        runs(b.columns(), PANEL).try_for_each(|columns| {
            let part = b.view().some_columns(columns);
            self.device.solve_triangular(
                part,
                factor.view(),
                matches!(lower, Op::Transposed(_)),
                false,
            )?;
            throttle.queued(each * part.columns() as f64)
        })
    }

    fn eigen(&self, matrix: &Mat<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
        if matrix.rows() <= SMALL_EIGEN {
            let (values, vectors) = self.host.eigen(&self.host.upload(&self.download(matrix)?)?)?;
            return Ok((values, self.upload(&self.host.download(&vectors)?)?));
        }
        let (vectors, values) = (self.convert(matrix)?, Mat::new(self.device, matrix.rows(), 1)?);
        let converged = self.device.eigendecompose(vectors.view(), values.view())?;
        match values.read()? {
            values if converged && values.iter().all(|value| value.is_finite()) => {
                Ok((values, vectors))
            }
            _ => {
                Err(Error::Numerical("the eigenvalues did not converge; scale the features".into()))
            }
        }
    }
}
