//! The parameters of any model family, as the core declares and validates them.

use std::collections::BTreeMap;

use mercer::Estimator;
use mercer::internal::{self, InvalidParameter};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::plain::Serde;

#[pyclass(frozen, module = "mercer._native")]
pub struct Params(pub internal::Params);

#[pymethods]
impl Params {
    /// Validates the values. A message calls each field by its entry in `names`.
    #[new]
    fn new(values: Serde<internal::Params>, names: BTreeMap<String, String>) -> PyResult<Self> {
        values.0.validate().map_err(|InvalidParameter { field, subject, problem }| {
            let name = names.get(field).map_or(subject, String::as_str);
            PyValueError::new_err(format!("{name} {problem}"))
        })?;
        Ok(Self(values.0))
    }
}

impl Params {
    pub fn estimator(&self) -> PyResult<Estimator> {
        self.0
            .estimator()
            .ok_or_else(|| PyTypeError::new_err("this model cannot be tuned or fitted in parts"))
    }
}
