//! NumPy's .npy format.

use std::io::BufReader;

use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar};

use super::Tensor;
use super::elements::{ByteOrder, Element, Encoding};
use crate::error::{Fault, Result};
use crate::source::Input;

/// npyz allocates the size that a file declares for its header and for each string, so both are bounded here.
const MAX_DECLARED_BYTES: u32 = 1 << 16;

/// `start` is a copy of the reader's first bytes.
pub fn open(start: &[u8], mut reader: Input) -> Result<Tensor, Fault> {
    if let [_, _, _, _, _, _, 2 | 3, _, a, b, c, d, ..] = *start
        && u32::from_le_bytes([a, b, c, d]) > MAX_DECLARED_BYTES
    {
        return Err(Fault::new("its NumPy header is too long for an array of numbers"));
    }
    let header = NpyHeader::from_reader(&mut reader)
        .map_err(|error| Fault::new(format!("its NumPy header is damaged: {error}")))?;
    let dtype = header.dtype();
    let unsupported = || {
        Fault::new(format!(
            "it holds {}; convert it with astype(float) or astype(str)",
            dtype.descr()
        ))
    };
    let DType::Plain(scalar) = &dtype else { return Err(unsupported()) };
    let (shape, is_fortran) = (header.shape().to_vec(), header.order() == Order::Fortran);
    let element = match (scalar.type_char(), scalar.size_field()) {
        (TypeChar::Bool | TypeChar::Uint, 1) => Element::U8,
        (TypeChar::Uint, 2) => Element::U16,
        (TypeChar::Uint, 4) => Element::U32,
        (TypeChar::Uint, 8) => Element::U64,
        (TypeChar::Int, 1) => Element::I8,
        (TypeChar::Int, 2) => Element::I16,
        (TypeChar::Int, 4) => Element::I32,
        (TypeChar::Int, 8) => Element::I64,
        (TypeChar::Float, 2) => Element::F16,
        (TypeChar::Float, 4) => Element::F32,
        (TypeChar::Float, 8) => Element::F64,
        (TypeChar::UnicodeStr | TypeChar::ByteStr, size)
            if (1..=MAX_DECLARED_BYTES.into()).contains(&size) && shape.len() == 1 =>
        {
            let texts = NpyFile::with_header(header, BufReader::new(reader)).data();
            return Ok(Tensor::texts(shape[0], texts.map_err(Fault::new)?));
        }
        _ => return Err(unsupported()),
    };
    let big = scalar.endianness() == Endianness::Big;
    let order = if big { ByteOrder::Big } else { ByteOrder::Little };
    Tensor::open(reader, shape, Encoding { element, order }, is_fortran)
}
