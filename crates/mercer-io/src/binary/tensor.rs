//! Reads the elements of a binary array in batches of rows.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use mercer::{Float, ImageShape, Matrix};

use super::elements::{Element, Encoding, Floats};
use crate::cells::Cells;
use crate::error::{Fault, Result};
use crate::sheet::{Places, Sheet};
use crate::source::Input;

/// The maximum number of rows, and of columns, that a [`Matrix`] can have.
const MAX_EXTENT: u64 = u32::MAX as u64;

/// The maximum number of values, which keeps every byte count from overflowing.
const MAX_VALUES: u64 = 1 << 48;

/// An array with every axis after the first flattened.
pub struct Tensor {
    pub rows: usize,
    columns: usize,
    /// The rows read so far.
    pub done: usize,
    body: Body,
    pub pixels: bool,
    /// What each row is, if the array has three or four axes.
    pub image: Option<ImageShape>,
}

enum Body {
    Numbers(ArrayHeader, Order),
    Texts(Box<dyn Iterator<Item = io::Result<String>>>),
}

/// The shape and element type that the file declares.
struct ArrayHeader {
    shape: Vec<u64>,
    encoding: Encoding,
}

enum Order {
    /// Row after row. A pipe's length is known only at its end.
    Rows { input: Input, is_checked: bool },
    /// The first axis varies fastest, so each flattened column is contiguous from its offset in `starts`.
    Columns { file: File, starts: Vec<u64> },
}

impl Tensor {
    pub fn open(
        mut input: Input,
        shape: Vec<u64>,
        encoding: Encoding,
        is_fortran: bool,
    ) -> Result<Self, Fault> {
        let is_fortran = is_fortran && shape.iter().filter(|&&axis| axis > 1).count() > 1;
        let header = ArrayHeader { shape, encoding };
        let (rows, columns) = header.extents()?;
        if is_fortran {
            input = Input::File(input.into_file()?);
        }
        let length = input.length()?;
        length.map_or(Ok(()), |bytes| header.check(bytes))?;
        let order = match input {
            Input::File(mut file) if is_fortran => {
                let (mut starts, mut stride) =
                    (vec![file.stream_position()?], rows as u64 * encoding.size());
                for &axis in &header.shape[1..] {
                    let along = |&start| (0..axis).map(move |i| start + i * stride);
                    starts = starts.iter().flat_map(along).collect();
                    stride *= axis;
                }
                Order::Columns { file, starts }
            }
            input => Order::Rows { input, is_checked: length.is_some() },
        };
        let image = match Vec::from_iter(header.shape.iter().map(|&axis| axis as usize))[..] {
            [_, height, width] => Some(ImageShape::new(height, width, 1)),
            [_, height, width, channels] => Some(ImageShape::new(height, width, channels)),
            _ => None,
        };
        Ok(Self {
            rows,
            columns,
            done: 0,
            body: Body::Numbers(header, order),
            pixels: false,
            image,
        })
    }

    pub fn texts(rows: u64, texts: impl Iterator<Item = io::Result<String>> + 'static) -> Self {
        let body = Body::Texts(Box::new(texts));
        Self { rows: rows as usize, columns: 1, done: 0, body, pixels: false, image: None }
    }

    /// The memory that one row takes once it is read.
    pub fn row_bytes(&self) -> usize {
        let is_single =
            matches!(&self.body, Body::Numbers(header, _) if header.encoding.is_single());
        self.columns * if is_single { 4 } else { 8 }
    }

    /// The next rows, as features.
    pub fn matrix(&mut self, rows: usize) -> Result<Option<Matrix<'static>>, Fault> {
        let Body::Numbers(header, order) = &mut self.body else {
            return Err(Fault::new("it holds text, but features are numbers"));
        };
        let (rows_read, rows) = (self.done, rows.min(self.rows - self.done));
        if rows == 0 {
            return Ok(None);
        }
        self.done += rows;
        Ok(Some(match order.read(header, rows_read, rows, self.columns)? {
            Floats::Single(values) => finite_matrix(values, rows_read, self.columns)?,
            Floats::Double(values) => finite_matrix(values, rows_read, self.columns)?,
        }))
    }

    /// The next rows, as labels.
    pub fn sheet(&mut self, path: &Path, rows: usize) -> Result<Option<Sheet>, Fault> {
        if self.pixels && self.columns > 1 {
            return Err(Fault::new("it holds images, not labels"));
        }
        let (rows_read, rows) = (self.done, rows.min(self.rows - self.done));
        if rows == 0 {
            return Ok(None);
        }
        self.done += rows;
        let columns = match &mut self.body {
            Body::Texts(texts) => {
                let mut cells = String::new();
                for text in texts.take(rows) {
                    Cells::append(&mut cells, &text?);
                }
                vec![Cells::untyped(cells)]
            }
            Body::Numbers(header, order) => {
                let values = match order.read(header, rows_read, rows, self.columns)? {
                    Floats::Single(values) => values.into_iter().map(f64::from).collect(),
                    Floats::Double(values) => values,
                };
                if matches!(header.encoding.element, Element::I64 | Element::U64)
                    && values.iter().any(|value| value.abs() >= 2f64.powi(53))
                {
                    let cause = "labels of 2^53 or more would be rounded; save them as text";
                    return Err(Fault::new(cause));
                }
                let column = |j| values[j..].iter().step_by(self.columns).copied().collect();
                (0..self.columns).map(|j| Cells::floats(column(j), false)).collect()
            }
        };
        Ok(Some(Sheet::new(path, None, columns, Places::rows(rows_read, rows))))
    }
}

impl ArrayHeader {
    /// The numbers of rows and columns. A shape beyond the limits is refused before any data is read.
    fn extents(&self) -> Result<(usize, usize), Fault> {
        let shape = &self.shape;
        if shape.is_empty() || shape.contains(&0) {
            return Err(Fault::new(format!("an array of shape {shape:?} has no rows of data")));
        }
        let rows = shape[0];
        let columns = shape[1..].iter().fold(1, |all: u64, &axis| all.saturating_mul(axis));
        if rows.max(columns) > MAX_EXTENT || rows * columns > MAX_VALUES {
            return Err(Fault::new(format!(
                "its header gives the shape {shape:?}, but an array may have at most {MAX_EXTENT} \
                 rows, as many columns, and 2^48 values"
            )));
        }
        Ok((rows as usize, columns as usize))
    }

    /// Checks that the declared shape needs exactly `bytes` bytes.
    fn check(&self, bytes: u64) -> Result<(), Fault> {
        let (shape, count) = (&self.shape, bytes / self.encoding.size());
        if !bytes.is_multiple_of(self.encoding.size()) {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        if count != shape.iter().product::<u64>() {
            let cause = format!("its header gives the shape {shape:?}, but {count} values follow");
            return Err(Fault::new(cause));
        }
        Ok(())
    }
}

impl Order {
    /// Reads the next `rows` rows in row-major order.
    fn read(
        &mut self,
        header: &ArrayHeader,
        rows_read: usize,
        rows: usize,
        columns: usize,
    ) -> Result<Floats, Fault> {
        let (encoding, size) = (header.encoding, header.encoding.size());
        match self {
            Self::Rows { input, is_checked } => {
                let mut values = encoding.floats(if *is_checked { rows * columns } else { 0 });
                let wanted = (rows * columns) as u64 * size;
                let found = encoding.decode(input.take(wanted), &mut values)?;
                if found < wanted || (rows_read + rows) as u64 == header.shape[0] {
                    let beyond = io::copy(input, &mut io::sink())?;
                    header.check((rows_read * columns) as u64 * size + found + beyond)?;
                }
                Ok(values)
            }
            Self::Columns { file, starts } => {
                let (mut values, wanted) = (encoding.floats(rows * columns), rows as u64 * size);
                for start in starts {
                    file.seek(SeekFrom::Start(*start + rows_read as u64 * size))?;
                    if encoding.decode(file.take(wanted), &mut values)? < wanted {
                        return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
                    }
                }
                Ok(match values {
                    Floats::Single(values) => Floats::Single(by_rows(&values, rows)),
                    Floats::Double(values) => Floats::Double(by_rows(&values, rows)),
                })
            }
        }
    }
}

/// Transposes a column-major array with `rows` rows to row-major order.
fn by_rows<T: Copy + Default>(by_columns: &[T], rows: usize) -> Vec<T> {
    /// This many columns are copied at once, so that their cache lines stay loaded.
    const BAND: usize = 8;
    let (mut out, columns) = (vec![T::default(); by_columns.len()], by_columns.len() / rows);
    for (band, first) in by_columns.chunks(BAND * rows).zip((0..).step_by(BAND)) {
        for (i, row) in out.chunks_exact_mut(columns).enumerate() {
            row[first..]
                .iter_mut()
                .zip(band.chunks_exact(rows))
                .for_each(|(to, from)| *to = from[i]);
        }
    }
    out
}

/// `Matrix` would refuse the same values, but could not tell their row in the file.
fn finite_matrix<T: Float>(
    mut values: Vec<T>,
    rows_read: usize,
    columns: usize,
) -> Result<Matrix<'static>, Fault> {
    let is_finite = |&value: &T| value.into().is_finite();
    // Without an early exit the test is vectorized.
    if !values.iter().fold(true, |all, value| all & is_finite(value))
        && let Some(at) = values.iter().position(|value| !is_finite(value))
    {
        let what = if values[at].into().is_nan() { "NaN" } else { "infinity" };
        let (row, column) = (rows_read + at / columns, at % columns);
        return Err(Fault::new(format!("the input contains {what} at row {row}, column {column}")));
    }
    values.shrink_to_fit();
    let rows = values.len() / columns;
    Ok(Matrix::dense(values, rows, columns)?)
}
