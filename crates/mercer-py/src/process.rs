//! What only a Gaussian process computes. A callable kernel's values among the queries are the `prior`.

use mercer::internal::{self, MarginalLikelihood, ModelExt};
use mercer::{Array, Kernel};
use numpy::{IntoPyArray, Ix2, PyArray1, PyArray2, ToPyArray};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::arrays::{Packed, Rows, from_array};
use crate::dataset::Data;
use crate::error::exception;
use crate::model::Model;
use crate::params::Params;
use crate::plain::Serde;
use crate::resources::Resources;

type Outputs<'py> = Bound<'py, PyArray2<f64>>;
type Vector<'py> = Bound<'py, PyArray1<f64>>;

fn from_arrays(py: Python<'_>, arrays: Vec<Array>) -> PyResult<Vec<Outputs<'_>>> {
    arrays.into_iter().map(|array| from_array(py, array)).collect()
}

/// A column for each target, or a vector for a lone one.
fn by_target(py: Python<'_>, array: Array) -> PyResult<Bound<'_, PyAny>> {
    Ok(match array.columns() {
        1 => array.into_vec().into_pyarray(py).into_any(),
        _ => from_array(py, array)?.into_any(),
    })
}

/// The means, with the standard deviations, or with the half-widths of the intervals at a `level`.
#[pyfunction]
pub fn process_spreads<'py>(
    py: Python<'py>,
    model: &Model,
    rows: Rows,
    resources: Resources,
    prior: Option<Packed<f64>>,
    level: Option<f64>,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let (rows, prior) = (rows.matrix()?, prior.as_ref().map(Packed::values).transpose()?);
    let (means, spreads) = resources.run(py, |context| {
        let spreads = match level {
            Some(level) => model.0.radii_given(&rows, prior, level, context)?,
            None => model.0.deviations_given(&rows, prior, 0.0, context)?,
        };
        Ok((model.0.scores(&rows, context)?, spreads))
    })?;
    Ok((by_target(py, means)?, by_target(py, spreads)?))
}

#[pyfunction]
pub fn process_covariances<'py>(
    py: Python<'py>,
    model: &Model,
    rows: Rows,
    resources: Resources,
    prior: Option<Packed<f64, Ix2>>,
) -> PyResult<Vec<Outputs<'py>>> {
    let (rows, prior) = (rows.matrix()?, prior.as_ref().map(Packed::to_array).transpose()?);
    from_arrays(
        py,
        resources.run(py, |context| model.0.covariances_given(&rows, prior.as_ref(), context))?,
    )
}

#[pyfunction]
pub fn process_gradients<'py>(
    py: Python<'py>,
    model: &Model,
    rows: Rows,
    resources: Resources,
    of_deviations: bool,
) -> PyResult<Vec<Outputs<'py>>> {
    let method =
        if of_deviations { mercer::Model::deviation_gradients } else { mercer::Model::gradients };
    let rows = rows.matrix()?;
    from_arrays(py, resources.run(py, |context| method(&model.0, &rows, context))?)
}

#[pyfunction]
pub fn process_with_rows(
    py: Python,
    model: &Model,
    data: Data,
    resources: Resources,
    noise: Vec<f64>,
) -> PyResult<Model> {
    let dataset = data.dataset()?;
    resources.run(py, |context| model.0.with_rows(&dataset, &noise, context)).map(Model)
}

/// The targets as given, and each one's offset and scale.
#[pyfunction]
pub fn process_targets<'py>(
    py: Python<'py>,
    model: &Model,
) -> PyResult<(Outputs<'py>, Vector<'py>, Vector<'py>)> {
    let data = model.0.process().map_err(exception)?.data();
    Ok((
        from_array(py, data.targets.clone())?,
        data.offsets.to_pyarray(py),
        data.scales.to_pyarray(py),
    ))
}

#[pyfunction]
pub fn process_cholesky<'py>(
    py: Python<'py>,
    model: &Model,
    resources: Resources,
) -> PyResult<Option<Outputs<'py>>> {
    let factor = resources.run(py, |context| model.0.process()?.cholesky_factor(context))?;
    factor.map(|factor| from_array(py, factor)).transpose()
}

#[pyclass(frozen, module = "mercer._native")]
pub struct Likelihood(MarginalLikelihood);

#[pymethods]
impl Likelihood {
    #[new]
    fn new(py: Python, data: Data, resources: Resources, params: &Params) -> PyResult<Self> {
        let internal::Params::Process(params) = &params.0 else {
            return Err(PyTypeError::new_err("only a Gaussian process has a marginal likelihood"));
        };
        let dataset = data.dataset()?;
        resources.run(py, |context| MarginalLikelihood::new(params, &dataset, context)).map(Self)
    }

    #[staticmethod]
    fn of_model(
        py: Python,
        model: &Model,
        resources: Resources,
        kernel: Serde<Kernel>,
        matrix: Option<Rows>,
    ) -> PyResult<Self> {
        let matrix = matrix.as_ref().map(Rows::matrix).transpose()?;
        resources
            .run(py, |context| {
                MarginalLikelihood::of_model(&model.0, &kernel.0, matrix.as_ref(), context)
            })
            .map(Self)
    }

    #[staticmethod]
    fn coordinates(kernel: Serde<Kernel>) -> Vec<f64> {
        MarginalLikelihood::coordinates(&kernel.0)
    }

    fn at(
        &self,
        py: Python,
        coordinates: Vec<f64>,
        has_gradient: bool,
        resources: Resources,
    ) -> PyResult<Option<(f64, Vec<f64>)>> {
        resources.run(py, |context| self.0.at(&coordinates, has_gradient, context))
    }

    fn adjoint<'py>(
        &self,
        py: Python<'py>,
        resources: Resources,
    ) -> PyResult<Option<(f64, Outputs<'py>)>> {
        let found = resources.run(py, |context| self.0.adjoint(context))?;
        found.map(|(value, adjoint)| Ok((value, from_array(py, adjoint)?))).transpose()
    }
}
