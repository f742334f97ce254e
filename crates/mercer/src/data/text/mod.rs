//! The value of one cell of text: a number, an amount with a unit, a boolean, a date or a duration.
//! Imports nothing else of this crate.

mod amount;
mod datetime;
mod duration;
mod number;
#[cfg(test)]
mod tests;

pub use amount::{Amount, unit_key};
pub use datetime::{DateCell, DateOrder, SECONDS_PER_DAY, civil_datetime, format_datetime};
pub use duration::{format_duration, parse_duration, seconds_per_unit, ticks_to_seconds};
pub use number::{Decimal, is_missing, is_missing_number, is_number, parse_boolean};

/// Whether the cell is a number, an amount with a unit, a date or a duration, rather than a word.
pub fn is_value(cell: &str) -> bool {
    Amount::of(cell).is_some() || DateCell::of(cell).is_some() || parse_duration(cell).is_some()
}
pub(crate) use number::MISSING;
