//! Kernel logistic regression: minimize C·Σ sᵢ·crossentropy(yᵢ, f(xᵢ) + b) + ½‖f‖².
//!
//! Newton's method, with steps from preconditioned conjugate gradients and a line search. Far from
//! the optimum a large C makes those steps poor, so C rises tenfold at a time to its value, and
//! each problem starts from the last one's solution. `dual` finds steps for f = Σ aᵢk(xᵢ, ·), and
//! `primal` for the linear kernel's f = ⟨w, ·⟩.
//!
//! In the dual form, `quasi_newton` goes first where it suits, and usually leaves nothing to do.

mod class_blocks;
mod design;
mod dual;
mod line;
mod loss;
mod newton;
mod path;
mod primal;
mod products;
mod quasi_newton;

use self::class_blocks::Size;
use self::dual::DualSpace;
use self::loss::Loss;
pub(super) use self::loss::centered;
use self::newton::{Function, Newton};
use self::path::SMALL;
pub(super) use self::path::{Limits, Path};
use self::primal::PrimalSpace;
use self::products::Products;
use super::FitReport;
use crate::data::{Array, Precision};
use crate::engine::{Budget, Engine, Real, Rows};
use crate::error::Result;
use crate::kernel::Formula;

pub struct Problem<'a> {
    pub formula: &'a Formula,
    pub rows: Rows<'a>,
    /// The least precision whose range holds the kernel's values.
    pub range: Precision,
    /// Each row's class. Every class has a row.
    pub labels: Vec<usize>,
    pub classes: usize,
    pub weights: Vec<f64>,
    pub c: f64,
    pub intercept: bool,
    /// Whether to solve for w. The kernel must then be linear.
    pub primal: bool,
    pub tolerance: Option<f64>,
    pub max_iterations: Option<usize>,
    pub seed: u64,
    /// A warm start: the solution at a nearby C, which replaces the path up to this one.
    pub start: Option<Solution>,
}

pub struct Solution {
    /// a or w, with a column for each function: one for two classes, and otherwise one a class.
    pub coefficients: Array,
    pub intercepts: Vec<f64>,
}

impl Problem<'_> {
    fn functions(&self) -> usize {
        if self.classes == 2 { 1 } else { self.classes }
    }
}

pub fn solve<E: Engine>(
    engine: &E,
    problem: &Problem,
    budget: Budget,
) -> Result<(Solution, FitReport)> {
    let (n, q) = (problem.rows.len(), problem.functions());
    let diagonal = engine.diagonal(problem.formula, &problem.rows);
    let trace: f64 =
        diagonal.iter().zip(&problem.weights).map(|(entry, weight)| weight * entry.abs()).sum();
    let mut limits = Limits::new(n, problem.tolerance, problem.max_iterations);
    if problem.primal {
        limits.first_curvature = primal::FIRST_CURVATURE;
    }
    let tolerance = limits.tolerance;
    let length = if problem.primal { problem.rows.features() } else { n };
    let budget = budget.hold(8.0 * 20.0 * (n + length) as f64 * (q + 1) as f64);
    let task = format!("logistic regression on {n} rows");
    // Memory is checked before the vectors are allocated.
    let budget =
        budget.spend(if problem.primal { 0.0 } else { dual::min_bytes(engine, problem) }, &task)?;
    let mut newton = Newton {
        loss: Loss { labels: &problem.labels, weights: &problem.weights, classes: problem.classes },
        path: Path::new(problem.c, trace, limits),
        function: Function::zero(length, n, q),
        residual: 1.0,
    };
    if let Some(Solution { coefficients, intercepts }) = &problem.start {
        newton.function.coefficients.clone_from(coefficients);
        newton.function.intercepts.clone_from(intercepts);
        newton.path.c = problem.c;
    }

    let reason = if problem.primal {
        newton.run(engine, &mut PrimalSpace::new(engine, problem, budget)?)?;
        "the kernel is linear, so the weights of the features were fitted directly".to_owned()
    } else {
        let noise = Precision::Single.roundoff() * problem.c * trace / (n as f64).sqrt();
        let single = problem.range == Precision::Single && n > SMALL && noise < 0.1;
        if single {
            solve_dual::<E, f32>(engine, problem, (&diagonal, trace), budget, &mut newton)?;
        }
        let promoted = !single || (newton.residual > tolerance && newton.path.has_steps_left());
        if promoted {
            solve_dual::<E, f64>(engine, problem, (&diagonal, trace), budget, &mut newton)?;
        }
        format!(
            "the model was fitted in the dual form, with kernel values in float{}",
            if promoted { 64 } else { 32 }
        )
    };

    let Function { coefficients, mut intercepts, .. } = newton.function;
    if q > 1 {
        // The objective is flat in the direction that adds to every class alike, so rounding errors
        // can build up there.
        let mean = intercepts.iter().sum::<f64>() / q as f64;
        intercepts.iter_mut().for_each(|intercept| *intercept -= mean);
    }
    let finite = coefficients.is_finite() && intercepts.iter().all(|b| b.is_finite());
    let report = FitReport::exact(if problem.primal { "primal" } else { "newton-cg" }, reason);
    Ok((
        Solution { coefficients, intercepts },
        newton.path.finish_report(report, newton.residual, finite)?,
    ))
}

fn solve_dual<E: Engine, T: Real>(
    engine: &E,
    problem: &Problem,
    (diagonal, trace): (&[f64], f64),
    budget: Budget,
    newton: &mut Newton,
) -> Result<()> {
    let (rank, bytes) = dual::capacity::<T>(engine, problem, trace, budget);
    let size = Size::new::<T>(engine, problem, budget);
    let k = Products::<E, T>::new(engine, problem, budget.left() - bytes.max(size.bytes))?;
    // L-BFGS gains digits at a steady rate, so Newton's method is quicker to reach machine precision.
    let suits = newton.path.steps == 0
        && newton.path.limits.target_residual >= 1e-6
        && size.centers > 0
        && k.fast.is_none()
        && !problem.formula.is_indefinite();
    if suits && quasi_newton::descend(&k, diagonal, size, newton)? {
        return Ok(());
    }
    newton.run(engine, &mut DualSpace::new(k, trace, rank)?)
}
