//! Files of labels or targets, with a column for each target.

use std::path::{Path, PathBuf};

use crate::Options;
use crate::binary::Tensor;
use crate::delimited::Delimited;
use crate::error::{Fault, Result};
use crate::parquet::Parquet;
use crate::sheet::Sheet;
use crate::source::Source;
use crate::text::Text;

const FIRST_LINE_IS_A_LABEL: &str =
    "the first line is read as a label instead of a header, so that every row has a label";

/// Reads the labels of `rows` rows from IDX, NumPy, Parquet or text.
pub fn read_labels(path: &Path, rows: usize, options: &Options) -> Result<Sheet> {
    let file = LabelFile::new(path, options);
    let whole = |source, header| {
        let sheet = file.reader_of(source, header)?.batch(usize::MAX)?;
        sheet.ok_or_else(|| file.mismatch(0, rows))
    };
    let sheet = match file.source()? {
        // The text is kept in memory, because a pipe cannot be read twice.
        Source::Text(text) => {
            let text = text.into_string().map_err(|fault| fault.of(path))?;
            let read = |header| whole(Source::Text(Text::whole(text.clone())), header);
            match read(None)? {
                sheet if is_one_label_short(sheet.rows(), rows) && sheet.is_all_text() => {
                    let mut sheet = read(Some(false))?;
                    sheet.warn(FIRST_LINE_IS_A_LABEL);
                    sheet
                }
                sheet => sheet,
            }
        }
        source => whole(source, None)?,
    };
    if sheet.rows() == rows { Ok(sheet) } else { Err(file.mismatch(sheet.rows(), rows)) }
}

/// This happens when the first label occurs only once, and so is mistaken for a header.
fn is_one_label_short(labels: usize, rows: usize) -> bool {
    labels + 1 == rows
}

/// A file of labels that can be read in batches, any number of times. So it cannot be a pipe.
#[derive(Debug)]
pub struct LabelFile {
    path: PathBuf,
    options: Options,
    header: Option<bool>,
}

impl LabelFile {
    /// Opens what [`read_labels`] would read, and checks that it has a label for each of `rows`.
    pub fn open(path: &Path, rows: usize, options: &Options) -> Result<Self> {
        let mut file = Self::new(path, options);
        let (mut labels, is_all_text) = file.count()?;
        if is_one_label_short(labels, rows) && is_all_text {
            file.header = Some(false);
            labels = file.count()?.0;
        }
        if labels == rows { Ok(file) } else { Err(file.mismatch(labels, rows)) }
    }

    /// Starts again from the first label.
    pub fn reader(&self) -> Result<LabelReader<'_>> {
        let warning = self.header.map(|_| FIRST_LINE_IS_A_LABEL);
        Ok(LabelReader { warning, ..self.reader_of(self.source()?, self.header)? })
    }

    fn new(path: &Path, options: &Options) -> Self {
        let options =
            Options { encoding: options.encoding, decimal: options.decimal, ..Options::default() };
        Self { path: path.to_owned(), options, header: None }
    }

    fn source(&self) -> Result<Source> {
        let opened = Source::open(&self.path, self.options.encoding);
        opened.map(|(source, _)| source).map_err(|fault| fault.of(&self.path))
    }

    fn reader_of(&self, source: Source, header: Option<bool>) -> Result<LabelReader<'_>> {
        let options = Options { header, ..self.options.clone() };
        let format = match source {
            Source::Array(tensor) => Ok(Format::Array(tensor)),
            Source::Parquet(file) => Parquet::open(file, &options).map(Format::Parquet),
            Source::Text(text) => Delimited::open(text, &options).map(Format::Delimited),
        };
        let format = format.map_err(|fault| fault.of(&self.path))?;
        Ok(LabelReader { path: &self.path, format, warning: None })
    }

    /// The number of labels, and whether they are all words in a text file.
    fn count(&self) -> Result<(usize, bool)> {
        let mut reader = self.reader()?;
        let (mut labels, mut is_all_text) = (0, matches!(reader.format, Format::Delimited(_)));
        while let Some(sheet) = reader.batch(1 << 14)? {
            labels += sheet.rows();
            is_all_text = is_all_text && sheet.is_all_text();
        }
        Ok((labels, is_all_text))
    }

    fn mismatch(&self, labels: usize, rows: usize) -> crate::Error {
        Fault::new(format!("it has {labels} labels for {rows} rows")).of(&self.path)
    }
}

/// One pass over a [`LabelFile`].
pub struct LabelReader<'a> {
    path: &'a Path,
    format: Format,
    warning: Option<&'static str>,
}

enum Format {
    Array(Tensor),
    Parquet(Parquet),
    Delimited(Delimited),
}

impl LabelReader<'_> {
    /// The labels of the next `rows` rows, or of all that are left if those are fewer.
    pub fn batch(&mut self, rows: usize) -> Result<Option<Sheet>> {
        let sheet = match &mut self.format {
            Format::Array(tensor) => tensor.sheet(self.path, rows),
            Format::Parquet(table) => table.sheet(self.path, rows),
            Format::Delimited(table) => table.batch(self.path, rows, usize::MAX),
        };
        let mut sheet = sheet.map_err(|fault| fault.of(self.path))?;
        if let (Some(sheet), Some(warning)) = (&mut sheet, self.warning.take()) {
            sheet.warn(warning);
        }
        Ok(sheet)
    }
}
