//! The report of how a model was fitted, and how accurately.

use serde::{Deserialize, Serialize};

/// How a model was fitted, and how close it is to the exact solution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FitReport {
    /// The method that produced the model, such as `"cholesky"`, `"cg"` or `"tree"`.
    pub solver: String,
    /// Why that method was used.
    pub reason: String,
    /// The steps of an iterative method.
    pub iterations: usize,
    /// How far the solution is from optimal, checked against the float64 kernel. For ridge it is
    /// the relative residual of the worst target. A model with nothing to solve has none.
    pub residual: Option<f64>,
    /// What `residual` had to reach.
    pub tolerance: Option<f64>,
    /// Whether `residual` reached `tolerance`.
    pub converged: bool,
    /// What went wrong, and what to try.
    pub warnings: Vec<String>,
}

impl FitReport {
    /// The report of a method that has nothing to converge.
    pub(crate) fn exact(solver: &str, reason: String) -> Self {
        Self {
            solver: solver.into(),
            reason,
            iterations: 0,
            residual: None,
            tolerance: None,
            converged: true,
            warnings: Vec::new(),
        }
    }

    /// The same report with the residual reached, and a warning if that misses the tolerance.
    pub(crate) fn with_residual(
        mut self,
        iterations: usize,
        residual: f64,
        tolerance: f64,
        advice: &str,
    ) -> Self {
        self.converged = residual <= tolerance;
        if !self.converged {
            self.warnings.push(format!(
                "the {} solver stopped at a residual of {residual:.1e}, above its tolerance of {tolerance:.1e}; {advice}",
                self.solver
            ));
        }
        Self { iterations, residual: Some(residual), tolerance: Some(tolerance), ..self }
    }
}
