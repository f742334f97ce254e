//! How much each column of the input moves the predictions.
//!
//! Length scales do not say: a strong but straight effect gets as long a one as noise does.

use std::ops::Range;

use super::job::{Job, quiet};
use crate::data::{Moments, Scaling, Target};
use crate::error::Result;
use crate::select::cases::Cases;
use crate::select::folds::{self, Folds};
use crate::solver::learning::Setting;

/// The least and the most rows in the sample, and the multiply-adds for one query that set it.
const ROWS: (usize, usize) = (256, 2048);
const WORK: usize = 500_000_000;
/// The most held-out rows that are shuffled. Fewer are repeated, so that each meets several others.
const QUERIES: usize = 400;

/// Each column's share of the change in the scores when it alone is shuffled, or nothing if there is
/// no change to share.
///
/// The model is a small one with the chosen kernel, and the rows are new to it. At its own rows it
/// follows the noise, which shuffling any column would undo.
pub fn shares(job: &Job, cases: &Cases, scaling: &Scaling, setting: &Setting) -> Result<Vec<f64>> {
    if job.spans.is_empty() {
        return Ok(Vec::new());
    }
    let (rows, seed, context) = (&cases.data.rows, job.auto.seed, quiet(job.context));
    let size = (WORK / (job.spans.len() * rows.columns())).clamp(ROWS.0, ROWS.1);
    let sample = in_like_units(cases.select(&folds::sample(cases, size, seed))?);
    let Some(split) = Folds::Count(4).splits(&sample, false, seed).into_iter().next() else {
        return Ok(Vec::new());
    };
    let (train, unseen) = sample.split(&split)?;
    let model = job.rehearse(scaling, setting, (&train, rows.bytes()), &context)?;

    let repeats = (0..unseen.rows()).cycle().take(QUERIES.min(sample.len() * 4).max(unseen.rows()));
    let queries = unseen.select(&Vec::from_iter(repeats));
    let groups = Vec::from_iter(job.spans.iter().cloned().map(Range::collect));
    let changes = model.permutation_importances(&queries, &groups, seed, &context)?;
    let total: f64 = changes.iter().sum();
    Ok(changes.iter().filter(|_| total.is_normal()).map(|change| change / total).collect())
}

/// The cases with every target's deviation 1, so that all count alike.
fn in_like_units(mut cases: Cases) -> Cases {
    if let Some(Target::Values(values)) = &mut cases.data.target {
        let rows = 0..values.rows();
        for j in 0..values.columns() {
            let Moments { mean, deviation, .. } =
                Moments::of(rows.clone().map(|i| (values[i][j], 1.0)));
            let unit = deviation.max(1e-12 * mean.abs()).max(f64::MIN_POSITIVE);
            rows.clone().for_each(|i| values[i][j] = (values[i][j] - mean) / unit);
        }
    }
    cases
}
