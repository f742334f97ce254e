//! Support vector machines. All five of LIBSVM's problems (Chang and Lin, 2011) are one:
//!
//! minimize ½βᵀKβ − tᵀβ within lᵢ ≤ βᵢ ≤ uᵢ, keeping the sum of β over each of one or two groups.
//!
//! `dual` states them in that form, and `smo` solves it by two-level SMO. This file shares
//! the kernel's rows among the problems of one fit, and chooses their precision.

mod dual;
mod interior;
mod newton;
mod selection;
mod smo;

use std::ops::Range;

pub use self::dual::{Dual, SvmSolution};
use self::smo::{Limits, SmoSolver};
use super::FitReport;
use crate::data::Precision;
use crate::engine::{Budget, Real, Rows, Smo};
use crate::error::Result;
use crate::kernel::Formula;

/// Up to this many rows, float64 tiles cost nothing that matters.
const MAX_ALWAYS_FLOAT64: usize = 1024;
/// Up to this many rows, SMO goes on past the tolerance toward machine precision.
const MAX_POLISHED_ROWS: usize = 256;
/// The fixed cost of a problem, in multiply-adds.
const SETUP_COST: f64 = 5e5;

/// Problems over the same rows.
pub struct SvmProblems<'a> {
    pub formula: &'a Formula,
    pub rows: Rows<'a>,
    /// The least precision whose range holds the kernel's values.
    pub range: Precision,
    /// Runs of the rows, such as classes.
    pub segments: Vec<Range<usize>>,
    /// For each task, the one or two segments whose rows it has.
    pub tasks: Vec<Vec<usize>>,
    /// A bound on every |β| and |t|.
    pub magnitude: f64,
    pub tolerance: f64,
    pub max_iterations: Option<usize>,
}

/// Solves duals on one task's rows.
pub type Solver<'a> = &'a mut dyn FnMut(Dual) -> Result<SvmSolution>;

/// Runs `task` for each of the tasks, in parallel. It gets a solver for dual problems on its rows,
/// and returns the solved SVM and any other result.
pub fn solve<E: Smo, X: Send + Sync>(
    engine: &E,
    svm_problems: &SvmProblems,
    budget: Budget,
    task: impl Fn(usize, Solver) -> Result<(SvmSolution, X)> + Sync,
) -> Result<(Vec<(SvmSolution, X)>, FitReport)> {
    let diagonal = engine.diagonal(svm_problems.formula, &svm_problems.rows);
    let largest = diagonal.iter().fold(0.0, |top: f64, entry| top.max(entry.abs()));
    // With float32 errors far above the tolerance, refinement would never catch up.
    let error = Precision::Single.roundoff()
        * svm_problems.magnitude.max(1.0)
        * largest.max(1.0)
        * (svm_problems.longest() as f64).sqrt();
    let single = svm_problems.range == Precision::Single
        && svm_problems.rows.len() > MAX_ALWAYS_FLOAT64
        && error < f64::max(0.3, 300.0 * svm_problems.tolerance);

    let mut pending: Vec<usize> = (0..svm_problems.tasks.len()).collect();
    let mut results = Vec::new();
    if single {
        results = svm_problems.solve_in::<E, f32, X>(engine, &diagonal, &pending, budget, &task)?;
        pending.retain(|&index| results[index].0.needs_precision);
    }
    if !pending.is_empty() {
        let again =
            svm_problems.solve_in::<E, f64, X>(engine, &diagonal, &pending, budget, &task)?;
        match single {
            true => pending.iter().zip(again).for_each(|(&index, result)| results[index] = result),
            false => results = again,
        }
    }

    let machines = || results.iter().map(|(machine, _)| machine);
    let gap = machines().map(|machine| machine.gap).fold(0.0, f64::max);
    let advice = match machines().any(|machine| Some(machine.steps) == svm_problems.max_iterations)
    {
        true => "allow more iterations, or try scaling the features, which often needs far fewer",
        false => {
            "it stalled, which is common on unscaled data; try scaling the features, or a smaller C"
        }
    };
    let problems = if results.len() == 1 {
        "one problem was".into()
    } else {
        format!("{} problems were", results.len())
    };
    let reason = format!(
        "{problems} solved by working sets, with kernel values in float{}",
        if pending.is_empty() { 32 } else { 64 }
    );
    let report = FitReport::exact("smo", reason).with_residual(
        machines().map(|machine| machine.steps).sum(),
        gap,
        svm_problems.tolerance,
        advice,
    );
    Ok((results, report))
}

impl SvmProblems<'_> {
    fn positions(&self, task: usize) -> impl Iterator<Item = usize> {
        self.tasks[task].iter().flat_map(|&segment| self.segments[segment].clone())
    }

    fn longest(&self) -> usize {
        let length =
            |task: &Vec<usize>| task.iter().map(|&segment| self.segments[segment].len()).sum();
        self.tasks.iter().map(length).max().unwrap_or(0)
    }

    fn solve_in<E: Smo, T: Real, X: Send + Sync>(
        &self,
        engine: &E,
        diagonal: &[f64],
        pending: &[usize],
        budget: Budget,
        task: &(impl Fn(usize, Solver) -> Result<(SvmSolution, X)> + Sync),
    ) -> Result<Vec<(SvmSolution, X)>> {
        let longest = self.longest();
        let task_bytes = smo::bytes(longest)
            + engine.cost::<f64>(self.formula, &self.rows.evenly_spaced(longest)).bytes as f64;
        let budget =
            budget.spend(task_bytes, &format!("a support vector machine on {longest} rows"))?;
        // Half of the remaining memory caches rows. The rest lets problems run in parallel, each
        // holding the rows of its working set.
        let concurrency = 1
            + (budget.left()
                / 2.0
                / (task_bytes + (2 * selection::STORED_SET * longest * size_of::<T>()) as f64))
                as usize;
        let cache = engine.row_cache::<T>(
            self.formula,
            self.rows.clone(),
            self.segments.clone(),
            (budget.left() / 2.0) as usize,
        )?;
        let limits = Limits {
            tolerance: self.tolerance,
            polish: self.rows.len() <= MAX_POLISHED_ROWS,
            steps: self.max_iterations.unwrap_or(usize::MAX),
            spare: budget.left() / 4.0 / concurrency.min(pending.len()) as f64,
            roundings: self.formula.roundings(&self.rows.matrix, T::PRECISION),
        };
        let entry = engine.cost::<T>(self.formula, &self.rows).entry + 100.0;
        let cost = pending.len() as f64 * (SETUP_COST + (longest as f64).powi(2) * entry);
        engine.stage("solving", || {
            engine.map_problems::<T, _>(&cache, (pending.len(), concurrency), cost, |at| {
                let index = pending[at];
                let rows = self.rows.select(self.positions(index));
                let diagonal: Vec<f64> =
                    self.positions(index).map(|position| diagonal[position].abs()).collect();
                let mut subproblem = engine.subproblem(&cache, &self.tasks[index]);
                task(index, &mut |dual| {
                    SmoSolver::<E, T>::new(engine, self.formula, &rows, &diagonal, dual, limits)
                        .run(&mut subproblem)
                })
            })
        })
    }
}
