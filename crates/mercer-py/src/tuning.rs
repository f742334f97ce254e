//! Cross-validation, as the Python package asks for it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use mercer::internal::{AutoExt, Scorer, TunerExt};
use mercer::{Array, Auto, Dataset, Error, Folds, Parameter, Score, Threshold, Tuner};
use pyo3::prelude::*;

use crate::arrays::{Packed, from_array, from_numbers};
use crate::dataset::Data;
use crate::error::exception;
use crate::model::Model;
use crate::params::Params;
use crate::plain::Serde;
use crate::resources::Resources;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct GridSettings<'py> {
    /// The values to try. Without them α is searched for, and γ is if `search_gamma`.
    alphas: Option<Vec<f64>>,
    gammas: Option<Vec<f64>>,
    search_gamma: bool,
    per_target: bool,
    /// Without them, it is leave-one-out if that is asked for, and otherwise the core's choice.
    splits: Option<Splits<'py>>,
    leave_one_out: bool,
    groups: Option<Packed<'py, usize>>,
    score: Serde<Score>,
    /// A function of some rows' numbers, a target or `None`, and predictions, in the score's place.
    scorer: Option<Py<PyAny>>,
    seed: u64,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct AutoSettings<'py> {
    centers: Option<usize>,
    /// A number of folds, or the splits, unless the core is to choose them.
    folds: Option<usize>,
    splits: Option<Splits<'py>>,
    groups: Option<Packed<'py, usize>>,
    times: Option<Packed<'py, f64>>,
    /// In seconds.
    time_limit: Option<f64>,
    /// A height, a width and a number of channels.
    image_shape: Option<[usize; 3]>,
    threshold: Option<Serde<Threshold>>,
    score: Serde<Score>,
    scorer: Option<Py<PyAny>>,
    seed: u64,
}

type Splits<'py> = Vec<(Packed<'py, usize>, Packed<'py, usize>)>;

fn given_or(splits: Option<Splits>, otherwise: Folds) -> PyResult<Folds> {
    let Some(splits) = splits else { return Ok(otherwise) };
    let pairs = splits.iter().map(|(a, b)| Ok((a.values()?.to_vec(), b.values()?.to_vec())));
    pairs.collect::<PyResult<_>>().map(Folds::Given)
}

fn grouped<'a>(dataset: Dataset<'a>, groups: Option<Packed<usize>>) -> PyResult<Dataset<'a>> {
    let Some(groups) = groups else { return Ok(dataset) };
    dataset.grouped(groups.values()?).map_err(exception)
}

/// What a Python scorer raises. It cancels the work, and is raised again afterward.
#[derive(Clone, Default)]
struct Raised(Arc<Mutex<Option<PyErr>>>);

impl Raised {
    fn watch(&self, scorer: Py<PyAny>) -> Scorer {
        let raised = self.clone();
        Arc::new(move |rows, target, predicted| {
            call(&scorer, rows, target, predicted).map_err(|error| {
                *raised.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
                Error::Cancelled
            })
        })
    }

    fn or(self, model: PyResult<mercer::Model>) -> PyResult<Model> {
        let raised = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        raised.map_or(model, Err).map(Model)
    }
}

/// The model, and what the user should hear of a table's encoding.
#[pyfunction]
pub fn fit_auto(
    py: Python,
    data: Data,
    resources: Resources,
    settings: AutoSettings,
) -> PyResult<(Model, Vec<String>)> {
    let folds = given_or(settings.splits, settings.folds.map_or(Folds::Auto, Folds::Count))?;
    let raised = Raised::default();
    let mut auto = Auto::new().folds(folds).score(settings.score.0).seed(settings.seed);
    let limit = settings
        .time_limit
        .map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    auto = limit.into_iter().fold(auto, Auto::time_limit);
    auto = settings
        .image_shape
        .map(|[h, w, c]| mercer::ImageShape::new(h, w, c))
        .into_iter()
        .fold(auto, Auto::images);
    auto = settings.threshold.map(|own| own.0).into_iter().fold(auto, Auto::threshold);
    auto = settings.centers.into_iter().fold(auto, Auto::centers);
    auto =
        settings.scorer.map(|scorer| raised.watch(scorer)).into_iter().fold(auto, AutoExt::scorer);
    let (dataset, warnings) = data.dataset_and_warnings(resources.memory_bytes())?;
    let mut dataset = grouped(dataset, settings.groups)?;
    if let Some(times) = settings.times {
        dataset = dataset.timed(times.values()?).map_err(exception)?;
    }
    Ok((raised.or(resources.run(py, |context| auto.fit(&dataset, context)))?, warnings))
}

#[pyfunction]
pub fn tune_ridge(
    py: Python,
    data: Data,
    resources: Resources,
    params: &Params,
    grid: GridSettings,
) -> PyResult<Model> {
    let unlisted = if grid.leave_one_out { Folds::LeaveOneOut } else { Folds::Auto };
    let tuner = Tuner::new(params.estimator()?).seed(grid.seed).all_rows(true);
    let mut tuner = tuner
        .folds(given_or(grid.splits, unlisted)?)
        .score(grid.score.0)
        .alpha_per_target(grid.per_target);
    for (parameter, values, open) in [
        (Parameter::Alpha, &grid.alphas, true),
        (Parameter::Gamma, &grid.gammas, grid.search_gamma),
    ] {
        tuner = match values {
            Some(values) => tuner.among(parameter, values),
            None if open => tuner.search(parameter),
            None => tuner,
        };
    }
    let raised = Raised::default();
    tuner =
        grid.scorer.map(|scorer| raised.watch(scorer)).into_iter().fold(tuner, TunerExt::scorer);
    let dataset = grouped(data.dataset()?, grid.groups)?;
    raised.or(resources.run(py, |context| tuner.fit(&dataset, context)))
}

fn call(
    scorer: &Py<PyAny>,
    rows: &[usize],
    target: Option<usize>,
    predicted: &Array,
) -> PyResult<f64> {
    Python::attach(|py| {
        let arguments =
            (from_numbers(py, rows.to_vec()), target, from_array(py, predicted.clone())?);
        scorer.call1(py, arguments)?.extract(py)
    })
}
