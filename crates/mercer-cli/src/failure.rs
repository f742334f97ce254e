//! Why a command stopped.

use std::fmt::Display;
use std::path::Path;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The flags contradict each other or the kind of file.
    #[error("{0}")]
    Usage(String),
    /// The program that was reading the output closed it, as `head` does.
    #[error("the output was closed")]
    ClosedPipe,
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn about(path: &Path, cause: impl Display) -> Self {
        Self::Other(format!("{}: {cause}", path.display()))
    }
}

impl From<mercer::Error> for Failure {
    fn from(error: mercer::Error) -> Self {
        Self::Other(error.to_string())
    }
}

impl From<mercer_io::Error> for Failure {
    fn from(error: mercer_io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

/// Puts a file's name in front of an error's message.
pub trait About<T> {
    fn about(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> About<T> for Result<T, E> {
    fn about(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Failure::about(path, cause))
    }
}

/// Returns a usage error for the first of `flags` that was given, because none applies to `subject`.
pub fn refuse(flags: &[(&str, bool)], subject: impl Display) -> Result<()> {
    match flags.iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => Err(Failure::Usage(format!("{flag} does not apply to {subject}"))),
        None => Ok(()),
    }
}
