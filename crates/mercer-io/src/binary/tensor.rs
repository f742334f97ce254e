//! The elements of a binary array, as rows.

use std::io::{self, Read};
use std::path::Path;

use half::f16;
use mercer::Matrix;

use crate::error::{Fault, Result};
use crate::sheet::Sheet;

/// A multiple of every element's size.
const CHUNK_BYTES: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

/// An array with every axis after the first flattened.
pub struct Tensor {
    rows: usize,
    columns: usize,
    values: Values,
    pub pixels: bool,
}

/// Numbers take the narrowest float that holds their type exactly.
enum Values {
    Single(Vec<f32>),
    Double(Vec<f64>),
    /// 64-bit integers, which are exact only up to 2⁵³.
    Rounded(Vec<f64>),
    Texts(Vec<String>),
}

impl Tensor {
    pub fn read(
        reader: impl Read,
        shape: &[u64],
        element: Element,
        order: ByteOrder,
    ) -> Result<Self, Fault> {
        use Values::{Double, Rounded, Single};
        let values = match element {
            Element::U8 => Single(decode(reader, order, |b| u8::from_le_bytes(b).into())?),
            Element::I8 => Single(decode(reader, order, |b| i8::from_le_bytes(b).into())?),
            Element::U16 => Single(decode(reader, order, |b| u16::from_le_bytes(b).into())?),
            Element::I16 => Single(decode(reader, order, |b| i16::from_le_bytes(b).into())?),
            Element::F16 => Single(decode(reader, order, |b| f16::from_le_bytes(b).into())?),
            Element::F32 => Single(decode(reader, order, f32::from_le_bytes)?),
            Element::U32 => Double(decode(reader, order, |b| u32::from_le_bytes(b).into())?),
            Element::I32 => Double(decode(reader, order, |b| i32::from_le_bytes(b).into())?),
            Element::F64 => Double(decode(reader, order, f64::from_le_bytes)?),
            Element::U64 => Rounded(decode(reader, order, |b| u64::from_le_bytes(b) as f64)?),
            Element::I64 => Rounded(decode(reader, order, |b| i64::from_le_bytes(b) as f64)?),
        };
        let count = match &values {
            Single(values) => values.len(),
            Double(values) | Rounded(values) => values.len(),
            Values::Texts(texts) => texts.len(),
        };
        let claimed = shape.iter().try_fold(1, |product: u64, &axis| product.checked_mul(axis));
        if claimed != Some(count as u64) {
            let cause = format!("its header gives the shape {shape:?}, but {count} values follow");
            return Err(Fault::new(cause));
        }
        if count == 0 || shape.is_empty() {
            return Err(Fault::new(format!("an array of shape {shape:?} has no rows of data")));
        }
        let rows = shape[0] as usize;
        Ok(Self { rows, columns: count / rows, values, pixels: false })
    }

    pub fn texts(texts: Vec<String>) -> Self {
        Self { rows: texts.len(), columns: 1, values: Values::Texts(texts), pixels: false }
    }

    /// Puts values whose first axis varies fastest into the order where the last does.
    pub fn reordered_from_fortran(mut self, shape: &[u64]) -> Self {
        fn gather<T: Copy>(values: &mut Vec<T>, rows: usize, starts: &[usize]) {
            let mut gathered = Vec::with_capacity(values.len());
            (0..rows).for_each(|row| gathered.extend(starts.iter().map(|at| values[at + row])));
            *values = gathered;
        }
        // Where each flattened column starts.
        let (mut starts, mut stride) = (vec![0], self.rows);
        for length in shape[1..].iter().map(|&length| length as usize) {
            starts =
                starts.iter().flat_map(|at| (0..length).map(move |i| at + i * stride)).collect();
            stride *= length;
        }
        match &mut self.values {
            Values::Single(values) => gather(values, self.rows, &starts),
            Values::Double(values) | Values::Rounded(values) => gather(values, self.rows, &starts),
            Values::Texts(_) => {}
        }
        self
    }

    pub fn into_matrix(self) -> Result<Matrix<'static>, Fault> {
        Ok(match self.values {
            Values::Single(values) => Matrix::dense(values, self.rows, self.columns)?,
            Values::Double(values) | Values::Rounded(values) => {
                Matrix::dense(values, self.rows, self.columns)?
            }
            Values::Texts(_) => return Err(Fault::new("it holds text, but features are numbers")),
        })
    }

    /// The values as cells of text, which read back exactly, so that all labels take one path.
    pub fn into_sheet(self, path: &Path) -> Result<Sheet, Fault> {
        if self.pixels && self.columns > 1 {
            return Err(Fault::new("it holds images, not labels"));
        }
        let cells: Vec<String> = match self.values {
            Values::Rounded(values) if values.iter().any(|value| value.abs() >= 2f64.powi(53)) => {
                return Err(Fault::new(
                    "labels of 2^53 or more would be rounded; save them as text",
                ));
            }
            Values::Single(values) => values.iter().map(|&v| f64::from(v).to_string()).collect(),
            Values::Double(values) | Values::Rounded(values) => {
                values.iter().map(f64::to_string).collect()
            }
            Values::Texts(texts) => texts.iter().map(|text| text.replace('\r', "\n")).collect(),
        };
        let mut sheet = Sheet::new(path, self.columns);
        cells.chunks(self.columns).for_each(|row| sheet.push(None, row.iter().map(String::as_str)));
        Ok(sheet)
    }
}

/// Every element up to the end of the file. Memory follows the bytes that are there, never the
/// header's claim. `convert` is given little-endian bytes.
fn decode<const N: usize, T>(
    mut reader: impl Read,
    order: ByteOrder,
    convert: impl Fn([u8; N]) -> T,
) -> io::Result<Vec<T>> {
    let (mut values, mut chunk) = (Vec::new(), Vec::new());
    while reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
        let (elements, []) = chunk.as_chunks_mut::<N>() else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        if order == ByteOrder::Big {
            elements.iter_mut().for_each(|bytes| bytes.reverse());
        }
        values.extend(elements.iter().map(|&bytes| convert(bytes)));
        chunk.clear();
    }
    values.shrink_to_fit();
    Ok(values)
}
