//! Tables of numbers and text, and the fitted preparation that turns them into rows of features.
//! Imports the rest of `data`, and `error`.

mod column;
mod column_stats;
mod encoder;
mod feature;
mod header;
mod linear_map;
mod preparation;
mod sample;
mod scaling;
mod stats;
#[cfg(test)]
mod tests;

pub use column::{Column, Table};
pub use encoder::Encoder;
pub use feature::Feature;
pub use header::Header;
pub use linear_map::LinearMap;
pub use preparation::{ColumnKind, Preparation};
pub use scaling::{Map, Scale, Scaling};
pub use stats::TableStats;
