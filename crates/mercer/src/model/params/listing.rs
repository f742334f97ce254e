//! Parameters as a summary lists them.

use serde_json::Value;

/// Each parameter's name and value, in the order shown. These are the keys and values of
/// `parameters` in the command line's JSON, so they are kept in later versions.
pub type Listing = Vec<(&'static str, Value)>;

/// A number, or its text if it is one that JSON cannot hold.
pub fn number(value: f64) -> Value {
    if value.is_finite() { value.into() } else { value.to_string().into() }
}

/// A single number as itself, and several as text with commas between them.
pub fn numbers(values: &[f64]) -> Value {
    match values {
        [only] => number(*only),
        _ => Vec::from_iter(values.iter().map(|value| format!("{value:?}"))).join(", ").into(),
    }
}
