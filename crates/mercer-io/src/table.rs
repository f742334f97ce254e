//! Reads any format that has named columns, and leaves out a last row of totals.

use std::path::Path;

use mercer::internal::{LastRow, TotalsFinder};

use crate::Options;
use crate::arff::{self, Arff};
use crate::delimited::Delimited;
use crate::error::{Fault, Result};
use crate::parquet::Parquet;
use crate::sheet::Sheet;
use crate::source::ParquetSource;
use crate::text::Text;

pub struct TableReader {
    pub format: TableFormat,
    /// Whether the last row is totals, if the user has said so.
    has_totals: Option<bool>,
    finder: TotalsFinder,
    has_rows: bool,
    /// What was decided about the last row, once it has been read.
    pub last_row_warning: Option<String>,
}

pub enum TableFormat {
    Delimited(Delimited),
    Arff(Arff),
    Parquet(Parquet),
}

impl TableReader {
    pub fn of_text(path: &Path, text: Text, options: &Options) -> Result<Self, Fault> {
        let format = match arff::recognizes(path, text.pending()) {
            true => TableFormat::Arff(Arff::open(text, options)?),
            false => TableFormat::Delimited(Delimited::open(text, options)?),
        };
        Ok(Self::new(format, options))
    }

    pub fn of_parquet(source: ParquetSource, options: &Options) -> Result<Self, Fault> {
        Ok(Self::new(TableFormat::Parquet(Parquet::open(source, options)?), options))
    }

    fn new(format: TableFormat, options: &Options) -> Self {
        // A row of a kernel matrix can be the sum of the others.
        let has_totals = options.totals.or(options.kernel_rows.map(|_| false));
        let finder = TotalsFinder::default();
        Self { format, has_totals, finder, has_rows: false, last_row_warning: None }
    }

    /// The next rows: at least one, at most `rows`, and no more than take about `bytes` of memory.
    pub fn batch(
        &mut self,
        path: &Path,
        rows: usize,
        bytes: usize,
    ) -> Result<Option<Sheet>, Fault> {
        let sheet = match &mut self.format {
            TableFormat::Delimited(table) => table.batch(path, rows, bytes),
            TableFormat::Arff(table) => table.batch(path, rows, bytes),
            TableFormat::Parquet(table) => table.batch(path, rows, bytes),
        };
        let Some(mut sheet) = sheet? else { return Ok(None) };
        if self.has_totals != Some(false) && self.ends_in_totals(&sheet)? {
            sheet.retain(&Vec::from_iter((1..=sheet.rows()).map(|row| row < sheet.rows())));
        }
        self.has_rows |= sheet.rows() > 0;
        if !self.has_rows {
            return Err(Fault::new("--totals yes skips its only row"));
        }
        Ok((sheet.rows() > 0).then_some(sheet))
    }

    /// Whether this batch's last row is the table's last, and holds totals.
    fn ends_in_totals(&mut self, sheet: &Sheet) -> Result<bool, Fault> {
        let is_finished = match &mut self.format {
            TableFormat::Delimited(table) => table.is_finished()?,
            TableFormat::Arff(table) => table.is_finished()?,
            TableFormat::Parquet(table) => table.done == table.rows,
        };
        if self.has_totals.is_some() {
            return Ok(is_finished);
        }
        let shape = (sheet.rows(), sheet.columns());
        let last_row = self.finder.add(shape, &|column| sheet.summands(column), is_finished);
        self.last_row_warning = (last_row.warning("give --totals no", "give --totals yes"))
            .map(|warning| sheet.row_error(sheet.rows() - 1, warning).to_string());
        Ok(last_row == LastRow::Totals)
    }
}
