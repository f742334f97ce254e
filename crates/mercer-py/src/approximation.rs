//! Maps whose inner products approximate a kernel. Python makes their random draws.

use mercer::internal::FourierFeatures;
use mercer::{Gamma, Kernel, Nystroem};
use numpy::Ix2;
use pyo3::prelude::*;

use crate::arrays::Packed;
use crate::dataset::Data;
use crate::json::Json;
use crate::model::Model;
use crate::resources::Resources;

#[pyfunction]
pub fn fit_nystroem(
    py: Python,
    centers: Data,
    resources: Resources,
    kernel: Json<Kernel>,
) -> PyResult<Model> {
    let (map, centers) = (Nystroem::new(kernel.0), centers.dataset()?);
    resources.run(py, |context| map.fit(&centers, context)).map(Model)
}

#[pyfunction]
pub fn fit_fourier(
    py: Python,
    data: Data,
    resources: Resources,
    gamma: Json<Gamma>,
    normals: Packed<f64, Ix2>,
    phases: Packed<f64>,
) -> PyResult<Model> {
    let map = FourierFeatures::new(gamma.0, normals.to_array()?, phases.values()?.to_vec());
    let dataset = data.dataset()?;
    resources.run(py, |context| map.fit(&dataset, context)).map(Model)
}
