//! Reads CSV, LIBSVM, IDX and NumPy files, gzipped or not, as Mercer's tables and matrices.
//!
//! A file is read correctly or refused with its name, the line and the cause. This crate imports
//! only the data types of `mercer`.

mod binary;
mod delimited;
mod error;
mod libsvm;
mod number;
mod sheet;
mod source;

use std::path::Path;

pub use encoding_rs::Encoding;
use mercer::Matrix;

use error::Fault;
pub use error::{Error, Result};
pub use number::{Decimal, is_number};
pub use sheet::{Contents, Sheet};
use source::Source;

/// What a file cannot always say for itself. The default finds everything from its content.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The encoding of text that is not UTF-8 and has no byte-order mark.
    pub encoding: Option<&'static Encoding>,
    /// Whether a table has a row of column names.
    pub header: Option<bool>,
    /// Column names to expect, which tell the header from titles and data.
    pub names: Vec<String>,
    /// A table's decimal mark.
    pub decimal: Option<Decimal>,
    /// Whether LIBSVM indices start at 0, not 1. By default they do if index 0 occurs, so set
    /// this for every file but the first of a set: all must agree.
    pub zero_based: Option<bool>,
    /// The least width of a LIBSVM file's matrix, whose last columns may happen to be empty.
    pub columns: usize,
    /// Whether the rows are those of a precomputed kernel. In LIBSVM text, index 0 is then the
    /// row's serial number and no column, unless `zero_based` is set.
    pub kernel_rows: Option<KernelRows>,
}

/// Which rows of a precomputed kernel a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelRows {
    /// The square matrix, whose serial numbers must count its rows from 1.
    Training,
    /// Rows to predict, whose serial numbers may be any whole number, or `?`.
    Queries,
}

/// The content of a data file.
#[derive(Debug)]
pub enum Data {
    /// A table, from CSV.
    Sheet(Sheet),
    /// Sparse rows, from LIBSVM text.
    Sparse {
        /// The features.
        rows: Matrix<'static>,
        /// One column, with a gap where a line has no label.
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

/// Reads a data file of any supported format.
pub fn read(path: &Path, options: &Options) -> Result<Data> {
    let read = || match Source::open(path, options.encoding)? {
        Source::Binary(tensor) => {
            let pixels = tensor.pixels;
            Ok(Data::Dense { rows: tensor.into_matrix()?, pixels })
        }
        Source::Text(text) if libsvm::recognises(path, &text) => libsvm::read(path, &text, options),
        Source::Text(text) => delimited::read(path, &text, options).map(Data::Sheet),
    };
    read().map_err(|fault: Fault| fault.of(path))
}

/// Reads a text file, such as a model of LIBSVM's, with its line ends made `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    match Source::open(path, None).map_err(|fault| fault.of(path))? {
        Source::Text(text) => Ok(text),
        Source::Binary(_) => Err(Fault::new("it is an array, not text").of(path)),
    }
}

/// Reads the labels or targets of `rows` rows from IDX, NumPy or text, one column for each target.
pub fn read_labels(path: &Path, rows: usize, options: &Options) -> Result<Sheet> {
    let read = || {
        let sheet = match Source::open(path, options.encoding)? {
            Source::Binary(tensor) => tensor.into_sheet(path)?,
            Source::Text(text) => {
                let read = |header| {
                    delimited::read(
                        path,
                        &text,
                        &Options { header, names: Vec::new(), ..options.clone() },
                    )
                };
                match read(None)? {
                    // A first label that never recurs looks like a name.
                    sheet if sheet.rows() + 1 == rows && sheet.is_all_text() => {
                        let mut sheet = read(Some(false))?;
                        sheet.warn("the first line is read as a label, to match the rows");
                        sheet
                    }
                    sheet => sheet,
                }
            }
        };
        if sheet.rows() != rows {
            return Err(Fault::new(format!("it has {} labels for {rows} rows", sheet.rows())));
        }
        Ok(sheet)
    };
    read().map_err(|fault| fault.of(path))
}
