//! Two-level SMO for one problem: choose a working set, let the engine optimize it, repeat.
//!
//! Variables that sit firmly at a bound are set aside (shrinking), and Kβ is then kept only for the
//! others. Before the end it is caught up for all, and in float64 if tiles could have put enough
//! error into it to matter, so the gap that is reported holds for the true kernel.

use std::marker::PhantomData;

use super::dual::{Dual, Machine};
use super::leap::leap;
use super::selection::{Extremes, FUSED_SET, STORED_SET, Standing};
use crate::data::Precision;
use crate::engine::{LARGEST_SET, Real, Rows, Smo, WorkingSet};
use crate::error::Result;
use crate::kernel::Formula;

/// The rounds between attempts at shrinking.
const SHRINK_EVERY: usize = 4;
/// The float64 corrections after which float32 tiles are given up.
const MOST_CORRECTIONS: usize = 6;

/// The memory that one problem takes, beside its kernel's operator.
pub fn bytes(rows: usize) -> f64 {
    16.0 * (2 * rows).min(LARGEST_SET).pow(2) as f64 + 400.0 * rows as f64
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub tolerance: f64,
    /// Whether to go on past the tolerance, for as long as that is quick.
    pub polish: bool,
    pub steps: usize,
    /// See [`Formula::roundings`].
    pub roundings: f64,
}

/// β and Kβ, for every row, at one moment.
#[derive(Clone)]
struct Snapshot {
    coefficients: Vec<f64>,
    fitted: Vec<f64>,
}

pub struct Descent<'a, E, T> {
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
    /// When Kβ was last known in float64.
    exact: Snapshot,
    steps: usize,
    precision: PhantomData<T>,
}

impl<'a, E: Smo, T: Real> Descent<'a, E, T> {
    pub fn new(
        engine: &'a E,
        formula: &'a Formula,
        rows: &'a Rows<'a>,
        diagonal: &'a [f64],
        dual: Dual,
        limits: Limits,
    ) -> Self {
        let zeros = vec![0.0; dual.rows];
        Self {
            engine,
            formula,
            rows,
            diagonal,
            limits,
            active: (0..dual.variables.len()).collect(),
            active_rows: (0..dual.rows).collect(),
            before_shrinking: None,
            exact: Snapshot { coefficients: zeros.clone(), fitted: zeros.clone() },
            fitted: zeros,
            dual,
            steps: 0,
            precision: PhantomData,
        }
    }

    pub fn run(mut self, session: &mut E::Session<'_, T>) -> Result<Machine> {
        let tolerance = self.limits.tolerance;
        self.fitted = self.caught_up::<T>(&self.exact, &self.active_rows)?;
        let (mut goal, mut corrections) = (0.95 * tolerance, 0);
        let finished = loop {
            let reached = self.descend(session, goal, self.limits.steps)?;
            if self.rounding() > tolerance / 4.0
                && (T::PRECISION == Precision::Single || corrections == 0)
            {
                self.correct()?;
                corrections += 1;
            }
            self.widen()?;
            let (gap, rounding) = (self.extremes().gap(), self.rounding());
            if gap + 2.0 * rounding <= tolerance {
                break true;
            }
            if !reached || corrections > MOST_CORRECTIONS || rounding > tolerance / 4.0 {
                break false;
            }
            goal = goal.min(0.95 * (tolerance - 2.0 * rounding));
        };
        // Decisions are divided by a ν-classifier's margin, and their errors with them.
        let narrow = self.dual.margin(&self.fitted).is_some_and(|margin| margin < 10.0 * tolerance);
        if finished && (self.limits.polish || narrow) {
            // SMO does not lower the gap at every step, so polishing that is cut short may be undone.
            let (variables, fitted) = (self.dual.variables.clone(), self.fitted.clone());
            let steps = self.limits.steps.min(self.steps + 200 * variables.len());
            let floor = if self.limits.polish { 1e-13 } else { 1e-3 * tolerance };
            self.polish(session, 4.0 * self.rounding() + floor, steps)?;
            self.widen()?;
            if self.extremes().gap() + 2.0 * self.rounding() > tolerance {
                (self.dual.variables, self.fitted) = (variables, fitted);
            }
        }
        let machine = self.dual.machine(
            &self.fitted,
            self.rounding(),
            self.extremes().gap() + 2.0 * self.rounding(),
        );
        Ok(Machine {
            steps: self.steps,
            degenerate: machine.degenerate && finished,
            needs_precision: !finished && self.steps < self.limits.steps,
            ..machine
        })
    }

    /// As [`descend`](Self::descend), in ever longer runs. If rows are few, Newton's steps come
    /// between those. Otherwise the aim is a narrow margin, and the work ends if none is emerging.
    fn polish(
        &mut self,
        session: &mut E::Session<'_, T>,
        goal: f64,
        most_steps: usize,
    ) -> Result<()> {
        let count = self.dual.variables.len();
        let mut run = 200 + count * if self.limits.polish { 2 } else { 8 };
        loop {
            let until = most_steps.min(self.steps + run);
            if self.descend(session, goal, until)? || self.steps < until || until == most_steps {
                return Ok(());
            }
            self.widen()?;
            if self.limits.polish {
                leap(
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

    fn standing(&self) -> Standing<'_> {
        Standing { variables: &self.dual.variables, fitted: &self.fitted }
    }

    fn extremes(&self) -> Extremes {
        self.standing().extremes(&self.active)
    }

    /// Works until the active variables' gap is at most `goal`. Returns false if it stalls first,
    /// or runs out of steps.
    fn descend(
        &mut self,
        session: &mut E::Session<'_, T>,
        goal: f64,
        most_steps: usize,
    ) -> Result<bool> {
        let count = self.dual.variables.len();
        let (stored, whole) = (E::has_rows(session), count <= E::largest_set(session));
        let size = if whole {
            count
        } else if stored {
            STORED_SET
        } else {
            FUSED_SET
        };
        // The steps that may pass without a tenth off the gap: up to a second or two, and more for long data.
        let patience =
            (1_000_000_000 / size.max(128)).min(1000 * size.max(16).pow(2)) + 100 * count;
        let (mut record, mut record_at, mut set) = (f64::INFINITY, self.steps, Vec::new());
        let (first_gap, mut looked_again) = (self.extremes().gap(), false);
        for round in 1.. {
            let mut extremes = self.extremes();
            // Variables set aside early, on a rough gradient, get one more look before the fine work.
            if !looked_again && extremes.gap() <= 30.0 * goal && self.before_shrinking.is_some() {
                self.widen()?;
                (extremes, looked_again, record) = (self.extremes(), true, f64::INFINITY);
            }
            let gap = extremes.gap();
            if gap <= goal {
                break;
            }
            if gap < 0.9 * record {
                (record, record_at) = (gap, self.steps);
            }
            if self.steps >= most_steps || self.steps - record_at > patience || !gap.is_finite() {
                return Ok(false);
            }
            self.engine.report("solving", (first_gap / record).ln() / (first_gap / goal).ln())?;
            if !(stored || whole) && round % SHRINK_EVERY == 0 {
                self.shrink(extremes);
                set.retain(|index| self.active.binary_search(index).is_ok());
            }
            set = if whole {
                self.active.clone()
            } else {
                self.standing().working_set(&self.active, extremes, &set, size)
            };

            let variables: Vec<_> = set.iter().map(|&index| self.dual.variables[index]).collect();
            let slope = |&index: &usize| {
                self.standing().slope(index) - extremes.center(self.dual.variables[index].group)
            };
            let mut working = WorkingSet {
                slopes: set.iter().map(slope).collect(),
                variables,
                // Solving a part exactly is wasted on a gradient that the rest will move.
                gap: (0.9 * goal)
                    .max(gap * if whole { 1e3 * T::PRECISION.roundoff() } else { 0.1 }),
                steps: (most_steps - self.steps).min(if whole { 100_000 } else { 20 * size }),
            };
            self.steps +=
                self.engine.round(session, &mut working, &self.active_rows, &mut self.fitted)?;
            let mut moved = false;
            for (&index, variable) in set.iter().zip(working.variables) {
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

    fn shrink(&mut self, extremes: Extremes) {
        let kept: Vec<usize> = self
            .active
            .iter()
            .copied()
            .filter(|&index| !self.standing().is_settled(index, extremes))
            .collect();
        let mut rows: Vec<usize> =
            kept.iter().map(|&index| self.dual.variables[index].row).collect();
        rows.sort_unstable();
        rows.dedup();
        // The first shrinking has a catching up to pay for.
        if self.before_shrinking.is_none() {
            if 3 * rows.len() > 2 * self.dual.rows {
                return;
            }
            self.before_shrinking = Some(self.snapshot());
        }
        (self.active, self.active_rows) = (kept, rows);
    }

    /// Takes back every variable that was set aside.
    fn widen(&mut self) -> Result<()> {
        if let Some(snapshot) = self.before_shrinking.take() {
            let stale: Vec<usize> = (0..self.dual.rows)
                .filter(|row| self.active_rows.binary_search(row).is_err())
                .collect();
            stale
                .iter()
                .zip(self.caught_up::<T>(&snapshot, &stale)?)
                .for_each(|(&row, value)| self.fitted[row] = value);
        }
        (self.active, self.active_rows) =
            ((0..self.dual.variables.len()).collect(), (0..self.dual.rows).collect());
        Ok(())
    }

    /// Recomputes Kβ for every row in float64.
    fn correct(&mut self) -> Result<()> {
        self.before_shrinking = None;
        self.widen()?;
        self.fitted = self.caught_up::<f64>(&self.exact, &self.active_rows)?;
        self.exact = self.snapshot();
        Ok(())
    }

    /// Kβ at some rows, from a snapshot and the coefficients that have changed since.
    fn caught_up<U: Real>(&self, snapshot: &Snapshot, rows: &[usize]) -> Result<Vec<f64>> {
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

    /// A bound on the error of any entry of Kβ. The terms' errors are independent, so they add as
    /// squares: those of `T` for what has changed since the last correction, and float64's for all.
    fn rounding(&self) -> f64 {
        let largest = self.diagonal.iter().copied().fold(0.0, f64::max);
        let terms =
            self.dual.coefficients().into_iter().zip(&self.exact.coefficients).zip(self.diagonal);
        let square = |((now, then), own): ((f64, &f64), &f64)| {
            own * (T::PRECISION.roundoff() * (now - then).abs()
                + Precision::Double.roundoff() * now.abs())
            .powi(2)
        };
        self.limits.roundings * largest.sqrt() * terms.map(square).sum::<f64>().sqrt()
    }
}
