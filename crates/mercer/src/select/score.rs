//! How well predictions match the truth.

use std::fmt;

use serde::Deserialize;

use crate::context::Context;
use crate::data::{Array, Labels, Matrix, Target};
use crate::error::{Error, Result, ensure};
use crate::model::{Model, ModelKind, argmax};

/// A measure of predictions. Rows count by their weights, and several targets are averaged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Score {
    /// The share of rows that get their class.
    Accuracy,
    /// The mean recall of the classes that occur.
    BalancedAccuracy,
    /// The mean of −ln p(true class). A probability counts as at least float64's ε.
    LogLoss,
    /// The area under the ROC curve; for many classes, the mean of each against the rest.
    RocAuc,
    /// The mean F1 of the classes that occur or are predicted.
    #[serde(rename = "f1")]
    MacroF1,
    /// 1 − the mean squared error over the target's variance.
    R2,
    /// The mean squared error.
    Mse,
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
}

impl Score {
    /// Accuracy for classes, and R² for numbers.
    pub(super) fn default_for(target: &Target) -> Self {
        if target.labels().is_some() { Self::Accuracy } else { Self::R2 }
    }

    /// Whether a greater value is better.
    pub(crate) fn is_maximized(self) -> bool {
        !matches!(self, Self::LogLoss | Self::Mse | Self::Rmse | Self::Mae)
    }

    /// Whether it measures classes rather than numbers.
    pub(crate) fn is_for_classes(self) -> bool {
        !matches!(self, Self::R2 | Self::Mse | Self::Rmse | Self::Mae)
    }

    /// The score of some predictions, or nothing where it is not defined, as R² is not for a
    /// constant target. Labels are compared by their indices.
    ///
    /// The log loss needs [`Model::log_probabilities`] as `evidence`, and the ROC curve those or
    /// [`Model::class_scores`].
    ///
    /// ```
    /// use mercer::{Score, Target};
    ///
    /// let (truth, predicted) = (Target::from(vec![1.0, 2.0]), Target::from(vec![1.0, 3.0]));
    /// assert_eq!(Score::Mae.measure(&truth, &predicted, None, Some(&[3.0, 1.0]))?, Some(0.25));
    /// # Ok::<(), mercer::Error>(())
    /// ```
    pub fn measure(
        self,
        truth: &Target,
        predicted: &Target,
        evidence: Option<&Array>,
        weights: Option<&[f64]>,
    ) -> Result<Option<f64>> {
        let rows = truth.rows();
        let lengths =
            [Some(predicted.rows()), evidence.map(Array::rows), weights.map(<[f64]>::len)];
        for length in lengths.into_iter().flatten() {
            ensure!(length == rows, "there are {rows} true values, but {length} rows to score");
        }
        self.check(truth)?;
        let weights = Weights { each: weights, rows };
        let value = match (truth, predicted) {
            (Target::Labels(truth), Target::Labels(predicted)) => {
                self.of_labels(truth, predicted, evidence, weights)?
            }
            (Target::Values(truth), Target::Values(predicted))
                if truth.columns() == predicted.columns() =>
            {
                let of = |j| self.of_values(|i| truth[i][j], |i| predicted[i][j], weights);
                mean((0..truth.columns()).map(of))
            }
            _ => {
                let count = |target: &Target| target.values().map_or(1, Array::columns);
                return Err(Error::Invalid(format!(
                    "the model predicts {} targets, not {}",
                    count(predicted),
                    count(truth)
                )));
            }
        };
        Ok(value.is_finite().then_some(value))
    }

    /// Fails unless the score suits this kind of target.
    pub(super) fn check(self, target: &Target) -> Result<()> {
        let (own, other) = match self.is_for_classes() {
            true => ("classes", "numbers"),
            false => ("numbers", "classes"),
        };
        ensure!(
            self.is_for_classes() == target.labels().is_some(),
            "the score {self} is for {own}, but the target holds {other}"
        );
        Ok(())
    }

    /// The model's outputs that this score needs: predicted values, class scores or log
    /// probabilities.
    pub(super) fn outputs(self, model: &Model, rows: &Matrix, context: &Context) -> Result<Array> {
        match model.classes() {
            None => model.scores(rows, context),
            Some(_) if self == Self::LogLoss => model.log_probabilities(rows, context),
            Some(_) if self == Self::RocAuc && model.model_kind() == ModelKind::Logistic => {
                model.log_probabilities(rows, context)
            }
            Some(_) => model.class_scores(rows, context),
        }
    }

    /// The score of such outputs. The class with the highest output is the one predicted.
    pub(super) fn of_outputs(
        self,
        truth: &Target,
        outputs: &Array,
        weights: Option<&[f64]>,
    ) -> Result<Option<f64>> {
        let predicted = match truth.labels() {
            Some(labels) => {
                let winners = (0..outputs.rows()).map(|row| winner(&outputs[row])).collect();
                Labels::new(labels.classes().clone(), winners)?.into()
            }
            None => outputs.clone().into(),
        };
        self.measure(truth, &predicted, Some(outputs), weights)
    }

    /// The least gain on `value` that is worth more search.
    pub(super) fn resolution(self, value: f64) -> f64 {
        match self {
            Self::R2 => 1e-3 * (1.0 - value),
            Self::Mse | Self::Rmse | Self::Mae => 1e-3 * value,
            _ => 5e-4,
        }
    }

    fn of_values(
        self,
        truth: impl Fn(usize) -> f64,
        predicted: impl Fn(usize) -> f64,
        weights: Weights,
    ) -> f64 {
        let square = || weights.mean(|i| (predicted(i) - truth(i)).powi(2));
        match self {
            Self::Mae => weights.mean(|i| (predicted(i) - truth(i)).abs()),
            Self::Mse => square(),
            Self::Rmse => square().sqrt(),
            _ if (0..weights.rows).all(|i| truth(i) == truth(0)) => f64::NAN,
            _ => {
                let center = weights.mean(&truth);
                1.0 - square() / weights.mean(|i| (truth(i) - center).powi(2))
            }
        }
    }

    fn of_labels(
        self,
        truth: &Labels,
        predicted: &Labels,
        evidence: Option<&Array>,
        weights: Weights,
    ) -> Result<f64> {
        let classes = truth.classes().count().max(predicted.classes().count());
        let (truth, predicted) = (truth.indices(), predicted.indices());
        let [mut actual, mut claimed, mut right] = [(); 3].map(|()| vec![0.0; classes]);
        for (row, (&class, &guess)) in truth.iter().zip(predicted).enumerate() {
            actual[class] += weights.at(row);
            claimed[guess] += weights.at(row);
            right[class] += if guess == class { weights.at(row) } else { 0.0 };
        }
        let occurring = || (0..classes).filter(|&class| actual[class] > 0.0);
        let evidence = || {
            evidence.ok_or_else(|| Error::Invalid(format!("the score {self} needs probabilities")))
        };
        Ok(match self {
            Self::BalancedAccuracy => mean(occurring().map(|class| right[class] / actual[class])),
            Self::MacroF1 => mean(
                (0..classes)
                    .filter(|&class| actual[class] + claimed[class] > 0.0)
                    .map(|class| 2.0 * right[class] / (actual[class] + claimed[class])),
            ),
            Self::LogLoss => {
                let (logs, floor) = (evidence()?, f64::EPSILON.ln());
                weights.mean(|row| -logs[row].get(truth[row]).map_or(floor, |log| log.max(floor)))
            }
            Self::RocAuc => {
                let evidence = evidence()?;
                let support = |row: usize, class: usize| match &evidence[row] {
                    [shared] => shared * if class == 1 { 1.0 } else { -1.0 },
                    all => all.get(class).copied().unwrap_or(f64::NEG_INFINITY),
                };
                mean(occurring().map(|class| {
                    area(|row| support(row, class), |row| truth[row] == class, weights)
                }))
            }
            _ => right.iter().sum::<f64>() / actual.iter().sum::<f64>(),
        })
    }
}

/// Its name in model files and in JSON, such as `balanced_accuracy`.
impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Accuracy => "accuracy",
            Self::BalancedAccuracy => "balanced_accuracy",
            Self::LogLoss => "log_loss",
            Self::RocAuc => "roc_auc",
            Self::MacroF1 => "f1",
            Self::R2 => "r2",
            Self::Mse => "mse",
            Self::Rmse => "rmse",
            Self::Mae => "mae",
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Weights<'a> {
    pub each: Option<&'a [f64]>,
    pub rows: usize,
}

impl Weights<'_> {
    pub fn at(self, row: usize) -> f64 {
        self.each.map_or(1.0, |each| each[row])
    }

    pub fn mean(self, value: impl Fn(usize) -> f64) -> f64 {
        let total: f64 = (0..self.rows).map(|row| self.at(row)).sum();
        (0..self.rows).map(|row| self.at(row) * value(row)).sum::<f64>() / total
    }
}

/// The class with the highest output. Two classes may share one, which is positive for the second.
pub(super) fn winner(outputs: &[f64]) -> usize {
    if let [shared] = outputs { usize::from(*shared > 0.0) } else { argmax(outputs) }
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The chance that a positive row has more support than a negative one, with ties as a half.
fn area(
    support: impl Fn(usize) -> f64,
    is_positive: impl Fn(usize) -> bool,
    weights: Weights,
) -> f64 {
    let mut order: Vec<usize> = (0..weights.rows).collect();
    order.sort_by(|&a, &b| support(a).total_cmp(&support(b)));
    let (mut positives, mut negatives, mut pairs) = (0.0, 0.0, 0.0);
    for tied in order.chunk_by(|&a, &b| support(a) == support(b)) {
        let weight = |side: bool| -> f64 {
            tied.iter().filter(|&&row| is_positive(row) == side).map(|&row| weights.at(row)).sum()
        };
        pairs += weight(true) * (negatives + weight(false) / 2.0);
        (positives, negatives) = (positives + weight(true), negatives + weight(false));
    }
    pairs / (positives * negatives)
}
