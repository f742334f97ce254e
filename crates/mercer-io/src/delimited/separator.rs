//! Finds what separates a file's columns: a character such as a comma, or runs of spaces.

use std::cmp::Reverse;

use mercer::Header;

use super::alignment::Alignment;
use super::records::{Record, Records, SAMPLE, usual_width};
use super::spaces::{SpaceSplitter, Word, is_decoration, single_spaced_width, words};
use crate::Options;
use crate::error::{Fault, Result};
use crate::number::is_number;
use crate::text::Text;

/// In order of preference. The comma is late because it also occurs within numbers.
const DELIMITERS: [u8; 4] = *b"\t;,|";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    Delimiter(u8),
    /// The text has been rewritten to have tabs instead.
    Spaces,
}

impl Separator {
    /// The separator that splits most of the first lines alike.
    pub fn find(source: &mut Text, options: &Options) -> Result<Self, Fault> {
        let is_cut = |source: &Text, delimiter| {
            Records::of(source, delimiter).sample().is_ok_and(|sample| sample.len() < SAMPLE)
        };
        while !source.is_last() && DELIMITERS.iter().any(|&delimiter| is_cut(source, delimiter)) {
            source.fill()?;
        }
        // Excel's separator hint. Its line ending stays, so that line numbers do not change.
        if let [b's', b'e', b'p', b'=', delimiter, b'\n', ..] = *source.pending().as_bytes() {
            source.consume(5);
            return Ok(Self::Delimiter(delimiter));
        }
        let (delimiter, sample) = (best_delimiter(source), WordSample::of(source.pending()));
        let has_spaces = match &delimiter {
            None => sample.is_table(options),
            Some((b'\t', records)) => {
                sample.is_table(options) && sample.is_better_than_tabs(records)
            }
            Some((delimiter, _)) => sample.is_table(options) && sample.explains(*delimiter),
        };
        if !has_spaces {
            return Ok(Self::Delimiter(delimiter.map_or(b'\t', |(delimiter, _)| delimiter)));
        }
        let splitter = sample.splitter;
        source.rewrite_lines(move |lines| splitter.to_tabs(lines));
        Ok(Self::Spaces)
    }

    pub fn delimiter(self) -> u8 {
        match self {
            Self::Delimiter(delimiter) => delimiter,
            Self::Spaces => b'\t',
        }
    }
}

/// The best delimiter that splits at least half of the first records, with those records.
fn best_delimiter(source: &Text) -> Option<(u8, Vec<Record>)> {
    let candidate = |delimiter: u8| {
        // Where a quote is left open, the lines can still show the separator.
        let sample = Records::of(source, delimiter).sample().unwrap_or_else(|_| {
            let cells = |line: &str| line.split(char::from(delimiter)).map(String::from).collect();
            let record = |line| Record { line: 0, cells: cells(line), starts_with_quote: false };
            source.pending().lines().take(2).map(record).collect()
        });
        let split = sample.iter().filter(|record| record.cells.len() > 1).count();
        (split > 0 && 2 * split >= sample.len()).then_some((delimiter, sample))
    };
    DELIMITERS.into_iter().filter_map(candidate).min_by_key(|(_, sample)| Reverse(alike(sample)))
}

/// How many records have the usual number of fields.
fn alike(sample: &[Record]) -> usize {
    let width = usual_width(sample.iter().map(|record| record.cells.len()));
    sample.iter().filter(|record| record.cells.len() == width).count()
}

/// The first lines of a file, split at their spaces.
struct WordSample<'a> {
    first_line: &'a str,
    /// Without blank lines, comments and rules.
    lines: Vec<Vec<Word<'a>>>,
    splitter: SpaceSplitter,
}

impl<'a> WordSample<'a> {
    fn of(text: &'a str) -> Self {
        let all = text.lines().filter(|line| !line.trim().is_empty());
        let (mut lines, mut first_line, mut comments) = (Vec::new(), "", Vec::new());
        let mut single_spaced_widths = Vec::new();
        for (line, words) in all.map(|line| (line, words(line))) {
            match (is_decoration(&words), lines.len()) {
                (_, SAMPLE) => break,
                (true, 0) if words[0].text == "#" => comments.push((line, words)),
                (true, _) => {}
                (false, count) => {
                    first_line = if count == 0 { line } else { first_line };
                    single_spaced_widths.push(single_spaced_width(line, &words));
                    lines.push(words);
                }
            }
        }
        let most_words = lines.iter().map(Vec::len).max().unwrap_or(1);
        let is_single_spaced = single_spaced_widths.iter().all(|&width| width == most_words);
        let width =
            if is_single_spaced { most_words } else { usual_width(lines.iter().map(Vec::len)) };
        let has_numbers = lines.first().is_some_and(|line| line.iter().any(Word::is_numeric));
        let names_columns = |(_, words): &(&str, Vec<Word>)| {
            let is_numbered =
                words.len() == width && lines[0][0].text.len() == 1 && lines[0][0].is_numeric();
            (words.len() == width + 1 || is_numbered) && !words.iter().any(Word::is_numeric)
        };
        let commented_header = comments.pop().filter(|_| has_numbers).filter(names_columns);
        let commented_header = commented_header.map(|(line, _)| line.to_owned());
        // If every line has the same number of words, then those are the columns.
        let alignment = Alignment::find(&lines).filter(|_| !is_single_spaced).filter(|alignment| {
            alignment.columns() == width || lines.iter().any(|line| line.len() != width)
        });
        let splitter = SpaceSplitter { width, is_single_spaced, alignment, commented_header };
        Self { first_line, lines, splitter }
    }

    /// The lines with the usual number of words.
    fn rows(&self) -> impl Iterator<Item = &Vec<Word<'a>>> {
        self.lines.iter().filter(|line| line.len() == self.splitter.width)
    }

    /// The columns in which most lines have a number or a missing value.
    fn numeric_columns(&self) -> usize {
        let rows = self.rows().count();
        let is_numeric =
            |&j: &usize| 2 * self.rows().filter(|row| row[j].is_numeric()).count() >= rows;
        (0..self.splitter.width).filter(is_numeric).count()
    }

    /// Whether the spaces separate columns, rather than the words of one column such as "New York".
    fn is_table(&self, options: &Options) -> bool {
        let (width, rows) = (self.splitter.width, self.rows().count());
        let Some(first) = self.lines.first() else { return false };
        if Header::new(&options.names).contains(self.first_line) {
            return false;
        }
        let has_blank_cells = self.splitter.is_single_spaced && rows < self.lines.len();
        if self.splitter.alignment.is_some() || has_blank_cells {
            return true;
        }
        if width < 2 || 2 * rows < self.lines.len() {
            return false;
        }
        let numeric = self.numeric_columns();
        if numeric == width || self.rows().flatten().any(|word| word.is_quoted) {
            return true;
        }
        // One word above phrases such as "5 kg" names their column.
        let has_one_name = first.len() == 1
            && self.rows().next().is_some_and(|row| row.iter().any(Word::is_numeric));
        !(options.is_labels || has_one_name) && (numeric > 0 || 10 * rows >= 9 * self.lines.len())
    }

    /// Whether every `delimiter` in the sample is inside quotes or is part of a number.
    fn explains(&self, delimiter: u8) -> bool {
        let delimiter = char::from(delimiter);
        let unquoted = self.lines.iter().flatten().filter(|word| !word.is_quoted);
        let mut marked = unquoted.filter(|word| word.text.contains(delimiter)).peekable();
        let is_inside_number =
            |word: &Word| word.is_numeric() && word.text.trim_matches(delimiter) == word.text;
        // "Class 1,5" is more likely two cells of CSV, unless a header shows that spaces separate.
        let has_header = self.lines.first().is_some_and(|first| {
            first.len() == self.splitter.width && !first.iter().any(Word::is_numeric)
        });
        marked.peek().is_none()
            || (has_header || self.numeric_columns() > 1) && marked.all(is_inside_number)
    }

    /// Whether tabs are only a kind of padding: some lines have more of them than others, or spaces
    /// separate numbers too.
    fn is_better_than_tabs(&self, records: &[Record]) -> bool {
        let (width, rows) = (self.splitter.width, self.rows().count());
        let has_several_numbers = |cell: &String| {
            !is_number(cell)
                && words(cell).iter().filter(|word| word.is_numeric()).count() > 1
                && words(cell).iter().all(Word::is_numeric)
        };
        let mixed = records.iter().filter(|record| record.cells.iter().any(has_several_numbers));
        let has_blank_column = |record: &Record| {
            record.cells.iter().rposition(|cell| !cell.is_empty()).is_some_and(|last| last >= width)
        };
        rows == self.lines.len()
            && (2 * mixed.count() >= records.len()
                || alike(records) < rows && records.iter().any(has_blank_column))
    }
}
