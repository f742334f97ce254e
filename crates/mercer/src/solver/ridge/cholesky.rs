//! The dual system, stored and factorized in float64.

use super::system::System;
use super::{Limits, Outcome, Problem, iterative};
use crate::engine::{Budget, Engine};
use crate::error::Result;
use crate::solver::direct::Inverse;
use crate::solver::weighing::Weighing;

/// So few rows that nothing is gained by iterating.
pub const ALWAYS_CHEAP: usize = 1024;
/// The most rows whose eigenvectors, at thirty times the cost of Cholesky, are worth having.
const MOST_SPECTRAL: usize = 2048;
/// A residual above this means that the factorization met a pivot made of rounding.
const UNSOUND: f64 = 1e-3;

pub fn bytes<E: Engine>(engine: &E, problem: &Problem) -> f64 {
    let operator = engine.cost::<f64>(problem.formula, &problem.rows).bytes as f64;
    8.0 * (problem.len() as f64).powi(2) + operator + problem.vectors(10)
}

pub fn solve<E: Engine>(
    engine: &E,
    problem: &Problem,
    limits: Limits,
    budget: Budget,
) -> Result<Outcome> {
    let n = problem.len();
    let left = budget
        .spend(bytes(engine, problem), &format!("factorizing the kernel matrix of {n} rows"))?;
    let spectral_fits = n <= MOST_SPECTRAL && 48.0 * (n * n) as f64 <= left.left();
    let weighing = Weighing::new(engine, n, problem.weights.as_deref(), problem.intercept)?;
    let k = engine.operator::<f64>(problem.formula, problem.rows.clone())?;
    // Any eigenvalue would do along the intercept's direction; a typical one harms no pivot.
    let typical = engine
        .diagonal(problem.formula, &problem.rows)
        .iter()
        .map(|entry| entry.abs())
        .sum::<f64>()
        / n as f64;
    let matrix = || {
        let mut matrix =
            engine.stage("computing the kernel matrix", || engine.block(&k, &problem.rows))?;
        weighing.transform(&mut matrix, typical).map(|()| matrix)
    };

    let mut outcome = Outcome {
        solution: problem.blank(),
        method: "cholesky",
        remark: String::new(),
        iterations: 0,
        residual: 0.0,
    };
    for group in problem.groups(1.0) {
        let system = System::new(engine, problem, &weighing, group)?;
        let (alpha, rhs) = (system.alphas[0], system.start()?.residual);
        let solve_by = |inverse: Inverse<E>| {
            let first = system.check(&k, inverse.apply(engine, &rhs)?)?;
            if first.error <= limits.tolerance {
                return Ok(first);
            }
            // A step of refinement mends a precomputed matrix that is symmetric only to its rounding.
            let mut u = inverse.apply(engine, &first.residual)?;
            engine.combine(&mut u, &first.u, |_| (1.0, 1.0))?;
            system
                .check(&k, u)
                .map(|second| if second.error < first.error / 2.0 { second } else { first })
        };
        let factorized = Inverse::cholesky(engine, matrix()?, alpha)?.map(solve_by).transpose()?;
        let estimate = match factorized.filter(|estimate| estimate.error <= UNSOUND) {
            Some(estimate) => estimate,
            None if spectral_fits => {
                outcome.method = "eigen";
                outcome.remark = ", but the matrix is not positive definite".into();
                solve_by(Inverse::spectral(engine, &matrix()?, alpha)?)?
            }
            None => {
                let outcome = iterative::solve(engine, problem, limits, budget)?;
                return Ok(Outcome {
                    remark: format!(", but the matrix is not positive definite{}", outcome.remark),
                    ..outcome
                });
            }
        };
        outcome.residual = outcome.residual.max(estimate.error);
        system.deliver(&estimate, &mut outcome.solution)?;
    }
    Ok(outcome)
}
