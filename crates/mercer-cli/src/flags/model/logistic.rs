//! Kernel logistic regression, all of whose flags are shared with other models.

use std::num::NonZero;

use mercer::{Kernel, Logistic, LogisticSolver};

use super::name::ModelName;
use super::shared::{SharedFlags, SolverName};
use crate::failure::Result;

pub fn logistic(kernel: Kernel, shared: &SharedFlags) -> Result<Logistic> {
    let solver = match shared.solver.unwrap_or(SolverName::Auto) {
        SolverName::Auto => LogisticSolver::Auto,
        SolverName::Primal => LogisticSolver::Primal,
        SolverName::NewtonCg => LogisticSolver::NewtonCg,
        other @ (SolverName::Cholesky | SolverName::Cg) => {
            return Err(other.refused_by(ModelName::Logistic));
        }
    };
    let mut logistic = Logistic::new(kernel).intercept(!shared.no_intercept).solver(solver);
    logistic = shared.c.into_iter().fold(logistic, Logistic::c);
    logistic = shared.centers.map(NonZero::get).into_iter().fold(logistic, Logistic::centers);
    Ok(shared.stopping(logistic, Logistic::tolerance, Logistic::max_iterations))
}
