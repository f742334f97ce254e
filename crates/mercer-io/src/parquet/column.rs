//! What each of Parquet's types becomes.

use half::f16;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::data_type::{AsBytes, BoolType, ByteArrayType, DataType, DoubleType};
use parquet::data_type::{FixedLenByteArrayType, FloatType, Int32Type, Int64Type, Int96Type};
use parquet::errors::ParquetError;
use parquet::file::reader::FileReader;
use parquet::schema::types::ColumnDescriptor;

use super::Shared;
use super::arrow::ArrowType;
use super::values::Values;
use crate::cells::{Cells, END, Kind, Unit};

/// Cells, or what the column holds instead.
pub type Decoded = Result<Cells, &'static str>;

/// Decodes as many further rows as it is asked for.
pub type Decoder = Box<dyn FnMut(usize) -> Result<Decoded, ParquetError>>;

/// The most decimal digits that 128 bits hold.
const MAX_DIGITS: i32 = 38;

pub fn unreadable(what: &'static str) -> Decoder {
    Box::new(move |_| Ok(Err(what)))
}

pub fn decoder(file: &Shared, leaf: usize, arrow_type: Option<ArrowType>) -> Decoder {
    match arrow_type {
        None => values_decoder(file, leaf, Unit::One),
        Some(ArrowType::Duration(rate)) => values_decoder(file, leaf, Unit::Duration(rate)),
        Some(ArrowType::Dictionary) => {
            let mut decode = values_decoder(file, leaf, Unit::One);
            Box::new(move |rows| Ok(decode(rows)?.map(Cells::into_categories)))
        }
    }
}

/// `plain` is what the integers count if Parquet's own type does not say.
fn values_decoder(file: &Shared, leaf: usize, plain: Unit) -> Decoder {
    use ConvertedType::{DECIMAL, INTERVAL, UINT_32, UINT_64};
    let column = file.metadata().file_metadata().schema_descr().column(leaf);
    let (at, unit) = (Place { file, leaf }, unit(&column).unwrap_or(plain));
    match (column.physical_type(), column.converted_type()) {
        (_, INTERVAL) => unreadable("intervals"),
        (_, DECIMAL) if column.type_precision() > MAX_DIGITS => {
            unreadable("decimals of more than 38 digits")
        }
        (Physical::BOOLEAN, _) => at.counts::<BoolType>(Unit::Boolean, |&v| v.into()),
        (Physical::INT32, UINT_32) => at.counts::<Int32Type>(unit, |&v| (v as u32).into()),
        (Physical::INT32, _) => at.counts::<Int32Type>(unit, |&v| v.into()),
        (Physical::INT64, UINT_64) => at.counts::<Int64Type>(unit, |&v| (v as u64).into()),
        (Physical::INT64, _) => at.counts::<Int64Type>(unit, |&v| v.into()),
        (Physical::INT96, _) => {
            at.counts::<Int96Type>(Unit::Timestamp(1_000_000), |v| v.to_micros().into())
        }
        (Physical::FLOAT, _) => at.floats::<FloatType>(true, |&v| v.into()),
        (Physical::DOUBLE, _) => at.floats::<DoubleType>(false, |&v| v),
        (Physical::BYTE_ARRAY, DECIMAL) => at.counts::<ByteArrayType>(unit, big_endian),
        (Physical::BYTE_ARRAY, _) => at.texts::<ByteArrayType>(utf8),
        (_, DECIMAL) => at.counts::<FixedLenByteArrayType>(unit, big_endian),
        _ => match column.logical_type_ref() {
            Some(LogicalType::Float16) => at.floats::<FixedLenByteArrayType>(true, |v| {
                v.data().try_into().map_or(f64::NAN, |bytes| f16::from_le_bytes(bytes).into())
            }),
            Some(LogicalType::Uuid) => at.texts::<FixedLenByteArrayType>(uuid),
            _ => at.texts::<FixedLenByteArrayType>(utf8),
        },
    }
}

/// What a column's integers count. Older files have only the converted type.
fn unit(column: &ColumnDescriptor) -> Option<Unit> {
    let rate = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1_000,
        TimeUnit::MICROS => 1_000_000,
        TimeUnit::NANOS => 1_000_000_000,
    };
    Some(match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Time(time)), _) => Unit::Time(rate(&time.unit)),
        (Some(LogicalType::Timestamp(time)), _) => Unit::Timestamp(rate(&time.unit)),
        (_, ConvertedType::TIME_MILLIS) => Unit::Time(rate(&TimeUnit::MILLIS)),
        (_, ConvertedType::TIME_MICROS) => Unit::Time(rate(&TimeUnit::MICROS)),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Unit::Timestamp(rate(&TimeUnit::MILLIS)),
        (_, ConvertedType::TIMESTAMP_MICROS) => Unit::Timestamp(rate(&TimeUnit::MICROS)),
        (_, ConvertedType::DATE) => Unit::Date,
        (_, ConvertedType::DECIMAL) => Unit::Decimal(column.type_scale().max(0) as u32),
        _ => return None,
    })
}

struct Place<'a> {
    file: &'a Shared,
    leaf: usize,
}

impl Place<'_> {
    fn floats<T: DataType>(
        self,
        are_single: bool,
        read: impl Fn(&T::T) -> f64 + 'static,
    ) -> Decoder {
        let mut values = Values::<T>::new(self.file, self.leaf);
        Box::new(move |rows| {
            let floats = values.map(rows, |value| value.map_or(f64::NAN, &read))?;
            Ok(Ok(Cells::floats(floats, are_single)))
        })
    }

    fn counts<T: DataType>(self, unit: Unit, read: impl Fn(&T::T) -> i128 + 'static) -> Decoder {
        let mut values = Values::<T>::new(self.file, self.leaf);
        Box::new(move |rows| Ok(Ok(Cells::counts(&values.map(rows, |v| v.map(&read))?, unit))))
    }

    /// `append` adds one cell to the text, if the bytes are text.
    fn texts<T: DataType>(self, append: fn(&mut String, &[u8]) -> bool) -> Decoder {
        let mut values = Values::<T>::new(self.file, self.leaf);
        Box::new(move |rows| {
            let (mut text, mut is_text) = (String::new(), true);
            values.map(rows, |value| match value {
                Some(value) => is_text = is_text && append(&mut text, value.as_bytes()),
                None => text.push(END),
            })?;
            Ok(if is_text { Ok(Cells::from_text(Kind::Texts, text)) } else { Err("binary data") })
        })
    }
}

/// Older writers do not mark their strings, so the bytes decide.
fn utf8(text: &mut String, bytes: &[u8]) -> bool {
    str::from_utf8(bytes).map(|cell| Cells::append(text, cell)).is_ok()
}

fn uuid(text: &mut String, bytes: &[u8]) -> bool {
    let mut digits = format!("{:032x}", big_endian(bytes));
    [20, 16, 12, 8].into_iter().for_each(|at| digits.insert(at, '-'));
    utf8(text, digits.as_bytes())
}

/// An integer in two's complement.
fn big_endian(bytes: &(impl AsBytes + ?Sized)) -> i128 {
    let bytes = bytes.as_bytes();
    let sign = bytes.first().map_or(0, |&first| i128::from(first as i8 >> 7));
    bytes.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte))
}
