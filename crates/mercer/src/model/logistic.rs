//! Kernel logistic regression.

use super::expansion::{Expansion, Terms};
use super::fitted::{Body, Model, check_classes, require_classes};
use super::method::{INFINITE_C, Method, one_each};
use super::sharded::{Sharded, Source, Stream, Targets, require_centers};
use super::training::Training;
use crate::context::Context;
use crate::data::{Array, Dataset, Target};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::solver::logistic::{self, Problem, Solution};
use crate::solver::{check_stopping, nystroem};

/// The score of a class that has no weight, whose probability it makes 0.
const IMPOSSIBLE: f64 = -1e30;

const NO_LABELS: &str = "logistic regression needs class labels";
const FINITE_C: &str = "C must be finite, except with the linear kernel's primal solver";

/// Minimizes C·Σ sᵢ·crossentropy + ½‖f‖², exactly, for row weights s.
///
/// Two classes share one score, the log-odds of the second. More have a score each, and their
/// probabilities are the softmax of those. With the linear kernel the model is one weight vector
/// for each score, and keeps no rows.
///
/// ```
/// use mercer::{Context, Dataset, Kernel, Labels, Logistic, Matrix};
///
/// let rows = Matrix::dense(vec![-2.0, -1.0, 1.0, 2.0], 4, 1)?;
/// let data = Dataset::new(rows, Labels::from_texts(&["no", "no", "yes", "yes"]))?;
///
/// let context = Context::new();
/// let model = Logistic::new(Kernel::rbf(0.5)).c(10.0).fit(&data, &context)?;
/// let p = model.probabilities(&Matrix::dense(vec![0.0, 1.5], 2, 1)?, &context)?;
/// assert!((p[0][1] - 0.5).abs() < 1e-9 && p[1][1] > 0.8);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Logistic {
    pub(super) kernel: Kernel,
    pub(super) c: f64,
    intercept: bool,
    pub(super) centers: Option<usize>,
    solver: LogisticSolver,
    pub(super) tolerance: Option<f64>,
    max_iterations: Option<usize>,
    seed: u64,
}

/// What logistic regression solves for. Both are exact, to the tolerance, and use Newton's method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogisticSolver {
    /// The weights if the kernel is linear, and otherwise the coefficients.
    #[default]
    Auto,
    /// A coefficient for each row, for any Mercer kernel.
    NewtonCg,
    /// A weight for each feature, for the linear kernel.
    Primal,
}

impl Logistic {
    /// Logistic regression with this kernel, C = 1 and an intercept.
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            c: 1.0,
            intercept: true,
            centers: None,
            solver: LogisticSolver::Auto,
            tolerance: None,
            max_iterations: None,
            seed: 0,
        }
    }

    /// The weight of the loss against the penalty. With the primal solver it may be infinite, for
    /// plain maximum likelihood.
    pub fn c(self, c: f64) -> Self {
        Self { c, ..self }
    }

    /// Whether each score has a constant term, which is not penalized.
    pub fn intercept(self, intercept: bool) -> Self {
        Self { intercept, ..self }
    }

    /// The method.
    pub fn solver(self, solver: LogisticSolver) -> Self {
        Self { solver, ..self }
    }

    /// Restricts f to at most this many of the rows (Nyström's method), so that time grows in
    /// proportion to n. The objective is the same, and is minimized exactly over that smaller set.
    /// It takes about 24m² bytes for m centers.
    pub fn centers(self, centers: usize) -> Self {
        Self { centers: Some(centers), ..self }
    }

    /// The size that the gradient must fall to, in the inverse Hessian's metric and relative to the
    /// root of the objective. Without it that is 1e-4, which leaves the objective within a relative
    /// 1e-8 of its minimum, and fits of up to 1,024 rows go on toward machine precision.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// The most Newton steps: 200 unless set.
    pub fn max_iterations(self, iterations: usize) -> Self {
        Self { max_iterations: Some(iterations), ..self }
    }

    /// Seeds the choice of centers, and the preconditioner, which moves the result only within the
    /// tolerance.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Fits a model to the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        self.fit_from(None, data, context)
    }

    /// The same, starting from a model of this data and kernel at another C.
    pub(super) fn fit_from(
        &self,
        last: Option<&Model>,
        data: &Dataset,
        context: &Context,
    ) -> Result<Model> {
        if self.centers.is_some() {
            return self.fit_shards(Source::Memory(data), context);
        }
        let labels = data
            .target
            .as_ref()
            .and_then(Target::labels)
            .ok_or_else(|| Error::Invalid(NO_LABELS.into()))?;
        let classes = require_classes(labels)?;
        self.check()?;
        let training = Training::new(&self.kernel, data, context)?;
        ensure!(
            !training.formula.is_indefinite(),
            "logistic regression needs a Mercer kernel, which {} is not",
            self.kernel
        );
        let linear = training.formula.linear().is_some();
        ensure!(
            linear || self.solver != LogisticSolver::Primal,
            "the primal solver needs the linear kernel"
        );

        let primal = linear && self.solver != LogisticSolver::NewtonCg;
        ensure!(primal || self.c.is_finite(), "{FINITE_C}");
        let training = training.shifted(primal && self.intercept);

        let labels: Vec<usize> =
            training.numbers.iter().map(|&row| labels.indices()[row]).collect();
        let present = Present::new(classes, labels.iter().copied())?;
        let problem = Problem {
            formula: &training.formula,
            rows: training.rows.clone(),
            range: training.range,
            labels: labels.iter().map(|&label| present.number(label)).collect(),
            classes: present.list.len(),
            weights: (0..training.len()).map(|row| training.weight(row)).collect(),
            c: if self.c.is_finite() { self.c } else { unpenalized(&training) },
            intercept: self.intercept,
            primal,
            tolerance: self.tolerance,
            max_iterations: self.max_iterations,
            seed: self.seed,
            start: last
                .filter(|_| present.list.len() == classes && !training.is_shifted())
                .and_then(Model::expansion)
                .map(start),
        };
        let (solution, report) = logistic::solve(&training.engine, &problem, training.budget)?;

        let (found, intercepts) = present.outputs(&solution.coefficients, &solution.intercepts);
        let outputs = intercepts.len();
        let terms = if problem.primal {
            let weights =
                Array::from_fn(outputs, found.rows(), |output, feature| found[feature][output]);
            Terms {
                primal: Some(weights),
                ..Terms::new(Vec::new(), Array::zeros(0, outputs), intercepts)
            }
        } else {
            Terms::new((0..found.rows()).collect(), found, intercepts)
        };
        let expansion = training.expansion(terms, &vec![1.0; outputs])?;
        Ok(Model::new(Body::Expansion(self.method(), expansion), data, report))
    }

    /// Fits a model with [`centers`](Self::centers) to rows that need not fit in memory. It is the
    /// model that [`fit`](Self::fit) would give, and takes a hundred passes or more.
    pub fn fit_stream(&self, rows: &dyn Stream, context: &Context) -> Result<Model> {
        self.fit_shards(Source::Stream(rows), context)
    }

    pub(super) fn fit_shards(&self, source: Source, context: &Context) -> Result<Model> {
        self.check()?;
        ensure!(self.solver != LogisticSolver::Primal, "the primal solver takes no centers");
        let Self { intercept, tolerance, max_iterations, seed, .. } = *self;
        let centers = require_centers(self.centers)?;
        let settings = nystroem::Settings { centers, intercept, tolerance, max_iterations, seed };
        let sharded = Sharded::open(source, &self.kernel, settings, context)?;
        let Targets::Labels(classes, totals) = &sharded.survey.targets else {
            return Err(Error::Invalid(NO_LABELS.into()));
        };
        let classes = check_classes(classes.count(), sharded.survey.rows)?;
        let present = Present::new(classes, (0..classes).filter(|&class| totals[class] > 0.0))?;
        let coding = sharded.survey.coding(Vec::new(), |class| totals[class] > 0.0);
        let loss = (self.c * coding.mean_weight, one_each(present.list.len()));
        let mut found = sharded.solve(coding, |engine, problem, shards, budget| {
            nystroem::logistic(engine, problem, shards, loss, budget)
        })?;
        let Terms { coefficients, intercepts, .. } = &mut found.terms;
        (*coefficients, *intercepts) = present.outputs(coefficients, intercepts);
        sharded.model(found, self.method(), &vec![1.0; one_each(classes)])
    }

    fn check(&self) -> Result<()> {
        ensure!(self.c > 0.0, "C must be positive, not {}", self.c);
        ensure!(self.centers.is_none() || self.c.is_finite(), "{FINITE_C}");
        check_stopping(self.tolerance, self.max_iterations)
    }

    fn method(&self) -> Method {
        let c = self.c.min(INFINITE_C);
        Method::Logistic { c, intercept: self.intercept, centers: self.centers }
    }
}

/// A C at which the loss curves about 10¹² times as much as the penalty along every feature that
/// varies. What is left of the penalty only keeps the weights finite where the classes separate.
fn unpenalized(training: &Training) -> f64 {
    let (rows, features) = (&training.rows, training.rows.features());
    let mut squares = vec![0.0; features];
    for row in 1..rows.len() {
        rows.row(row).merge(rows.row(0), |j, x, first| {
            squares[j] += training.weight(row) * (x - first).powi(2);
        });
    }
    let factors = training.formula.linear_factors(features).unwrap_or_default();
    let squares = squares.iter().zip(factors).map(|(square, factor)| square * factor * factor);
    1e12 / squares.filter(|&square| square > 1e-100).reduce(f64::min).unwrap_or(1.0)
}

/// The classes that have weight, which are all that a solver knows of.
struct Present {
    classes: usize,
    list: Vec<usize>,
}

impl Present {
    fn new(classes: usize, labels: impl Iterator<Item = usize>) -> Result<Self> {
        let list = Vec::from_iter(std::collections::BTreeSet::from_iter(labels));
        ensure!(
            list.len() >= 2,
            "a classifier needs at least two classes, but only one class has any weight"
        );
        Ok(Self { classes, list })
    }

    fn number(&self, label: usize) -> usize {
        self.list.partition_point(|&class| class < label)
    }

    /// The coefficients and intercepts of the model's outputs, from those of the solved functions.
    fn outputs(&self, coefficients: &Array, intercepts: &[f64]) -> (Array, Vec<f64>) {
        // Which solved function each output is, and what share of it.
        let source = |output: usize| match (self.classes, self.list.len()) {
            (2, _) => Some((0, 1.0)),
            (_, 2) => self.list.binary_search(&output).ok().map(|at| (0, at as f64 - 0.5)),
            _ => self.list.binary_search(&output).ok().map(|at| (at, 1.0)),
        };
        let sources = Vec::from_iter((0..one_each(self.classes)).map(source));
        let entry = |row: usize, output: usize| {
            sources[output].map_or(0.0, |(at, share)| share * coefficients[row][at])
        };
        let intercept = |source: &Option<(usize, f64)>| {
            source.map_or(IMPOSSIBLE, |(at, share)| share * intercepts[at])
        };
        (
            Array::from_fn(coefficients.rows(), sources.len(), entry),
            sources.iter().map(intercept).collect(),
        )
    }
}

/// What the solver found for a model in which every class had weight.
fn start(expansion: &Expansion) -> Solution {
    let transposed = |w: &Array| Array::from_fn(w.columns(), w.rows(), |j, output| w[output][j]);
    Solution {
        coefficients: expansion
            .primal()
            .map_or_else(|| expansion.coefficients().clone(), transposed),
        intercepts: expansion.intercepts().to_vec(),
    }
}
