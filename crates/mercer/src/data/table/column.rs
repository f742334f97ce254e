//! Typed columns with missing values, and a table of them.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::error::{CellError, TableError};
use super::{Header, TableOptions};
use crate::data::text::{DateOrder, Decimal, format_datetime, format_duration};
use crate::error::{Result, ensure};

/// One column of a [`Table`]: numbers, booleans, categories, datetimes, durations, or text that
/// may be any of these. Any cell may be missing.
#[derive(Clone, Debug)]
pub struct Column(pub(super) Cells);

/// Among floats, NaN marks a missing value.
#[derive(Clone, Debug)]
pub(super) enum Cells {
    Numbers(Vec<f64>),
    Booleans(Vec<Option<bool>>),
    /// Seconds since 1970.
    Datetimes(Vec<f64>),
    /// Seconds.
    Durations(Vec<f64>),
    Categories(CodedTexts),
    Untyped(CodedTexts, DecimalMark),
}

/// Each distinct text once, and each row's position among them.
#[derive(Clone, Debug)]
pub(super) struct CodedTexts {
    pub distinct: Vec<String>,
    pub codes: Vec<Option<u32>>,
}

/// What the source of a column of text says about its decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// The user gave this mark, or the file shows it.
    Known(Decimal),
    /// The file could have either, so a cell such as `1,234` is refused.
    Ambiguous,
    /// The source has no say. The mark is a point unless the column's cells show otherwise.
    FromCells,
}

impl Column {
    /// Numbers, with NaN for a missing value.
    pub fn numbers(values: Vec<f64>) -> Self {
        Self(Cells::Numbers(values))
    }

    /// Booleans, with `None` for a missing value. They give the same model as the numbers 0 and 1.
    pub fn booleans(values: Vec<Option<bool>>) -> Self {
        Self(Cells::Booleans(values))
    }

    /// Datetimes as seconds since 1970 in UTC, with NaN for a missing value.
    pub fn datetimes(seconds: Vec<f64>) -> Self {
        Self(Cells::Datetimes(seconds))
    }

    /// Durations in seconds, with NaN for a missing value.
    pub fn durations(seconds: Vec<f64>) -> Self {
        Self(Cells::Durations(seconds))
    }

    /// Categories, with `None` for a missing value.
    pub fn texts<'a>(cells: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        Self(Cells::Categories(CodedTexts::of(cells)))
    }

    /// Text as a CSV file holds it. Training infers whether it is numbers (with or without a unit),
    /// booleans, dates, durations or categories, and the model reads later text as the same type.
    pub fn untyped<'a>(cells: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        Self(Cells::Untyped(CodedTexts::of(cells), DecimalMark::FromCells))
    }

    /// The same column. If it is untyped text, its numbers have this decimal mark.
    pub(crate) fn with_decimal_mark(mut self, mark: DecimalMark) -> Self {
        if let Cells::Untyped(_, own) = &mut self.0 {
            *own = mark;
        }
        self
    }

    /// The cells as text, whatever their type.
    pub(super) fn to_texts(&self) -> Cow<'_, CodedTexts> {
        let format_all = |values: &[f64], format: fn(f64) -> String| {
            // Adding 0 turns −0 into 0.
            let texts = values.iter().map(|&value| (!value.is_nan()).then(|| format(value + 0.0)));
            Cow::Owned(CodedTexts::of(Vec::from_iter(texts).iter().map(Option::as_deref)))
        };
        match &self.0 {
            Cells::Categories(texts) | Cells::Untyped(texts, _) => Cow::Borrowed(texts),
            Cells::Numbers(values) => format_all(values, |value| value.to_string()),
            Cells::Datetimes(values) => format_all(values, format_datetime),
            Cells::Durations(values) => format_all(values, format_duration),
            Cells::Booleans(values) => {
                let word = |value: bool| if value { "true" } else { "false" };
                Cow::Owned(CodedTexts::of(values.iter().map(|value| value.map(word))))
            }
        }
    }

    pub(super) fn is_complete_numbers(&self) -> bool {
        matches!(&self.0, Cells::Numbers(values) if !values.iter().any(|value| value.is_nan()))
    }

    pub(super) fn len(&self) -> usize {
        match &self.0 {
            Cells::Numbers(values) | Cells::Datetimes(values) | Cells::Durations(values) => {
                values.len()
            }
            Cells::Booleans(values) => values.len(),
            Cells::Categories(texts) | Cells::Untyped(texts, _) => texts.codes.len(),
        }
    }
}

impl CodedTexts {
    fn of<'a>(cells: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        let (mut distinct, mut known) = (Vec::new(), FxHashMap::default());
        let mut code = |text: &'a str| {
            *known.entry(text).or_insert_with(|| {
                distinct.push(text.to_owned());
                (distinct.len() - 1) as u32
            })
        };
        let codes = cells.into_iter().map(|cell| cell.map(&mut code)).collect();
        Self { distinct, codes }
    }

    /// Each distinct text without its padding, in order of appearance, and its number of rows.
    pub fn counted(&self) -> impl Iterator<Item = (&str, usize)> {
        let mut counts = vec![0; self.distinct.len()];
        self.codes.iter().flatten().for_each(|&code| counts[code as usize] += 1);
        self.distinct.iter().map(|text| text.trim()).zip(counts)
    }

    /// Each row's value, with NaN for a missing one. `parse` is called once for each distinct text,
    /// without its padding, and the error is that of the first row that fails.
    pub fn parse(
        &self,
        parse: impl Fn(&str) -> Result<f64, String>,
    ) -> Result<Vec<f64>, CellError> {
        let mut values = Vec::with_capacity(self.distinct.len());
        for (code, text) in (0..).zip(&self.distinct) {
            values.push(parse(text.trim()).map_err(|cause| CellError {
                row: self.codes.iter().position(|&own| own == Some(code)).unwrap_or(0),
                cause,
            })?);
        }
        Ok(self.codes.iter().map(|code| code.map_or(f64::NAN, |at| values[at as usize])).collect())
    }
}

/// Columns of equal length, as a spreadsheet or a data frame holds them.
///
/// [`Dataset::from_table`](crate::Dataset::from_table) shows one in use.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) header: Option<Header>,
    pub(super) columns: Vec<Column>,
    pub(super) options: TableOptions,
}

impl Table {
    /// A table of these columns. One with no header is matched to a model by position.
    pub fn new(header: Option<Header>, columns: Vec<Column>) -> Result<Self> {
        ensure!(!columns.is_empty(), "a table needs at least one column");
        let names = header.as_ref().map_or(columns.len(), |header| header.names().len());
        ensure!(names == columns.len(), "there are {names} names for {} columns", columns.len());
        let table = Self { header, columns, options: TableOptions::default() };
        for (position, column) in table.columns.iter().enumerate() {
            ensure!(
                column.len() == table.rows(),
                "{} has {} rows, but the first has {}",
                table.describe(position),
                column.len(),
                table.rows()
            );
            if let Cells::Numbers(values) | Cells::Datetimes(values) | Cells::Durations(values) =
                &column.0
                && let Some(row) = values.iter().position(|value| value.is_infinite())
            {
                let cause = "the value is infinity, which is not allowed".into();
                return Err(table.error(position, CellError { row, cause }).into());
            }
        }
        Ok(table)
    }

    /// Reads dates such as `03/04/2021` in this order, unless a cell of their column shows another.
    #[must_use]
    pub fn date_order(mut self, order: DateOrder) -> Self {
        self.options.date_order = Some(order);
        self
    }

    /// Has training take the column at this position as it is: it is not dropped as a row counter,
    /// and every spelling in it is a category of its own.
    #[must_use]
    pub fn as_is(mut self, column: usize) -> Self {
        self.options.as_is.push(column);
        self
    }

    pub(crate) fn with_options(self, options: TableOptions) -> Self {
        Self { options, ..self }
    }

    /// Whether any column is text whose type has to be inferred.
    pub(crate) fn has_untyped_columns(&self) -> bool {
        self.columns.iter().any(|column| matches!(column.0, Cells::Untyped(..)))
    }

    /// One column as numbers, with NaN for a missing value. They may have one unit throughout.
    pub(crate) fn numbers(&self, column: usize) -> Result<Vec<f64>, TableError> {
        self.columns[column].to_numbers(&self.options).map_err(|cell| self.error(column, cell))
    }

    /// Numbers that put the rows in the order of one column, with NaN for a missing value.
    /// Dates and durations are in seconds.
    pub(crate) fn ordering_values(&self, column: usize) -> Result<Vec<f64>, TableError> {
        self.columns[column].to_ordering(&self.options).map_err(|cell| self.error(column, cell))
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

    pub(super) fn error(&self, column: usize, cell: CellError) -> TableError {
        TableError::Cell { column, name: self.describe(column), cell }
    }
}
