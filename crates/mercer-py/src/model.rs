//! A fitted model of any kind.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mercer::internal::{ColumnKind, FittedParams, ModelExt, PreparationExt, TargetForm};
use mercer::{
    Array, Classes, Context, Expansion, ExplainOptions, Explanation, FitReport, Kernel, Matrix,
    Neighborhoods, Preparation, ShapleyOptions, Target, Tuning,
};
use numpy::{IntoPyArray, PyArray1, PyArray2, ToPyArray};
use pyo3::exceptions::{PyAttributeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use crate::arrays::{Rows, from_array, from_matrix, from_numbers};
use crate::error::exception;
use crate::kind::ModelKind;
use crate::plain::Serde;
use crate::resources::Resources;
use crate::table::Frame;

/// The key of the Python package's note among a model's metadata.
const NOTE: &str = "mercer.python";

type Outputs<'py> = Bound<'py, PyArray2<f64>>;
type Numbers<'py> = Bound<'py, PyArray1<isize>>;
/// Distances, row numbers and each query's offset among them: the parts of a CSR matrix.
type Found<'py> = (Bound<'py, PyArray1<f64>>, Numbers<'py>, Numbers<'py>);

#[pyclass(frozen, module = "mercer._native")]
pub struct Model(pub mercer::Model);

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(py: Python, bytes: &[u8]) -> PyResult<Self> {
        py.detach(|| mercer::Model::from_bytes(bytes)).map(Self).map_err(exception)
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        let bytes = py.detach(|| self.0.to_bytes()).map_err(exception)?;
        Ok((py.get_type::<Self>(), (PyBytes::new(py, &bytes),)))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| mercer::Model::load(path)).map(Self).map_err(exception)
    }

    fn save(&self, py: Python, path: PathBuf, notes: BTreeMap<String, String>) -> PyResult<()> {
        let mut metadata = self.0.metadata().clone();
        metadata.extend(notes);
        py.detach(|| self.0.save_with(path, &metadata)).map_err(exception)
    }

    fn scores<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
    ) -> PyResult<Outputs<'py>> {
        self.evaluate(py, mercer::Model::scores, &rows, resources)
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
    ) -> PyResult<Bound<'py, PyAny>> {
        let rows = rows.matrix()?;
        from_matrix(py, resources.run(py, |context| self.0.transform(&rows, context))?)
    }

    fn class_scores<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
    ) -> PyResult<Outputs<'py>> {
        self.evaluate(py, mercer::Model::class_scores, &rows, resources)
    }

    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
    ) -> PyResult<Outputs<'py>> {
        self.evaluate(py, mercer::Model::probabilities, &rows, resources)
    }

    fn log_probabilities<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
    ) -> PyResult<Outputs<'py>> {
        self.evaluate(py, mercer::Model::log_probabilities, &rows, resources)
    }

    fn deviations<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
    ) -> PyResult<Outputs<'py>> {
        self.evaluate(py, mercer::Model::deviations, &rows, resources)
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        seed: u64,
        resources: Resources,
    ) -> PyResult<Outputs<'py>> {
        from_array(py, resources.run(py, |context| self.0.sample(count, seed, context))?)
    }

    /// The half-width of each row's interval.
    fn radii<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
        level: f64,
    ) -> PyResult<Outputs<'py>> {
        let rows = rows.matrix()?;
        from_array(
            py,
            resources.run(py, |context| self.0.radii_given(&rows, None, level, context))?,
        )
    }

    fn interval_radii(&self, level: f64) -> PyResult<Vec<f64>> {
        self.0.interval_radii(level).map_err(exception)
    }

    /// Each row's position among the classes.
    fn classify<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
    ) -> PyResult<Numbers<'py>> {
        let rows = rows.matrix()?;
        let target = resources.run(py, |context| self.0.predict(&rows, context))?;
        let labels = target.labels().ok_or_else(|| PyValueError::new_err("not a classifier"))?;
        Ok(from_numbers(py, labels.indices().to_vec()))
    }

    fn nearest<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
        count: usize,
    ) -> PyResult<Found<'py>> {
        let rows = rows.matrix()?;
        Ok(found(py, resources.run(py, |context| self.0.nearest(&rows, count, context))?))
    }

    fn within<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
        radius: f64,
    ) -> PyResult<Found<'py>> {
        let rows = rows.matrix()?;
        Ok(found(py, resources.run(py, |context| self.0.within(&rows, radius, context))?))
    }

    fn explain(
        &self,
        py: Python,
        rows: Rows,
        resources: Resources,
        top: Option<usize>,
        score: Option<usize>,
        nearest: bool,
    ) -> PyResult<Serde<Vec<Explanation>>> {
        let options = ExplainOptions::top(top.unwrap_or(usize::MAX)).nearest(nearest);
        let (options, rows) = (score.map_or(options, |at| options.score(at)), rows.matrix()?);
        resources.run(py, |context| self.0.explain(&rows, options, context)).map(Serde)
    }

    /// The rows' contributions, one below the other, and the baseline.
    fn explain_features<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        resources: Resources,
        background: Option<Rows>,
        evaluations: usize,
        seed: u64,
    ) -> PyResult<(Outputs<'py>, Vec<f64>)> {
        let (rows, options) =
            (rows.matrix()?, ShapleyOptions::new().evaluations(evaluations).seed(seed));
        let background = background.as_ref().map(Rows::matrix).transpose()?;
        let options = background.into_iter().fold(options, ShapleyOptions::background);
        let all = resources.run(py, |context| self.0.explain_features(&rows, &options, context))?;
        let baseline = all.first().map(|why| why.baseline.clone()).unwrap_or_default();
        let values = Vec::from_iter(all.into_iter().flat_map(|why| why.contributions.into_vec()));
        let (count, outputs) = (values.len() / baseline.len().max(1), baseline.len());
        Ok((from_array(py, Array::new(values, count, outputs).map_err(exception)?)?, baseline))
    }

    fn to_onnx<'py>(
        &self,
        py: Python<'py>,
        resources: Resources,
        is_column: bool,
        is_boolean: bool,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let form = TargetForm { is_column, is_boolean };
        Ok(PyBytes::new(py, &resources.run(py, |context| self.0.to_onnx_as(form, context))?))
    }

    #[getter]
    fn threshold(&self) -> Option<f64> {
        self.0.threshold()
    }

    /// A table's rows as the model takes them, and warnings for the user.
    fn encode<'py>(
        &self,
        py: Python<'py>,
        frame: Frame,
        resources: Resources,
    ) -> PyResult<(Bound<'py, PyAny>, Vec<String>)> {
        let (table, limit) = (frame.table()?, resources.memory_bytes());
        let (rows, warnings) =
            py.detach(|| self.0.encode_table(&table, limit)).map_err(exception)?;
        Ok((from_matrix(py, rows)?, warnings))
    }

    /// How messages refer to the first column of dates, if the model uses one.
    #[getter]
    fn date_column(&self) -> Option<String> {
        self.0.preparation()?.date_column()
    }

    /// The name of the model's kind, for people.
    #[getter]
    fn kind(&self) -> &str {
        self.0.kind()
    }

    #[getter]
    fn model_kind(&self) -> ModelKind {
        self.0.model_kind().into()
    }

    #[getter]
    fn note(&self) -> Option<&String> {
        self.0.metadata().get(NOTE)
    }

    #[getter]
    fn params(&self) -> Serde<FittedParams> {
        Serde(self.0.params())
    }

    #[getter]
    fn kernel(&self) -> Option<Serde<&Kernel>> {
        self.0.kernel().map(Serde)
    }

    #[getter]
    fn classes(&self) -> Option<Serde<&Classes>> {
        self.0.classes().map(Serde)
    }

    #[getter]
    fn report(&self) -> Serde<&FitReport> {
        Serde(self.0.report())
    }

    #[getter]
    fn tuning(&self) -> Option<Serde<&Tuning>> {
        self.0.tuning().map(Serde)
    }

    /// Whether the automatic model chose it.
    #[getter]
    fn is_automatic(&self) -> bool {
        self.0.is_automatic()
    }

    #[getter]
    fn image_shape(&self) -> Option<(usize, usize, usize)> {
        self.0.image_shape().map(|shape| (shape.height, shape.width, shape.channels))
    }

    /// Each convolutional layer's whitening, if it has one, and its centers.
    #[getter]
    fn convolution<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Vec<(Option<Outputs<'py>>, Outputs<'py>)>> {
        let copy = |array: &mercer::Array| from_array(py, array.clone());
        let layer = |(whitening, centers): (Option<_>, _)| {
            Ok((whitening.map(copy).transpose()?, copy(centers)?))
        };
        self.0.learned_layers().into_iter().map(layer).collect()
    }

    #[getter]
    fn length_scales(&self) -> Option<Vec<f64>> {
        self.0.preparation()?.length_scales()
    }

    #[getter]
    fn feature_importances(&self) -> Option<Vec<f64>> {
        Some(self.0.feature_importances()?.into_iter().map(|(_, share)| share).collect())
    }

    #[getter]
    fn features(&self) -> usize {
        self.0.features()
    }

    #[getter]
    fn training_rows(&self) -> usize {
        self.0.training_rows()
    }

    /// Whether the model encodes or scales its input.
    #[getter]
    fn is_prepared(&self) -> bool {
        self.0.preparation().is_some()
    }

    /// The width of the training table, or 0 if training began from a matrix.
    #[getter]
    fn table_columns(&self) -> usize {
        self.0.preparation().map_or(0, |preparation| preparation.kinds().len())
    }

    /// Whether it has categories that are matched by the rules of model format 1.
    #[getter]
    fn has_verbatim_categories(&self) -> bool {
        self.0.preparation().is_some_and(|own| own.kinds().contains(&ColumnKind::VerbatimTexts))
    }

    #[getter]
    fn table_names(&self) -> Option<&[String]> {
        self.0.preparation().and_then(Preparation::names)
    }

    /// A copy of the training rows that the model keeps.
    #[getter]
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        from_matrix(py, self.kept_rows()?.clone())
    }

    #[getter]
    fn weights<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        self.0.stored_weights().map(|weights| weights.to_pyarray(py))
    }

    #[getter]
    fn is_sparse(&self) -> PyResult<bool> {
        Ok(self.kept_rows()?.pattern().is_some())
    }

    /// A neighbor model's targets: a matrix of numbers, or each row's position among the classes.
    #[getter]
    fn targets<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(match self.0.stored_targets() {
            Some(Target::Values(values)) => Some(from_array(py, values)?.into_any()),
            Some(Target::Labels(labels)) => {
                Some(from_numbers(py, labels.indices().to_vec()).into_any())
            }
            _ => None,
        })
    }

    #[getter]
    fn has_probabilities(&self) -> bool {
        self.0.has_probabilities()
    }

    #[getter]
    fn class_sizes(&self) -> PyResult<&[usize]> {
        Ok(self.expansion()?.class_sizes())
    }

    #[getter]
    fn steps(&self) -> PyResult<&[usize]> {
        self.0.steps().ok_or_else(|| self.lacks("SMO steps"))
    }

    #[getter]
    fn support<'py>(&self, py: Python<'py>) -> PyResult<Numbers<'py>> {
        Ok(from_numbers(py, self.expansion()?.support().to_vec()))
    }

    #[getter]
    fn coefficients<'py>(&self, py: Python<'py>) -> PyResult<Outputs<'py>> {
        from_array(py, self.expansion()?.coefficients().clone())
    }

    #[getter]
    fn intercepts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(self.expansion()?.intercepts().to_pyarray(py))
    }

    #[getter]
    fn eigenvalues<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(self.0.eigenvalues().ok_or_else(|| self.lacks("eigenvalues"))?.to_pyarray(py))
    }

    #[getter]
    fn linear_weights<'py>(&self, py: Python<'py>) -> PyResult<Outputs<'py>> {
        let weights = self.expansion()?.linear_weights();
        from_array(py, weights.ok_or_else(|| self.lacks("coef_, as its kernel is not linear"))?)
    }
}

impl Model {
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        method: fn(&mercer::Model, &Matrix, &Context) -> mercer::Result<Array>,
        rows: &Rows,
        resources: Resources,
    ) -> PyResult<Outputs<'py>> {
        let rows = rows.matrix()?;
        from_array(py, resources.run(py, |context| method(&self.0, &rows, context))?)
    }

    fn kept_rows(&self) -> PyResult<&Matrix<'static>> {
        self.0.stored_rows().map_or_else(|| self.expansion().map(Expansion::rows), Ok)
    }

    fn expansion(&self) -> PyResult<&Expansion> {
        self.0.expansion().ok_or_else(|| self.lacks("coefficients"))
    }

    fn lacks(&self, what: &str) -> PyErr {
        PyAttributeError::new_err(format!("this {} model has no {what}", self.0.kind()))
    }
}

fn found(py: Python<'_>, found: Neighborhoods) -> Found<'_> {
    let Neighborhoods { distances, rows, offsets, .. } = found;
    (distances.into_pyarray(py), from_numbers(py, rows), from_numbers(py, offsets))
}
