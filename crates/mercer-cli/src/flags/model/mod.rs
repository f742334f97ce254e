//! The model and its parameters.

mod estimator;
mod plan;

use std::num::NonZero;

use clap::{Args, ValueEnum};

pub use self::plan::{Goal, Plan};
use super::{KernelFlags, TuningFlags, not_negative, positive, share, spelling};

#[derive(Debug, Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// The kind of model [default: automatic, or ridge if a flag of ridge or its kernel is given]
    #[arg(long)]
    model: Option<ModelName>,

    /// Ridge: the strength of the penalty [default: tuned]
    #[arg(long, value_parser = not_negative)]
    alpha: Option<f64>,

    /// Ridge, logistic: approximate with at most this many rows as centers, for long data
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

    /// k-NN: how many neighbors vote [default: tuned]
    #[arg(long, value_name = "K")]
    neighbors: Option<NonZero<usize>>,

    /// k-NN: the distance [default: euclidean]
    #[arg(long)]
    metric: Option<MetricName>,

    /// k-NN: how much each neighbor's vote counts [default: uniform]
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
    /// Exact k-nearest neighbors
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

    fn subject(&self) -> String {
        match self.is_automatic() {
            true => "the automatic model".into(),
            false => format!("--model {}", spelling(&self.name())),
        }
    }
}
