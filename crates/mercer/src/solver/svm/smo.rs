//! Two-level SMO for one problem: choose a working set, let the engine optimize it, repeat.
//!
//! Variables that sit firmly at a bound are set aside (shrinking), and Kβ is then kept only for the
//! others. Before the end it is caught up for all. Where the tiles' error could hide a violation it is
//! computed again in float64, so the gap that is reported holds for the true kernel.

use std::marker::PhantomData;

use super::dual::{Dual, SvmSolution};
use super::interior;
use super::newton::newton_step;
use super::selection::{FUSED_SET, STORED_SET, SlopeRanges, SmoState, arranged};
use crate::data::Precision;
use crate::engine::{MAX_WORKING_SET, Real, Rows, Smo, WorkingSet};
use crate::error::Result;
use crate::kernel::Formula;

/// The rounds between attempts at shrinking.
const SHRINK_EVERY: usize = 4;
/// The float64 corrections after which float32 tiles are given up.
const MAX_CORRECTIONS: usize = 6;
/// The steps for each variable from which SMO counts as slow, and the multiply-adds that a step costs for
/// each variable of its working set.
const SLOW_STEPS: usize = 20;
const STEP_COST: f64 = 16.0;
/// The greatest rank at which the interior-point method is tried.
const MAX_RANK: usize = 1500;

/// The memory that one problem takes, beside its kernel's operator.
pub fn bytes(rows: usize) -> f64 {
    16.0 * (2 * rows).min(MAX_WORKING_SET).pow(2) as f64 + 400.0 * rows as f64
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub tolerance: f64,
    /// Whether to go on past the tolerance, for as long as that is quick.
    pub polish: bool,
    pub steps: usize,
    /// The memory that the interior-point method may take.
    pub spare: f64,
    /// See [`Formula::roundings`].
    pub roundings: f64,
}

/// β and Kβ, for every row, at one moment.
#[derive(Clone)]
struct Snapshot {
    coefficients: Vec<f64>,
    fitted: Vec<f64>,
}

impl Snapshot {
    fn zero(rows: usize) -> Self {
        Self { coefficients: vec![0.0; rows], fitted: vec![0.0; rows] }
    }
}

/// The last correction in float64.
struct Correction {
    at: Snapshot,
    /// The rows that it passed over, and a bound on the error of their Kβ.
    skipped: Vec<bool>,
    error: f64,
}

impl Correction {
    fn none(rows: usize) -> Self {
        Self { at: Snapshot::zero(rows), skipped: vec![true; rows], error: 0.0 }
    }
}

pub struct SmoSolver<'a, E, T> {
    engine: &'a E,
    formula: &'a Formula,
    rows: &'a Rows<'a>,
    diagonal: &'a [f64],
    limits: Limits,
    dual: Dual,
    /// Kβ, up to date at the active rows.
    fitted: Vec<f64>,
    /// The variables that are not set aside, and their rows.
    active: Vec<usize>,
    active_rows: Vec<usize>,
    /// When variables were first set aside, if any are.
    before_shrinking: Option<Snapshot>,
    exact: Correction,
    steps: usize,
    /// The step at which the interior-point method is next tried.
    next_jump: usize,
    precision: PhantomData<T>,
}

impl<'a, E: Smo, T: Real> SmoSolver<'a, E, T> {
    pub fn new(
        engine: &'a E,
        formula: &'a Formula,
        rows: &'a Rows<'a>,
        diagonal: &'a [f64],
        dual: Dual,
        limits: Limits,
    ) -> Self {
        Self {
            engine,
            formula,
            rows,
            diagonal,
            limits,
            next_jump: SLOW_STEPS * dual.variables.len() + 2000,
            active: (0..dual.variables.len()).collect(),
            active_rows: (0..dual.rows).collect(),
            before_shrinking: None,
            exact: Correction::none(dual.rows),
            fitted: vec![0.0; dual.rows],
            dual,
            steps: 0,
            precision: PhantomData,
        }
    }

    pub fn run(mut self, subproblem: &mut E::Subproblem<'_, T>) -> Result<SvmSolution> {
        let tolerance = self.limits.tolerance;
        self.fitted = self.updated_product::<T>(&self.exact.at, &self.active_rows)?;
        let (mut goal, mut corrections) = (0.95 * tolerance, 0);
        let finished = loop {
            let reached = self.converge(subproblem, goal)?;
            self.unshrink()?;
            let is_rough = self.rounding() > tolerance / 4.0
                && (T::PRECISION == Precision::Single || corrections == 0);
            if is_rough || self.may_hide_violations() {
                self.correct(4.0 * (self.exact.error + self.rounding()) + 10.0 * tolerance)?;
                corrections += 1;
            }
            if self.may_hide_violations() {
                self.correct(f64::INFINITY)?;
            }
            let (gap, rounding) = (self.extremes().gap(), self.rounding());
            if gap + 2.0 * rounding <= tolerance {
                break true;
            }
            if !reached || corrections > MAX_CORRECTIONS || rounding > tolerance / 4.0 {
                break false;
            }
            goal = goal.min(0.95 * (tolerance - 2.0 * rounding));
        };
        // A ν-classifier's decision values are divided by its margin, so a narrow margin magnifies
        // their errors.
        let narrow = self.dual.margin(&self.fitted).is_some_and(|margin| margin < 10.0 * tolerance);
        if finished && (self.limits.polish || narrow) {
            // SMO does not lower the gap at every step, so polishing that is cut short may be
            // undone.
            let (variables, fitted) = (self.dual.variables.clone(), self.fitted.clone());
            let steps = self.limits.steps.min(self.steps + 200 * variables.len());
            let floor = if self.limits.polish { 1e-13 } else { 1e-3 * tolerance };
            self.polish(subproblem, 4.0 * self.rounding() + floor, steps)?;
            self.unshrink()?;
            if self.extremes().gap() + 2.0 * self.rounding() > tolerance
                || self.may_hide_violations()
            {
                (self.dual.variables, self.fitted) = (variables, fitted);
            }
        }
        let machine = self.dual.machine(
            &self.fitted,
            self.rounding(),
            self.extremes().gap() + 2.0 * self.rounding(),
        );
        Ok(SvmSolution {
            steps: self.steps,
            degenerate: machine.degenerate && finished,
            needs_precision: !finished && self.steps < self.limits.steps,
            ..machine
        })
    }

    /// Does what [`descend`](Self::descend) does. If that takes far longer than usual, the interior-point
    /// method is tried at growing intervals, each time at the rank that the steps so far would have paid for.
    fn converge(&mut self, subproblem: &mut E::Subproblem<'_, T>, goal: f64) -> Result<bool> {
        let count = self.dual.variables.len();
        loop {
            let until = self.limits.steps.min(self.next_jump);
            if self.descend(subproblem, goal, until)? {
                return Ok(true);
            }
            if self.steps < until || until == self.limits.steps {
                return Ok(false);
            }
            let spent = self.steps as f64 * STEP_COST * count.min(FUSED_SET) as f64;
            let most = (self.limits.spare / (32.0 * count as f64)) as usize;
            let rank = ((spent / interior::USUAL_STEPS / count as f64).sqrt() as usize).min(most);
            // Beyond this, only the test for a stall may end the steps.
            let is_last = rank >= most.min(self.dual.rows).min(MAX_RANK);
            self.next_jump = if is_last { usize::MAX } else { 4 * self.steps };
            let variables = &self.dual.variables;
            let Some(found) =
                interior::solve(self.engine, self.formula, self.rows, variables, rank)?
            else {
                continue;
            };
            self.unshrink()?;
            let (before, kept) = (
                self.extremes().gap(),
                (std::mem::replace(&mut self.dual.variables, found), self.fitted.clone()),
            );
            let exact = std::mem::replace(&mut self.exact, Correction::none(self.dual.rows));
            self.correct(f64::INFINITY)?;
            if self.dual.variables.iter().filter(|own| own.can_rise() && own.can_fall()).count()
                <= 2 * rank
            {
                newton_step(
                    self.engine,
                    self.formula,
                    self.rows,
                    &mut self.dual.variables,
                    &mut self.fitted,
                )?;
                self.correct(f64::INFINITY)?;
            }
            if self.extremes().gap().is_nan() || self.extremes().gap() > before {
                ((self.dual.variables, self.fitted), self.exact) = (kept, exact);
            }
            self.next_jump = usize::MAX;
        }
    }

    /// Calls [`descend`](Self::descend) for longer and longer runs. If there are few rows, Newton's
    /// steps come between the runs. Otherwise the purpose is to resolve a narrow margin, and the
    /// work ends if the margin stays below the gap.
    fn polish(
        &mut self,
        subproblem: &mut E::Subproblem<'_, T>,
        goal: f64,
        max_steps: usize,
    ) -> Result<()> {
        let count = self.dual.variables.len();
        let mut run = 200 + count * if self.limits.polish { 2 } else { 8 };
        loop {
            let until = max_steps.min(self.steps + run);
            if self.descend(subproblem, goal, until)? || self.steps < until || until == max_steps {
                return Ok(());
            }
            self.unshrink()?;
            if self.limits.polish {
                newton_step(
                    self.engine,
                    self.formula,
                    self.rows,
                    &mut self.dual.variables,
                    &mut self.fitted,
                )?;
            } else if self
                .dual
                .margin(&self.fitted)
                .is_some_and(|margin| margin <= self.extremes().gap())
            {
                return Ok(());
            }
            run += run / 2;
        }
    }

    fn state(&self) -> SmoState<'_> {
        SmoState { variables: &self.dual.variables, fitted: &self.fitted }
    }

    fn extremes(&self) -> SlopeRanges {
        self.state().extremes(&self.active)
    }

    /// Works until the active variables' gap is at most `goal`. Returns false if it stalls first,
    /// or runs out of steps.
    fn descend(
        &mut self,
        subproblem: &mut E::Subproblem<'_, T>,
        goal: f64,
        max_steps: usize,
    ) -> Result<bool> {
        let count = self.dual.variables.len();
        let (stored, whole) = (E::caches_rows(subproblem), count <= E::max_working_set(subproblem));
        // Each variable that moves costs a kernel row, unless that is cached or linear. A large set makes
        // more of each move, and is best left early.
        let is_long = self.dual.rows > 8 * FUSED_SET;
        let is_large = is_long && self.formula.linear().is_none();
        let (size, fresh, reduction) = match (whole, stored, is_large) {
            (true, ..) => (count, count, 1e3 * T::PRECISION.roundoff()),
            (_, true, _) if is_long => (2 * STORED_SET, STORED_SET / 2, 0.1),
            (_, true, _) => (STORED_SET, STORED_SET / 2, 0.1),
            (.., false) => (FUSED_SET, FUSED_SET / 2, 0.1),
            (.., true) => {
                let size = (self.dual.rows / 8).min(E::max_working_set(subproblem));
                (size, 2 * size / 5, 0.3)
            }
        };
        // The solver has stalled if this many steps fail to reduce the gap by a tenth. They take up
        // to a second or two, or longer with many rows.
        let stall_limit =
            (1_000_000_000 / size.max(128)).min(1000 * size.max(16).pow(2)) + 100 * count;
        let (mut best_gap, mut best_gap_at, mut set) = (f64::INFINITY, self.steps, Vec::new());
        let (first_gap, mut unshrunk, mut places) = (self.extremes().gap(), false, Vec::new());
        for round in 1.. {
            let mut extremes = self.extremes();
            // Variables that were shrunk early, on a rough gradient, are restored once before the
            // final steps.
            if !unshrunk && extremes.gap() <= 30.0 * goal && self.before_shrinking.is_some() {
                self.unshrink()?;
                (extremes, unshrunk, best_gap) = (self.extremes(), true, f64::INFINITY);
            }
            let gap = extremes.gap();
            if gap <= goal {
                break;
            }
            if gap < 0.9 * best_gap {
                (best_gap, best_gap_at) = (gap, self.steps);
            }
            if self.steps >= max_steps || self.steps - best_gap_at > stall_limit || !gap.is_finite()
            {
                return Ok(false);
            }
            self.engine.report("solving", (first_gap / best_gap).ln() / (first_gap / goal).ln())?;
            if !(stored || whole) && round % SHRINK_EVERY == 0 {
                self.shrink(extremes);
                set.retain(|index| self.active.binary_search(index).is_ok());
            }
            set = if whole {
                self.active.clone()
            } else {
                self.state().working_set(&self.active, extremes, &set, (size, fresh))
            };
            places = if stored && !whole { arranged(&set, &places) } else { set.clone() };

            let variables: Vec<_> =
                places.iter().map(|&index| self.dual.variables[index]).collect();
            let slope = |&index: &usize| {
                self.state().slope(index) - extremes.center(self.dual.variables[index].group)
            };
            let mut working = WorkingSet {
                slopes: places.iter().map(slope).collect(),
                variables,
                // Solving the working set exactly would be wasted, because the other variables will
                // change its gradient.
                gap: (0.9 * goal).max(gap * reduction),
                steps: (max_steps - self.steps).min(if whole { 100_000 } else { 20 * size }),
            };
            self.steps +=
                self.engine.round(subproblem, &mut working, &self.active_rows, &mut self.fitted)?;
            let mut moved = false;
            for (&index, variable) in places.iter().zip(working.variables) {
                moved |= std::mem::replace(&mut self.dual.variables[index], variable).value
                    != variable.value;
            }
            if !moved {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot { coefficients: self.dual.coefficients(), fitted: self.fitted.clone() }
    }

    fn shrink(&mut self, extremes: SlopeRanges) {
        let kept: Vec<usize> = self
            .active
            .iter()
            .copied()
            .filter(|&index| !self.state().can_shrink(index, extremes))
            .collect();
        let mut rows: Vec<usize> =
            kept.iter().map(|&index| self.dual.variables[index].row).collect();
        rows.sort_unstable();
        rows.dedup();
        // Shrinking makes it necessary to reconstruct Kβ later, so it starts only when it removes a
        // third of the rows.
        if self.before_shrinking.is_none() {
            if 3 * rows.len() > 2 * self.dual.rows {
                return;
            }
            self.before_shrinking = Some(self.snapshot());
        }
        (self.active, self.active_rows) = (kept, rows);
    }

    /// Takes back every variable that was set aside.
    fn unshrink(&mut self) -> Result<()> {
        if let Some(snapshot) = self.before_shrinking.take() {
            let stale: Vec<usize> = (0..self.dual.rows)
                .filter(|row| self.active_rows.binary_search(row).is_err())
                .collect();
            stale
                .iter()
                .zip(self.updated_product::<T>(&snapshot, &stale)?)
                .for_each(|(&row, value)| self.fitted[row] = value);
        }
        (self.active, self.active_rows) =
            ((0..self.dual.variables.len()).collect(), (0..self.dual.rows).collect());
        Ok(())
    }

    /// The rows that have a variable within `slack` of violating the KKT conditions.
    fn rows_within(&self, slack: f64) -> impl Iterator<Item = usize> {
        let (state, extremes) = (self.state(), self.extremes());
        let near =
            (0..state.variables.len()).filter(move |&at| !state.is_clear(at, extremes, slack));
        near.map(move |index| state.variables[index].row)
    }

    /// Whether the error at a row that the last correction passed over could matter.
    fn may_hide_violations(&self) -> bool {
        let Correction { skipped, error, .. } = &self.exact;
        *error > 0.0 && self.rows_within(2.0 * error).any(|row| skipped[row])
    }

    /// Recomputes Kβ in float64 at the rows within `slack` of a violation, and at those that were
    /// corrected before. No variable may be set aside.
    fn correct(&mut self, slack: f64) -> Result<()> {
        let mut skipped = self.exact.skipped.clone();
        self.rows_within(slack).for_each(|row| skipped[row] = false);
        let (new, known): (Vec<usize>, Vec<usize>) = (0..self.dual.rows)
            .filter(|&row| !skipped[row])
            .partition(|&row| self.exact.skipped[row]);
        for (rows, from) in [(new, &Snapshot::zero(self.dual.rows)), (known, &self.exact.at)] {
            if !rows.is_empty() {
                let values = self.updated_product::<f64>(from, &rows)?;
                rows.iter().zip(values).for_each(|(&row, value)| self.fitted[row] = value);
            }
        }
        let error = self.exact.error + self.rounding();
        self.exact = Correction { at: self.snapshot(), skipped, error };
        Ok(())
    }

    /// Kβ at some rows, from a snapshot and the coefficients that have changed since.
    fn updated_product<U: Real>(&self, snapshot: &Snapshot, rows: &[usize]) -> Result<Vec<f64>> {
        let changes = self
            .dual
            .coefficients()
            .into_iter()
            .zip(&snapshot.coefficients)
            .map(|(now, then)| now - then);
        let (changed, changes): (Vec<usize>, Vec<f64>) =
            changes.enumerate().filter(|&(_, change)| change != 0.0).unzip();
        let (x, z) = (self.rows.select(rows.iter().copied()), self.rows.select(changed));
        let product = self.engine.apply_once::<U>(self.formula, &x, z, changes)?;
        Ok(rows.iter().zip(product).map(|(&row, change)| snapshot.fitted[row] + change).collect())
    }

    /// A bound on the error of Kβ at any row that no correction passed over. The terms' errors are independent, so they add as
    /// squares: those of `T` for what has changed since the last correction, and float64's for all.
    fn rounding(&self) -> f64 {
        let largest = self.diagonal.iter().copied().fold(0.0, f64::max);
        let terms = self
            .dual
            .coefficients()
            .into_iter()
            .zip(&self.exact.at.coefficients)
            .zip(self.diagonal);
        let square = |((now, then), own): ((f64, &f64), &f64)| {
            own * (T::PRECISION.roundoff() * (now - then).abs()
                + Precision::Double.roundoff() * now.abs())
            .powi(2)
        };
        self.limits.roundings * largest.sqrt() * terms.map(square).sum::<f64>().sqrt()
    }
}
