//! Splits text into records, with their line numbers.

use csv::{Reader, ReaderBuilder, StringRecord};

use crate::error::{Fault, Result};

/// The layout of a file is judged from this many records.
const SAMPLE: usize = 100;

pub struct Records<'a> {
    text: &'a str,
    reader: Reader<&'a [u8]>,
    record: StringRecord,
}

/// One record of the sample.
pub struct Record {
    pub line: usize,
    pub cells: Vec<String>,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, delimiter: u8) -> Self {
        let reader = (ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true))
            .from_reader(text.as_bytes());
        Self { text, reader, record: StringRecord::new() }
    }

    /// Moves to the next record that is not empty, and returns the line where it starts.
    pub fn advance(&mut self) -> Result<Option<usize>, Fault> {
        loop {
            let start = self.reader.position().clone();
            if !self.reader.read_record(&mut self.record).map_err(Fault::new)? {
                return Ok(None);
            }
            // The reader skips blank lines as part of the record after them.
            let span = &self.text[start.byte() as usize..self.reader.position().byte() as usize];
            let written = span.trim_start_matches('\n');
            let line = start.line() as usize + span.len() - written.len();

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
            sample.push(Record { line, cells: self.cells().map(String::from).collect() });
        }
        Ok(sample)
    }
}
