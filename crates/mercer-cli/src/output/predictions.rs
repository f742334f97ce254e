//! The table that `predict` writes.

use std::borrow::Cow;
use std::io::{self, Write};
use std::mem::replace;

use mercer::{Array, Classes, Target};
use serde_json::{Value, json};

use super::Object;

type Cells<'a> = Box<dyn Fn(usize) -> Value + 'a>;

/// Named columns whose cells are computed only when they are written.
pub struct Predictions<'a> {
    rows: usize,
    columns: Vec<(String, Cells<'a>)>,
}

impl<'a> Predictions<'a> {
    pub fn new(predicted: &'a Target) -> Self {
        let mut table = Self { rows: 0, columns: Vec::new() };
        if let Some(labels) = predicted.labels() {
            let classes: Vec<Value> = match labels.classes() {
                Classes::Integers(names) => names.iter().map(|name| json!(name)).collect(),
                Classes::Numbers(names) => names.iter().map(|name| json!(name)).collect(),
                classes => classes.names().into_iter().map(Value::from).collect(),
            };
            table.rows = labels.indices().len();
            table.add("prediction".into(), move |row| classes[labels.indices()[row]].clone());
        }
        if let Some(values) = predicted.values() {
            table.rows = values.rows();
            let later = (2..).map(|target| format!("prediction_{target}"));
            table.add_numbers(["prediction".into()].into_iter().chain(later), values);
        }
        table
    }

    pub fn add_numbers(&mut self, names: impl Iterator<Item = String>, values: &'a Array) {
        for (column, name) in (0..values.columns()).zip(names) {
            self.add(name, move |row| values[row][column].into());
        }
    }

    /// Adds `lower` and `upper` for each target, given the half-widths of its prediction intervals.
    pub fn add_intervals(&mut self, values: &'a Array, radii: &'a Array) {
        for target in 0..radii.columns() {
            let suffix = if target == 0 { String::new() } else { format!("_{}", target + 1) };
            for (name, sign) in [("lower", -1.0), ("upper", 1.0)] {
                self.add(format!("{name}{suffix}"), move |row| {
                    (values[row][target] + sign * radii[row][target]).into()
                });
            }
        }
    }

    pub fn add(&mut self, name: String, cell: impl Fn(usize) -> Value + 'a) {
        self.columns.push((name, Box::new(cell)));
    }
}

/// Writes batches of predictions as one table: CSV, or a JSON list with an object for each row.
pub struct PredictionsWriter<'a> {
    out: &'a mut dyn Write,
    json: bool,
    has_begun: bool,
}

impl<'a> PredictionsWriter<'a> {
    pub fn new(out: &'a mut dyn Write, json: bool) -> Self {
        Self { out, json, has_begun: false }
    }

    pub fn write(&mut self, batch: &Predictions) -> io::Result<()> {
        if self.json { self.write_json(batch) } else { self.write_csv(batch) }?;
        self.out.flush()
    }

    pub fn finish(self) -> io::Result<()> {
        if self.json { writeln!(self.out, "\n]") } else { Ok(()) }
    }

    fn write_csv(&mut self, Predictions { rows, columns }: &Predictions) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(&mut *self.out);
        let mut write = |cells: &mut dyn Iterator<Item = Value>| {
            let text = |cell| match cell {
                Value::String(text) => escape_formula(&text).into_owned(),
                number => number.to_string(),
            };
            // The writer's own conversion would hide a closed pipe.
            csv.write_record(cells.map(text)).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            })
        };
        if !replace(&mut self.has_begun, true) {
            write(&mut columns.iter().map(|(name, _)| name.as_str().into()))?;
        }
        (0..*rows).try_for_each(|row| write(&mut columns.iter().map(|(_, cell)| cell(row))))?;
        csv.flush()
    }

    fn write_json(&mut self, Predictions { rows, columns }: &Predictions) -> io::Result<()> {
        for row in 0..*rows {
            write!(self.out, "{}\n  ", if replace(&mut self.has_begun, true) { "," } else { "[" })?;
            let object = Object(columns.iter().map(|(name, cell)| (name, cell(row))).collect());
            serde_json::to_writer(&mut *self.out, &object)?;
        }
        Ok(())
    }
}

/// Puts an apostrophe in front of text that a spreadsheet would run as a formula.
fn escape_formula(text: &str) -> Cow<'_, str> {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) && !mercer_io::is_number(text);
    if is_formula { format!("'{text}").into() } else { text.into() }
}
