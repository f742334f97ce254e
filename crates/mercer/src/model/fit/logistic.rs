//! Fits kernel logistic regression.

use super::classes::{check_classes, require_classes};
use super::sharded::{ShardedFit, Source, Stream, TargetSummary};
use super::training::Training;
use crate::context::Context;
use crate::data::{Array, Dataset, Target};
use crate::error::{Error, Result, ensure};
use crate::model::fitted::{Expansion, INFINITE_C, Method, Model, Terms, outputs_for};
use crate::model::params::{Logistic, LogisticObjective};
use crate::solver::logistic::{self, Problem, Solution};
use crate::solver::nystroem;

/// The score of a class that has no weight. It makes that class's probability 0.
const IMPOSSIBLE: f64 = -1e30;

pub(super) const NO_LABELS: &str = "logistic regression needs class labels";

impl Logistic {
    /// Fits a model to the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        self.fit_from(None, data, context)
    }

    /// Fits a model, with a warm start from one that has the same data and kernel but another C.
    pub(super) fn fit_from(
        &self,
        last: Option<&Model>,
        data: &Dataset,
        context: &Context,
    ) -> Result<Model> {
        let LogisticObjective { c, intercept, centers } = self.objective;
        if centers.is_some() {
            return self.fit_shards(Source::Memory(data), context);
        }
        let labels = data
            .target
            .as_ref()
            .and_then(Target::labels)
            .ok_or_else(|| Error::Invalid(NO_LABELS.into()))?;
        let classes = require_classes(labels)?;
        self.validate()?;
        let training = Training::new(&self.kernel, data, context)?;
        ensure!(
            !training.formula.is_indefinite(),
            "logistic regression needs a Mercer kernel, which {} is not",
            self.kernel
        );
        let primal = self.is_primal(training.formula.linear().is_some())?;
        let training = training.shifted(primal && intercept);

        let labels: Vec<usize> =
            training.numbers.iter().map(|&row| labels.indices()[row]).collect();
        let present = PresentClasses::new(classes, labels.iter().copied())?;
        let problem = Problem {
            formula: &training.formula,
            rows: training.rows.clone(),
            range: training.range,
            labels: labels.iter().map(|&label| present.number(label)).collect(),
            classes: present.list.len(),
            weights: (0..training.len()).map(|row| training.weight(row)).collect(),
            c: if c.is_finite() { c } else { unpenalized(&training) },
            intercept,
            primal,
            tolerance: self.options.tolerance,
            max_iterations: self.options.max_iterations,
            seed: self.options.seed,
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
        Ok(Model::of_expansion(self.method(), expansion, data, report))
    }

    /// Fits a model with [`centers`](Self::centers) to rows that need not fit in memory. It gives
    /// the same model as [`fit`](Self::fit), and reads the rows a hundred times or more.
    pub fn fit_stream(&self, rows: &dyn Stream, context: &Context) -> Result<Model> {
        self.fit_shards(Source::Stream(rows), context)
    }

    pub(super) fn fit_shards(&self, source: Source, context: &Context) -> Result<Model> {
        self.validate()?;
        self.check_with_centers()?;
        let LogisticObjective { c, intercept, centers } = self.objective;
        let sharded =
            ShardedFit::open(source, &self.kernel, (centers, intercept), self.options, context)?;
        let TargetSummary::Labels(classes, totals) = &sharded.summary.targets else {
            return Err(Error::Invalid(NO_LABELS.into()));
        };
        let classes = check_classes(classes.count(), sharded.summary.rows)?;
        let present =
            PresentClasses::new(classes, (0..classes).filter(|&class| totals[class] > 0.0))?;
        let encoding = sharded.summary.encoding(Vec::new(), |class| totals[class] > 0.0);
        let loss = (c * encoding.mean_weight, outputs_for(present.list.len()));
        let mut found = sharded.solve(encoding, |engine, problem, shards, budget| {
            nystroem::logistic(engine, problem, shards, loss, budget)
        })?;
        let Terms { coefficients, intercepts, .. } = &mut found.terms;
        (*coefficients, *intercepts) = present.outputs(coefficients, intercepts);
        sharded.model(found, self.method(), &vec![1.0; outputs_for(classes)])
    }

    fn method(&self) -> Method {
        let c = self.objective.c.min(INFINITE_C);
        Method::Logistic(LogisticObjective { c, ..self.objective.clone() })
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
struct PresentClasses {
    classes: usize,
    list: Vec<usize>,
}

impl PresentClasses {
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
        let sources = Vec::from_iter((0..outputs_for(self.classes)).map(source));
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

/// The solution behind a model in which every class had weight, as a warm start.
fn start(expansion: &Expansion) -> Solution {
    let transposed = |w: &Array| Array::from_fn(w.columns(), w.rows(), |j, output| w[output][j]);
    Solution {
        coefficients: expansion
            .primal()
            .map_or_else(|| expansion.coefficients().clone(), transposed),
        intercepts: expansion.intercepts().to_vec(),
    }
}
