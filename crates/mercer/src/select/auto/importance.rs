//! How much each column of the input moves the predictions.
//!
//! Length scales do not measure this: a strong linear effect gets as long a length scale as noise.

use std::ops::Range;

use super::fit::{AutoFit, Choice, quiet};
use super::size;
use crate::data::{Moments, Target};
use crate::error::Result;
use crate::select::folds::{self, Folds};
use crate::select::labeled::LabeledRows;

/// The smallest and largest sample. Between them, its size makes one query cost `WORK`
/// multiply-adds.
const ROWS: (usize, usize) = (256, 2048);
const WORK: usize = 500_000_000;
/// The number of rows that are shuffled. If fewer are held out they are repeated, so that each is
/// paired with several others.
const QUERIES: usize = 400;

/// Each column's share of the change in the scores when it alone is shuffled, or nothing if there is
/// no change to share.
///
/// It uses a small model with the chosen kernels, and rows that the model has not seen. On its
/// training rows a model fits the noise, so that shuffling any column would appear to matter.
pub fn shares(auto_fit: &AutoFit, labeled: &LabeledRows, choice: &Choice) -> Result<Vec<f64>> {
    if auto_fit.column_spans.is_empty() {
        return Ok(Vec::new());
    }
    let (rows, seed, context) = (&labeled.data.rows, auto_fit.auto.seed, quiet(auto_fit.context));
    let size = (WORK / (auto_fit.column_spans.len() * rows.columns())).clamp(ROWS.0, ROWS.1);
    let size = size.min(size::sample(rows, labeled.outputs(), auto_fit.held, &context)?);
    let mut sample = labeled.select(&folds::sample(labeled, size, seed))?;
    if sample.outputs() > 1 || choice.second.is_none() {
        sample = standardized(sample);
    }
    // Shuffling within the latest period alone would hide what the dates contribute.
    sample.data.times = None;
    let Some(split) = Folds::Count(4).splits(&sample, false, seed).into_iter().next() else {
        return Ok(Vec::new());
    };
    let held = (size::COPIES - 2) * size::prepared_bytes(&sample.data.rows);
    let (train, unseen) = sample.split(&split)?;
    let model = auto_fit.fit_choice_for_validation(choice, (&train, held), &context)?;

    let repeats = (0..unseen.rows()).cycle().take(QUERIES.min(sample.len() * 4).max(unseen.rows()));
    let queries = unseen.select(&Vec::from_iter(repeats));
    let groups = Vec::from_iter(auto_fit.column_spans.iter().cloned().map(Range::collect));
    let changes = model.permutation_importances(&queries, &groups, seed, &context)?;
    let total: f64 = changes.iter().sum();
    Ok(changes.iter().filter(|_| total.is_normal()).map(|change| change / total).collect())
}

/// Standardizes each target, so that all targets count equally.
fn standardized(mut labeled: LabeledRows) -> LabeledRows {
    if let Some(Target::Values(values)) = &mut labeled.data.target {
        let rows = 0..values.rows();
        for j in 0..values.columns() {
            let Moments { mean, deviation, .. } =
                Moments::of(rows.clone().map(|i| (values[i][j], 1.0)));
            let unit = deviation.max(1e-12 * mean.abs()).max(f64::MIN_POSITIVE);
            rows.clone().for_each(|i| values[i][j] = (values[i][j] - mean) / unit);
        }
    }
    labeled
}
