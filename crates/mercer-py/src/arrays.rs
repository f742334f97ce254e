//! NumPy arrays and SciPy CSR matrices, to and from the core's matrices.

use std::borrow::Cow;

use mercer::internal::{IntegerType, integer_matrix};
use mercer::{Array, Float, Matrix};
use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{
    Element, IntoPyArray, Ix1, Ix2, IxDyn, PyArray, PyArray1, PyArray2, PyArrayDyn,
    PyReadonlyArray, PyUntypedArray,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::exception;

/// An array whose entries lie in C order. It is a copy only if Python's did not.
pub struct Packed<'py, T: Element, D: Dimension = Ix1>(PyReadonlyArray<'py, T, D>);

impl<'py, T: Element, D: Dimension> FromPyObject<'_, 'py> for Packed<'py, T, D> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut array = object.cast::<PyArray<T, D>>()?.to_owned();
        if !(array.is_c_contiguous() && array.data().is_aligned()) {
            array = array.call_method1("copy", ("C",))?.cast_into()?;
        }
        Ok(Self(array.try_readonly()?))
    }
}

impl<T: Element, D: Dimension> Packed<'_, T, D> {
    pub fn values(&self) -> PyResult<&[T]> {
        Ok(self.0.as_slice()?)
    }
}

impl Packed<'_, f64, Ix2> {
    pub fn to_array(&self) -> PyResult<Array> {
        let shape = self.0.shape();
        Array::new(self.values()?.to_vec(), shape[0], shape[1]).map_err(exception)
    }
}

/// Rows as a two-dimensional array of floats, integers or booleans, or as a CSR matrix of floats.
pub struct Rows<'py> {
    shape: (usize, usize),
    values: Values<'py>,
    /// A CSR matrix's row offsets and column indices.
    pattern: Option<(Indices<'py>, Indices<'py>)>,
}

enum Values<'py> {
    Single(Packed<'py, f32, IxDyn>),
    Double(Packed<'py, f64, IxDyn>),
    /// The array's bytes.
    Integers(IntegerType, Packed<'py, u8, IxDyn>),
}

fn integer_type(array: &Bound<PyUntypedArray>) -> Option<IntegerType> {
    let dtype = array.dtype();
    let kind = match (dtype.kind(), dtype.itemsize()) {
        (b'b', 1) => IntegerType::Bool,
        (b'u', 1) => IntegerType::U8,
        (b'i', 1) => IntegerType::I8,
        (b'u', 2) => IntegerType::U16,
        (b'i', 2) => IntegerType::I16,
        (b'u', 4) => IntegerType::U32,
        (b'i', 4) => IntegerType::I32,
        (b'u', 8) => IntegerType::U64,
        (b'i', 8) => IntegerType::I64,
        _ => return None,
    };
    (dtype.is_native_byteorder() != Some(false)).then_some(kind)
}

#[derive(FromPyObject)]
enum Indices<'py> {
    Narrow(Packed<'py, i32>),
    Wide(Packed<'py, i64>),
}

impl<'py> FromPyObject<'_, 'py> for Rows<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (values, pattern) = if object.is_instance_of::<PyUntypedArray>() {
            (object.to_owned(), None)
        } else {
            let part = |name| object.getattr(name)?.extract::<Indices>();
            (object.getattr("data")?, Some((part("indptr")?, part("indices")?)))
        };
        let integers = object.cast::<PyUntypedArray>().ok().and_then(|array| integer_type(&array));
        let values = if let Some(kind) = integers {
            let flat = values.call_method0("ravel")?;
            Values::Integers(kind, flat.call_method1("view", ("u1",))?.extract()?)
        } else if values.is_instance_of::<PyArrayDyn<f32>>() {
            Values::Single(values.extract()?)
        } else {
            Values::Double(values.extract()?)
        };
        let shape = object.getattr(pyo3::intern!(object.py(), "shape"))?.extract()?;
        Ok(Self { shape, values, pattern })
    }
}

impl Rows<'_> {
    /// A matrix that borrows the values. This is the one place where they are checked to be finite.
    pub fn matrix(&self) -> PyResult<Matrix<'_>> {
        match &self.values {
            Values::Single(values) => self.matrix_of(values),
            Values::Double(values) => self.matrix_of(values),
            Values::Integers(kind, bytes) => {
                let (py, bytes, (rows, columns)) = (bytes.0.py(), bytes.values()?, self.shape);
                py.detach(|| integer_matrix(*kind, bytes, rows, columns)).map_err(exception)
            }
        }
    }

    fn matrix_of<'a, T: Float + Element>(
        &'a self,
        values: &'a Packed<T, IxDyn>,
    ) -> PyResult<Matrix<'a>> {
        let (py, values, (rows, columns)) = (values.0.py(), values.values()?, self.shape);
        let matrix = match &self.pattern {
            None => py.detach(|| Matrix::dense(values, rows, columns)),
            Some((offsets, indices)) => {
                let (offsets, indices) = (offsets.converted()?, indices.columns()?);
                py.detach(|| Matrix::sparse(offsets, indices, values, columns))
            }
        };
        matrix.map_err(exception)
    }
}

impl Indices<'_> {
    fn converted<T: TryFrom<i32> + TryFrom<i64>>(&self) -> PyResult<Vec<T>> {
        let all: Option<_> = match self {
            Self::Narrow(all) => all.values()?.iter().map(|&i| i.try_into().ok()).collect(),
            Self::Wide(all) => all.values()?.iter().map(|&i| i.try_into().ok()).collect(),
        };
        all.ok_or_else(|| PyValueError::new_err("a sparse matrix has an index out of range"))
    }

    fn columns(&self) -> PyResult<Cow<'_, [u32]>> {
        Ok(match self {
            // A negative index becomes one beyond the last column, which the core refuses.
            Self::Narrow(all) => Cow::Borrowed(bytemuck::cast_slice(all.values()?)),
            Self::Wide(_) => Cow::Owned(self.converted()?),
        })
    }
}

pub fn from_array(py: Python<'_>, array: Array) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let shape = [array.rows(), array.columns()];
    array.into_vec().into_pyarray(py).reshape(shape)
}

/// Row numbers as NumPy's index type.
pub fn from_numbers(py: Python<'_>, numbers: Vec<usize>) -> Bound<'_, PyArray1<isize>> {
    numbers.into_iter().map(usize::cast_signed).collect::<Vec<_>>().into_pyarray(py)
}

/// An array or a `csr_matrix` of the matrix's own precision.
pub fn from_matrix<'py>(py: Python<'py>, matrix: Matrix) -> PyResult<Bound<'py, PyAny>> {
    fn of<'py, T: Float + Element>(py: Python<'py>, matrix: Matrix) -> PyResult<Bound<'py, PyAny>> {
        let shape = (matrix.rows(), matrix.columns());
        let Some(((offsets, indices), values)) = matrix.pattern().zip(matrix.values::<T>()) else {
            return Ok(matrix.into_vec::<T>().into_pyarray(py).reshape(shape)?.into_any());
        };
        let parts = (values.to_pyarray(py), indices.to_pyarray(py), offsets.to_pyarray(py));
        py.import("scipy.sparse")?.call_method1("csr_matrix", (parts, shape))
    }
    if matrix.values::<f32>().is_some() { of::<f32>(py, matrix) } else { of::<f64>(py, matrix) }
}
