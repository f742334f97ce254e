//! A Gaussian process's variances, covariances and gradients at new rows, in the targets' units.

use super::{FittedProcess, process_engine};
use crate::context::Context;
use crate::data::{Array, Matrix};
use crate::engine::{Backend, Budget, Engine, Rows};
use crate::error::{Result, ensure};
use crate::kernel::Statistic;
use crate::solver::gp::Posterior;

impl FittedProcess {
    /// Checks the queries. A precomputed kernel needs their `prior`, of `count` numbers.
    fn begin(
        &self,
        x: &Matrix,
        (prior, count): (Option<&[f64]>, usize),
        context: &Context,
    ) -> Result<(Backend, &Posterior)> {
        let (engine, formula) = (process_engine(context)?, &self.expansion.formula);
        formula.check_rows(x)?;
        ensure!(
            prior.map(<[f64]>::len) == formula.is_precomputed().then_some(count),
            "variances need the kernel's values among the queries, which a precomputed kernel does not give"
        );
        let posterior = self.posterior(&engine, context)?;
        Ok((engine, posterior))
    }

    /// The standard deviation of each target at each row. It counts the kernel's white noise, and
    /// noise of variance `extra`.
    pub(in crate::model) fn deviations(
        &self,
        x: &Matrix,
        prior: Option<&[f64]>,
        extra: f64,
        context: &Context,
    ) -> Result<Array> {
        let ((engine, posterior), scales) =
            (self.begin(x, (prior, x.rows()), context)?, &self.data.scales);
        let budget = Budget::new(context)
            .spend((8 * x.rows() * (1 + scales.len())) as f64, "predicting deviations")?;
        let mut deviations = posterior.variances(engine.host(), x, prior, budget)?;
        for (i, own) in deviations.iter_mut().enumerate() {
            *own = (*own + posterior.covariance.white_noise(x.row(i), 1.0) + extra).sqrt();
        }
        Ok(Array::from_fn(x.rows(), scales.len(), |i, j| scales[j] * deviations[i]))
    }

    /// For each target, its covariance among the rows. It counts the kernel's white noise.
    pub(in crate::model) fn covariances(
        &self,
        x: &Matrix,
        prior: Option<&Array>,
        context: &Context,
    ) -> Result<Vec<Array>> {
        let (count, scales) = (x.rows(), &self.data.scales);
        let (engine, posterior) =
            self.begin(x, (prior.map(Array::values), count.saturating_mul(count)), context)?;
        let budget = Budget::new(context).hold(8.0 * (count as f64).powi(2) * scales.len() as f64);
        let mut shared = posterior.covariances(engine.host(), x, prior, budget)?;
        shared.add_diagonal(&Vec::from_iter(
            (0..count).map(|i| posterior.covariance.white_noise(x.row(i), 1.0)),
        ));
        let scaled =
            |scale: &f64| Array::from_fn(count, count, |i, j| scale * scale * shared.column(i)[j]);
        Ok(scales.iter().map(scaled).collect())
    }

    fn begin_gradients(
        &self,
        x: &Matrix,
        context: &Context,
    ) -> Result<(Backend, &Posterior, Budget)> {
        let formula = &self.expansion.formula;
        ensure!(!formula.is_precomputed(), "a precomputed or callable kernel gives no gradients");
        ensure!(
            !formula
                .atoms()
                .iter()
                .any(|atom| matches!(atom.statistic, Statistic::Cosine | Statistic::Tanimoto)),
            "the cosine and Tanimoto kernels give no gradients"
        );
        let bytes = 16.0 * x.rows() as f64 * (x.columns() * self.data.scales.len()) as f64;
        let budget = Budget::new(context).spend(bytes, "predicting gradients")?;
        let (engine, posterior) = self.begin(x, (None, 0), context)?;
        Ok((engine, posterior, budget))
    }

    /// For each target, the gradient of its mean at each row.
    pub(in crate::model) fn gradients(&self, x: &Matrix, context: &Context) -> Result<Vec<Array>> {
        let ((engine, posterior, budget), trend) =
            (self.begin_gradients(x, context)?, &self.mean.trend);
        let (kernel, z) =
            (posterior.covariance.derivatives(engine.host())?, Rows::all(self.expansion.rows()));
        let by_row = if self.is_local() {
            posterior.local_mean_gradients(engine.host(), x, budget)?
        } else {
            let cost = x.rows() as f64 * (z.len() * (100 + 16 * x.columns())) as f64;
            let one =
                |i: usize| Ok(kernel.in_features(x.row(i), &z, self.expansion.coefficients()));
            engine.map_parallel(x.rows(), usize::MAX, cost, one)?
        };
        let of_target = |(target, &scale): (usize, &f64)| {
            let scale = if self.is_local() { scale } else { 1.0 };
            let slope = |j: usize| if trend.rows() > 1 { trend[j + 1][target] } else { 0.0 };
            Array::from_fn(x.rows(), x.columns(), |i, j| scale * by_row[i][target][j] + slope(j))
        };
        Ok(self.data.scales.iter().enumerate().map(of_target).collect())
    }

    /// For each target, the gradient of its standard deviation at each row. Where that is 0, so is this.
    pub(in crate::model) fn deviation_gradients(
        &self,
        x: &Matrix,
        context: &Context,
    ) -> Result<Vec<Array>> {
        let (engine, posterior, budget) = self.begin_gradients(x, context)?;
        let (slopes, deviations) = (
            posterior.variance_gradients(engine.host(), x, budget)?,
            self.deviations(x, None, 0.0, context)?,
        );
        let of_target = |(target, scale): (usize, &f64)| {
            Array::from_fn(x.rows(), x.columns(), |i, j| match deviations[i][target] / scale {
                0.0 => 0.0,
                deviation => scale * slopes[i][j] / (2.0 * deviation),
            })
        };
        Ok(self.data.scales.iter().enumerate().map(of_target).collect())
    }
}
