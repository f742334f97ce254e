//! Booleans and integers that a matrix borrows as they are, and reads as float64.

/// The type of the items in a buffer of native-endian bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named for its Rust type")]
pub enum IntegerType {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
}

impl IntegerType {
    /// The size of one item.
    #[inline(always)]
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 => 4,
            Self::U64 | Self::I64 => 8,
        }
    }

    pub(crate) fn get(self, bytes: &[u8], index: usize) -> f64 {
        let mut value = [0.0];
        self.convert(&bytes[index * self.bytes()..][..self.bytes()], &mut value);
        value[0]
    }

    /// Every item, as the nearest float64.
    pub(crate) fn widen(self, bytes: &[u8]) -> Vec<f64> {
        let mut values = vec![0.0; bytes.len() / self.bytes()];
        self.convert(bytes, &mut values);
        values
    }

    #[inline]
    fn convert(self, bytes: &[u8], out: &mut [f64]) {
        macro_rules! each {
            ($type:ty) => {
                for (value, item) in out.iter_mut().zip(bytes.as_chunks().0) {
                    *value = <$type>::from_ne_bytes(*item) as f64;
                }
            };
        }
        match self {
            Self::Bool => out.iter_mut().zip(bytes).for_each(|(v, &b)| *v = b.min(1).into()),
            Self::U8 => each!(u8),
            Self::I8 => each!(i8),
            Self::U16 => each!(u16),
            Self::I16 => each!(i16),
            Self::U32 => each!(u32),
            Self::I32 => each!(i32),
            Self::U64 => each!(u64),
            Self::I64 => each!(i64),
        }
    }
}
