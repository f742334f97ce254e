//! Joins a column's cells from several files, which may store it in different types.

use super::{Cells, END, Kind, MISSING, SECONDS_A_DAY, Stored, Unit};

/// How a file stores a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnType {
    kind: Kind,
    storage: Storage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Storage {
    Text,
    Floats { are_single: bool },
    Counts(Unit),
}

impl ColumnType {
    pub fn text(kind: Kind) -> Self {
        Self { kind, storage: Storage::Text }
    }

    /// A type that holds the values of both, unless they mean different things.
    pub fn common(self, other: Self) -> Option<Self> {
        use Storage::{Counts, Floats};
        use Unit::{Boolean, Date, Decimal, Duration, One, Time, Timestamp};
        if let Some(unreadable) =
            [self, other].into_iter().find(|t| matches!(t.kind, Kind::Unreadable(_)))
        {
            return Some(unreadable);
        }
        let is_number =
            |storage| matches!(storage, Floats { .. } | Counts(One | Boolean | Decimal(_)));
        let storage = match (self.storage, other.storage) {
            (a, b) if a == b => a,
            (Counts(One), Counts(Boolean)) | (Counts(Boolean), Counts(One)) => Counts(One),
            (a, b) if is_number(a) && is_number(b) => Floats { are_single: false },
            (Counts(Date), finer @ Counts(Timestamp(_)))
            | (finer @ Counts(Timestamp(_)), Counts(Date)) => finer,
            (Counts(Timestamp(a)), Counts(Timestamp(b))) => Counts(Timestamp(a.max(b))),
            (Counts(Time(a)), Counts(Time(b))) => Counts(Time(a.max(b))),
            (Counts(Duration(a)), Counts(Duration(b))) => Counts(Duration(a.max(b))),
            _ => return None,
        };
        let kind = match (self.kind, other.kind) {
            (a, b) if a == b => a,
            (Kind::Categories, _) | (_, Kind::Categories) => Kind::Categories,
            _ => Kind::Numbers,
        };
        Some(Self { kind, storage })
    }

    /// What it holds, for messages.
    pub fn description(self) -> &'static str {
        match self.storage {
            Storage::Text => "text",
            Storage::Floats { .. } | Storage::Counts(Unit::One | Unit::Decimal(_)) => "numbers",
            Storage::Counts(Unit::Boolean) => "booleans",
            Storage::Counts(Unit::Date | Unit::Timestamp(_)) => "dates",
            Storage::Counts(Unit::Time(_)) => "times of day",
            Storage::Counts(Unit::Duration(_)) => "durations",
        }
    }
}

impl Cells {
    pub fn column_type(&self) -> ColumnType {
        let storage = match self.stored {
            Stored::Nothing => Storage::Text,
            Stored::Floats { are_single, .. } => Storage::Floats { are_single },
            Stored::Counts(_, unit) => Storage::Counts(unit),
        };
        ColumnType { kind: self.kind, storage }
    }

    /// One piece after another. Each must have a type in [`common`](ColumnType::common) with `to`,
    /// or else hold only missing values.
    pub fn concat(mut pieces: Vec<Self>, to: ColumnType) -> Self {
        if pieces.len() == 1 && pieces[0].column_type() == to {
            return pieces.remove(0);
        }
        let unreadable = pieces.iter().find(|piece| matches!(piece.kind, Kind::Unreadable(_)));
        let kind = unreadable.map_or(to.kind, |piece| piece.kind);
        let stored = match to.storage {
            Storage::Text => None,
            _ if unreadable.is_some() => None,
            Storage::Floats { are_single } => {
                let values = pieces.iter().flat_map(Self::to_floats).collect();
                Some(Stored::Floats { values, are_single })
            }
            Storage::Counts(unit) => {
                let counts = pieces.iter().map(|piece| piece.to_counts(unit));
                counts.collect::<Option<Vec<_>>>().map(|all| Stored::Counts(all.concat(), unit))
            }
        };
        match stored {
            Some(stored) => Self { kind, stored, text: Default::default() },
            // Integers that need more than 64 bits are kept as text too.
            None => {
                let mut text = String::new();
                for cell in pieces.iter().flat_map(Self::iter) {
                    text.push_str(cell);
                    text.push(END);
                }
                Self::from_text(kind, text)
            }
        }
    }

    fn to_floats(&self) -> Vec<f64> {
        let parse = || self.iter().map(|cell| cell.parse().unwrap_or(f64::NAN)).collect();
        self.numbers().unwrap_or_else(parse)
    }

    /// The cells in the unit `to`, which is no coarser than their own, if they fit in 64 bits.
    fn to_counts(&self, to: Unit) -> Option<Vec<i64>> {
        let Stored::Counts(counts, from) = &self.stored else {
            return self.iter().map(|cell| cell.is_empty().then_some(MISSING)).collect();
        };
        let factor = match (*from, to) {
            (Unit::Date, Unit::Timestamp(rate)) => SECONDS_A_DAY * rate,
            (Unit::Timestamp(from), Unit::Timestamp(to))
            | (Unit::Time(from), Unit::Time(to))
            | (Unit::Duration(from), Unit::Duration(to)) => to / from,
            _ => 1,
        };
        let scale =
            |&count: &i64| if count == MISSING { Some(MISSING) } else { count.checked_mul(factor) };
        counts.iter().map(scale).collect()
    }
}
