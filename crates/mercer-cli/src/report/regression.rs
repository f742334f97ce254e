//! A regressor's residuals, calibration and largest errors.

use mercer::internal::ModelExt;
use mercer::{Array, Context};

use super::chart::{Axis, Chart, extent};
use super::examples::Candidate;
use super::{Evaluation, Page, decile_means};
use crate::failure::Result;

/// Only this many targets get charts.
const MAX_TARGETS: usize = 4;
/// Some levels of a normal interval, each with its half-width in standard deviations.
const LEVELS: [(f64, f64); 7] = [
    (0.2, 0.2533),
    (0.4, 0.5244),
    (0.6, 0.8416),
    (0.8, 1.2816),
    (0.9, 1.6449),
    (0.95, 1.96),
    (0.99, 2.5758),
];

/// Adds the charts to the page, and returns each row with its error.
pub fn add(
    page: &mut Page,
    evaluation: &Evaluation,
    predicted: &Array,
    truth: &Array,
    context: &Context,
) -> Result<Vec<Candidate>> {
    let Evaluation { model, rows, .. } = evaluation;
    let radii = model
        .process()
        .is_ok()
        .then(|| model.radii_given(rows, None, LEVELS[5].0, context))
        .transpose()?;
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
            let coverage = radii.as_ref().map(|radii| {
                let error = |(i, (prediction, actual)): (usize, &(f64, f64))| {
                    (actual - prediction).abs() * LEVELS[5].1 / radii[i][target]
                };
                coverage(&Vec::from_iter(points.iter().enumerate().map(error)))
            });
            page.sections
                .push((heading, charts(&name, points).into_iter().chain(coverage).collect()));
        }
    }
    candidates.retain(|candidate| candidate.score.is_some());
    Ok(candidates)
}

/// How often a Gaussian process's intervals hold the truth, from its errors in standard deviations.
fn coverage(errors: &[f64]) -> Chart {
    let held = |radius: f64| {
        errors.iter().filter(|&&error| error <= radius).count() as f64 / errors.len() as f64
    };
    let caption = format!(
        "The 95 % intervals hold {:.1} % of the true values. Below the dashed line, intervals are too narrow.",
        100.0 * held(LEVELS[5].1)
    );
    let axis = |label: &str| Axis::new(label, [0.0, 1.0]);
    Chart::new(
        "Coverage of the intervals",
        caption,
        axis("Level"),
        axis("Share of the true values held"),
    )
    .markers(LEVELS.map(|(level, radius)| ((level, held(radius)), 0.0)))
    .reference_line((0.0, 0.0), (1.0, 1.0))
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
