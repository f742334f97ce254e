//! Converts a column of any type to the quantity that a model expects there.

use std::borrow::Cow;

use super::TableOptions;
use super::column::{Cells, CodedTexts, Column, DecimalMark};
use super::date_order::DateOrderStats;
use super::error::{CellError, quoted};
use crate::data::text::{
    Amount, DateCell, DateOrder, Decimal, format_datetime, is_missing_number, parse_boolean,
    parse_duration, seconds_per_unit, unit_key,
};

/// The type of a column that is not categories. Booleans are the numbers 0 and 1.
#[derive(Clone, Debug, PartialEq)]
pub enum QuantityType {
    /// The mark is that of the training cells, if their source had none of its own.
    Number {
        unit: Option<String>,
        has_decimal_comma: bool,
    },
    /// The order is that of the training dates, if it is known.
    Datetime {
        order: Option<DateOrder>,
    },
    Duration,
}

impl QuantityType {
    pub const PLAIN: Self = Self::Number { unit: None, has_decimal_comma: false };

    fn noun(&self) -> &'static str {
        match self {
            Self::Number { .. } => "a number",
            Self::Datetime { .. } => "a date",
            Self::Duration => "a duration",
        }
    }
}

/// Reads the batches of one column, and keeps them consistent with each other.
#[derive(Debug)]
pub struct Parser {
    pub quantity: QuantityType,
    is_training: bool,
    /// How the cells so far were read. Later cells must agree.
    order: Option<DateOrder>,
    decimal: Option<Decimal>,
    /// A unit that every cell has, although the training cells had none.
    pub new_unit: Option<String>,
}

impl Parser {
    /// A parser for the cells that the type was inferred from.
    pub fn for_training(quantity: &QuantityType) -> Self {
        let (order, decimal) = match *quantity {
            QuantityType::Datetime { order } => (order, None),
            QuantityType::Number { has_decimal_comma: true, .. } => (None, Some(Decimal::Comma)),
            QuantityType::Number { .. } | QuantityType::Duration => (None, None),
        };
        Self { is_training: true, order, decimal, ..Self::for_queries(quantity) }
    }

    /// A parser for later cells, which may be spelled differently.
    pub fn for_queries(quantity: &QuantityType) -> Self {
        Self {
            quantity: quantity.clone(),
            is_training: false,
            order: None,
            decimal: None,
            new_unit: None,
        }
    }

    /// The column's values, with NaN for a missing one. Dates and durations are in seconds.
    pub fn values<'a>(
        &mut self,
        column: &'a Column,
        options: &TableOptions,
    ) -> Result<Cow<'a, [f64]>, CellError> {
        use QuantityType::{Datetime, Duration, Number};
        match (&self.quantity, &column.0) {
            (Number { .. }, Cells::Numbers(values))
            | (Datetime { .. }, Cells::Datetimes(values))
            | (Duration, Cells::Durations(values)) => Ok(Cow::Borrowed(values)),
            (Number { .. }, Cells::Booleans(values)) => {
                Ok(values.iter().map(|value| value.map_or(f64::NAN, f64::from)).collect())
            }
            (Number { unit: Some(unit), .. }, Cells::Durations(values))
                if seconds_per_unit(unit).is_some() =>
            {
                let length = seconds_per_unit(unit).unwrap_or(1.0);
                Ok(values.iter().map(|seconds| seconds / length).collect())
            }
            // Any other pair goes by the cells' text, which also gives the errors their quotes.
            (_, cells) => {
                let mark = if let Cells::Untyped(_, mark) = cells {
                    *mark
                } else {
                    DecimalMark::FromCells
                };
                self.parse(&column.to_texts(), mark, options).map(Cow::Owned)
            }
        }
    }

    fn parse(
        &mut self,
        texts: &CodedTexts,
        mark: DecimalMark,
        options: &TableOptions,
    ) -> Result<Vec<f64>, CellError> {
        let (mut decimal, mut orders) = (None, Vec::new());
        match self.quantity {
            QuantityType::Number { .. } => decimal = self.settle_numbers(texts, mark),
            QuantityType::Datetime { order } => {
                orders = self.settle_dates(texts, options.date_order.or(order))
            }
            QuantityType::Duration => {}
        }
        texts.parse(|cell| {
            let value = match &self.quantity {
                _ if is_missing_number(cell) => Ok(Some(f64::NAN)),
                QuantityType::Number { unit, .. } => {
                    self.number(cell, unit.as_deref(), decimal, options)
                }
                QuantityType::Datetime { .. } => self.datetime(cell, &orders, options),
                QuantityType::Duration => Ok(parse_duration(cell)),
            };
            let wrong_type =
                || self.correctable(format!("is not {}", self.quantity.noun()), options);
            value
                .and_then(|value| value.ok_or_else(wrong_type))
                .map_err(|cause| format!("{} {cause}", quoted(cell)))
        })
    }

    /// Finds the batch's decimal mark, if it can be known, and any new unit.
    fn settle_numbers(&mut self, texts: &CodedTexts, mark: DecimalMark) -> Option<Decimal> {
        let QuantityType::Number { unit, has_decimal_comma } = &self.quantity else { return None };
        let amounts =
            Vec::from_iter(texts.distinct.iter().filter_map(|cell| Amount::of(cell.trim())));
        let first_unit = amounts.iter().map(|amount| &amount.unit).find(|unit| !unit.is_empty());
        let is_throughout =
            || amounts.iter().all(|amount| !amount.unit.is_empty() || amount.is_zero());
        if !self.is_training && unit.is_none() && self.new_unit.is_none() && is_throughout() {
            self.new_unit = first_unit.cloned();
        }
        // A file's mark comes from its plain numbers, so amounts may still show one of their own.
        if mark == DecimalMark::FromCells || first_unit.is_some() {
            self.decimal = self.decimal.or_else(|| Decimal::of(amounts.iter().map(|a| a.digits)));
        }
        self.decimal.or(match mark {
            DecimalMark::Known(decimal) => Some(decimal),
            DecimalMark::Ambiguous => first_unit
                .filter(|unit| ["$", "£"].contains(&unit.as_str()))
                .map(|_| Decimal::Point),
            DecimalMark::FromCells if *has_decimal_comma => Some(Decimal::Comma),
            DecimalMark::FromCells => Some(Decimal::Point),
        })
    }

    /// The orders that the batch's dates may have.
    fn settle_dates(&mut self, texts: &CodedTexts, preferred: Option<DateOrder>) -> Vec<DateOrder> {
        if let Some(order) = self.order {
            return vec![order];
        }
        let mut stats = DateOrderStats::default();
        for (cell, count) in texts.counted() {
            if let Some(DateCell::ByOrder(readings)) = DateCell::of(cell) {
                stats.add(readings, count);
            }
        }
        let orders = stats.candidates(preferred);
        if let [order] = orders[..] {
            self.order = Some(order);
        }
        orders
    }

    /// The cell's value, or `None` if it is no number at all. An error continues a sentence that
    /// quotes the cell.
    fn number(
        &self,
        cell: &str,
        unit: Option<&str>,
        decimal: Option<Decimal>,
        options: &TableOptions,
    ) -> Result<Option<f64>, String> {
        let in_own_unit = || Some(parse_duration(cell)? / seconds_per_unit(unit?)?);
        let Some(amount) = Amount::of(cell) else {
            return Ok(parse_boolean(cell).map(f64::from).or_else(in_own_unit));
        };
        let expected = unit.or(self.new_unit.as_deref());
        let mismatch = match (amount.unit.as_str(), expected) {
            ("", None) => None,
            // A later table may give plain numbers, which are then in the unit of training.
            ("", Some(_)) if amount.is_zero() || unit.is_some() && !self.is_training => None,
            ("", Some(expected)) => Some(format!("has no unit, but the column is in {expected:?}")),
            (_, None) => Some("has a unit, but the column has plain numbers".into()),
            (own, Some(expected)) if unit_key(own) == unit_key(expected) => None,
            (own, Some(expected)) => {
                Some(format!("is in {own:?}, but the column is in {expected:?}"))
            }
        };
        if let Some(cause) = mismatch {
            return in_own_unit().map(Some).ok_or_else(|| self.correctable(cause, options));
        }
        match amount.value(decimal.unwrap_or(Decimal::Point)) {
            Some(_) if decimal.is_none() && amount.digits.contains(',') => {
                Err(format!("could be thousands or a fraction; {}", options.remedies.decimal))
            }
            Some(value) if value.is_infinite() => Err("is not finite".into()),
            value => Ok(value),
        }
    }

    /// The same for a date, which may be in any of `orders`.
    fn datetime(
        &self,
        cell: &str,
        orders: &[DateOrder],
        options: &TableOptions,
    ) -> Result<Option<f64>, String> {
        let remedy = options.remedies.date_order;
        let readings = match DateCell::of(cell) {
            None => return Ok(cell.parse().ok().and_then(DateCell::of_compact)),
            Some(DateCell::Exact(seconds) | DateCell::Month(seconds)) => return Ok(Some(seconds)),
            Some(DateCell::BadTime) => {
                let cause = "has a time of day or a time zone that cannot be read".into();
                return Err(self.correctable(cause, options));
            }
            Some(DateCell::ByOrder(readings)) => readings,
        };
        let possible = Vec::from_iter(orders.iter().filter_map(|&order| readings[order as usize]));
        match (possible.first(), orders) {
            (Some(&first), _) => match possible.iter().find(|&&other| other != first) {
                None if possible.len() == orders.len() => Ok(Some(first)),
                None => Err(format!(
                    "does not have the same order of day and month as other dates; {remedy}"
                )),
                Some(&other) => Err(format!(
                    "is ambiguous: it could be {} or {}; {remedy}",
                    format_datetime(first),
                    format_datetime(other)
                )),
            },
            (None, [order, ..]) => Err(format!(
                "is not a date when read {order}, as the column's other dates are; correct it, or {remedy}"
            )),
            (None, []) => Ok(None),
        }
    }

    /// Adds the remedy for a cell that does not fit the type that was inferred for its column.
    fn correctable(&self, cause: String, options: &TableOptions) -> String {
        match self.is_training {
            true => format!("{cause}; correct it, or {}", options.remedies.categorical),
            false => cause,
        }
    }
}
