//! ARFF, Weka's format: a header that declares each column's type, followed by dense or sparse
//! rows. Imports `cells`, `error`, `number`, `sheet` and `text`.

mod column;
mod date;
mod header;
mod tokens;

use std::path::Path;

use mercer::Header;

use crate::Options;
use crate::error::{Fault, Result, quoted};
use crate::sheet::{Places, Sheet};
use crate::text::Text;
use column::ColumnBuilder;
use header::{Attribute, read_attributes};
use tokens::{Token, is_blank, tokenize};

/// Whether the file is ARFF, judging by its extension or else by its first declaration.
pub fn recognizes(path: &Path, text: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let first = text.lines().find(|line| !is_blank(line)).unwrap_or_default();
    let keyword = first.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
    name.trim_end_matches(".gz").ends_with(".arff")
        || matches!(keyword.as_str(), "@relation" | "@attribute")
}

pub struct Arff {
    text: Text,
    attributes: Vec<Attribute>,
    names: Vec<String>,
    /// The values of a column that the caller will not use are not checked.
    is_wanted: Vec<bool>,
}

impl Arff {
    pub fn open(mut text: Text, options: &Options) -> Result<Self, Fault> {
        let attributes = read_attributes(&mut text)?;
        let names = Vec::from_iter(attributes.iter().map(|attribute| attribute.name.clone()));
        let is_wanted = options.wanted_columns(&Header::new(&names));
        let mut arff = Self { text, attributes, names, is_wanted };
        if arff.is_finished()? {
            return Err(Fault::new("the ARFF file has no rows after @data"));
        }
        Ok(arff)
    }

    /// The size of the first rows as numbers, divided by their size as text.
    pub fn memory_ratio(&self) -> f64 {
        let text = self.text.pending();
        let rows = text.lines().filter(|line| !is_blank(line)).count();
        8.0 * rows as f64 * self.attributes.len() as f64 / text.len().max(1) as f64
    }

    /// Skips comments and blank lines, and returns whether the file ends after them.
    pub fn is_finished(&mut self) -> Result<bool, Fault> {
        while self.text.peek_line()?.is_some_and(is_blank) {
            self.text.next_line()?;
        }
        Ok(self.text.pending().is_empty())
    }

    pub fn batch(
        &mut self,
        path: &Path,
        rows: usize,
        bytes: usize,
    ) -> Result<Option<Sheet>, Fault> {
        let builder = |(attribute, &is_wanted)| ColumnBuilder::new(attribute, is_wanted);
        let mut columns = Vec::from_iter(self.attributes.iter().zip(&self.is_wanted).map(builder));
        let (mut lines, mut weights, mut size) = (Vec::new(), Vec::new(), 0usize);
        while (lines.is_empty() || lines.len() < rows && size < bytes)
            && let Some((number, line)) = self.text.next_line()?
        {
            if !is_blank(line) {
                let weight = parse_row(line, lines.len(), &mut columns);
                weights.push(weight.map_err(|cause| Fault::at(number, cause))?);
                lines.push(number);
                // A sparse row takes as much memory as a dense one, however short its line is.
                size = size.saturating_add(line.len().max(8 * columns.len()));
            }
        }
        if lines.is_empty() {
            return Ok(None);
        }
        let columns = columns.into_iter().map(|column| column.finish(lines.len())).collect();
        let mut sheet = Sheet::new(path, Some(&self.names), columns, Places::Lines(lines));
        sheet.weights = weights.iter().any(|&weight| weight != 1.0).then_some(weights);
        Ok(Some(sheet))
    }
}

/// Adds a line's values to the columns as row `row`, and returns its instance weight.
fn parse_row(line: &str, row: usize, columns: &mut [ColumnBuilder]) -> Result<f64, String> {
    let tokens = tokenize(line)?;
    let after_values = match &tokens[..] {
        [Token::OpenBrace, pairs @ ..] => parse_sparse(pairs, row, columns)?,
        tokens => parse_dense(tokens, row, columns)?,
    };
    match after_values {
        [] => Ok(1.0),
        [Token::OpenBrace, Token::Word(weight), Token::CloseBrace] => {
            (weight.parse().ok().filter(|weight: &f64| weight.is_finite() && *weight >= 0.0))
                .ok_or_else(|| {
                    format!("the instance weight {} is not a number, 0 or above", quoted(weight))
                })
        }
        _ => Err("only an instance weight, such as {2}, may follow a row's values".into()),
    }
}

/// Reads a value for every column, and returns the tokens that are left.
fn parse_dense<'a>(
    tokens: &'a [Token<'a>],
    row: usize,
    columns: &mut [ColumnBuilder],
) -> Result<&'a [Token<'a>], String> {
    let is_value = |token: &&Token| matches!(token, Token::Word(_) | Token::Missing);
    let (values, rest) = tokens.split_at(tokens.iter().take_while(is_value).count());
    if values.len() != columns.len() {
        let advice = match columns.get(values.len()) {
            Some(column) => format!("column {} has none; write ? if it is missing", column.name()),
            None => "a value with spaces or commas must be in quotes".into(),
        };
        let (found, declared) = (values.len(), columns.len());
        let noun = if found == 1 { "value" } else { "values" };
        return Err(format!(
            "it has {found} {noun}, but the ARFF header declares {declared}; {advice}"
        ));
    }
    columns.iter_mut().zip(values).try_for_each(|(column, value)| column.set(row, value))?;
    Ok(rest)
}

/// Reads `index value` pairs up to a closing brace, and returns the tokens after it.
fn parse_sparse<'a>(
    mut tokens: &'a [Token<'a>],
    row: usize,
    columns: &mut [ColumnBuilder],
) -> Result<&'a [Token<'a>], String> {
    let last = columns.len() - 1;
    loop {
        let column = match tokens {
            [Token::CloseBrace, rest @ ..] => return Ok(rest),
            [] => return Err("the sparse row has no closing brace".into()),
            [Token::Word(index), ..] => {
                index.parse::<usize>().ok().and_then(|j| columns.get_mut(j))
            }
            _ => None,
        };
        let column = column.ok_or_else(|| {
            let found = Token::describe(tokens.first());
            format!("the sparse row needs a column index from 0 to {last}, but it has {found}")
        })?;
        let [_, value @ (Token::Word(_) | Token::Missing), rest @ ..] = tokens else {
            return Err(format!("in column {}, the index has no value after it", column.name()));
        };
        column.set(row, value)?;
        tokens = rest;
    }
}
