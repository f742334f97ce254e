//! The dual system, stored and factorized in float64.

use super::system::System;
use super::{Limits, Outcome, Problem, iterative};
use crate::engine::{Budget, Engine};
use crate::error::Result;
use crate::solver::direct::Inverse;
use crate::solver::row_weights::RowWeights;

/// So few rows that nothing is gained by iterating.
pub const ALWAYS_CHEAP: usize = 1024;
/// The most rows whose eigenvectors, at thirty times the cost of Cholesky, are worth having.
const MAX_EIGEN_ROWS: usize = 2048;
/// A residual above this means that a pivot of the factorization was only rounding error.
const MAX_CHOLESKY_RESIDUAL: f64 = 1e-3;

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
    let spectral_fits = n <= MAX_EIGEN_ROWS && 48.0 * (n * n) as f64 <= left.left();
    let row_weights = RowWeights::new(engine, n, problem.weights.as_deref(), problem.intercept)?;
    let k = engine.operator::<f64>(problem.formula, problem.rows.clone())?;
    // Any eigenvalue would do along the intercept's direction. A typical one keeps the matrix well
    // conditioned.
    let typical = engine
        .diagonal(problem.formula, &problem.rows)
        .iter()
        .map(|entry| entry.abs())
        .sum::<f64>()
        / n as f64;
    let matrix = || {
        let mut matrix =
            engine.stage("computing the kernel matrix", || engine.block(&k, &problem.rows))?;
        row_weights.transform(&mut matrix, typical).map(|()| matrix)
    };

    let mut outcome = Outcome {
        solution: problem.zero_solution(),
        method: "cholesky",
        detail: String::new(),
        iterations: 0,
        residual: 0.0,
    };
    for group in problem.groups(1.0) {
        let system = System::new(engine, problem, &row_weights, group)?;
        let (alpha, rhs) = (system.alphas[0], system.start()?.residual);
        let solve_by = |inverse: Inverse<E>| {
            let first = system.check(&k, inverse.apply(engine, &rhs)?)?;
            if first.error <= limits.tolerance {
                return Ok(first);
            }
            // A step of iterative refinement corrects for a precomputed matrix that is symmetric
            // only up to rounding.
            let mut u = inverse.apply(engine, &first.residual)?;
            engine.combine(&mut u, &first.u, |_| (1.0, 1.0))?;
            system
                .check(&k, u)
                .map(|second| if second.error < first.error / 2.0 { second } else { first })
        };
        let factorized = Inverse::cholesky(engine, matrix()?, alpha)?.map(solve_by).transpose()?;
        let estimate = match factorized.filter(|estimate| estimate.error <= MAX_CHOLESKY_RESIDUAL) {
            Some(estimate) => estimate,
            None if spectral_fits => {
                outcome.method = "eigen";
                outcome.detail = ", but the matrix is not positive definite".into();
                solve_by(Inverse::spectral(engine, &matrix()?, alpha)?)?
            }
            None => {
                let outcome = iterative::solve(engine, problem, limits, budget)?;
                return Ok(Outcome {
                    detail: format!(", but the matrix is not positive definite{}", outcome.detail),
                    ..outcome
                });
            }
        };
        outcome.residual = outcome.residual.max(estimate.error);
        system.write_solution(&estimate, &mut outcome.solution)?;
    }
    Ok(outcome)
}
