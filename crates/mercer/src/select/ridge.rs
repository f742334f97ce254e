//! Ridge's held-out predictions for every α: in closed form, or by a fit to each split, whichever
//! takes fewer operations.

use super::labeled::LabeledRows;
use super::parallel::{max_concurrency, run_in_parallel};
use super::paths::{Path, Validation, unless_overflowing};
use crate::context::Context;
use crate::data::{Array, Dataset};
use crate::engine::{Backend, Engine, Rows};
use crate::error::{Error, Result};
use crate::kernel::{FeatureMap, Formula};
use crate::model::{Estimator, Ridge};
use crate::solver::leave_out::{self, Factorization};
use crate::solver::refits;
use crate::solver::ridge::Limits;

/// Multiply-adds that take too little time to be worth saving.
const NEGLIGIBLE: f64 = 2e10;
/// The passes over its matrix that an iterative fit typically takes, preconditioner included.
const TYPICAL_PASSES: f64 = 60.0;
/// More splits than this are never refitted for want of memory: it would take days.
const MAX_REFITS: usize = 100;

/// The estimator's parameters if it is ridge, whose held-out predictions have a closed form.
pub(super) fn parameters(estimator: &Estimator) -> Option<&Ridge> {
    match estimator {
        Estimator::Ridge(ridge) => Some(ridge),
        Estimator::Logistic(_) | Estimator::Svm(_) | Estimator::Neighbors(_) => None,
    }
}

/// As [`Validation::predict`], where each candidate's path takes `path_bytes`.
pub(super) fn predict(
    validation: Validation,
    candidates: &[Estimator],
    alphas: &[f64],
    path_bytes: f64,
    mut take: impl FnMut(usize, Path) -> Result<()>,
) -> Result<()> {
    let Validation { context, budget, .. } = validation;
    let ridges: Vec<Ridge> = candidates.iter().filter_map(parameters).cloned().collect();
    let Some(method) = factorization(validation, &ridges[0], alphas.len())? else {
        return ridges.iter().enumerate().try_for_each(|(index, ridge)| {
            take(index, unless_overflowing(refitted(validation, ridge, alphas))?)
        });
    };
    let concurrency = max_concurrency(budget, bytes(validation, &ridges[0], method)? + path_bytes);
    for (first, some) in (0..).step_by(concurrency).zip(ridges.chunks(concurrency)) {
        let solve = |ridge: &Ridge, context: &Context| {
            with_problem(validation, ridge, |problem| {
                leave_out::predict(&Backend::new(context), problem, method, alphas)
            })
        };
        let paths =
            run_in_parallel(context, budget, (some.len(), concurrency), |index, context| {
                unless_overflowing(solve(&some[index], context))
            })?;
        (first..).zip(paths).try_for_each(|(index, path)| take(index, path))?;
    }
    Ok(())
}

/// The number of explicit features or centers that represent the kernel, if it is well below the
/// number of rows.
pub(super) fn rank(ridge: &Ridge, labeled: &LabeledRows) -> Result<Option<usize>> {
    let formula = formula(ridge, labeled)?;
    let features = FeatureMap::size_of(&formula, labeled.data.rows.columns());
    let few = (2.0 * features < labeled.len() as f64).then_some(features as usize);
    let centers = ridge.objective.centers.filter(|&count| count < labeled.len());
    Ok(few.into_iter().chain(centers).min().filter(|_| !formula.is_indefinite()))
}

fn formula(ridge: &Ridge, labeled: &LabeledRows) -> Result<Formula> {
    let Dataset { rows, weights, .. } = &labeled.data;
    ridge.kernel.resolve(rows, weights.as_deref())?.formula(rows.columns())
}

fn with_problem<R>(
    validation: Validation,
    ridge: &Ridge,
    solve: impl FnOnce(&leave_out::Problem) -> Result<R>,
) -> Result<R> {
    let (labeled, formula) = (validation.labeled, formula(ridge, validation.labeled)?);
    formula.check_training_rows(&labeled.data.rows)?;
    solve(&leave_out::Problem {
        formula: &formula,
        rows: Rows::all(&labeled.data.rows),
        targets: &labeled.ridge_targets(),
        weights: labeled.data.weights.as_deref(),
        intercept: ridge.objective.intercept,
        tests: &tests(validation),
        seed: ridge.options.seed,
    })
}

fn tests<'a>(validation: Validation<'a>) -> Vec<&'a [usize]> {
    validation.splits.iter().map(|split| &split.test[..]).collect()
}

fn bytes(validation: Validation, ridge: &Ridge, method: Factorization) -> Result<f64> {
    let labeled = validation.labeled;
    let (engine, rows) = (Backend::new(validation.context), Rows::all(&labeled.data.rows));
    let operator = engine.cost::<f64>(&formula(ridge, labeled)?, &rows).bytes as f64;
    Ok(operator + method.bytes(labeled.len(), labeled.outputs(), &tests(validation)))
}

/// The closed form to use, unless refitting is better.
fn factorization(
    validation: Validation,
    ridge: &Ridge,
    alphas: usize,
) -> Result<Option<Factorization>> {
    let Validation { labeled, splits, budget, .. } = validation;
    if splits.iter().any(|split| split.explicit_train.is_some()) {
        return Ok(None);
    }
    let (rank, formula) = (rank(ridge, labeled)?, formula(ridge, labeled)?);
    let methods = match rank {
        Some(rank) => vec![Factorization::Thin(rank)],
        None if formula.is_indefinite() => vec![Factorization::Eigen],
        None => vec![Factorization::Eigen, Factorization::Cholesky],
    };
    let tests = tests(validation);
    let cost = |method: Factorization| method.cost(labeled.len(), alphas, &tests);
    let (mut best, mut least) = (None, f64::INFINITY);
    for method in methods {
        let bytes = bytes(validation, ridge, method)?;
        least = least.min(bytes);
        if bytes <= budget.left() && best.is_none_or(|best| cost(method) < cost(best)) {
            best = Some(method);
        }
    }
    if best.is_none() && splits.len() > MAX_REFITS {
        let n = labeled.len();
        let task = format!("leave-one-out on {n} rows (a few folds, or centers, need far less)");
        let limit = validation.context.memory_bytes();
        let needed = ((limit as f64 - budget.left() + least) * 16.0 / 15.0) as u64;
        return Err(Error::Memory { task, needed, limit });
    }

    let rows = Rows::all(&labeled.data.rows);
    let entry = Backend::new(validation.context).cost::<f32>(&formula, &rows);
    let entry = if entry.cacheable_bytes > 0 { entry.cached_entry } else { entry.entry };
    let refit = |test: &&[usize]| {
        let n = (labeled.len() - test.len()) as f64;
        let (width, alphas) = (rank.map_or(n, |rank| rank as f64), alphas as f64);
        let pass = n * width * (entry / 4.0 + alphas * labeled.outputs() as f64);
        (TYPICAL_PASSES * pass).min(n * width * width * alphas / 6.0) + width.powi(2) * 500.0
    };
    let refits = tests.iter().map(refit).sum::<f64>().max(NEGLIGIBLE);
    Ok(best.filter(|&method| cost(method) <= refits))
}

/// Predicts by iterating on all folds together where possible, and otherwise by fitting each fold.
fn refitted(validation: Validation, ridge: &Ridge, alphas: &[f64]) -> Result<Vec<Array>> {
    let Validation { labeled, splits, context, budget, .. } = validation;
    // A score has no use for the machine precision that a small fit would go on to.
    let size = (labeled.len(), labeled.data.rows.precision());
    let tolerance = Limits::new(size, ridge.options.tolerance, None, 0).tolerance;
    let mut found = vec![None; alphas.len()];
    let alike = splits.len() > 2 && splits.iter().all(|split| split.explicit_train.is_none());
    if alike && rank(ridge, labeled)?.is_none() {
        found = with_problem(validation, ridge, |problem| {
            let engine = Backend::new(context);
            let fits = 2.0 * refits::min_bytes(&engine, problem, alphas.len()) <= budget.left();
            match fits && !problem.formula.is_indefinite() {
                true => refits::predict(&engine, problem, alphas, tolerance, budget),
                false => Ok(found),
            }
        })?;
    }
    let missing = alphas.iter().zip(&found).filter(|(_, found)| found.is_none());
    let missing: Vec<f64> = missing.map(|(&alpha, _)| alpha).collect();
    let mut rest = match missing.is_empty() {
        true => Vec::new().into_iter(),
        false => one_by_one(validation, &ridge.clone().tolerance(tolerance), &missing)?.into_iter(),
    };
    Ok(found.into_iter().filter_map(|found| found.or_else(|| rest.next())).collect())
}

/// Fits each split once, with a copy of the targets for each α, so that all values of α share the
/// passes over the kernel and the preconditioner.
fn one_by_one(validation: Validation, ridge: &Ridge, alphas: &[f64]) -> Result<Vec<Array>> {
    let outputs = validation.labeled.outputs();
    let columns = outputs * alphas.len();
    let ridge = ridge.clone().alphas(&Vec::from_iter((0..columns).map(|j| alphas[j / outputs])));
    validation.refit(|train, queries, context| {
        let targets = train.ridge_targets();
        let copies = Array::from_fn(train.len(), columns, |i, j| targets[i][j % outputs]);
        let data = Dataset { target: Some(copies.into()), ..train.data.clone() };
        let all = ridge.fit(&data, context)?.scores(queries, context)?;
        let part = |at| Array::from_fn(all.rows(), outputs, |i, j| all[i][at * outputs + j]);
        Ok((0..alphas.len()).map(part).collect())
    })
}
