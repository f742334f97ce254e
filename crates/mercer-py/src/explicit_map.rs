//! A kernel's feature map, written out.

use pyo3::prelude::*;

use crate::arrays::{Rows, from_matrix};
use crate::error::exception;
use crate::resources::Resources;

#[pyclass(frozen, module = "mercer._native")]
pub struct ExplicitMap(mercer::ExplicitMap);

#[pymethods]
impl ExplicitMap {
    #[staticmethod]
    fn polynomial(features: usize, gamma: f64, coef0: f64, degree: u32) -> PyResult<Self> {
        mercer::ExplicitMap::polynomial(features, gamma, coef0, degree).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn gaussian(features: usize, gamma: f64, order: u32) -> PyResult<Self> {
        mercer::ExplicitMap::gaussian(features, gamma, order).map(Self).map_err(exception)
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn names(&self, columns: Vec<String>) -> PyResult<Vec<String>> {
        self.0.names(&columns).map_err(exception)
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
    ) -> PyResult<Bound<'py, PyAny>> {
        let rows = rows.matrix()?;
        from_matrix(py, resources.run(py, |context| self.0.apply(&rows, context))?)
    }
}
