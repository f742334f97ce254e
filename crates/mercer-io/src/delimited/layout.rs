//! Finds a file's separator, its header and its first row of data.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use mercer::Header;

use super::records::{Record, Records, SAMPLE};
use crate::Options;
use crate::error::{Fault, Result};
use crate::number::{is_missing_number, is_number};
use crate::text::Text;

/// In order of preference. The comma is late because it also occurs within numbers.
const DELIMITERS: [u8; 4] = *b"\t;,|";

/// The separator that splits most of the first lines alike. If spaces align them, they become tabs.
pub fn delimit(source: &mut Text) -> Result<u8, Fault> {
    let is_cut = |source: &Text, delimiter| {
        Records::of(source, delimiter).sample().is_ok_and(|sample| sample.len() < SAMPLE)
    };
    while !source.is_last() && DELIMITERS.iter().any(|&delimiter| is_cut(source, delimiter)) {
        source.fill()?;
    }
    let text = source.pending();
    // Excel's separator hint. Its line ending stays, so that line numbers do not change.
    if let [b's', b'e', b'p', b'=', delimiter, b'\n', ..] = *text.as_bytes() {
        source.consume(5);
        return Ok(delimiter);
    }
    let agreement = |delimiter: u8| {
        // Where a quote is left open, the lines can still show the separator.
        let sample = Records::of(source, delimiter).sample().unwrap_or_else(|_| {
            let cells = |line: &str| line.split(char::from(delimiter)).map(String::from).collect();
            text.lines().take(2).map(|line| Record { line: 0, cells: cells(line) }).collect()
        });
        let width = usual_width(&sample);
        let split = sample.iter().filter(|record| record.cells.len() > 1).count();
        let alike = sample.iter().filter(|record| record.cells.len() == width).count();
        (split > 0 && 2 * split >= sample.len()).then_some((Reverse(alike), delimiter))
    };
    if let Some((_, delimiter)) = DELIMITERS.into_iter().filter_map(agreement).min_by_key(|a| a.0) {
        return Ok(delimiter);
    }
    // Spaces separate only numbers: a file of labels may hold "New York".
    let last = text.lines().filter(|line| !line.trim().is_empty()).take(SAMPLE).last();
    let last: Vec<&str> = last.unwrap_or_default().split_whitespace().collect();
    if last.len() > 1 && last.iter().all(|cell| cell.parse::<f64>().is_ok()) {
        source.separate_by_tabs();
    }
    Ok(b'\t')
}

/// The number of fields in the records that hold most of the separators.
fn usual_width(sample: &[Record]) -> usize {
    let widths = || sample.iter().map(|record| record.cells.len());
    let separators = |width: usize| widths().filter(|&other| other == width).count() * (width - 1);
    let is_one_column = 2 * widths().filter(|&width| width == 1).count() > sample.len();
    if is_one_column { 1 } else { widths().max_by_key(|&width| separators(width)).unwrap_or(1) }
}

pub struct Layout {
    /// The allowed number of fields. A record may have more only if the extra ones are empty.
    pub fields: RangeInclusive<usize>,
    pub names: Option<Vec<String>>,
    /// The number of records above the table.
    pub titles: usize,
    pub first_line: usize,
    pub first_data_line: usize,
}

impl Layout {
    pub fn find(sample: &[Record], options: &Options) -> Result<Self, Fault> {
        let width = usual_width(sample);
        let usual = sample.iter().filter(|record| record.cells.len() == width);
        let extent = |record: &Record| record.cells.iter().rposition(|cell| !cell.is_empty());
        let used =
            usual.filter_map(extent).max().ok_or_else(|| Fault::new("the file is empty"))? + 1;
        let mut layout = Self {
            fields: used..=width,
            names: None,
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
        Err(Fault::at(line, format!("it has {count} {fields}, but other lines have {least}")))
    }
}

/// Whether a record has words above numbers, or is all words that do not recur below.
fn looks_like_names(record: &Record, below: &[Record]) -> bool {
    let cells = |column: usize| {
        below
            .iter()
            .filter_map(move |record| record.cells.get(column))
            .filter(|c| !is_missing_number(c))
    };
    let is_word = |cell: &str| !is_number(cell) && !is_missing_number(cell);
    let heads_numbers =
        |column| 2 * cells(column).filter(|c| is_number(c)).count() > cells(column).count();
    let is_name = |column: usize| match record.cells[column].as_str() {
        // Data frames leave their index, the first column, unnamed.
        "" => column == 0 || !heads_numbers(column),
        cell => is_word(cell) && cells(column).all(|other| other != cell),
    };
    let mut columns = 0..record.cells.len();
    columns.clone().any(|column| is_word(&record.cells[column]) && heads_numbers(column))
        || columns.all(is_name)
}
