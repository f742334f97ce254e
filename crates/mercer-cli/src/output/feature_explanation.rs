//! The output of `explain --features`: one prediction, and each column's contribution to it.

use std::fmt::{self, Display};

use mercer::{FeatureExplanation, Matrix, Model};
use serde::Serialize;
use serde_json::{Value, json};

use super::{ModelNames, field, significant, table_with_sums, yes_or_no};

#[derive(Serialize)]
pub struct FeatureTable {
    row: usize,
    prediction: Value,
    /// What the value is: a probability, a score or the prediction.
    output: &'static str,
    /// The class that a high value favors.
    #[serde(skip_serializing_if = "Option::is_none")]
    positive: Option<String>,
    value: f64,
    baseline: f64,
    remainder: f64,
    exact: bool,
    contributions: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    feature: String,
    value: String,
    contribution: f64,
}

impl FeatureTable {
    /// Lists the `top` columns for one `output` of the `query`, which is this `row` of its file.
    pub fn new(
        model: &Model,
        (row, query): (usize, &Matrix),
        (why, predicted): (&FeatureExplanation, Option<usize>),
        (output, top): (usize, usize),
    ) -> Self {
        let names = ModelNames::of(model);
        let (value, baseline) = (why.values[output], why.baseline[output]);
        let mut columns = names.columns.clone();
        if columns.is_empty() {
            columns.extend((0..why.contributions.rows()).map(|j| names.feature_range(j..j + 1)));
        }
        let share = |position: usize| why.contributions[position][output];
        columns.sort_by(|a, b| share(b.position).abs().total_cmp(&share(a.position).abs()));
        columns.truncate(top);
        let listed: f64 = columns.iter().map(|column| share(column.position)).sum();
        let lines = columns.into_iter().map(|column| Line {
            value: column.cell(query, 0),
            contribution: share(column.position),
            feature: column.name,
        });
        // Two classes may share one score.
        let positive =
            if why.values.len() == 1 { names.classes.last() } else { names.classes.get(output) };
        Self {
            row,
            prediction: predicted.map_or(json!(value), |class| json!(names.classes[class])),
            output: match predicted {
                Some(_) if model.has_probabilities() => "probability",
                Some(_) => "score",
                None => "prediction",
            },
            positive: positive.cloned(),
            value,
            baseline,
            remainder: value - baseline - listed,
            exact: why.is_exact,
            contributions: lines.collect(),
        }
    }
}

impl Display for FeatureTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = significant(self.value, 6);
        field(f, "row", self.row)?;
        field(f, "prediction", self.prediction.as_str().unwrap_or(&value))?;
        if let Some(class) = &self.positive {
            field(f, self.output, format_args!("{value} for {class}"))?;
        }
        field(f, "exact", yes_or_no(self.exact))?;
        let mut lines = vec![["feature", "value", "contribution"].map(String::from).to_vec()];
        lines.extend(self.contributions.iter().map(|line| {
            vec![line.feature.clone(), line.value.clone(), significant(line.contribution, 6)]
        }));
        let sums =
            [("remainder", self.remainder), ("baseline", self.baseline), ("total", self.value)];
        table_with_sums(f, &lines, sums)
    }
}
