//! Infers the type of a column from its text. Every source of tables uses these rules.

use std::collections::{BTreeMap, BTreeSet};

use super::TableOptions;
use super::column::{Cells, CodedTexts, Column, DecimalMark};
use super::date_order::DateOrderStats;
use super::error::{CellError, quoted};
use super::parser::{Parser, QuantityType};
use crate::data::text::{
    Amount, DateCell, Decimal, is_missing, is_missing_number, parse_boolean, parse_duration,
    unit_key,
};

/// A column that mixes numbers and words in more ways than this is no list of categories.
const MAX_MIXED_CATEGORIES: usize = 20;
/// With more distinct words than this among its numbers, a column holds codes and not mistakes.
const MAX_STRAY_WORDS: usize = 10;
/// With more units than this, cells such as "12 Broadway" are text and not amounts.
const MAX_UNITS: usize = 5;

/// Counts of the kinds of cell in one column, which may come in batches.
#[derive(Debug, Default)]
pub struct TypeInference {
    /// The source's own type, unless that is numbers or it has none.
    declared: Option<ColumnType>,
    /// The cells that are not missing, and those of them that can be read in each way.
    present: usize,
    numbers: usize,
    zeros: usize,
    booleans: usize,
    dates: usize,
    months: usize,
    durations: usize,
    /// For each unit's key, its first spelling and its cells. It stops growing past `MAX_UNITS`.
    units: BTreeMap<String, (String, usize)>,
    /// The cells that can only have a decimal point, and only a decimal comma.
    points: usize,
    commas: usize,
    orders: DateOrderStats,
    /// Whether any cell is a marker such as "-" or "none", which is missing only among values.
    has_weak_markers: bool,
    /// The first few distinct cells, and the first few that are no value of any type.
    distinct: BTreeSet<String>,
    words: BTreeSet<String>,
}

/// What a column is read as.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnType {
    Quantity(QuantityType),
    Categories,
}

impl TypeInference {
    pub fn of(column: &Column) -> Self {
        let mut inference = Self::default();
        inference.add(column);
        inference
    }

    pub fn add(&mut self, column: &Column) {
        let declared = match &column.0 {
            Cells::Untyped(texts, mark) => return self.add_texts(texts, *mark),
            Cells::Numbers(_) | Cells::Booleans(_) => {
                self.present += column.len();
                self.numbers += column.len();
                return;
            }
            Cells::Datetimes(_) => ColumnType::Quantity(QuantityType::Datetime { order: None }),
            Cells::Durations(_) => ColumnType::Quantity(QuantityType::Duration),
            Cells::Categories(_) => ColumnType::Categories,
        };
        self.declared = Some(declared);
    }

    fn add_texts(&mut self, texts: &CodedTexts, mark: DecimalMark) {
        for (cell, count) in texts.counted() {
            if is_missing_number(cell) {
                self.has_weak_markers |= !is_missing(cell);
                continue;
            }
            self.present += count;
            if self.distinct.len() <= MAX_MIXED_CATEGORIES {
                self.distinct.insert(cell.into());
            }
            let amount = Amount::of(cell);
            if let Some(amount) = &amount {
                self.add_amount(amount, count, mark);
            }
            if amount.as_ref().is_some_and(|amount| amount.unit.is_empty()) {
                continue;
            }
            if parse_boolean(cell).is_some() {
                self.booleans += count;
            } else if let Some(date) = DateCell::of(cell) {
                match date {
                    DateCell::Month(_) => self.months += count,
                    DateCell::Exact(_) | DateCell::BadTime => self.dates += count,
                    DateCell::ByOrder(readings) => {
                        self.dates += count;
                        self.orders.add(readings, count);
                    }
                }
            } else if parse_duration(cell).is_some() {
                self.durations += count;
            } else if amount.is_none() && self.words.len() <= MAX_STRAY_WORDS {
                self.words.insert(cell.into());
            }
        }
    }

    fn add_amount(&mut self, amount: &Amount, count: usize, mark: DecimalMark) {
        if amount.unit.is_empty() {
            self.numbers += count;
            self.zeros += if amount.is_zero() { count } else { 0 };
        } else if self.units.len() <= MAX_UNITS {
            let first = || (amount.unit.clone(), 0);
            self.units.entry(unit_key(&amount.unit)).or_insert_with(first).1 += count;
        }
        match Decimal::of([amount.digits].into_iter()).filter(|_| mark == DecimalMark::FromCells) {
            Some(Decimal::Point) => self.points += count,
            Some(Decimal::Comma) => self.commas += count,
            None => {}
        }
    }

    /// The column's type. What `warn` hears continues a sentence that names the column.
    ///
    /// A column of values with a few stray cells gets the type of those values, so that parsing it
    /// fails at the first stray cell.
    pub fn finish(&self, options: &TableOptions, mut warn: impl FnMut(String)) -> ColumnType {
        if let Some(declared) = &self.declared {
            return declared.clone();
        }
        let present = self.present;
        if present == 0 && self.has_weak_markers {
            return ColumnType::Categories;
        }
        let units = self.units.values().filter(|_| self.units.len() <= MAX_UNITS);
        let amounts: usize = units.clone().map(|(_, count)| count).sum();
        let unit =
            units.max_by_key(|(_, count)| count).filter(|(_, n)| *n > self.numbers - self.zeros);
        let number = QuantityType::Number {
            unit: unit.map(|(unit, _)| unit.clone()),
            has_decimal_comma: self.commas > self.points,
        };
        let order = match self.orders.candidates(options.date_order)[..] {
            [order] => Some(order),
            _ => options.date_order,
        };
        let datetime = QuantityType::Datetime { order };

        if self.numbers + self.booleans == present
            || unit.is_some_and(|(_, count)| count + self.zeros == present)
        {
            if let Some((unit, _)) = unit {
                warn(format!("is read as numbers with the unit {unit:?}"));
            }
            return ColumnType::Quantity(number);
        }
        if self.dates + self.months == present {
            if let Some(found) =
                order.filter(|&found| options.date_order.is_some_and(|o| o != found))
            {
                warn(format!("has dates that can only be read {found}, despite the order given"));
            }
            return ColumnType::Quantity(datetime);
        }
        if self.durations == present {
            return ColumnType::Quantity(QuantityType::Duration);
        }

        let (values, quantity, noun) = [
            (self.durations, QuantityType::Duration, "durations"),
            (self.dates, datetime, "dates"),
            (self.numbers + amounts, number, "numbers"),
        ]
        .into_iter()
        .max_by_key(|(count, ..)| *count)
        .expect("there are three types");
        let is_common = |cells: usize| cells >= 3.max(present / 20);
        // In a column such as 2, 4, 5+, the words are common, and the values are few and recur.
        let is_few_valued = is_common(present - self.numbers)
            && self.distinct.len() <= MAX_MIXED_CATEGORIES.min(present / 2);
        let is_codes = is_common(present - values) && self.words.len() > MAX_STRAY_WORDS;
        if 2 * values >= present && !is_few_valued && !is_codes {
            return ColumnType::Quantity(quantity);
        }
        if 20 * values >= present {
            let others = match self.words.first() {
                Some(word) => format!("text such as {}", quoted(word)),
                None => "other units or types".into(),
            };
            warn(format!("mixes {noun} with {others}, so the whole column is read as text"));
        }
        ColumnType::Categories
    }
}

/// What a column that is to be predicted holds.
#[derive(Debug, PartialEq)]
pub enum TargetKind {
    /// Plain numbers.
    Numbers,
    /// Numbers with one unit throughout.
    Amounts,
    /// Anything else. The warning, if some cells are numbers, continues a sentence that names the
    /// column.
    Labels(Option<String>),
}

impl Column {
    /// What the column holds, as a target. Booleans, dates and durations in text are labels.
    pub(crate) fn target_kind(&self) -> TargetKind {
        let (inference, mut warning) = (TypeInference::of(self), None);
        match inference.finish(&TableOptions::default(), |remark| warning = Some(remark)) {
            ColumnType::Categories => TargetKind::Labels(warning),
            ColumnType::Quantity(QuantityType::Number { unit: Some(_), .. }) => TargetKind::Amounts,
            ColumnType::Quantity(QuantityType::Number { .. })
                if inference.booleans <= inference.numbers =>
            {
                TargetKind::Numbers
            }
            ColumnType::Quantity(_) => TargetKind::Labels(None),
        }
    }

    /// The cells as numbers, with NaN for a missing value. They may have one unit throughout.
    pub(crate) fn to_numbers(&self, options: &TableOptions) -> Result<Vec<f64>, CellError> {
        Ok(Parser::for_queries(&QuantityType::PLAIN).values(self, options)?.into_owned())
    }

    /// The cells as numbers that put the rows in order. Dates and durations are in seconds.
    pub(crate) fn to_ordering(&self, options: &TableOptions) -> Result<Vec<f64>, CellError> {
        let mut inference = TypeInference::default();
        match &self.0 {
            Cells::Categories(texts) => inference.add_texts(texts, DecimalMark::FromCells),
            _ => inference.add(self),
        }
        let quantity = match inference.finish(options, drop) {
            ColumnType::Quantity(quantity) => quantity,
            ColumnType::Categories if inference.numbers > inference.dates => QuantityType::PLAIN,
            ColumnType::Categories => QuantityType::Datetime { order: None },
        };
        Ok(Parser::for_queries(&quantity).values(self, options)?.into_owned())
    }
}
