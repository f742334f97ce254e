//! Products of a band of kernel values with a few columns of V, held in registers.

use fearless_simd::{Level, prelude::*};

use super::prefetch::Prefetcher;
use super::tile::{GROUP, TILE, vectors};
use crate::engine::Real;
use crate::kernel::dispatch;

/// The most columns of V that one pass handles. Two rows of their sums fill ten registers.
const TARGETS: usize = 5;

/// sums[i][t] += Σⱼ band[i][j]·v[t][j] over `width` columns, for as many rows as `sums` has.
/// The band holds a whole number of groups of rows.
pub fn gather<T: Real>(
    level: Level,
    band: &[[T; TILE]],
    width: usize,
    v: &[[T; TILE]],
    sums: &mut [f64],
    prefetcher: &mut Prefetcher,
) {
    let stride = v.len();
    let rows = sums.len() / stride;
    for (sweep, v) in v.chunks(TARGETS).enumerate() {
        let (band, sums) = (&band[..rows.next_multiple_of(GROUP)], &mut sums[sweep * TARGETS..]);
        dispatch!(level, simd => match v.len() {
            1 => gather_some::<_, T, GROUP, 1>(simd, band, width, v, sums, stride, prefetcher),
            2 => gather_some::<_, T, GROUP, 2>(simd, band, width, v, sums, stride, prefetcher),
            3 => gather_some::<_, T, 3, 3>(simd, band, width, v, sums, stride, prefetcher),
            4 => gather_some::<_, T, 3, 4>(simd, band, width, v, sums, stride, prefetcher),
            _ => gather_some::<_, T, 2, TARGETS>(simd, band, width, v, sums, stride, prefetcher),
        });
    }
}

#[inline(always)]
fn gather_some<S: Simd, T: Real, const ROWS: usize, const COLUMNS: usize>(
    simd: S,
    band: &[[T; TILE]],
    width: usize,
    v: &[[T; TILE]],
    sums: &mut [f64],
    stride: usize,
    prefetcher: &mut Prefetcher,
) {
    let (lanes, v) = (T::Native::<S>::LEN, &v[..COLUMNS]);
    let (mut cursor, step) =
        (*prefetcher, prefetcher.stride(ROWS * COLUMNS * lanes * size_of::<T>()));
    for (rows, sums) in band.as_chunks::<ROWS>().0.iter().zip(sums.chunks_mut(ROWS * stride)) {
        let mut totals = [[T::Native::<S>::splat(simd, T::default()); COLUMNS]; ROWS];
        for at in vectors(width, lanes) {
            cursor.advance(step);
            for t in 0..COLUMNS {
                let weight = T::Native::<S>::from_slice(simd, &v[t][at..at + lanes]);
                for i in 0..ROWS {
                    let value = T::Native::<S>::from_slice(simd, &rows[i][at..at + lanes]);
                    totals[i][t] = value.mul_add(weight, totals[i][t]);
                }
            }
        }
        let mut reduced = [[T::default(); COLUMNS]; ROWS];
        for i in 0..ROWS {
            for t in 0..COLUMNS {
                reduced[i][t] = totals[i][t].reduce_sum();
            }
        }
        for (sums, reduced) in sums.chunks_mut(stride).zip(reduced) {
            sums.iter_mut().zip(reduced).for_each(|(sum, total)| *sum += total.wide());
        }
    }
    *prefetcher = cursor;
}

/// sums[t][j] += Σᵢ band[i][j]·v[t][top + i] over `width` columns, adding the rows in order.
pub fn scatter<T: Real>(
    level: Level,
    band: &[[T; TILE]],
    width: usize,
    v: &[[T; TILE]],
    top: usize,
    sums: &mut [[T; TILE]],
    prefetcher: &mut Prefetcher,
) {
    for (v, sums) in v.chunks(TARGETS).zip(sums.chunks_mut(TARGETS)) {
        dispatch!(level, simd => match v.len() {
            1 => scatter_some::<_, T, 1>(simd, band, width, v, top, sums, prefetcher),
            2 => scatter_some::<_, T, 2>(simd, band, width, v, top, sums, prefetcher),
            3 => scatter_some::<_, T, 3>(simd, band, width, v, top, sums, prefetcher),
            4 => scatter_some::<_, T, 4>(simd, band, width, v, top, sums, prefetcher),
            _ => scatter_some::<_, T, TARGETS>(simd, band, width, v, top, sums, prefetcher),
        });
    }
}

#[inline(always)]
fn scatter_some<S: Simd, T: Real, const COLUMNS: usize>(
    simd: S,
    band: &[[T; TILE]],
    width: usize,
    v: &[[T; TILE]],
    top: usize,
    sums: &mut [[T; TILE]],
    prefetcher: &mut Prefetcher,
) {
    let (lanes, v, sums) = (T::Native::<S>::LEN, &v[..COLUMNS], &mut sums[..COLUMNS]);
    let weights: [&[T]; COLUMNS] = std::array::from_fn(|t| &v[t][top..][..band.len()]);
    let (mut cursor, step) = (*prefetcher, prefetcher.stride(2 * COLUMNS * lanes * size_of::<T>()));
    for at in vectors(width, 2 * lanes) {
        let (first, second) = (at..at + lanes, at + lanes..at + 2 * lanes);
        let mut totals = [[T::Native::<S>::splat(simd, T::default()); 2]; COLUMNS];
        for t in 0..COLUMNS {
            totals[t][0] = SimdBase::from_slice(simd, &sums[t][first.clone()]);
            totals[t][1] = SimdBase::from_slice(simd, &sums[t][second.clone()]);
        }
        for (i, row) in band.iter().enumerate() {
            cursor.advance(step);
            let a = T::Native::<S>::from_slice(simd, &row[first.clone()]);
            let b = T::Native::<S>::from_slice(simd, &row[second.clone()]);
            for t in 0..COLUMNS {
                let weight = T::Native::<S>::splat(simd, weights[t][i]);
                totals[t] = [a.mul_add(weight, totals[t][0]), b.mul_add(weight, totals[t][1])];
            }
        }
        for t in 0..COLUMNS {
            totals[t][0].store_slice(&mut sums[t][first.clone()]);
            totals[t][1].store_slice(&mut sums[t][second.clone()]);
        }
    }
    *prefetcher = cursor;
}
