//! Statistics that are computed as s(x) + s(z) − 2·cross(x, z), where a row's self term s is its
//! statistic against the origin. Entries that lose digits to cancellation are recomputed.

use fearless_simd::prelude::*;

use super::{TILE, TilePosition, vectors};
use crate::engine::Real;
use crate::kernel::{Atom, Statistic, dispatch};

/// A distance below this fraction of s(x) + s(z) has lost five bits or more to cancellation, and is
/// recomputed from the original rows. That also puts equal rows at exactly 0.
pub const CANCELLATION_LIMIT: f64 = 1.0 / 32.0;

/// Turns the cross sums in `out` into the statistic.
pub fn finish<T: Real>(
    place: &TilePosition,
    atom: &Atom,
    self_x: &[T],
    self_z: &[T; TILE],
    out: &mut [[T; TILE]],
) {
    dispatch!(place.level, simd => match atom.statistic {
        Statistic::Tanimoto => finish_as::<_, T, true>(simd, place, atom, self_x, self_z, out),
        Statistic::SquaredDistance | Statistic::Manhattan | Statistic::Chi2 => {
            finish_as::<_, T, false>(simd, place, atom, self_x, self_z, out)
        }
        // For these the cross sum is already the statistic.
        Statistic::Dot | Statistic::Cosine => {}
    });
}

#[inline(always)]
fn finish_as<S: Simd, T: Real, const TANIMOTO: bool>(
    simd: S,
    place: &TilePosition,
    atom: &Atom,
    self_x: &[T],
    self_z: &[T; TILE],
    out: &mut [[T; TILE]],
) {
    let (lanes, width) = (T::Native::<S>::LEN, place.columns().len());
    // Below this, squares have underflowed.
    let underflow = T::nearest(T::TINY.wide() / T::PRECISION.roundoff());
    for (i, (row, &self_x)) in out.iter_mut().zip(self_x).enumerate() {
        for at in vectors(width, lanes) {
            let cross = T::Native::<S>::from_slice(simd, &row[at..at + lanes]);
            let self_sum = T::Native::<S>::from_slice(simd, &self_z[at..at + lanes]) + self_x;
            let (statistic, inaccurate) = if TANIMOTO {
                (cross / (self_sum - cross).max(underflow), self_sum.simd_lt(underflow))
            } else {
                let distance = cross.mul_add(T::nearest(-2.0), self_sum);
                (distance, distance.simd_lt(self_sum * T::nearest(CANCELLATION_LIMIT)))
            };
            statistic.store_slice(&mut row[at..at + lanes]);
            if inaccurate.any_true() {
                recompute(place, atom, i, at, inaccurate.to_bitmask(), row);
            }
        }
    }
}

#[cold]
fn recompute<T: Real>(
    place: &TilePosition,
    atom: &Atom,
    i: usize,
    at: usize,
    lanes: u64,
    row: &mut [T; TILE],
) {
    let (x, columns) = (place.x.row(place.rows.start + i), place.columns());
    for j in (at..columns.len().min(at + 16)).filter(|j| lanes >> (j - at) & 1 == 1) {
        row[j] = T::nearest(atom.statistic_of(x, place.z.row(columns.start + j)));
    }
}
