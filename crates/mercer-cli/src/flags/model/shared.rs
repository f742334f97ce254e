//! The flags that several model families share.

use std::num::NonZero;

use clap::{Args, ValueEnum};

use super::name::FlagUse;
use super::name::ModelName::{self, Gp, Logistic, OneClass, Ridge, Svm};
use crate::failure::Failure;
use crate::flags::spelling;

#[derive(Debug, Args)]
pub struct SharedFlags {
    /// SVM, logistic: the cost of errors; a smaller C regularizes more [default: tuned]
    #[arg(short = 'C')]
    pub c: Option<f64>,

    /// All but k-NN: approximate the model with at most M of the rows as centers, so that
    /// time grows linearly with the number of rows
    #[arg(long, value_name = "M")]
    pub centers: Option<NonZero<usize>>,

    /// Ridge, logistic: fit no intercept
    #[arg(long)]
    pub no_intercept: bool,

    /// Ridge, logistic: the solver; each one finds the exact optimum [default: auto]
    #[arg(long)]
    pub solver: Option<SolverName>,

    /// The tolerance at which the solver stops: a residual, a gradient or a KKT gap
    #[arg(long)]
    tol: Option<f64>,

    /// The most iterations that the solver may take
    #[arg(long, value_name = "N")]
    max_iter: Option<NonZero<usize>>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum SolverName {
    Auto,
    Cholesky,
    Primal,
    Cg,
    NewtonCg,
}

impl SharedFlags {
    pub fn uses(&self) -> Vec<FlagUse> {
        vec![
            ("--centers", self.centers.is_some(), &[Ridge, Logistic, Svm, OneClass, Gp]),
            ("-C", self.c.is_some(), &[Logistic, Svm]),
            ("--no-intercept", self.no_intercept, &[Ridge, Logistic]),
            ("--solver", self.solver.is_some(), &[Ridge, Logistic]),
            ("--tol", self.tol.is_some(), &[Ridge, Logistic, Svm, OneClass]),
            ("--max-iter", self.max_iter.is_some(), &[Ridge, Logistic, Svm, OneClass]),
        ]
    }

    /// Sets `--tol` and `--max-iter` through an estimator's builders, if they were given.
    pub fn stopping<T>(
        &self,
        estimator: T,
        tolerance: fn(T, f64) -> T,
        max_iterations: fn(T, usize) -> T,
    ) -> T {
        let estimator = self.tol.into_iter().fold(estimator, tolerance);
        self.max_iter.map(NonZero::get).into_iter().fold(estimator, max_iterations)
    }
}

impl SolverName {
    /// The failure for a model that does not have this solver.
    pub fn refused_by(self, model: ModelName) -> Failure {
        let (solver, model) = (spelling(&self), spelling(&model));
        Failure::Usage(format!("--solver {solver} does not apply to --model {model}"))
    }
}
