//! One prediction, and the training rows behind it.

use std::fmt::{self, Display};

use mercer::Explanation;
use serde::Serialize;
use serde_json::{Value, json};

use super::legend::{Legend, significant};
use super::{Object, field};

#[derive(Serialize)]
pub struct Account {
    row: usize,
    prediction: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    positive: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    negative: Option<String>,
    value: f64,
    intercept: f64,
    remainder: f64,
    /// A line for each training row or feature. All have the same keys.
    contributions: Vec<Object<&'static str, Value>>,
}

impl Account {
    /// The explanation of the query with this number.
    pub fn new(legend: &Legend, row: usize, why: &Explanation) -> Self {
        let class = |class: usize| legend.classes[class].clone();
        let line = |at: usize| {
            let number = |list: &[f64]| list.get(at).map(|number| json!(number));
            let cells = [
                ("row", why.rows.get(at).map(|&row| json!(legend.training.number(row)))),
                ("feature", why.features.get(at).map(|&feature| json!(legend.feature(feature)))),
                ("label", why.labels.get(at).map(|&label| json!(class(label)))),
                ("target", number(&why.targets)),
                ("similarity", number(&why.similarities)),
                ("distance", number(&why.distances)),
                ("share", number(&why.shares)),
                ("contribution", number(&why.contributions)),
            ];
            Object(cells.into_iter().filter_map(|(key, cell)| Some((key, cell?))).collect())
        };
        Self {
            row,
            prediction: why.predicted.map_or(json!(why.value), |predicted| json!(class(predicted))),
            positive: why.positive.map(class),
            negative: why.negative.map(class),
            value: why.value,
            intercept: why.intercept,
            remainder: why.remainder,
            contributions: (0..why.contributions.len()).map(line).collect(),
        }
    }

    /// Whom a classifier's score is for, and whom against.
    pub fn sides(&self) -> Option<String> {
        let against = self.negative.as_ref().map(|negative| format!(" against {negative}"));
        Some(format!("for {}{}", self.positive.as_ref()?, against.unwrap_or_default()))
    }

    /// The names of the table's columns, and then its lines, with this many digits in each figure
    /// that the model worked out.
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

impl Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        field(f, "row", self.row)?;
        field(f, "prediction", text(&self.prediction, 6))?;
        if let Some(sides) = self.sides() {
            field(f, "score", format_args!("{} {sides}", significant(self.value, 6)))?;
        }
        let lines = self.table(6);
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
        let widths: Vec<usize> = (0..lines.first().map_or(0, Vec::len)).filter_map(width).collect();
        writeln!(f)?;
        for line in &lines {
            let cells = line.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}"));
            writeln!(f, "{}", Vec::from_iter(cells).join("  "))?;
        }
        let whole = widths.iter().map(|width| width + 2).sum::<usize>().max(24) - 2;
        let sums =
            [("remainder", self.remainder), ("intercept", self.intercept), ("total", self.value)];
        sums.into_iter().try_for_each(|(name, sum)| {
            writeln!(f, "{name} {:>1$}", significant(sum, 6), whole - name.len() - 1)
        })
    }
}
