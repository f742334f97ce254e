//! A file's table, before its columns have been given types.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use mercer::internal::{
    CellError, ColumnCells, ColumnExt, DecimalMark, Remedies, TableOptions, TargetKind,
};
use mercer::{Column, DateOrder, Header};

use crate::cells::{Cells, Kind, Unit, retain};
use crate::error::{Error, Fault, Result, quoted};
use crate::number::{Decimal, is_missing, is_missing_number, is_number};

/// The advice in messages about a file's cells and columns.
pub const REMEDIES: Remedies = Remedies {
    categorical: "name the column in --categorical or --ignore",
    date_order: "give --date-order dmy, mdy or ymd",
    decimal: "give --decimal point or comma",
    as_is: "name the column in --as-is",
};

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
    /// The columns whose name is blank in the header.
    unnamed: Vec<usize>,
    columns: Vec<Cells>,
    places: Places,
    /// The decimal mark of each column. There is none where the file does not show it.
    pub(crate) decimals: Vec<Option<Decimal>>,
    /// The columns that were a data frame's index.
    pub(crate) index: Vec<usize>,
    /// Each row's weight, if the file gives any.
    pub(crate) weights: Option<Vec<f64>>,
    /// If the path is a folder, the files that these rows come from, each with the number of the
    /// table's rows that come before it.
    pub(crate) files: Vec<(usize, PathBuf)>,
    /// The columns on which a folder's files disagree, each with the file at fault and the cause.
    pub(crate) conflicts: Vec<(usize, PathBuf, String)>,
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

/// What a target column holds, to judge by its cells.
#[derive(Debug, PartialEq)]
pub enum Contents {
    /// These numbers, with NaN for a missing value.
    Numbers(Vec<f64>),
    /// Numbers that are written with a unit or stored as strings. As classes they keep their text.
    Formatted(Vec<f64>),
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
            unnamed: (0..columns.len()).filter(|&j| names.is_some() && name(j).is_none()).collect(),
            decimals: vec![Some(Decimal::Point); columns.len()],
            columns,
            places,
            index: Vec::new(),
            weights: None,
            files: Vec::new(),
            conflicts: Vec::new(),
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

    /// Whether the header leaves a column's name blank.
    pub fn is_unnamed(&self, column: usize) -> bool {
        self.unnamed.contains(&column)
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
        if let Some((_, path, cause)) = self.conflicts.iter().find(|conflict| conflict.0 == column)
        {
            return Err(Fault::new(cause).of(path));
        }
        let name = quoted(&self.header.names()[column]);
        Err(Fault::new(format!("column {name} holds {what}, not numbers or text")).of(&self.path))
    }

    /// Each row's weight, if the file itself gives any, as ARFF can.
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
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

    /// Whether the file stores a column as dates, times of day or durations.
    pub fn has_times(&self, column: usize) -> bool {
        let unit = self.columns[column].unit();
        matches!(unit, Some(Unit::Date | Unit::Time(_) | Unit::Timestamp(_) | Unit::Duration(_)))
    }

    /// A column with the type that the file gives it. Text is left untyped, for the model to read.
    pub fn column(&self, column: usize) -> Result<Column> {
        let cells = &self.columns[column];
        Ok(match (cells.kind(), cells.typed()) {
            (Kind::Categories, _) => self.categories(column)?,
            (_, Some(typed)) => typed,
            (Kind::Numbers | Kind::Unreadable(_), None) => Column::numbers(self.numbers(column)?),
            (Kind::Texts, None) => self.untyped(column),
            (Kind::Untyped, None) => {
                self.plain_numbers(column).map_or_else(|| self.untyped(column), Column::numbers)
            }
        })
    }

    /// A column as categories, whatever it holds.
    pub fn categories(&self, column: usize) -> Result<Column> {
        self.check(column)?;
        Ok(Column::texts(self.cells(column).map(|cell| (!cell.is_empty()).then_some(cell))))
    }

    /// A column as finite numbers, with NaN for a missing value. They may have one unit throughout.
    /// Stored dates and times are in days, and stored durations are in their own unit.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        self.check(column)?;
        let values = match self.columns[column].numbers() {
            // Without an early exit the test is vectorized.
            Some(all) => {
                (!all.iter().fold(false, |found, x| found | x.is_infinite())).then_some(all)
            }
            None => self.plain_numbers(column),
        };
        let options = TableOptions { remedies: REMEDIES, ..TableOptions::default() };
        let parsed = values.map_or_else(|| self.untyped(column).to_numbers(&options), Ok);
        parsed.map_err(|CellError { row, cause }| self.error(row, column, cause))
    }

    /// Numbers that put the rows in the order of a column, with NaN for a missing value. Dates and
    /// durations are in seconds.
    pub fn times(&self, column: usize, date_order: Option<DateOrder>) -> Result<Vec<f64>> {
        let options = TableOptions { date_order, remedies: REMEDIES, ..TableOptions::default() };
        let parsed = self.column(column)?.to_ordering(&options);
        parsed.map_err(|CellError { row, cause }| self.error(row, column, cause))
    }

    /// Whether a target holds numbers or text. Numbers with a stray word among them are refused.
    pub fn contents(&self, column: usize) -> Result<Contents> {
        let cells = &self.columns[column];
        match (cells.kind(), cells.unit()) {
            (_, Some(Unit::Boolean)) => return Ok(Contents::Texts(None)),
            (Kind::Numbers | Kind::Unreadable(_), _) => {
                return self.numbers(column).map(Contents::Numbers);
            }
            (Kind::Categories, _) => {
                return Ok(cells.numbers().map_or(Contents::Texts(None), Contents::Numbers));
            }
            (Kind::Texts, _) => return Ok(self.contents_of_strings(column)),
            (Kind::Untyped, _) => {}
        }
        if let Some(numbers) = self.plain_numbers(column) {
            return Ok(Contents::Numbers(numbers));
        }
        let (path, name) = (self.path.display(), quoted(&self.header.names()[column]));
        match self.untyped(column).target_kind() {
            TargetKind::Numbers => self.numbers(column).map(Contents::Numbers),
            TargetKind::Amounts => self.numbers(column).map(Contents::Formatted),
            TargetKind::Labels(remark) => {
                Ok(Contents::Texts(remark.map(|remark| format!("{path}: column {name} {remark}"))))
            }
        }
    }

    /// A target that the file stores as strings is labels, unless most of its cells are numbers
    /// and none is a word.
    fn contents_of_strings(&self, column: usize) -> Contents {
        let present = |numbers: &[f64]| numbers.iter().filter(|number| !number.is_nan()).count();
        match self.untyped(column).target_kind() {
            TargetKind::Labels(_) => Contents::Texts(None),
            TargetKind::Numbers | TargetKind::Amounts => (self.numbers(column).ok())
                .filter(|numbers| 2 * present(numbers) >= self.texts(column).flatten().count())
                .map_or(Contents::Texts(None), Contents::Formatted),
        }
    }

    /// The quick way through the usual column of text: at least one plain number, and nothing else
    /// but missing values.
    fn plain_numbers(&self, column: usize) -> Option<Vec<f64>> {
        let decimal = self.decimals[column];
        let mut values = Vec::with_capacity(self.rows());
        for cell in self.cells(column) {
            values.push(match decimal.unwrap_or(Decimal::Point).parse(cell) {
                Some(value) if value.is_infinite() || decimal.is_none() && cell.contains(',') => {
                    return None;
                }
                Some(value) => value,
                None => is_missing_number(cell).then_some(f64::NAN)?,
            });
        }
        values.iter().any(|value| !value.is_nan()).then_some(values)
    }

    fn untyped(&self, column: usize) -> Column {
        let mark = match self.columns[column].kind() {
            Kind::Untyped => {
                self.decimals[column].map_or(DecimalMark::Ambiguous, DecimalMark::Known)
            }
            _ => DecimalMark::FromCells,
        };
        let cells = self.cells(column).map(|cell| (!cell.is_empty()).then_some(cell));
        Column::untyped(cells).with_decimal_mark(mark)
    }

    /// A column as the test for a row of totals takes it.
    pub(crate) fn summands(&self, column: usize) -> ColumnCells<'_> {
        let (cells, decimal) = (&self.columns[column], self.decimals[column]);
        match cells.numbers().filter(|_| cells.unit() != Some(Unit::Boolean)) {
            Some(numbers) => ColumnCells::Numbers(numbers),
            None => ColumnCells::Texts(Box::new(cells.iter()), decimal.unwrap_or(Decimal::Point)),
        }
    }

    /// Frees the cells, and keeps only what [`error`](Self::error) needs.
    pub fn release_cells(&mut self) {
        self.columns.fill_with(|| Cells::untyped(String::new()));
    }

    /// Removes the rows whose flag is false.
    pub fn retain(&mut self, keep: &[bool]) {
        self.columns.iter_mut().for_each(|cells| cells.retain(keep));
        let (Places::Lines(places) | Places::Rows(places)) = &mut self.places;
        retain(places, keep);
        self.weights.iter_mut().for_each(|weights| retain(weights, keep));
    }

    /// An error that points to one cell.
    pub fn error(&self, row: usize, column: usize, cause: impl Display) -> Error {
        let column = match (self.has_header, self.columns()) {
            (true, _) => Some(format!("column {}", quoted(&self.header.names()[column]))),
            (false, 1) => None,
            (false, _) => Some(format!("column {}", column + 1)),
        };
        self.error_at(row, column, cause)
    }

    /// An error that points to one row.
    pub(crate) fn row_error(&self, row: usize, cause: impl Display) -> Error {
        self.error_at(row, None, cause)
    }

    fn error_at(&self, row: usize, column: Option<String>, cause: impl Display) -> Error {
        let (path, line, row) = match &self.places {
            Places::Lines(lines) => (&self.path, Some(lines[row]), None),
            Places::Rows(rows) => {
                let file = self.files.iter().rfind(|(before, _)| *before < rows[row]);
                let (before, path) = file.map_or((0, &self.path), |(before, path)| (*before, path));
                (path, None, Some(format!("row {}", rows[row] - before)))
            }
        };
        let place = Vec::from_iter(row.into_iter().chain(column)).join(", ");
        let place = if place.is_empty() { place } else { format!("in {place}, ") };
        Fault::at(line, format!("{place}{cause}")).of(path)
    }
}
