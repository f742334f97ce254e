//! Splits text into records, with their line numbers.

use csv::{Reader, ReaderBuilder, StringRecord};

use crate::error::{Fault, Result};
use crate::text::Text;

/// The layout of a file is judged from this many records.
pub const SAMPLE: usize = 100;

/// A quote that is still open after this many bytes is reported as unclosed.
const LONGEST_RECORD: usize = 32 << 20;

pub struct Records<'a> {
    source: &'a Text,
    /// Where the last record that was read ends.
    end: usize,
    reader: Reader<&'a [u8]>,
    record: StringRecord,
    starts_with_quote: bool,
}

/// One record of the sample.
pub struct Record {
    pub line: usize,
    pub cells: Vec<String>,
    pub starts_with_quote: bool,
}

impl Record {
    /// The number of cells up to the last one that is not empty.
    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// Of the records' numbers of fields, the one that accounts for most of the separators.
pub fn usual_width(widths: impl Iterator<Item = usize>) -> usize {
    let widths = Vec::from_iter(widths);
    let count = |width: usize| widths.iter().filter(|&&other| other == width).count();
    let commonest = widths.iter().copied().max_by_key(|&width| count(width) * (width - 1));
    commonest.filter(|_| 2 * count(1) <= widths.len()).unwrap_or(1)
}

impl<'a> Records<'a> {
    /// Iterates over the complete records in the pending lines.
    pub fn of(source: &'a Text, delimiter: u8) -> Self {
        let reader = (ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true))
            .from_reader(source.pending().as_bytes());
        Self { source, end: 0, reader, record: StringRecord::new(), starts_with_quote: false }
    }

    /// The bytes that have been read as records.
    pub fn consumed(&self) -> usize {
        self.end
    }

    /// Moves to the next record that is not empty, and returns the line where it starts.
    pub fn advance(&mut self) -> Result<Option<usize>, Fault> {
        loop {
            let lines_above = self.reader.position().line() as usize - 1;
            if !self.reader.read_record(&mut self.record).map_err(Fault::new)? {
                return Ok(None);
            }
            let (text, end) = (self.source.pending(), self.reader.position().byte() as usize);
            let span = &text[self.end..end];
            // The last record may have a quote that lines yet to come will close.
            if end == text.len() && !self.source.is_last() && span.len() < LONGEST_RECORD {
                return Ok(None);
            }
            self.end = end;

            // The reader skips blank lines as part of the record after them.
            let written = span.trim_start_matches('\n');
            let line = self.source.line() + lines_above + span.len() - written.len();
            self.starts_with_quote = written.starts_with('"');

            // It also lets a stray quote swallow the lines that follow.
            let is_closed =
                |field: &str| written.contains(&format!("\"{}\"", field.replace('"', "\"\"")));
            if self.record.as_slice().contains('\n')
                && !self.record.iter().filter(|field| field.contains('\n')).all(is_closed)
            {
                return Err(Fault::at(line, "a quote opens here and is not closed"));
            }
            if self.cells().any(|cell| !cell.is_empty()) {
                return Ok(Some(line));
            }
        }
    }

    /// The current record's cells, without padding.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.record.len()).map(|position| {
            let field = &self.record[position];
            let cell = field.trim_matches(|c: char| c.is_whitespace() || c == '\0');
            // After a separator and a space, the reader takes quotes for text.
            let unquoted = || cell.strip_prefix('"')?.strip_suffix('"');
            if field.starts_with(' ') { unquoted().unwrap_or(cell) } else { cell }
        })
    }

    /// The first records.
    pub fn sample(mut self) -> Result<Vec<Record>, Fault> {
        let mut sample = Vec::new();
        while sample.len() < SAMPLE
            && let Some(line) = self.advance()?
        {
            let cells = self.cells().map(String::from).collect();
            sample.push(Record { line, cells, starts_with_quote: self.starts_with_quote });
        }
        Ok(sample)
    }
}
