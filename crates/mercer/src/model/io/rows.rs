//! The rows that a model stores, in the most compact form that restores them bit for bit.

use crate::data::{CodedMatrix, Matrix, Preparation};
use crate::error::{Error, Result};
use crate::tensors::{Reader, Writer};

const ROWS: &str = "rows";
const UNMAPPED: &str = "unmapped_rows";

/// `unmapped` holds the same rows as they were before a learned metric mixed their columns.
pub fn write<'a>(rows: &'a Matrix, unmapped: Option<&CodedMatrix>, writer: &mut Writer<'a>) {
    if let Some(unmapped) = unmapped {
        writer.coded(UNMAPPED, unmapped);
    } else {
        write_compactly(ROWS, rows, writer);
    }
}

pub fn write_compactly<'a>(name: &str, rows: &'a Matrix, writer: &mut Writer<'a>) {
    match CodedMatrix::encode(rows) {
        Some(coded) => writer.coded(name, &coded),
        None => writer.matrix(name, rows),
    }
}

pub fn read_compact(name: &str, reader: &Reader, features: usize) -> Result<Matrix<'static>> {
    reader
        .coded(name, features)?
        .map_or_else(|| reader.matrix(name, features), |coded| coded.decode())
}

/// The rows, and their unmapped form if that is what the file holds.
pub fn read(
    reader: &Reader,
    features: usize,
    preparation: Option<&Preparation>,
) -> Result<(Matrix<'static>, Option<CodedMatrix>)> {
    if let Some(unmapped) = reader.coded(UNMAPPED, features)? {
        let (map, _) = preparation
            .and_then(|preparation| preparation.linear_map.as_ref())
            .ok_or_else(|| Error::Invalid("it has unmapped rows, but no metric".into()))?;
        return Ok((map.apply(unmapped.decode()?)?, Some(unmapped)));
    }
    Ok((read_compact(ROWS, reader, features)?, None))
}
