//! A classifier's ROC, precision-recall and calibration curves.

use super::chart::{Axis, Chart};
use super::decile_means;
use crate::output::{Evaluation, Ranking};

/// The ROC and precision-recall curves of the rarer of two classes, or of each class against the rest.
pub fn ranking_charts(evaluation: &Evaluation) -> Vec<Chart> {
    let rankings = evaluation.scores.rankings();
    let subject = match rankings {
        [] => return Vec::new(),
        [only] => format!(
            "The curve is for the class {}, at every threshold.",
            evaluation.names.classes[only.class]
        ),
        _ => "Each curve is one class against the rest, at every threshold.".into(),
    };
    let chart = |title, about: &str, [x, y]: [&str; 2], curve: fn(&Ranking) -> Vec<(f64, f64)>| {
        let [x, y] = [x, y].map(|label| Axis::new(label, [0.0, 1.0]));
        let add = |chart: Chart, ranking: &Ranking| {
            chart.curve(&evaluation.names.classes[ranking.class], &curve(ranking))
        };
        rankings.iter().fold(Chart::new(title, format!("{subject} {about}"), x, y), add)
    };
    let chance = "The dashed line is what guessing would give.";
    let roc =
        chart("ROC curve", chance, ["False positive rate", "True positive rate"], Ranking::roc);
    let precision = |about| {
        chart("Precision and recall", about, ["Recall", "Precision"], Ranking::precision_recall)
    };
    let precision = match rankings {
        [only] => {
            precision(chance).reference_line((0.0, only.prevalence()), (1.0, only.prevalence()))
        }
        _ => precision("Point at a curve to see its class."),
    };
    vec![roc.reference_line((0.0, 0.0), (1.0, 1.0)), precision]
}

/// How often the second of two classes occurs, against its probability. `points` has the probability and
/// the outcome of each row.
pub fn calibration_chart(class: &str, points: Vec<(f64, f64)>) -> Chart {
    let bins = decile_means(points);
    let top = bins.iter().map(|((x, y), _)| x.max(*y)).fold(0.01, f64::max);
    let caption = format!(
        "The rows are grouped into deciles of their probability of the class {class}. On the dashed line, \
         the class occurs as often as the model says."
    );
    let [x, y] =
        ["Predicted probability", "Observed frequency"].map(|label| Axis::new(label, [0.0, top]));
    Chart::new("Calibration curve", caption, x, y)
        .markers(bins)
        .reference_line((0.0, 0.0), (top, top))
}
