//! Fits a model of any family.

use pyo3::prelude::*;

use crate::dataset::Data;
use crate::model::Model;
use crate::params::Params;
use crate::parts::{are_parts, fit_parts};
use crate::resources::Resources;

/// Fits to a `Data`, or to the `Batches` or `Cluster` of `_parts.py`.
#[pyfunction]
pub fn fit(rows: &Bound<PyAny>, resources: Resources, params: &Params) -> PyResult<Model> {
    if are_parts(rows)? {
        return fit_parts(rows, resources, &params.estimator()?);
    }
    let data: Data = rows.extract()?;
    let dataset = data.dataset()?;
    resources.run(rows.py(), |context| params.0.fit(&dataset, context)).map(Model)
}
