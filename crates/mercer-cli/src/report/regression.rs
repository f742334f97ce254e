//! A regressor's residuals, calibration and largest errors.

use mercer::Array;

use super::chart::{Axis, Chart, extent};
use super::examples::Candidate;
use super::{Evaluation, Page, decile_means};

/// Only this many targets get charts.
const MAX_TARGETS: usize = 4;

/// Adds the charts to the page, and returns each row with its error.
pub fn add(
    page: &mut Page,
    evaluation: &Evaluation,
    predicted: &Array,
    truth: &Array,
) -> Vec<Candidate> {
    let (rows, targets) = (truth.rows(), truth.columns());
    let mut candidates =
        Vec::from_iter((0..rows).map(|row| Candidate { row, severity: 0.0, score: None }));
    for target in 0..targets {
        let points = Vec::from_iter((0..rows).map(|i| (predicted[i][target], truth[i][target])));
        // Errors in different targets are compared as fractions of their ranges.
        let (low, high) = extent(points.iter().map(|point| point.1));
        for (candidate, (prediction, actual)) in candidates.iter_mut().zip(&points) {
            let severity = (actual - prediction).abs() / (high - low);
            if severity > candidate.severity {
                (candidate.severity, candidate.score) = (severity, Some(target));
            }
        }
        if target < MAX_TARGETS {
            let name = evaluation.names.target(target);
            let heading = match targets {
                1 => "Residuals and calibration".into(),
                _ => format!("Residuals and calibration: {name} ({} of {targets})", target + 1),
            };
            page.sections.push((heading, charts(&name, points)));
        }
    }
    candidates.retain(|candidate| candidate.score.is_some());
    candidates
}

/// The charts of one target's predicted and true values.
fn charts(name: &str, points: Vec<(f64, f64)>) -> Vec<Chart> {
    let (low, high) = extent(points.iter().flat_map(|&(prediction, actual)| [prediction, actual]));
    let axis = |side: &str| Axis::new(format!("{side} {name}"), [low, high]);
    let caption = "The joined points are the means within each decile of the predictions. \
                   For a well-calibrated model, they lie on the dashed line.";
    let calibration =
        Chart::new("True against predicted", caption, axis("Predicted"), axis("True"));

    let residual_points = Vec::from_iter(
        points.iter().map(|(prediction, actual)| (*prediction, actual - prediction)),
    );
    let sizes = Vec::from_iter(residual_points.iter().map(|point| point.1));
    let label = "Residual (true − predicted)";
    let y = Axis::new(label, sizes.iter().copied().chain([0.0]));
    let caption = "A curved pattern shows structure that the model misses. A fan shape shows that \
                   the size of the errors depends on the prediction.";
    let residuals = Chart::new("Residuals", caption, axis("Predicted"), y);
    let caption = "To the right of the dashed line, the prediction was too low.";
    vec![
        calibration
            .dots(&points)
            .markers(decile_means(points))
            .reference_line((low, low), (high, high)),
        residuals.dots(&residual_points).reference_line((low, 0.0), (high, 0.0)),
        Chart::histogram("Spread of the residuals", caption, label.into(), &sizes)
            .with_line_at_zero(),
    ]
}
