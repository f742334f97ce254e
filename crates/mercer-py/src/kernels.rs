//! What a kernel computes with no model.

use mercer::{Kernel, MercerCheck};
use numpy::{Ix2, PyArray2};
use pyo3::prelude::*;

use crate::arrays::{Packed, Rows, from_array, from_matrix};
use crate::plain::Serde;
use crate::resources::Resources;

#[pyfunction]
pub fn kernel_matrix<'py>(
    py: Python<'py>,
    kernel: Serde<Kernel>,
    x: Rows,
    z: Rows,
    resources: Resources,
) -> PyResult<Bound<'py, PyAny>> {
    let (x, z) = (x.matrix()?, z.matrix()?);
    from_matrix(py, resources.run(py, |context| kernel.0.matrix(&x, &z, context))?)
}

#[pyfunction]
pub fn kernel_product<'py>(
    py: Python<'py>,
    kernel: Serde<Kernel>,
    x: Rows,
    z: Rows,
    v: Packed<f64, Ix2>,
    rtol: Option<f64>,
    resources: Resources,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (x, z, v) = (x.matrix()?, z.matrix()?, v.to_array()?);
    let product = resources.run(py, |context| match rtol {
        Some(rtol) => kernel.0.apply_within(&x, &z, &v, rtol, context),
        None => kernel.0.apply(&x, &z, &v, context),
    });
    from_array(py, product?)
}

#[pyfunction]
pub fn check_kernel(
    py: Python,
    kernel: Serde<Kernel>,
    rows: Rows,
    resources: Resources,
) -> PyResult<Serde<MercerCheck>> {
    let rows = rows.matrix()?;
    resources.run(py, |context| MercerCheck::of_kernel(&kernel.0, &rows, context)).map(Serde)
}
