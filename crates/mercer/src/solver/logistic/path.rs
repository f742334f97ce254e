//! The regularization path, along which C rises tenfold at a time, and the stopping rule of
//! Newton's method.

use crate::error::{Error, Result};
use crate::solver::FitReport;

/// Up to this many rows, tiles are float64, and steps go on to machine precision unless a
/// tolerance is given.
pub const SMALL: usize = 1024;

#[derive(Clone, Copy)]
pub struct Limits {
    /// The residual that counts as converged.
    pub tolerance: f64,
    /// The residual at which steps stop. It may be below the tolerance.
    pub target_residual: f64,
    pub steps: usize,
    /// The largest ratio of the loss's curvature to the penalty's at the first C.
    pub first_curvature: f64,
}

impl Limits {
    pub fn new(rows: usize, asked: Option<f64>, steps: Option<usize>) -> Self {
        let tolerance = asked.unwrap_or(1e-4);
        let target_residual = if asked.is_none() && rows <= SMALL { 1e-10 } else { tolerance };
        Self { tolerance, target_residual, steps: steps.unwrap_or(200), first_curvature: 1e3 }
    }
}

/// How far Newton's method has come.
pub struct Path {
    /// The present C.
    pub c: f64,
    last_c: f64,
    pub steps: usize,
    pub limits: Limits,
}

impl Path {
    /// It begins at C over the least power of ten that the limits allow.
    pub fn new(c: f64, trace: f64, limits: Limits) -> Self {
        let decades = (c * trace / limits.first_curvature).log10().clamp(0.0, 30.0).ceil();
        let first = c / 10_f64.powf(decades);
        Self { c: first, last_c: c, steps: 0, limits }
    }

    pub fn has_steps_left(&self) -> bool {
        self.steps < self.limits.steps
    }

    /// Begins a step, if one is left. The last that is allowed is always at the last C.
    pub fn advance(&mut self) -> bool {
        if !self.has_steps_left() {
            return false;
        }
        self.steps += 1;
        if self.c >= 0.99 * self.last_c || !self.has_steps_left() {
            self.c = self.last_c;
        }
        true
    }

    pub fn is_at_last_c(&self) -> bool {
        self.c == self.last_c
    }

    pub fn raise_c(&mut self) {
        self.c *= 10.0;
    }

    /// The fraction of the work that is done. Each factor of ten by which C must still rise, or the
    /// residual fall, takes about two steps.
    pub fn progress(&self, residual: f64) -> f64 {
        let fall = if self.is_at_last_c() { residual } else { 1.0 } / self.limits.target_residual;
        let decades = (self.last_c / self.c).log10().max(0.0) + fall.log10().max(0.0);
        self.steps as f64 / (self.steps as f64 + 2.0 * decades)
    }

    /// The report with the outcome in it, or an error if the model is not finite.
    pub fn finish_report(
        &self,
        report: FitReport,
        residual: f64,
        finite: bool,
    ) -> Result<FitReport> {
        if !(finite && residual.is_finite()) {
            return Err(Error::Numerical(
                "the logistic model overflows; try scaling the features, or a smaller C".into(),
            ));
        }
        let advice = match self.has_steps_left() {
            false => "allow more iterations, or try scaling the features",
            true => {
                "rounding errors prevented further progress; try scaling the features, or a smaller C"
            }
        };
        Ok(report.with_residual(self.steps, residual, self.limits.tolerance, advice))
    }
}
