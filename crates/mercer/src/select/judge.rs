//! From held-out predictions to a verdict on a candidate.

use std::ops::Range;
use std::sync::Arc;

use super::paths::Validation;
use super::score::{Weights, mean};
use crate::data::{Array, Target};
use crate::error::Result;

/// A score of the caller's own, for which more is better. It gets the numbers of some rows, the one
/// target that is meant unless all are, and what models that had not seen those rows gave for them:
/// numbers, or class scores. It is called on the thread that started the work.
pub type Scorer = Arc<dyn Fn(&[usize], Option<usize>, &Array) -> Result<f64> + Send + Sync>;

#[derive(Clone, Debug)]
pub(super) struct Verdict {
    pub score: Option<f64>,
    /// Each split's score, if they are scored apart.
    pub by_split: Vec<Option<f64>>,
    /// The score with the sign that makes more better, and then a smooth loss, negated, to part
    /// equal ones.
    pub rank: (f64, f64),
}

impl Verdict {
    pub const FAILED: Self =
        Self { score: None, by_split: Vec::new(), rank: (f64::NEG_INFINITY, f64::NEG_INFINITY) };
}

pub(super) struct Judge<'a> {
    pub validation: Validation<'a>,
    /// The held-out rows of each split in turn.
    pub rows: Vec<usize>,
    /// The runs of those that are scored together.
    parts: Vec<Range<usize>>,
    /// A scorer, and each case's number in the input.
    own: Option<(&'a Scorer, &'a [usize])>,
}

impl<'a> Judge<'a> {
    /// The score is that of all the held-out rows together, or if they are scored `apart`, the mean
    /// of the splits'. A single row has no score of most kinds, so those are never apart.
    pub fn new(
        validation: Validation<'a>,
        apart: bool,
        own: Option<(&'a Scorer, &'a [usize])>,
    ) -> Self {
        let (mut rows, mut parts) = (Vec::new(), Vec::new());
        for split in validation.splits {
            parts.push(rows.len()..rows.len() + split.test.len());
            rows.extend(&split.test);
        }
        if !apart || parts.len() == rows.len() {
            parts = std::iter::once(0..rows.len()).collect();
        }
        Self { validation, rows, parts, own }
    }

    /// The verdict on all the outputs, or on one `target`'s column of them.
    pub fn verdict(&self, outputs: &Array, target: Option<usize>) -> Result<Verdict> {
        if outputs.values().iter().any(|value| value.is_nan() || *value == f64::INFINITY) {
            return Ok(Verdict::FAILED);
        }
        let Validation { cases, score, .. } = self.validation;
        let narrowed = |array: &Array| match target {
            Some(j) => Array::from_fn(array.rows(), 1, |i, _| array[i][j]),
            None => array.clone(),
        };
        let (mut by_split, mut loss) = (Vec::new(), 0.0);
        for part in &self.parts {
            let (rows, outputs) = (
                &self.rows[part.clone()],
                narrowed(&outputs.select(&Vec::from_iter(part.clone()))),
            );
            let truth = match cases.target().select(rows) {
                Target::Values(values) => narrowed(&values).into(),
                labels => labels,
            };
            let weights = cases.data.weights_of(rows);
            by_split.push(match self.own {
                Some((scorer, numbers)) => {
                    let rows: Vec<usize> = rows.iter().map(|&row| numbers[row]).collect();
                    Some(scorer(&rows, target, &outputs)?).filter(|value| value.is_finite())
                }
                None => score.of_outputs(&truth, &outputs, weights.as_deref())?,
            });
            let weights = Weights { each: weights.as_deref(), rows: rows.len() };
            loss += weights.mean(|row| smooth_loss(&truth, row, &outputs[row]));
        }
        let value = Some(mean(by_split.iter().flatten().copied())).filter(|mean| mean.is_finite());
        let sign = if self.own.is_some() || score.is_maximized() { 1.0 } else { -1.0 };
        if by_split.len() == 1 {
            by_split.clear();
        }
        let loss = if loss.is_nan() { f64::INFINITY } else { loss };
        let rank = (value.map_or(f64::NEG_INFINITY, |value| sign * value), -loss);
        Ok(Verdict { score: value, by_split, rank })
    }

    /// Whether one verdict is so much better than another that the search should go on that way.
    pub fn clearly_prefers(&self, better: &Verdict, worse: &Verdict) -> bool {
        let value = better.score.unwrap_or_default();
        let resolution = match self.own {
            Some(_) => 1e-4 * value.abs(),
            None => self.validation.score.resolution(value),
        };
        match better.rank.0 == worse.rank.0 {
            true => better.rank.1 > 0.95 * worse.rank.1,
            false => better.rank.0 - worse.rank.0 > resolution,
        }
    }
}

/// The squared error, or the square of what the true class's lead falls short of 1 by.
fn smooth_loss(truth: &Target, row: usize, outputs: &[f64]) -> f64 {
    let lead = match (truth, outputs) {
        (Target::Values(values), _) => {
            return values[row].iter().zip(outputs).map(|(y, f)| (y - f).powi(2)).sum();
        }
        (Target::Labels(labels), [shared]) => shared * (2.0 * labels.indices()[row] as f64 - 1.0),
        (Target::Labels(labels), _) => {
            let class = labels.indices()[row];
            let others = outputs[..class].iter().chain(&outputs[class + 1..]);
            outputs[class] - others.copied().fold(f64::NEG_INFINITY, f64::max)
        }
    };
    (1.0 - lead).max(0.0).powi(2)
}
