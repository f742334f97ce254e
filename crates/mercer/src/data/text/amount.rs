//! Numbers that may have a unit, such as `8.90%`, `$1,258.70` and `5 kg`.

use super::{Decimal, is_number};

const CURRENCY_SYMBOLS: &str = "$¢£¥₩₪₫€₱₴₹₺₽฿";
/// These may stand before a number. After one, any short word is a unit.
const CURRENCY_CODES: [&str; 14] = [
    "AUD", "BRL", "CAD", "CHF", "CNY", "EUR", "GBP", "INR", "JPY", "USD", "kr", "kr.", "Rs", "Rs.",
];
/// The single letters that are units even when they touch the number. Others make a label, as in 3B.
const ONE_LETTER_UNITS: &str = "dghklmstxKLMVW";
const NOT_UNITS: [&str; 8] = ["st", "nd", "rd", "th", "am", "pm", "a.m.", "p.m."];
const MAX_UNIT_LENGTH: usize = 12;

/// A cell split into its number and its unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Amount<'a> {
    /// The number as it is written. Its decimal mark is not yet known.
    pub digits: &'a str,
    is_negated: bool,
    /// The currency before the number and the unit after it, joined. It is empty for a plain number.
    pub unit: String,
}

impl<'a> Amount<'a> {
    /// Splits a cell. As in accounting, parentheses make it negative, and `$ -` is zero.
    pub fn of(cell: &'a str) -> Option<Self> {
        if is_number(cell) {
            return Some(Self { digits: cell, is_negated: false, unit: String::new() });
        }
        let Some((head, digits, tail)) = split_at_number(cell) else {
            let symbol = cell.trim_matches(|c: char| c == '-' || c.is_whitespace());
            let is_zero = cell.contains('-') && is_currency(symbol);
            return is_zero.then(|| Self { digits: "0", is_negated: false, unit: symbol.into() });
        };
        let is_bracketed = head.contains('(');
        let currency = head.trim_matches(|c: char| c.is_whitespace() || "(+-−".contains(c));
        let unit = tail.trim_matches(|c: char| c.is_whitespace() || c == ')');
        let is_valid = is_number(digits)
            && is_bracketed == tail.contains(')')
            && (currency.is_empty() || is_currency(currency))
            && (unit.is_empty() || is_unit(unit, tail.starts_with(unit)))
            && (is_bracketed || !currency.is_empty() || !unit.is_empty());
        let is_negated = is_bracketed || head.contains(['-', '−']);
        is_valid.then(|| Self { digits, is_negated, unit: [currency, unit].concat() })
    }

    /// The number, in its own unit: `8.9%` is 8.9.
    pub fn value(&self, decimal: Decimal) -> Option<f64> {
        decimal.parse(self.digits).map(|value| if self.is_negated { -value } else { value })
    }

    /// Whether it is zero, which needs no unit.
    pub fn is_zero(&self) -> bool {
        self.digits.chars().all(|c| "0.,+-".contains(c))
    }
}

/// What two spellings of one unit have in common: `Kg` is `kg`, and `days` is `day`.
pub fn unit_key(unit: &str) -> String {
    let unit = unit.trim_end_matches('.');
    // Case tells mega from milli.
    if unit.starts_with('M') && unit.len() <= 3 {
        return unit.into();
    }
    unit.strip_suffix(['s', 'S']).filter(|stem| stem.len() >= 2).unwrap_or(unit).to_lowercase()
}

/// The text before the first number, the number without its sign, and the text after it.
fn split_at_number(cell: &str) -> Option<(&str, &str, &str)> {
    let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    let head = &cell[..cell.find(|c: char| c.is_ascii_digit())?];
    let head = match head.strip_suffix('.') {
        Some(before_point) if !before_point.ends_with(char::is_alphabetic) => before_point,
        _ => head,
    };
    let mut tail = &cell[head.len()..];
    loop {
        tail = tail.trim_start_matches(|c: char| c.is_ascii_digit());
        let separators =
            [".", ",", " ", "\u{a0}", "\u{202f}", "'", "’", "e", "E", "e-", "E-", "e+", "E+"];
        let mut continuations = separators.iter().filter_map(|mark| tail.strip_prefix(mark));
        match continuations.find(|rest| starts_with_digit(rest)) {
            Some(rest) => tail = rest,
            None => return Some((head, &cell[head.len()..cell.len() - tail.len()], tail)),
        }
    }
}

/// Whether the text is a currency's code, or its symbol, as in `$` and `US$`.
fn is_currency(text: &str) -> bool {
    let country = text.strip_suffix(|c| CURRENCY_SYMBOLS.contains(c));
    country.is_some_and(|code| code.len() <= 2 && code.chars().all(|c| c.is_ascii_uppercase()))
        || CURRENCY_CODES.contains(&text)
}

fn is_unit(text: &str, touches_number: bool) -> bool {
    let is_symbol = |c: char| "%‰°/'\"".contains(c) || CURRENCY_SYMBOLS.contains(c);
    let may_start = |c: char| c.is_alphabetic() || is_symbol(c);
    let is_label = touches_number
        && text.len() == 1
        && text.starts_with(char::is_alphabetic)
        && !ONE_LETTER_UNITS.contains(text);
    // A power may be written as in m2.
    let stem = text.strip_suffix(['2', '3']).filter(|stem| stem.ends_with(['m', 't', 's', '^']));
    text.starts_with(may_start)
        && stem.unwrap_or(text).chars().all(|c| may_start(c) || " .·^²³".contains(c))
        && text.chars().count() <= MAX_UNIT_LENGTH
        && text.split(' ').count() <= 2
        && !is_label
        && !NOT_UNITS.iter().any(|word| word.eq_ignore_ascii_case(text))
}
