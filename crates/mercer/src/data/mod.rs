//! Rows, labels and weights, checked once on the way in, and the preparation of tables.
//! Imports nothing but `error`.

mod array;
mod asymmetry;
mod coded;
mod dataset;
mod image;
mod integers;
mod labels;
mod matrix;
mod moments;
mod row;
mod stack;
mod table;
pub(crate) mod text;
mod time_order;
mod values;

pub use array::Array;
pub use dataset::{Dataset, Target};
pub use image::{ConvolutionalLayer, ImageShape};
pub use integers::IntegerType;
pub use labels::{Classes, Labels};
pub use matrix::Matrix;
pub use table::{
    Block, BlockKind, CellError, Column, ColumnCells, ColumnKind, DecimalMark, Encoder, Header,
    LastRow, Preparation, Remedies, Scale, Table, TableError, TableOptions, TableStats, TargetKind,
    TotalsFinder, match_labels, stray_labels,
};
pub use text::DateOrder;
pub use values::Float;

pub(crate) use coded::CodedMatrix;
pub(crate) use image::{Convolution, LearnedLayer};
pub(crate) use labels::{MAX_CLASSES, MAX_PAIRED_CLASSES};
pub(crate) use moments::Moments;
pub(crate) use row::Row;
pub(crate) use table::{
    Categories, Cycle, Feature, Levels, LinearMap, Map, Quantity, QuantityType, Scaling,
};
pub(crate) use time_order::TimeOrder;
pub(crate) use values::{Precision, Slice, with_slice};
