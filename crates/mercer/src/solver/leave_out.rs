//! What ridge would predict for rows that it was not fitted to, without fitting it again.
//!
//! Ridge's fitted values are Hy. Without a set of rows g it would miss them by ((I − H)_gg)⁻¹·((I −
//! H)y)_g, which for one row is the familiar rᵢ/(1 − Hᵢᵢ). In the variables of `row_weights`, with
//! the kernel matrix as UΛUᵀ, I − H = α·U(Λ + α)⁻¹Uᵀ, so one factorization serves every α and every
//! g.

use super::direct::Inverse;
use super::pivoted_cholesky::{PROPOSALS, PivotedCholesky};
use super::row_weights::RowWeights;
use crate::data::Array;
use crate::engine::{Engine, Op, Rows, Shaped};
use crate::error::{Error, Result};
use crate::kernel::Formula;

/// The single rows whose leverages are summed at a time.
const BAND: usize = 128;
/// What an eigendecomposition costs, in multiply-adds of a matrix product, over the side cubed.
const EIGEN_COST: f64 = 4.0;

pub struct Problem<'a> {
    pub formula: &'a Formula,
    pub rows: Rows<'a>,
    pub targets: &'a Array,
    /// They must be positive.
    pub weights: Option<&'a [f64]>,
    pub intercept: bool,
    /// Each set of rows to leave out. None has every row.
    pub tests: &'a [&'a [usize]],
    pub seed: u64,
}

impl Problem<'_> {
    pub(super) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factorization {
    /// The eigenvectors of the kernel matrix, once.
    Eigen,
    /// Its Cholesky factor's inverse, for each α. That is cheaper for a few.
    Cholesky,
    /// K ≈ FFᵀ with at most this many pivots, and the eigenvectors of FᵀF. It is exact if K's rank
    /// is no greater, and otherwise ridge on those pivots as centers.
    Thin(usize),
}

impl Factorization {
    fn width(self, rows: usize) -> f64 {
        if let Self::Thin(rank) = self { (rank + 1) as f64 } else { rows as f64 }
    }

    /// The float64 multiply-adds for this many rows and values of α.
    pub fn cost(self, rows: usize, alphas: usize, tests: &[&[usize]]) -> f64 {
        let (n, width, alphas) = (rows as f64, self.width(rows), alphas as f64);
        let block = |test: &&[usize]| match test.len() as f64 {
            size if size > width => width * width * (size / 2.0 + alphas * width / 6.0),
            size => alphas * size * size * (width / 2.0 + size / 6.0),
        };
        tests.iter().map(block).sum::<f64>()
            + match self {
                Self::Eigen => EIGEN_COST * n.powi(3),
                Self::Cholesky => alphas * n.powi(3) * 2.0 / 3.0,
                Self::Thin(_) => width * width * (2.5 * n + EIGEN_COST * width),
            }
    }

    /// The memory, beside the kernel's operator and the results.
    pub fn bytes(self, rows: usize, targets: usize, tests: &[&[usize]]) -> f64 {
        let (n, width) = (rows as f64, self.width(rows));
        let size = tests.iter().map(|test| test.len()).fold(BAND.min(rows), usize::max) as f64;
        let using = n * width + 3.0 * size * width + 3.0 * size.min(width).powi(2);
        let making = match self {
            Self::Eigen => 6.0 * n * n,
            Self::Cholesky => 2.0 * n * n,
            Self::Thin(_) => 2.0 * n * (width + width.min(PROPOSALS as f64)) + 6.0 * width * width,
        };
        8.0 * (using.max(making) + 6.0 * n * targets as f64)
    }
}

/// For each α, the predictions at the rows of each held-out set in turn. They are NaN where the
/// system is singular.
pub fn predict<E: Engine>(
    engine: &E,
    problem: &Problem,
    method: Factorization,
    alphas: &[f64],
) -> Result<Vec<Array>> {
    let n = problem.rows.len();
    let row_weights = RowWeights::new(engine, n, problem.weights, problem.intercept)?;
    let mut targets = row_weights.weighted(&engine.upload(problem.targets)?)?;
    row_weights.center(&mut targets)?;
    let solver = Solver { engine, problem, row_weights, targets };
    match method {
        Factorization::Eigen => solver.by_eigenvectors(alphas),
        Factorization::Thin(rank) => solver.by_features(rank, alphas),
        Factorization::Cholesky => {
            let paths = alphas.iter().map(|&alpha| solver.by_cholesky(alpha));
            paths.collect()
        }
    }
}

struct Solver<'a, E: Engine> {
    engine: &'a E,
    problem: &'a Problem<'a>,
    row_weights: RowWeights<'a, E>,
    /// ΠDy.
    targets: E::Mat<f64>,
}

/// I − H for each α, up to a factor: USUᵀ, or if it is thin, I − USUᵀ.
struct Residual<E: Engine> {
    vectors: E::Mat<f64>,
    /// The diagonal of each S.
    factors: Vec<Vec<f64>>,
    thin: bool,
}

/// 1/(λ + α) for each α. An eigenvalue within rounding error of 0 counts as 0, and α is at least
/// that error.
fn shifted(values: &[f64], alphas: &[f64]) -> Vec<Vec<f64>> {
    let largest = values.iter().fold(1e-100, |top: f64, value| top.max(value.abs()));
    let noise = 2.0 * f64::EPSILON * largest * (values.len() as f64).sqrt();
    let invert = |value: f64, alpha: f64| {
        (if value.abs() <= noise { 0.0 } else { value } + alpha.max(noise)).recip()
    };
    alphas.iter().map(|&alpha| values.iter().map(|&value| invert(value, alpha)).collect()).collect()
}

impl<E: Engine> Solver<'_, E> {
    fn matrix(&self) -> Result<E::Mat<f64>> {
        let (engine, Problem { formula, rows, .. }) = (self.engine, self.problem);
        let mut matrix = engine.block(&engine.operator::<f64>(formula, rows.clone())?, rows)?;
        let diagonal = engine.diagonal(formula, rows).into_iter().enumerate();
        let trace: f64 = diagonal.map(|(row, entry)| self.problem.weight(row) * entry.abs()).sum();
        self.row_weights.transform(&mut matrix, trace / rows.len() as f64).map(|()| matrix)
    }

    fn by_eigenvectors(&self, alphas: &[f64]) -> Result<Vec<Array>> {
        let (values, mut vectors) = self.engine.eigen(&self.matrix()?)?;
        self.row_weights.center(&mut vectors)?;
        self.leave_out(&Residual { vectors, factors: shifted(&values, alphas), thin: false })
    }

    fn by_cholesky(&self, alpha: f64) -> Result<Array> {
        let (engine, n) = (self.engine, self.problem.rows.len());
        let Some(Inverse::Cholesky(lower)) = Inverse::cholesky(engine, self.matrix()?, alpha)?
        else {
            return Ok(self.nan_predictions());
        };
        let mut vectors = engine.zeros(n, n)?;
        engine.add_to_diagonal(&mut vectors, 1.0)?;
        engine.solve_triangular(Op::Transposed(&lower), &mut vectors)?;
        drop(lower);
        self.row_weights.center(&mut vectors)?;
        let residual = Residual { vectors, factors: vec![vec![1.0; n]], thin: false };
        Ok(self.leave_out(&residual)?.swap_remove(0))
    }

    fn by_features(&self, rank: usize, alphas: &[f64]) -> Result<Vec<Array>> {
        let (engine, problem, n) = (self.engine, self.problem, self.problem.rows.len());
        let Problem { formula, rows, weights, seed, .. } = problem;
        let k = engine.operator::<f64>(formula, rows.clone())?;
        let mut pivoted = PivotedCholesky::new(engine, formula, rows, *weights, rank, *seed)?;
        while pivoted.grow(&k)? > 0 {}
        let mut features = pivoted.factor;
        self.row_weights.apply_weights(&mut features)?;
        self.row_weights.center(&mut features)?;
        let rank = features.columns();
        let mut gram = engine.zeros(rank, rank)?;
        engine.add_gram(&mut gram, Op::Plain(&features))?;
        let (values, rotation) = engine.eigen(&gram)?;
        let rotated = engine.product(Op::Plain(&features), Op::Plain(&rotation))?;
        drop(features);

        // The intercept is one more feature, which α does not shrink.
        let total: f64 = (0..n).map(|row| self.problem.weight(row)).sum();
        let share = f64::from(problem.intercept) / total;
        let constant = Array::from_fn(n, 1, |row, _| (share * self.problem.weight(row)).sqrt());
        let mut vectors = engine.reserve(n, rank + 1)?;
        engine.append(&mut vectors, &rotated)?;
        engine.append(&mut vectors, &engine.upload(&constant)?)?;
        drop(rotated);
        let mut factors = shifted(&values, alphas);
        factors.iter_mut().for_each(|factors| factors.push(1.0));
        self.leave_out(&Residual { vectors, factors, thin: true })
    }

    fn nan_predictions(&self) -> Array {
        let rows = self.problem.tests.iter().map(|test| test.len()).sum();
        Array::from_fn(rows, self.targets.columns(), |_, _| f64::NAN)
    }

    fn leave_out(&self, residual: &Residual<E>) -> Result<Vec<Array>> {
        let (engine, problem) = (self.engine, self.problem);
        let Residual { vectors, factors, thin } = residual;
        let components = engine.product(Op::Transposed(vectors), Op::Plain(&self.targets))?;
        let mut predictions = vec![self.nan_predictions(); factors.len()];
        let singles = problem.tests.iter().all(|test| test.len() == 1);
        let all = problem.tests.concat();
        let bands: Vec<&[usize]> = all.chunks(BAND).collect();
        let mut first = 0;
        for rows in if singles { &bands[..] } else { problem.tests } {
            engine.check_cancelled()?;
            let block = Block::new(engine, engine.select_rows(vectors, rows)?, singles, *thin)?;
            for (factors, predicted) in factors.iter().zip(&mut predictions) {
                let mut scaled: E::Mat<f64> = engine.convert(&components)?;
                engine.scale_rows(&mut scaled, &engine.upload(&factors.clone().into())?)?;
                let mut left = engine.product(Op::Plain(&block.vectors), Op::Plain(&scaled))?;
                if *thin {
                    let targets = engine.select_rows(&self.targets, rows)?;
                    engine.combine(&mut left, &targets, |_| (-1.0, 1.0))?;
                }
                let residuals = engine.download(&block.solve(factors, left)?)?;
                for (at, &row) in rows.iter().enumerate() {
                    let known = problem.targets[row].iter().zip(&residuals[at]);
                    for (slot, (target, error)) in predicted[first + at].iter_mut().zip(known) {
                        *slot = target - error / self.problem.weight(row).sqrt();
                    }
                }
            }
            first += rows.len();
        }
        Ok(predictions)
    }
}

/// Some rows of U, for solving with their block of I − H.
struct Block<'a, E: Engine> {
    engine: &'a E,
    vectors: E::Mat<f64>,
    thin: bool,
    shape: Shape<E>,
}

enum Shape<E: Engine> {
    /// Rows that are left out one at a time, with the squares of their entries.
    Singles(E::Mat<f64>),
    /// Rows that are left out together.
    Together,
    /// The same, but more of them than U has columns, with their UᵀU.
    Tall(Array),
}

impl<'a, E: Engine> Block<'a, E> {
    fn new(engine: &'a E, vectors: E::Mat<f64>, singles: bool, thin: bool) -> Result<Self> {
        let shape = if singles {
            let mut squares = engine.download(&vectors)?;
            squares.values_mut().iter_mut().for_each(|entry| *entry *= *entry);
            Shape::Singles(engine.upload(&squares)?)
        } else if vectors.rows() > vectors.columns() {
            let mut gram = engine.zeros(vectors.columns(), vectors.columns())?;
            engine.add_gram(&mut gram, Op::Plain(&vectors))?;
            Shape::Tall(engine.download(&gram)?)
        } else {
            Shape::Together
        };
        Ok(Self { engine, vectors, thin, shape })
    }

    /// ((I − H)_gg)⁻¹·r.
    fn solve(&self, factors: &[f64], mut r: E::Mat<f64>) -> Result<E::Mat<f64>> {
        let (engine, u) = (self.engine, &self.vectors);
        match &self.shape {
            Shape::Singles(squares) => {
                let factors = engine.upload(&factors.to_vec().into())?;
                let mut sums =
                    engine.download(&engine.product(Op::Plain(squares), Op::Plain(&factors))?)?;
                for sum in sums.values_mut() {
                    *sum = if self.thin { 1.0 - *sum } else { *sum }.recip();
                }
                engine.scale_rows(&mut r, &engine.upload(&sums)?).map(|()| r)
            }
            // Woodbury: (I − USUᵀ)⁻¹ = I + U(S⁻¹ − UᵀU)⁻¹Uᵀ.
            Shape::Tall(gram) => {
                let entry = |i: usize, j: usize| f64::from(i == j) / factors[i] - gram[i][j];
                let matrix = engine.upload(&Array::from_fn(gram.rows(), gram.rows(), entry))?;
                let along = engine.product(Op::Transposed(u), Op::Plain(&r))?;
                let along = symmetric_solve(engine, &matrix, &along)?;
                engine.add_product(&mut r, 1.0, Op::Plain(u), Op::Plain(&along)).map(|()| r)
            }
            Shape::Together => {
                let mut matrix = engine.zeros(u.rows(), u.rows())?;
                let mut scaled: E::Mat<f64> = engine.convert(u)?;
                if self.thin || factors.iter().any(|&factor| factor < 0.0) {
                    engine.scale_columns(&mut scaled, factors)?;
                    let sign = if self.thin { -1.0 } else { 1.0 };
                    engine.add_product(&mut matrix, sign, Op::Plain(&scaled), Op::Transposed(u))?;
                    engine.add_to_diagonal(&mut matrix, f64::from(self.thin))?;
                } else {
                    let roots: Vec<f64> = factors.iter().map(|factor| factor.sqrt()).collect();
                    engine.scale_columns(&mut scaled, &roots)?;
                    engine.add_gram(&mut matrix, Op::Transposed(&scaled))?;
                }
                symmetric_solve(engine, &matrix, &r)
            }
        }
    }
}

fn symmetric_solve<E: Engine>(
    engine: &E,
    matrix: &E::Mat<f64>,
    b: &E::Mat<f64>,
) -> Result<E::Mat<f64>> {
    let inverse = Inverse::cholesky(engine, engine.convert(matrix)?, 0.0)?;
    let spectral = || Inverse::spectral(engine, matrix, 0.0);
    inverse.map_or_else(spectral, Ok::<_, Error>)?.apply(engine, b)
}
