//! Decodes the elements of a binary array as floats.

use std::io::{self, Read};

use half::f16;

/// A multiple of every element's size, small enough to stay in cache.
const CHUNK_BYTES: u64 = 1 << 17;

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

#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub element: Element,
    pub order: ByteOrder,
}

/// Numbers take the narrowest float that holds their type exactly. 64-bit integers are exact only
/// up to 2⁵³.
pub enum Floats {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

impl Encoding {
    /// The bytes of one element in the file.
    pub fn size(self) -> u64 {
        match self.element {
            Element::U8 | Element::I8 => 1,
            Element::U16 | Element::I16 | Element::F16 => 2,
            Element::U32 | Element::I32 | Element::F32 => 4,
            Element::U64 | Element::I64 | Element::F64 => 8,
        }
    }

    pub fn is_single(self) -> bool {
        self.size() < 4 || self.element == Element::F32
    }

    /// An empty vector with room for `capacity` elements.
    pub fn floats(self, capacity: usize) -> Floats {
        match self.is_single() {
            true => Floats::Single(Vec::with_capacity(capacity)),
            false => Floats::Double(Vec::with_capacity(capacity)),
        }
    }

    /// Appends all of the reader's elements to `out`, and returns the number of bytes read.
    pub fn decode(self, reader: impl Read, out: &mut Floats) -> io::Result<u64> {
        let from = (reader, self.order);
        match out {
            Floats::Single(out) => match self.element {
                Element::U8 => decode(from, out, |b| u8::from_le_bytes(b).into()),
                Element::I8 => decode(from, out, |b| i8::from_le_bytes(b).into()),
                Element::U16 => decode(from, out, |b| u16::from_le_bytes(b).into()),
                Element::I16 => decode(from, out, |b| i16::from_le_bytes(b).into()),
                Element::F16 => decode(from, out, |b| f16::from_le_bytes(b).into()),
                _ => decode(from, out, f32::from_le_bytes),
            },
            Floats::Double(out) => match self.element {
                Element::U32 => decode(from, out, |b| u32::from_le_bytes(b).into()),
                Element::I32 => decode(from, out, |b| i32::from_le_bytes(b).into()),
                Element::U64 => decode(from, out, |b| u64::from_le_bytes(b) as f64),
                Element::I64 => decode(from, out, |b| i64::from_le_bytes(b) as f64),
                _ => decode(from, out, f64::from_le_bytes),
            },
        }
    }
}

/// Memory grows with the bytes actually read, so a damaged header cannot cause a huge allocation.
/// `convert` is given little-endian bytes.
fn decode<const N: usize, T>(
    (mut reader, order): (impl Read, ByteOrder),
    values: &mut Vec<T>,
    convert: impl Fn([u8; N]) -> T,
) -> io::Result<u64> {
    let (mut chunk, mut total) = (Vec::with_capacity(CHUNK_BYTES as usize), 0);
    while reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
        total += chunk.len() as u64;
        let (elements, _) = chunk.as_chunks_mut::<N>();
        if order == ByteOrder::Big {
            elements.iter_mut().for_each(|bytes| bytes.reverse());
        }
        values.extend(elements.iter().map(|&bytes| convert(bytes)));
        chunk.clear();
    }
    Ok(total)
}
