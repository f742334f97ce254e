//! Numbers, booleans and missing values as people spell them.

/// The markers of a missing value in any column, in upper or lower case.
pub const MISSING: [&str; 9] = ["", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "\\n"];

/// Further markers of a missing value among numbers. Among text they may well be categories.
const MISSING_NUMBERS: [&str; 16] = [
    "-", "--", "–", "—", ".", "none", "missing", "n.a.", "-nan", "nat", "#div/0!", "#value!",
    "#ref!", "#num!", "#name?", "#null!",
];

/// The mark between a number's whole part and its fraction. The other mark, a space or an
/// apostrophe may group the whole part in threes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl Decimal {
    /// The cell's value, which is never NaN but may be infinite.
    #[inline]
    pub fn parse(self, cell: &str) -> Option<f64> {
        let plain = if self == Self::Point { cell.parse().ok() } else { None };
        plain.or_else(|| self.parse_formatted(cell)).filter(|value: &f64| !value.is_nan())
    }

    fn parse_formatted(self, cell: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let negative = cell.strip_prefix(['-', '−']);
        let unsigned = negative.or_else(|| cell.strip_prefix('+')).unwrap_or(cell);
        if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
            return None;
        }
        let (whole, fraction) = unsigned.split_at(unsigned.find(mark).unwrap_or(unsigned.len()));
        let mut groups = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']);
        let mut digits = groups.next()?.to_owned();
        let may_lead = (1..=3).contains(&digits.len()) && !digits.starts_with('0');
        for group in groups {
            if !may_lead || group.len() != 3 || !group.bytes().all(|byte| byte.is_ascii_digit()) {
                return None;
            }
            digits += group;
        }
        let value: f64 = (digits + &fraction.replacen(mark, ".", 1)).parse().ok()?;
        Some(if negative.is_some() { -value } else { value })
    }

    /// The mark of most of the cells that can be read in one way only, if there are any.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let (mut points, mut commas) = (0usize, 0usize);
        for cell in cells.filter(|cell| cell.contains(['.', ','])) {
            match (Self::Point.parse(cell), Self::Comma.parse(cell)) {
                (Some(_), None) => points += 1,
                (None, Some(_)) => commas += 1,
                _ => {}
            }
        }
        (points + commas > 0).then_some(if commas > points { Self::Comma } else { Self::Point })
    }
}

/// Whether the cell is a number, with either decimal mark.
pub fn is_number(cell: &str) -> bool {
    Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell)).is_some()
}

/// The value of `true` or `false`, in upper or lower case.
pub fn parse_boolean(cell: &str) -> Option<bool> {
    let is_true = cell.eq_ignore_ascii_case("true");
    (is_true || cell.eq_ignore_ascii_case("false")).then_some(is_true)
}

/// Whether the cell marks a missing value in a column of any type.
pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|marker| marker.eq_ignore_ascii_case(cell))
}

/// Whether the cell marks a missing value among numbers, dates or durations.
pub fn is_missing_number(cell: &str) -> bool {
    is_missing(cell) || MISSING_NUMBERS.iter().any(|marker| marker.eq_ignore_ascii_case(cell))
}
