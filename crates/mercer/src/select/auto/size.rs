//! How much work the automatic model takes on: its sample, its batches, and its centers.

use crate::context::Context;
use crate::data::{Dataset, Matrix};
use crate::engine::{Backend, Budget, Cost, Engine, Rows};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::model::{Model, Ridge};

/// The most rows that are fitted exactly, and the most multiply-adds that may take.
const EXACT: (usize, f64) = (1 << 16, 1e13);
/// The passes over its matrix that an exact fit typically takes.
const PASSES: f64 = 60.0;
/// The number of centers for data with many rows. They take under a gigabyte.
const CENTERS: usize = 5000;
const MIN_CENTERS: usize = 16;
/// The most rows that kernels are compared on, and the most multiply-adds in their matrix.
const SAMPLE: (f64, f64) = (12_000.0, 2e11);
/// The copies of the sample that are held at once, in one stage of preparation or another.
pub const COPIES: usize = 6;

fn cost(rows: &Matrix, context: &Context) -> Result<Cost> {
    let formula = Kernel::rbf(1.0).formula(rows.columns())?;
    Ok(Backend::new(context).cost::<f32>(&formula, &Rows::all(rows)))
}

/// The number of centers to use, or `None` if an exact fit is affordable.
pub fn centers(rows: &Matrix, outputs: usize, context: &Context) -> Result<Option<usize>> {
    let (n, cost) = (rows.rows() as f64, cost(rows, context)?);
    let room = Budget::new(context).hold(2.0 * rows.bytes() as f64).left();
    // Conjugate gradients need their vectors, and crawl without a preconditioner of some rank.
    let spare = room - n * (176.0 * (outputs + 1) as f64 + 4.0 * (n / 40.0).min(500.0));
    let kept = (spare / (cost.cacheable_bytes + 1) as f64).clamp(0.0, 1.0);
    let kept = if cost.cacheable_bytes > 0 { kept } else { 0.0 };
    let entry = kept * cost.cached_entry + (1.0 - kept) * cost.entry;
    let work = n * n * (cost.entry / 2.0 + PASSES * (entry / 2.0 + outputs as f64));
    let count = (((room / 48.0).sqrt()) as usize).clamp(MIN_CENTERS, CENTERS);
    let affordable = rows.rows() <= EXACT.0 && work <= EXACT.1 && spare > 0.0;
    Ok((!affordable && count < rows.rows()).then_some(count))
}

/// The number of rows to compare kernels on.
pub fn sample(rows: &Matrix, outputs: usize, context: &Context) -> Result<usize> {
    let each = COPIES * rows.bytes() / rows.rows() + 200 * outputs + 1000;
    let by_memory = Budget::new(context).left() / 2.0 / each as f64;
    let by_time = (SAMPLE.1 / (cost(rows, context)?.entry + PASSES * outputs as f64)).sqrt();
    Ok(SAMPLE.0.min(by_time).min(by_memory).max(100.0) as usize)
}

/// Fits with this many centers, or with fewer if `may_shrink` and the memory limit demands it.
/// `held` bytes of the limit are already in use.
pub fn fit(
    ridge: &Ridge,
    (data, held): (&Dataset, usize),
    (mut centers, may_shrink): (Option<usize>, bool),
    context: &Context,
) -> Result<Model> {
    let limit = context.memory_bytes();
    let inner = context.clone().memory_limit(limit.saturating_sub(held as u64));
    loop {
        let fewer = centers.unwrap_or(CENTERS).min(data.rows.rows()) * 3 / 4;
        match centers.into_iter().fold(ridge.clone(), Ridge::centers).fit(data, &inner) {
            Err(Error::Memory { .. }) if may_shrink && fewer >= MIN_CENTERS => {
                centers = Some(fewer)
            }
            Err(Error::Memory { task, needed, .. }) => {
                return Err(Error::Memory { task, needed: needed + held as u64, limit });
            }
            outcome => return outcome,
        }
    }
}
