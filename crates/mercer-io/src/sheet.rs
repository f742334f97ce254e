//! A table whose cells are still text.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use mercer::Header;

use crate::error::{Error, Fault, Result, quoted};
use crate::number::{Decimal, is_amount, is_gap, is_number, is_numeric_gap};

/// Ends each cell. No cell holds one, since line ends are normalised as text is read.
const END: char = '\r';

/// A column that mixes numbers and words in more ways than this is no list of categories.
const MAX_MIXED_CATEGORIES: usize = 20;

/// A table as its file spells it, less any padding.
///
/// Cells get a type only when asked, because a model may know better than the file: `007` is a
/// number, a category or an id to be copied out. Columns are counted from 0, and methods panic if
/// given one that is not there.
#[derive(Debug)]
pub struct Sheet {
    path: PathBuf,
    header: Header,
    has_header: bool,
    /// Each column's cells end to end, which takes no more memory than the file.
    columns: Vec<String>,
    /// Each row's line, if the file has lines.
    lines: Vec<Option<usize>>,
    /// The decimal mark of each column. There is none where the file does not show it.
    decimals: Vec<Option<Decimal>>,
    warnings: Vec<String>,
}

/// What a column holds, to judge by its cells.
#[derive(Debug, PartialEq)]
pub enum Contents {
    /// These numbers, with NaN for a gap.
    Numbers(Vec<f64>),
    /// Text, with a warning if some of it looks like numbers.
    Texts(Option<String>),
}

impl Sheet {
    pub(crate) fn new(path: &Path, columns: usize) -> Self {
        Self {
            path: path.to_owned(),
            header: Header::new((1..=columns).map(|position| position.to_string())),
            has_header: false,
            columns: vec![String::new(); columns],
            lines: Vec::new(),
            decimals: vec![Some(Decimal::Point); columns],
            warnings: Vec::new(),
        }
    }

    /// Adds a row. Cells that it lacks are empty.
    pub(crate) fn push<'a>(
        &mut self,
        line: Option<usize>,
        cells: impl IntoIterator<Item = &'a str>,
    ) {
        let mut cells = cells.into_iter();
        for column in &mut self.columns {
            column.push_str(cells.next().unwrap_or_default());
            column.push(END);
        }
        self.lines.push(line);
    }

    /// Names the columns, drops those that only trailing separators made, and settles each one's
    /// decimal mark: the one given, or else the column's own, or else the file's.
    pub(crate) fn finish(&mut self, names: Option<&[String]>, decimal: Option<Decimal>) {
        let name = |column: usize| names?.get(column).filter(|name| !name.is_empty()).cloned();
        let is_real = |&j: &usize| name(j).is_some() || self.cells(j).any(|cell| !cell.is_empty());
        let width = (0..self.columns.len()).rfind(is_real).map_or(0, |last| last + 1);
        self.columns.truncate(width);
        self.header =
            Header::new((0..width).map(|j| name(j).unwrap_or_else(|| (j + 1).to_string())));
        self.has_header = names.is_some();

        if decimal.is_none() && self.columns.iter().any(|cells| cells.contains(',')) {
            let file = Decimal::of((0..width).flat_map(|column| self.cells(column)));
            self.decimals = (0..width).map(|j| Decimal::of(self.cells(j)).or(file)).collect();
        } else {
            self.decimals.fill(decimal.or(Some(Decimal::Point)));
        }
    }

    pub(crate) fn warn(&mut self, warning: impl Display) {
        self.warnings.push(format!("{}: {warning}", self.path.display()));
    }

    pub(crate) fn is_all_text(&self) -> bool {
        !(0..self.columns.len()).any(|column| self.cells(column).any(is_number))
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
        self.lines.len()
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns.len()
    }

    /// What the reader assumed that the user should know.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// A column's cells as they are written.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        // Cells are short, so comparing each character beats a search.
        self.columns[column].split_terminator([END])
    }

    /// A column as categories, with `None` for a gap.
    pub fn texts(&self, column: usize) -> impl Iterator<Item = Option<&str>> {
        self.cells(column).map(|cell| (!is_gap(cell)).then_some(cell))
    }

    /// A column as finite numbers, with NaN for a gap.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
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
                None if is_numeric_gap(cell) => f64::NAN,
                None => return refuse("is not a number"),
            });
        }
        Ok(values)
    }

    /// Whether a column holds numbers or text. Numbers with a stray word among them are refused.
    pub fn contents(&self, column: usize) -> Result<Contents> {
        let error = match self.numbers(column) {
            // Dashes and "none" mark gaps among numbers, but with no numbers they are categories.
            Ok(values)
                if values.iter().all(|v| v.is_nan()) && self.texts(column).any(|t| t.is_some()) =>
            {
                return Ok(Contents::Texts(None));
            }
            Ok(values) => return Ok(Contents::Numbers(values)),
            Err(error) => error,
        };
        let filled = || self.cells(column).filter(|cell| !is_numeric_gap(cell));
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
        for cells in &mut self.columns {
            let kept = cells.split_inclusive(END).zip(keep).filter(|(_, keep)| **keep);
            *cells = kept.map(|(cell, _)| cell).collect();
        }
        let mut keep = keep.iter();
        self.lines.retain(|_| keep.next() == Some(&true));
    }

    /// An error that points to one cell.
    pub fn error(&self, row: usize, column: usize, cause: impl Display) -> Error {
        let mut place = Vec::new();
        if self.lines[row].is_none() {
            place.push(format!("row {}", row + 1));
        }
        if self.has_header {
            place.push(format!("column {}", quoted(&self.header.names()[column])));
        } else if self.columns() > 1 {
            place.push(format!("column {}", column + 1));
        }
        let place =
            if place.is_empty() { String::new() } else { format!("in {}, ", place.join(", ")) };
        Fault::at(self.lines[row], format!("{place}{cause}")).of(&self.path)
    }
}
