//! A classifier's confusion matrix, calibration and most confident mistakes.

use std::cmp::{Ordering, Reverse};

use mercer::internal::{MatrixExt, ModelExt, ModelKind};
use mercer::{Array, Context, Header, Labels};
use serde::Deserialize;
use serde_json::Value;

use super::chart::{Axis, Chart};
use super::curves::{calibration_chart, ranking_charts};
use super::examples::Candidate;
use super::{Evaluation, Page, bin_means, decile_means, percent};
use crate::failure::Result;

/// With more classes than this, the matrix has only those that are most often confused.
const MAX_CLASSES: usize = 30;
const MAX_PAIRS: usize = 8;

pub struct ConfusionMatrix {
    pub lines: Vec<ConfusionRow>,
    /// The number of classes, including those that are not shown.
    pub classes: usize,
    /// Whether the class names are too long to be written horizontally above their columns.
    pub rotates_labels: bool,
    /// The most common mistakes: the true class, the predicted one and the count.
    pub pairs: Vec<(String, String, usize)>,
}

/// One true class.
pub struct ConfusionRow {
    pub name: String,
    /// For each predicted class, the count, a shade from 0 to 100, and whether it is the true one.
    pub cells: Vec<(usize, usize, bool)>,
    pub recall: String,
}

impl ConfusionMatrix {
    pub fn of(scores: &Value) -> Option<Self> {
        let names = Vec::<String>::deserialize(&scores["classes"]).ok()?;
        let counts = Vec::<Vec<usize>>::deserialize(&scores["confusion"]).ok()?;
        let all = || 0..names.len();
        let mut pairs = Vec::from_iter(
            all()
                .flat_map(|i| all().map(move |j| (i, j)))
                .filter(|&(i, j)| i != j && counts[i][j] > 0),
        );
        pairs.sort_by_key(|&(i, j)| Reverse(counts[i][j]));
        let mut shown = Vec::new();
        for class in pairs.iter().flat_map(|&(i, j)| [i, j]).chain(all()) {
            if shown.len() < MAX_CLASSES && !shown.contains(&class) {
                shown.push(class);
            }
        }
        shown.sort_unstable();

        // Mistakes have their own color scale. Otherwise a good model's mistakes would all look white.
        let most_wrong = pairs.first().map_or(1, |&(i, j)| counts[i][j]);
        let most_correct = all().map(|class| counts[class][class]).max()?.max(1);
        let cell = |i: usize, j: usize| {
            let share = counts[i][j] as f64 / if i == j { most_correct } else { most_wrong } as f64;
            (counts[i][j], (100.0 * share.sqrt()) as usize, i == j)
        };
        let line = |&i: &usize| ConfusionRow {
            name: names[i].clone(),
            cells: shown.iter().map(|&j| cell(i, j)).collect(),
            recall: scores["recall"][&names[i]].as_f64().map_or("–".into(), |x| percent(x, 1)),
        };
        let pair = |&(i, j): &(usize, usize)| (names[i].clone(), names[j].clone(), counts[i][j]);
        Some(Self {
            lines: shown.iter().map(line).collect(),
            classes: names.len(),
            rotates_labels: shown.len() > 5
                && shown.iter().any(|&class| names[class].chars().count() > 4),
            pairs: pairs.iter().take(MAX_PAIRS).map(pair).collect(),
        })
    }
}

/// Adds the curves and the calibration charts to the page, and returns the mistakes with the model's confidence.
pub fn add(
    page: &mut Page,
    evaluation: &Evaluation,
    predicted: &Labels,
    truth: &Labels,
    context: &Context,
) -> Result<Vec<Candidate>> {
    let known = Header::new(&evaluation.names.classes);
    let model_classes =
        Vec::from_iter(truth.classes().names().iter().map(|name| known.position(name).ok()));
    let is_one_vs_one =
        evaluation.model.model_kind() == ModelKind::Svm && evaluation.names.classes.len() > 2;
    let margins = match &evaluation.log_probabilities {
        Some(_) => None,
        None if is_one_vs_one => Some(pairwise_margins(evaluation, predicted, context)?),
        None => Some(evaluation.model.class_scores(&evaluation.rows, context)?),
    };
    let Some(scores) = evaluation.log_probabilities.as_ref().or(margins.as_ref()) else {
        return Ok(Vec::new());
    };

    let (mut points, mut candidates) = (Vec::new(), Vec::new());
    for (row, (&predicted_class, &actual)) in
        predicted.indices().iter().zip(truth.indices()).enumerate()
    {
        // k-NN gives most classes probability 0, so probabilities are compared instead of their logs.
        let score = |class: usize| match scores[row] {
            [shared] => {
                if class == 1 {
                    shared
                } else {
                    0.0
                }
            }
            ref log_probabilities if evaluation.model.model_kind() == ModelKind::Neighbors => {
                log_probabilities[class].exp()
            }
            ref each => each[class],
        };
        let confidence = match &evaluation.log_probabilities {
            Some(log_probabilities) => log_probabilities[row][predicted_class].exp(),
            None => {
                let others =
                    (0..evaluation.names.classes.len()).filter(|&class| class != predicted_class);
                score(predicted_class) - others.map(score).fold(f64::MIN, f64::max)
            }
        };
        let is_correct = model_classes[actual] == Some(predicted_class);
        points.push((confidence, f64::from(is_correct)));
        if !is_correct {
            // A class that training never saw says little about the model, so it comes last.
            let severity = model_classes[actual]
                .map_or(f64::MIN, |actual| score(predicted_class) - score(actual));
            let pair_index = |actual| evaluation.names.pair_index(predicted_class, actual);
            candidates.push(Candidate {
                row,
                severity,
                score: model_classes[actual].filter(|_| is_one_vs_one).map(pair_index),
            });
        }
    }
    let y = Axis::new("Accuracy", [0.0, 1.0]);
    let mut charts = if evaluation.log_probabilities.is_some() {
        let bins = bin_means(&points, |confidence| (10.0 * confidence) as usize);
        let calibration_error: f64 = bins
            .iter()
            .map(|((confidence, accuracy), share)| share * (confidence - accuracy).abs())
            .sum();
        let caption = format!(
            "Points below the dashed line show that the model is overconfident. Larger points stand \
             for more rows. The expected calibration error is {:.1} percentage points.",
            100.0 * calibration_error
        );
        let label = "Probability of the predicted class";
        let chart = Chart::new("Reliability", caption, Axis::new(label, [0.0, 1.0]), y);
        let confidence = Vec::from_iter(points.iter().map(|point| point.0));
        vec![
            chart.markers(bins).reference_line((0.0, 0.0), (1.0, 1.0)),
            Chart::histogram(
                "Confidence",
                "This is the distribution of the probability that the model gave to its predicted class.",
                label.into(),
                &confidence,
            ),
        ]
    } else {
        let bins = decile_means(points);
        let x =
            Axis::new("Margin over the next class", bins.iter().map(|bin| bin.0.0).chain([0.0]));
        let caption = "This model gives no probabilities, so the rows are grouped into deciles of \
                       the margin between the predicted class's score and the next best score.";
        vec![Chart::new("Accuracy by margin", caption, x, y).markers(bins)]
    };
    if let (Some(logs), [_, positive]) =
        (&evaluation.log_probabilities, &evaluation.names.classes[..])
    {
        let outcomes =
            truth.indices().iter().map(|&actual| f64::from(model_classes[actual] == Some(1)));
        let points = (0..logs.rows()).map(|row| logs[row][1].exp()).zip(outcomes);
        charts.insert(0, calibration_chart(positive, points.collect()));
    }
    let curves = Some(ranking_charts(evaluation)).filter(|curves| !curves.is_empty());
    page.sections.extend(curves.map(|curves| ("Thresholds".into(), curves)));
    page.sections.push(("Calibration".into(), charts));
    Ok(candidates)
}

/// Each class's one-vs-one score against the predicted class. Vote counts would hide a close call.
fn pairwise_margins(
    evaluation: &Evaluation,
    predicted: &Labels,
    context: &Context,
) -> Result<Array> {
    const SCORES_AT_A_TIME: usize = 1 << 22;
    let (rows, classes) = (evaluation.rows.rows(), evaluation.names.classes.len());
    let mut all = Vec::with_capacity(rows * classes);
    for batch in Vec::from_iter(0..rows).chunks(SCORES_AT_A_TIME.div_ceil(classes * classes)) {
        let scores = evaluation.model.scores(&evaluation.rows.select(batch), context)?;
        for (at, &row) in batch.iter().enumerate() {
            let predicted_class = predicted.indices()[row];
            all.extend((0..classes).map(|class| match class.cmp(&predicted_class) {
                Ordering::Equal => 0.0,
                Ordering::Less => scores[at][evaluation.names.pair_index(class, predicted_class)],
                Ordering::Greater => {
                    -scores[at][evaluation.names.pair_index(class, predicted_class)]
                }
            }));
        }
    }
    Ok(Array::new(all, rows, classes)?)
}
