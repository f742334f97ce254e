//! Training data, as the Python package hands it over.

use mercer::internal::TableExt;
use mercer::{Classes, Dataset, Labels, Matrix, Target};
use numpy::Ix2;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::arrays::{Packed, Rows};
use crate::error::exception;
use crate::plain::Serde;
use crate::table::Frame;

/// Rows with their targets or labels, if they have any, and their weights.
#[derive(FromPyObject)]
pub struct Data<'py> {
    rows: Input<'py>,
    values: Option<Packed<'py, f64, Ix2>>,
    labels: Option<(Serde<Classes>, Packed<'py, usize>)>,
    weights: Option<Packed<'py, f64>>,
    balanced: bool,
}

#[derive(FromPyObject)]
enum Input<'py> {
    Table(Frame<'py>),
    Matrix(Rows<'py>),
}

impl Data<'_> {
    pub fn dataset(&self) -> PyResult<Dataset<'_>> {
        self.with_rows(self.matrix()?)
    }

    /// The data as the part of a longer list that begins at row `first`, with its rows held by `hold`.
    pub fn part<'a, 'b>(
        &'a self,
        first: usize,
        hold: fn(Matrix<'a>) -> Matrix<'b>,
    ) -> PyResult<Dataset<'b>> {
        let part = self.matrix().and_then(|rows| self.with_rows(hold(rows)));
        part.map_err(|error| {
            Python::attach(|py| {
                PyErr::from_type(
                    error.get_type(py),
                    format!("in the rows from {first} on: {}", error.value(py)),
                )
            })
        })
    }

    /// The data, which may be a table, and what the user should hear of its encoding.
    pub fn dataset_and_warnings(&self, memory_limit: u64) -> PyResult<(Dataset<'_>, Vec<String>)> {
        let Input::Table(frame) = &self.rows else { return Ok((self.dataset()?, Vec::new())) };
        let weights = self.weights.as_ref().map(Packed::values).transpose()?;
        let (dataset, warnings) = frame
            .table()?
            .to_dataset(self.target()?, weights, memory_limit)
            .map_err(|error| exception(error.into()))?;
        Ok((self.balance(dataset).map_err(exception)?, warnings))
    }

    fn matrix(&self) -> PyResult<Matrix<'_>> {
        match &self.rows {
            Input::Matrix(rows) => rows.matrix(),
            Input::Table(_) => Err(PyTypeError::new_err("this model takes no table")),
        }
    }

    fn target(&self) -> PyResult<Option<Target>> {
        Ok(match (&self.values, &self.labels) {
            (Some(values), _) => Some(values.to_array()?.into()),
            (None, Some((Serde(classes), indices))) => {
                let labels = Labels::new(classes.clone(), indices.values()?.to_vec());
                Some(labels.map_err(exception)?.into())
            }
            (None, None) => None,
        })
    }

    fn with_rows<'a>(&self, rows: Matrix<'a>) -> PyResult<Dataset<'a>> {
        let mut dataset = match self.target()? {
            Some(target) => Dataset::new(rows, target),
            None => Dataset::unlabeled(rows),
        };
        if let Some(weights) = &self.weights {
            let weights = weights.values()?;
            dataset = dataset.and_then(|dataset| dataset.weighted(weights));
        }
        dataset.and_then(|dataset| self.balance(dataset)).map_err(exception)
    }

    fn balance<'a>(&self, dataset: Dataset<'a>) -> mercer::Result<Dataset<'a>> {
        if self.balanced { dataset.balanced() } else { Ok(dataset) }
    }
}
