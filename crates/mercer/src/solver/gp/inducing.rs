//! The variational lower bound on the likelihood, with inducing points (Titsias, 2009).
//!
//! For centers Z with LLᵀ = K(Z, Z), let V = L⁻¹K(Z, X) and Q = VᵀV. The bound is the likelihood for
//! A = Q + N, less ½ tr(N⁻¹(K − Q)) for each target. With B = I + VN⁻¹Vᵀ, it takes O(nm²) time. The
//! rows go through in batches, so it takes O(m²) memory.

use std::ops::Range;

use super::covariance::Covariance;
use super::observations::{Observations, Sample};
use super::search::shuffled;
use super::trend::TrendFit;
use crate::engine::{Algebra, Backend, Budget, Cpu, Dense, Engine, Op, Rows, Shaped};
use crate::error::{Error, Result};
use crate::solver::pivoted_cholesky::PivotedCholesky;

/// The centers are chosen among this many rows, or four for each center if that is more.
const CANDIDATES: usize = 8192;
const BATCH_ROWS: usize = 2048;
/// The diagonal of K(Z, Z) is multiplied by this. The bound holds for any such factor above 1.
const DIAGONAL_FACTOR: f64 = 1.0 + 1e-11;

pub struct Inducing {
    /// L, and the Cholesky factor of B.
    pub lower: Dense<f64>,
    pub inner: Dense<f64>,
    /// B⁻¹VN⁻¹[H y].
    pub solved: Dense<f64>,
    pub jitter: f64,
    pub trend: TrendFit,
}

/// The centers and the noise, which every batch of rows is computed from.
struct Projection<'a> {
    cpu: &'a Cpu,
    covariance: &'a Covariance,
    data: &'a Observations,
    centers: Rows<'a>,
    k: <Cpu as Engine>::Operator<'a, f64>,
    noise: Vec<f64>,
}

/// Some rows, with their columns of V and their diagonal entries of K − Q.
struct Batch<'a> {
    span: Range<usize>,
    rows: Rows<'a>,
    features: Dense<f64>,
    remainders: Vec<f64>,
}

/// Up to `count` centers by pivoted Cholesky. It stops early once the mean of the diagonal of K − Q
/// is at most `enough`, and says whether it is.
pub fn pivots(
    engine: &Backend,
    covariance: &Covariance,
    sample: &Sample,
    (count, enough): (usize, f64),
    seed: u64,
) -> Result<(Vec<usize>, bool)> {
    let mut candidates = shuffled(sample.len(), seed);
    candidates.truncate(CANDIDATES.max(4 * count));
    let (formula, rows) =
        (&covariance.formula, Rows::all(&sample.rows).select(candidates.iter().copied()));
    let k = engine.operator::<f64>(formula, rows.clone())?;
    let mut pivoted =
        PivotedCholesky::<_, f64>::new(engine, formula, &rows, None, count.min(rows.len()), seed)?;
    let enough = enough * rows.len() as f64;
    while pivoted.remaining() > enough && pivoted.grow(&k)? > 0 {}
    Ok((pivoted.pivots.iter().map(|&at| candidates[at]).collect(), pivoted.remaining() <= enough))
}

/// `count` centers, or every row. Random rows make up the number if fewer would do for this kernel,
/// since learning may change it.
pub fn centers(
    engine: &Backend,
    covariance: &Covariance,
    sample: &Sample,
    count: usize,
    seed: u64,
) -> Result<Vec<usize>> {
    let (mut centers, mut is_center) =
        (pivots(engine, covariance, sample, (count, 0.0), seed)?.0, vec![false; sample.len()]);
    centers.iter().for_each(|&row| is_center[row] = true);
    centers.extend(shuffled(sample.len(), seed).into_iter().filter(|&row| !is_center[row]));
    centers.truncate(count);
    centers.sort_unstable();
    Ok(centers)
}

impl Inducing {
    /// Checks that so many centers fit the budget.
    pub fn reserve(data: &Observations, centers: usize, budget: Budget) -> Result<()> {
        let m = centers.min(data.len()) as f64;
        let bytes =
            8.0 * m * (8.0 * m + CANDIDATES.min(2 * data.len()) as f64) + 32.0 * data.len() as f64;
        budget.spend(bytes, &format!("a Gaussian process with {centers} centers")).map(drop)
    }

    pub fn new(
        cpu: &Cpu,
        covariance: &Covariance,
        data: &Observations,
        centers: &[usize],
    ) -> Result<Self> {
        let (jitter, width) = (covariance.least_jitter(cpu, &data.sample), data.columns.columns());
        let projection = Projection::new(cpu, covariance, data, centers, jitter)?;
        let indefinite =
            || Error::Numerical("the kernel is not a covariance on the inducing points".into());
        let mut lower = cpu.block(&projection.k, &projection.centers)?;
        lower
            .columns_mut()
            .enumerate()
            .for_each(|(j, own)| own[j] = own[j] * DIAGONAL_FACTOR + f64::MIN_POSITIVE);
        cpu.cholesky(&mut lower)?.then_some(()).ok_or_else(indefinite)?;

        let m = centers.len();
        let (mut inner, mut solved) = (Dense::from_diagonal(m, 1.0)?, Dense::zeros(m, width)?);
        let (mut gram, mut log_determinant) = (Dense::zeros(width, width)?, 0.0);
        projection.for_each_batch(
            &lower,
            &mut |Batch { span, mut features, remainders, .. }| {
                let noise = &projection.noise[span.clone()];
                log_determinant += noise
                    .iter()
                    .zip(remainders)
                    .map(|(own, left)| own.ln() + left / own)
                    .sum::<f64>();
                let roots = Vec::from_iter(noise.iter().map(|own| own.sqrt().recip()));
                let columns = Dense::from_fn(span.len(), width, |i, j| {
                    roots[i] * data.columns[span.start + i][j]
                })?;
                cpu.scale_columns(&mut features, &roots)?;
                cpu.add_gram(&mut inner, Op::Transposed(&features))?;
                cpu.add_product(&mut solved, 1.0, Op::Plain(&features), Op::Plain(&columns))?;
                cpu.add_product(&mut gram, 1.0, Op::Transposed(&columns), Op::Plain(&columns))
            },
        )?;
        cpu.cholesky(&mut inner)?.then_some(()).ok_or_else(indefinite)?;
        cpu.solve_triangular(Op::Plain(&inner), &mut solved)?;
        cpu.add_product(&mut gram, -1.0, Op::Transposed(&solved), Op::Plain(&solved))?;
        cpu.solve_triangular(Op::Transposed(&inner), &mut solved)?;
        let sums = (&cpu.download(&gram)?, log_determinant + inner.log_determinant());
        let trend = TrendFit::new(cpu, &data.basis, data.len() as f64, sums)?;
        Ok(Self { lower, inner, solved, jitter, trend })
    }

    /// VA⁻¹R for the trend's [mixing](TrendFit::mixing).
    pub fn mixed(&self, cpu: &Cpu) -> Result<Dense<f64>> {
        cpu.product(Op::Plain(&self.solved), Op::Plain(&self.trend.mixing()?))
    }

    /// The bound's gradient. With a = A⁻¹R, g = Va and q targets, its derivative with respect to Q is
    /// ½U, where U = aaᵀ + qN⁻¹VᵀB⁻¹VN⁻¹. That gives L⁻ᵀVU for K(Z, X), and −½L⁻ᵀVUVᵀL⁻¹ for K(Z, Z).
    pub fn gradient(
        &self,
        cpu: &Cpu,
        covariance: &Covariance,
        data: &Observations,
        centers: &[usize],
    ) -> Result<Vec<f64>> {
        let projection = Projection::new(cpu, covariance, data, centers, self.jitter)?;
        let (kernel, q, m) = (covariance.derivatives(cpu)?, data.targets() as f64, centers.len());
        let (mixing, mixed) = (self.trend.mixing()?, self.mixed(cpu)?);
        let mut inverse = cpu.invert_cholesky(&self.inner, 1.0)?;
        inverse.mirror_lower();

        // VUVᵀ = ggᵀ + q(B − 2I + B⁻¹).
        let factor =
            Dense::from_fn(m, m, |i, j| if i >= j { self.inner.column(j)[i] } else { 0.0 })?;
        let mut adjoint =
            Dense::from_fn(m, m, |i, j| -q * (inverse.column(j)[i] - 2.0 * f64::from(i == j)))?;
        cpu.add_product(&mut adjoint, -q, Op::Plain(&factor), Op::Transposed(&factor))?;
        cpu.add_product(&mut adjoint, -1.0, Op::Plain(&mixed), Op::Transposed(&mixed))?;
        cpu.solve_triangular(Op::Transposed(&self.lower), &mut adjoint)?;
        let mut adjoint = Dense::from_fn(m, m, |i, j| adjoint.column(i)[j])?;
        cpu.solve_triangular(Op::Transposed(&self.lower), &mut adjoint)?;
        adjoint.columns_mut().enumerate().for_each(|(j, own)| own[j] *= DIAGONAL_FACTOR);
        let mut gradient = kernel.of_trace(&projection.centers, &vec![0.0; m], &adjoint)?;

        projection.for_each_batch(
            &self.lower,
            &mut |Batch { span, rows, features, remainders }| {
                let precisions =
                    Vec::from_iter(projection.noise[span.clone()].iter().map(|own| own.recip()));
                let columns = Dense::from_fn(span.len(), mixing.rows(), |i, j| {
                    data.columns[span.start + i][j]
                })?;
                let mut solutions = cpu.product(Op::Plain(&columns), Op::Plain(&mixing))?;
                cpu.add_product(
                    &mut solutions,
                    -1.0,
                    Op::Transposed(&features),
                    Op::Plain(&mixed),
                )?;
                cpu.scale_rows(&mut solutions, &cpu.upload(&precisions.clone().into())?)?;

                // VU = gaᵀ + q(I − B⁻¹)VN⁻¹.
                let mut adjoint = cpu.product(Op::Plain(&inverse), Op::Plain(&features))?;
                let (leverages, squares) =
                    (cpu.column_dots(&adjoint, &features)?, cpu.row_squares(&solutions)?);
                cpu.combine(&mut adjoint, &features, |i| (-q * precisions[i], q * precisions[i]))?;
                cpu.add_product(&mut adjoint, 1.0, Op::Plain(&mixed), Op::Transposed(&solutions))?;
                cpu.solve_triangular(Op::Transposed(&self.lower), &mut adjoint)?;

                // The noise is the diagonal with white noise, less the diagonal without it.
                let by_noise =
                    Vec::from_iter(precisions.iter().enumerate().map(|(i, precision)| {
                        0.5 * (squares[i]
                            + q * precision * (precision * (leverages[i] + remainders[i]) - 1.0))
                    }));
                let by_signal = precisions
                    .iter()
                    .zip(&by_noise)
                    .map(|(precision, own)| -0.5 * q * precision - own);
                for part in [
                    kernel.of_block((&projection.centers, &rows), &adjoint)?,
                    kernel.of_diagonal(&rows, Some(&data.sample.white[span]), &by_noise)?,
                    kernel.of_diagonal(&rows, None, &Vec::from_iter(by_signal))?,
                ] {
                    gradient.iter_mut().zip(part).for_each(|(sum, own)| *sum += own);
                }
                Ok(())
            },
        )?;
        Ok(gradient)
    }
}

impl<'a> Projection<'a> {
    fn new(
        cpu: &'a Cpu,
        covariance: &'a Covariance,
        data: &'a Observations,
        centers: &[usize],
        jitter: f64,
    ) -> Result<Self> {
        let centers = Rows::all(&data.sample.rows).select(centers.iter().copied());
        let k = cpu.operator(&covariance.formula, centers.clone())?;
        Ok(Self {
            cpu,
            covariance,
            data,
            centers,
            k,
            noise: covariance.noise(&data.sample, jitter),
        })
    }

    fn for_each_batch(
        &self,
        lower: &Dense<f64>,
        visit: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let (cpu, all) = (self.cpu, Rows::all(&self.data.sample.rows));
        for first in (0..all.len()).step_by(BATCH_ROWS) {
            cpu.check_cancelled()?;
            let span = first..all.len().min(first + BATCH_ROWS);
            let rows = all.select(span.clone());
            let mut features = cpu.block(&self.k, &rows)?;
            cpu.solve_triangular(Op::Plain(lower), &mut features)?;
            let mut remainders = cpu.diagonal(&self.covariance.formula, &rows);
            remainders
                .iter_mut()
                .zip(cpu.column_dots(&features, &features)?)
                .for_each(|(own, known)| *own -= known);
            visit(Batch { span, rows, features, remainders })?;
        }
        Ok(())
    }
}
