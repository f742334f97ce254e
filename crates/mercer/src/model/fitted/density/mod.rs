//! A kernel density estimate.

mod sampling;
mod sums;

pub use self::sums::WeightedPoints;

use super::metric_space::MetricSpace;
use crate::context::Context;
use crate::data::{Array, Matrix};
use crate::engine::{Backend, Budget, DensitySum, Engine, Rows};
use crate::error::{Error, Result, ensure};
use crate::model::params::Density;

pub struct FittedDensity {
    /// Its bandwidth is a number.
    pub params: Density,
    pub rows: Matrix<'static>,
    pub weights: Option<Vec<f64>>,
    bandwidth: f64,
    space: MetricSpace,
    sums: WeightedPoints,
}

/// The engine for a density's sums.
pub fn density_engine(context: &Context) -> Result<Backend> {
    ensure!(context.gpu.is_none(), "kernel density estimation does not run on CUDA; use the CPU");
    Ok(Backend::new(context))
}

impl FittedDensity {
    pub fn new(
        params: Density,
        rows: Matrix<'static>,
        weights: Option<Vec<f64>>,
        budget: Budget,
    ) -> Result<Self> {
        params.validate()?;
        let bandwidth =
            params.width().ok_or_else(|| Error::Invalid("the bandwidth is not a number".into()))?;
        let all = weights.clone().unwrap_or_else(|| vec![1.0; rows.rows()]);
        ensure!(
            rows.rows() > 0 && all.len() == rows.rows() && all.iter().all(|&weight| weight > 0.0),
            "the density's weights do not match its rows"
        );
        let space = MetricSpace::new(&params.metric, params.factors.as_deref(), &rows)?;
        let sums = WeightedPoints::new(space.points(&rows, budget)?, all);
        Ok(Self { params, rows, weights, bandwidth, space, sums })
    }

    /// A column with the log density at each query.
    pub fn log_densities(&self, queries: &Matrix, context: &Context) -> Result<Array> {
        let (engine, budget) = (density_engine(context)?, Budget::new(context));
        let (Density { kernel, rtol, atol, .. }, features) = (&self.params, self.rows.columns());
        let log_scale = self.sums.total_weight.ln()
            + kernel.log_integral(features)
            + features as f64 * self.bandwidth.ln();
        let task = DensitySum {
            kernel: *kernel,
            bandwidth: self.bandwidth,
            metric: self.space.metric,
            rtol: *rtol,
            log_atol: atol.ln() + log_scale,
            leaves_out: false,
        };
        let points = Rows::all(&self.space.points(queries, budget)?);
        let budget = budget.hold(self.space.bytes(queries));
        let mut logs = engine.stage("evaluating the density", || {
            self.sums.log_sums(&engine, task, &points, budget)
        })?;
        logs.iter_mut().for_each(|log| *log -= log_scale);
        Ok(logs.into())
    }
}
