//! The model and its parameters.

use std::num::NonZero;

use clap::{Args, ValueEnum};
use mercer::{Context, Dataset, Logistic, LogisticSolver, Metric, Model, Neighbors};
use mercer::{Ridge, RidgeSolver, Svm, Weighting};

use super::{ColumnFlags, KernelFlags, Task, not_negative, positive, share, spelling};
use crate::failure::{Failure, Result, refuse};

#[derive(Debug, Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// The kind of model
    #[arg(long, default_value = "ridge")]
    model: ModelName,

    /// Ridge: the strength of the penalty [default: 1]
    #[arg(long, value_parser = not_negative)]
    alpha: Option<f64>,

    /// Ridge, logistic: approximate with at most this many rows as centres, for long data
    #[arg(long, value_name = "M")]
    centers: Option<NonZero<usize>>,

    /// SVM, logistic: the cost of errors [default: 1]
    #[arg(short = 'C', value_parser = positive)]
    c: Option<f64>,

    /// SVM, one-class: the greatest share of rows that may be errors [one-class default: 0.5]
    #[arg(long, value_parser = share)]
    nu: Option<f64>,

    /// SVM regression: the error that costs nothing [default: 0.1]
    #[arg(long, value_parser = not_negative)]
    epsilon: Option<f64>,

    /// SVM classification: also learn probabilities, by cross-validation
    #[arg(long)]
    probabilities: bool,

    /// SVM classification: part classes with equal votes by their scores
    #[arg(long)]
    break_ties: bool,

    /// Ridge, logistic: fit no constant term
    #[arg(long)]
    no_intercept: bool,

    /// Ridge, logistic: how to solve; all are exact [default: auto]
    #[arg(long)]
    solver: Option<SolverName>,

    /// The residual, gradient or KKT gap to reach
    #[arg(long, value_parser = positive)]
    tol: Option<f64>,

    /// The most steps that the solver may take
    #[arg(long, value_name = "N")]
    max_iter: Option<NonZero<usize>>,

    /// k-NN: how many neighbours vote [default: 5]
    #[arg(long, value_name = "K")]
    neighbors: Option<NonZero<usize>>,

    /// k-NN: the distance [default: euclidean]
    #[arg(long)]
    metric: Option<MetricName>,

    /// k-NN: how much each neighbour's vote counts [default: uniform]
    #[arg(long)]
    weighting: Option<WeightingName>,

    /// The seed of every random choice
    #[arg(long, default_value_t = 0)]
    seed: u64,

    #[command(flatten)]
    pub kernel: KernelFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum ModelName {
    /// Kernel ridge
    Ridge,
    /// Kernel logistic regression
    Logistic,
    /// A support vector classifier or regressor
    Svm,
    /// Exact k-nearest neighbours
    Knn,
    /// A one-class support vector machine, which finds outliers and needs no target
    OneClass,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum SolverName {
    Auto,
    Cholesky,
    Primal,
    Cg,
    NewtonCg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum MetricName {
    Euclidean,
    Manhattan,
    Cosine,
    Kernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum WeightingName {
    Uniform,
    Distance,
    Kernel,
}

/// What is to be learned from the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The target, as the flags or its values suggest.
    Predict,
    /// The target, as classes.
    Classify,
    /// The rows alone.
    Describe,
}

/// A model's parameters, ready to fit.
pub enum Estimator {
    Ridge(Ridge),
    Logistic(Logistic),
    Svm(Svm),
    Neighbors(Neighbors),
}

impl Estimator {
    pub fn fit(&self, dataset: &Dataset<'_>, context: &Context) -> mercer::Result<Model> {
        match self {
            Self::Ridge(ridge) => ridge.fit(dataset, context),
            Self::Logistic(logistic) => logistic.fit(dataset, context),
            Self::Svm(svm) => svm.fit(dataset, context),
            Self::Neighbors(neighbors) => neighbors.fit(dataset, context),
        }
    }
}

impl ModelFlags {
    pub fn estimator(&self) -> Result<Estimator> {
        use ModelName::{Knn, Logistic, OneClass, Ridge, Svm};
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
        ];
        let foreign =
            flags.map(|(flag, given, models)| (flag, given && !models.contains(&self.model)));
        refuse(&foreign, self.subject())?;
        match self.model {
            Ridge => self.ridge().map(Estimator::Ridge),
            Logistic => self.logistic().map(Estimator::Logistic),
            Svm | OneClass => self.svm().map(Estimator::Svm),
            Knn => self.neighbors().map(Estimator::Neighbors),
        }
    }

    pub fn goal(&self, columns: &ColumnFlags) -> Result<Goal> {
        let (goal, foreign): (_, &[_]) = match self.model {
            ModelName::Logistic => {
                (Goal::Classify, &[("--task regress", columns.task == Some(Task::Regress))])
            }
            ModelName::OneClass => (
                Goal::Describe,
                &[
                    ("--task", columns.task.is_some()),
                    ("--labels", columns.labels.is_some()),
                    ("--class-weight", columns.class_weight.is_some()),
                ],
            ),
            _ => (Goal::Predict, &[]),
        };
        refuse(foreign, self.subject()).map(|()| goal)
    }

    /// Refuses the flags that mean nothing for the task that the data turned out to have.
    pub fn check_task(&self, task: Task, reason: &str) -> Result<()> {
        match task {
            Task::Classify => refuse(
                &[
                    ("--epsilon", self.epsilon.is_some()),
                    ("-C with --nu", self.c.is_some() && self.nu.is_some()),
                ],
                format_args!("classification ({reason})"),
            ),
            Task::Regress => refuse(
                &[("--probabilities", self.probabilities), ("--break-ties", self.break_ties)],
                format_args!("regression ({reason})"),
            ),
        }
    }

    fn subject(&self) -> String {
        format!("--model {}", spelling(&self.model))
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
