//! Lengths of time, held as seconds. A time of day is the length of time since midnight.

use jiff::civil::Time;
use jiff::{Span, SpanRelativeTo};

use super::datetime::time_of_day;

/// Reads `1:30:00`, `6:30 PM`, `2 days 01:30:00`, `1h 30m` or `PT1H30M`.
pub fn parse_duration(cell: &str) -> Option<f64> {
    if !cell.trim_start_matches(['+', '-', 'P', 'T']).starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let since_midnight = |text: &str| match time_of_day(text)? {
        (time, "") => Some(time.duration_since(Time::midnight()).as_nanos()),
        _ => None,
    };
    let nanoseconds = match cell.split_once(" day") {
        // Python and pandas give the sign to the days alone: "-1 days +23:00:00" is −1 hour.
        Some((days, time)) if time.contains(':') => {
            let time = since_midnight(time.trim_start_matches(['s', ',', ' ', '+']))?;
            i128::from(days.parse::<i32>().ok()?) * 86_400_000_000_000 + time
        }
        _ => since_midnight(cell).or_else(|| {
            let span: Span = cell.parse().ok()?;
            Some(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_nanos())
        })?,
    };
    Some(ticks_to_seconds(nanoseconds, 1_000_000_000))
}

/// The length of a unit such as `min` or `days`, if it is a unit of time.
pub fn seconds_per_unit(unit: &str) -> Option<f64> {
    // On its own, "m" more often means meters than minutes.
    (unit != "m").then(|| parse_duration(&format!("1 {}", unit.to_lowercase())))?
}

/// Converts a count of ticks, of which there are `rate` in a second. Equal lengths of time give
/// the same bits at any rate, so a model does not depend on the resolution of its file.
pub fn ticks_to_seconds(ticks: i128, rate: i64) -> f64 {
    ticks.div_euclid(rate.into()) as f64 + ticks.rem_euclid(rate.into()) as f64 / rate as f64
}

/// A duration such as `2 days 01:30:00`, to the millisecond.
pub fn format_duration(seconds: f64) -> String {
    let total = (seconds.abs() * 1e3).round() as u64;
    let (days, hours, minutes) = (total / 86_400_000, total / 3_600_000 % 24, total / 60_000 % 60);
    let mut clock = format!("{hours:02}:{minutes:02}:{:02}", total / 1000 % 60);
    if !total.is_multiple_of(1000) {
        clock += &format!(".{:03}", total % 1000);
    }
    let sign = if seconds < 0.0 && total > 0 { "-" } else { "" };
    match days {
        0 => format!("{sign}{clock}"),
        1 => format!("{sign}1 day {clock}"),
        _ => format!("{sign}{days} days {clock}"),
    }
}
