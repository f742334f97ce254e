//! Dates as people write them, with or without a time of day and a time zone.
//!
//! A datetime is held as seconds since 1970 in UTC. One without a zone is taken to be in UTC.

use std::fmt;

use jiff::civil::{Date, DateTime, Time, date};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub const SECONDS_PER_DAY: f64 = 86_400.0;

const EPOCH: Date = date(1970, 1, 1);
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// Words within a date that say nothing, as in "4th of March 2021 at 10:00".
const FILLERS: [&str; 6] = ["st", "nd", "rd", "th", "of", "at"];
/// Hours east of UTC. The American zones are those of RFC 2822.
const ZONES: [(&str, i64); 15] = [
    ("Z", 0),
    ("UTC", 0),
    ("GMT", 0),
    ("EST", -5),
    ("EDT", -4),
    ("CST", -6),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
    ("BST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("JST", 9),
];

/// The order of day, month and year in a date such as `03/04/2021`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
    /// Year, month, day.
    Ymd,
}

impl DateOrder {
    pub(crate) const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];
}

impl fmt::Display for DateOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dmy => "day first",
            Self::Mdy => "month first",
            Self::Ymd => "year first",
        })
    }
}

/// What a cell that holds a date may mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateCell {
    /// A date that can be read in one way only, such as `2021-03-04` or `4 March 2021`.
    Exact(f64),
    /// The start of a month, such as `2021-03`. Codes and seasons can look the same.
    Month(f64),
    /// Three numbers, and the datetime that they make in each of [`DateOrder::ALL`], if any.
    ByOrder([Option<f64>; 3]),
    /// A date whose time of day or zone cannot be read.
    BadTime,
}

#[derive(Clone, Copy)]
enum Field {
    Number { value: i16, digits: usize },
    Month(i16),
}

impl DateCell {
    pub fn of(cell: &str) -> Option<Self> {
        if !(6..=80).contains(&cell.len()) || !cell.contains(|c: char| c.is_ascii_digit()) {
            return None;
        }
        if cell.as_bytes().get(8) == Some(&b'T') && cell.bytes().take(8).all(|b| b.is_ascii_digit())
        {
            return basic_iso(cell).map(Self::Exact);
        }
        let (date, time) = split_at_time(cell);
        let (mut fields, separators) = fields_of(date)?;
        let mut clock = Some((0, 0));
        if let Some(time) = time {
            // C's `asctime` puts the year last: "Thu Mar  4 10:00:00 2021".
            let time = match time.rsplit_once(' ') {
                Some((time, year)) if fields.len() == 2 => {
                    fields.extend(fields_of(year)?.0);
                    time
                }
                _ => time,
            };
            clock = time_in_utc(time);
            if clock.is_none() && time.split_whitespace().count() > 2 {
                return None;
            }
        }
        let found = Self::of_fields(&fields, &separators, clock.unwrap_or_default())?;
        Some(if clock.is_some() { found } else { Self::BadTime })
    }

    /// The date that a number such as 20210304 stands for.
    pub fn of_compact(number: f64) -> Option<f64> {
        (number.fract() == 0.0 && (1e7..1e8).contains(&number))
            .then(|| basic_iso(&number.to_string()))?
    }

    fn of_fields(fields: &[Field], separators: &str, clock: (i64, i32)) -> Option<Self> {
        use Field::{Month, Number};
        let at = |year: i16, month: i16, day: i16| {
            let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
            Some((date.duration_since(EPOCH).as_secs() + clock.0) as f64 + f64::from(clock.1) / 1e9)
        };
        // Two-digit years run from 1969 to 2068, as in POSIX.
        let full_year = |field: Field| match field {
            Number { value, digits: 4 } => Some(value),
            Number { value, digits: 2 } => Some(value + if value < 69 { 2000 } else { 1900 }),
            _ => None,
        };
        let is_numeric = matches!(separators, "--" | "//" | "..");
        match *fields {
            [Number { value: day, digits: 1..=2 }, Month(month), year]
            | [Month(month), Number { value: day, digits: 1..=2 }, year]
            | [
                year @ Number { digits: 4, .. },
                Month(month),
                Number { value: day, digits: 1..=2 },
            ] => at(full_year(year)?, month, day).map(Self::Exact),
            [
                Number { value: year, digits: 4 },
                Number { value: month, digits: 1..=2 },
                Number { value: day, digits: 1..=2 },
            ] if is_numeric => at(year, month, day).map(Self::Exact),
            [
                first @ Number { value: a, digits: a_digits @ 1..=2 },
                Number { value: b, digits: b_digits @ 1..=2 },
                last @ Number { value: c, digits: c_digits },
            ] if is_numeric => {
                // Versions such as 1.2.10 and scores such as 9-2-11 are not padded.
                if c_digits == 2 && separators != "//" && a_digits + b_digits < 4 {
                    return None;
                }
                let year = full_year(last)?;
                let year_first = full_year(first).filter(|_| c_digits == 2);
                let readings =
                    [at(year, b, a), at(year, a, b), year_first.and_then(|y| at(y, b, c))];
                readings.iter().any(Option::is_some).then_some(Self::ByOrder(readings))
            }
            [Month(month), Number { value: year, digits: 4 }]
            | [Number { value: year, digits: 4 }, Month(month)] => {
                at(year, month, 1).map(Self::Month)
            }
            [Number { value: year @ 1800..=2200, .. }, Number { value: month, digits: 2 }]
            | [Number { value: month, digits: 1..=2 }, Number { value: year @ 1800..=2200, .. }]
                if matches!(separators, "-" | "/") =>
            {
                at(year, month, 1).map(Self::Month)
            }
            _ => None,
        }
    }
}

/// ISO 8601 without separators, as in 20210304T101500Z.
fn basic_iso(cell: &str) -> Option<f64> {
    let elapsed = match cell.parse::<Timestamp>() {
        Ok(instant) => instant.as_duration(),
        Err(_) => cell.parse::<DateTime>().ok()?.duration_since(EPOCH.into()),
    };
    Some(super::ticks_to_seconds(elapsed.as_nanos(), 1_000_000_000))
}

/// The date, and the time of day that follows it, which is known by its colon.
fn split_at_time(cell: &str) -> (&str, Option<&str>) {
    let Some(colon) = cell.find(':') else { return (cell, None) };
    let date = cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    if colon - date.len() > 2 {
        // Web servers join the two with a colon: "10/Oct/2000:13:55:36".
        return (&cell[..colon], Some(&cell[colon + 1..]));
    }
    let time = &cell[date.len()..];
    (date.strip_suffix(['T', 't', '_']).unwrap_or(date).trim_end_matches([' ', '-']), Some(time))
}

/// A date's numbers and month, and the punctuation among them. Names of weekdays are skipped.
fn fields_of(mut text: &str) -> Option<(Vec<Field>, String)> {
    let (mut fields, mut separators) = (Vec::new(), String::new());
    while let Some(first) = text.chars().next() {
        let run = |is_alike: fn(&char) -> bool| text.chars().take_while(is_alike).count();
        let (digits, letters) = (run(char::is_ascii_digit), run(char::is_ascii_alphabetic));
        let token;
        (token, text) = text.split_at(first.len_utf8().max(digits + letters));
        let abbreviates =
            |name: &&str| name.get(..letters.max(3)).is_some_and(|s| s.eq_ignore_ascii_case(token));
        if (1..=4).contains(&digits) && fields.len() < 3 {
            fields.push(Field::Number { value: token.parse().ok()?, digits });
        } else if let Some(month) = MONTHS.iter().position(abbreviates) {
            fields.push(Field::Month(month as i16 + 1));
        } else if "-/.".contains(first) {
            separators.push(first);
        } else if !(first == ','
            || first.is_whitespace()
            || WEEKDAYS.iter().any(abbreviates)
            || FILLERS.iter().any(|word| word.eq_ignore_ascii_case(token)))
        {
            return None;
        }
    }
    Some((fields, separators))
}

/// A time of day with any zone, as seconds and nanoseconds after midnight in UTC.
fn time_in_utc(text: &str) -> Option<(i64, i32)> {
    let (time, zone) = time_of_day(text)?;
    // A zone's name after its offset adds nothing: "+01:00[Europe/Paris]", "+0100 (CET)".
    let zone = zone.split(['[', ' ']).next().unwrap_or_default();
    let east = match ZONES.iter().find(|(name, _)| name.eq_ignore_ascii_case(zone)) {
        Some((_, hours)) => 3600 * hours,
        None if zone.is_empty() && !text.contains('[') => 0,
        None => {
            let offset = zone.trim_start_matches("UTC").trim_start_matches("GMT");
            let parse = |format| BrokenDownTime::parse(format, offset).ok()?.offset();
            parse("%:::z").or_else(|| parse("%z"))?.seconds().into()
        }
    };
    Some((time.duration_since(Time::midnight()).as_secs() - east, time.subsec_nanosecond()))
}

/// The time at the start of the text, on a 24-hour or a 12-hour clock, and the text after it.
pub(super) fn time_of_day(text: &str) -> Option<(Time, &str)> {
    let format = match text.trim_start_matches(|c: char| c.is_ascii_digit()).as_bytes() {
        [b':', _, _, b':', b'0'..=b'9', b'0'..=b'9', ..] => "%H:%M:%S%.f",
        [b':', b'0'..=b'9', b'0'..=b'9', ..] => "%H:%M",
        _ => "%H",
    };
    let (parsed, length) = BrokenDownTime::parse_prefix(format, text.replacen(',', ".", 1)).ok()?;
    let (time, rest) = (parsed.to_time().ok()?, text.get(length..)?.trim_start());
    for (word, hours) in [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)] {
        if rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)) {
            let hour = (time.hour() <= 12).then_some(time.hour() % 12 + hours)?;
            return Some((time.with().hour(hour).build().ok()?, rest[word.len()..].trim_start()));
        }
    }
    (format != "%H").then_some((time, rest))
}

/// The date and time in UTC, to the second, if its year is between −9999 and 9999.
pub fn civil_datetime(seconds: f64) -> Option<DateTime> {
    DateTime::from(EPOCH).checked_add(SignedDuration::from_secs(seconds.round() as i64)).ok()
}

/// A datetime in ISO form, to the second. Midnight is left out.
pub fn format_datetime(seconds: f64) -> String {
    match civil_datetime(seconds) {
        Some(moment) if moment.time() == Time::midnight() => moment.date().to_string(),
        Some(moment) => format!("{} {}", moment.date(), moment.time()),
        None => seconds.to_string(),
    }
}
