//! Tables whose columns are separated by spaces. Each line is rewritten with tabs between its
//! cells, and is then read like any other delimited text.

use std::borrow::Cow;
use std::ops::Range;

use super::alignment::Alignment;
use crate::number::{Amount, is_missing_number};

/// A run of characters with no space, or a phrase in quotes.
pub struct Word<'a> {
    /// The text without its quotes.
    pub text: Cow<'a, str>,
    pub is_quoted: bool,
    /// Where it is in its line, counted in characters.
    pub span: Range<usize>,
}

impl Word<'_> {
    pub fn blank() -> Self {
        Self { text: "".into(), is_quoted: false, span: 0..0 }
    }

    /// Whether it is a number, an amount such as `$5`, or a missing value.
    pub fn is_numeric(&self) -> bool {
        !self.is_quoted && (Amount::of(&self.text).is_some() || is_missing_number(&self.text))
    }
}

/// Splits a line at its spaces and tabs, except for those inside quotes.
pub fn words(line: &str) -> Vec<Word<'_>> {
    let (mut words, mut rest, mut position) = (Vec::new(), line, 0);
    loop {
        let start = rest.trim_start();
        position += rest[..rest.len() - start.len()].chars().count();
        if start.is_empty() {
            return words;
        }
        let (text, is_quoted, length) = match unquote(start) {
            Some((text, length)) => (text, true, length),
            None => {
                let length = start.find(char::is_whitespace).unwrap_or(start.len());
                (start[..length].into(), false, length)
            }
        };
        let span = position..position + start[..length].chars().count();
        (position, rest) = (span.end, &start[length..]);
        words.push(Word { text, is_quoted, span });
    }
}

/// The quoted phrase that starts `text`, and its length with the quotes. The closing quote must end
/// a word, so that an apostrophe does not close it. R writes a quote inside as `\"`, and pandas as `""`.
fn unquote(text: &str) -> Option<(Cow<'_, str>, usize)> {
    let quote = text.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let (mut phrase, mut rest) = (String::new(), &text[1..]);
    loop {
        let (plain, after) = rest.split_once(quote)?;
        if let Some(plain) = plain.strip_suffix('\\').filter(|_| after.contains(quote)) {
            (phrase, rest) = (phrase + plain, after);
        } else if let Some(after) = after.strip_prefix(quote) {
            (phrase, rest) = (phrase + plain, after);
        } else if after.chars().next().is_none_or(char::is_whitespace) {
            let phrase = if phrase.is_empty() { plain.into() } else { (phrase + plain).into() };
            return Some((phrase, text.len() - after.len()));
        } else if quote == '\'' {
            (phrase, rest) = (phrase + plain, after);
        } else {
            return None;
        }
        phrase.push(quote);
    }
}

/// The number of cells in a line, if each single space separates two.
pub fn single_spaced_width(line: &str, words: &[Word]) -> usize {
    1 + line.chars().count() - words.iter().map(|word| word.span.len()).sum::<usize>()
}

/// Those `width` cells, of which all but the `words` are blank.
fn single_spaced_cells(words: Vec<Word>, width: usize) -> Vec<Word> {
    let (mut cells, mut letters) = (Vec::with_capacity(width), 0);
    for word in words {
        cells.resize_with(word.span.start - letters, Word::blank);
        letters += word.span.len();
        cells.push(word);
    }
    cells.resize_with(width, Word::blank);
    cells
}

/// Whether a line is a comment, or a rule such as the dashes under a header.
pub fn is_decoration(words: &[Word]) -> bool {
    let is_rule = |word: &Word| word.text.len() > 1 && word.text.chars().all(|c| "-=".contains(c));
    words.first().is_some_and(|first| first.text == "#" && !first.is_quoted)
        || words.iter().all(is_rule) && words.iter().any(|word| word.text.len() > 2)
}

/// How to split the lines of one file.
pub struct SpaceSplitter {
    /// The number of words in most lines.
    pub width: usize,
    /// Whether one space separates cells, so that two have a blank cell between them. pandas writes
    /// a missing value that way.
    pub is_single_spaced: bool,
    /// Where the columns are, if they line up. It places blank cells and cells of several words.
    pub alignment: Option<Alignment>,
    /// The comment that names the columns, as NumPy's `savetxt` writes it.
    pub commented_header: Option<String>,
}

impl SpaceSplitter {
    /// The same lines with a tab between cells. Comments and rules become blank lines, so that the
    /// other lines keep their numbers.
    pub fn to_tabs(&self, text: &str) -> String {
        let mut out = String::with_capacity(text.len());
        for line in text.lines() {
            let mut words = words(line);
            if self.commented_header.as_deref() == Some(line) {
                // It has one word too many, unless "#" itself names a column of row numbers.
                words.drain(..words.len() - self.width);
            } else if is_decoration(&words) {
                words.clear();
            } else if self.is_single_spaced && single_spaced_width(line, &words) == self.width {
                words = single_spaced_cells(words, self.width);
            } else if let Some(cells) = self.alignment.as_ref().and_then(|a| a.regroup(&words)) {
                words = cells;
            }
            for (position, word) in words.iter().enumerate() {
                if position > 0 {
                    out.push('\t');
                }
                if word.is_quoted {
                    out.extend(["\"", &word.text.replace('"', "\"\""), "\""]);
                } else {
                    out.push_str(&word.text);
                }
            }
            out.push('\n');
        }
        out
    }
}
