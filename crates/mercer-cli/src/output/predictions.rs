//! The table that `predict` writes.

use std::borrow::Cow;
use std::io::{self, Write};

use mercer::{Array, Classes, Target};
use serde_json::{Value, json};

use super::Object;

type Cells<'a> = Box<dyn Fn(usize) -> Value + 'a>;

/// Named columns whose cells are made as they are written.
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

    pub fn add(&mut self, name: String, cell: impl Fn(usize) -> Value + 'a) {
        self.columns.push((name, Box::new(cell)));
    }

    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(out);
        let mut write = |cells: &mut dyn Iterator<Item = Value>| {
            let text = |cell| match cell {
                Value::String(text) => inert(&text).into_owned(),
                number => number.to_string(),
            };
            // The writer's own conversion would hide a closed pipe.
            csv.write_record(cells.map(text)).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            })
        };
        write(&mut self.columns.iter().map(|(name, _)| name.as_str().into()))?;
        (0..self.rows)
            .try_for_each(|row| write(&mut self.columns.iter().map(|(_, cell)| cell(row))))?;
        csv.flush()
    }

    /// A list with one object for each row.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "[")?;
        for row in 0..self.rows {
            write!(out, "{}\n  ", if row == 0 { "" } else { "," })?;
            let object =
                Object(self.columns.iter().map(|(name, cell)| (name, cell(row))).collect());
            serde_json::to_writer(&mut *out, &object)?;
        }
        writeln!(out, "\n]")
    }
}

/// The text, behind an apostrophe if a spreadsheet would run it as a formula.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) && !mercer_io::is_number(text);
    if is_formula { format!("'{text}").into() } else { text.into() }
}
