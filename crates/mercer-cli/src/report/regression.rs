//! A regressor's residuals, calibration and largest errors.

use mercer::Array;

use super::cases::Pick;
use super::chart::{Axis, Chart, extent};
use super::{Page, Trial, deciles};

/// Only this many targets get charts.
const MAX_TARGETS: usize = 4;

/// Adds the charts to the page, and returns each row with its error.
pub fn add(page: &mut Page, trial: &Trial, predicted: &Array, truth: &Array) -> Vec<Pick> {
    let (rows, targets) = (truth.rows(), truth.columns());
    let mut picks = Vec::from_iter((0..rows).map(|row| Pick { row, badness: 0.0, score: None }));
    for target in 0..targets {
        let points = Vec::from_iter((0..rows).map(|i| (predicted[i][target], truth[i][target])));
        // Errors in different targets are compared as shares of their ranges.
        let (low, high) = extent(points.iter().map(|point| point.1));
        for (pick, (guess, actual)) in picks.iter_mut().zip(&points) {
            let badness = (actual - guess).abs() / (high - low);
            if badness > pick.badness {
                (pick.badness, pick.score) = (badness, Some(target));
            }
        }
        if target < MAX_TARGETS {
            let name = trial.legend.target(target);
            let heading = match targets {
                1 => "Residuals and calibration".into(),
                _ => format!("Residuals and calibration: {name} ({} of {targets})", target + 1),
            };
            page.sections.push((heading, charts(&name, points)));
        }
    }
    picks.retain(|pick| pick.score.is_some());
    picks
}

/// The charts of one target's predicted and true values.
fn charts(name: &str, points: Vec<(f64, f64)>) -> Vec<Chart> {
    let (low, high) = extent(points.iter().flat_map(|&(guess, actual)| [guess, actual]));
    let axis = |side: &str| Axis::new(format!("{side} {name}"), [low, high]);
    let caption = "The joined points are the means of each tenth of the predictions. \
                   A calibrated model has them on the dashed line.";
    let calibration =
        Chart::new("True against predicted", caption, axis("Predicted"), axis("True"));

    let misses = Vec::from_iter(points.iter().map(|(guess, actual)| (*guess, actual - guess)));
    let sizes = Vec::from_iter(misses.iter().map(|miss| miss.1));
    let label = "Residual (true − predicted)";
    let y = Axis::new(label, sizes.iter().copied().chain([0.0]));
    let caption = "A curve is structure that the model misses, and a fan is error that varies.";
    let residuals = Chart::new("Residuals", caption, axis("Predicted"), y);
    let caption = "To the right of the dashed line, the prediction was too low.";
    vec![
        calibration.dots(&points).marks(deciles(points)).guide((low, low), (high, high)),
        residuals.dots(&misses).guide((low, 0.0), (high, 0.0)),
        Chart::histogram("Spread of the residuals", caption, label.into(), &sizes).parted_at_zero(),
    ]
}
