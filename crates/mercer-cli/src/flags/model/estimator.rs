//! The estimator that the flags describe.

use std::num::NonZero;

use mercer::{Estimator, Logistic, LogisticSolver, Metric, Neighbors};
use mercer::{Ridge, RidgeSolver, Score, Svm, Weighting};

use super::{MetricName, ModelFlags, ModelName, SolverName, WeightingName};
use crate::failure::{Failure, Result, refuse};
use crate::flags::spelling;

impl ModelFlags {
    pub fn estimator(&self) -> Result<Estimator> {
        use ModelName::{Knn, Logistic, OneClass, Ridge, Svm};
        let probable: &[_] = if self.probabilities { &[Svm] } else { &[Logistic, Knn] };
        let flags: [(_, _, &[ModelName]); _] = [
            ("--alpha", self.alpha.is_some(), &[Ridge]),
            ("--centers", self.centers.is_some(), &[Ridge, Logistic]),
            ("-C", self.c.is_some(), &[Logistic, Svm]),
            ("--nu", self.nu.is_some(), &[Svm, OneClass]),
            ("--epsilon", self.epsilon.is_some(), &[Svm]),
            ("--probabilities", self.probabilities, &[Svm]),
            ("--break-ties", self.break_ties, &[Svm]),
            ("--no-intercept", self.no_intercept, &[Ridge, Logistic]),
            ("--solver", self.solver.is_some(), &[Ridge, Logistic]),
            ("--tol", self.tol.is_some(), &[Ridge, Logistic, Svm, OneClass]),
            ("--max-iter", self.max_iter.is_some(), &[Ridge, Logistic, Svm, OneClass]),
            ("--neighbors", self.neighbors.is_some(), &[Knn]),
            ("--metric", self.metric.is_some(), &[Knn]),
            ("--weighting", self.weighting.is_some(), &[Knn]),
            (
                "--score log-loss",
                self.tuning.score() == Some(Score::LogLoss) && !self.is_automatic(),
                probable,
            ),
        ];
        let foreign =
            flags.map(|(flag, given, models)| (flag, given && !models.contains(&self.name())));
        refuse(&foreign, self.subject())?;
        match self.name() {
            Ridge => self.ridge().map(Estimator::Ridge),
            Logistic => self.logistic().map(Estimator::Logistic),
            Svm | OneClass => self.svm().map(Estimator::Svm),
            Knn => self.neighbors().map(Estimator::Neighbors),
        }
    }

    fn foreign_solver(&self, solver: SolverName) -> Failure {
        Failure::Usage(format!(
            "--solver {} does not apply to {}",
            spelling(&solver),
            self.subject()
        ))
    }

    /// The estimator with `--tol` and `--max-iter`, where they were given.
    fn stopping<T>(
        &self,
        mut estimator: T,
        tolerance: fn(T, f64) -> T,
        steps: fn(T, usize) -> T,
    ) -> T {
        if let Some(tol) = self.tol {
            estimator = tolerance(estimator, tol);
        }
        if let Some(max_iter) = self.max_iter {
            estimator = steps(estimator, max_iter.get());
        }
        estimator
    }

    fn ridge(&self) -> Result<Ridge> {
        let solver = match self.solver.unwrap_or(SolverName::Auto) {
            SolverName::Auto => RidgeSolver::Auto,
            SolverName::Cholesky => RidgeSolver::Cholesky,
            SolverName::Primal => RidgeSolver::Primal,
            SolverName::Cg => RidgeSolver::ConjugateGradient,
            other => return Err(self.foreign_solver(other)),
        };
        let ridge = Ridge::new(self.kernel.kernel()?)
            .alpha(self.alpha.unwrap_or(1.0))
            .intercept(!self.no_intercept)
            .solver(solver)
            .seed(self.seed);
        let ridge = self.centers.map(NonZero::get).into_iter().fold(ridge, Ridge::centers);
        Ok(self.stopping(ridge, Ridge::tolerance, Ridge::max_iterations))
    }

    fn logistic(&self) -> Result<Logistic> {
        let solver = match self.solver.unwrap_or(SolverName::Auto) {
            SolverName::Auto => LogisticSolver::Auto,
            SolverName::Primal => LogisticSolver::Primal,
            SolverName::NewtonCg => LogisticSolver::NewtonCg,
            other => return Err(self.foreign_solver(other)),
        };
        let logistic = Logistic::new(self.kernel.kernel()?)
            .c(self.c.unwrap_or(1.0))
            .intercept(!self.no_intercept)
            .solver(solver)
            .seed(self.seed);
        let logistic = self.centers.map(NonZero::get).into_iter().fold(logistic, Logistic::centers);
        Ok(self.stopping(logistic, Logistic::tolerance, Logistic::max_iterations))
    }

    fn svm(&self) -> Result<Svm> {
        let mut svm = Svm::new(self.kernel.kernel()?)
            .c(self.c.unwrap_or(1.0))
            .epsilon(self.epsilon.unwrap_or(0.1))
            .probabilities(self.probabilities)
            .break_ties(self.break_ties)
            .seed(self.seed);
        if let Some(nu) = self.nu {
            refuse(&[("--epsilon", self.epsilon.is_some())], "--nu, which finds its own")?;
            svm = svm.nu(nu);
        }
        Ok(self.stopping(svm, Svm::tolerance, Svm::max_iterations))
    }

    fn neighbors(&self) -> Result<Neighbors> {
        if self.metric != Some(MetricName::Kernel) && self.weighting != Some(WeightingName::Kernel)
        {
            refuse(
                &self.kernel.given(),
                "--model knn without --metric kernel or --weighting kernel",
            )?;
        }
        let metric = match self.metric.unwrap_or(MetricName::Euclidean) {
            MetricName::Euclidean => Metric::Euclidean,
            MetricName::Manhattan => Metric::Manhattan,
            MetricName::Cosine => Metric::Cosine,
            MetricName::Kernel => Metric::Kernel(self.kernel.kernel()?),
        };
        let weighting = match self.weighting.unwrap_or(WeightingName::Uniform) {
            WeightingName::Uniform => Weighting::Uniform,
            WeightingName::Distance => Weighting::Distance,
            WeightingName::Kernel => Weighting::Kernel(self.kernel.kernel()?),
        };
        Ok(Neighbors::new(self.neighbors.map_or(5, NonZero::get))
            .metric(metric)
            .weighting(weighting))
    }
}
