//! Errors that name a file, a line and a cause.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// A result whose error names a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file was refused: its name, the line where there is one, and the cause.
#[derive(Debug, thiserror::Error)]
#[error(
    "{}{}: {}",
    path.display(),
    fault.line.map(|line| format!(", line {line}")).unwrap_or_default(),
    fault.cause
)]
pub struct Error {
    path: PathBuf,
    fault: Fault,
}

/// An [`Error`] without its path, which [`Fault::of`] adds.
#[derive(Debug)]
pub(crate) struct Fault {
    /// The file at fault, if it is one part of the folder that was opened.
    part: Option<PathBuf>,
    line: Option<usize>,
    cause: String,
}

impl Fault {
    pub fn new(cause: impl Display) -> Self {
        Self::at(None, cause)
    }

    pub fn at(line: impl Into<Option<usize>>, cause: impl Display) -> Self {
        Self { part: None, line: line.into(), cause: cause.to_string() }
    }

    pub fn in_file(self, part: &Path) -> Self {
        Self { part: Some(part.to_owned()), ..self }
    }

    pub fn of(mut self, path: &Path) -> Error {
        Error { path: self.part.take().unwrap_or_else(|| path.to_owned()), fault: self }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::new("the file is cut short"),
            _ => Self::new(error),
        }
    }
}

impl From<mercer::Error> for Fault {
    fn from(error: mercer::Error) -> Self {
        Self::new(error)
    }
}

/// The text in quotes, with control characters escaped, and cut to a length that suits a message.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
