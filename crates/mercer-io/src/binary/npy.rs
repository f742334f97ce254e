//! NumPy's .npy format.

use std::io::{BufReader, Read};

use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar};

use super::tensor::{ByteOrder, Element, Tensor};
use crate::error::{Fault, Result};

/// npyz allocates what a file claims for its header and for each string, so both are bounded here.
const MAX_CLAIM: u32 = 1 << 16;

/// `start` is a copy of the reader's first bytes.
pub fn read(start: &[u8], mut reader: impl Read) -> Result<Tensor, Fault> {
    if let [_, _, _, _, _, _, 2 | 3, _, a, b, c, d, ..] = *start
        && u32::from_le_bytes([a, b, c, d]) > MAX_CLAIM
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
    let (shape, order) = (header.shape().to_vec(), header.order());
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
            if (1..=MAX_CLAIM.into()).contains(&size) && shape.len() == 1 =>
        {
            return Ok(Tensor::texts(
                NpyFile::with_header(header, BufReader::new(reader)).into_vec()?,
            ));
        }
        _ => return Err(unsupported()),
    };
    let big = scalar.endianness() == Endianness::Big;
    let byte_order = if big { ByteOrder::Big } else { ByteOrder::Little };
    let tensor = Tensor::read(reader, &shape, element, byte_order)?;
    Ok(if order == Order::Fortran { tensor.reordered_from_fortran(&shape) } else { tensor })
}
