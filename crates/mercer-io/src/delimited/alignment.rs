//! Finds the columns of a table that is lined up with spaces, as pandas and R print one.
//!
//! Counting words is not enough for such a table, because a cell may be blank or have several words.

use std::ops::Range;

use super::spaces::Word;

/// The table may start after at most this many title lines.
const MAX_TITLES: usize = 5;

/// The character positions that each column covers, from left to right.
pub struct Alignment(Vec<Range<usize>>);

impl Alignment {
    /// The columns of the first lines of a file, if they line up.
    pub fn find(lines: &[Vec<Word>]) -> Option<Self> {
        let is_padded = |line: &Vec<Word>| {
            line.windows(2).any(|pair| pair[1].span.start > pair[0].span.end + 1)
        };
        let titles = 0..=MAX_TITLES.min(lines.len().saturating_sub(1) / 2);
        titles.map(|titles| &lines[titles..]).find_map(|table| {
            let alignment = Self::of(table);
            let rows =
                table.iter().map(|line| alignment.cells(line)).collect::<Option<Vec<_>>>()?;
            // A header may leave the first column, the row names, unnamed.
            let is_header_full = rows.first()?.iter().skip(1).all(|cell| !cell.text.is_empty());
            let is_table = alignment.columns() > 1 && table.iter().any(is_padded);
            (is_table && is_header_full).then_some(alignment)
        })
    }

    pub fn columns(&self) -> usize {
        self.0.len()
    }

    /// The runs of positions between those that are blank in every line. A run that only continues
    /// its neighbor's phrases is merged with it.
    fn of(lines: &[Vec<Word>]) -> Self {
        let mut spans = Vec::from_iter(lines.iter().flatten().map(|word| word.span.clone()));
        spans.sort_unstable_by_key(|span| span.start);
        let mut runs: Vec<Range<usize>> = Vec::new();
        for span in spans {
            match runs.last_mut() {
                Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
                _ => runs.push(span),
            }
        }
        let mut columns: Vec<Range<usize>> = Vec::new();
        for run in runs {
            let is_second = columns.len() == 1;
            match columns.last_mut() {
                Some(last) if are_one_column(last, &run, is_second, lines) => last.end = run.end,
                _ => columns.push(run),
            }
        }
        Self(columns)
    }

    /// A line's cells, if its words are not simply one for each column.
    pub fn regroup<'a>(&self, words: &[Word<'a>]) -> Option<Vec<Word<'a>>> {
        let is_inside = |word: &Word, column: &Range<usize>| {
            column.start <= word.span.start && word.span.end <= column.end
        };
        let fits = |word: &Word| {
            let column = self.0.get(self.0.partition_point(|column| column.end <= word.span.start));
            column.is_some_and(|column| is_inside(word, column))
        };
        // A line with as many words as columns may still have a blank cell and a cell of two words.
        // That is believed only if no word sticks out of its column, as wider numbers would.
        let is_plain = words.len() == self.columns()
            && (words.iter().zip(&self.0).all(|(word, column)| is_inside(word, column))
                || !words.iter().all(fits));
        if is_plain { None } else { self.cells(words) }
    }

    /// One cell for each column. Returns `None` if the words do not line up with the columns, or if
    /// the last cell is blank, since that cannot be told from a line that was cut short.
    fn cells<'a>(&self, words: &[Word<'a>]) -> Option<Vec<Word<'a>>> {
        let mut cells: Vec<Word> = Vec::with_capacity(self.columns());
        for (position, word) in words.iter().enumerate() {
            let first = self.0.partition_point(|column| column.end <= word.span.start);
            let overlapped = self.0.partition_point(|column| column.start < word.span.end) - first;
            if overlapped == 1 && first >= cells.len() {
                cells.resize_with(first, Word::blank);
                cells.push(Word { text: word.text.clone(), span: word.span.clone(), ..*word });
            } else if overlapped <= 1 && position > 0 && is_phrase(&words[position - 1], word) {
                cells.last_mut()?.text.to_mut().extend([" ", &word.text]);
            } else {
                return None;
            }
        }
        (cells.len() == self.columns()).then_some(cells)
    }
}

/// Whether two adjacent words could belong to one cell.
fn is_phrase(left: &Word, right: &Word) -> bool {
    right.span.start == left.span.end + 1
        && !(left.is_quoted || right.is_quoted || left.is_numeric() && right.is_numeric())
}

/// Whether two adjacent runs of positions hold the words of one column, as in "5 kg" or "New York".
fn are_one_column(
    left: &Range<usize>,
    right: &Range<usize>,
    is_left_first: bool,
    lines: &[Vec<Word>],
) -> bool {
    // For each line, its last word in the left run and its first in the right one.
    let pairs = Vec::from_iter(lines.iter().map(|line| {
        let split = line.partition_point(|word| word.span.start < right.start);
        let before = line[..split].last().filter(|word| word.span.start >= left.start);
        (before, line.get(split).filter(|word| word.span.start < right.end))
    }));
    let (header, rows) = (pairs[0], &pairs[1..]);
    let is_joined = |pair: &(Option<&Word>, Option<&Word>)| {
        pair.0.zip(pair.1).is_some_and(|(left, right)| is_phrase(left, right))
    };
    let continues_left = pairs.iter().filter(|pair| pair.1.is_some()).all(is_joined);
    let starts_right = pairs.iter().filter(|pair| pair.0.is_some()).all(is_joined);
    let is_time =
        |word: &Word| word.text.split_once(':').is_some_and(|(hour, _)| hour.parse::<u8>().is_ok());
    // An unnamed first column holds row names, unless it is the date of a timestamp.
    let may_be_row_names = is_left_first
        && rows.iter().all(|pair| pair.0.is_some())
        && !rows.iter().filter_map(|pair| pair.1).all(is_time);
    continues_left && (header.1.is_none() || rows.iter().all(|pair| pair.1.is_none()))
        || starts_right
            && (header.0.is_none() && !may_be_row_names || rows.iter().all(|pair| pair.0.is_none()))
}
