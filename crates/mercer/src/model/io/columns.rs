//! The encoding of one column of a table, as the file holds it.

use serde::{Deserialize, Serialize};

use crate::data::{Categories, Cycle, DateOrder, Feature, Levels, Quantity, QuantityType};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredColumn {
    // Version 1.
    Numbers { median: f64, low: f64, high: f64 },
    Categories(Vec<String>),
    Unused,
    // Version 2.
    Number { values: Values, unit: Option<String>, decimal_comma: bool },
    Datetime { values: Values, cycles: Vec<Cycle>, order: Option<DateOrder> },
    Duration { values: Values },
    Category { names: Vec<String>, indicator: bool },
    ManyCategories { names: Vec<String>, indicator: bool, levels: Vec<String>, means: Vec<f64> },
}

#[derive(Serialize, Deserialize)]
pub struct Values {
    median: f64,
    low: f64,
    high: f64,
    indicator: bool,
}

impl StoredColumn {
    /// The first format version that has this kind of column.
    pub fn version(&self) -> u64 {
        match self {
            Self::Numbers { .. } | Self::Categories(_) | Self::Unused => 1,
            Self::Number { .. }
            | Self::Datetime { .. }
            | Self::Duration { .. }
            | Self::Category { .. }
            | Self::ManyCategories { .. } => 2,
        }
    }
}

impl From<Feature> for StoredColumn {
    fn from(feature: Feature) -> Self {
        match feature {
            Feature::Unused => Self::Unused,
            Feature::Categories(Categories { names, is_verbatim: true, .. }) => {
                Self::Categories(names)
            }
            Feature::Categories(Categories { names, has_indicator: indicator, levels, .. }) => {
                match levels {
                    Some(Levels { names: levels, means }) => {
                        Self::ManyCategories { names, indicator, levels, means }
                    }
                    None => Self::Category { names, indicator },
                }
            }
            Feature::Quantity(Quantity { kind, median, low, high, cycles, has_indicator }) => {
                let values = Values { median, low, high, indicator: has_indicator };
                match kind {
                    _ if kind == QuantityType::PLAIN && !has_indicator => {
                        Self::Numbers { median, low, high }
                    }
                    QuantityType::Number { unit, has_decimal_comma } => {
                        Self::Number { values, unit, decimal_comma: has_decimal_comma }
                    }
                    QuantityType::Datetime { order } => Self::Datetime { values, cycles, order },
                    QuantityType::Duration => Self::Duration { values },
                }
            }
        }
    }
}

impl From<StoredColumn> for Feature {
    fn from(column: StoredColumn) -> Self {
        let quantity = |kind, Values { median, low, high, indicator }, cycles| {
            Self::Quantity(Quantity { kind, median, low, high, cycles, has_indicator: indicator })
        };
        match column {
            StoredColumn::Unused => Self::Unused,
            StoredColumn::Numbers { median, low, high } => {
                Self::Quantity(Quantity::plain(median, low, high))
            }
            StoredColumn::Categories(names) => {
                Self::Categories(Categories { names, is_verbatim: true, ..Categories::default() })
            }
            StoredColumn::Category { names, indicator } => Self::Categories(Categories {
                names,
                has_indicator: indicator,
                ..Categories::default()
            }),
            StoredColumn::ManyCategories { names, indicator, levels, means } => {
                let levels = Some(Levels { names: levels, means });
                Self::Categories(Categories {
                    names,
                    has_indicator: indicator,
                    is_verbatim: false,
                    levels,
                })
            }
            StoredColumn::Number { values, unit, decimal_comma } => quantity(
                QuantityType::Number { unit, has_decimal_comma: decimal_comma },
                values,
                Vec::new(),
            ),
            StoredColumn::Datetime { values, cycles, order } => {
                quantity(QuantityType::Datetime { order }, values, cycles)
            }
            StoredColumn::Duration { values } => {
                quantity(QuantityType::Duration, values, Vec::new())
            }
        }
    }
}
