//! The model and its parameters.

use std::num::NonZero;

use clap::{Args, ValueEnum};
use mercer::{Auto, Scale};
use mercer::{Context, Dataset, Estimator, Logistic, LogisticSolver, Metric, Model, Neighbors};
use mercer::{Parameter, Ridge, RidgeSolver, Score, Svm, Tuner, Weighting};

use super::{
    ColumnFlags, KernelFlags, ScaleName, Task, TuningFlags, not_negative, positive, share, spelling,
};
use crate::failure::{Failure, Result, refuse};

#[derive(Debug, Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// The kind of model [default: automatic, or ridge if a flag of ridge or its kernel is given]
    #[arg(long)]
    model: Option<ModelName>,

    /// Ridge: the strength of the penalty [default: tuned]
    #[arg(long, value_parser = not_negative)]
    alpha: Option<f64>,

    /// Ridge, logistic: approximate with at most this many rows as centres, for long data
    #[arg(long, value_name = "M")]
    centers: Option<NonZero<usize>>,

    /// SVM, logistic: the cost of errors [default: tuned]
    #[arg(short = 'C', value_parser = positive)]
    c: Option<f64>,

    /// SVM, one-class: the greatest share of rows that may be errors [one-class default: 0.5]
    #[arg(long, value_parser = share)]
    nu: Option<f64>,

    /// SVM regression: the error that costs nothing [default: tuned with -C, or 0.1]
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

    /// k-NN: how many neighbours vote [default: tuned]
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
    pub seed: u64,

    #[command(flatten)]
    pub kernel: KernelFlags,
    #[command(flatten)]
    tuning: TuningFlags,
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
    /// As `Predict`, by a model that chooses its own scaling.
    Choose,
}

/// How the model comes about.
pub enum Plan {
    Fixed(Estimator),
    Tuned(Box<Tuner>),
    Automatic(Auto),
}

impl Plan {
    pub fn fit(&self, dataset: &Dataset<'_>, context: &Context) -> mercer::Result<Model> {
        match self {
            Self::Fixed(estimator) => estimator.fit(dataset, context),
            Self::Tuned(tuner) => tuner.fit(dataset, context),
            Self::Automatic(auto) => auto.fit(dataset, context),
        }
    }
}

impl ModelFlags {
    fn name(&self) -> ModelName {
        self.model.unwrap_or(ModelName::Ridge)
    }

    /// Whether nothing was said of the model, its kernel or its solver.
    fn is_automatic(&self) -> bool {
        let own = [
            self.model.is_some(),
            self.alpha.is_some(),
            self.solver.is_some(),
            self.no_intercept,
            self.tol.is_some(),
            self.max_iter.is_some(),
        ];
        !own.contains(&true) && self.kernel.given().iter().all(|(_, given)| !given)
    }

    /// Tunes the parameters that were left out. With none, a tuning flag still asks for a score.
    pub fn plan(&self, columns: &ColumnFlags, task: Option<Task>) -> Result<Plan> {
        if self.is_automatic() {
            let mut auto = Auto::new().folds(self.tuning.folds()).seed(self.seed);
            // Any other scale has been applied to the rows.
            if matches!(columns.scale, ScaleName::None) {
                auto = auto.scale(Scale::None);
            }
            auto = self.centers.map(NonZero::get).into_iter().fold(auto, Auto::centers);
            return Ok(Plan::Automatic(self.tuning.score().into_iter().fold(auto, Auto::score)));
        }
        let (estimator, is) = (self.estimator()?, |model| self.name() == model);
        let has_c = is(ModelName::Logistic)
            || is(ModelName::Svm) && (self.nu.is_none() || task == Some(Task::Regress));
        let has_kernel = !is(ModelName::Knn) || self.weighting == Some(WeightingName::Kernel);
        let left_out = [
            (Parameter::Gamma, has_kernel && self.kernel.lacks_gamma()),
            (Parameter::Alpha, is(ModelName::Ridge) && self.alpha.is_none()),
            (Parameter::C, has_c && self.c.is_none()),
            // A given C is in units that the usual ε goes with.
            (Parameter::Epsilon, has_c && self.c.is_none() && self.epsilon.is_none()),
            (Parameter::Neighbors, is(ModelName::Knn) && self.neighbors.is_none()),
        ];
        let free =
            Vec::from_iter(left_out.into_iter().filter_map(|(name, out)| out.then_some(name)));
        let asked = columns.group.is_some() || self.tuning.given().iter().any(|(_, given)| *given);
        if task.is_none() || (free.is_empty() && !asked) {
            return Ok(Plan::Fixed(estimator));
        }
        let tuner = Tuner::new(estimator).folds(self.tuning.folds()).seed(self.seed);
        let tuner = self.tuning.score().into_iter().fold(tuner, Tuner::score);
        Ok(Plan::Tuned(Box::new(free.into_iter().fold(tuner, Tuner::search))))
    }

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

    /// Whether the fit could stream its rows, which the automatic model's cannot.
    pub fn has_centers(&self) -> bool {
        self.centers.is_some() && !self.is_automatic()
    }

    pub fn goal(&self, columns: &ColumnFlags) -> Result<Goal> {
        let (goal, foreign): (_, &[_]) = match self.name() {
            ModelName::Logistic => {
                (Goal::Classify, &[("--task regress", columns.task == Some(Task::Regress))])
            }
            ModelName::OneClass => (
                Goal::Describe,
                &[
                    ("--task", columns.task.is_some()),
                    ("--labels", columns.labels.is_some()),
                    ("--class-weight", columns.class_weight.is_some()),
                    ("--group", columns.group.is_some()),
                    self.tuning.given()[0],
                    self.tuning.given()[1],
                ],
            ),
            _ if self.is_automatic() => (Goal::Choose, &[]),
            _ => (Goal::Predict, &[]),
        };
        refuse(foreign, self.subject()).map(|()| goal)
    }

    /// Refuses the flags that mean nothing for the task that the data turned out to have.
    pub fn check_task(&self, task: Task, reason: &str) -> Result<()> {
        let (name, foreign) = match task {
            Task::Classify => (
                "classification",
                [
                    ("--epsilon", self.epsilon.is_some()),
                    ("-C with --nu", self.c.is_some() && self.nu.is_some()),
                ],
            ),
            Task::Regress => (
                "regression",
                [("--probabilities", self.probabilities), ("--break-ties", self.break_ties)],
            ),
        };
        let subject = format!("{name} ({reason})");
        refuse(&foreign, &subject)?;
        self.tuning.check_task(task, &subject)
    }

    fn subject(&self) -> String {
        match self.is_automatic() {
            true => "the automatic model".into(),
            false => format!("--model {}", spelling(&self.name())),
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
