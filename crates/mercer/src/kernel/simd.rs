//! Chooses at run time among copies of a loop that are compiled for several instruction sets.

/// Evaluates an expression with the widest vectors that a `Level` allows.
///
/// It differs from `fearless_simd::dispatch!` only in compiling no copy for SSE4.2. That copy has
/// the same 128-bit vectors as the SSE2 baseline, and would add a third to the vector code.
///
/// The expression gets the instruction set only by being inlined here, so every function that it
/// passes `simd` to must be `#[inline(always)]`. The `#[simd]` attribute would also work, but it
/// has each copy of a function optimized again for every instruction set.
#[cfg(target_arch = "x86_64")]
macro_rules! dispatch {
    ($level:expr, $simd:pat => $body:expr) => {{
        let level: fearless_simd::Level = $level;
        if let Some(token) = level.as_avx512() {
            $crate::kernel::dispatch!(@with token, $simd => $body)
        } else if let Some(token) = level.as_avx2() {
            $crate::kernel::dispatch!(@with token, $simd => $body)
        } else {
            let token = level.as_sse2().expect("every x86-64 CPU has SSE2");
            $crate::kernel::dispatch!(@with token, $simd => $body)
        }
    }};
    (@with $token:ident, $simd:pat => $body:expr) => {{
        let $simd = $token;
        fearless_simd::Simd::vectorize(
            $token,
            #[inline(always)]
            || $body,
        )
    }};
}

#[cfg(target_arch = "x86_64")]
pub(crate) use dispatch;
#[cfg(not(target_arch = "x86_64"))]
pub(crate) use fearless_simd::dispatch;
