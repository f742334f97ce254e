//! Sums in a fixed number of lanes, which the compiler vectorizes and every CPU rounds alike.

pub const LANES: usize = 8;

/// Σ term(i) over a count that is a multiple of [`LANES`].
#[inline(always)]
pub fn lane_sum(count: usize, term: impl Fn(usize) -> f64) -> f64 {
    let mut sums = [0.0; LANES];
    for run in 0..count / LANES {
        for (at, sum) in sums.iter_mut().enumerate() {
            *sum += term(run * LANES + at);
        }
    }
    let [a, b, c, d, e, f, g, h] = sums;
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}
