//! The summary that `train` and `inspect` print: the model, its parameters and its fit report.

use std::fmt::{self, Display};

use mercer::internal::{ModelExt, ModelKind, PreparationExt};
use mercer::{FitReport, Model, Preparation, Scale, Tuning};
use serde::Serialize;
use serde_json::Value;

use super::scores::score;
use super::{Object, field, list, significant, yes_or_no};
use crate::input::Origin;

/// Text output rounds parameters to this many significant digits. JSON output does not round.
const DIGITS: usize = 4;

#[derive(Serialize)]
pub struct Summary<'a> {
    model: &'static str,
    task: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_reason: Option<String>,
    targets: Vec<String>,
    classes: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    threshold: Option<f64>,
    rows: usize,
    features: usize,
    columns: Option<&'a [String]>,
    scale: Scale,
    parameters: Object<&'static str, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    support_vectors: Option<usize>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    support_vectors_by_class: &'a [usize],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    eigenvalues: &'a [f64],
    /// For each part of a Gaussian process's kernel, each feature's length scale.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    length_scales: Vec<Object<String, f64>>,
    fit: &'a FitReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    tuning: Option<&'a Tuning>,
    #[serde(skip_serializing_if = "Option::is_none")]
    importances: Option<Object<String, f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

impl<'a> Summary<'a> {
    pub fn new(model: &'a Model) -> Self {
        let machine = model.expansion().filter(|_| model.steps().is_some());
        Self {
            model: model.kind(),
            task: match model.model_kind() {
                ModelKind::OneClass => "find outliers",
                ModelKind::Density => "estimate a density",
                ModelKind::Process => "regress",
                ModelKind::Pca
                | ModelKind::Nystroem
                | ModelKind::Fourier
                | ModelKind::Convolution => "transform",
                ModelKind::Ridge | ModelKind::Logistic | ModelKind::Svm | ModelKind::Neighbors => {
                    if model.classes().is_some() {
                        "classify"
                    } else {
                        "regress"
                    }
                }
            },
            task_reason: None,
            targets: Origin::of(model).targets,
            classes: model.classes().map(|classes| classes.names()),
            threshold: model.threshold(),
            rows: model.training_rows(),
            features: model.features(),
            columns: model.preparation().and_then(Preparation::names),
            scale: model.preparation().map_or(Scale::None, PreparationExt::scale_method),
            parameters: Object(model.parameters()),
            support_vectors: machine.map(|machine| machine.support().len()),
            support_vectors_by_class: machine.map_or(&[], |machine| machine.class_sizes()),
            eigenvalues: model.eigenvalues().unwrap_or_default(),
            length_scales: length_scales(model),
            fit: model.report(),
            tuning: model.tuning(),
            importances: model.feature_importances().map(Object),
            seconds: None,
        }
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        field(f, "model", self.model)?;
        match &self.task_reason {
            Some(reason) => field(f, "task", format_args!("{} ({reason})", self.task))?,
            None => field(f, "task", self.task)?,
        }
        list(f, "target", &self.targets)?;
        list(f, "classes", self.classes.as_deref().unwrap_or_default())?;
        if let Some((threshold, classes)) = self.threshold.zip(self.classes.as_ref()) {
            let threshold = significant(threshold, DIGITS);
            field(
                f,
                "threshold",
                format_args!("{threshold}, on the probability of {}", classes[1]),
            )?;
        }
        field(f, "rows", self.rows)?;
        list(f, "columns", self.columns.unwrap_or_default())?;
        field(f, "features", self.features)?;
        field(f, "scale", format!("{:?}", self.scale).to_lowercase())?;
        for (name, value) in &self.parameters.0 {
            field(
                f,
                name,
                rounded(&value.as_str().map_or_else(|| value.to_string(), String::from)),
            )?;
        }
        for Object(scales) in &self.length_scales {
            let scales = scales
                .iter()
                .map(|(name, scale)| format!("{name} {}", significant(*scale, DIGITS)));
            list(f, "length scales", &Vec::from_iter(scales))?;
        }
        if let Some(count) = self.support_vectors {
            field(f, "support vectors", count)?;
        }
        let by_class = self.classes.iter().flatten().zip(self.support_vectors_by_class);
        list(f, "  by class", &Vec::from_iter(by_class.map(|(class, n)| format!("{class}: {n}"))))?;
        let eigenvalues = self.eigenvalues.iter().map(|value| format!("{value:.3e}"));
        list(f, "eigenvalues", &Vec::from_iter(eigenvalues))?;

        let fit = self.fit;
        field(f, "solver", format_args!("{} ({})", fit.solver, fit.reason))?;
        if fit.iterations > 0 {
            field(f, "iterations", fit.iterations)?;
        }
        if let Some(residual) = fit.residual {
            let tolerance = fit.tolerance.map(|value| format!(" (tolerance {value:.1e})"));
            field(f, "residual", format_args!("{residual:.1e}{}", tolerance.unwrap_or_default()))?;
        }
        if fit.residual.is_some() || !fit.converged {
            field(f, "converged", yes_or_no(fit.converged))?;
        }
        self.tuning.map_or(Ok(()), |tuning| write_tuning(tuning, f))?;
        let mut shares = Vec::from_iter(self.importances.iter().flat_map(|shares| &shares.0));
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        let shares = shares.iter().map(|(name, share)| format!("{name} {:.1} %", 100.0 * share));
        list(f, "importance", &Vec::from_iter(shares))?;
        self.seconds.map_or(Ok(()), |seconds| field(f, "fit time", format_args!("{seconds:.2} s")))
    }
}

fn length_scales(model: &Model) -> Vec<Object<String, f64>> {
    let Ok(process) = model.process() else { return Vec::new() };
    let names = match model.preparation().filter(|own| !own.kinds().is_empty()) {
        None => Vec::from_iter((1..=model.features()).map(|number| number.to_string())),
        Some(table) => Vec::from_iter((0..table.kinds().len()).flat_map(|column| {
            let name = table.names().map_or((column + 1).to_string(), |all| all[column].clone());
            table.feature_labels(column).into_iter().map(move |label| format!("{name}{label}"))
        })),
    };
    let named = |scales: Vec<f64>| Object(names.iter().cloned().zip(scales).collect());
    process.length_scales().into_iter().map(named).collect()
}

/// The text, with each of its long fractions rounded.
fn rounded(text: &str) -> String {
    const ENDS: [char; 5] = ['=', ',', ' ', ')', ']'];
    let piece = |piece: &str| {
        let number = piece.trim_start_matches('[').trim_end_matches(ENDS);
        match number.parse() {
            Ok(value) if number.contains('.') && number.len() > 2 * DIGITS => {
                piece.replacen(number, &significant(value, DIGITS), 1)
            }
            _ => piece.into(),
        }
    };
    text.split_inclusive(ENDS).map(piece).collect()
}

/// Writes the tuned parameters, how they were chosen, and the held-out score.
fn write_tuning(tuning: &Tuning, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let chosen = tuning
        .chosen
        .iter()
        .map(|(name, value)| format!("{name} = {}", significant(*value, DIGITS)));
    list(f, "tuned", &Vec::from_iter(chosen))?;
    for (index, reason) in tuning.reasons.iter().enumerate() {
        field(f, if index == 0 { "  how" } else { "" }, reason)?;
    }
    let (name, shown) = (tuning.score.replace('_', " "), |value| score(&tuning.score, value));
    if let Some(best) = tuning.best_score {
        field(f, "cross-validated", format_args!("{name} {}", shown(best)))?;
    }
    let Some(held_out) = &tuning.held_out else { return Ok(()) };
    let value = held_out.score.map_or("not defined".into(), shown);
    let spread = held_out.spread.map(|spread| format!(" ± {}", shown(spread))).unwrap_or_default();
    let rows = held_out.rows;
    field(
        f,
        "held out",
        format_args!("{name} {value}{spread}, on {rows} rows that were not used for tuning"),
    )?;
    held_out.baseline.map_or(Ok(()), |baseline| {
        field(f, "baseline", format_args!("{name} {}, from a constant prediction", shown(baseline)))
    })
}
