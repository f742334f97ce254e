//! Parquet tables, in one file or in a folder of parts. Imports `cells`, `error`, `number`, `sheet`
//! and `source`.

mod arrow;
mod column;
mod file;
mod folder;
mod parts;
mod schema;
mod values;

use std::fs::File;
use std::path::Path;
use std::rc::Rc;

use parquet::file::reader::SerializedFileReader;

use crate::Options;
use crate::error::{Fault, Result};
use crate::sheet::Sheet;
use crate::source::ParquetSource;
use file::ParquetFile;
use parts::ParquetParts;

type Shared = Rc<SerializedFileReader<File>>;

pub struct Parquet {
    storage: Storage,
    pub rows: usize,
    /// The rows read so far.
    pub done: usize,
    /// About the memory that one row takes once it is read.
    pub row_bytes: usize,
}

enum Storage {
    File(ParquetFile),
    Folder(Box<ParquetParts>),
}

impl Parquet {
    pub fn open(source: ParquetSource, options: &Options) -> Result<Self, Fault> {
        let (rows, columns, row_bytes, storage) = match source {
            ParquetSource::File(file) => {
                let file = ParquetFile::open(file, options)?;
                (file.rows, file.names.len(), file.row_bytes, Storage::File(file))
            }
            ParquetSource::Folder(folder) => {
                let parts = Box::new(ParquetParts::open(&folder, options)?);
                (parts.rows, parts.columns.len(), parts.row_bytes(), Storage::Folder(parts))
            }
        };
        if rows == 0 || columns == 0 {
            return Err(Fault::new("the table is empty"));
        }
        Ok(Self { storage, rows, done: 0, row_bytes })
    }

    /// The memory that reading needs in addition to the batches.
    pub fn working_bytes(&self) -> Result<usize, Fault> {
        match &self.storage {
            Storage::File(file) => file.working_bytes(),
            Storage::Folder(parts) => parts.working_bytes(),
        }
    }

    pub fn batch(
        &mut self,
        path: &Path,
        rows: usize,
        bytes: usize,
    ) -> Result<Option<Sheet>, Fault> {
        let rows = rows.min(bytes / self.row_bytes).max(1).min(self.rows - self.done);
        if rows == 0 {
            return Ok(None);
        }
        self.done += rows;
        match &mut self.storage {
            Storage::File(file) => file.sheet(path, rows).map(Some),
            Storage::Folder(parts) => parts.sheet(path, rows).map(Some),
        }
    }
}
