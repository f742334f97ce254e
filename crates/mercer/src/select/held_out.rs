//! The held-out score: the score on rows that had no part in the choice of parameters. The best
//! score of a search is optimistic, because the same folds chose the parameters.

use super::folds::{DEFAULT_FOLDS, Split, k_fold, row_groups};
use super::labeled::LabeledRows;
use super::score::{Weights, mean, winner};
use super::{Score, time_order};
use crate::context::Context;
use crate::data::{Array, Matrix, Target, TimeOrder};
use crate::error::Result;
use crate::model::{HeldOut, Model, Residuals};

/// Fewer rows than this give no estimate worth printing.
const MIN_ROWS: usize = 10;
/// Up to this many rows, cross-validation is nested: a single fifth would be too small to give a
/// stable score, and too valuable to leave out of the choice.
const MAX_NESTED: usize = 250;
/// About the most rows that are set aside.
const MAX_HELD_OUT: usize = 5000;
/// The fewest held-out rows that give a warning, in all and of a class that is never predicted.
const MIN_WARNED: (usize, usize) = (30, 3);
/// The number of parts that the jackknife leaves out in turn.
const JACKKNIFE_PARTS: usize = 20;

/// A choice, and how it did on rows that it had not seen, if there were enough for that.
pub(super) struct Evaluated<C> {
    pub choice: C,
    pub held_out: Option<HeldOut>,
    /// In regression, the errors on those rows.
    pub residuals: Option<Residuals>,
    /// The input indices of those rows, and the model's outputs for them.
    pub unseen: Option<(Vec<usize>, Array)>,
}

impl<C> Evaluated<C> {
    pub fn without_score(choice: C) -> Self {
        Self { choice, held_out: None, residuals: None, unseen: None }
    }
}

/// Sets a fifth of the rows aside, has `choose` work on the rest and `fit` its choice to them, and
/// scores that model on the fifth. Small data does so for each fifth, and then chooses on all rows.
///
/// `fit` is also shown the rows that will be scored, and must not learn from them.
///
/// With times, the fifth is the latest, and small data holds out each of the latest five tenths.
pub(super) fn evaluate<C>(
    labeled: &LabeledRows,
    (score, seed): (Score, u64),
    context: &Context,
    choose: impl Fn(&LabeledRows) -> Result<C>,
    fit: impl Fn(&C, &LabeledRows, &Matrix) -> Result<Model>,
) -> Result<Evaluated<C>> {
    let nested = labeled.len() <= MAX_NESTED;
    let splits = splits(labeled, nested, seed).into_iter().filter(|split| labeled.admits(split));
    let (mut rows, mut outputs, mut constants, mut last) = (vec![], vec![], vec![], None);
    for split in splits.take(if nested { DEFAULT_FOLDS } else { 1 }) {
        let (train, queries) = labeled.split(&split)?;
        let model = fit(last.insert(choose(&train)?), &train, &queries)?;
        outputs.push(score.outputs(&model, &queries, context)?);
        let constant = constant(&train, score);
        constants.push(Array::from_fn(split.test.len(), constant.len(), |_, j| constant[j]));
        rows.extend(split.test);
    }
    let choice = last.filter(|_| !nested).map_or_else(|| choose(labeled), Ok)?;
    if rows.is_empty() {
        return Ok(Evaluated::without_score(choice));
    }
    let (unseen, outputs) = (labeled.select(&rows)?, Array::stacked(&outputs)?);
    let (truth, weights) = (unseen.target(), unseen.data.weights.as_deref());
    let held_out = assess(&unseen, &outputs, Some(&Array::stacked(&constants)?), (score, seed))?;
    let residuals = truth.values().and_then(|truth| Residuals::new(truth, &outputs, weights));
    Ok(Evaluated {
        choice,
        held_out: Some(held_out),
        residuals,
        unseen: Some((unseen.input_rows, outputs)),
    })
}

/// Scores a model's `outputs` for unseen rows, beside any of a `constant` prediction.
pub(super) fn assess(
    unseen: &LabeledRows,
    outputs: &Array,
    constant: Option<&Array>,
    (score, seed): (Score, u64),
) -> Result<HeldOut> {
    let (truth, weights) = (unseen.target(), unseen.data.weights.as_deref());
    let own = score.of_outputs(truth, outputs, weights)?;
    let baseline = constant.map(|own| score.of_outputs(truth, own, weights)).transpose()?.flatten();
    let mut warnings = Vec::new();
    let is_better =
        |(own, other): (f64, f64)| if score.is_maximized() { own > other } else { own < other };
    if unseen.len() >= MIN_WARNED.0 && own.zip(baseline).is_some_and(|pair| !is_better(pair)) {
        warnings.push("on held-out rows, the model is no better than a constant prediction".into());
    }
    if let Some(labels) = truth.labels().filter(|_| unseen.len() >= MIN_WARNED.0) {
        let mut missed = vec![0; labels.classes().count()];
        labels.indices().iter().for_each(|&class| missed[class] += 1);
        (0..outputs.rows()).for_each(|row| missed[winner(&outputs[row])] = 0);
        let names = labels.classes().names().into_iter().zip(missed);
        let names = Vec::from_iter(names.filter(|own| own.1 >= MIN_WARNED.1).map(|own| own.0));
        warnings.extend(never_predicted(&names).map(|cause| format!("on held-out rows, {cause}")));
    }
    let spread = standard_error(unseen, outputs, score, seed)?;
    Ok(HeldOut { rows: unseen.len(), score: own, spread, baseline, warnings })
}

/// The warning about classes that occur and are never predicted, if there are any.
pub fn never_predicted(classes: &[String]) -> Option<String> {
    let which = match classes {
        [] => return None,
        [only] => format!("the class {only:?}"),
        [first, ..] => format!("{} of the classes, such as {first:?}", classes.len()),
    };
    Some(format!(
        "the model never predicts {which}; if that matters, balance the class weights or, for two classes, tune a threshold"
    ))
}

/// The splits that may be held out. Three groups or times are the fewest that leave two to tune on.
pub(super) fn splits(labeled: &LabeledRows, nested: bool, seed: u64) -> Vec<Split> {
    let n = labeled.len();
    if n < MIN_ROWS || (labeled.data.groups.is_some() && row_groups(labeled).len() < 3) {
        return Vec::new();
    }
    match &labeled.data.times {
        Some(times) if TimeOrder::new(times).distinct_times() < 3 => Vec::new(),
        Some(times) if nested => time_order::splits(times, DEFAULT_FOLDS, 0.5),
        Some(times) => time_order::splits(times, 1, 1.0 / DEFAULT_FOLDS as f64),
        None => {
            let folds = k_fold(labeled, DEFAULT_FOLDS.max(n / MAX_HELD_OUT), !seed);
            folds.into_iter().map(Split::holding_out).collect()
        }
    }
}

/// The outputs of the best model that ignores the features.
fn constant(labeled: &LabeledRows, score: Score) -> Vec<f64> {
    let weights = Weights { each: labeled.data.weights.as_deref(), rows: labeled.len() };
    match labeled.target() {
        Target::Labels(labels) => {
            let mut totals = vec![0.0; labels.classes().count()];
            labels.indices().iter().enumerate().for_each(|(row, &c)| totals[c] += weights.at(row));
            let all = labeled.total_weight();
            totals.iter().map(|total| (total / all).ln()).collect()
        }
        Target::Values(values) => {
            let median = |j: usize| {
                let mut order: Vec<usize> = (0..labeled.len()).collect();
                order.sort_by(|&a, &b| values[a][j].total_cmp(&values[b][j]));
                let mut left = labeled.total_weight() / 2.0;
                let middle = order.into_iter().find(|&row| {
                    left -= weights.at(row);
                    left <= 0.0
                });
                values[middle.unwrap_or(0)][j]
            };
            let center = |j| match score {
                Score::Mae => median(j),
                _ => weights.mean(|row| values[row][j]),
            };
            (0..values.columns()).map(center).collect()
        }
    }
}

/// The score's standard error by the jackknife, which suits any score. Groups stay together, and so
/// do rows that are close in time, since their errors are often alike.
fn standard_error(
    labeled: &LabeledRows,
    outputs: &Array,
    score: Score,
    seed: u64,
) -> Result<Option<f64>> {
    let mut scores = Vec::new();
    let parts = match &labeled.data.times {
        Some(times) => time_order::periods(times, JACKKNIFE_PARTS),
        None => k_fold(labeled, JACKKNIFE_PARTS, seed),
    };
    for part in parts {
        let rest = Split::holding_out(part).train(labeled.len());
        let (truth, weights) = (labeled.target().select(&rest), labeled.data.weights_of(&rest));
        scores.extend(score.of_outputs(&truth, &outputs.select(&rest), weights.as_deref())?);
    }
    let (center, parts) = (mean(scores.iter().copied()), scores.len() as f64);
    let variance = (parts - 1.0) * mean(scores.iter().map(|score| (score - center).powi(2)));
    Ok(Some(variance.sqrt()).filter(|error| parts >= 2.0 && error.is_finite()))
}
