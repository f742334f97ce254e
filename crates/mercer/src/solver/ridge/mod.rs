//! Kernel ridge: minimize Σ sᵢ(yᵢ − f(xᵢ))² + α‖f‖² over f = Σ aᵢk(xᵢ, ·) + b.
//!
//! The minimum solves (K + αS⁻¹)a + b·1 = y with 1ᵀa = 0, or without b, (K + αS⁻¹)a = y. Three
//! methods find it exactly, and [`solve`] picks the cheapest that fits in memory.

mod accelerated;
mod cholesky;
mod iterative;
mod preconditioning;
mod primal;
mod problem;
mod refinement;
mod system;

use serde::{Deserialize, Serialize};

pub use self::problem::{Problem, Solution, groups};
use super::FitReport;
use crate::data::Precision;
use crate::engine::{Budget, Engine};
use crate::error::{Error, Result, ensure};
use crate::kernel::FeatureMap;

/// Up to this many rows, iterations go on to machine precision unless a tolerance is given.
const SMALL: usize = 4096;
const MAX_ITERATIONS: usize = 2000;
/// The passes over the matrix that conjugate gradients typically cost, preconditioner included.
const TYPICAL_PASSES: f64 = 50.0;

/// How kernel ridge is solved. Every method is exact, to the tolerance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RidgeSolver {
    /// The fastest of the others that fits in memory.
    #[default]
    Auto,
    /// Factorizes the n × n matrix: n³/3 operations and 8n² bytes.
    Cholesky,
    /// Solves for the weights of an explicit φ, for the linear, cosine and polynomial kernels.
    Primal,
    /// Preconditioned conjugate gradients, which need no matrix. Indefinite kernels get MINRES.
    ConjugateGradient,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub solver: RidgeSolver,

    pub tolerance: Option<f64>,
    pub max_iterations: Option<usize>,
    pub seed: u64,
}

/// When a method may stop.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The relative residual that counts as converged.
    pub tolerance: f64,
    /// The residual at which iterations stop. It may be below the tolerance.
    pub target_residual: f64,
    pub iterations: usize,
    seed: u64,
}

impl Limits {
    /// The limits for this many rows of this precision.
    pub fn new(
        (rows, precision): (usize, Precision),
        asked: Option<f64>,
        iterations: Option<usize>,
        seed: u64,
    ) -> Self {
        let tolerance = asked.unwrap_or(if precision == Precision::Single { 1e-4 } else { 1e-6 });
        let target_residual = if asked.is_none() && rows <= SMALL { 1e-13 } else { tolerance };
        Self { tolerance, target_residual, iterations: iterations.unwrap_or(MAX_ITERATIONS), seed }
    }

    /// The report with the outcome in it, or an error if the solution is not finite.
    pub fn finish_report(
        &self,
        report: FitReport,
        iterations: usize,
        residual: f64,
        finite: bool,
    ) -> Result<FitReport> {
        let advice = match iterations >= self.iterations {
            true => "allow more iterations, raise alpha, or scale the features",
            false => "the system is singular or nearly so; raise alpha, or scale the features",
        };
        if !(finite && residual.is_finite()) {
            return Err(Error::Numerical(format!(
                "the ridge system has no finite solution; {advice}"
            )));
        }
        Ok(report.with_residual(iterations, residual, self.tolerance, advice))
    }
}

/// What a method found, in the problem's own units.
struct Outcome {
    solution: Solution,
    method: &'static str,
    /// What the method adds to the reason for choosing it.
    detail: String,
    iterations: usize,
    residual: f64,
}

pub fn solve<E: Engine>(
    engine: &E,
    problem: &Problem,
    settings: &Settings,
    budget: Budget,
) -> Result<(Solution, FitReport)> {
    let size = (problem.len(), problem.rows.matrix.precision());
    let limits = Limits::new(size, settings.tolerance, settings.max_iterations, settings.seed);
    let asked = || "this solver was requested".to_owned();
    let (outcome, reason) = match settings.solver {
        RidgeSolver::Auto => {
            automatic(engine, problem, limits, settings.max_iterations.is_none(), budget)?
        }
        RidgeSolver::Cholesky => (cholesky::solve(engine, problem, limits, budget)?, asked()),
        RidgeSolver::ConjugateGradient => {
            (iterative::solve(engine, problem, limits, budget)?, asked())
        }
        RidgeSolver::Primal => {
            ensure!(
                FeatureMap::size_of(problem.formula, problem.rows.features()).is_finite(),
                "the primal solver needs a kernel with a finite feature map: linear, cosine, or polynomial with coef0 ≥ 0"
            );
            (primal::solve(engine, problem, budget)?, asked())
        }
    };
    let solution = problem.restore(outcome.solution);
    let report = FitReport::exact(outcome.method, reason + &outcome.detail);
    let report =
        limits.finish_report(report, outcome.iterations, outcome.residual, solution.is_finite())?;
    Ok((solution, report))
}

fn automatic<E: Engine>(
    engine: &E,
    problem: &Problem,
    limits: Limits,
    may_switch: bool,
    budget: Budget,
) -> Result<(Outcome, String)> {
    let (n, size) =
        (problem.len() as f64, FeatureMap::size_of(problem.formula, problem.rows.features()));
    let cost = engine.cost::<f32>(problem.formula, &problem.rows);
    let (targets, alphas) = (problem.alphas.len() as f64, problem.groups(1.0).len() as f64);
    let entry = if cost.cacheable_bytes > 0 { cost.cached_entry } else { cost.entry };
    let pass = n * n * (entry / 2.0 + targets);

    // Multiply-adds in float64 count twice.
    let iterative = n * n * cost.entry / 2.0 + TYPICAL_PASSES * pass;
    let direct = alphas * n * n * (n / 3.0 + 3.0 * cost.entry) + 4.0 * n * n * targets;
    let primal = n * size * size + alphas * size.powi(3) / 3.0;
    let direct_fits = cholesky::bytes(engine, problem) <= budget.left();

    if size < n && primal <= iterative.min(direct) && primal::bytes(problem) <= budget.left() {
        return Ok((
            primal::solve(engine, problem, budget)?,
            format!("the kernel has only {size} explicit features"),
        ));
    }
    if direct_fits && (direct <= iterative || problem.len() <= cholesky::ALWAYS_CHEAP) {
        return Ok((
            cholesky::solve(engine, problem, limits, budget)?,
            format!("{n} rows are few enough to factorize"),
        ));
    }
    if !(direct_fits && may_switch) {
        let reason = if direct_fits {
            "factorizing would take longer"
        } else {
            "a factorization would not fit in memory"
        };
        return Ok((iterative::solve(engine, problem, limits, budget)?, reason.into()));
    }
    // The cost of iterating depends on the unknown spectrum. Once it has cost as much as
    // factorizing would, the matrix is factorized.
    let iterations = limits.iterations.min((direct / pass).max(2.0 * TYPICAL_PASSES) as usize);
    match iterative::solve(engine, problem, Limits { iterations, ..limits }, budget)? {
        outcome if outcome.residual <= limits.tolerance => {
            Ok((outcome, "factorizing would take longer".into()))
        }
        _ => Ok((
            cholesky::solve(engine, problem, limits, budget)?,
            "iterations converged too slowly".into(),
        )),
    }
}
