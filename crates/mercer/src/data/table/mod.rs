//! Typed tables, and the fitted preparation that turns them into rows of features.
//! Imports the rest of `data`, and `error`.
//!
//! Every source of data becomes a [`Table`]. In training, `inference` finds the type of each column
//! of text, `parser` converts its cells, and `column_stats` learns a [`Feature`] from the values.
//! The [`Encoder`] then applies those features, to the training table and to later ones.

mod calendar;
mod categories;
mod cell_counts;
mod column;
mod column_stats;
mod date_order;
mod encoder;
mod error;
mod feature;
mod header;
mod inference;
mod levels;
mod linear_map;
mod options;
mod parser;
mod preparation;
mod row_counter;
mod sample;
mod scaling;
mod stats;
#[cfg(test)]
mod tests;
mod totals;
#[cfg(test)]
mod type_tests;

pub use calendar::Cycle;
pub use categories::{Categories, match_labels, stray_labels};
pub use column::{Column, DecimalMark, Table};
pub use encoder::Encoder;
pub use error::{CellError, TableError};
pub use feature::{Block, BlockKind, ColumnKind, Feature, Quantity};
pub use header::Header;
pub use inference::TargetKind;
pub use levels::Levels;
pub use linear_map::LinearMap;
pub use options::{Remedies, TableOptions};
pub use parser::QuantityType;
pub use preparation::Preparation;
pub use scaling::{Map, Scale, Scaling};
pub use stats::TableStats;
pub use totals::{ColumnCells, LastRow, TotalsFinder};
