//! Statistics put together as own(x) + own(z) − 2·cross(x, z), and the repair of those that cancel.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{Place, TILE, vectors};
use crate::engine::Real;
use crate::kernel::{Atom, Statistic, dispatch};

/// A distance below this share of own(x) + own(z) has lost five bits or more, and is computed again
/// from the rows as given. That also puts equal rows at exactly 0.
pub const DOUBTFUL: f64 = 1.0 / 32.0;

/// Turns the cross sums in `out` into the statistic.
pub fn finish<T: Real>(
    place: &Place,
    atom: &Atom,
    own_x: &[T],
    own_z: &[T; TILE],
    out: &mut [[T; TILE]],
) {
    dispatch!(place.level, simd => match atom.statistic {
        Statistic::Tanimoto => finish_as::<_, T, true>(simd, place, atom, own_x, own_z, out),
        Statistic::SquaredDistance | Statistic::Manhattan | Statistic::Chi2 => {
            finish_as::<_, T, false>(simd, place, atom, own_x, own_z, out)
        }
        // For these the cross sum is already the statistic.
        Statistic::Dot | Statistic::Cosine => {}
    });
}

#[simd]
fn finish_as<S: Simd, T: Real, const TANIMOTO: bool>(
    simd: S,
    place: &Place,
    atom: &Atom,
    own_x: &[T],
    own_z: &[T; TILE],
    out: &mut [[T; TILE]],
) {
    let (lanes, width) = (T::Native::<S>::LEN, place.columns().len());
    // Below this, squares have underflowed.
    let faint = T::nearest(T::TINY.wide() / T::PRECISION.roundoff());
    for (i, (row, &own_x)) in out.iter_mut().zip(own_x).enumerate() {
        for at in vectors(width, lanes) {
            let cross = T::Native::<S>::from_slice(simd, &row[at..at + lanes]);
            let own = T::Native::<S>::from_slice(simd, &own_z[at..at + lanes]) + own_x;
            let (statistic, doubtful) = if TANIMOTO {
                (cross / (own - cross).max(faint), own.simd_lt(faint))
            } else {
                let distance = cross.mul_add(T::nearest(-2.0), own);
                (distance, distance.simd_lt(own * T::nearest(DOUBTFUL)))
            };
            statistic.store_slice(&mut row[at..at + lanes]);
            if doubtful.any_true() {
                recompute(place, atom, i, at, doubtful.to_bitmask(), row);
            }
        }
    }
}

#[cold]
fn recompute<T: Real>(
    place: &Place,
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
