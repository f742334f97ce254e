//! Kernel methods without the n × n wall.

mod context;
mod data;
mod error;

pub use context::{Context, Observer, Progress};
pub use data::{Array, Classes, Dataset, Float, Labels, Matrix, Target};
pub use data::{Column, ColumnKind, Header, Preparation, Scale, Table};
pub use error::{Error, Result};
