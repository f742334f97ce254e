//! The model and its parameters.

use std::num::NonZero;

use clap::{Args, ValueEnum};
use mercer::{Context, Dataset, Metric, Model, Neighbors, Ridge, RidgeSolver, Weighting};

use super::kernel::KernelFlags;
use super::{not_negative, positive, spelling};
use crate::failure::{Result, refuse};

#[derive(Debug, Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// The kind of model
    #[arg(long, default_value = "ridge")]
    model: ModelName,

    /// Ridge: the strength of the penalty [default: 1]
    #[arg(long, value_parser = not_negative)]
    alpha: Option<f64>,

    /// Ridge: fit no constant term
    #[arg(long)]
    no_intercept: bool,

    /// Ridge: how to solve; all are exact [default: auto]
    #[arg(long)]
    solver: Option<SolverName>,

    /// Ridge: the relative residual to reach
    #[arg(long, value_parser = positive)]
    tol: Option<f64>,

    /// Ridge: the most steps that conjugate gradients may take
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
    /// Exact k-nearest neighbours
    Knn,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum SolverName {
    Auto,
    Cholesky,
    Primal,
    Cg,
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

/// A model's parameters, ready to fit.
pub enum Estimator {
    Ridge(Ridge),
    Neighbors(Neighbors),
}

impl Estimator {
    pub fn fit(&self, dataset: &Dataset<'_>, context: &Context) -> mercer::Result<Model> {
        match self {
            Self::Ridge(ridge) => ridge.fit(dataset, context),
            Self::Neighbors(neighbors) => neighbors.fit(dataset, context),
        }
    }
}

impl ModelFlags {
    pub fn estimator(&self) -> Result<Estimator> {
        use ModelName::{Knn, Ridge};
        let flags: [(_, _, &[ModelName]); _] = [
            ("--alpha", self.alpha.is_some(), &[Ridge]),
            ("--no-intercept", self.no_intercept, &[Ridge]),
            ("--solver", self.solver.is_some(), &[Ridge]),
            ("--tol", self.tol.is_some(), &[Ridge]),
            ("--max-iter", self.max_iter.is_some(), &[Ridge]),
            ("--neighbors", self.neighbors.is_some(), &[Knn]),
            ("--metric", self.metric.is_some(), &[Knn]),
            ("--weighting", self.weighting.is_some(), &[Knn]),
        ];
        let foreign =
            flags.map(|(flag, given, models)| (flag, given && !models.contains(&self.model)));
        refuse(&foreign, format_args!("--model {}", spelling(&self.model)))?;
        match self.model {
            Ridge => self.ridge().map(Estimator::Ridge),
            Knn => self.neighbors().map(Estimator::Neighbors),
        }
    }

    fn ridge(&self) -> Result<Ridge> {
        let solver = match self.solver.unwrap_or(SolverName::Auto) {
            SolverName::Auto => RidgeSolver::Auto,
            SolverName::Cholesky => RidgeSolver::Cholesky,
            SolverName::Primal => RidgeSolver::Primal,
            SolverName::Cg => RidgeSolver::ConjugateGradient,
        };
        let mut ridge = Ridge::new(self.kernel.kernel()?)
            .alpha(self.alpha.unwrap_or(1.0))
            .intercept(!self.no_intercept)
            .solver(solver)
            .seed(self.seed);
        if let Some(tolerance) = self.tol {
            ridge = ridge.tolerance(tolerance);
        }
        if let Some(steps) = self.max_iter {
            ridge = ridge.max_iterations(steps.get());
        }
        Ok(ridge)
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
