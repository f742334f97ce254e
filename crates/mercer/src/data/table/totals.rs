//! Decides whether a table's last row holds the totals of the rows above it.
//!
//! Dropping a real row is worse than keeping a row of totals that the user can see, so the sums
//! must match in a way that chance would not explain.

use std::collections::HashSet;

use super::column::{Cells, Table};
use crate::data::text::{Amount, Decimal, is_missing_number};

/// Adding up a column of text means parsing it a second time, so a wide table is judged by this many
/// columns at each end.
const COLUMNS_AT_EACH_END: usize = 16;

/// A column with more labels like "Total" than this has subtotals or names, and none counts.
const MAX_LABELS: usize = 64;

/// What spreadsheets, pandas and people call a row of totals, in lower case.
const LABELS: [&str; 19] = [
    "sum",
    "sums",
    "all",
    "overall",
    "gesamt",
    "gesamtergebnis",
    "insgesamt",
    "summe",
    "totale",
    "totaal",
    "totalt",
    "totaux",
    "suma",
    "razem",
    "итого",
    "合计",
    "总计",
    "合計",
    "합계",
];

/// A total is outlying if it is this many times the largest value. In a series that doubles, the
/// last value is also the sum of the others, but it is only twice the largest.
const OUTLYING: f64 = 2.5;

/// Finds a last row of totals in a table that is read in batches.
#[derive(Debug, Default)]
pub struct TotalsFinder {
    columns: Vec<ColumnHistory>,
    rows: usize,
}

/// One column of a batch.
pub enum ColumnCells<'a> {
    /// NaN marks a missing value.
    Numbers(Vec<f64>),
    /// Cells that may be numbers or amounts with this decimal mark.
    Texts(Box<dyn Iterator<Item = &'a str> + 'a>, Decimal),
}

/// What a table's last row holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastRow {
    /// Nothing suggests totals.
    Data,
    /// The totals of the rows above it.
    Totals,
    /// It has a label such as "Total", but its numbers are not the sums.
    OnlyLabeled,
}

impl LastRow {
    /// What to tell the user, given how to keep the row and how to skip it.
    pub fn warning(self, keep: &str, skip: &str) -> Option<String> {
        match self {
            Self::Data => None,
            Self::Totals => Some(format!(
                "the last row holds the totals of the rows above it, so it is skipped; if it is \
                 data, {keep}"
            )),
            Self::OnlyLabeled => Some(format!(
                "the last row is labeled like a row of totals, but its numbers are not the sums of \
                 the rows above it, so it is read as data; to skip it, {skip}"
            )),
        }
    }
}

impl TotalsFinder {
    /// Adds a batch of this many rows and columns, of which there must be some. `column` gives the
    /// cells at a position. Returns what the batch's last row is if `is_last`, and otherwise `Data`.
    pub fn add<'a>(
        &mut self,
        (rows, columns): (usize, usize),
        column: &dyn Fn(usize) -> ColumnCells<'a>,
        is_last: bool,
    ) -> LastRow {
        let judged = (0..columns).filter(|&j| j.min(columns - 1 - j) < COLUMNS_AT_EACH_END);
        self.columns.resize_with(2 * COLUMNS_AT_EACH_END, ColumnHistory::default);
        let above = rows - usize::from(is_last);
        self.rows += above;
        let histories = self.columns.iter_mut().zip(judged);
        let cells =
            Vec::from_iter(histories.filter_map(|(history, j)| history.add(column(j), above)));
        if is_totals_row(&cells, self.rows) {
            LastRow::Totals
        } else if cells.iter().any(|cell| matches!(cell, LastCell::Label)) {
            LastRow::OnlyLabeled
        } else {
            LastRow::Data
        }
    }
}

impl Table {
    /// Whether the last row holds the totals of the others.
    pub(crate) fn last_row(&self) -> LastRow {
        let column = |j: usize| match &self.columns[j].0 {
            Cells::Numbers(values) | Cells::Datetimes(values) | Cells::Durations(values) => {
                ColumnCells::Numbers(values.clone())
            }
            Cells::Booleans(values) => {
                let word = |value: &Option<bool>| value.map_or("", |_| "true or false");
                ColumnCells::Texts(Box::new(values.iter().map(word)), Decimal::Point)
            }
            Cells::Categories(texts) | Cells::Untyped(texts, _) => {
                let decimal = Decimal::of(texts.distinct.iter().map(String::as_str));
                let text =
                    |code: &Option<u32>| code.map_or("", |at| texts.distinct[at as usize].trim());
                ColumnCells::Texts(
                    Box::new(texts.codes.iter().map(text)),
                    decimal.unwrap_or(Decimal::Point),
                )
            }
        };
        match self.rows() {
            0 => LastRow::Data,
            rows => TotalsFinder::default().add((rows, self.columns.len()), &column, true),
        }
    }
}

/// What a column has held so far.
#[derive(Debug, Default)]
struct ColumnHistory {
    sum: ColumnSum,
    has_text: bool,
    labels: HashSet<String>,
}

impl ColumnHistory {
    /// Adds the first `rows` cells, and returns the next one, if there is one.
    fn add(&mut self, cells: ColumnCells, rows: usize) -> Option<LastCell> {
        let (mut cells, decimal) = match cells {
            ColumnCells::Texts(cells, decimal) => (cells, decimal),
            ColumnCells::Numbers(numbers) => {
                numbers[..rows].iter().for_each(|&number| self.sum.add(number));
                let last = *numbers.get(rows)?;
                return Some(if last.is_nan() {
                    LastCell::Empty
                } else {
                    LastCell::Number(last, self.sum)
                });
            }
        };
        let parse = |cell: &str| decimal.parse(cell).or_else(|| Amount::of(cell)?.value(decimal));
        for cell in cells.by_ref().take(rows) {
            if !self.has_text {
                match parse(cell) {
                    Some(number) => self.sum.add(number),
                    None => self.has_text = !is_missing_number(cell),
                }
            }
            if self.has_text && self.labels.len() < MAX_LABELS && is_totals_label(cell) {
                self.labels.insert(cell.into());
            }
        }
        let last = cells.next()?;
        let is_new = self.labels.len() < MAX_LABELS && !self.labels.contains(last);
        Some(match parse(last) {
            Some(number) if !self.has_text => LastCell::Number(number, self.sum),
            _ if is_missing_number(last) => LastCell::Empty,
            _ if is_new && is_totals_label(last) => LastCell::Label,
            _ => LastCell::Text,
        })
    }
}

/// Running statistics of the numbers above a column's last row.
#[derive(Clone, Copy, Debug, Default)]
struct ColumnSum {
    sum: f64,
    min: f64,
    max: f64,
    nonzero: usize,
}

/// What the last row holds in one column.
#[derive(Clone, Copy, Debug)]
enum LastCell {
    /// A missing value.
    Empty,
    /// A number, with the numbers above it.
    Number(f64, ColumnSum),
    /// A word such as "Total" that no row above has. See [`is_totals_label`].
    Label,
    /// Anything else.
    Text,
}

impl ColumnSum {
    /// Adds a value, unless it is missing.
    fn add(&mut self, value: f64) {
        if value != 0.0 && !value.is_nan() {
            self.sum += value;
            (self.min, self.max) = (self.min.min(value), self.max.max(value));
            self.nonzero += 1;
        }
    }

    /// How far rounding may put a printed total from the sum of the printed values. Their errors
    /// are independent, so they add up as the square root of their number.
    fn rounding(&self, total: f64) -> f64 {
        let digits = total.to_string();
        let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let step = 10f64.powi(-(decimals as i32));
        // The second term covers a total that was added up in float32.
        0.5 * step * (1.0 + (self.nonzero as f64).sqrt()) + 1e-5 * self.largest().max(total.abs())
    }

    fn largest(&self) -> f64 {
        self.max.max(-self.min)
    }

    fn adds_up_to(&self, total: f64) -> bool {
        let tolerance = self.rounding(total).min(0.01 * self.largest().max(total.abs()));
        self.nonzero >= 2 && total.is_finite() && (total - self.sum).abs() <= tolerance
    }

    fn is_outlying(&self, total: f64) -> bool {
        total.abs() > OUTLYING * self.largest()
    }

    /// Values of both signs may have a small total. It stands out only if it has enough digits that
    /// an ordinary value would seldom match it.
    fn is_precise(&self, total: f64) -> bool {
        self.min < 0.0 && self.max > 0.0 && self.largest() > 25.0 * self.rounding(total)
    }
}

/// Whether a cell reads like the label of a row of totals, such as "Total" or "Grand total:".
fn is_totals_label(cell: &str) -> bool {
    let is_punctuation = |c: char| !c.is_alphanumeric();
    let label = cell.trim_matches(is_punctuation);
    let is_total =
        |word: &str| ["total", "totals"].iter().any(|total| total.eq_ignore_ascii_case(word));
    let mut words = label.split(is_punctuation);
    words.next().is_some_and(is_total)
        || words.next_back().is_some_and(is_total)
        || LABELS.iter().any(|known| known.eq_ignore_ascii_case(label))
        || !label.is_ascii() && LABELS.contains(&label.to_lowercase().as_str())
}

/// Whether a last row with these cells holds the totals of the `rows` rows above it.
fn is_totals_row(cells: &[LastCell], rows: usize) -> bool {
    let (mut sums, mut others, mut striking, mut most_outlying_terms) = (0, 0, 0, 0);
    for cell in cells {
        match *cell {
            LastCell::Number(0.0, above) if above.nonzero == 0 => {}
            LastCell::Number(total, above) if above.adds_up_to(total) => {
                sums += 1;
                striking += usize::from(above.is_outlying(total) || above.is_precise(total));
                if above.is_outlying(total) {
                    most_outlying_terms = above.nonzero.max(most_outlying_terms);
                }
            }
            LastCell::Number(..) => others += 1,
            LastCell::Empty | LastCell::Label | LastCell::Text => {}
        }
    }
    if cells.iter().any(|cell| matches!(cell, LastCell::Label)) {
        // Columns of rates and prices have a mean there, or a ratio of totals.
        return sums > 0 && (striking > 0 || sums >= others);
    }
    let has_text = cells.iter().any(|cell| matches!(cell, LastCell::Text));
    rows >= 4
        && match (sums, others) {
            (1, 0) => most_outlying_terms >= 8 && !has_text,
            (_, 0) => striking >= 1,
            _ => striking >= 2 && sums > others,
        }
}
