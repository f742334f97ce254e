//! Gives a regression intervals that differ from row to row.
//!
//! A small ridge model learns the size of the error from the validation rows. The held-out errors,
//! each divided by its predicted spread, then give the conformal quantile. The two sets of rows are
//! apart, so the overall coverage holds however poor the predicted spread is.

use crate::context::Context;
use crate::data::{Array, Dataset, Matrix, Moments};
use crate::engine::Rows;
use crate::error::{Error, Result};
use crate::kernel::{Kernel, Smoothness};
use crate::model::{Model, Residuals, Ridge};
use crate::select::labeled::LabeledRows;

/// The fewest validation rows that can show how the error varies, and the most that are used.
const ROWS: (usize, usize) = (150, 800);
/// The copies of its rows that the model of the errors holds, packed ones included.
const COPIES: usize = 6;
/// This share of the mean error is added to each error, so that one near 0 has a modest logarithm.
const FLOOR: f64 = 0.1;
/// The variance of that logarithm for normal errors of one size.
const NOISE: f64 = 0.75;
/// The prior variance of what the features add to it, and of what the prediction does.
const AMPLITUDE: f64 = 0.2;
/// A squared correlation counts only beyond this many times its mean by chance.
const CHANCE: f64 = 6.0;
/// A length scale at which a feature has no effect, in units of its largest value.
const IGNORED: f64 = 1e12;

/// Some rows that a model had not seen, with its predictions for them.
type Unseen<'a> = (&'a LabeledRows<'a>, &'a Array);

/// The model with a spread, unless there are too few rows or errors, or too little memory.
pub fn with_spread(
    model: Model,
    validated: Unseen,
    (held_out, predicted): Unseen,
    context: &Context,
) -> Result<Model> {
    let Some(truth) = held_out.target().values().filter(|_| validated.0.len() >= ROWS.0) else {
        return Ok(model);
    };
    let fit = || -> Result<_> {
        let Some(errors) = fit_errors(&model, validated, context)? else { return Ok(None) };
        let spreads = model.spreads(&errors, &held_out.data.rows, predicted, context)?;
        let scaled = Array::from_fn(truth.rows(), truth.columns(), |i, j| {
            (truth[i][j] - predicted[i][j]) / spreads[i][j]
        });
        let zeros = Array::zeros(truth.rows(), truth.columns());
        Ok(Residuals::new(&scaled, &zeros, held_out.data.weights.as_deref())
            .map(|residuals| (errors, residuals)))
    };
    match fit() {
        Ok(Some((errors, residuals))) => model.with_spread(errors, residuals),
        Ok(None) | Err(Error::Memory { .. } | Error::Numerical(_)) => Ok(model),
        Err(error) => Err(error),
    }
}

fn fit_errors(
    model: &Model,
    (validated, predicted): Unseen,
    context: &Context,
) -> Result<Option<Model>> {
    let each = COPIES * 8 * (model.spread_features() + predicted.columns());
    let most = ((context.memory_bytes() / 8) as usize / each).clamp(ROWS.0, ROWS.1);
    let some = Vec::from_iter(Rows::all(&validated.data.rows).evenly_spaced_positions(most));
    let (n, rows, predicted) = (some.len(), validated.select(&some)?, predicted.select(&some));
    let Some(truth) = rows.target().values() else { return Ok(None) };
    let errors = Array::from_fn(n, truth.columns(), |i, j| (truth[i][j] - predicted[i][j]).abs());
    let totals = errors.column_sums();
    let logs = Array::from_fn(n, truth.columns(), |i, j| {
        (errors[i][j] + FLOOR * totals[j] / n as f64).ln()
    });
    if !logs.is_finite() {
        return Ok(None);
    }
    let features = model.spread_features();
    let inputs = model.spread_inputs(features, &rows.data.rows, &predicted)?;
    let deviations = Vec::from_iter(
        (0..inputs.columns())
            .map(|j| Moments::of((0..n).map(|i| (inputs.row(i).at(j), 1.0))).deviation),
    );
    let (shares, ignored) = (
        shares(model, &inputs, &deviations[..features], &logs),
        IGNORED * inputs.largest().max(1e-100),
    );
    let scales = |scale: &dyn Fn(usize) -> f64| {
        Vec::from_iter((0..inputs.columns()).map(|j| {
            Some(scale(j)).filter(|own| *own > ignored / IGNORED.powi(2)).unwrap_or(ignored)
        }))
    };
    let by_features = scales(&|j| {
        if j < features && shares[j] > 0.0 { 1.5 * deviations[j] / shares[j].sqrt() } else { 0.0 }
    });
    let by_prediction = scales(&|j| {
        if j < features { 0.0 } else { 1.5 * deviations[j] * (truth.columns() as f64).sqrt() }
    });
    let matern =
        |scales: &[f64]| Kernel::matern(0.5, Smoothness::ThreeHalves).length_scales(scales);
    let ridge =
        Ridge::new(AMPLITUDE * (matern(&by_features) + matern(&by_prediction))).alpha(NOISE);
    ridge.fit(&Dataset::new(inputs, logs)?, context).map(Some)
}

/// Each feature's share of the squared distance. Half follows the model's own metric, and half how the
/// errors' `logs` are correlated with the feature or with its distance from its mean.
fn shares(model: &Model, inputs: &Matrix, deviations: &[f64], logs: &Array) -> Vec<f64> {
    let n = inputs.rows();
    let squares = model.preparation().and_then(|own| Some(own.linear_map.as_ref()?.0.squares()));
    let in_metric = |j: usize| squares.as_ref().map_or(1.0, |all| all[j]) * deviations[j].powi(2);
    let standardized = |value: &dyn Fn(usize) -> f64| {
        let Moments { mean, deviation, .. } = Moments::of((0..n).map(|i| (value(i), 1.0)));
        Vec::from_iter((0..n).map(|i| (value(i) - mean) / deviation.max(f64::MIN_POSITIVE)))
    };
    let sizes = standardized(&|i| logs[i].iter().sum());
    let in_errors = |j: usize| {
        let plain = standardized(&|i| inputs.row(i).at(j));
        let square = |own: &[f64]| {
            (own.iter().zip(&sizes).map(|(x, y)| x * y).sum::<f64>() / n as f64).powi(2)
        };
        (square(&plain).max(square(&standardized(&|i| plain[i].abs()))) - CHANCE / n as f64)
            .max(0.0)
    };
    let normalized = |term: &dyn Fn(usize) -> f64| {
        let terms = Vec::from_iter((0..deviations.len()).map(term));
        let total = terms.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        terms.into_iter().map(move |own| own / total)
    };
    normalized(&in_metric).zip(normalized(&in_errors)).map(|(a, b)| a.midpoint(b)).collect()
}
