//! A folder of Parquet files, read as one table. Only one file is open at a time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::file::ParquetFile;
use super::folder::list_parts;
use super::schema::{Column, ColumnSource, PartSchema, columns_of};
use crate::Options;
use crate::cells::Cells;
use crate::error::{Fault, Result};
use crate::sheet::{Places, Sheet};

pub struct ParquetParts {
    options: Options,
    /// The parts that have rows.
    parts: Vec<PartSchema>,
    pub columns: Vec<Column>,
    /// The next part to open, and the one before it if that has rows left.
    next: usize,
    current: Option<ParquetFile>,
    /// The files that are not Parquet. The first batch warns of them.
    skipped: Vec<PathBuf>,
    pub rows: usize,
    done: usize,
}

impl ParquetParts {
    /// Reads every part's metadata, so that all batches have the same columns and types.
    pub fn open(folder: &Path, options: &Options) -> Result<Self, Fault> {
        let (parts, skipped) = list_parts(folder)?;
        let parts = parts.into_iter().map(|part| PartSchema::read(part, options));
        let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
        // Writers give an empty part whatever types they like.
        parts.retain(|part| part.rows > 0);
        let rows = (parts.iter().try_fold(0usize, |rows, part| rows.checked_add(part.rows)))
            .ok_or_else(|| Fault::new("the Parquet metadata of its parts is damaged"))?;
        let columns = columns_of(&parts, options)?;
        let options = options.clone();
        Ok(Self { options, parts, columns, next: 0, current: None, skipped, rows, done: 0 })
    }

    /// About the memory that one row takes once it is read.
    pub fn row_bytes(&self) -> usize {
        let bytes: f64 = self.parts.iter().map(PartSchema::bytes).sum();
        (bytes / self.rows as f64).ceil() as usize
    }

    /// What reading the largest part takes.
    pub fn working_bytes(&self) -> Result<usize, Fault> {
        let largest = self.parts.iter().max_by(|a, b| a.bytes().total_cmp(&b.bytes()));
        largest.map_or(Ok(0), |part| {
            part.open(&self.options)?.working_bytes().map_err(|fault| fault.in_file(&part.path))
        })
    }

    /// The next `rows` rows, of which there must be that many left.
    pub fn sheet(&mut self, folder: &Path, rows: usize) -> Result<Sheet, Fault> {
        let first = self.done;
        let mut pieces = Vec::from_iter(self.columns.iter().map(|_| Vec::new()));
        let mut files = Vec::new();
        while self.done < first + rows {
            let mut file = match self.current.take() {
                Some(file) => file,
                None => {
                    self.next += 1;
                    self.parts[self.next - 1].open(&self.options)?
                }
            };
            let part = &self.parts[self.next - 1];
            files.push((self.done - file.done, part.path.clone()));
            let count = (first + rows - self.done).min(file.rows - file.done);
            let cells = file.columns(count).map_err(|fault| fault.in_file(&part.path))?;
            let mut cells: HashMap<_, _> = file.names.iter().zip(cells).collect();
            for (column, pieces) in self.columns.iter().zip(&mut pieces) {
                pieces.push(match &column.source {
                    ColumnSource::Files => {
                        cells.remove(&column.name).expect("every part has the column")
                    }
                    ColumnSource::Folders(kind) => {
                        let mut cell = String::new();
                        Cells::append(&mut cell, part.partition(&column.name).unwrap_or_default());
                        Cells::from_text(*kind, cell.repeat(count))
                    }
                    ColumnSource::Conflict(..) => Cells::unreadable("parts that disagree", count),
                });
            }
            self.done += count;
            self.current = (file.done < file.rows).then_some(file);
        }
        let columns = self.columns.iter().zip(pieces);
        let columns = columns.map(|(column, pieces)| Cells::concat(pieces, column.column_type));
        let names = Vec::from_iter(self.columns.iter().map(|column| column.name.clone()));
        let mut sheet =
            Sheet::new(folder, Some(&names), columns.collect(), Places::rows(first, rows));
        sheet.files = files;
        for (position, column) in self.columns.iter().enumerate() {
            sheet.index.extend(column.is_index.then_some(position));
            if let ColumnSource::Conflict(path, cause) = &column.source {
                sheet.conflicts.push((position, path.clone(), cause.clone()));
            }
        }
        if let [example, others @ ..] = &std::mem::take(&mut self.skipped)[..] {
            let (count, name) = (others.len() + 1, example.strip_prefix(folder).unwrap_or(example));
            sheet.warn(format_args!(
                "files that are not Parquet are skipped, such as {} ({count} in all)",
                name.display()
            ));
        }
        Ok(sheet)
    }
}
