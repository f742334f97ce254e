//! Reads a file of any format, one batch of rows at a time.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};

use crate::arff;
use crate::binary::Tensor;
use crate::error::{Fault, Result};
use crate::libsvm::{self, Libsvm};
use crate::source::Source;
use crate::table::{TableFormat, TableReader};
use crate::{Data, Options};

/// Reads a file in batches, with memory that does not grow with its length.
///
/// The rows and the errors do not depend on the batch size, with three exceptions. A column's
/// decimal mark, the width of a table with no header, and the first LIBSVM index are each detected
/// from the first batch that shows them. Later rows that disagree are an error.
pub struct Reader {
    path: PathBuf,
    format: Format,
    /// A second handle that shares the file's position, to measure progress. A pipe has none.
    handle: Option<File>,
}

enum Format {
    Array(Tensor),
    Table(TableReader),
    Libsvm(Libsvm),
}

impl Reader {
    /// Opens a file or a folder of Parquet parts, and finds its format from its first bytes and its name.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let open = || {
            let (source, handle) = Source::open(path, options.encoding)?;
            let format = match source {
                Source::Array(tensor) => Format::Array(tensor),
                Source::Parquet(source) => Format::Table(TableReader::of_parquet(source, options)?),
                Source::Text(text)
                    if !arff::recognizes(path, text.pending())
                        && libsvm::recognizes(path, text.pending()) =>
                {
                    Format::Libsvm(Libsvm::new(text, options))
                }
                Source::Text(text) => Format::Table(TableReader::of_text(path, text, options)?),
            };
            Ok(Self { path: path.to_owned(), format, handle })
        };
        open().map_err(|fault: Fault| fault.of(path))
    }

    /// The next rows: at least one, at most `rows`, and no more than take about `bytes` of memory.
    /// A file with no rows at all is refused.
    pub fn batch(&mut self, rows: usize, bytes: usize) -> Result<Option<Data>> {
        let path = &self.path;
        let data = match &mut self.format {
            Format::Array(tensor) => {
                let rows = tensor.matrix(rows.min(bytes / tensor.row_bytes()).max(1));
                rows.map(|rows| rows.map(|rows| Data::Dense { rows, pixels: tensor.pixels }))
            }
            Format::Table(table) => {
                table.batch(path, rows, bytes).map(|sheet| sheet.map(Data::Sheet))
            }
            Format::Libsvm(text) => text.batch(path, rows, bytes),
        };
        data.map_err(|fault| fault.of(path))
    }

    /// The shape of each row, if the file is an array with three or four axes.
    pub fn image_shape(&self) -> Option<mercer::ImageShape> {
        if let Format::Array(tensor) = &self.format { tensor.image } else { None }
    }

    /// Whether its batches are sheets.
    pub fn is_table(&self) -> bool {
        matches!(self.format, Format::Table(_))
    }

    /// After the last batch, what the user should know about a last row that looked like totals.
    pub fn last_row_warning(&self) -> Option<String> {
        let Format::Table(table) = &self.format else { return None };
        table.last_row_warning.clone()
    }

    /// The number of rows, if the file states it. Text does not. It includes any row of totals.
    pub fn rows(&self) -> Option<usize> {
        self.position().map(|(_, rows)| rows)
    }

    /// A low estimate of the memory that all the rows need, valid before the first batch. It is
    /// unknown for text from a pipe, and far too low for gzipped text.
    pub fn bytes(&self) -> Option<f64> {
        let text = |memory_ratio: f64| Some(self.length()? * memory_ratio.min(1.0));
        match &self.format {
            Format::Array(tensor) => Some(tensor.rows as f64 * tensor.row_bytes() as f64),
            Format::Table(table) => match &table.format {
                TableFormat::Parquet(table) => Some(table.rows as f64 * table.row_bytes as f64),
                TableFormat::Delimited(table) => text(table.memory_ratio()),
                TableFormat::Arff(table) => text(table.memory_ratio()),
            },
            Format::Libsvm(rows) => text(rows.memory_ratio()),
        }
    }

    /// The memory that reading needs in addition to the batches. A Parquet file needs a page and a
    /// dictionary for each column, which this measures by reading its largest row group.
    pub fn working_bytes(&self) -> Result<usize> {
        match &self.format {
            Format::Table(TableReader { format: TableFormat::Parquet(table), .. }) => {
                table.working_bytes().map_err(|fault| fault.of(&self.path))
            }
            _ => Ok(0),
        }
    }

    /// The approximate fraction of the file that has been read, if that is known.
    pub fn fraction(&self) -> Option<f64> {
        match self.position() {
            Some((done, rows)) => Some(done as f64 / rows as f64),
            None => Some(self.handle.as_ref()?.stream_position().ok()? as f64 / self.length()?),
        }
    }

    fn position(&self) -> Option<(usize, usize)> {
        match &self.format {
            Format::Array(tensor) => Some((tensor.done, tensor.rows)),
            Format::Table(TableReader { format: TableFormat::Parquet(table), .. }) => {
                Some((table.done, table.rows))
            }
            Format::Table(_) | Format::Libsvm(_) => None,
        }
    }

    fn length(&self) -> Option<f64> {
        Some(self.handle.as_ref()?.metadata().ok()?.len() as f64)
    }
}
