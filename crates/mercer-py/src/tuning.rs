//! Cross-validation, as the Python package asks for it.

use std::sync::{Arc, Mutex, PoisonError};

use mercer::{Array, Error, Folds, Parameter, Score, Tuner};
use pyo3::prelude::*;

use crate::arrays::{Packed, from_array, from_numbers};
use crate::dataset::Data;
use crate::error::exception;
use crate::fit::RidgeSettings;
use crate::json::Json;
use crate::model::Model;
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
    splits: Option<Vec<(Packed<'py, usize>, Packed<'py, usize>)>>,
    leave_one_out: bool,
    groups: Option<Packed<'py, usize>>,
    score: Json<Score>,
    /// A function of some rows' numbers, a target or `None`, and predictions, in the score's place.
    scorer: Option<Py<PyAny>>,
}

impl GridSettings<'_> {
    fn folds(&self) -> PyResult<Folds> {
        let Some(splits) = &self.splits else {
            return Ok(if self.leave_one_out { Folds::LeaveOneOut } else { Folds::Auto });
        };
        let pairs = splits.iter().map(|(a, b)| Ok((a.values()?.to_vec(), b.values()?.to_vec())));
        pairs.collect::<PyResult<_>>().map(Folds::Given)
    }
}

#[pyfunction]
pub fn tune_ridge(
    py: Python,
    data: Data,
    resources: Resources,
    settings: RidgeSettings,
    grid: GridSettings,
) -> PyResult<Model> {
    let tuner = Tuner::new(settings.ridge()).seed(settings.seed).all_rows(true);
    let mut tuner =
        tuner.folds(grid.folds()?).score(grid.score.0).alpha_per_target(grid.per_target);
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
    // What the scorer raises cancels the work, and is raised again from here.
    let raised = Arc::new(Mutex::new(None));
    if let Some(scorer) = grid.scorer {
        let raised = Arc::clone(&raised);
        tuner = tuner.scorer(move |rows, target, predicted| {
            call(&scorer, rows, target, predicted).map_err(|error| {
                *raised.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
                Error::Cancelled
            })
        });
    }
    let mut dataset = data.dataset()?;
    if let Some(groups) = &grid.groups {
        dataset = dataset.grouped(groups.values()?).map_err(exception)?;
    }
    let model = resources.run(py, |context| tuner.fit(&dataset, context));
    let raised = raised.lock().unwrap_or_else(PoisonError::into_inner).take();
    raised.map_or(model, Err).map(Model)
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
