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

pub use batches::Batch;
pub use numbering::Numbering;
pub use origin::Origin;
pub use queries::Queries;
pub use streamed::Streamed;
pub use training::{Request, Rows, Training};

use std::path::Path;

use mercer::Header;
use mercer_io::{Data, Options, Sheet};

use crate::failure::{About, Result};

type Warn<'a> = &'a mut dyn FnMut(String);

/// Passes on what the reader assumed.
fn relay_assumptions(data: &Data, warn: Warn<'_>) {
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
fn relay(mut warnings: Vec<String>, warn: Warn<'_>) {
    const SHOWN: usize = 20;
    if warnings.len() > SHOWN + 1 {
        let rest = warnings.len() - SHOWN;
        warnings.truncate(SHOWN);
        warnings.push(format!("there are {rest} more warnings about columns"));
    }
    warnings.into_iter().for_each(warn);
}

fn positions(header: &Header, names: &[String], path: &Path) -> Result<Vec<usize>> {
    names.iter().map(|name| header.position(name).about(path)).collect()
}
