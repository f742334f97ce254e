//! A file's table, before its columns have been given types.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use mercer::Header;

use crate::cells::{Cells, Kind, retain};
use crate::error::{Error, Fault, Result, quoted};
use crate::number::{Decimal, is_amount, is_missing, is_missing_number, is_number};

/// A column that mixes numbers and words in more ways than this is no list of categories.
const MAX_MIXED_CATEGORIES: usize = 20;

/// A table as its file has it, without the padding around cells.
///
/// Cells get a type only when asked, because a model may know better than the file: `007` is a
/// number, a category or an id to be copied out. Columns are counted from 0, and methods panic if
/// given one that is not there.
#[derive(Debug)]
pub struct Sheet {
    path: PathBuf,
    header: Header,
    has_header: bool,
    columns: Vec<Cells>,
    places: Places,
    /// The decimal mark of each column. There is none where the file does not show it.
    pub(crate) decimals: Vec<Option<Decimal>>,
    /// The columns that were a data frame's index.
    pub(crate) index: Vec<usize>,
    warnings: Vec<String>,
}

/// Where each row is in its file, counted from 1.
#[derive(Debug)]
pub(crate) enum Places {
    Lines(Vec<usize>),
    Rows(Vec<usize>),
}

impl Places {
    /// The `count` rows that follow the first `above`.
    pub fn rows(above: usize, count: usize) -> Self {
        Self::Rows((above + 1..=above + count).collect())
    }
}

/// What a column holds, to judge by its cells.
#[derive(Debug, PartialEq)]
pub enum Contents {
    /// These numbers, with NaN for a missing value.
    Numbers(Vec<f64>),
    /// Text, with a warning if some of it looks like numbers.
    Texts(Option<String>),
}

impl Sheet {
    pub(crate) fn new(
        path: &Path,
        names: Option<&[String]>,
        columns: Vec<Cells>,
        places: Places,
    ) -> Self {
        let name = |column: usize| names?.get(column).filter(|name| !name.is_empty()).cloned();
        let header = (0..columns.len()).map(|j| name(j).unwrap_or_else(|| (j + 1).to_string()));
        Self {
            path: path.to_owned(),
            header: Header::new(header),
            has_header: names.is_some(),
            decimals: vec![Some(Decimal::Point); columns.len()],
            columns,
            places,
            index: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(crate) fn warn(&mut self, warning: impl Display) {
        self.warnings.push(format!("{}: {warning}", self.path.display()));
    }

    pub(crate) fn is_all_text(&self) -> bool {
        !self.columns.iter().any(|cells| cells.iter().any(is_number))
    }

    /// The column names. A column with none is named by its position, from "1".
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Whether the file names its columns.
    pub fn has_header(&self) -> bool {
        self.has_header
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        let (Places::Lines(places) | Places::Rows(places)) = &self.places;
        places.len()
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns.len()
    }

    /// Whether a column was the index of the data frame that the file was saved from.
    pub fn is_index(&self, column: usize) -> bool {
        self.index.contains(&column)
    }

    /// Refuses a column that is neither numbers nor text, such as one of lists. Its cells are empty.
    pub fn check(&self, column: usize) -> Result<()> {
        let Kind::Unreadable(what) = self.columns[column].kind() else { return Ok(()) };
        let name = quoted(&self.header.names()[column]);
        Err(Fault::new(format!("column {name} holds {what}, not numbers or text")).of(&self.path))
    }

    /// What the reader assumed that the user should know.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// A column's cells as they are written.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.columns[column].iter()
    }

    /// A column as categories, with `None` for a missing value.
    pub fn texts(&self, column: usize) -> impl Iterator<Item = Option<&str>> {
        // A file that has nulls needs no words for them.
        let is_untyped = self.columns[column].kind() == Kind::Untyped;
        let is_missing = move |cell: &str| cell.is_empty() || is_untyped && is_missing(cell);
        self.cells(column).map(move |cell| (!is_missing(cell)).then_some(cell))
    }

    /// A column as integers, if every cell is one. Float64 would merge the largest of them.
    pub fn integers(&self, column: usize) -> Option<Vec<i64>> {
        self.columns[column].integers()
    }

    /// Whether a column has codes such as 007, whose zeros matter.
    pub fn has_codes(&self, column: usize) -> bool {
        let is_code = |cell: &str| matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..]);
        self.columns[column].kind() != Kind::Numbers && self.cells(column).any(is_code)
    }

    /// A column as finite numbers, with NaN for a missing value.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        self.check(column)?;
        if let Some(values) = self.columns[column].numbers() {
            // Without an early exit the test is vectorized.
            if !values.iter().fold(false, |found, value| found | value.is_infinite()) {
                return Ok(values);
            }
        }
        let decimal = self.decimals[column];
        let mut values = Vec::with_capacity(self.rows());
        for (row, cell) in self.cells(column).enumerate() {
            let refuse = |cause| Err(self.error(row, column, format!("{} {cause}", quoted(cell))));
            values.push(match decimal.unwrap_or(Decimal::Point).parse(cell) {
                Some(_) if decimal.is_none() && cell.contains(',') => {
                    return refuse(
                        "could be thousands or a fraction; give --decimal point or comma",
                    );
                }
                Some(value) if value.is_infinite() => return refuse("is not finite"),
                Some(value) => value,
                None if is_missing_number(cell) => f64::NAN,
                None => return refuse("is not a number"),
            });
        }
        Ok(values)
    }

    /// Whether a column holds numbers or text. Numbers with a stray word among them are refused.
    pub fn contents(&self, column: usize) -> Result<Contents> {
        match self.columns[column].kind() {
            Kind::Untyped => {}
            Kind::Texts => return Ok(Contents::Texts(None)),
            Kind::Numbers | Kind::Unreadable(_) => {
                return self.numbers(column).map(Contents::Numbers);
            }
        }
        let error = match self.numbers(column) {
            // Dashes and "none" mark missing values among numbers, but with no numbers they are categories.
            Ok(values)
                if values.iter().all(|v| v.is_nan()) && self.texts(column).any(|t| t.is_some()) =>
            {
                return Ok(Contents::Texts(None));
            }
            Ok(values) => return Ok(Contents::Numbers(values)),
            Err(error) => error,
        };
        let filled = || self.cells(column).filter(|cell| !is_missing_number(cell));
        let count = |test: fn(&str) -> bool| filled().filter(|cell| test(cell)).count();
        let (cells, amounts) = (filled().count(), count(is_amount));
        // In a column such as 2, 4, 5+, the words are common, and the values are few and recur.
        let are_categories = || {
            cells - count(is_number) >= 3.max(cells / 20)
                && filled().collect::<HashSet<_>>().len() <= MAX_MIXED_CATEGORIES.min(cells / 2)
        };
        if 2 * amounts >= cells && !are_categories() {
            return Err(error);
        }
        let warning = format!("{error}, so the whole column is read as text");
        Ok(Contents::Texts((amounts > 0).then_some(warning)))
    }

    /// Removes the rows whose flag is false.
    pub fn retain(&mut self, keep: &[bool]) {
        self.columns.iter_mut().for_each(|cells| cells.retain(keep));
        let (Places::Lines(places) | Places::Rows(places)) = &mut self.places;
        retain(places, keep);
    }

    /// An error that points to one cell.
    pub fn error(&self, row: usize, column: usize, cause: impl Display) -> Error {
        let (line, mut place) = match &self.places {
            Places::Lines(lines) => (Some(lines[row]), Vec::new()),
            Places::Rows(rows) => (None, vec![format!("row {}", rows[row])]),
        };
        if self.has_header {
            place.push(format!("column {}", quoted(&self.header.names()[column])));
        } else if self.columns() > 1 {
            place.push(format!("column {}", column + 1));
        }
        let place =
            if place.is_empty() { String::new() } else { format!("in {}, ", place.join(", ")) };
        Fault::at(line, format!("{place}{cause}")).of(&self.path)
    }
}
