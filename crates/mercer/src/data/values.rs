//! Storage for float32 or float64 numbers, borrowed or shared.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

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
}

impl Values<'_> {
    #[inline(always)]
    pub fn as_slice(&self) -> Slice<'_> {
        match self {
            Self::F32(values) => Slice::F32(values),
            Self::F64(values) => Slice::F64(values),
        }
    }

    pub fn into_owned(self) -> Values<'static> {
        match self {
            Self::F32(values) => Values::F32(values.into_owned()),
            Self::F64(values) => Values::F64(values.into_owned()),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Slice<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

/// Evaluates the body with the typed slice that a [`Slice`] holds.
macro_rules! with_slice {
    ($slice:expr, |$values:ident| $body:expr) => {
        match $slice {
            $crate::data::Slice::F32($values) => $body,
            $crate::data::Slice::F64($values) => $body,
        }
    };
}
pub(crate) use with_slice;

impl Slice<'_> {
    #[inline(always)]
    pub fn len(self) -> usize {
        with_slice!(self, |values| values.len())
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> f64 {
        match self {
            Self::F32(values) => values[index].into(),
            Self::F64(values) => values[index],
        }
    }

    #[inline(always)]
    pub fn range(self, range: Range<usize>) -> Self {
        match self {
            Self::F32(values) => Self::F32(&values[range]),
            Self::F64(values) => Self::F64(&values[range]),
        }
    }
}
