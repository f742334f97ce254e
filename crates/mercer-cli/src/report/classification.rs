//! A classifier's confusion matrix, calibration and most confident mistakes.

use std::cmp::{Ordering, Reverse};

use mercer::internal::{MatrixExt, ModelExt, ModelKind};
use mercer::{Array, Context, Header, Labels};
use serde::Deserialize;
use serde_json::Value;

use super::cases::Pick;
use super::chart::{Axis, Chart};
use super::{Page, Trial, deciles, means, percent};
use crate::failure::Result;

/// With more classes than this, the matrix has only those that are most often confused.
const MAX_CLASSES: usize = 30;
const MAX_PAIRS: usize = 8;

pub struct Confusion {
    pub lines: Vec<Line>,
    /// How many classes there are, with those that have no line.
    pub classes: usize,
    /// Whether the names are too long to stand upright over their columns.
    pub turned: bool,
    /// The commonest mistakes: the true class, the predicted one and the count.
    pub pairs: Vec<(String, String, usize)>,
}

/// One true class.
pub struct Line {
    pub name: String,
    /// For each predicted class, the count, a shade from 0 to 100, and whether it is the true one.
    pub cells: Vec<(usize, usize, bool)>,
    pub recall: String,
}

impl Confusion {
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

        // Mistakes have a scale of their own, or a good model's would all be white.
        let most_wrong = pairs.first().map_or(1, |&(i, j)| counts[i][j]);
        let most_right = all().map(|class| counts[class][class]).max()?.max(1);
        let cell = |i: usize, j: usize| {
            let share = counts[i][j] as f64 / if i == j { most_right } else { most_wrong } as f64;
            (counts[i][j], (100.0 * share.sqrt()) as usize, i == j)
        };
        let line = |&i: &usize| Line {
            name: names[i].clone(),
            cells: shown.iter().map(|&j| cell(i, j)).collect(),
            recall: scores["recall"][&names[i]].as_f64().map_or("–".into(), |x| percent(x, 1)),
        };
        let pair = |&(i, j): &(usize, usize)| (names[i].clone(), names[j].clone(), counts[i][j]);
        Some(Self {
            lines: shown.iter().map(line).collect(),
            classes: names.len(),
            turned: shown.len() > 5 && shown.iter().any(|&class| names[class].chars().count() > 4),
            pairs: pairs.iter().take(MAX_PAIRS).map(pair).collect(),
        })
    }
}

/// Adds the calibration to the page, and returns the mistakes with how sure the model was of each.
pub fn add(
    page: &mut Page,
    trial: &Trial,
    predicted: &Labels,
    truth: &Labels,
    context: &Context,
) -> Result<Vec<Pick>> {
    let known = Header::new(&trial.legend.classes);
    let own = Vec::from_iter(truth.classes().names().iter().map(|name| known.position(name).ok()));
    let is_paired = trial.model.model_kind() == ModelKind::Svm && trial.legend.classes.len() > 2;
    let margins = match &trial.logs {
        Some(_) => None,
        None if is_paired => Some(contests(trial, predicted, context)?),
        None => Some(trial.model.class_scores(&trial.rows, context)?),
    };
    let Some(scores) = trial.logs.as_ref().or(margins.as_ref()) else { return Ok(Vec::new()) };

    let (mut points, mut picks) = (Vec::new(), Vec::new());
    for (row, (&guess, &actual)) in predicted.indices().iter().zip(truth.indices()).enumerate() {
        // Neighbors give most classes a share of 0, so it is the shares that are compared.
        let score = |class: usize| match scores[row] {
            [shared] => {
                if class == 1 {
                    shared
                } else {
                    0.0
                }
            }
            ref logs if trial.model.model_kind() == ModelKind::Neighbors => logs[class].exp(),
            ref each => each[class],
        };
        let confidence = match &trial.logs {
            Some(logs) => logs[row][guess].exp(),
            None => {
                let others = (0..trial.legend.classes.len()).filter(|&class| class != guess);
                score(guess) - others.map(score).fold(f64::MIN, f64::max)
            }
        };
        let is_right = own[actual] == Some(guess);
        points.push((confidence, f64::from(is_right)));
        if !is_right {
            // A class that training never saw says little about the model, so it comes last.
            let badness = own[actual].map_or(f64::MIN, |actual| score(guess) - score(actual));
            let contest = |actual| trial.legend.contest(guess, actual);
            picks.push(Pick {
                row,
                badness,
                score: own[actual].filter(|_| is_paired).map(contest),
            });
        }
    }
    let right = Axis::new("Share predicted correctly", [0.0, 1.0]);
    let charts = if trial.logs.is_some() {
        let bins = means(&points, |confidence| (10.0 * confidence) as usize);
        let gap: f64 = bins.iter().map(|((said, was), share)| share * (said - was).abs()).sum();
        let caption = format!(
            "Below the dashed line the model is too sure of itself. Larger points have more rows. \
             The mean gap is {:.1} percentage points.",
            100.0 * gap
        );
        let label = "Probability of the predicted class";
        let chart = Chart::new("Reliability", caption, Axis::new(label, [0.0, 1.0]), right);
        let said = Vec::from_iter(points.iter().map(|point| point.0));
        vec![
            chart.marks(bins).guide((0.0, 0.0), (1.0, 1.0)),
            Chart::histogram("Confidence", "How sure the model was.", label.into(), &said),
        ]
    } else {
        let bins = deciles(points);
        let x = Axis::new("Lead over the next class", bins.iter().map(|bin| bin.0.0).chain([0.0]));
        let caption = "This model gives no probabilities, so the rows are put in tenths by how \
                       far the predicted class's score led.";
        vec![Chart::new("Accuracy by margin", caption, x, right).marks(bins)]
    };
    page.sections.push(("Calibration".into(), charts));
    Ok(picks)
}

/// Each class's score in its contest with the predicted one. Votes would hide how close that was.
fn contests(trial: &Trial, predicted: &Labels, context: &Context) -> Result<Array> {
    const SCORES_AT_A_TIME: usize = 1 << 22;
    let (rows, classes) = (trial.rows.rows(), trial.legend.classes.len());
    let mut all = Vec::with_capacity(rows * classes);
    for batch in Vec::from_iter(0..rows).chunks(SCORES_AT_A_TIME.div_ceil(classes * classes)) {
        let scores = trial.model.scores(&trial.rows.select(batch), context)?;
        for (at, &row) in batch.iter().enumerate() {
            let guess = predicted.indices()[row];
            all.extend((0..classes).map(|class| match class.cmp(&guess) {
                Ordering::Equal => 0.0,
                Ordering::Less => scores[at][trial.legend.contest(class, guess)],
                Ordering::Greater => -scores[at][trial.legend.contest(class, guess)],
            }));
        }
    }
    Ok(Array::new(all, rows, classes)?)
}
