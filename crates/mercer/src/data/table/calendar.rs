//! The cycles of the calendar that a datetime is encoded by, and which of them a column spans.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::BlockKind;
use crate::data::text::{SECONDS_PER_DAY, civil_datetime};

/// The mean length of a Gregorian year.
const DAYS_PER_YEAR: f64 = 365.2425;
/// The share of a period that counts as all of it. A year of daily rows spans only 364 days.
const WHOLE_PERIOD: f64 = 0.95;
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A periodic part of a datetime, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cycle {
    /// The sine and cosine of the angle around the clock.
    TimeOfDay,
    /// One-hot from Monday, since neighboring days such as Friday and Saturday can differ sharply.
    DayOfWeek,
    /// The sine and cosine of the angle around the year.
    DayOfYear,
}

impl Cycle {
    /// The kind and the number of its features.
    pub fn block(self) -> (BlockKind, usize) {
        match self {
            Self::TimeOfDay | Self::DayOfYear => (BlockKind::Cycle, 2),
            Self::DayOfWeek => (BlockKind::OneHot, WEEKDAYS.len()),
        }
    }

    /// Its length in seconds.
    pub fn period(self) -> f64 {
        SECONDS_PER_DAY
            * match self {
                Self::TimeOfDay => 1.0,
                Self::DayOfWeek => 7.0,
                Self::DayOfYear => DAYS_PER_YEAR,
            }
    }

    /// Writes its features into `out`, which starts as zeros.
    pub fn encode(self, seconds: f64, out: &mut [f64]) {
        if self == Self::DayOfWeek {
            return out[weekday(seconds)] = 1.0;
        }
        let period = self.period();
        (out[0], out[1]) = (TAU * (seconds.rem_euclid(period) / period)).sin_cos();
    }

    /// What follows the column's name in the name of each of its features.
    pub fn labels(self) -> Vec<String> {
        let pair = |name| ["sine", "cosine"].map(|part| format!(" ({part} of the {name})")).into();
        match self {
            Self::TimeOfDay => pair("time of day"),
            Self::DayOfWeek => WEEKDAYS.map(|day| format!(" is a {day}")).into(),
            Self::DayOfYear => pair("day of the year"),
        }
    }
}

/// The day of the week, from 0 for Monday. 1 January 1970 was a Thursday.
fn weekday(seconds: f64) -> usize {
    (seconds.div_euclid(SECONDS_PER_DAY) + 3.0).rem_euclid(7.0) as usize % 7
}

/// Which parts of a column's datetimes vary.
#[derive(Debug, Default)]
pub struct CalendarStats {
    first: Option<f64>,
    time_varies: bool,
    weekday_varies: bool,
    day_of_month_varies: bool,
    month_varies: bool,
    has_days_before_month_end: bool,
}

impl CalendarStats {
    pub fn add(&mut self, seconds: f64) {
        let first = *self.first.get_or_insert(seconds);
        self.time_varies |= (seconds - first).rem_euclid(SECONDS_PER_DAY) != 0.0;
        self.weekday_varies |= weekday(seconds) != weekday(first);
        if !(self.day_of_month_varies && self.month_varies && self.has_days_before_month_end)
            && let Some((first, own)) = civil_datetime(first).zip(civil_datetime(seconds))
        {
            self.day_of_month_varies |= own.day() != first.day();
            self.month_varies |= own.month() != first.month();
            self.has_days_before_month_end |= own.day() != own.days_in_month();
        }
    }

    /// The cycles that vary, and that fit within a column whose range is this many days.
    pub fn cycles(&self, days: f64) -> Vec<Cycle> {
        // In monthly or yearly data, the day of the week is only noise.
        let is_monthly = !self.day_of_month_varies || !self.has_days_before_month_end;
        let all = [
            (Cycle::TimeOfDay, self.time_varies),
            (Cycle::DayOfWeek, self.weekday_varies && !is_monthly),
            (Cycle::DayOfYear, self.month_varies),
        ];
        let spanned = all.into_iter().filter(|&(cycle, varies)| {
            varies && days >= WHOLE_PERIOD * (cycle.period() / SECONDS_PER_DAY)
        });
        spanned.map(|(cycle, _)| cycle).collect()
    }
}
