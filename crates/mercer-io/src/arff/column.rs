//! Checks one attribute's values against its declaration, and collects them as cells.

use super::header::{Attribute, AttributeKind};
use super::tokens::Token;
use crate::cells::{Cells, Kind};
use crate::error::quoted;
use crate::number::{Decimal, is_missing, is_missing_number};

pub struct ColumnBuilder<'a> {
    attribute: &'a Attribute,
    is_wanted: bool,
    /// A numeric attribute fills `numbers`, and the others fill `text`.
    numbers: Vec<f64>,
    text: String,
    /// The rows filled so far. Those that a sparse file omits are filled only when a later row has
    /// a value, so that a sparse row need not visit every column.
    rows: usize,
}

impl<'a> ColumnBuilder<'a> {
    pub fn new(attribute: &'a Attribute, is_wanted: bool) -> Self {
        Self { attribute, is_wanted, numbers: Vec::new(), text: String::new(), rows: 0 }
    }

    /// The column's name as an error message shows it.
    pub fn name(&self) -> String {
        quoted(&self.attribute.name)
    }

    pub fn set(&mut self, row: usize, value: &Token) -> Result<(), String> {
        if row < self.rows {
            return Err(format!("column {} has two values in this row", self.name()));
        }
        self.fill_omitted(row);
        self.rows += 1;
        let word = match value {
            Token::Word(word) if self.is_wanted => word,
            _ => "",
        };
        self.push(word)
            .map_err(|cause| format!("in column {}, {} {cause}", self.name(), quoted(word)))
    }

    /// An empty word is a missing value.
    fn push(&mut self, word: &str) -> Result<(), String> {
        match &self.attribute.kind {
            AttributeKind::Numeric => self.numbers.push(match Decimal::Point.parse(word) {
                Some(number) => number,
                None if is_missing_number(word) => f64::NAN,
                None => return Err("is not a number".into()),
            }),
            AttributeKind::Nominal { levels, .. } if levels.contains(word) => {
                Cells::append(&mut self.text, word);
            }
            AttributeKind::String => Cells::append(&mut self.text, word),
            AttributeKind::Relational => {}
            _ if is_missing(word) => Cells::append(&mut self.text, ""),
            AttributeKind::Nominal { .. } => {
                return Err("is not one of the values that its @attribute line lists".into());
            }
            AttributeKind::Date(format) => {
                let refuse = || format!("is not a date in the format {}", quoted(&format.pattern));
                Cells::append(&mut self.text, &format.to_iso(word).ok_or_else(refuse)?);
            }
        }
        Ok(())
    }

    /// Weka stores every value as a number, and an omitted one is 0: the first level of a nominal
    /// attribute, or the start of 1970. No string has that number, so an omitted string is missing.
    fn fill_omitted(&mut self, rows: usize) {
        let omitted = std::mem::replace(&mut self.rows, rows)..rows;
        let cell = match &self.attribute.kind {
            AttributeKind::Numeric => return self.numbers.resize(rows, 0.0),
            AttributeKind::Relational => return,
            AttributeKind::Nominal { first, .. } => first,
            AttributeKind::String => "",
            AttributeKind::Date(_) => "1970-01-01",
        };
        omitted.for_each(|_| Cells::append(&mut self.text, cell));
    }

    pub fn finish(mut self, rows: usize) -> Cells {
        self.fill_omitted(rows);
        match self.attribute.kind {
            _ if !self.is_wanted => Cells::unreadable("values that were skipped", rows),
            AttributeKind::Numeric => {
                self.numbers.shrink_to_fit();
                Cells::floats(self.numbers, false)
            }
            AttributeKind::Nominal { .. } => Cells::from_text(Kind::Categories, self.text),
            AttributeKind::String | AttributeKind::Date(_) => {
                Cells::from_text(Kind::Texts, self.text)
            }
            AttributeKind::Relational => {
                Cells::unreadable("the nested tables of a relational attribute", rows)
            }
        }
    }
}
