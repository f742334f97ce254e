//! IDX, the format of MNIST: two zero bytes, the element type, the number of axes, their lengths,
//! and the elements, all big-endian.

use std::io::Read;

use super::Tensor;
use super::elements::{ByteOrder, Element, Encoding};
use crate::error::{Fault, Result};
use crate::source::Input;

pub fn open(mut reader: Input) -> Result<Tensor, Fault> {
    let mut word = || {
        let mut bytes = [0; 4];
        reader.read_exact(&mut bytes).map(|()| bytes)
    };
    let [_, _, code, axes] = word()?;
    let element = match code {
        0x08 => Element::U8,
        0x09 => Element::I8,
        0x0B => Element::I16,
        0x0C => Element::I32,
        0x0D => Element::F32,
        0x0E => Element::F64,
        _ => {
            return Err(Fault::new(format!(
                "it starts like an IDX file, but {code:#04x} is not an IDX element type"
            )));
        }
    };
    let shape = (0..axes).map(|_| word().map(|bytes| u32::from_be_bytes(bytes).into()));
    let shape = shape.collect::<Result<Vec<u64>, _>>()?;
    let mut tensor =
        Tensor::open(reader, shape, Encoding { element, order: ByteOrder::Big }, false)?;
    tensor.pixels = element == Element::U8;
    Ok(tensor)
}
