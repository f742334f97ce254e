//! The one error type.

use std::path::PathBuf;

use bytesize::ByteSize;

/// A result whose error is Mercer's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a fit, a prediction or a file operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data or a parameter is not valid. The message names which, and why.
    #[error("{0}")]
    Invalid(String),

    /// The numbers left the range of float64, or a system has no usable solution.
    #[error("{0}")]
    Numerical(String),

    /// The work does not fit in the memory limit.
    #[error(
        "{task} needs {}, but the memory limit is {}",
        ByteSize(*needed).display().si(),
        ByteSize(*limit).display().si()
    )]
    #[non_exhaustive]
    Memory {
        /// What was refused.
        task: String,
        /// The smallest limit, in bytes, that would let it start.
        needed: u64,
        /// The limit in force, in bytes.
        limit: u64,
    },

    /// The system refused threads or memory.
    #[error("{0}")]
    System(String),

    /// A GPU is missing, full or at fault. The message names the cause, and any remedy.
    #[error("{0}")]
    Device(String),

    /// The [`Observer`](crate::Observer) asked to stop.
    #[error("cancelled")]
    Cancelled,

    /// The bytes are not a model that this version can open.
    #[error("{0}")]
    ModelFile(String),

    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

impl Error {
    pub(crate) fn overflow() -> Self {
        Self::Numerical(
            "the kernel's values overflow; scale the features, or lower gamma or the degree".into(),
        )
    }
}
