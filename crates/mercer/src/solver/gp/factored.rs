//! Posterior variances from a Cholesky factor: of all the rows, or of inducing points.
//!
//! For a query, let v = L⁻¹k and u = h − Gᵀv. Its variance is k(x, x) − ‖v‖² + uᵀ(HᵀA⁻¹H)⁻¹u, and
//! with inducing points also vᵀB⁻¹v.

use super::covariance::Covariance;
use super::exact::{self, Exact};
use super::inducing::Inducing;
use super::observations::Observations;
use super::trend::{Basis, TrendFit};
use crate::data::{Array, Matrix};
use crate::engine::{Algebra, Budget, Cpu, Dense, Engine, Op, Rows, Shaped};
use crate::error::Result;

/// The most queries that are solved together.
const BATCH_ROWS: usize = 1024;

pub struct Factored {
    pub support: Rows<'static>,
    k: <Cpu as Engine>::Operator<'static, f64>,
    pub lower: Dense<f64>,
    /// For inducing points, the Cholesky factor of B.
    inner: Option<Dense<f64>>,
    /// Its first columns are G.
    overlap: Dense<f64>,
    pub trend: TrendFit,
}

/// For each query, a column of v, of what inducing points add, and of what the trend adds.
struct Whitened {
    explained: Dense<f64>,
    inner: Option<Dense<f64>>,
    trend: Dense<f64>,
}

impl Factored {
    /// The exact posterior with no jitter, if it fits the budget and A factorizes.
    pub fn without_jitter(
        cpu: &Cpu,
        covariance: &Covariance,
        data: &Observations,
        budget: Budget,
    ) -> Result<Option<Self>> {
        if Exact::bytes(data, 1) > budget.left() {
            return Ok(None);
        }
        let Some(lower) = exact::factorize(cpu, covariance, &data.sample, 0.0)? else {
            return Ok(None);
        };
        Self::exact(cpu, covariance, data, Exact::with_factor(cpu, data, lower, 0.0)?).map(Some)
    }

    pub(super) fn exact(
        cpu: &Cpu,
        covariance: &Covariance,
        data: &Observations,
        exact: Exact,
    ) -> Result<Self> {
        let (support, Exact { lower, whitened, trend, .. }) = (Rows::all(&data.sample.rows), exact);
        let k = cpu.operator(&covariance.formula, support.clone())?;
        Ok(Self { support, k, lower, inner: None, overlap: whitened, trend })
    }

    pub(super) fn inducing(
        cpu: &Cpu,
        covariance: &Covariance,
        support: Rows<'static>,
        inducing: Inducing,
    ) -> Result<Self> {
        let Inducing { lower, inner, solved, trend, .. } = inducing;
        let k = cpu.operator(&covariance.formula, support.clone())?;
        Ok(Self { support, k, lower, inner: Some(inner), overlap: solved, trend })
    }

    /// The mean's coefficients on the support, with a column for each target.
    pub(super) fn coefficients(&self, cpu: &Cpu) -> Result<Dense<f64>> {
        let (mixing, targets) = (self.trend.mixing()?, self.trend.coefficients.columns());
        let residuals = Dense::from_fn(mixing.rows(), targets, |i, j| mixing.column(j)[i])?;
        let mut coefficients = cpu.product(Op::Plain(&self.overlap), Op::Plain(&residuals))?;
        cpu.solve_triangular(Op::Transposed(&self.lower), &mut coefficients)?;
        Ok(coefficients)
    }

    /// K(X, X)·V over the support.
    pub(super) fn apply(&self, cpu: &Cpu, v: &Dense<f64>) -> Result<Dense<f64>> {
        cpu.apply_symmetric(&self.k, v)
    }

    fn whiten(&self, cpu: &Cpu, basis: &Basis, x: &Rows) -> Result<Whitened> {
        let mut explained = cpu.block(&self.k, x)?;
        match x.len() == 1 && self.support.len() <= BATCH_ROWS {
            true => cpu.solve_small(&self.lower, explained.values_mut()),
            false => cpu.solve_triangular(Op::Plain(&self.lower), &mut explained)?,
        }
        let inner = self.inner.as_ref().map(|factor| {
            let mut inner = cpu.convert(&explained)?;
            cpu.solve_triangular(Op::Plain(factor), &mut inner).map(|()| inner)
        });
        let mut trend = Dense::zeros(basis.len(), x.len())?;
        if basis.len() > 0 {
            let overlaps = cpu.product(Op::Transposed(&self.overlap), Op::Plain(&explained))?;
            for (i, column) in trend.columns_mut().enumerate() {
                let left = |k: usize| basis.at(k, x.row(i)) - overlaps.column(i)[k];
                column.copy_from_slice(
                    &self.trend.whiten(&Vec::from_iter((0..basis.len()).map(left))),
                );
            }
        }
        Ok(Whitened { explained, inner: inner.transpose()?, trend })
    }

    /// Adds what the data changes to each query's prior variance.
    pub fn condition_variances(
        &self,
        cpu: &Cpu,
        basis: &Basis,
        x: &Matrix,
        variances: &mut [f64],
        budget: Budget,
    ) -> Result<()> {
        let each = 16.0 * self.support.len() as f64;
        let height = ((budget.spend(each, "predicting deviations")?.left() / each) as usize)
            .clamp(1, BATCH_ROWS);
        for (batch, variances) in variances.chunks_mut(height).enumerate() {
            if batch > 0 {
                cpu.report("predicting deviations", (batch * height) as f64 / x.rows() as f64)?;
            }
            let some = Rows::all(x).select(batch * height..batch * height + variances.len());
            for (sign, part) in self.whiten(cpu, basis, &some)?.parts() {
                variances
                    .iter_mut()
                    .zip(cpu.column_dots(part, part)?)
                    .for_each(|(sum, own)| *sum += sign * own);
            }
        }
        Ok(())
    }

    /// Adds what the data changes to the queries' prior covariance.
    pub(super) fn condition_covariance(
        &self,
        cpu: &Cpu,
        basis: &Basis,
        x: &Matrix,
        covariance: &mut Dense<f64>,
    ) -> Result<()> {
        for (sign, part) in self.whiten(cpu, basis, &Rows::all(x))?.parts() {
            cpu.add_product(covariance, sign, Op::Transposed(part), Op::Plain(part))?;
        }
        Ok(())
    }

    /// For each query, the weights w on the support and the coefficients t for which its variance
    /// changes by ∂k(x, x) − 2wᵀ∂k + 2tᵀ∂h.
    pub(super) fn sensitivities(
        &self,
        cpu: &Cpu,
        basis: &Basis,
        x: &Matrix,
    ) -> Result<(Dense<f64>, Array)> {
        let Whitened { explained: mut weights, inner, trend } =
            self.whiten(cpu, basis, &Rows::all(x))?;
        if let Some((factor, mut inner)) = self.inner.as_ref().zip(inner) {
            cpu.solve_triangular(Op::Transposed(factor), &mut inner)?;
            cpu.combine(&mut weights, &inner, |_| (1.0, -1.0))?;
        }
        let coefficients = (0..x.rows()).flat_map(|i| self.trend.unwhiten(trend.column(i)));
        let coefficients = Array::new(coefficients.collect(), x.rows(), basis.len())?;
        let padded = Dense::from_fn(self.overlap.columns(), x.rows(), |k, i| {
            coefficients[i].get(k).copied().unwrap_or(0.0)
        })?;
        cpu.add_product(&mut weights, 1.0, Op::Plain(&self.overlap), Op::Plain(&padded))?;
        cpu.solve_triangular(Op::Transposed(&self.lower), &mut weights)?;
        Ok((weights, coefficients))
    }
}

impl Whitened {
    /// Each part that is not empty, with the sign of its products in the covariance.
    fn parts(&self) -> impl Iterator<Item = (f64, &Dense<f64>)> {
        let added = self.inner.iter().chain([&self.trend]).filter(|part| part.rows() > 0);
        [(-1.0, &self.explained)].into_iter().chain(added.map(|part| (1.0, part)))
    }
}
