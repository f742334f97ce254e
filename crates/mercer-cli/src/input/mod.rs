//! Turns files into a training set, or into queries for a model. Imports `flags` and `failure`.
//!
//! Warnings are handed to a callback, so that they reach the user even if an error follows.

mod batches;
mod imported;
mod numbering;
mod origin;
mod passes;
mod queries;
mod roles;
mod streamed;
mod target;
mod training;
mod true_targets;

pub use batches::Batches;
pub use numbering::Numbering;
pub use origin::Origin;
pub use queries::Queries;
pub use streamed::Streamed;
pub use target::{joined, stacked};
pub use training::{Request, Rows, Training};
pub use true_targets::TrueTargets;

use std::path::Path;

use bytesize::ByteSize;
use mercer::Header;
use mercer::internal::TableError;
use mercer_io::{Data, Options, Reader, Sheet};

use crate::failure::{About, Failure, Result};

type Warn<'a> = &'a mut dyn FnMut(String);

/// All the rows, unless they take more than `limit`. Most files show that before they are read.
fn read_whole(reader: &mut Reader, path: &Path, limit: u64, remedy: &str) -> Result<Data> {
    let size = |bytes| ByteSize(bytes).display().si();
    let need = match reader.bytes() {
        Some(bytes) if bytes > limit as f64 => {
            format!("about {}, but the memory limit is {}", size(bytes as u64), size(limit))
        }
        _ => match (reader.batch(usize::MAX, limit as usize)?, reader.batch(1, 0)?) {
            (Some(data), None) => return Ok(data),
            _ => format!("more than the memory limit of {}", size(limit)),
        },
    };
    Err(Failure::about(path, format!("its rows need {need}; raise --memory-limit, or {remedy}")))
}

/// Passes on what the reader assumed.
fn warn_of_assumptions(data: &Data, warn: Warn<'_>) {
    if let Data::Sheet(sheet) = data {
        sheet.warnings().iter().cloned().for_each(warn);
    }
}

/// A file of labels, and its columns, all of which are targets.
fn read_labels(
    path: &Path,
    rows: usize,
    options: &Options,
    warn: Warn<'_>,
) -> Result<(Sheet, Vec<usize>)> {
    let sheet = mercer_io::read_labels(path, rows, options)?;
    sheet.warnings().iter().cloned().for_each(warn);
    let columns = (0..sheet.columns()).collect();
    Ok((sheet, columns))
}

/// Passes on the first few warnings, as a wide table can have one for each of its columns.
fn warn_of_columns(mut warnings: Vec<String>, warn: Warn<'_>) {
    const SHOWN: usize = 20;
    if warnings.len() > SHOWN + 1 {
        let rest = warnings.len() - SHOWN;
        warnings.truncate(SHOWN);
        warnings.push(format!("there are {rest} more warnings about columns"));
    }
    warnings.into_iter().for_each(warn);
}

/// An error in a table that was made from a sheet, with its place in the file. `source` gives the
/// sheet's column for each of the table's.
fn locate(
    error: TableError,
    sheet: &Sheet,
    source: impl Fn(usize) -> Option<usize>,
    path: &Path,
) -> Failure {
    if let TableError::Cell { column, cell, .. } = &error
        && let Some(column) = source(*column)
    {
        return sheet.error(cell.row, column, &cell.cause).into();
    }
    Failure::about(path, error)
}

fn positions(header: &Header, names: &[String], path: &Path) -> Result<Vec<usize>> {
    names.iter().map(|name| header.position(name).about(path)).collect()
}
