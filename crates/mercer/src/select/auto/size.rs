//! How much work the automatic model takes on: its sample, its batches, and its centers.

use super::prepared::Prepared;
use crate::context::Context;
use crate::data::{Matrix, Target};
use crate::engine::{Backend, Budget, Cost, Engine, Rows, VecchiaFactor};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::model::{Estimator, Model};

/// The most rows that are fitted exactly by direct sums, and the most multiply-adds that may take.
const EXACT: (usize, f64) = (1 << 16, 1e13);
/// The passes over its matrix that an exact fit typically takes.
const PASSES: f64 = 60.0;
/// The number of centers for data with many rows. They take under a gigabyte.
const CENTERS: usize = 5000;
/// The multiply-adds that a fit with those centers takes for each row.
const CENTERS_COST: f64 = 30.0 * 20.0 * CENTERS as f64;
/// The tolerance that an exact fit typically needs of fast sums.
const FAST_RTOL: f64 = 1e-9;
const MIN_CENTERS: usize = 16;
/// The most rows that kernels are compared on, and the most multiply-adds in their matrix.
pub const SAMPLE: (f64, f64) = (12_000.0, 2e11);
/// The copies of the sample that are held at once, in one stage of preparation or another.
pub const COPIES: usize = 6;
/// The fewest rows that tuning works on, whatever the memory limit.
const MIN_TUNING_ROWS: usize = 200;
/// The most features that get a full metric.
pub const MAX_METRIC_FEATURES: usize = 128;

fn cost(kernel: &Kernel, rows: &Rows, context: &Context) -> Result<Cost> {
    let formula = kernel.formula(rows.features())?;
    Ok(Backend::new(context).cost::<f32>(&formula, rows))
}

/// The most memory that the rows take once they are scaled and mapped. A full metric makes sparse
/// rows dense.
pub fn prepared_bytes(rows: &Matrix) -> usize {
    match rows.columns() {
        columns @ ..=MAX_METRIC_FEATURES => {
            rows.float_bytes().max(rows.rows() * columns * rows.precision().bytes())
        }
        _ => rows.float_bytes(),
    }
}

/// The number of rows that may be copied for tuning and for the held-out score.
pub fn tuning_rows(rows: &Matrix, context: &Context) -> usize {
    let each = rows.bytes().div_ceil(rows.rows());
    ((context.memory_bytes() / 8) as usize / each).max(MIN_TUNING_ROWS)
}

/// About how many scores a model of the target has.
pub fn outputs(target: &Target) -> usize {
    match target {
        Target::Values(values) => values.columns(),
        Target::Labels(labels) => labels.classes().count(),
    }
}

/// The most centers that the memory limit allows.
pub fn most_centers(rows: &Matrix, context: &Context) -> usize {
    let budget = Budget::new(context);
    // Rows that would take more than half of the memory are streamed instead.
    let room = budget.hold(2.0 * prepared_bytes(rows) as f64).left().max(budget.left() / 2.0);
    ((room / 48.0).sqrt() as usize).clamp(MIN_CENTERS, CENTERS)
}

/// As many centers as take about the same time with this kernel as `count` do with a plain one.
pub fn centers_for(
    kernel: &Kernel,
    rows: &Matrix,
    count: usize,
    context: &Context,
) -> Result<usize> {
    let entry =
        |kernel: &Kernel| cost(kernel, &Rows::all(rows), context).map(|cost| cost.entry + 12.0);
    Ok(((count as f64 * entry(&Kernel::rbf(1.0))? / entry(kernel)?) as usize).max(count.min(1000)))
}

/// The number of centers for the `present` rows, or `None` if an exact fit is affordable.
pub fn centers(
    kernel: &Kernel,
    (rows, present): (&Matrix, &[usize]),
    outputs: usize,
    context: &Context,
) -> Result<Option<usize>> {
    let cost = cost(kernel, &Rows::all(rows).select(present.iter().copied()), context)?;
    let (n, budget) = (present.len() as f64, Budget::new(context));
    let copies = 2.0 * prepared_bytes(rows) as f64;
    let room = budget.hold(copies).left();
    // Conjugate gradients need their vectors, and crawl without a preconditioner of some rank.
    let spare = room - n * (176.0 * (outputs + 1) as f64 + 4.0 * (n / 40.0).min(500.0));
    let kept = (spare / (cost.cacheable_bytes + 1) as f64).clamp(0.0, 1.0);
    let kept = if cost.cacheable_bytes > 0 { kept } else { 0.0 };
    let entry = kept * cost.cached_entry + (1.0 - kept) * cost.entry;
    let work = n * n * (cost.entry / 2.0 + PASSES * (entry / 2.0 + outputs as f64));
    let affordable = present.len() <= EXACT.0 && work <= EXACT.1 && spare > 0.0;
    let count = most_centers(rows, context);
    Ok((!affordable && count < present.len()).then_some(count))
}

/// Whether fast sums make an exact fit with this kernel affordable, however many rows there are.
pub fn has_cheap_sums(
    kernel: &Kernel,
    (prepared, held): (Prepared, usize),
    context: &Context,
) -> Result<bool> {
    let (engine, given) = (Backend::new(context), &prepared.data.rows);
    let (n, formula) = (given.rows(), kernel.formula(given.columns())?);
    let outputs = prepared.data.target.as_ref().map_or(1, outputs);
    let vectors = 176.0 * n as f64 * (outputs + 1) as f64;
    let held = (held + 2 * prepared.bytes()) as f64 + vectors + VecchiaFactor::bytes(n);
    let room = Budget::new(context).hold(held).left();
    if room == 0.0 || !engine.has_vecchia(&formula, &Rows::all(given)) {
        return Ok(false);
    }
    let mut k = engine.operator::<f64>(&formula, Rows::all(&prepared.whole()?.rows))?;
    let plan = engine.accelerate(&mut k, &formula, outputs, FAST_RTOL, room / 2.0)?;
    Ok(plan.is_some_and(|plan| PASSES * plan.cost <= EXACT.1.max(CENTERS_COST * n as f64)))
}

/// The number of rows to compare kernels on, when `held` bytes of the limit are already in use.
pub fn sample(rows: &Matrix, outputs: usize, held: usize, context: &Context) -> Result<usize> {
    let each = COPIES * prepared_bytes(rows) / rows.rows() + 200 * outputs + 1000;
    let by_memory = Budget::new(context).hold(held as f64).left() / 2.0 / each as f64;
    let entry = cost(&Kernel::rbf(1.0), &Rows::all(rows), context)?.entry;
    let by_time = (SAMPLE.1 / (entry + PASSES * outputs as f64)).sqrt();
    Ok(SAMPLE.0.min(by_time).min(by_memory).max(100.0) as usize)
}

/// Whether a prepared copy of this size leaves too little of the limit for a fit with centers.
pub fn must_stream(bytes: usize, context: &Context) -> bool {
    bytes as u64 > context.memory_bytes() / 4
}

/// Fits with this many centers, or with fewer if `may_shrink` and the memory limit demands it.
/// `held` bytes of the limit are already in use.
pub fn fit(
    estimator: &dyn Fn(Option<usize>) -> Estimator,
    (prepared, held): (Prepared, usize),
    (mut centers, may_shrink): (Option<usize>, bool),
    context: &Context,
) -> Result<Model> {
    let limit = context.memory_bytes();
    let is_large = prepared.stream.is_some() || must_stream(prepared.bytes(), context);
    let drops_rows = prepared.data.present().len() < prepared.data.rows.rows();
    loop {
        // An exact fit counts one copy of the rows, and makes another only to drop those of weight 0.
        let is_uncounted = if centers.is_some() { !is_large } else { drops_rows };
        let copy = if is_uncounted { prepared.bytes() } else { 0 };
        let held = (held + copy) as u64;
        let inner = context.clone().memory_limit(limit.saturating_sub(held));
        let outcome = match centers {
            Some(_) if is_large => estimator(centers).fit_stream(&prepared.stream()?, &inner),
            _ => estimator(centers).fit(&prepared.whole()?, &inner),
        };
        let fewer = centers.unwrap_or(CENTERS).min(prepared.data.rows.rows()) * 3 / 4;
        match outcome {
            Err(Error::Memory { .. }) if may_shrink && fewer >= MIN_CENTERS => {
                centers = Some(fewer)
            }
            Err(Error::Memory { task, needed, .. }) => {
                return Err(Error::Memory { task, needed: needed + held, limit });
            }
            outcome => return outcome,
        }
    }
}
