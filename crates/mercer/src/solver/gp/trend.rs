//! The trend Hβ, and generalized least squares for its coefficients.

use std::f64::consts::TAU;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::data::{Array, Matrix, Row};
use crate::engine::{Algebra, Cpu, Dense, Op};
use crate::error::{Error, Result, ensure};

/// A feature adds nothing to a linear trend if the earlier ones leave less than this share of it.
const MIN_INDEPENDENCE: f64 = 1e-7;

/// The mean of a Gaussian process. Its coefficients have a flat prior, so the uncertainty about
/// them is part of every variance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trend {
    /// The mean is 0.
    #[default]
    None,
    /// An unknown constant.
    Constant,
    /// An unknown linear function of the features, with a constant.
    Linear,
}

impl fmt::Display for Trend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "none",
            Self::Constant => "constant",
            Self::Linear => "linear",
        })
    }
}

/// The trend's functions h(x) = Bᵀ(1, x − origin), which are orthonormal on the training rows.
pub struct Basis {
    /// The first training row, or nothing unless the trend is linear.
    origin: Vec<f64>,
    /// Bᵀ, with a row for each function.
    pub map: Array,
    /// log det(HᵀA⁻¹H) for the functions (1, x), less that for these.
    log_scale: f64,
}

impl Basis {
    /// The basis, by Gram-Schmidt, and each of its functions' values on the rows.
    pub fn new(trend: Trend, rows: &Matrix) -> Result<(Self, Vec<Vec<f64>>)> {
        let (n, origin) =
            (rows.rows(), Vec::from_iter((0..rows.columns()).map(|j| rows.row(0).at(j))));
        let (origin, size) = match trend {
            Trend::None => (Vec::new(), 0),
            Trend::Constant => (Vec::new(), 1),
            Trend::Linear => (origin, 1 + rows.columns()),
        };
        ensure!(
            n >= size,
            "a linear trend in {} features needs at least {size} rows, not {n}",
            rows.columns()
        );
        let (mut map, mut columns, mut log_scale) = (Vec::new(), Vec::<Vec<f64>>::new(), 0.0);
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        for j in 0..size {
            let entry = |i: usize| if j == 0 { 1.0 } else { rows.row(i).at(j - 1) - origin[j - 1] };
            let mut column = Vec::from_iter((0..n).map(entry));
            let mut mix = Vec::from_iter((0..size).map(|at| f64::from(at == j)));
            let whole = dot(&column, &column).sqrt();
            for (earlier, earlier_mix) in columns.iter().zip(map.chunks_exact(size)) {
                let overlap = dot(&column, earlier);
                column.iter_mut().zip(earlier).for_each(|(own, other)| *own -= overlap * other);
                mix.iter_mut().zip(earlier_mix).for_each(|(own, other)| *own -= overlap * other);
            }
            let norm = dot(&column, &column).sqrt();
            if norm > MIN_INDEPENDENCE * whole {
                map.extend(mix.iter().map(|own| own / norm));
                columns.push(column.iter().map(|own| own / norm).collect());
                log_scale += 2.0 * norm.ln();
            }
        }
        Ok((Self { origin, map: Array::new(map, columns.len(), size)?, log_scale }, columns))
    }

    pub fn len(&self) -> usize {
        self.map.rows()
    }

    /// One function's value at a row.
    pub fn at(&self, function: usize, row: Row) -> f64 {
        let (constant, slopes) = (self.map[function][0], &self.map[function][1..]);
        let term = |(j, slope): (usize, &f64)| slope * (row.at(j) - self.origin[j]);
        constant + slopes.iter().enumerate().map(term).sum::<f64>()
    }

    /// For each column of coefficients, the trend's value at the origin and then any slopes.
    pub fn expand(&self, coefficients: &Array) -> Array {
        Array::from_fn(self.map.columns(), coefficients.columns(), |j, target| {
            (0..self.len()).map(|k| self.map[k][j] * coefficients[k][target]).sum()
        })
    }
}

/// The trend that fits best for one covariance, and the likelihood.
pub struct TrendFit {
    /// β, with a column for each target.
    pub coefficients: Array,
    /// L and L⁻ᵀ, where LLᵀ = HᵀA⁻¹H.
    lower: Array,
    pub root: Array,
    pub log_likelihood: f64,
}

impl TrendFit {
    /// From the lower triangle of [H y]ᵀA⁻¹[H y] and log det A, for so many rows.
    pub fn new(
        cpu: &Cpu,
        basis: &Basis,
        rows: f64,
        (gram, log_determinant): (&Array, f64),
    ) -> Result<Self> {
        let (p, q) = (basis.len(), gram.rows() - basis.len());
        let mut lower = Dense::from_fn(p, p, |i, j| if i >= j { gram[i][j] } else { 0.0 })?;
        let mut whitened = Dense::from_fn(p, q, |k, target| gram[p + target][k])?;
        let mut root = Dense::from_diagonal(p, 1.0)?;
        let mut squares: f64 = (p..p + q).map(|at| gram[at][at]).sum();
        if p > 0 {
            if !cpu.cholesky(&mut lower)? {
                return Err(Error::Numerical(
                    "the trend cannot be told apart from the kernel; add noise".into(),
                ));
            }
            cpu.solve_triangular(Op::Plain(&lower), &mut whitened)?;
            squares -= whitened.values().iter().map(|value| value * value).sum::<f64>();
            cpu.solve_triangular(Op::Transposed(&lower), &mut whitened)?;
            cpu.solve_triangular(Op::Transposed(&lower), &mut root)?;
        }
        let each = log_determinant
            + lower.log_determinant()
            + basis.log_scale
            + (rows - p as f64) * TAU.ln();
        Ok(Self {
            coefficients: cpu.download(&whitened)?,
            lower: cpu.download(&lower)?,
            root: cpu.download(&root)?,
            log_likelihood: -0.5 * (squares + q as f64 * each),
        })
    }

    /// The matrix T for which [H y]·T has the residuals y − Hβ and then the columns of √q·H·L⁻ᵀ.
    /// With those as R, the sum of aaᵀ − P over the q targets is A⁻¹RRᵀA⁻¹ − qA⁻¹.
    pub fn mixing(&self) -> Result<Dense<f64>> {
        let (p, q) = (self.root.rows(), self.coefficients.columns());
        Dense::from_fn(p + q, q + p, |i, j| match (i < p, j < q) {
            (true, true) => -self.coefficients[i][j],
            (true, false) => (q as f64).sqrt() * self.root[i][j - q],
            (false, _) => f64::from(i - p == j),
        })
    }

    /// Wald's statistic for all of these coefficients but the constants.
    pub fn slope_statistic(&self, coefficients: &Array) -> f64 {
        let p = self.root.rows();
        let whitened =
            |k: usize, j: usize| (k..p).map(|i| self.lower[i][k] * coefficients[i][j]).sum::<f64>();
        (1..p).flat_map(|k| (0..coefficients.columns()).map(move |j| whitened(k, j).powi(2))).sum()
    }

    /// L⁻¹u, whose squared norm is the variance of uᵀβ.
    pub fn whiten(&self, u: &[f64]) -> Vec<f64> {
        (0..u.len()).map(|k| (0..=k).map(|i| self.root[i][k] * u[i]).sum()).collect()
    }

    /// L⁻ᵀ times the result of [`whiten`](Self::whiten), which is (HᵀA⁻¹H)⁻¹u.
    pub fn unwhiten(&self, whitened: &[f64]) -> Vec<f64> {
        let row = |i: usize| self.root[i].iter().zip(whitened).map(|(a, b)| a * b).sum();
        (0..whitened.len()).map(row).collect()
    }
}
