//! Random Fourier features. Python makes their draws, so that a seed gives scikit-learn's.

use mercer::Gamma;
use mercer::internal::FourierFeatures;
use numpy::Ix2;
use pyo3::prelude::*;

use crate::arrays::Packed;
use crate::dataset::Data;
use crate::model::Model;
use crate::plain::Serde;
use crate::resources::Resources;

#[pyfunction]
pub fn fit_fourier(
    py: Python,
    data: Data,
    resources: Resources,
    gamma: Serde<Gamma>,
    normals: Packed<f64, Ix2>,
    phases: Packed<f64>,
) -> PyResult<Model> {
    let map = FourierFeatures::new(gamma.0, normals.to_array()?, phases.values()?.to_vec());
    let dataset = data.dataset()?;
    resources.run(py, |context| map.fit(&dataset, context)).map(Model)
}
