//! The flags of kernel ridge.

use std::num::NonZero;

use clap::Args;
use mercer::{Kernel, Ridge, RidgeSolver};

use super::name::{FlagUse, ModelName};
use super::shared::{SharedFlags, SolverName};
use crate::failure::Result;

#[derive(Debug, Args)]
pub struct RidgeFlags {
    /// Ridge: the strength of the penalty [default: tuned]
    #[arg(long)]
    pub alpha: Option<f64>,
}

impl RidgeFlags {
    pub fn uses(&self) -> Vec<FlagUse> {
        vec![("--alpha", self.alpha.is_some(), &[ModelName::Ridge])]
    }

    pub fn ridge(&self, kernel: Kernel, shared: &SharedFlags) -> Result<Ridge> {
        let solver = match shared.solver.unwrap_or(SolverName::Auto) {
            SolverName::Auto => RidgeSolver::Auto,
            SolverName::Cholesky => RidgeSolver::Cholesky,
            SolverName::Primal => RidgeSolver::Primal,
            SolverName::Cg => RidgeSolver::ConjugateGradient,
            other @ SolverName::NewtonCg => return Err(other.refused_by(ModelName::Ridge)),
        };
        let mut ridge = Ridge::new(kernel).intercept(!shared.no_intercept).solver(solver);
        ridge = self.alpha.into_iter().fold(ridge, Ridge::alpha);
        ridge = shared.centers.map(NonZero::get).into_iter().fold(ridge, Ridge::centers);
        Ok(shared.stopping(ridge, Ridge::tolerance, Ridge::max_iterations))
    }
}
