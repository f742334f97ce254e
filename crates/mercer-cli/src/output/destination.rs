//! Writes to standard output, or replaces a file atomically.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use mercer::internal::Draft;

use crate::failure::{About, Failure, Result};

/// Checks, before any work is done, that `path` can be written and is not one of the `inputs`.
pub fn check_writable<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    if path.is_dir() {
        return Err(Failure::about(path, "it is a folder"));
    }
    if is_stream(path) {
        return Ok(());
    }
    let real = fs::canonicalize(path).ok();
    // An input may be a folder, whose Parquet files are then inputs too.
    let is_part = path.extension().is_some_and(|extension| extension == "parquet");
    let is_output = |input: PathBuf| {
        real.as_ref().is_some_and(|real| *real == input || is_part && real.starts_with(input))
    };
    if inputs.into_iter().any(|input| fs::canonicalize(input).is_ok_and(is_output)) {
        return Err(Failure::Usage(format!("-o would overwrite the input {}", path.display())));
    }
    // The full error would name the temporary file, which the user never asked for.
    let cause = |error: io::Error| format!("it cannot be written: {}", error.kind());
    Draft::of(path).map(drop).map_err(cause).about(path)
}

/// Calls `write` on the file, or on standard output if there is no path. If `write` returns an I/O
/// error that wraps a [`Failure`], that failure is returned.
pub fn write_to(
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let fill = |sink: &mut dyn Write| {
        let mut buffered = BufWriter::new(sink);
        write(&mut buffered).and_then(|()| buffered.flush())
    };
    let outcome = match path {
        None => fill(&mut io::stdout().lock()),
        Some(path) if is_stream(path) => File::create(path).and_then(|mut file| fill(&mut file)),
        Some(path) => Draft::of(path).and_then(|draft| draft.replace(|file| fill(file))),
    };
    outcome.map_err(|error| error.downcast().unwrap_or_else(|error| write_failure(path, error)))
}

/// The failure for an error in writing the file, or standard output if there is no path.
pub fn write_failure(path: Option<&Path>, error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::about(path.unwrap_or(Path::new("standard output")), error),
    }
}

/// Whether the path is a pipe or a device, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}
