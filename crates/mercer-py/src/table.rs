//! Tables, as `mercer._table.Frame` holds them.

use std::borrow::Cow;

use mercer::internal::{LastRow, Remedies, TableExt, TableOptions};
use mercer::{Column, DateOrder, Header, Table};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBool, PyFloat, PyString};

use crate::arrays::Packed;
use crate::error::exception;
use crate::plain::Serde;

const REMEDIES: Remedies = Remedies {
    categorical: "drop the column, or give it a categorical dtype",
    date_order: "convert the column to datetimes, or set date_order to 'dmy', 'mdy' or 'ymd' \
                 (--date-order on the command line)",
    decimal: "convert the column to numbers",
    as_is: "list the column in as_is",
};

/// A table's columns, their names if it has any, and how to read them.
#[derive(FromPyObject)]
pub struct Frame<'py> {
    names: Option<Vec<String>>,
    /// The name of each column's type, and its cells.
    columns: Vec<(PyBackedStr, Bound<'py, PyAny>)>,
    date_order: Option<Serde<DateOrder>>,
    as_is: Vec<ColumnKey>,
    starts_without_header: bool,
}

#[derive(FromPyObject)]
enum ColumnKey {
    Name(String),
    Position(usize),
}

impl Frame<'_> {
    pub fn table(&self) -> PyResult<Table> {
        let header = self.names.clone().map(Header::new);
        let position = |key: &ColumnKey| match (key, &header) {
            (ColumnKey::Name(name), Some(header)) => header.position(name).map_err(exception),
            (&ColumnKey::Position(position), _) if position < self.columns.len() => Ok(position),
            (ColumnKey::Name(name), None) => Err(PyValueError::new_err(format!(
                "as_is names {name:?}, but X has no column names"
            ))),
            (ColumnKey::Position(position), _) => Err(PyValueError::new_err(format!(
                "as_is has the position {position}, but X has {} columns",
                self.columns.len()
            ))),
        };
        let options = TableOptions {
            date_order: self.date_order.as_ref().map(|order| order.0),
            as_is: self.as_is.iter().map(position).collect::<PyResult<_>>()?,
            unnamed: Vec::new(),
            starts_without_header: self.starts_without_header,
            remedies: REMEDIES,
        };
        let columns = self.columns.iter().map(|(kind, cells)| column(kind, cells));
        let table = Table::new(header, columns.collect::<PyResult<_>>()?).map_err(exception)?;
        Ok(table.with_options(options))
    }
}

fn column(kind: &str, cells: &Bound<PyAny>) -> PyResult<Column> {
    let floats = || PyResult::Ok(cells.extract::<Packed<f64>>()?.values()?.to_vec());
    Ok(match kind {
        "numbers" => Column::numbers(floats()?),
        "datetimes" => Column::datetimes(floats()?),
        "durations" => Column::durations(floats()?),
        "booleans" => Column::booleans(
            cells.extract::<Packed<bool>>()?.values()?.iter().copied().map(Some).collect(),
        ),
        _ => {
            let cells: Vec<Bound<PyAny>> = cells.extract()?;
            let is_declared = kind == "categories";
            let is_number =
                |cell: &Bound<PyAny>| cell.is_none() || cell.is_instance_of::<PyFloat>();
            if !is_declared && cells.iter().all(is_number) {
                let number = |cell: &Bound<PyAny>| {
                    cell.extract::<Option<f64>>().map(|x| x.unwrap_or(f64::NAN))
                };
                return cells.iter().map(number).collect::<PyResult<_>>().map(Column::numbers);
            }
            let texts = cells.iter().map(text).collect::<PyResult<Vec<_>>>()?;
            let texts = texts.iter().map(Option::as_deref);
            if is_declared { Column::texts(texts) } else { Column::untyped(texts) }
        }
    })
}

/// A cell as a CSV file would hold it, or `None` if it is missing.
fn text<'a>(cell: &'a Bound<PyAny>) -> PyResult<Option<Cow<'a, str>>> {
    Ok(if let Ok(text) = cell.cast::<PyString>() {
        Some(text.to_cow()?)
    } else if let Ok(number) = cell.cast::<PyFloat>() {
        // Adding 0 turns −0 into 0.
        (!number.value().is_nan()).then(|| (number.value() + 0.0).to_string().into())
    } else if let Ok(truth) = cell.cast::<PyBool>() {
        Some(if truth.is_true() { "true" } else { "false" }.into())
    } else if cell.is_none() {
        None
    } else {
        Some(cell.str()?.to_cow()?.into_owned().into())
    })
}

/// One column as numbers, which may have one unit throughout.
#[pyfunction]
pub fn column_numbers<'py>(
    py: Python<'py>,
    frame: Frame,
    column: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let values = frame.table()?.numbers(column).map_err(|error| exception(error.into()))?;
    Ok(values.into_pyarray(py))
}

/// Numbers that put the rows in the order of one column.
#[pyfunction]
pub fn column_ordering<'py>(
    py: Python<'py>,
    frame: Frame,
    column: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let values = frame.table()?.ordering_values(column).map_err(|error| exception(error.into()))?;
    Ok(values.into_pyarray(py))
}

/// Whether the last row holds the totals of the others, and what to tell the user about it.
#[pyfunction]
pub fn ends_in_totals(frame: Frame) -> PyResult<(bool, Option<String>)> {
    let last_row = frame.table()?.last_row();
    Ok((last_row == LastRow::Totals, last_row.warning("set totals=False", "set totals=True")))
}
