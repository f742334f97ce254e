//! Scores a candidate from its held-out predictions.

use std::ops::Range;
use std::sync::Arc;

use super::paths::Validation;
use super::score::{Weights, mean};
use crate::data::{Array, Target};
use crate::error::Result;

/// A custom score, for which greater is better. Its arguments are the input indices of some rows,
/// the target to score (`None` for all), and the out-of-fold predictions for those rows: values, or
/// class scores. It is called on the thread that started the work.
pub type Scorer = Arc<dyn Fn(&[usize], Option<usize>, &Array) -> Result<f64> + Send + Sync>;

#[derive(Clone, Debug)]
pub(super) struct CvScore {
    pub score: Option<f64>,
    /// Each split's score, if they are scored apart.
    pub by_split: Vec<Option<f64>>,
    /// The sort key, for which greater is better: the signed score, and then a negated smooth loss
    /// that breaks ties.
    pub rank: (f64, f64),
}

impl CvScore {
    pub const FAILED: Self =
        Self { score: None, by_split: Vec::new(), rank: (f64::NEG_INFINITY, f64::NEG_INFINITY) };
}

pub(super) struct CvScorer<'a> {
    pub validation: Validation<'a>,
    /// The held-out rows of each split in turn.
    pub rows: Vec<usize>,
    /// The ranges of `rows` that are scored together.
    parts: Vec<Range<usize>>,
    /// A custom scorer, and each row's index in the input.
    custom: Option<(&'a Scorer, &'a [usize])>,
}

impl<'a> CvScorer<'a> {
    /// The score is that of all held-out rows together or, with `per_split`, the mean of the
    /// splits' scores. Most scores are undefined for one row, so splits of single rows are always
    /// scored together.
    pub fn new(
        validation: Validation<'a>,
        per_split: bool,
        custom: Option<(&'a Scorer, &'a [usize])>,
    ) -> Self {
        let (mut rows, mut parts) = (Vec::new(), Vec::new());
        for split in validation.splits {
            parts.push(rows.len()..rows.len() + split.test.len());
            rows.extend(&split.test);
        }
        if !per_split || parts.len() == rows.len() {
            parts = std::iter::once(0..rows.len()).collect();
        }
        Self { validation, rows, parts, custom }
    }

    /// Scores all the outputs, or only one `target`'s column.
    pub fn score(&self, outputs: &Array, target: Option<usize>) -> Result<CvScore> {
        if outputs.values().iter().any(|value| value.is_nan() || *value == f64::INFINITY) {
            return Ok(CvScore::FAILED);
        }
        let Validation { labeled, score, .. } = self.validation;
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
            let truth = match labeled.target().select(rows) {
                Target::Values(values) => narrowed(&values).into(),
                labels => labels,
            };
            let weights = labeled.data.weights_of(rows);
            by_split.push(match self.custom {
                Some((scorer, input_rows)) => {
                    let rows: Vec<usize> = rows.iter().map(|&row| input_rows[row]).collect();
                    Some(scorer(&rows, target, &outputs)?).filter(|value| value.is_finite())
                }
                None => score.of_outputs(&truth, &outputs, weights.as_deref())?,
            });
            let weights = Weights { each: weights.as_deref(), rows: rows.len() };
            loss += weights.mean(|row| smooth_loss(&truth, row, &outputs[row]));
        }
        let value = Some(mean(by_split.iter().flatten().copied())).filter(|mean| mean.is_finite());
        let sign = if self.custom.is_some() || score.is_maximized() { 1.0 } else { -1.0 };
        if by_split.len() == 1 {
            by_split.clear();
        }
        let loss = if loss.is_nan() { f64::INFINITY } else { loss };
        let rank = (value.map_or(f64::NEG_INFINITY, |value| sign * value), -loss);
        Ok(CvScore { score: value, by_split, rank })
    }

    /// Whether one score is so much better than another that the search should continue that way.
    pub fn clearly_prefers(&self, better: &CvScore, worse: &CvScore) -> bool {
        let value = better.score.unwrap_or_default();
        let resolution = match self.custom {
            Some(_) => 1e-4 * value.abs(),
            None => self.validation.score.resolution(value),
        };
        match better.rank.0 == worse.rank.0 {
            true => better.rank.1 > 0.95 * worse.rank.1,
            false => better.rank.0 - worse.rank.0 > resolution,
        }
    }
}

/// The squared error or, for classes, the squared hinge loss of the margin.
fn smooth_loss(truth: &Target, row: usize, outputs: &[f64]) -> f64 {
    let margin = match (truth, outputs) {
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
    (1.0 - margin).max(0.0).powi(2)
}
