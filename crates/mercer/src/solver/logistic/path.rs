//! Where the path of C begins, and when Newton's method ends.

use crate::error::{Error, Result};
use crate::solver::FitReport;

/// Up to this many rows, tiles are float64, and steps go on to machine precision unless a
/// tolerance is given.
pub const SMALL: usize = 1024;

#[derive(Clone, Copy)]
pub struct Limits {
    /// The residual that counts as converged.
    pub tolerance: f64,
    /// The residual that steps try for.
    pub aim: f64,
    pub steps: usize,
}

/// C over the power of ten at which the loss's curvature is at most a thousand times the penalty's.
pub fn first_c(c: f64, trace: f64) -> f64 {
    c / 10_f64.powf((c * trace / 1e3).log10().clamp(0.0, 30.0).ceil())
}

/// The share of the work that is done, given the factors by which C has yet to rise and the
/// residual to fall. Each tenfold takes about two steps.
pub fn progress(steps: usize, rise: f64, fall: f64) -> f64 {
    let decades = rise.log10().max(0.0) + fall.log10().max(0.0);
    steps as f64 / (steps as f64 + 2.0 * decades)
}

impl Limits {
    pub fn new(rows: usize, asked: Option<f64>, steps: Option<usize>) -> Self {
        let tolerance = asked.unwrap_or(1e-4);
        let aim = if asked.is_none() && rows <= SMALL { 1e-10 } else { tolerance };
        Self { tolerance, aim, steps: steps.unwrap_or(200) }
    }

    /// The report with the outcome in it, or an error if the model is not finite.
    pub fn judge(
        &self,
        report: FitReport,
        steps: usize,
        residual: f64,
        finite: bool,
    ) -> Result<FitReport> {
        if !(finite && residual.is_finite()) {
            return Err(Error::Numerical(
                "the logistic model overflows; try scaling the features, or a smaller C".into(),
            ));
        }
        let advice = match steps >= self.steps {
            true => "allow more iterations, or try scaling the features",
            false => "rounding stopped it; try scaling the features, or a smaller C",
        };
        Ok(report.judged(steps, residual, self.tolerance, advice))
    }
}
