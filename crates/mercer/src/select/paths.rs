//! Held-out predictions along the path of a model's main parameter: α, C or k.

use super::folds::Split;
use super::labeled::LabeledRows;
use super::parallel::{max_concurrency, run_in_parallel};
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

/// The rows, splits, score and resources of one cross-validation.
#[derive(Clone, Copy)]
pub(super) struct Validation<'a> {
    pub labeled: &'a LabeledRows<'a>,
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
        let bytes = 16.0 * rows as f64 * (self.labeled.outputs() + 1) as f64 * values.len() as f64;
        let budget = self.budget.spend(bytes, "storing the held-out predictions")?;
        let within = Self { budget, ..self };
        if candidates.first().and_then(ridge::parameters).is_some() {
            return ridge::predict(within, candidates, values, bytes, take);
        }
        for (index, candidate) in candidates.iter().enumerate() {
            take(index, unless_overflowing(within.path(candidate, values))?)?;
        }
        Ok(())
    }

    /// Calls `predict` with each split's training rows and queries, and stacks the results.
    pub fn refit(
        self,
        predict: impl Fn(&LabeledRows, &Matrix, &Context) -> Result<Vec<Array>> + Sync,
    ) -> Result<Vec<Array>> {
        let (n, copy) = (self.labeled.len() as f64, self.labeled.data.rows.bytes() as f64);
        let concurrency = max_concurrency(self.budget, 256e6 + 4.0 * copy + 8.0 * n * n.min(16e3));
        let budget = self.budget.spend(concurrency as f64 * copy, "copying the rows of a fold")?;
        let parts = run_in_parallel(
            self.context,
            budget,
            (self.splits.len(), concurrency),
            |index, context| {
                let (train, queries) = self.labeled.split(&self.splits[index])?;
                predict(&train, &queries, context)
            },
        )?;
        (0..parts[0].len()).map(|at| Array::stacked(parts.iter().map(|part| &part[at]))).collect()
    }

    fn path(self, estimator: &Estimator, values: &[f64]) -> Result<Vec<Array>> {
        if let Some((labeled, bytes)) = self.kernel_matrix(estimator, values.len())? {
            let within = Validation { labeled: &labeled, budget: self.budget.hold(bytes), ..self };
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

    /// The data with its rows replaced by their kernel matrix, and the bytes that takes, if reading
    /// a value is quicker than computing it. Every fold and every C then shares one evaluation.
    fn kernel_matrix(
        self,
        estimator: &Estimator,
        fits: usize,
    ) -> Result<Option<(LabeledRows<'static>, f64)>> {
        let (data, n) = (&self.labeled.data, self.labeled.len());
        let shareable = match estimator {
            Estimator::Svm(_) | Estimator::Logistic(_) => estimator.centers().is_none(),
            Estimator::Ridge(_) | Estimator::Neighbors(_) => false,
        };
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
            || self.labeled.precomputed
            || formula.is_indefinite()
            || formula.check_rows(&data.rows)? != Precision::Single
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
            times: None,
            preparation: None,
        };
        Ok(Some((
            LabeledRows { data, precomputed: true, input_rows: self.labeled.input_rows.clone() },
            bytes,
        )))
    }
}

/// A candidate that overflows gets no score, and the search continues.
pub(super) fn unless_overflowing(path: Result<Vec<Array>>) -> Result<Path> {
    match path {
        Err(Error::Numerical(_)) => Ok(None),
        other => other.map(Some),
    }
}
