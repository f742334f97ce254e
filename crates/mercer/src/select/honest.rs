//! The error on rows that no choice has seen. The best score of a search flatters its winner.

use super::Score;
use super::cases::Cases;
use super::folds::{Split, USUAL, deal, units};
use super::score::{Weights, mean};
use crate::context::Context;
use crate::data::{Array, Target};
use crate::error::Result;
use crate::model::{HeldOut, Model, Residuals};

/// Fewer rows than this give no estimate worth printing.
const FEWEST: usize = 10;
/// Up to this many rows, a fifth would be too few to judge by and too many to do without.
const NESTED: usize = 250;
/// About the most rows that are set aside.
const MOST_HELD: usize = 5000;
/// The parts that the jackknife leaves out in turn.
const PARTS: usize = 20;

/// A choice, and how it did on rows that it had not seen, if there were enough for that.
pub(super) struct Assessed<C> {
    pub choice: C,
    pub held_out: Option<HeldOut>,
    /// In regression, the errors on those rows.
    pub residuals: Option<Residuals>,
    /// Their numbers in the input, and the outputs for them.
    pub unseen: Option<(Vec<usize>, Array)>,
}

impl<C> Assessed<C> {
    pub fn untested(choice: C) -> Self {
        Self { choice, held_out: None, residuals: None, unseen: None }
    }
}

/// Sets a fifth of the rows aside, has `choose` work on the rest and `fit` its choice to them, and
/// scores that model on the fifth. Small data does so for each fifth, and then chooses on all rows.
pub(super) fn assess<C>(
    cases: &Cases,
    (score, seed): (Score, u64),
    context: &Context,
    choose: impl Fn(&Cases) -> Result<C>,
    fit: impl Fn(&C, &Cases) -> Result<Model>,
) -> Result<Assessed<C>> {
    let (n, nested) = (cases.len(), cases.len() <= NESTED);
    let enough = n >= FEWEST && (cases.data.groups.is_none() || units(cases).len() >= 3);
    let folds = if enough { deal(cases, USUAL.max(n / MOST_HELD), !seed) } else { Vec::new() };
    let splits = folds.into_iter().map(Split::holding_out).filter(|split| cases.admits(split));
    let (mut rows, mut outputs, mut constants, mut last) = (vec![], vec![], vec![], None);
    for split in splits.take(if nested { USUAL } else { 1 }) {
        let (train, queries) = cases.split(&split)?;
        let model = fit(last.insert(choose(&train)?), &train)?;
        outputs.push(score.outputs(&model, &queries, context)?);
        let constant = constant(&train, score);
        constants.push(Array::from_fn(split.test.len(), constant.len(), |_, j| constant[j]));
        rows.extend(split.test);
    }
    let choice = last.filter(|_| !nested).map_or_else(|| choose(cases), Ok)?;
    if rows.is_empty() {
        return Ok(Assessed::untested(choice));
    }
    let (unseen, outputs) = (cases.select(&rows)?, Array::stacked(&outputs)?);
    let (truth, weights) = (unseen.target(), unseen.data.weights.as_deref());
    let held_out = HeldOut {
        rows: rows.len(),
        score: score.of_outputs(truth, &outputs, weights)?,
        spread: standard_error(&unseen, &outputs, score, seed)?,
        baseline: score.of_outputs(truth, &Array::stacked(&constants)?, weights)?,
    };
    let residuals = truth.values().and_then(|truth| Residuals::new(truth, &outputs, weights));
    Ok(Assessed {
        choice,
        held_out: Some(held_out),
        residuals,
        unseen: Some((unseen.numbers, outputs)),
    })
}

/// The outputs of the best model that ignores the features.
fn constant(cases: &Cases, score: Score) -> Vec<f64> {
    let weights = Weights { each: cases.data.weights.as_deref(), rows: cases.len() };
    match cases.target() {
        Target::Labels(labels) => {
            let mut totals = vec![0.0; labels.classes().count()];
            labels.indices().iter().enumerate().for_each(|(row, &c)| totals[c] += weights.at(row));
            let all = cases.total_weight();
            totals.iter().map(|total| (total / all).ln()).collect()
        }
        Target::Values(values) => {
            let median = |j: usize| {
                let mut order: Vec<usize> = (0..cases.len()).collect();
                order.sort_by(|&a, &b| values[a][j].total_cmp(&values[b][j]));
                let mut left = cases.total_weight() / 2.0;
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

/// By the jackknife, which suits any score, and keeps each group's rows together.
fn standard_error(cases: &Cases, outputs: &Array, score: Score, seed: u64) -> Result<Option<f64>> {
    let mut scores = Vec::new();
    for part in deal(cases, PARTS, seed) {
        let rest = Split::holding_out(part).train(cases.len());
        let (truth, weights) = (cases.target().select(&rest), cases.data.weights_of(&rest));
        scores.extend(score.of_outputs(&truth, &outputs.select(&rest), weights.as_deref())?);
    }
    let (center, parts) = (mean(scores.iter().copied()), scores.len() as f64);
    let variance = (parts - 1.0) * mean(scores.iter().map(|score| (score - center).powi(2)));
    Ok(Some(variance.sqrt()).filter(|error| parts >= 2.0 && error.is_finite()))
}
