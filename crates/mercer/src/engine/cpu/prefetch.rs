//! Asking for memory before it is needed.

/// A cursor that runs through the data to be used next, a little at each step of the present work.
/// Spread so, the wait for memory hides behind the arithmetic.
#[derive(Clone, Copy)]
pub struct Ahead {
    address: *const u8,
    /// The bytes to advance for each 256 bytes that are multiplied.
    pace: usize,
}

impl Ahead {
    /// A cursor that covers `next` while as much data is multiplied `uses` times.
    pub fn over<T>(next: &[T], uses: usize) -> Self {
        Self {
            address: next.as_ptr().cast(),
            pace: if next.is_empty() { 0 } else { 256_usize.div_ceil(uses) },
        }
    }

    /// The step that goes with multiplying `bytes` bytes.
    #[inline(always)]
    pub fn stride(&self, bytes: usize) -> usize {
        (self.pace * bytes).div_ceil(256)
    }

    #[inline(always)]
    pub fn advance(&mut self, stride: usize) {
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code)]
        // SAFETY: every x86-64 processor has SSE, and a prefetch never faults, whatever the address.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(self.address.cast());
        }
        self.address = self.address.wrapping_add(stride);
    }
}
