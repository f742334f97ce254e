//! Support vector machines. All five of LIBSVM's problems (Chang and Lin, 2011) are one:
//!
//! minimize ½βᵀKβ − tᵀβ within lᵢ ≤ βᵢ ≤ uᵢ, keeping the sum of β over each of one or two groups.
//!
//! `dual` states them in that form, and `descent` solves it by two-level SMO. This file shares
//! the kernel's rows among the problems of one fit, and chooses their precision.

mod descent;
mod dual;
mod leap;
mod selection;

use std::ops::Range;

use self::descent::{Descent, Limits};
pub use self::dual::{Dual, Machine};
use super::FitReport;
use crate::data::Precision;
use crate::engine::{Budget, Real, Rows, Smo};
use crate::error::Result;
use crate::kernel::Formula;

/// Up to this many rows, float64 tiles cost nothing that matters.
const ALWAYS_DOUBLE: usize = 1024;
/// Up to this many rows, SMO goes on past the tolerance toward machine precision.
const POLISHED: usize = 256;
/// The multiply-adds that take as long as a problem does, however few its rows.
const SETTING_UP: f64 = 5e5;

/// Problems over the same rows.
pub struct Family<'a> {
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
pub type Solver<'a> = &'a mut dyn FnMut(Dual) -> Result<Machine>;

/// Runs `task` for each of the family's tasks, side by side. It gets a solver for duals on its
/// rows, and returns its machine, along with whatever else it has learned.
pub fn solve<E: Smo, X: Send + Sync>(
    engine: &E,
    family: &Family,
    budget: Budget,
    task: impl Fn(usize, Solver) -> Result<(Machine, X)> + Sync,
) -> Result<(Vec<(Machine, X)>, FitReport)> {
    let diagonal = engine.diagonal(family.formula, &family.rows);
    let largest = diagonal.iter().fold(0.0, |top: f64, entry| top.max(entry.abs()));
    // With float32 errors far above the tolerance, refinement would never catch up.
    let error = Precision::Single.roundoff()
        * family.magnitude.max(1.0)
        * largest.max(1.0)
        * (family.longest() as f64).sqrt();
    let single = family.range == Precision::Single
        && family.rows.len() > ALWAYS_DOUBLE
        && error < f64::max(0.3, 300.0 * family.tolerance);

    let mut open: Vec<usize> = (0..family.tasks.len()).collect();
    let mut results = Vec::new();
    if single {
        results = family.solve_in::<E, f32, X>(engine, &diagonal, &open, budget, &task)?;
        open.retain(|&index| results[index].0.needs_precision);
    }
    if !open.is_empty() {
        let again = family.solve_in::<E, f64, X>(engine, &diagonal, &open, budget, &task)?;
        match single {
            true => open.iter().zip(again).for_each(|(&index, result)| results[index] = result),
            false => results = again,
        }
    }

    let machines = || results.iter().map(|(machine, _)| machine);
    let gap = machines().map(|machine| machine.gap).fold(0.0, f64::max);
    let advice = match machines().any(|machine| Some(machine.steps) == family.max_iterations) {
        true => "allow more iterations; scaling the features often makes far fewer enough",
        false => {
            "it stalled, as it does on unscaled data; try scaling the features, or a smaller C"
        }
    };
    let problems = if results.len() == 1 {
        "one problem".into()
    } else {
        format!("{} problems", results.len())
    };
    let reason = format!(
        "{problems}, by working sets on float{} tiles",
        if open.is_empty() { 32 } else { 64 }
    );
    let report = FitReport::exact("smo", reason).judged(
        machines().map(|machine| machine.steps).sum(),
        gap,
        family.tolerance,
        advice,
    );
    Ok((results, report))
}

impl Family<'_> {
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
        open: &[usize],
        budget: Budget,
        task: &(impl Fn(usize, Solver) -> Result<(Machine, X)> + Sync),
    ) -> Result<Vec<(Machine, X)>> {
        let longest = self.longest();
        let lane = descent::bytes(longest)
            + engine.cost::<f64>(self.formula, &self.rows.spread(longest)).bytes as f64;
        let budget = budget.spend(lane, &format!("a support vector machine on {longest} rows"))?;
        // Half of what is left keeps rows. The rest lets problems run side by side, each with the
        // rows of its working set in hand.
        let lanes = 1
            + (budget.left()
                / 2.0
                / (lane + (2 * selection::STORED_SET * longest * size_of::<T>()) as f64))
                as usize;
        let cache = engine.row_cache::<T>(
            self.formula,
            self.rows.clone(),
            self.segments.clone(),
            (budget.left() / 2.0) as usize,
        )?;
        let limits = Limits {
            tolerance: self.tolerance,
            polish: self.rows.len() <= POLISHED,
            steps: self.max_iterations.unwrap_or(usize::MAX),
            roundings: self.formula.roundings(&self.rows.matrix, T::PRECISION),
        };
        let entry = engine.cost::<T>(self.formula, &self.rows).entry + 100.0;
        let cost = open.len() as f64 * (SETTING_UP + (longest as f64).powi(2) * entry);
        engine.stage("solving", || {
            engine.side_by_side(open.len(), lanes, cost, |at| {
                let index = open[at];
                let rows = self.rows.select(self.positions(index));
                let diagonal: Vec<f64> =
                    self.positions(index).map(|position| diagonal[position].abs()).collect();
                let mut session = engine.session(&cache, &self.tasks[index]);
                task(index, &mut |dual| {
                    Descent::<E, T>::new(engine, self.formula, &rows, &diagonal, dual, limits)
                        .run(&mut session)
                })
            })
        })
    }
}
