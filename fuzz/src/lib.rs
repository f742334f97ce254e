//! What the fuzz targets share.

#[path = "../../crates/mercer/tests/core/model_parts.rs"]
pub mod model_parts;

use std::path::Path;

use mercer_io::{Data, Options, Reader};
use tempfile::NamedTempFile;

/// A row's stored entries, with their columns.
pub type Row = Vec<(usize, f64)>;

pub fn file(suffix: &str, bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(suffix).unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

/// The rows of a file that is read so many at a time, or nothing if it is refused by name.
pub fn rows(path: &Path, options: &Options, at_a_time: usize) -> Option<Vec<Row>> {
    let mut all = Vec::new();
    let outcome = Reader::open(path, options).and_then(|mut reader| {
        while let Some(data) = reader.batch(at_a_time, usize::MAX)? {
            let (Data::Sparse { rows, .. } | Data::Dense { rows, .. }) = data else { continue };
            match rows.pattern() {
                Some((offsets, indices)) => {
                    let values = rows.values::<f64>().unwrap();
                    let entry = |at: usize| (indices[at] as usize, values[at]);
                    all.extend(
                        offsets.windows(2).map(|ends| (ends[0]..ends[1]).map(entry).collect()),
                    );
                }
                None => {
                    let row = |row: &[f64]| row.iter().copied().enumerate().collect();
                    all.extend(rows.to_vec::<f64>().chunks(rows.columns()).map(row));
                }
            }
        }
        Ok(())
    });
    let name = path.to_str().unwrap();
    outcome.map(|()| all).map_err(|error| assert!(error.to_string().starts_with(name))).ok()
}
