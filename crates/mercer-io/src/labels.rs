//! Files of labels or targets, with a column for each target.

use std::path::{Path, PathBuf};

use crate::Options;
use crate::binary::Tensor;
use crate::error::{Fault, Result};
use crate::sheet::Sheet;
use crate::source::Source;
use crate::table::{TableFormat, TableReader};
use crate::text::Text;

/// Reads the labels of `rows` rows from IDX, NumPy, Parquet or text.
pub fn read_labels(path: &Path, rows: usize, options: &Options) -> Result<Sheet> {
    let mut file = LabelFile::new(path, options);
    let source = file.source()?;
    // Text is kept in memory, because a pipe cannot be read twice.
    let (text, source) = match source {
        Source::Text(text) => {
            let text = text.into_string().map_err(|fault| fault.of(path))?;
            (Some(text.clone()), Source::Text(Text::whole(text)))
        }
        source => (None, source),
    };
    let whole = |file: &LabelFile, source| {
        let mut reader = file.reader_of(source)?;
        let sheet = reader.batch(usize::MAX)?.ok_or_else(|| file.mismatch(0, rows))?;
        Ok((reader.is_delimited() && sheet.is_all_text(), sheet))
    };
    let (is_all_text, mut sheet) = whole(&file, source)?;
    if (text.is_some() || path.is_file() || path.is_dir())
        && file.reconsider(sheet.rows(), rows, is_all_text)
    {
        let source = text.map_or_else(|| file.source(), |text| Ok(Source::Text(Text::whole(text))));
        sheet = whole(&file, source?)?.1;
    }
    if sheet.rows() == rows { Ok(sheet) } else { Err(file.mismatch(sheet.rows(), rows)) }
}

/// A file of labels that can be read in batches, any number of times. So it cannot be a pipe.
#[derive(Debug)]
pub struct LabelFile {
    path: PathBuf,
    options: Options,
    warning: Option<&'static str>,
}

impl LabelFile {
    /// Opens what [`read_labels`] would read, and checks that it has a label for each of `rows`.
    pub fn open(path: &Path, rows: usize, options: &Options) -> Result<Self> {
        let mut file = Self::new(path, options);
        let (mut labels, is_all_text) = file.count()?;
        if file.reconsider(labels, rows, is_all_text) {
            labels = file.count()?.0;
        }
        if labels == rows { Ok(file) } else { Err(file.mismatch(labels, rows)) }
    }

    /// Starts again from the first label.
    pub fn reader(&self) -> Result<LabelReader<'_>> {
        self.reader_of(self.source()?)
    }

    fn new(path: &Path, options: &Options) -> Self {
        let Options { encoding, decimal, .. } = *options;
        let totals = Some(false);
        let options = Options { encoding, decimal, totals, is_labels: true, ..Options::default() };
        Self { path: path.to_owned(), options, warning: None }
    }

    /// If the count of labels is off by one for a likely reason, changes how the file is read and
    /// returns true.
    fn reconsider(&mut self, labels: usize, rows: usize, is_all_text: bool) -> bool {
        if labels + 1 == rows && is_all_text {
            // A first label that occurs only once is mistaken for a header.
            self.options.header = Some(false);
            self.warning = Some(
                "the first line is read as a label instead of a header, so that every row has a label",
            );
        } else if labels == rows + 1 {
            self.options.totals = None;
            self.warning = Some("the last row holds the totals of the labels, so it is skipped");
        }
        self.warning.is_some()
    }

    fn source(&self) -> Result<Source> {
        let opened = Source::open(&self.path, self.options.encoding);
        opened.map(|(source, _)| source).map_err(|fault| fault.of(&self.path))
    }

    fn reader_of(&self, source: Source) -> Result<LabelReader<'_>> {
        let Self { path, options, warning } = self;
        let table = match source {
            Source::Array(tensor) => {
                return Ok(LabelReader { path, format: Format::Array(tensor), warning: *warning });
            }
            Source::Parquet(source) => TableReader::of_parquet(source, options),
            Source::Text(text) => TableReader::of_text(path, text, options),
        };
        let format = Format::Table(Box::new(table.map_err(|fault| fault.of(path))?));
        Ok(LabelReader { path, format, warning: *warning })
    }

    /// The number of labels, and whether they are all words in delimited text.
    fn count(&self) -> Result<(usize, bool)> {
        let mut reader = self.reader()?;
        let (mut labels, mut is_all_text) = (0, reader.is_delimited());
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
    Table(Box<TableReader>),
}

impl LabelReader<'_> {
    /// The labels of the next `rows` rows, or of all that are left if those are fewer.
    pub fn batch(&mut self, rows: usize) -> Result<Option<Sheet>> {
        let sheet = match &mut self.format {
            Format::Array(tensor) => tensor.sheet(self.path, rows),
            Format::Table(table) => table.batch(self.path, rows, usize::MAX),
        };
        let mut sheet = sheet.map_err(|fault| fault.of(self.path))?;
        if let (Some(sheet), Some(warning)) = (&mut sheet, self.warning.take()) {
            sheet.warn(warning);
        }
        Ok(sheet)
    }

    fn is_delimited(&self) -> bool {
        matches!(&self.format, Format::Table(table) if matches!(table.format, TableFormat::Delimited(_)))
    }
}
