//! Held-out predictions along the path of a model's main parameter: α, C or k.

use super::cases::Cases;
use super::folds::Split;
use super::lanes::{in_lanes, lanes_for};
use super::{Score, ridge};
use crate::context::Context;
use crate::data::{Array, Dataset, Matrix, Precision};
use crate::engine::{Algebra, Backend, Budget, Engine, Rows};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::model::{Estimator, Model};

/// For each value on the path, the [outputs](Score::outputs) at the held-out rows of each split in
/// turn. There are none if the kernel or the model overflows.
pub(super) type Path = Option<Vec<Array>>;

/// What is to be predicted, and within what.
#[derive(Clone, Copy)]
pub(super) struct Validation<'a> {
    pub cases: &'a Cases<'a>,
    pub splits: &'a [Split],
    pub score: Score,
    pub context: &'a Context,
    pub budget: Budget,
}

impl Validation<'_> {
    /// Gives `take` the path of each candidate in turn. They are all of one kind.
    pub fn predict(
        self,
        candidates: &[Estimator],
        values: &[f64],
        mut take: impl FnMut(usize, Path) -> Result<()>,
    ) -> Result<()> {
        let rows: usize = self.splits.iter().map(|split| split.test.len()).sum();
        let bytes = 16.0 * rows as f64 * (self.cases.outputs() + 1) as f64 * values.len() as f64;
        let budget = self.budget.spend(bytes, "holding the held-out predictions")?;
        let within = Self { budget, ..self };
        if let Some(Estimator::Ridge(_)) = candidates.first() {
            return ridge::predict(within, candidates, values, bytes, take);
        }
        for (index, candidate) in candidates.iter().enumerate() {
            take(index, unless_overflowing(within.path(candidate, values))?)?;
        }
        Ok(())
    }

    /// Joins what `predict` gives for each split's training cases and queries.
    pub fn refit(
        self,
        predict: impl Fn(&Cases, &Matrix, &Context) -> Result<Vec<Array>> + Sync,
    ) -> Result<Vec<Array>> {
        let (n, copy) = (self.cases.len() as f64, self.cases.data.rows.bytes() as f64);
        let lanes = lanes_for(self.budget, 256e6 + 4.0 * copy + 8.0 * n * n.min(16e3));
        let budget = self.budget.spend(lanes as f64 * copy, "copying the rows of a fold")?;
        let parts =
            in_lanes(self.context, budget, (self.splits.len(), lanes), |index, context| {
                let (train, queries) = self.cases.split(&self.splits[index])?;
                predict(&train, &queries, context)
            })?;
        (0..parts[0].len()).map(|at| Array::stacked(parts.iter().map(|part| &part[at]))).collect()
    }

    fn path(self, estimator: &Estimator, values: &[f64]) -> Result<Vec<Array>> {
        if let Some((cases, bytes)) = self.kernel_matrix(estimator, values.len())? {
            let within = Validation { cases: &cases, budget: self.budget.hold(bytes), ..self };
            return within.path(&estimator.clone().with_kernel(Kernel::precomputed()), values);
        }
        self.refit(|train, queries, context| {
            if let Estimator::Neighbors(neighbors) = estimator {
                let counts: Vec<usize> = values.iter().map(|&count| count as usize).collect();
                let mut means = neighbors.averages(&train.data, queries, &counts, context)?;
                if self.score == Score::LogLoss {
                    let shares = means.iter_mut().flat_map(Array::values_mut);
                    shares.for_each(|share| *share = share.ln());
                }
                return Ok(means);
            }
            let mut last: Option<Model> = None;
            let next = |&c: &f64| {
                let model = estimator.fit_next(c, last.as_ref(), &train.data, context)?;
                self.score.outputs(last.insert(model), queries, context)
            };
            values.iter().map(next).collect()
        })
    }

    /// The cases with their kernel matrix for rows, and its size, where reading a value is quicker
    /// than computing it. Every fold and every C then shares the one evaluation.
    fn kernel_matrix(
        self,
        estimator: &Estimator,
        fits: usize,
    ) -> Result<Option<(Cases<'static>, f64)>> {
        let (data, n) = (&self.cases.data, self.cases.len());
        let shareable = matches!(estimator, Estimator::Svm(_) | Estimator::Logistic(_))
            && estimator.centers().is_none();
        let Some(kernel) = estimator.kernel().filter(|_| shareable) else { return Ok(None) };
        let formula = kernel.formula(data.rows.columns())?;
        let (engine, rows) = (Backend::new(self.context), Rows::all(&data.rows));
        let bytes = 4.0 * (n as f64).powi(2);
        // A fit copies and checks its part of the matrix, at about this many operations a value.
        const HANDLING: f64 = 150.0;
        let pays = engine.cost::<f32>(&formula, &rows).entry > HANDLING
            && fits * self.splits.len() > 2
            && formula.linear().is_none();
        if !pays
            || self.cases.square
            || formula.is_indefinite()
            || formula.admit(&data.rows)? != Precision::Single
            || 5.0 * bytes > self.budget.left()
        {
            return Ok(None);
        }
        let k = engine.operator::<f32>(&formula, rows.clone())?;
        let matrix = engine.stage("computing the kernel matrix", || engine.block(&k, &rows))?;
        let data = Dataset {
            rows: Matrix::dense(engine.read(&matrix, <[f32]>::to_vec)?, n, n)?,
            target: data.target.clone(),
            weights: data.weights.clone(),
            groups: None,
            preparation: None,
        };
        Ok(Some((Cases { data, square: true, numbers: self.cases.numbers.clone() }, bytes)))
    }
}

/// A candidate that overflows loses, and the search goes on.
pub(super) fn unless_overflowing(path: Result<Vec<Array>>) -> Result<Path> {
    match path {
        Err(Error::Numerical(_)) => Ok(None),
        other => other.map(Some),
    }
}
