//! Values that cross between the languages as Python's dicts, lists, numbers and strings.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A value in the form that serde gives it, which for a kernel is the model file's.
pub struct Serde<T>(pub T);

impl<T: DeserializeOwned> FromPyObject<'_, '_> for Serde<T> {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        let value = pythonize::depythonize(&value);
        value.map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }
}

impl<'py, T: Serialize> IntoPyObject<'py> for Serde<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Ok(pythonize::pythonize(py, &self.0)?)
    }
}
