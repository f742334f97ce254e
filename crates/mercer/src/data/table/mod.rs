//! Tables of numbers and text, and the fitted preparation that turns them into rows of features.
//! Imports the rest of `data`, and `error`.

mod census;
mod column;
mod count;
mod encoder;
mod feature;
mod header;
mod preparation;
mod sample;
mod scaling;
mod stretch;
#[cfg(test)]
mod tests;

pub use census::TableStats;
pub use column::{Column, Table};
pub use encoder::Encoder;
pub use feature::Feature;
pub use header::Header;
pub use preparation::{ColumnKind, Preparation};
pub use scaling::{Map, Scale, Scaling};
pub use stretch::LinearMap;
