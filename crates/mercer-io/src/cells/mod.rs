//! One column of a sheet, in the form that its file gave it.

mod combine;

use std::fmt::{self, Write};
use std::sync::OnceLock;

use jiff::SignedDuration;
use jiff::civil::date;
use mercer::Column;
use mercer::internal::ticks_to_seconds;

pub use combine::ColumnType;

/// Ends each cell. No cell holds one, since line ends are normalized as text is read.
pub const END: char = '\r';

/// Marks a missing value among integers.
const MISSING: i64 = i64::MIN;

const SECONDS_A_DAY: i64 = 86_400;

#[derive(Debug)]
pub struct Cells {
    kind: Kind,
    stored: Stored,
    /// The cells end to end, which takes no more memory than a text file. Stored numbers are
    /// formatted only on request.
    text: OnceLock<String>,
}

/// What the file says that a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The file has no types, as with CSV.
    Untyped,
    Numbers,
    /// Strings, whose type is inferred as in CSV, or booleans.
    Texts,
    /// Values that the file declares to be categories, whatever they look like.
    Categories,
    Unreadable(&'static str),
}

#[derive(Debug)]
enum Stored {
    Nothing,
    /// NaN marks a missing value. Those that were float32 need fewer digits.
    Floats {
        values: Vec<f64>,
        are_single: bool,
    },
    Counts(Vec<i64>, Unit),
}

/// What an integer counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    One,
    /// False is 0, and true is 1.
    Boolean,
    /// 10⁻ⁿ.
    Decimal(u32),
    /// Days since 1970.
    Date,
    /// Ticks, this many to the second, since midnight.
    Time(i64),
    /// Ticks, this many to the second, since 1970.
    Timestamp(i64),
    /// Ticks, this many to the second.
    Duration(i64),
}

impl Cells {
    /// Adds a cell to a column's text.
    pub fn append(text: &mut String, cell: &str) {
        match cell.contains(END) {
            true => text.push_str(&cell.replace("\r\n", "\n").replace(END, "\n")),
            false => text.push_str(cell),
        }
        text.push(END);
    }

    pub fn untyped(text: String) -> Self {
        Self::from_text(Kind::Untyped, text)
    }

    pub fn from_text(kind: Kind, text: String) -> Self {
        Self { kind, stored: Stored::Nothing, text: text.into() }
    }

    pub fn unreadable(what: &'static str, rows: usize) -> Self {
        Self::from_text(Kind::Unreadable(what), END.to_string().repeat(rows))
    }

    pub fn floats(values: Vec<f64>, are_single: bool) -> Self {
        let stored = Stored::Floats { values, are_single };
        Self { kind: Kind::Numbers, stored, text: OnceLock::new() }
    }

    /// Integers, with `None` for a missing value. If one is too long for 64 bits, they are kept as text.
    pub fn counts(counts: &[Option<i128>], unit: Unit) -> Self {
        let kind = if unit == Unit::Boolean { Kind::Texts } else { Kind::Numbers };
        let fits = |count: &i128| count.unsigned_abs() <= i64::MAX as u128;
        if !counts.iter().flatten().all(fits) {
            return Self::from_text(
                kind,
                format_cells(counts.iter().copied(), |n, out| unit.format(n, out)),
            );
        }
        let counts = counts.iter().map(|count| count.map_or(MISSING, |count| count as i64));
        Self { kind, stored: Stored::Counts(counts.collect(), unit), text: OnceLock::new() }
    }

    pub fn into_categories(self) -> Self {
        Self { kind: Kind::Categories, ..self }
    }

    /// What its integers count, if it is stored as integers.
    pub fn unit(&self) -> Option<Unit> {
        match self.stored {
            Stored::Counts(_, unit) => Some(unit),
            Stored::Nothing | Stored::Floats { .. } => None,
        }
    }

    /// The column, if the file stored it as booleans, datetimes or durations.
    pub fn typed(&self) -> Option<Column> {
        let Stored::Counts(counts, unit) = &self.stored else { return None };
        let present = counts.iter().map(|&count| (count != MISSING).then_some(i128::from(count)));
        let seconds = |ticks_each: i64, rate: i64| {
            let value = |count: i128| ticks_to_seconds(count * i128::from(ticks_each), rate);
            present.clone().map(|count| count.map_or(f64::NAN, value)).collect()
        };
        Some(match *unit {
            Unit::One | Unit::Decimal(_) => return None,
            Unit::Boolean => Column::booleans(present.map(|count| Some(count? != 0)).collect()),
            Unit::Date => Column::datetimes(seconds(SECONDS_A_DAY, 1)),
            Unit::Timestamp(rate) => Column::datetimes(seconds(1, rate)),
            Unit::Time(rate) | Unit::Duration(rate) => Column::durations(seconds(1, rate)),
        })
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The cells as text, where a missing value is empty.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        let text = self.text.get_or_init(|| match &self.stored {
            Stored::Nothing => String::new(),
            Stored::Floats { values, are_single } => {
                let values = values.iter().map(|&value| (!value.is_nan()).then_some(value));
                format_cells(values, |value, out| match are_single {
                    true => write!(out, "{}", value as f32),
                    false => write!(out, "{value}"),
                })
            }
            Stored::Counts(counts, unit) => {
                let counts = counts.iter().map(|&count| (count != MISSING).then_some(count.into()));
                format_cells(counts, |count, out| unit.format(count, out))
            }
        });
        // Cells are short, so comparing each character beats a search.
        text.split_terminator([END])
    }

    /// The numbers that the file stored as such, with NaN for a missing value.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        match &self.stored {
            Stored::Nothing => None,
            Stored::Floats { values, .. } => Some(values.clone()),
            Stored::Counts(counts, unit) => {
                let divisor = unit.divisor();
                let value =
                    |&count| if count == MISSING { f64::NAN } else { count as f64 / divisor };
                Some(counts.iter().map(value).collect())
            }
        }
    }

    pub fn integers(&self) -> Option<Vec<i64>> {
        match &self.stored {
            Stored::Nothing => self.iter().map(|cell| cell.parse().ok()).collect(),
            Stored::Counts(counts, Unit::One | Unit::Decimal(0) | Unit::Duration(_))
                if !counts.contains(&MISSING) =>
            {
                Some(counts.clone())
            }
            _ => None,
        }
    }

    /// Removes the cells whose flag is false.
    pub fn retain(&mut self, keep: &[bool]) {
        if let Some(text) = self.text.get_mut() {
            let kept = text.split_inclusive(END).zip(keep).filter(|(_, keep)| **keep);
            *text = kept.map(|(cell, _)| cell).collect();
        }
        match &mut self.stored {
            Stored::Nothing => {}
            Stored::Floats { values, .. } => retain(values, keep),
            Stored::Counts(counts, _) => retain(counts, keep),
        }
    }
}

impl Unit {
    /// How many make 1 as a number. Dates and times are in days, and durations in their own unit.
    fn divisor(self) -> f64 {
        match self {
            Self::One | Self::Boolean | Self::Date | Self::Duration(_) => 1.0,
            Self::Decimal(places) => 10f64.powi(places as i32),
            Self::Time(rate) | Self::Timestamp(rate) => (SECONDS_A_DAY * rate) as f64,
        }
    }

    fn format(self, count: i128, out: &mut String) -> fmt::Result {
        let (ticks, rate, format) = match self {
            Self::One | Self::Decimal(0) | Self::Duration(_) => return write!(out, "{count}"),
            Self::Boolean => return write!(out, "{}", count != 0),
            Self::Decimal(places) => {
                let digits = format!("{:01$}", count.unsigned_abs(), places as usize + 1);
                let (whole, fraction) = digits.split_at(digits.len() - places as usize);
                return write!(out, "{}{whole}.{fraction}", if count < 0 { "-" } else { "" });
            }
            Self::Date => (count * i128::from(SECONDS_A_DAY), 1, "%F"),
            Self::Time(rate) => (count, rate.into(), "%T"),
            Self::Timestamp(rate) => (count, rate.into(), "%F %T"),
        };
        let seconds = i64::try_from(ticks.div_euclid(rate)).map(SignedDuration::from_secs);
        let epoch = date(1970, 1, 1).at(0, 0, 0, 0);
        let Some(moment) = seconds.ok().and_then(|seconds| epoch.checked_add(seconds).ok()) else {
            return write!(out, "{count}");
        };
        write!(out, "{}", moment.strftime(format))?;
        match ticks.rem_euclid(rate) * (1_000_000_000 / rate) {
            0 => Ok(()),
            nanoseconds if nanoseconds % 1_000_000 == 0 => {
                write!(out, ".{:03}", nanoseconds / 1_000_000)
            }
            nanoseconds if nanoseconds % 1_000 == 0 => write!(out, ".{:06}", nanoseconds / 1_000),
            nanoseconds => write!(out, ".{nanoseconds:09}"),
        }
    }
}

fn format_cells<T>(
    values: impl Iterator<Item = Option<T>>,
    write: impl Fn(T, &mut String) -> fmt::Result,
) -> String {
    let mut text = String::new();
    for value in values {
        value.map_or(Ok(()), |value| write(value, &mut text)).expect("a string takes any text");
        text.push(END);
    }
    text
}

pub fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    items.retain(|_| keep.next() == Some(&true));
}
