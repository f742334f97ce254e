//! Large predictions by fast sums, where those are as accurate as tiles.

use super::stored_targets::StoredTargets;
use crate::data::{Array, Moments, Precision};
use crate::engine::{
    Algebra, Backend, Budget, Engine, MIN_CHECKED_RTOL, MIN_FAST_RTOL, Real, Rows, Tolerance,
};
use crate::error::Result;
use crate::kernel::Formula;
use crate::model::kernels::{fast_product, product};

/// Fewer queries never repay a plan.
const MIN_QUERIES: usize = 512;
/// The queries on which a fast product is compared with direct sums.
const CHECKED_ROWS: usize = 128;

/// One run of an expansion's rows, with its coefficients and its operator.
pub struct Run<'a, T: Real> {
    pub formula: &'a Formula,
    pub rows: Rows<'a>,
    pub k: &'a <Backend as Engine>::Operator<'static, T>,
    pub coefficients: &'a <Backend as Algebra>::Mat<f64>,
}

pub fn may_pay(formula: &Formula, queries: usize) -> bool {
    queries >= MIN_QUERIES && formula.is_stationary()
}

/// The error that a score may have: 1e-4 of the targets' spread in float32, and 1e-9 in float64. Each
/// of an SVM's scores is a sum over two runs, so half of that is allowed.
pub fn allowed_error(targets: &StoredTargets, precision: Precision) -> Option<f64> {
    let spread = match targets {
        StoredTargets::Nothing => return None,
        StoredTargets::Classes(_) => 1.0,
        StoredTargets::Values(values) => {
            let column = |j| Moments::of((0..values.rows()).map(move |i| (values[i][j], 1.0)));
            (0..values.columns()).map(|j| column(j).deviation).fold(f64::INFINITY, f64::min)
        }
    };
    Some(0.5 * spread * if precision == Precision::Single { 1e-4 } else { 1e-9 })
}

impl<T: Real> Run<'_, T> {
    /// The run's sums at X within the `allowed` error, if fast sums pay. If no error is allowed for,
    /// the sums are as accurate as the method can be.
    pub fn fast_sums(
        &self,
        engine: &Backend,
        x: &Rows,
        allowed: Option<f64>,
        budget: Budget,
    ) -> Result<Option<Array>> {
        let mut sizes = engine.download(self.coefficients)?;
        sizes.values_mut().iter_mut().for_each(|value| *value = value.abs());
        let peak = engine.diagonal(self.formula, &x.select([0]))[0];
        let largest_sum = peak * sizes.column_sums().into_iter().fold(0.0, f64::max);
        let needed = allowed.map_or(MIN_FAST_RTOL, |allowed| (allowed / largest_sum).min(1e-6));
        let sums_within = |tolerance| {
            fast_product::<_, T>(
                engine,
                self.formula,
                (x, &self.rows),
                self.coefficients,
                tolerance,
                budget,
            )
        };
        let Some(allowed) = allowed.filter(|_| needed < MIN_FAST_RTOL) else {
            return sums_within(Tolerance::in_norm(needed.max(MIN_FAST_RTOL)));
        };
        // The coefficients cancel too much for the bound to promise enough. The actual error is
        // usually far below it, and a sample shows whether it is.
        let sample = Vec::from_iter(x.evenly_spaced_positions(CHECKED_ROWS));
        for rtol in [MIN_FAST_RTOL, MIN_CHECKED_RTOL] {
            let Some(sums) =
                sums_within(Tolerance { is_checked: true, ..Tolerance::in_norm(rtol) })?
            else {
                break;
            };
            let mut errors =
                product(engine, self.k, &x.select(sample.iter().copied()), self.coefficients)?;
            errors.add_scaled(-1.0, &sums.select(&sample));
            if errors.values().iter().all(|error| error.abs() <= 0.2 * allowed) {
                return Ok(Some(sums));
            }
        }
        Ok(None)
    }
}
