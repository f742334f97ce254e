//! Lists the parts of a table that Spark, Dask, Hive or Arrow wrote as a folder.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use walkdir::{DirEntry, WalkDir};

use crate::error::{Fault, Result};

/// Hive's name for the partition of the rows whose key is null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Folders that hold a table's transaction log. Only the log tells which parts are still current.
const TRANSACTION_LOGS: [(&str, &str); 2] = [("_delta_log", "Delta Lake"), (".hoodie", "Hudi")];

/// One Parquet file in the folder.
pub struct Part {
    pub path: PathBuf,
    /// The `key=value` folders above it. A missing value is empty.
    pub partitions: Vec<(String, String)>,
}

/// The parts in a stable order, and the other files, which are skipped.
pub fn list_parts(folder: &Path) -> Result<(Vec<Part>, Vec<PathBuf>), Fault> {
    if let Some((_, format)) = TRANSACTION_LOGS.iter().find(|(log, _)| folder.join(log).is_dir()) {
        return Err(Fault::new(format!(
            "it is a {format} table, whose files may include deleted rows; export it as Parquet"
        )));
    }
    let (mut parts, mut others) = (Vec::new(), Vec::new());
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_key(natural_order);
    for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)) {
        let entry = entry.map_err(Fault::new)?;
        let path = entry.path();
        if !entry.file_type().is_file() {
            continue;
        }
        if is_part(path).map_err(|error| Fault::from(error).in_file(path))? {
            let folders = path.ancestors().skip(1).take(entry.depth() - 1);
            let mut partitions = Vec::from_iter(folders.filter_map(partition));
            partitions.reverse();
            parts.push(Part { path: path.to_owned(), partitions });
        } else {
            others.push(path.to_owned());
        }
    }
    if parts.is_empty() {
        return Err(Fault::new(
            "it is a folder with no Parquet files; other formats must be given as one file",
        ));
    }
    Ok((parts, others))
}

/// Markers and checksums such as `_SUCCESS` and `.part-0.crc`, and unfinished work in `_temporary`.
fn is_hidden(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_partition = entry.file_type().is_dir() && name.contains('=');
    name.starts_with('.') || name.starts_with('_') && !is_partition || name.ends_with("$folder$")
}

/// Hive's parts have no extension, so their first bytes identify them. The extension counts too,
/// so that a damaged part is reported instead of skipped.
fn is_part(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut start)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit('.').next();
    Ok(start == b"PAR1"
        || !start.is_empty() && matches!(extension, Some("parquet" | "parq" | "pq")))
}

fn partition(folder: &Path) -> Option<(String, String)> {
    let name = folder.file_name()?.to_string_lossy();
    let (key, value) = name.split_once('=').filter(|(key, _)| !key.is_empty())?;
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(key), if value == NULL_PARTITION { String::new() } else { decode(value) }))
}

/// Sorts names by the values of their numbers, so that `part.2` comes before `part.10`, as the rows
/// did when Dask wrote them.
fn natural_order(entry: &DirEntry) -> (Vec<(usize, Vec<u8>)>, Vec<u8>) {
    let name = entry.file_name().as_encoded_bytes();
    let key = |run: &[u8]| match run[0].is_ascii_digit() {
        true => {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            (digits.len(), digits.to_vec())
        }
        false => (usize::MAX, run.to_vec()),
    };
    let runs = name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    (runs.map(key).collect(), name.to_vec())
}
