//! The exception that stands for each of the core's errors.

use mercer::Error;
use pyo3::PyErr;
use pyo3::exceptions::{
    PyKeyboardInterrupt, PyMemoryError, PyOSError, PyRuntimeError, PyValueError,
};

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Invalid(_) | Error::Numerical(_) | Error::ModelFile(_) => {
            PyValueError::new_err(message)
        }
        Error::Memory { .. } => PyMemoryError::new_err(message),
        Error::Cancelled => PyKeyboardInterrupt::new_err(message),
        Error::Io { path, source, .. } => match source.raw_os_error() {
            // Given an errno, Python picks the subclass. Windows has codes of its own.
            Some(errno) if cfg!(unix) => {
                PyOSError::new_err((errno, source.kind().to_string(), path.into_os_string()))
            }
            _ => std::io::Error::new(source.kind(), message).into(),
        },
        _ => PyRuntimeError::new_err(message),
    }
}
