//! Products with K in less than n² time, for stationary kernels. Imports the tiles, which it uses for
//! the rows that are near each other.
//!
//! | Data | Method |
//! | --- | --- |
//! | Up to three features | `multipole` |
//! | More, or a tolerance near rounding | `skipping`, if the kernel is narrow |
//!
//! Each method counts its work as it plans, and gives up if direct sums would be faster.
//! `vecchia` is the preconditioner that goes with them.

mod multipole;
mod problem;
mod skipping;
mod stationary;
#[cfg(test)]
mod tests;
pub mod vecchia;

use self::problem::Problem;
use self::stationary::MAX_FEATURES;
use super::Cpu;
use super::algebra::precision_cost;
use super::apply::column_scale;
use super::dense::Dense;
use super::tile::TileSource;
use crate::engine::{FastSum, MIN_CHECKED_RTOL, MIN_FAST_RTOL, Real, Rows, Shaped, Tolerance};
use crate::error::Result;
use crate::kernel::Formula;

/// A direct product that takes fewer float32 multiply-adds than this is never planned.
const SMALL: f64 = 2e8;
/// The least that planning and applying cost for each row.
const ROW: f64 = 4000.0;
/// The number of products that a solver is expected to take.
const SOLVER_USES: f64 = 30.0;

enum Method {
    Multipole(Box<multipole::Plan>),
    Skipping(skipping::Plan),
}

/// A plan for products with K(Z, Z).
pub struct SymmetricPlan {
    formula: Formula,
    method: Method,
}

/// K(X, Z)·V, unless direct sums in `T` are faster or no plan fits in `bytes`.
pub fn product<T: Real>(
    cpu: &Cpu,
    formula: &Formula,
    (x, z): (&Rows, &Rows),
    v: &Dense<f64>,
    Tolerance { rtol, is_entrywise, is_checked }: Tolerance,
    bytes: f64,
) -> Result<Option<Dense<f64>>> {
    let Some(problem) = problem::<T>(formula, (x, z), v.columns(), rtol, bytes) else {
        return Ok(None);
    };
    let (v, scales) = normalized(v)?;
    let bytes = bytes - size_of_val(v.values()) as f64;
    let floor = if is_checked { MIN_CHECKED_RTOL } else { MIN_FAST_RTOL };
    let method = plan::<T>(cpu, &Problem { v: Some(&v), is_entrywise, bytes, ..problem }, floor)?;
    method.map(|method| method.apply::<T>(cpu, formula, (x, z), &v, &scales)).transpose()
}

impl SymmetricPlan {
    /// The plan, unless direct sums in `T` are faster or it does not fit in `bytes`.
    pub fn new<T: Real>(
        cpu: &Cpu,
        formula: &Formula,
        z: &Rows,
        columns: usize,
        rtol: f64,
        bytes: f64,
    ) -> Result<Option<Self>> {
        let Some(problem) = problem::<T>(formula, (z, z), columns, rtol, bytes) else {
            return Ok(None);
        };
        // Direct sums evaluate only one triangle of a symmetric matrix.
        let (time, bytes) = (problem.time / 2.0, bytes - (8 * z.len() * columns) as f64);
        let method =
            plan::<T>(cpu, &Problem { uses: SOLVER_USES, time, bytes, ..problem }, MIN_FAST_RTOL)?;
        Ok(method.map(|method| Self { formula: formula.clone(), method }))
    }

    pub fn summary(&self) -> FastSum {
        match &self.method {
            Method::Multipole(plan) => {
                FastSum { name: "the fast multipole method", cost: plan.cost, bytes: plan.bytes }
            }
            Method::Skipping(plan) => {
                FastSum { name: "tiles of nearby rows", cost: plan.cost, bytes: plan.bytes }
            }
        }
    }

    pub fn apply<T: Real>(&self, cpu: &Cpu, z: &Rows, v: &Dense<f64>) -> Result<Dense<f64>> {
        let (v, scales) = normalized(v)?;
        self.method.apply::<T>(cpu, &self.formula, (z, z), &v, &scales)
    }
}

impl Method {
    /// The product with V, whose columns were divided by `scales`.
    fn apply<T: Real>(
        &self,
        cpu: &Cpu,
        formula: &Formula,
        rows: (&Rows, &Rows),
        v: &Dense<f64>,
        scales: &[f64],
    ) -> Result<Dense<f64>> {
        let mut product = match self {
            Self::Multipole(plan) => plan.apply(cpu, v)?,
            Self::Skipping(plan) => plan.apply::<T>(cpu, formula, rows, v)?,
        };
        for (column, scale) in product.columns_mut().zip(scales) {
            column.iter_mut().for_each(|sum| *sum *= scale);
        }
        Ok(product)
    }
}

/// The problem, if the kernel is stationary and the product is large enough to plan.
fn problem<'a, T: Real>(
    formula: &'a Formula,
    (x, z): (&'a Rows<'a>, &'a Rows<'a>),
    columns: usize,
    rtol: f64,
    bytes: f64,
) -> Option<Problem<'a>> {
    let Formula::Computed(tree) = formula else { return None };
    let entry = TileSource::<T>::entry_cost(formula, z) + precision_cost::<T>() * columns as f64;
    let direct = entry * x.len() as f64 * z.len() as f64;
    let suits = direct > SMALL.max(ROW * (x.len() + z.len()) as f64)
        && bytes > 0.0
        && tree.is_stationary()
        && x.features() == z.features()
        && x.len().max(z.len()) <= u32::MAX as usize
        && columns > 0
        && (1e-100..1e100).contains(&tree.evaluate(&|_| 1.0));
    // The counts are rough, so a method must win clearly.
    let time = 0.7 * direct;
    suits.then_some(Problem {
        formula,
        tree,
        x,
        z,
        v: None,
        columns,
        rtol,
        is_entrywise: false,
        uses: 1.0,
        time,
        bytes,
    })
}

/// The multipole method is not tried for a tolerance below `floor`.
fn plan<T: Real>(cpu: &Cpu, problem: &Problem, floor: f64) -> Result<Option<Method>> {
    if problem.z.features() <= MAX_FEATURES && problem.rtol >= floor {
        return Ok(multipole::build(cpu, problem)?.map(|plan| Method::Multipole(plan.into())));
    }
    if problem.z.matrix.is_sparse() || problem.x.matrix.is_sparse() {
        return Ok(None);
    }
    // The tiles' own rounding takes half of the tolerance. What a tile skips need not be what its
    // mirror image does, so a symmetric matrix may skip only what is below rounding.
    let rtol = match problem.is_symmetric() {
        true => problem.rtol.min(T::PRECISION.roundoff()),
        false => problem.rtol / 2.0,
    };
    Ok(skipping::build::<T>(cpu, &Problem { rtol, ..*problem })?.map(Method::Skipping))
}

/// V with each column's entries brought to about 1 in size, and what each was divided by.
fn normalized(v: &Dense<f64>) -> Result<(Dense<f64>, Vec<f64>)> {
    let scales = Vec::from_iter((0..v.columns()).map(|j| column_scale(v.column(j))));
    Ok((Dense::from_fn(v.rows(), v.columns(), |i, j| v.column(j)[i] / scales[j])?, scales))
}
