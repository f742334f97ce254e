//! The metrics that `evaluate` computes from predictions and true targets.

use std::fmt::{self, Display};

use mercer::internal::{ModelExt, ModelKind, never_predicted};
use mercer::{Array, Classes, Header, Labels, Model, Score, Target};
use serde::Serialize;

use super::{Object, Ranking, field};
use crate::failure::{Failure, Result};

/// With more classes than this, only the JSON output has the confusion matrix.
const MAX_PRINTED_CLASSES: usize = 30;

/// With more classes than this, no confusion matrix is computed.
const MAX_CONFUSION_CLASSES: usize = 2048;

/// A classifier's log probabilities for the rows or, if it has none, its class scores.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub model: &'a Model,
    pub values: &'a Array,
}

#[derive(Serialize)]
pub struct Scores {
    rows: usize,
    /// The rows that a one-class model rejects.
    #[serde(skip_serializing_if = "Option::is_none")]
    outliers: Option<usize>,
    #[serde(flatten)]
    comparison: Option<Comparison>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Comparison {
    Classification(Classification),
    Regression(Regression),
}

#[derive(Serialize)]
struct Classification {
    accuracy: f64,
    /// The mean recall of the classes that occur.
    balanced_accuracy: f64,
    /// The mean F1 of the classes that occur or are predicted.
    f1: f64,
    /// The mean of −ln p(true class), for a model with probabilities.
    #[serde(skip_serializing_if = "Option::is_none")]
    log_loss: Option<f64>,
    /// These two are for the positive class, or else the means of each class against the rest.
    roc_auc: Option<f64>,
    average_precision: Option<f64>,
    /// The second of two classes, or a one-class model's outliers.
    #[serde(skip_serializing_if = "Option::is_none")]
    positive: Option<String>,
    average_precisions: Object<String, f64>,
    /// The accuracy of always predicting the most common class.
    baseline_accuracy: f64,
    #[serde(skip)]
    rankings: Vec<Ranking>,
    /// The model's classes, followed by any that occur only in the test data.
    classes: Vec<String>,
    recall: Object<String, Option<f64>>,
    /// A row for each true class, and a column for each predicted one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    confusion: Vec<Vec<usize>>,
}

#[derive(Serialize)]
struct Regression {
    #[serde(flatten)]
    overall: Errors,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    per_target: Vec<Errors>,
}

#[derive(Clone, Copy, Serialize)]
struct Errors {
    rmse: f64,
    /// R² is undefined if the true targets are constant.
    r2: Option<f64>,
    mae: f64,
}

impl Scores {
    pub fn of(rows: usize) -> Self {
        Self { rows, outliers: None, comparison: None }
    }

    /// Counts a one-class model's predictions of its first class, −1.
    pub fn count_outliers(&mut self, predicted: &Labels) {
        self.outliers = Some(predicted.indices().iter().filter(|&&class| class == 0).count());
    }

    /// The rankings that are worth drawing: that of the rarer of two classes, or those of a few more.
    pub fn rankings(&self) -> &[Ranking] {
        match &self.comparison {
            Some(Comparison::Classification(scores)) => match &scores.rankings[..] {
                [first, second] if scores.positive.is_some() => {
                    std::slice::from_ref(if first.prevalence() < 0.5 { first } else { second })
                }
                all => all,
            },
            _ => &[],
        }
    }

    /// Computes the metrics, and warns of a model that has learned nothing.
    pub fn compare(
        &mut self,
        predicted: &Target,
        evidence: Option<Evidence>,
        truth: &Target,
        mut warn: impl FnMut(String),
    ) -> Result<()> {
        self.comparison = Some(match (predicted, truth) {
            (Target::Labels(predicted), Target::Labels(truth)) => {
                Comparison::Classification(Classification::new(predicted, evidence, truth, warn)?)
            }
            _ => {
                let scores = Regression::new(predicted, truth)?;
                if scores.overall.r2.is_some_and(|r2| r2 <= 0.0) {
                    warn("the model is no better than the baseline of always predicting the mean of these targets".into());
                }
                Comparison::Regression(scores)
            }
        });
        Ok(())
    }
}

impl Classification {
    fn new(
        predicted: &Labels,
        evidence: Option<Evidence>,
        truth: &Labels,
        mut warn: impl FnMut(String),
    ) -> Result<Self> {
        let mut classes = predicted.classes().names();
        let known = classes.len();
        // A column of ids would give a line of output for each row.
        if truth.classes().count() > 2 * known + MAX_PRINTED_CLASSES {
            let count = truth.classes().count();
            return Err(Failure::Other(format!(
                "the labels have {count} classes, but the model has {known}"
            )));
        }
        // Class names are matched like column names, ignoring case and padding.
        let names = Header::new(&classes);
        let position = |name: String| {
            names.position(&name).unwrap_or_else(|_| {
                classes.push(name);
                classes.len() - 1
            })
        };
        let positions: Vec<usize> = truth.classes().names().into_iter().map(position).collect();
        let side = if classes.len() > MAX_CONFUSION_CLASSES { 0 } else { classes.len() };
        let mut confusion = vec![vec![0; side]; side];
        let (mut totals, mut correct) = (vec![0; classes.len()], vec![0; classes.len()]);
        for (&actual, &predicted_class) in truth.indices().iter().zip(predicted.indices()) {
            let actual = positions[actual];
            totals[actual] += 1;
            correct[actual] += usize::from(actual == predicted_class);
            confusion.get_mut(actual).into_iter().for_each(|row| row[predicted_class] += 1);
        }
        let rows = truth.indices().len();
        if let Some(example) = classes.get(known) {
            let count: usize = totals[known..].iter().sum();
            warn(format!(
                "{count} of {rows} rows have a class that training did not see, such as {example:?}"
            ));
        }
        let (common, most) = (0..totals.len())
            .map(|at| (at, totals[at]))
            .max_by_key(|own| own.1)
            .unwrap_or_default();
        let has_other_goal = evidence.is_some_and(|own| {
            own.model.threshold().is_some() || own.model.model_kind() == ModelKind::OneClass
        });
        if correct.iter().sum::<usize>() <= most && most < rows && !has_other_goal {
            warn(format!(
                "the model's accuracy is no better than the baseline of always predicting {:?}, which is {}",
                classes[common],
                percent(most as f64 / rows as f64)
            ));
        }
        let mut is_missed = Vec::from_iter(totals[..known].iter().map(|&total| total > 0));
        predicted.indices().iter().for_each(|&class| is_missed[class] = false);
        let missed =
            (0..known).filter(|&class| is_missed[class]).map(|class| classes[class].clone());
        never_predicted(&Vec::from_iter(missed)).into_iter().for_each(&mut warn);

        let actual = Vec::from_iter(truth.indices().iter().map(|&class| positions[class]));
        let is_one_class =
            evidence.is_some_and(|own| own.model.model_kind() == ModelKind::OneClass);
        let positive = (known == 2).then_some(usize::from(!is_one_class));
        let (mut rankings, mut areas) = (Vec::new(), Vec::new());
        for class in (0..known).filter(|&class| totals[class] > 0) {
            let Some(ranking) = evidence.and_then(|own| Ranking::new(own.values, &actual, class))
            else {
                continue;
            };
            if positive.is_none_or(|own| own == class) {
                areas.push([ranking.roc_auc(), ranking.average_precision()]);
            }
            rankings.extend((known <= MAX_PRINTED_CLASSES).then_some(ranking));
        }
        let [roc_auc, average_precision] = [0, 1].map(|at| {
            (!areas.is_empty())
                .then(|| areas.iter().map(|own| own[at]).sum::<f64>() / areas.len() as f64)
        });
        let log_probabilities =
            evidence.filter(|own| own.model.has_probabilities()).map(|own| own.values);
        let recall = |(correct, total)| (total > 0).then(|| correct as f64 / total as f64);
        let recalls: Vec<_> = correct.into_iter().zip(totals).map(recall).collect();
        let numbered = |indices| Labels::new(Classes::Texts(classes.clone()), indices);
        let truth = numbered(actual)?.into();
        let predicted = numbered(predicted.indices().to_vec())?.into();
        let measure = |score: Score| score.measure(&truth, &predicted, log_probabilities, None);
        Ok(Self {
            log_loss: log_probabilities.map_or(Ok(None), |_| measure(Score::LogLoss))?,
            accuracy: measure(Score::Accuracy)?.unwrap_or(f64::NAN),
            balanced_accuracy: measure(Score::BalancedAccuracy)?.unwrap_or(f64::NAN),
            f1: measure(Score::MacroF1)?.unwrap_or(f64::NAN),
            roc_auc,
            average_precision,
            positive: positive.map(|class| classes[class].clone()),
            baseline_accuracy: most as f64 / rows as f64,
            average_precisions: Object(
                rankings
                    .iter()
                    .map(|own| (classes[own.class].clone(), own.average_precision()))
                    .collect(),
            ),
            rankings,
            recall: Object(classes.iter().cloned().zip(recalls).collect()),
            classes,
            confusion,
        })
    }
}

impl Regression {
    fn new(predicted: &Target, truth: &Target) -> Result<Self> {
        let (overall, mut per_target) = (Errors::new(predicted, truth)?, Vec::new());
        if let (Some(predicted), Some(truth)) = (predicted.values(), truth.values()) {
            for j in (0..truth.columns()).filter(|_| truth.columns() > 1) {
                let column =
                    |all: &Array| Vec::from_iter((0..all.rows()).map(|i| all[i][j])).into();
                per_target.push(Errors::new(&column(predicted), &column(truth))?);
            }
        }
        Ok(Self { overall, per_target })
    }
}

impl Errors {
    fn new(predicted: &Target, truth: &Target) -> Result<Self> {
        let measure = |score: Score| score.measure(truth, predicted, None, None);
        Ok(Self {
            rmse: measure(Score::Rmse)?.unwrap_or(f64::INFINITY),
            r2: measure(Score::R2)?,
            mae: measure(Score::Mae)?.unwrap_or(f64::INFINITY),
        })
    }
}

impl Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        field(f, "rows", self.rows)?;
        if let Some(count) = self.outliers {
            let share = percent(count as f64 / self.rows as f64);
            field(f, "outliers", format_args!("{count} ({share})"))?;
        }
        match &self.comparison {
            Some(Comparison::Classification(scores)) => scores.fmt(f),
            Some(Comparison::Regression(scores)) => scores.fmt(f),
            None => Ok(()),
        }
    }
}

fn percent(share: f64) -> String {
    format!("{:.2} %", 100.0 * share)
}

/// Formats a value of the named metric for text output.
pub(super) fn score(name: &str, value: f64) -> String {
    match name {
        "accuracy" | "balanced_accuracy" => percent(value),
        // Six significant digits, whatever the target's unit.
        "rmse" | "mse" | "mae" => format!("{:?}", format!("{value:.5e}").parse().unwrap_or(value)),
        _ => format!("{value:.4}"),
    }
}

impl Display for Classification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        field(f, "accuracy", percent(self.accuracy))?;
        field(f, "balanced accuracy", percent(self.balanced_accuracy))?;
        field(f, "macro f1", score("f1", self.f1))?;
        if let Some((area, precision)) = self.roc_auc.zip(self.average_precision) {
            field(f, "roc auc", score("roc_auc", area))?;
            let each = self
                .average_precisions
                .0
                .iter()
                .map(|(class, own)| format!("{own:.4} for {class}"));
            let text = match self.positive {
                Some(_) => Vec::from_iter(each).join(", "),
                None => format!("{precision:.4}"),
            };
            field(f, "average precision", text)?;
        }
        if let Some(loss) = self.log_loss {
            field(f, "log loss", score("log_loss", loss))?;
        }

        let shown = if self.classes.len() > MAX_PRINTED_CLASSES { 0 } else { self.classes.len() };
        let corner = if shown > 0 { "true \\ predicted" } else { "class" };
        let heading = self.classes[..shown].iter().cloned();
        let mut lines: Vec<Vec<String>> =
            vec![[corner.into()].into_iter().chain(heading).chain(["recall".into()]).collect()];
        for (i, (class, recall)) in self.recall.0.iter().enumerate() {
            let counts = (0..shown).map(|j| self.confusion[i][j].to_string());
            let recall = recall.map_or("-".into(), percent);
            lines.push([class.clone()].into_iter().chain(counts).chain([recall]).collect());
        }
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
        let widths: Vec<usize> = (0..shown + 2).filter_map(width).collect();
        for line in &lines {
            write!(f, "\n{:<1$}", line[0], widths[0])?;
            line.iter()
                .zip(&widths)
                .skip(1)
                .try_for_each(|(cell, width)| write!(f, "  {cell:>width$}"))?;
        }
        writeln!(f)
    }
}

impl Display for Regression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.overall.fmt(f)?;
        (1..)
            .zip(&self.per_target)
            .try_for_each(|(target, errors)| write!(f, "\ntarget {target}\n{errors}"))
    }
}

impl Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        field(f, "rmse", score("rmse", self.rmse))?;
        let constant = || "not defined, because the target is constant".into();
        field(f, "r2", self.r2.map_or_else(constant, |r2| score("r2", r2)))?;
        field(f, "mae", score("mae", self.mae))
    }
}
