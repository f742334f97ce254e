//! Training data and tables, as the Python package hands them over.

use mercer::{Classes, Column, Dataset, Labels, Matrix, Target};
use numpy::Ix2;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arrays::{Packed, Rows};
use crate::error::exception;
use crate::json::Json;

/// Rows with their targets or labels, if they have any, and their weights.
#[derive(FromPyObject)]
pub struct Data<'py> {
    rows: Rows<'py>,
    values: Option<Packed<'py, f64, Ix2>>,
    labels: Option<(Json<Classes>, Packed<'py, usize>)>,
    weights: Option<Packed<'py, f64>>,
    balanced: bool,
}

impl Data<'_> {
    pub fn dataset(&self) -> PyResult<Dataset<'_>> {
        self.with_rows(self.rows.matrix()?)
    }

    /// The data as the part of a longer list that begins at row `first`, with its rows held by `hold`.
    pub fn part<'a, 'b>(
        &'a self,
        first: usize,
        hold: fn(Matrix<'a>) -> Matrix<'b>,
    ) -> PyResult<Dataset<'b>> {
        let part = self.rows.matrix().and_then(|rows| self.with_rows(hold(rows)));
        part.map_err(|error| {
            Python::attach(|py| {
                PyErr::from_type(
                    error.get_type(py),
                    format!("in the rows from {first} on: {}", error.value(py)),
                )
            })
        })
    }

    fn with_rows<'a>(&self, rows: Matrix<'a>) -> PyResult<Dataset<'a>> {
        let target: Option<Target> = match (&self.values, &self.labels) {
            (Some(values), _) => Some(values.to_array()?.into()),
            (None, Some((Json(classes), indices))) => {
                let labels = Labels::new(classes.clone(), indices.values()?.to_vec());
                Some(labels.map_err(exception)?.into())
            }
            (None, None) => None,
        };
        let mut dataset = match target {
            Some(target) => Dataset::new(rows, target),
            None => Dataset::unlabeled(rows),
        };
        if let Some(weights) = &self.weights {
            let weights = weights.values()?;
            dataset = dataset.and_then(|dataset| dataset.weighted(weights));
        }
        if self.balanced {
            dataset = dataset.and_then(Dataset::balanced);
        }
        dataset.map_err(exception)
    }
}

/// One column of a data frame.
#[derive(FromPyObject)]
pub enum Cells<'py> {
    Numbers(Packed<'py, f64>),
    Texts(Vec<Option<PyBackedStr>>),
}

impl Cells<'_> {
    pub fn column(&self) -> PyResult<Column> {
        Ok(match self {
            Self::Numbers(values) => Column::numbers(values.values()?.to_vec()),
            Self::Texts(texts) => Column::texts(texts.iter().map(Option::as_deref)),
        })
    }
}
