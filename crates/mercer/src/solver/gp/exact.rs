//! The exact likelihood, from a Cholesky factor of A.

use super::covariance::Covariance;
use super::observations::{Observations, Sample};
use super::trend::TrendFit;
use crate::engine::{Algebra, Cpu, Dense, Engine, Op, Rows, Shaped};
use crate::error::{Error, Result};

/// What is added to the diagonal in turn until it factorizes, relative to the mean of k(x, x).
const JITTERS: [f64; 7] = [0.0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4];

pub struct Exact {
    /// L, where LLᵀ = A.
    pub lower: Dense<f64>,
    /// L⁻¹[H y].
    pub whitened: Dense<f64>,
    pub jitter: f64,
    pub trend: TrendFit,
}

impl Exact {
    /// The memory that `matrices` of these rows' n × n take, with the vectors beside them.
    pub fn bytes(data: &Observations, matrices: usize) -> f64 {
        Self::bytes_for(data.len(), data.sample.rows.columns(), data.columns.columns(), matrices)
    }

    pub fn bytes_for(rows: usize, features: usize, columns: usize, matrices: usize) -> f64 {
        8.0 * rows as f64 * (matrices * rows + 6 * columns + 4 * features) as f64
    }

    /// Factorizes A with the least jitter that works, starting from `jitter`.
    pub fn new(
        cpu: &Cpu,
        covariance: &Covariance,
        data: &Observations,
        jitter: f64,
    ) -> Result<Self> {
        let scale = covariance.mean_variance(cpu, &data.sample);
        let larger = JITTERS.into_iter().map(|share| share * scale).filter(|&own| own > jitter);
        for jitter in [jitter].into_iter().chain(larger) {
            if let Some(lower) = factorize(cpu, covariance, &data.sample, jitter)? {
                return Self::with_factor(cpu, data, lower, jitter);
            }
        }
        let cause = "the kernel matrix is not positive definite, so the kernel is not a covariance on these rows; \
                     use another kernel, or raise alpha";
        Err(Error::Numerical(cause.into()))
    }

    /// Extends the factor of the first rows to all of them, in O(n²) for each new row.
    pub fn extended(
        cpu: &Cpu,
        covariance: &Covariance,
        data: &Observations,
        old: &Dense<f64>,
        jitter: f64,
    ) -> Result<Self> {
        let (all, known) = (Rows::all(&data.sample.rows), old.rows());
        let (earlier, later) = (all.select(0..known), all.select(known..all.len()));
        let block = |z: Rows| cpu.block(&cpu.operator::<f64>(&covariance.formula, z)?, &later);
        let (mut cross, mut corner) = (block(earlier)?, block(later.clone())?);
        corner.add_diagonal(&covariance.noise(&data.sample, jitter)[known..]);
        cpu.solve_triangular(Op::Plain(old), &mut cross)?;
        cpu.add_product(&mut corner, -1.0, Op::Transposed(&cross), Op::Plain(&cross))?;
        if !cpu.cholesky(&mut corner)? {
            return Self::new(cpu, covariance, data, jitter);
        }
        let mut lower = Dense::zeros(all.len(), all.len())?;
        for (j, column) in lower.columns_mut().enumerate() {
            let (top, bottom) = column.split_at_mut(known);
            if j < known {
                top[j..].copy_from_slice(&old.column(j)[j..]);
                bottom.iter_mut().enumerate().for_each(|(i, slot)| *slot = cross.column(i)[j]);
            } else {
                bottom.copy_from_slice(corner.column(j - known));
            }
        }
        Self::with_factor(cpu, data, lower, jitter)
    }

    pub fn with_factor(
        cpu: &Cpu,
        data: &Observations,
        lower: Dense<f64>,
        jitter: f64,
    ) -> Result<Self> {
        let mut whitened = cpu.upload(&data.columns)?;
        cpu.solve_triangular(Op::Plain(&lower), &mut whitened)?;
        let gram = cpu.download(&cpu.product(Op::Transposed(&whitened), Op::Plain(&whitened))?)?;
        let trend =
            TrendFit::new(cpu, &data.basis, data.len() as f64, (&gram, lower.log_determinant()))?;
        Ok(Self { lower, whitened, jitter, trend })
    }

    /// A⁻¹R for the trend's [mixing](TrendFit::mixing). Its first columns are the coefficients a.
    pub fn solutions(&self, cpu: &Cpu) -> Result<Dense<f64>> {
        let mut solutions =
            cpu.product(Op::Plain(&self.whitened), Op::Plain(&self.trend.mixing()?))?;
        cpu.solve_triangular(Op::Transposed(&self.lower), &mut solutions)?;
        Ok(solutions)
    }

    /// The lower triangle of the W for which the likelihood changes by ½ tr(W ∂A), and the trend. A
    /// rough one takes A⁻¹ from float32.
    pub fn into_adjoint(self, cpu: &Cpu, is_rough: bool) -> Result<(Dense<f64>, TrendFit)> {
        let (solutions, scale) =
            (self.solutions(cpu)?, -(self.trend.coefficients.columns() as f64));
        let mut adjoint = match is_rough {
            true => cpu.invert_cholesky_roughly(self.lower, scale)?,
            false => cpu.invert_cholesky(&self.lower, scale)?,
        };
        cpu.add_product(&mut adjoint, 1.0, Op::Plain(&solutions), Op::Transposed(&solutions))?;
        Ok((adjoint, self.trend))
    }
}

/// The Cholesky factor of A, unless it is not positive definite.
pub fn factorize(
    cpu: &Cpu,
    covariance: &Covariance,
    sample: &Sample,
    jitter: f64,
) -> Result<Option<Dense<f64>>> {
    let rows = Rows::all(&sample.rows);
    let mut matrix = cpu.block(&cpu.operator::<f64>(&covariance.formula, rows.clone())?, &rows)?;
    matrix.add_diagonal(&covariance.noise(sample, jitter));
    Ok(cpu.cholesky(&mut matrix)?.then_some(matrix))
}
