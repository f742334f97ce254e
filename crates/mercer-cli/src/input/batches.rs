//! Rows to predict, a batch at a time, so that a file may be of any length.

use std::path::Path;

use mercer::internal::{Encoder, ModelExt};
use mercer::{Matrix, Model};
use mercer_io::{Options, Reader};

use super::{Queries, Warn, relay};
use crate::failure::Result;

/// A larger batch is no faster.
const MOST_BYTES: u64 = 32 << 20;

pub struct Batch {
    /// The rows as the model takes them.
    pub rows: Matrix<'static>,
    /// The columns that were asked for, each with its name and its cells as they are written.
    pub kept: Vec<(String, Vec<String>)>,
    /// About what share of the file has been read, if that can be known.
    pub fraction: Option<f64>,
}

impl Batch {
    /// Visits each batch of the file, and then gives the warnings for all of them. A batch takes a
    /// small share of `memory_limit`, in each of the few forms that it passes through.
    pub fn for_each(
        path: &Path,
        model: &Model,
        (keep, options): (&[String], Options),
        memory_limit: u64,
        warn: Warn<'_>,
        mut visit: impl FnMut(Self) -> Result<()>,
    ) -> Result<()> {
        let options = Queries::options(model, keep, options)?;
        let bytes = MOST_BYTES.min(memory_limit / 16) as usize;
        let (mut reader, rows) = (Reader::open(path, &options)?, bytes / row_bytes(model));
        let mut encoder = model.preparation().map(Encoder::new);
        // What is said of a batch is said of the whole file, so once is enough.
        let mut is_first = true;
        while let Some(data) = reader.batch(rows, bytes)? {
            let warn: Warn<'_> = if std::mem::take(&mut is_first) { warn } else { &mut drop };
            let mut queries = Queries::new(path, model, options.clone(), data, warn);
            let kept = queries.copy_columns(keep)?;
            let rows = queries.encode(encoder.as_mut(), warn)?;
            visit(Self { rows, kept, fraction: reader.fraction() })?;
        }
        relay(encoder.as_ref().map(Encoder::warnings).unwrap_or_default(), warn);
        Ok(())
    }
}

/// What one row takes as features and answers, which may be far more than it takes in the file.
fn row_bytes(model: &Model) -> usize {
    let stored = model.expansion().map(|expansion| expansion.rows()).or(model.stored_rows());
    let is_sparse = stored.is_some_and(|rows| rows.pattern().is_some());
    let answers = match (model.classes(), model.expansion()) {
        (Some(classes), _) => classes.count(),
        (None, expansion) => expansion.map_or(1, |expansion| expansion.intercepts().len()),
    };
    8 * (1 + answers + if is_sparse { 0 } else { model.features() })
}
