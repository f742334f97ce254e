//! The decision threshold: given, or tuned on validation rows.

use serde::Deserialize;

use super::Score;
use super::held_out::assess;
use super::labeled::LabeledRows;
use crate::data::{Array, Dataset, Target};
use crate::error::{Error, Result, ensure};
use crate::model::{Tuning, check_threshold};

/// The probability above which a classifier predicts the second of two classes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Threshold {
    /// This probability.
    Value(f64),
    /// The one with the highest mean recall of the two classes on validation rows.
    BalancedAccuracy,
    /// The one with the highest mean F1 of the two classes on validation rows.
    F1,
}

impl Threshold {
    /// Refuses a threshold that cannot suit the data, before any work is done.
    pub(super) fn check(self, data: &Dataset) -> Result<()> {
        let labels = data.target.as_ref().and_then(Target::labels);
        check_threshold(self.value(), labels.map(|labels| labels.classes().count()))
    }

    fn value(self) -> Option<f64> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    /// Settles the threshold from the `probabilities` of some rows that their model had not seen, and
    /// makes the held-out score that of its decisions. The held-out rows must come first.
    pub(super) fn settle(
        self,
        tuning: &mut Tuning,
        (rows, probabilities): (&LabeledRows, &Array),
        (score, seed): (Score, u64),
    ) -> Result<()> {
        let chances = Vec::from_iter((0..rows.len()).map(|row| probabilities[row][1]));
        let threshold = self.value().map_or_else(|| self.best(rows, &chances), Ok)?;
        tuning.threshold = Some(threshold);
        if self.value().is_none() {
            let goal = if self == Self::F1 { "macro F1" } else { "balanced accuracy" };
            tuning.reasons.push(format!(
                "the threshold has the best {goal} on {} validation rows, which include the held-out ones",
                rows.len()
            ));
        }
        let Some(held_out) = &mut tuning.held_out else { return Ok(()) };
        let unseen = rows.select(&Vec::from_iter(0..held_out.rows))?;
        let margins = Array::from_fn(held_out.rows, 1, |row, _| chances[row] - threshold);
        let ranks_only = matches!(score, Score::LogLoss | Score::RocAuc);
        let judged = if ranks_only { Score::Accuracy } else { score };
        // A threshold gives up accuracy on purpose, so the baseline is no reason to warn.
        let new = assess(&unseen, &margins, None, (judged, seed))?;
        held_out.warnings = new.warnings;
        if !ranks_only {
            (held_out.score, held_out.spread) = (new.score, new.spread);
        }
        Ok(())
    }

    /// The same for the held-out rows alone, given their input indices and each split's probabilities.
    pub(super) fn settle_on_held_out(
        self,
        tuning: &mut Tuning,
        (labeled, held_out): (&LabeledRows, Option<Vec<usize>>),
        by_split: &[Array],
        scoring: (Score, u64),
    ) -> Result<()> {
        let Some(rows) = held_out else {
            tuning.threshold = self.value();
            ensure!(
                tuning.threshold.is_some(),
                "the threshold cannot be tuned, as no rows were held out; give a number"
            );
            return Ok(());
        };
        self.settle(tuning, (&labeled.with_input_rows(&rows)?, &Array::stacked(by_split)?), scoring)
    }

    /// The best threshold, halfway between two rows' probabilities. Ties go to the middle one.
    fn best(self, rows: &LabeledRows, chances: &[f64]) -> Result<f64> {
        let labels = rows.target().labels().map_or(&[][..], |labels| labels.indices());
        let mut totals = [0.0; 2];
        labels.iter().enumerate().for_each(|(row, &class)| totals[class] += rows.data.weight(row));
        ensure!(
            totals[0] > 0.0 && totals[1] > 0.0,
            "the threshold cannot be tuned, as the validation rows lack a class; give a number"
        );
        let mut order = Vec::from_iter(0..chances.len());
        order.sort_by(|&a, &b| chances[b].total_cmp(&chances[a]));
        let (mut above, mut candidates) = ([0.0; 2], Vec::new());
        for (at, &row) in order.iter().enumerate() {
            above[labels[row]] += rows.data.weight(row);
            let next = order.get(at + 1).map_or(0.0, |&next| chances[next]);
            let merit = match self {
                Self::F1 => {
                    let (right, wrong) =
                        ([totals[0] - above[0], above[1]], above[0] + totals[1] - above[1]);
                    right.iter().map(|own| own / (2.0 * own + wrong)).sum()
                }
                _ => above[1] / totals[1] - above[0] / totals[0],
            };
            candidates
                .extend((next < chances[row]).then_some((merit, chances[row].midpoint(next))));
        }
        let top = candidates.iter().map(|own| own.0).fold(f64::MIN, f64::max);
        candidates.retain(|own| own.0 >= top - 1e-12);
        candidates.get(candidates.len() / 2).map(|own| own.1).ok_or_else(|| {
            let cause = "the threshold cannot be tuned, as no validation row has any probability of the second class";
            Error::Invalid(cause.into())
        })
    }
}
