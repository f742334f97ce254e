//! The HTML page that `mercer report` writes. Imports `output` and `failure`.
//!
//! These files decide what is shown. All markup is in `templates/`, where every value is escaped.

mod chart;
mod classification;
mod curves;
mod examples;
mod image;
mod importance;
mod regression;

pub use image::Picture;

use std::collections::BTreeSet;

use askama::Template;
use mercer::internal::{ModelExt, ModelKind};
use mercer::{Array, Context, Model, Target, Tuning};
use serde_json::Value;

use self::chart::{Axis, Chart};
use self::classification::ConfusionMatrix;
use self::examples::{Candidate, Examples};
use self::importance::Importance;
use crate::failure::Result;
use crate::output::{Evaluation, Summary, fields, significant};

#[derive(Default, Template)]
#[template(path = "report.html")]
pub struct Page {
    title: String,
    kind: &'static str,
    warnings: Vec<String>,
    /// Each score's name and value.
    scores: Vec<(String, String)>,
    confusion: Option<ConfusionMatrix>,
    /// Headings, each with its charts.
    sections: Vec<(String, Vec<Chart>)>,
    examples: Option<Examples>,
    importance: Option<Importance>,
    fit: Vec<(String, String)>,
    /// The column names, followed by a row for each parameter setting that tuning tried.
    settings: Vec<Vec<String>>,
}

impl Page {
    pub fn new(
        title: String,
        warnings: Vec<String>,
        evaluation: &Evaluation,
        image: Option<Picture>,
        seed: u64,
        context: &Context,
    ) -> Result<Self> {
        let Evaluation { model, rows, .. } = evaluation;
        // Reading the JSON output of `evaluate` keeps the two commands' scores the same.
        let scores = serde_json::json!(evaluation.scores);
        let mut page = Self {
            title,
            kind: model.kind(),
            warnings,
            scores: headline_scores(scores.clone(), evaluation),
            confusion: ConfusionMatrix::of(&scores),
            importance: Importance::of(evaluation, image, seed, context)?,
            fit: fields(&Summary::new(model)),
            settings: model.tuning().map(settings).unwrap_or_default(),
            ..Self::default()
        };
        let mut candidates = match (&evaluation.predicted, &evaluation.truth) {
            (Target::Labels(predicted), Some(Target::Labels(truth))) => {
                classification::add(&mut page, evaluation, predicted, truth, context)?
            }
            (Target::Values(predicted), Some(Target::Values(truth))) => {
                regression::add(&mut page, evaluation, predicted, truth, context)?
            }
            (Target::Values(components), _) => {
                page.sections.push(("Components".into(), component_charts(model, components)));
                return Ok(page);
            }
            _ => Vec::new(),
        };
        if model.model_kind() == ModelKind::OneClass {
            let values = model.scores(rows, context)?.into_vec();
            let caption =
                "Rows with a negative score, to the left of the dashed line, are outliers.";
            let chart =
                Chart::histogram("Scores", caption, "Score".into(), &values).with_line_at_zero();
            page.sections.push(("Outliers".into(), vec![chart]));
            if evaluation.truth.is_none() {
                let candidate =
                    |(row, value): (_, &f64)| Candidate { row, severity: -value, score: None };
                candidates = values.iter().enumerate().map(candidate).collect();
            }
        }
        let ranking = page.importance.as_ref().map_or(&[][..], |found| &found.ranking);
        page.examples = Some(Examples::new(evaluation, candidates, image, ranking, context)?);
        Ok(page)
    }
}

fn headline_scores(mut scores: Value, evaluation: &Evaluation) -> Vec<(String, String)> {
    let mut precision = String::from("Average precision");
    if let [rarer] = evaluation.scores.rankings() {
        precision += &format!(" for {}", evaluation.names.classes[rarer.class]);
        scores["average_precision"] = rarer.average_precision().into();
    }
    type Format = fn(f64) -> String;
    let (plain, fixed): (Format, Format) = (|x| significant(x, 4), |x| format!("{x:.4}"));
    let known: [(_, &str, Format); 11] = [
        ("accuracy", "Accuracy", |share| percent(share, 2)),
        ("balanced_accuracy", "Balanced accuracy", |share| percent(share, 2)),
        ("f1", "Macro F1", fixed),
        ("roc_auc", "ROC AUC", fixed),
        ("average_precision", &precision, fixed),
        ("log_loss", "Log loss", fixed),
        ("r2", "R²", fixed),
        ("rmse", "Root-mean-square error", plain),
        ("mae", "Mean absolute error", plain),
        ("outliers", "Outliers", plain),
        ("rows", "Rows", plain),
    ];
    let shown =
        |(key, name, format): (_, &str, Format)| Some((name.into(), format(scores[key].as_f64()?)));
    known.into_iter().filter_map(shown).collect()
}

fn settings(tuning: &Tuning) -> Vec<Vec<String>> {
    const MOST: usize = 300;
    let names = BTreeSet::from_iter(tuning.trials.iter().flat_map(|trial| trial.parameters.keys()));
    let number = |value: Option<&f64>| value.map_or("–".into(), |&value| significant(value, 5));
    let heads = names.iter().map(|name| name.to_string());
    let mut lines = vec![heads.chain(["rows".into(), tuning.score.replace('_', " ")]).collect()];
    for trial in &tuning.trials[tuning.trials.len().saturating_sub(MOST)..] {
        let cells = names.iter().map(|&name| number(trial.parameters.get(name)));
        lines.push(cells.chain([trial.rows.to_string(), number(trial.score.as_ref())]).collect());
    }
    lines
}

fn percent(share: f64, decimals: usize) -> String {
    format!("{:.decimals$}\u{a0}%", 100.0 * share)
}

/// Charts of a PCA model's eigenvalues, and of the rows projected on its first components.
fn component_charts(model: &Model, components: &Array) -> Vec<Chart> {
    let values = model.eigenvalues().unwrap_or_default();
    let spectrum = (1..=40).zip(values).map(|(rank, &value)| ((f64::from(rank), value), 0.0));
    let x = Axis::new("Component", [0.0, values.len().clamp(5, 40) as f64]);
    let y = Axis::new("Eigenvalue", values.iter().copied().chain([0.0]));
    let caption = "Each eigenvalue measures the variance of the training rows along one component.";
    let along = |j: usize| Vec::from_iter((0..components.rows()).map(|row| components[row][j]));
    let axis = |j: usize| Axis::new(format!("Component {}", j + 1), along(j));
    let (title, about) = (
        "Projected rows",
        "The rows are projected on the leading components of the kernel's feature space.",
    );
    let rows = match components.columns() {
        1 => Chart::histogram(title, about, "Component 1".into(), &along(0)),
        _ => Chart::new(title, about, axis(0), axis(1))
            .dots(&Vec::from_iter(along(0).into_iter().zip(along(1)))),
    };
    vec![Chart::new("Spectrum", caption, x, y).markers(spectrum), rows]
}

/// Splits the points into deciles of x, keeping ties together, and returns their [`bin_means`].
fn decile_means(mut points: Vec<(f64, f64)>) -> Vec<((f64, f64), f64)> {
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let cuts = Vec::from_iter((1..10).map(|tenth| points[tenth * points.len() / 10].0));
    bin_means(&points, |x| cuts.partition_point(|&cut| cut <= x))
}

/// The mean point of each nonempty bin, with the fraction of all points that the bin holds.
fn bin_means(points: &[(f64, f64)], bin: impl Fn(f64) -> usize) -> Vec<((f64, f64), f64)> {
    let mut sums = [(0.0, 0.0, 0.0); 10];
    for &(x, y) in points {
        let sum = &mut sums[bin(x).min(9)];
        *sum = (sum.0 + x, sum.1 + y, sum.2 + 1.0);
    }
    let mean = |(x, y, count)| ((x / count, y / count), count / points.len() as f64);
    sums.into_iter().filter(|sum| sum.2 > 0.0).map(mean).collect()
}
