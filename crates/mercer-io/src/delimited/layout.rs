//! Finds a table's header and its first row of data.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use mercer::Header;

use super::records::{Record, usual_width};
use super::separator::Separator;
use crate::Options;
use crate::error::{Fault, Result, quoted};
use crate::number::{is_missing_number, is_number, is_value};

/// R's own name for the column that its header leaves out.
pub const ROW_NAMES: &str = "row.names";

pub struct Layout {
    /// The allowed number of fields. A record may have more only if the extra ones are empty.
    pub fields: RangeInclusive<usize>,
    pub names: Option<Vec<String>>,
    /// Whether the first column holds row names, for which the header has no name.
    pub has_row_names: bool,
    /// The number of records above the table.
    pub titles: usize,
    pub first_line: usize,
    pub first_data_line: usize,
}

impl Layout {
    pub fn find(sample: &[Record], separator: Separator, options: &Options) -> Result<Self, Fault> {
        let width = usual_width(sample.iter().map(|record| record.cells.len()));
        let usual = sample.iter().filter(|record| record.cells.len() == width);
        let used =
            usual.map(Record::extent).max().ok_or_else(|| Fault::new("the file is empty"))?;
        let mut layout = Self {
            fields: used..=width,
            names: None,
            has_row_names: false,
            titles: 0,
            first_line: 0,
            first_data_line: 0,
        };
        let check =
            |record: &Record| layout.check(record.line, record.cells.iter().map(String::as_str));

        // Titles are short, or padded with empty cells. A header may lack a name or two.
        let expected = Header::new(options.names.iter().filter(|name| !is_number(name)));
        let known =
            |record: &Record| record.cells.iter().filter(|cell| expected.contains(cell)).count();
        let filled = |record: &Record| record.cells.iter().filter(|cell| !cell.is_empty()).count();
        let is_short_header = |&position: &usize| {
            let (record, below) = (&sample[position], &sample[position + 1..]);
            record.cells.len() + 1 == width
                && filled(record) + 1 == used
                && record.extent() + 1 == used
                && below.first().is_some_and(|next| {
                    check(next).is_ok()
                        && (known(record) > known(next)
                            || known(next) == 0 && !has_word_above_values(next, &below[1..]))
                })
                && has_row_names(below, separator, known(record) > 0)
                && (options.header.is_some() || known(record) > 0 || {
                    let cells = [String::new()].into_iter().chain(record.cells.clone()).collect();
                    looks_like_names(&Record { cells, ..*record }, below)
                })
        };
        let is_row = |record: &Record| record.cells.len() == width && 2 * filled(record) > used;
        let above_rows = sample.iter().position(is_row).and_then(|first| first.checked_sub(1));
        if let Some(position) =
            above_rows.filter(|_| options.header != Some(false)).filter(is_short_header)
        {
            let Record { line, cells, .. } = &sample[position];
            let names = Some([ROW_NAMES.into()].into_iter().chain(cells.clone()).collect());
            let (titles, first_line, first_data_line) =
                (position, *line, sample[position + 1].line);
            return Ok(Self {
                names,
                has_row_names: true,
                titles,
                first_line,
                first_data_line,
                ..layout
            });
        }
        let candidate = (sample.iter().enumerate())
            .filter(|(_, record)| check(record).is_ok() && 2 * filled(record) > used)
            .min_by_key(|(_, record)| Reverse(known(record)));
        let header = candidate.filter(|&(position, record)| {
            options.header.unwrap_or_else(|| {
                known(record) > 0
                    || record.cells == options.names
                    || looks_like_names(record, &sample[position + 1..])
            })
        });

        // Without a header, an irregular first line is an error, unless the user gave --header no.
        let first_row = || sample.iter().position(|record| check(record).is_ok());
        layout.titles = match header {
            Some((position, _)) => position,
            None if options.header == Some(false) => first_row().unwrap_or(0),
            None => 0,
        };
        layout.names = header.map(|(_, record)| record.cells.clone());
        // pandas and R print a blank above the row names.
        if let Some([first, ..]) = layout.names.as_deref_mut()
            && first.is_empty()
            && separator == Separator::Spaces
        {
            (*first, layout.has_row_names) = (ROW_NAMES.into(), true);
        }
        layout.first_line = sample[layout.titles].line;
        layout.first_data_line = layout.first_line + usize::from(header.is_some());
        Ok(layout)
    }

    /// Refuses a record that is too short or too long. Trailing separators do not count.
    pub fn check<'a>(
        &self,
        line: usize,
        cells: impl ExactSizeIterator<Item = &'a str>,
    ) -> Result<(), Fault> {
        let (count, least, most) = (cells.len(), *self.fields.start(), *self.fields.end());
        if self.fields.contains(&count) || count > most && cells.skip(most).all(str::is_empty) {
            return Ok(());
        }
        let fields = if count == 1 { "field" } else { "fields" };
        let name = self.names.as_ref().and_then(|names| names.get(count.min(most - 1)));
        let place = match (count < least, name.filter(|name| !name.is_empty())) {
            (true, Some(name)) => format!("it ends before column {}", quoted(name)),
            (true, None) => format!("it ends before column {}", count + 1),
            (false, Some(name)) => format!("it continues after column {}", quoted(name)),
            (false, None) => format!("it continues after column {most}"),
        };
        Err(Fault::at(
            line,
            format!("it has {count} {fields}, but other lines have {least}; {place}"),
        ))
    }
}

/// Whether the first column could hold R's row names, which are never missing or repeated. The
/// alternatives are a header that lacks its last name, and one column with decimal commas.
fn has_row_names(rows: &[Record], separator: Separator, is_header_known: bool) -> bool {
    let mut seen = HashSet::new();
    let names = || rows.iter().map(|row| row.cells[0].as_str());
    if !names().all(|name| !name.is_empty() && seen.insert(name)) {
        return false;
    }
    let is_whole = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit());
    let is_one_column = rows[0].cells.len() == 2;
    let has_decimal_commas = is_one_column
        && separator == Separator::Delimiter(b',')
        && rows.iter().all(|row| is_number(&row.cells.join(",")));
    let counts_rows = names().zip(1..).all(|(name, number)| name.parse() == Ok(number));
    rows.iter().all(|row| row.starts_with_quote)
        || names().all(|name| is_whole(name) || !is_number(name))
            && !has_decimal_commas
            && (!is_one_column || is_header_known || counts_rows)
}

/// Whether a record has a word above numbers or dates, or is all words that do not recur below.
fn looks_like_names(record: &Record, below: &[Record]) -> bool {
    let is_name = |(column, cell): (usize, &String)| match cell.as_str() {
        // Data frames leave their index, the first column, unnamed.
        "" => column == 0 || !is_mostly(is_value, below, column),
        cell => is_word(cell) && filled_cells(below, column).all(|other| other != cell),
    };
    has_word_above_values(record, below) || record.cells.iter().enumerate().all(is_name)
}

fn has_word_above_values(record: &Record, below: &[Record]) -> bool {
    record.cells.iter().enumerate().any(|(column, cell)| {
        // A name may itself be a date or an amount, if it stands above plain numbers.
        let tests: [fn(&str) -> bool; 2] = [is_number, is_value];
        !is_missing_number(cell)
            && tests.into_iter().any(|test| !test(cell) && is_mostly(test, below, column))
    })
}

fn is_word(cell: &str) -> bool {
    !is_value(cell) && !is_missing_number(cell)
}

fn is_mostly(test: fn(&str) -> bool, records: &[Record], column: usize) -> bool {
    let passed = filled_cells(records, column).filter(|cell| test(cell)).count();
    2 * passed > filled_cells(records, column).count()
}

fn filled_cells(records: &[Record], column: usize) -> impl Iterator<Item = &String> {
    let cells = records.iter().filter_map(move |record| record.cells.get(column));
    cells.filter(|cell| !is_missing_number(cell))
}
