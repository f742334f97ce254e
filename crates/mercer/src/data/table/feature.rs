//! How one column of a table becomes columns of a matrix.

use std::ops::Range;

use super::{Categories, Cycle, Levels, QuantityType};
use crate::data::text::{SECONDS_PER_DAY, format_datetime, format_duration};

/// The fitted encoding of one column.
#[derive(Clone, Debug, PartialEq)]
pub enum Feature {
    Quantity(Quantity),
    Categories(Categories),
    /// No features, as there was nothing to learn from.
    Unused,
}

/// A number, a datetime or a duration. Its features are its value, then any cycles, and then any
/// indicator. Datetimes are in days since 1970, and durations in days.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    pub kind: QuantityType,
    /// The value that stands in for a missing one, whose cycles are all 0.
    pub median: f64,
    /// The range of the training values.
    pub low: f64,
    pub high: f64,
    pub cycles: Vec<Cycle>,
    /// Whether a feature of 0 or 1 marks missing values.
    pub has_indicator: bool,
}

/// What a model expects of one column of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    /// Plain numbers or booleans.
    Numbers,
    /// Numbers that had a unit in training.
    Amounts,
    /// Dates, with or without times.
    Datetimes,
    /// Durations, or times of day.
    Durations,
    /// Categories.
    Texts,
    /// Categories of a model in format 1. The cells must be given as they were to that model: as
    /// the source's own text for each value, with the source's own missing values.
    VerbatimTexts,
    /// Nothing: the column was left out, and a table with a header need not have it.
    Unused,
}

/// Adjacent features that encode one aspect of a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// The column's position in the training table.
    pub column: usize,
    /// The features' positions in an encoded row.
    pub features: Range<usize>,
    /// What they hold.
    pub kind: BlockKind,
}

/// What the features of a [`Block`] hold. Only numbers are scaled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// One number.
    Number,
    /// Zeros, with at most one 1.
    OneHot,
    /// One feature that is 1 where the value is missing, and otherwise 0.
    Indicator,
    /// The sine and cosine of an angle.
    Cycle,
    /// One feature that tells apart the categories of a column that has very many.
    Level,
}

impl Feature {
    /// The kind and the width of each of its blocks.
    pub fn blocks(&self) -> Vec<(BlockKind, usize)> {
        match self {
            Self::Quantity(Quantity { cycles, has_indicator, .. }) => [(BlockKind::Number, 1)]
                .into_iter()
                .chain(cycles.iter().map(|cycle| cycle.block()))
                .chain(has_indicator.then_some((BlockKind::Indicator, 1)))
                .collect(),
            Self::Categories(own) => {
                let one_hot = (BlockKind::OneHot, own.names.len() + usize::from(own.has_indicator));
                own.levels.iter().map(|_| (BlockKind::Level, 1)).chain([one_hot]).collect()
            }
            Self::Unused => Vec::new(),
        }
    }

    /// The number of matrix columns that it fills.
    pub fn width(&self) -> usize {
        let values = match self {
            Self::Quantity(own) => {
                1 + own.cycles.iter().map(|cycle| cycle.block().1).sum::<usize>()
            }
            Self::Categories(own) => usize::from(own.levels.is_some()) + own.names.len(),
            Self::Unused => 0,
        };
        values + usize::from(self.has_indicator())
    }

    /// Whether its last feature marks missing values.
    pub fn has_indicator(&self) -> bool {
        match self {
            Self::Quantity(own) => own.has_indicator,
            Self::Categories(own) => own.has_indicator,
            Self::Unused => false,
        }
    }

    pub fn kind(&self) -> ColumnKind {
        match self {
            Self::Quantity(own) => match own.kind {
                QuantityType::Number { unit: None, .. } => ColumnKind::Numbers,
                QuantityType::Number { .. } => ColumnKind::Amounts,
                QuantityType::Datetime { .. } => ColumnKind::Datetimes,
                QuantityType::Duration => ColumnKind::Durations,
            },
            Self::Categories(own) if own.is_verbatim => ColumnKind::VerbatimTexts,
            Self::Categories(_) => ColumnKind::Texts,
            Self::Unused => ColumnKind::Unused,
        }
    }

    /// What follows the column's name in the name of each of its features.
    pub fn labels(&self) -> Vec<String> {
        let mut labels: Vec<String> = match self {
            Self::Quantity(own) => {
                let cycles = own.cycles.iter().flat_map(|cycle| cycle.labels());
                [String::new()].into_iter().chain(cycles).collect()
            }
            Self::Categories(own) => {
                let names = own.names.iter().map(|name| format!(" = {name}"));
                own.levels.iter().map(|_| String::new()).chain(names).collect()
            }
            Self::Unused => Vec::new(),
        };
        labels.extend(self.has_indicator().then(|| " is missing".into()));
        labels
    }

    /// The cell that these unscaled features encode, or `None` if it was missing or unseen.
    /// `number` formats a number.
    pub fn decode(&self, features: &[f64], number: fn(f64) -> String) -> Option<String> {
        if self.has_indicator() && *features.last()? > 0.5 {
            return None;
        }
        match self {
            Self::Quantity(own) => Some(own.format(*features.first()?, number)),
            Self::Categories(own) => {
                let (number, ones) = features.split_at_checked(own.levels.iter().len())?;
                match own.levels.as_ref().and_then(|levels| levels.level(number[0])) {
                    Some(level) => own.all_names().get(level.checked_sub(1)?).cloned(),
                    None => own.names.get(ones.iter().position(|&x| x > 0.5)?).cloned(),
                }
            }
            Self::Unused => None,
        }
    }

    /// Whether a deserialized value can be applied.
    pub fn is_valid(&self) -> bool {
        match self {
            Self::Categories(own) => {
                !own.names.is_empty()
                    && (own.is_verbatim || own.names.is_sorted())
                    && own.levels.iter().all(Levels::is_valid)
            }
            Self::Quantity(_) | Self::Unused => true,
        }
    }
}

impl QuantityType {
    /// The parsed values that make 1 as a feature.
    pub fn divisor(&self) -> f64 {
        match self {
            Self::Number { .. } => 1.0,
            Self::Datetime { .. } | Self::Duration => SECONDS_PER_DAY,
        }
    }
}

impl Quantity {
    /// Plain numbers, with no indicator.
    pub fn plain(median: f64, low: f64, high: f64) -> Self {
        Self {
            kind: QuantityType::PLAIN,
            median,
            low,
            high,
            cycles: Vec::new(),
            has_indicator: false,
        }
    }

    /// Writes the features of one parsed value at the start of `out`, which holds zeros.
    #[inline]
    pub fn encode(&self, parsed: f64, out: &mut [f64]) {
        let is_missing = parsed.is_nan();
        out[0] = if is_missing { self.median } else { parsed / self.kind.divisor() };
        let mut start = 1;
        for cycle in &self.cycles {
            if !is_missing {
                cycle.encode(parsed, &mut out[start..]);
            }
            start += cycle.block().1;
        }
        if is_missing && self.has_indicator {
            out[start] = 1.0;
        }
    }

    /// A value of its first feature, as the user would write it.
    pub fn format(&self, value: f64, number: fn(f64) -> String) -> String {
        match self.kind {
            QuantityType::Number { .. } => number(value),
            QuantityType::Datetime { .. } => format_datetime(value * SECONDS_PER_DAY),
            QuantityType::Duration => format_duration(value * SECONDS_PER_DAY),
        }
    }
}
