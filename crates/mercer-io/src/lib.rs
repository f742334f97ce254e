//! Reads CSV, ARFF, Parquet, LIBSVM, IDX and NumPy files, gzipped or not, as Mercer's tables and
//! matrices, through a [`Reader`].
//!
//! An error names the file, the line and the cause. This crate imports
//! only the data types of `mercer`. It serves the command line, and its API is not stable.

mod arff;
mod binary;
mod cells;
mod delimited;
mod error;
mod labels;
mod libsvm;
mod number;
mod parquet;
mod reader;
mod sheet;
mod source;
mod table;
mod text;

use std::path::Path;

pub use encoding_rs::Encoding;
use mercer::{DateOrder, Header, Matrix};

use error::Fault;
pub use error::{Error, Result};
pub use labels::{LabelFile, LabelReader, read_labels};
pub use number::{Decimal, is_number, is_value};
pub use reader::Reader;
pub use sheet::{Contents, REMEDIES, Sheet};
use source::Source;

/// How to read a file. By default, everything is detected from the file's content.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The encoding of text that is not UTF-8 and has no byte-order mark.
    pub encoding: Option<&'static Encoding>,
    /// Whether a table has a row of column names.
    pub header: Option<bool>,
    /// Column names to expect. They help to tell the header from title rows and data.
    pub names: Vec<String>,
    /// Columns that the caller will not use. Parquet and ARFF files skip decoding them.
    pub unwanted: Vec<String>,
    /// Whether a table's last row holds totals, and so is not data.
    pub totals: Option<bool>,
    /// Whether the file holds labels, so that "Class 1" is one cell and row names are left out.
    is_labels: bool,
    /// A table's decimal mark.
    pub decimal: Option<Decimal>,
    /// The order of dates such as `03/04/2021`, where no cell of their column shows it.
    pub date_order: Option<DateOrder>,
    /// Whether LIBSVM indices start at 0, not 1. By default they do if index 0 occurs, so set
    /// this for every file but the first of a set: all must agree.
    pub zero_based: Option<bool>,
    /// The minimum width of a LIBSVM file's matrix, whose last columns may happen to be empty.
    pub columns: usize,
    /// Whether the rows are those of a precomputed kernel. In LIBSVM text, index 0 is then the
    /// row's serial number instead of a column, unless `zero_based` is set.
    pub kernel_rows: Option<KernelRows>,
}

impl Options {
    /// For each of a file's columns, whether the caller may use it.
    fn wanted_columns(&self, header: &Header) -> Vec<bool> {
        let mut is_wanted = vec![true; header.names().len()];
        for column in self.unwanted.iter().filter_map(|name| header.position(name).ok()) {
            is_wanted[column] = false;
        }
        is_wanted
    }
}

/// Which rows of a precomputed kernel a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelRows {
    /// The square matrix, whose serial numbers must count its rows from 1.
    Training,
    /// Rows to predict, whose serial numbers may be any whole number, or `?`.
    Queries,
}

/// The content of a data file, or some of its rows.
#[derive(Debug)]
pub enum Data {
    /// A table, from CSV, ARFF or Parquet.
    Sheet(Sheet),
    /// Sparse rows, from LIBSVM text.
    Sparse {
        /// The features.
        rows: Matrix<'static>,
        /// One column, with a missing value where a line has no label.
        labels: Sheet,
        /// Whether index j is column j. Otherwise it is column j − 1.
        zero_based: bool,
    },
    /// Dense rows, from IDX or NumPy. Every axis after the first is flattened.
    Dense {
        /// The features.
        rows: Matrix<'static>,
        /// Whether they are an IDX file's unsigned bytes, from 0 to 255.
        pixels: bool,
    },
}

impl Data {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Sheet(sheet) => sheet.rows(),
            Self::Sparse { rows, .. } | Self::Dense { rows, .. } => rows.rows(),
        }
    }
}

/// Reads a text file, such as a LIBSVM model, and converts its line endings to `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    let read = || match Source::open(path, None)?.0 {
        Source::Text(text) => text.into_string(),
        Source::Array(_) | Source::Parquet(_) => Err(Fault::new("it is binary data, not text")),
    };
    read().map_err(|fault| fault.of(path))
}
