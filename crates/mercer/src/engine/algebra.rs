//! The dense linear algebra that solvers need.

use super::Real;
use crate::data::Array;
use crate::error::Result;

pub trait Shaped {
    fn rows(&self) -> usize;
    fn columns(&self) -> usize;
}

/// A factor of a product, as it is or transposed.
#[derive(Debug)]
pub enum Op<'a, M> {
    Plain(&'a M),
    Transposed(&'a M),
}

impl<'a, M: Shaped> Op<'a, M> {
    pub fn map<N>(self, part: impl Fn(&'a M) -> &'a N) -> Op<'a, N> {
        match self {
            Self::Plain(matrix) => Op::Plain(part(matrix)),
            Self::Transposed(matrix) => Op::Transposed(part(matrix)),
        }
    }

    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Plain(matrix) => (matrix.rows(), matrix.columns()),
            Self::Transposed(matrix) => (matrix.columns(), matrix.rows()),
        }
    }
}

/// Symmetric matrices are read from their lower triangle. Mismatched shapes are bugs, and panic.
pub trait Algebra: Sync {
    /// A dense matrix in the engine's own memory.
    type Mat<T: Real>: Shaped + Send + Sync;

    fn zeros<T: Real>(&self, rows: usize, columns: usize) -> Result<Self::Mat<T>>;

    /// A matrix of no columns yet, with space to [`append`](Self::append) `capacity` of them.
    fn reserve<T: Real>(&self, rows: usize, capacity: usize) -> Result<Self::Mat<T>>;

    fn append<T: Real>(&self, matrix: &mut Self::Mat<T>, columns: &Self::Mat<T>) -> Result<()>;

    fn upload<T: Real>(&self, array: &Array) -> Result<Self::Mat<T>>;

    fn download<T: Real>(&self, matrix: &Self::Mat<T>) -> Result<Array>;

    /// Passes the entries to `visit`, in column-major order.
    fn read<T: Real, R>(&self, matrix: &Self::Mat<T>, visit: impl FnOnce(&[T]) -> R) -> Result<R>;

    /// A matrix whose entries `fill` writes, in column-major order.
    fn write<T: Real>(
        &self,
        rows: usize,
        columns: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Result<Self::Mat<T>>;

    /// A copy, in the same or another precision.
    fn convert<T: Real, U: Real>(&self, matrix: &Self::Mat<T>) -> Result<Self::Mat<U>>;

    /// The first `size` rows and columns.
    fn corner<T: Real, U: Real>(&self, matrix: &Self::Mat<T>, size: usize) -> Result<Self::Mat<U>>;

    fn select_rows<T: Real>(&self, matrix: &Self::Mat<T>, rows: &[usize]) -> Result<Self::Mat<T>>;

    /// Each row's squared norm.
    fn row_squares<T: Real>(&self, matrix: &Self::Mat<T>) -> Result<Vec<f64>>;

    /// The inner product of each column of `a` with the same column of `b`.
    fn column_dots(&self, a: &Self::Mat<f64>, b: &Self::Mat<f64>) -> Result<Vec<f64>>;

    /// Column j of `y` becomes a·yⱼ + b·xⱼ, where (a, b) = `weights(j)`.
    fn combine(
        &self,
        y: &mut Self::Mat<f64>,
        x: &Self::Mat<f64>,
        weights: impl Fn(usize) -> (f64, f64),
    ) -> Result<()>;

    /// Multiplies row i by entry i of the column `factors`.
    fn scale_rows<T: Real>(
        &self,
        matrix: &mut Self::Mat<T>,
        factors: &Self::Mat<f64>,
    ) -> Result<()>;

    /// Multiplies column j by `factors[j]`.
    fn scale_columns<T: Real>(&self, matrix: &mut Self::Mat<T>, factors: &[f64]) -> Result<()>;

    fn add_to_diagonal(&self, matrix: &mut Self::Mat<f64>, shift: f64) -> Result<()>;

    /// out += factor·A·B.
    fn add_product<T: Real>(
        &self,
        out: &mut Self::Mat<T>,
        factor: f64,
        a: Op<Self::Mat<T>>,
        b: Op<Self::Mat<T>>,
    ) -> Result<()>;

    /// out += AᵀA in the lower triangle, with the long sums in float64.
    fn add_gram<T: Real>(&self, out: &mut Self::Mat<f64>, a: Op<Self::Mat<T>>) -> Result<()>;

    /// Overwrites A with L, where LLᵀ = A. Returns false if A is not positive definite.
    fn cholesky(&self, matrix: &mut Self::Mat<f64>) -> Result<bool>;

    /// Overwrites B with L⁻¹B, or with L⁻ᵀB, for a lower triangular L.
    fn solve_triangular<T: Real>(
        &self,
        lower: Op<Self::Mat<T>>,
        b: &mut Self::Mat<T>,
    ) -> Result<()>;

    /// A symmetric matrix's eigenvalues, ascending, and its eigenvectors as columns.
    fn eigen(&self, matrix: &Self::Mat<f64>) -> Result<(Vec<f64>, Self::Mat<f64>)>;

    /// A·B.
    fn product<T: Real>(&self, a: Op<Self::Mat<T>>, b: Op<Self::Mat<T>>) -> Result<Self::Mat<T>> {
        let mut out = self.zeros(a.shape().0, b.shape().1)?;
        self.add_product(&mut out, 1.0, a, b)?;
        Ok(out)
    }

    /// Overwrites B with (LLᵀ)⁻¹B.
    fn solve_cholesky(&self, lower: &Self::Mat<f64>, b: &mut Self::Mat<f64>) -> Result<()> {
        self.solve_triangular(Op::Plain(lower), b)?;
        self.solve_triangular(Op::Transposed(lower), b)
    }

    fn column_norms(&self, matrix: &Self::Mat<f64>) -> Result<Vec<f64>> {
        Ok(self.column_dots(matrix, matrix)?.into_iter().map(f64::sqrt).collect())
    }
}
