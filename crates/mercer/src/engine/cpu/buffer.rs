//! Zeroed memory that starts on a cache line.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use bytesize::ByteSize;
use memmap2::MmapMut;

use crate::error::{Error, Result};

const LINE: usize = 64;
/// Buffers of at least this many bytes are memory-mapped. Their pages cost nothing until touched
/// and return to the system when dropped. They can also be huge pages, which are much faster to
/// touch for the first time.
const MAPPED: usize = 4 << 20;

#[derive(Debug)]
pub enum Buffer<T> {
    Heap { items: Vec<T>, start: usize, len: usize },
    Mapped(MmapMut),
}

impl<T: Pod> Buffer<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        if bytes < MAPPED {
            return Ok(Self::scratch(len));
        }
        let map = MmapMut::map_anon(bytes).map_err(|error| {
            Error::System(format!(
                "could not allocate {}: {error}",
                ByteSize(bytes as u64).display().si()
            ))
        })?;
        // This is only a hint, which a system without huge pages ignores.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self::Mapped(map))
    }

    /// A small buffer, of about a tile's size. It is allocated like a `Vec`, with no error to
    /// handle.
    pub fn scratch(len: usize) -> Self {
        let items = bytemuck::zeroed_vec::<T>(len + LINE / size_of::<T>());
        let start = (items.as_ptr().addr().wrapping_neg() % LINE) / size_of::<T>();
        Self::Heap { items, start, len }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match self {
            Self::Heap { items, start, len } => &items[*start..][..*len],
            Self::Mapped(map) => bytemuck::cast_slice(map),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Heap { items, start, len } => &mut items[*start..][..*len],
            Self::Mapped(map) => bytemuck::cast_slice_mut(map),
        }
    }
}
