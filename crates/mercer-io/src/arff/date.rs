//! Dates in the format that an attribute declares, which is a pattern of Java's `SimpleDateFormat`.

use jiff::civil::{Date, Time};
use jiff::fmt::strtime::{BrokenDownTime, Meridiem};

use crate::error::quoted;

pub struct DateFormat {
    /// The pattern as the file gives it.
    pub pattern: String,
    /// The same as `strptime` formats, which are tried in order. There are several because
    /// Java accepts several spellings of a month, a weekday or a zone.
    formats: Vec<String>,
    /// Whether the pattern has a time of day.
    has_time: bool,
}

impl DateFormat {
    /// ARFF's default. Its specification calls it ISO 8601, so that standard's shorter and longer
    /// forms are accepted too.
    pub fn iso() -> Self {
        let times = ["%FT%T%.f", "%F %T%.f", "%FT%R", "%F %R"];
        let zoned =
            times.iter().flat_map(|time| ["", "Z", "%:z"].map(|zone| [time, zone].concat()));
        let formats = zoned.chain(["%F".into()]).collect();
        Self { pattern: "yyyy-MM-dd'T'HH:mm:ss".into(), formats, has_time: true }
    }

    pub fn new(pattern: &str) -> Result<Self, String> {
        // A placeholder, which each spelling of a zone replaces below.
        const ZONE: &str = "%!";
        let (mut format, mut has_time, mut in_quotes) = (String::new(), false, false);
        let mut rest = pattern;
        while let Some(letter) = rest.chars().next() {
            let mut length = letter.len_utf8();
            if rest.starts_with("''") {
                format.push('\'');
                length = 2;
            } else if letter == '\'' {
                in_quotes = !in_quotes;
            } else if letter == '%' {
                format.push_str("%%");
            } else if in_quotes || !letter.is_ascii_alphabetic() {
                format.push(letter);
            } else {
                length = rest.len() - rest.trim_start_matches(letter).len();
                has_time |= "HhmsS".contains(letter);
                format.push_str(match (letter, length) {
                    ('y', 2) => "%y",
                    ('y', _) => "%Y",
                    ('M' | 'L', 1 | 2) => "%m",
                    ('M' | 'L', _) => "%B",
                    ('d', _) => "%d",
                    ('D', _) => "%j",
                    ('E', _) => "%A",
                    ('a', _) => "%p",
                    ('H', _) => "%H",
                    ('h', _) => "%I",
                    ('m', _) => "%M",
                    ('s', _) => "%S",
                    ('S', _) => "%f",
                    ('z' | 'Z' | 'X', _) => ZONE,
                    _ => {
                        return Err(format!(
                            "has the date format {}, whose letter {letter} is not supported",
                            quoted(pattern)
                        ));
                    }
                });
            }
            rest = &rest[length..];
        }
        let mut formats = vec![format];
        let alternatives: [(_, &[_]); 3] = [
            ("%B", &["%B", "%b"]),
            ("%A", &["%A", "%a"]),
            (ZONE, &["%z", "%:::z", "Z", "UTC", "GMT", "GMT%:z"]),
        ];
        for (part, spellings) in alternatives {
            formats = (formats.iter())
                .flat_map(|format| spellings.iter().map(|spelling| format.replace(part, spelling)))
                .collect();
            formats.dedup();
        }
        Ok(Self { pattern: pattern.into(), formats, has_time })
    }

    /// The date in ISO 8601. As in Java, whatever the pattern lacks is taken from midnight on
    /// January 1, 1970.
    pub fn to_iso(&self, text: &str) -> Option<String> {
        let mut parts = self.formats.iter().find_map(|f| BrokenDownTime::parse(f, text).ok())?;
        if self.formats[0].contains("%I") {
            parts.set_meridiem(parts.meridiem().or(Some(Meridiem::AM)));
        }
        let year = parts.year().unwrap_or(1970);
        let date = match parts.day_of_year() {
            Some(day) => Date::new(year, 1, 1).ok()?.with().day_of_year(day).build().ok()?,
            None => Date::new(year, parts.month().unwrap_or(1), parts.day().unwrap_or(1)).ok()?,
        };
        if !self.has_time {
            return Some(date.to_string());
        }
        let [hour, minute, second] =
            [parts.hour(), parts.minute(), parts.second()].map(|part| part.unwrap_or(0));
        let time = Time::new(hour, minute, second, parts.subsec_nanosecond().unwrap_or(0)).ok()?;
        let offset = parts.offset().map_or(Ok(String::new()), |_| parts.to_string("%:z")).ok()?;
        Some(format!("{date}T{time}{offset}"))
    }
}
