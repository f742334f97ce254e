//! Storage for float32, float64 or integer numbers, borrowed or shared.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::IntegerType;

/// The number types that a [`Matrix`](super::Matrix) can hold: `f32` and `f64`.
pub trait Float: Sealed + Copy + Send + Sync + Into<f64> + 'static {}

impl Float for f32 {}
impl Float for f64 {}

/// Keeps [`Float`] closed, and its methods out of the public interface.
pub trait Sealed: Sized + Clone {
    const PRECISION: Precision;

    /// The nearest value of this type.
    fn nearest(value: f64) -> Self;
    fn wrap(buffer: Buffer<'_, Self>) -> Values<'_>;
    fn slice(values: &[Self]) -> Slice<'_>;
    fn unwrap(slice: Slice<'_>) -> Option<&[Self]>;
}

macro_rules! seal {
    ($type:ty, $variant:ident, $precision:ident) => {
        impl Sealed for $type {
            const PRECISION: Precision = Precision::$precision;

            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as Self
            }

            fn wrap(buffer: Buffer<'_, Self>) -> Values<'_> {
                Values::$variant(buffer)
            }

            fn slice(values: &[Self]) -> Slice<'_> {
                Slice::$variant(values)
            }

            fn unwrap(slice: Slice<'_>) -> Option<&[Self]> {
                match slice {
                    Slice::$variant(values) => Some(values),
                    _ => None,
                }
            }
        }
    };
}
seal!(f32, F32, Single);
seal!(f64, F64, Double);

/// Float32 or float64, ordered by accuracy.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// The largest relative error of one rounding.
    pub const fn roundoff(self) -> f64 {
        match self {
            Self::Single => f32::EPSILON as f64 / 2.0,
            Self::Double => f64::EPSILON / 2.0,
        }
    }

    pub const fn bytes(self) -> usize {
        match self {
            Self::Single => 4,
            Self::Double => 8,
        }
    }
}

/// Like `Cow<[T]>`, but a clone never copies the items.
#[derive(Clone, Debug)]
pub enum Buffer<'a, T> {
    Borrowed(&'a [T]),
    Shared(Arc<Vec<T>>),
}

impl<T: Clone> Buffer<'_, T> {
    pub fn into_owned(self) -> Buffer<'static, T> {
        match self {
            Self::Borrowed(items) => Buffer::Shared(Arc::new(items.to_vec())),
            Self::Shared(items) => Buffer::Shared(items),
        }
    }

    pub fn into_vec(self) -> Vec<T> {
        match self {
            Self::Borrowed(items) => items.to_vec(),
            Self::Shared(items) => Arc::unwrap_or_clone(items),
        }
    }
}

impl<'a, T: Clone> From<Cow<'a, [T]>> for Buffer<'a, T> {
    fn from(items: Cow<'a, [T]>) -> Self {
        match items {
            Cow::Borrowed(items) => Self::Borrowed(items),
            Cow::Owned(items) => Self::Shared(Arc::new(items)),
        }
    }
}

impl<T> Deref for Buffer<'_, T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match self {
            Self::Borrowed(items) => items,
            Self::Shared(items) => items,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Values<'a> {
    F32(Buffer<'a, f32>),
    F64(Buffer<'a, f64>),
    Integers(IntegerType, Buffer<'a, u8>),
}

impl Values<'_> {
    #[inline(always)]
    pub fn as_slice(&self) -> Slice<'_> {
        match self {
            Self::F32(values) => Slice::F32(values),
            Self::F64(values) => Slice::F64(values),
            Self::Integers(kind, bytes) => Slice::Integers(*kind, bytes),
        }
    }

    pub fn into_owned(self) -> Values<'static> {
        match self {
            Self::F32(values) => Values::F32(values.into_owned()),
            Self::F64(values) => Values::F64(values.into_owned()),
            Self::Integers(kind, bytes) => Values::Integers(kind, bytes.into_owned()),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Slice<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    Integers(IntegerType, &'a [u8]),
}

/// Evaluates the body with the typed slice that a [`Slice`] holds. Integers are first copied to
/// float64, so they give the same results, and the body is compiled no third time.
macro_rules! with_slice {
    ($slice:expr, |$values:ident| $body:expr) => {
        match $slice {
            $crate::data::Slice::F32($values) => $body,
            slice => {
                let $values = slice.to_f64();
                let $values: &[f64] = &$values;
                $body
            }
        }
    };
}
pub(crate) use with_slice;

impl<'a> Slice<'a> {
    #[inline(always)]
    pub fn to_f64(self) -> Cow<'a, [f64]> {
        match self {
            Self::F32(values) => values.iter().map(|&value| f64::from(value)).collect(),
            Self::F64(values) => Cow::Borrowed(values),
            Self::Integers(kind, bytes) => Cow::Owned(kind.widen(bytes)),
        }
    }

    /// The values, if each is one unsigned byte, and the greatest that a byte stands for.
    #[inline(always)]
    pub fn as_bytes(self) -> Option<(&'a [u8], u8)> {
        match self {
            Self::Integers(IntegerType::Bool, bytes) => Some((bytes, 1)),
            Self::Integers(IntegerType::U8, bytes) => Some((bytes, u8::MAX)),
            Self::Integers(..) | Self::F32(_) | Self::F64(_) => None,
        }
    }

    /// The memory that the values take.
    pub fn bytes(self) -> usize {
        match self {
            Self::F32(values) => size_of_val(values),
            Self::F64(values) => size_of_val(values),
            Self::Integers(_, bytes) => bytes.len(),
        }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::Integers(kind, bytes) => bytes.len() / kind.bytes(),
        }
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> f64 {
        match self {
            Self::F32(values) => values[index].into(),
            Self::F64(values) => values[index],
            Self::Integers(kind, bytes) => kind.get(bytes, index),
        }
    }

    #[inline(always)]
    pub fn range(self, range: Range<usize>) -> Self {
        match self {
            Self::F32(values) => Self::F32(&values[range]),
            Self::F64(values) => Self::F64(&values[range]),
            Self::Integers(kind, bytes) => {
                Self::Integers(kind, &bytes[range.start * kind.bytes()..range.end * kind.bytes()])
            }
        }
    }
}
