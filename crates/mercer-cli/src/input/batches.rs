//! Rows to predict, a batch at a time, so that a file may be of any length.

use std::path::Path;

use mercer::internal::{Encoder, ModelExt, PreparationExt};
use mercer::{Matrix, Model};
use mercer_io::{Options, Reader};

use super::{Queries, Warn, read_whole, warn_of_columns};
use crate::failure::{About, Result};

/// A larger batch is no faster.
const MAX_BYTES: u64 = 32 << 20;

/// A data file, opened for one model.
pub struct Batches<'a> {
    path: &'a Path,
    model: &'a Model,
    options: Options,
    reader: Reader,
    encoder: Option<Encoder<'a>>,
    memory_limit: u64,
    is_whole: bool,
    /// The batches so far. Warnings about the file are given for the first batch only.
    count: usize,
}

impl<'a> Batches<'a> {
    /// `names` are columns that the command will ask for. A batch takes a small share of
    /// `memory_limit`, in each of the few forms that it passes through.
    pub fn open(
        path: &'a Path,
        model: &'a Model,
        names: &[String],
        options: Options,
        memory_limit: u64,
    ) -> Result<Self> {
        let options = Queries::options(model, names, options)?;
        let (reader, encoder) = (
            Reader::open(path, &options)?,
            model.preparation().map(|own| Encoder::new(own).within(memory_limit)),
        );
        if let Some((own, found)) =
            model.image_shape().zip(reader.image_shape()).filter(|(own, found)| own != found)
        {
            return Err(format!("the model takes images of {own}, but these are {found}"))
                .about(path);
        }
        Ok(Self { path, model, options, reader, encoder, memory_limit, is_whole: false, count: 0 })
    }

    /// Gives all the rows as one batch, which may take all of the memory limit.
    pub fn whole(self) -> Self {
        Self { is_whole: true, ..self }
    }

    pub fn read(&mut self, warn: Warn<'_>) -> Result<Option<Queries<'a>>> {
        let Self { path, model, memory_limit, .. } = *self;
        self.count += 1;
        let data = if self.is_whole && self.count == 1 {
            Some(read_whole(&mut self.reader, path, memory_limit, "give fewer rows")?)
        } else {
            let bytes = MAX_BYTES.min(memory_limit / 16) as usize;
            self.reader.batch(bytes / row_bytes(model), bytes)?
        };
        let warn: Warn<'_> = if self.count == 1 { warn } else { &mut drop };
        Ok(data.map(|data| Queries::new(path, model, &self.options, data, warn)))
    }

    /// A batch's rows as the model takes them.
    pub fn encode(&mut self, queries: Queries, warn: Warn<'_>) -> Result<Matrix<'static>> {
        let warn: Warn<'_> = if self.count == 1 { warn } else { &mut drop };
        queries.encode(self.encoder.as_mut(), warn)
    }

    /// About what share of the file has been read, if that can be known.
    pub fn fraction(&self) -> Option<f64> {
        self.reader.fraction()
    }

    /// Warns of a row of totals, and of the missing and unexpected cells in all the encoded batches.
    pub fn finish(self, warn: Warn<'_>) {
        self.reader.last_row_warning().into_iter().for_each(&mut *warn);
        warn_of_columns(self.encoder.as_ref().map(Encoder::warnings).unwrap_or_default(), warn);
    }
}

/// What one row takes as features and predictions, which may be far more than it takes in the file.
fn row_bytes(model: &Model) -> usize {
    let stored = model.expansion().map(|expansion| expansion.rows()).or(model.stored_rows());
    // A small batch of a table is encoded densely, however the model stores its rows.
    let is_table = model.preparation().is_some_and(|own| !own.kinds().is_empty());
    let is_sparse = !is_table && stored.is_some_and(|rows| rows.pattern().is_some());
    let outputs = match (model.classes(), model.expansion()) {
        (Some(classes), _) => classes.count(),
        (None, expansion) => expansion.map_or(1, |expansion| expansion.intercepts().len()),
    };
    8 * (1 + outputs + if is_sparse { 0 } else { model.features() })
}
