//! Tables of delimited text: CSV, TSV and the like. Imports `cells`, `error`, `number`, `sheet` and `text`.

mod alignment;
mod decimal_marks;
mod layout;
mod records;
mod separator;
mod spaces;

use std::path::Path;

use crate::Options;
use crate::cells::{Cells, END};
use crate::error::{Fault, Result};
use crate::number::is_number;
use crate::sheet::{Places, Sheet};
use crate::text::Text;
use decimal_marks::DecimalMarks;
use layout::{Layout, ROW_NAMES};
use records::Records;
use separator::Separator;

pub struct Delimited {
    text: Text,
    delimiter: u8,
    layout: Layout,
    marks: DecimalMarks,
    /// The number of columns so far, which is 0 before the first batch.
    width: usize,
    /// Whether to leave out the first column, because it holds row names in a file of labels.
    skips_row_names: bool,
    /// The warnings to attach to the first batch.
    warnings: Vec<String>,
}

impl Delimited {
    pub fn open(mut text: Text, options: &Options) -> Result<Self, Fault> {
        let separator = Separator::find(&mut text, options)?;
        let delimiter = separator.delimiter();
        let layout = Layout::find(&Records::of(&text, delimiter).sample()?, separator, options)?;
        let (line, mut warnings) = (layout.first_line, Vec::new());
        if layout.titles > 0 {
            warnings
                .push(format!("the table starts at line {line}; the lines above it are skipped"));
        }
        let skips_row_names = layout.has_row_names && options.is_labels;
        let is_expected = options.is_labels || options.names.iter().any(|name| name == ROW_NAMES);
        if layout.has_row_names && !is_expected {
            warnings.push(format!(
                "the header on line {line} has no name for the first column, so that is read as \
                 row names, under the name {ROW_NAMES:?}"
            ));
        }
        let is_odd = |name: &String| is_number(name) && !options.names.contains(name);
        if options.header.is_none() && layout.names.iter().flatten().any(is_odd) {
            warnings.push(format!(
                "line {line} is read as the header; if it is data, give --header no"
            ));
        }
        let marks = DecimalMarks::new(options.decimal, *layout.fields.end());
        Ok(Self { text, delimiter, layout, marks, width: 0, skips_row_names, warnings })
    }

    /// The size of the first rows as numbers, divided by their size as text.
    pub fn memory_ratio(&self) -> f64 {
        let text = self.text.pending();
        8.0 * (text.lines().count() * self.layout.fields.start()) as f64 / text.len() as f64
    }

    pub fn batch(
        &mut self,
        path: &Path,
        rows: usize,
        bytes: usize,
    ) -> Result<Option<Sheet>, Fault> {
        let (mut columns, lines) = self.records(rows, bytes)?;
        if lines.is_empty() {
            let fault =
                Fault::at(self.layout.first_line, "there is a header, but no rows below it");
            return if self.width == 0 { Err(fault) } else { Ok(None) };
        }
        // Columns that only trailing separators made are dropped.
        let names = self.layout.names.as_deref();
        let is_named = |j: usize| names.and_then(|n| n.get(j)).is_some_and(|name| !name.is_empty());
        let is_real = |&j: &usize| j < self.width || is_named(j) || columns[j].len() > lines.len();
        self.width = (0..columns.len()).rfind(is_real).map_or(0, |last| last + 1);
        columns.truncate(self.width);
        if names.is_none() {
            // The width is all that tells which columns these are, so later rows must keep it.
            self.layout.fields = self.width.min(*self.layout.fields.start())..=self.width;
        }
        let decimals = self.marks.of(&columns).map_err(|cause| Fault::at(lines[0], cause))?;
        let first = usize::from(self.skips_row_names);
        let columns = columns.drain(first..).map(Cells::untyped).collect();
        let names = names.map(|names| &names[first..]);
        let mut sheet = Sheet::new(path, names, columns, Places::Lines(lines));
        sheet.decimals = decimals[first..].to_vec();
        if self.layout.has_row_names && !self.skips_row_names {
            sheet.index.push(0);
        }
        self.warnings.drain(..).for_each(|warning| sheet.warn(warning));
        Ok(Some(sheet))
    }

    /// Whether no record is left.
    pub fn is_finished(&mut self) -> Result<bool, Fault> {
        loop {
            let mut records = Records::of(&self.text, self.delimiter);
            // A broken record is left for the next batch to report.
            if !matches!(records.advance(), Ok(None)) {
                return Ok(false);
            }
            if self.text.is_last() {
                return Ok(true);
            }
            self.text.consume(records.consumed());
            self.text.fill()?;
        }
    }

    /// Returns each column's concatenated cells, and each row's line number.
    fn records(&mut self, rows: usize, bytes: usize) -> Result<(Vec<String>, Vec<usize>), Fault> {
        let Self { text, layout, .. } = self;
        let mut columns = vec![String::new(); *layout.fields.end()];
        let (mut lines, mut size) = (Vec::new(), 0);
        let has_room = |count: usize, size: usize| count == 0 || count < rows && size < bytes;
        loop {
            let mut records = Records::of(text, self.delimiter);
            while has_room(lines.len(), size + records.consumed())
                && let Some(line) = records.advance()?
            {
                if line >= layout.first_data_line {
                    layout.check(line, records.cells())?;
                    let mut cells = records.cells();
                    for column in &mut columns {
                        column.push_str(cells.next().unwrap_or_default());
                        column.push(END);
                    }
                    lines.push(line);
                }
            }
            let consumed = records.consumed();
            text.consume(consumed);
            size += consumed;
            if text.is_last() || !has_room(lines.len(), size) {
                return Ok((columns, lines));
            }
            text.fill()?;
        }
    }
}
