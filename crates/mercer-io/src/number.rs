//! The core's rules for reading one cell, which the readers use to find a file's layout.

pub use mercer::internal::{
    Amount, Decimal, is_missing, is_missing_number, is_number, is_value, parse_boolean,
};
