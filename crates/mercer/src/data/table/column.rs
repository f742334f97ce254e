//! Columns of numbers or text with missing values, and a table of them.

use rustc_hash::FxHashMap;

use super::Header;
use crate::error::{Result, ensure};

/// One column of a [`Table`]: numbers or text, either with missing values.
#[derive(Clone, Debug)]
pub struct Column(pub(super) Cells);

#[derive(Clone, Debug)]
pub(super) enum Cells {
    /// NaN marks a missing value.
    Numbers(Vec<f64>),
    /// Each distinct text once, and each row's position among them.
    Texts { distinct: Vec<String>, codes: Vec<Option<u32>> },
}

impl Column {
    /// Numbers, with NaN for a missing value.
    pub fn numbers(values: Vec<f64>) -> Self {
        Self(Cells::Numbers(values))
    }

    /// Categories, with `None` for a missing value.
    pub fn texts<'a>(cells: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        let (mut distinct, mut known) = (Vec::new(), FxHashMap::default());
        let mut code = |text: &'a str| {
            *known.entry(text).or_insert_with(|| {
                distinct.push(text.to_owned());
                (distinct.len() - 1) as u32
            })
        };
        let codes = cells.into_iter().map(|cell| cell.map(&mut code)).collect();
        Self(Cells::Texts { distinct, codes })
    }

    fn len(&self) -> usize {
        match &self.0 {
            Cells::Numbers(values) => values.len(),
            Cells::Texts { codes, .. } => codes.len(),
        }
    }
}

/// Columns of equal length, as a spreadsheet or a data frame holds them.
///
/// [`Dataset::from_table`](crate::Dataset::from_table) shows one in use.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) header: Option<Header>,
    pub(super) columns: Vec<Column>,
}

impl Table {
    /// A table of these columns. One with no header is matched to a model by position.
    pub fn new(header: Option<Header>, columns: Vec<Column>) -> Result<Self> {
        ensure!(!columns.is_empty(), "a table needs at least one column");
        let names = header.as_ref().map_or(columns.len(), |header| header.names().len());
        ensure!(names == columns.len(), "there are {names} names for {} columns", columns.len());
        let table = Self { header, columns };
        for (position, column) in table.columns.iter().enumerate() {
            ensure!(
                column.len() == table.rows(),
                "{} has {} rows, but the first has {}",
                table.describe(position),
                column.len(),
                table.rows()
            );
            if let Cells::Numbers(values) = &column.0 {
                let is_infinite = values.iter().any(|value| value.is_infinite());
                ensure!(!is_infinite, "{} contains infinity", table.describe(position));
            }
        }
        Ok(table)
    }

    pub(super) fn rows(&self) -> usize {
        self.columns[0].len()
    }

    /// How messages refer to a column.
    pub(super) fn describe(&self, position: usize) -> String {
        match &self.header {
            Some(header) => format!("column {:?}", header.names()[position]),
            None => format!("column {}", position + 1),
        }
    }
}
