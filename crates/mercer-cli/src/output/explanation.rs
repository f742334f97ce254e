//! The output of `explain`: one prediction, and the training rows that contribute to it.

use std::fmt::{self, Display};

use mercer::Explanation;
use serde::Serialize;
use serde_json::{Value, json};

use super::names::{ModelNames, significant};
use super::{Object, field, table_with_sums};

#[derive(Serialize)]
pub struct ExplanationTable {
    row: usize,
    prediction: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    positive: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    negative: Option<String>,
    value: f64,
    intercept: f64,
    remainder: f64,
    /// One entry for each training row or feature. All entries have the same keys.
    contributions: Vec<Object<&'static str, Value>>,
}

impl ExplanationTable {
    /// `row` is the number of the explained row in its file.
    pub fn new(names: &ModelNames, row: usize, explanation: &Explanation) -> Self {
        let class = |class: usize| names.classes[class].clone();
        let line = |at: usize| {
            let number = |list: &[f64]| list.get(at).map(|number| json!(number));
            let cells = [
                ("row", explanation.rows.get(at).map(|&row| json!(names.training.number(row)))),
                (
                    "feature",
                    explanation.features.get(at).map(|&feature| json!(names.feature(feature))),
                ),
                ("label", explanation.labels.get(at).map(|&label| json!(class(label)))),
                ("target", number(&explanation.targets)),
                ("similarity", number(&explanation.similarities)),
                ("distance", number(&explanation.distances)),
                ("share", number(&explanation.shares)),
                ("contribution", number(&explanation.contributions)),
            ];
            Object(cells.into_iter().filter_map(|(key, cell)| Some((key, cell?))).collect())
        };
        Self {
            row,
            prediction: explanation
                .predicted
                .map_or(json!(explanation.value), |predicted| json!(class(predicted))),
            positive: explanation.positive.map(class),
            negative: explanation.negative.map(class),
            value: explanation.value,
            intercept: explanation.intercept,
            remainder: explanation.remainder,
            contributions: (0..explanation.contributions.len()).map(line).collect(),
        }
    }

    /// The classes that a classifier's score compares, as in "for cat against dog".
    pub fn compared_classes(&self) -> Option<String> {
        let against = self.negative.as_ref().map(|negative| format!(" against {negative}"));
        Some(format!("for {}{}", self.positive.as_ref()?, against.unwrap_or_default()))
    }

    /// The column names, followed by the rows. Computed values are rounded to `digits` significant
    /// digits, and the training targets to six.
    pub fn table(&self, digits: usize) -> Vec<Vec<String>> {
        let keys = |line: &Object<&str, _>| line.0.iter().map(|(key, _)| key.to_string()).collect();
        let cell =
            |(key, value): &(&str, Value)| text(value, if *key == "target" { 6 } else { digits });
        let lines = self.contributions.iter().map(|line| line.0.iter().map(cell).collect());
        self.contributions.first().map(keys).into_iter().chain(lines).collect()
    }
}

fn text(value: &Value, digits: usize) -> String {
    match value.as_f64() {
        Some(number) => significant(number, digits),
        None => value.as_str().unwrap_or_default().into(),
    }
}

impl Display for ExplanationTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        field(f, "row", self.row)?;
        field(f, "prediction", text(&self.prediction, 6))?;
        if let Some(classes) = self.compared_classes() {
            field(f, "score", format_args!("{} {classes}", significant(self.value, 6)))?;
        }
        let sums =
            [("remainder", self.remainder), ("intercept", self.intercept), ("total", self.value)];
        table_with_sums(f, &self.table(6), sums)
    }
}
