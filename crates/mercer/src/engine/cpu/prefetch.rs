//! Prefetching of memory that will soon be read.

/// A cursor that prefetches the next data, a little at each step of the current loop. The memory's
/// latency is then hidden behind the arithmetic.
#[derive(Clone, Copy)]
pub struct Prefetcher {
    address: *const u8,
    /// The bytes to advance for each 256 bytes that are multiplied.
    rate: usize,
}

/// Starts to fetch all of these items.
pub fn prefetch<T>(items: &[T]) {
    let mut cursor = Prefetcher::over(items, 1);
    (0..size_of_val(items).div_ceil(64)).for_each(|_| cursor.advance(64));
}

impl Prefetcher {
    /// A cursor that covers `next` while as much data is multiplied `uses` times.
    pub fn over<T>(next: &[T], uses: usize) -> Self {
        // An empty slice may point at no page. Each prefetch of that would walk the page tables, which
        // takes many times as long as the loop around it.
        static IDLE: u8 = 0;
        match next.is_empty() {
            true => Self { address: &raw const IDLE, rate: 0 },
            false => Self { address: next.as_ptr().cast(), rate: 256_usize.div_ceil(uses) },
        }
    }

    /// The step that goes with multiplying `bytes` bytes.
    #[inline(always)]
    pub fn stride(&self, bytes: usize) -> usize {
        (self.rate * bytes).div_ceil(256)
    }

    #[inline(always)]
    pub fn advance(&mut self, stride: usize) {
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code)]
        // SAFETY: every x86-64 CPU has SSE, and a prefetch never faults, whatever the address.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(self.address.cast());
        }
        self.address = self.address.wrapping_add(stride);
    }
}
