//! Products with the kernel matrix, for both methods in the dual form. The matrix is cached only if
//! it fits and that saves time.

use super::Problem;
use super::newton::Function;
use crate::data::{Array, Precision};
use crate::engine::{Engine, Real};
use crate::error::Result;
use crate::solver::fast_sums;

pub struct Products<'a, E: Engine, T: Real> {
    pub engine: &'a E,
    pub problem: &'a Problem<'a>,
    k: E::Operator<'a, T>,
    /// Where the products are fast sums, the memory that one in float64 may take.
    pub fast: Option<f64>,
}

/// The multiply-adds of a product by tiles, for each row.
pub fn cost<T: Real>(engine: &impl Engine, problem: &Problem) -> f64 {
    let cost = engine.cost::<T>(problem.formula, &problem.rows);
    let entry = if cost.cacheable_bytes > 0 { cost.cached_entry } else { cost.entry };
    problem.rows.len() as f64 * (entry / 2.0 + problem.functions() as f64)
}

impl<'a, E: Engine, T: Real> Products<'a, E, T> {
    pub fn new(engine: &'a E, problem: &'a Problem<'a>, spare: f64) -> Result<Self> {
        let mut k = engine.operator::<T>(problem.formula, problem.rows.clone())?;
        let is_fast =
            fast_sums::prepare(engine, &mut k, problem.formula, problem.functions(), spare)?;
        Ok(Self { engine, problem, k, fast: is_fast.then_some(spare / 2.0) })
    }

    pub fn apply(&self, v: &Array) -> Result<Array> {
        self.engine.download(&self.engine.apply_symmetric(&self.k, &self.engine.upload(v)?)?)
    }

    /// Computes f's values in float64. Returns whether other products round them.
    pub fn correct(&self, f: &mut Function) -> Result<bool> {
        let (engine, Problem { formula, rows, .. }) = (self.engine, self.problem);
        if f.coefficients.dot(&f.coefficients) > 0.0 {
            let values = engine.stage("checking in float64", || {
                let (coefficients, spare) = (engine.upload(&f.coefficients)?, self.fast);
                fast_sums::checked_product(
                    engine,
                    formula,
                    rows,
                    &coefficients,
                    spare.unwrap_or(0.0),
                )
            })?;
            f.values = engine.download(&values)?;
        }
        Ok(T::PRECISION == Precision::Single)
    }
}
