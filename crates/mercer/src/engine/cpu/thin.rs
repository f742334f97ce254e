//! Products of a large matrix with a few columns. Memory bandwidth limits them, so the large matrix
//! is read once, in long runs that the CPU can prefetch, and is never repacked.

use fearless_simd::prelude::*;

use super::Cpu;
use super::algebra::MEMORY_COST;
use super::dense::Dense;
use crate::engine::{Op, Real, Shaped};
use crate::error::Result;
use crate::kernel::dispatch;

/// The columns of A that are read side by side.
const STREAMS: usize = 8;
/// The rows in a run. It is long, but the thin matrix's part still fits in cache. It is not a
/// multiple of a page, so that consecutive runs fall in different cache sets.
const RUN: usize = 4096 + 64;

pub fn is_suitable<T: Real>(a: &Op<Dense<T>>, b: &Dense<T>) -> bool {
    let (Op::Plain(a) | Op::Transposed(a)) = a;
    (2..=16).contains(&b.columns()) && a.rows() >= RUN && a.columns() >= 16 * STREAMS
}

/// Up to [`STREAMS`] columns from `first` on, over a run of rows. The last stands in for any
/// missing.
fn streams<T: Real>(a: &Dense<T>, first: usize, top: usize) -> [&[T]; STREAMS] {
    std::array::from_fn(|at| {
        &a.column((first + at).min(a.columns() - 1))[top..a.rows().min(top + RUN)]
    })
}

pub fn add_product<T: Real>(
    cpu: &Cpu,
    out: &mut Dense<T>,
    factor: f64,
    a: Op<Dense<T>>,
    b: &Dense<T>,
) -> Result<()> {
    assert_eq!((out.rows(), out.columns(), b.rows()), (a.shape().0, b.columns(), a.shape().1));
    let (cost, targets) =
        ((out.rows() * b.rows()) as f64 * (b.columns() as f64 + MEMORY_COST), b.columns());
    let height = if let Op::Plain(_) = a { RUN } else { 16 * STREAMS };
    let mut sums = vec![T::default(); out.rows().next_multiple_of(height) * targets];
    let parts = sums.chunks_exact_mut(height * targets).enumerate();
    cpu.workers.for_each(cost, parts, |(part, sums)| match a {
        Op::Plain(a) => {
            for first in (0..a.columns()).step_by(STREAMS) {
                let weight =
                    |t: usize, at: usize| b.column(t).get(first + at).copied().unwrap_or_default();
                let weights: Vec<[T; STREAMS]> =
                    (0..targets).map(|t| std::array::from_fn(|at: usize| weight(t, at))).collect();
                let streams = streams(a, first, part * RUN);
                dispatch!(cpu.level, simd => mix(simd, streams, &weights, sums));
            }
        }
        Op::Transposed(a) => {
            for top in (0..a.rows()).step_by(RUN) {
                for first in (0..height.min(a.columns() - part * height)).step_by(STREAMS) {
                    let (streams, sums) =
                        (streams(a, part * height + first, top), &mut sums[first..]);
                    dispatch!(cpu.level, simd => dots(simd, streams, b, top, sums, height));
                }
            }
        }
    })?;
    for (t, column) in out.columns_mut().enumerate() {
        for (run, sums) in
            column.chunks_mut(height).zip(sums.chunks_exact(height).skip(t).step_by(targets))
        {
            run.iter_mut().zip(sums).for_each(|(value, &sum)| *value += T::nearest(factor) * sum);
        }
    }
    Ok(())
}

/// sums[t·RUN + i] += Σₛ streams[s][i]·weights[t][s].
#[inline(always)]
fn mix<S: Simd, T: Real>(
    simd: S,
    streams: [&[T]; STREAMS],
    weights: &[[T; STREAMS]],
    sums: &mut [T],
) {
    let (lanes, length) = (T::Native::<S>::LEN, streams[0].len());
    for at in (0..length / lanes).map(|vector| vector * lanes) {
        let mut values = [T::Native::<S>::splat(simd, T::default()); STREAMS];
        for (value, stream) in values.iter_mut().zip(streams) {
            *value = SimdBase::from_slice(simd, &stream[at..at + lanes]);
        }
        for (weights, t) in weights.iter().zip(0..) {
            let slot = &mut sums[t * RUN + at..][..lanes];
            let (mut even, mut odd) =
                (T::Native::<S>::from_slice(simd, slot), values[1] * weights[1]);
            for s in (0..STREAMS).filter(|&s| s != 1) {
                let total = if s % 2 == 0 { &mut even } else { &mut odd };
                *total = values[s].mul_add(weights[s], *total);
            }
            (even + odd).store_slice(slot);
        }
    }
    for i in length / lanes * lanes..length {
        for (t, weights) in weights.iter().enumerate() {
            sums[t * RUN + i] +=
                streams.iter().zip(weights).map(|(stream, &weight)| stream[i] * weight).sum::<T>();
        }
    }
}

/// sums[t·stride + s] += ⟨streams[s], column t of B from `top` on⟩.
#[inline(always)]
fn dots<S: Simd, T: Real>(
    simd: S,
    streams: [&[T]; STREAMS],
    b: &Dense<T>,
    top: usize,
    sums: &mut [T],
    stride: usize,
) {
    let (lanes, length) = (T::Native::<S>::LEN, streams[0].len());
    // The streams' next few lines meet every column of B before they leave the first-level cache.
    const PIECE: usize = 512;
    for (start, t) in
        (0..length).step_by(PIECE).flat_map(|start| (0..b.columns()).map(move |t| (start, t)))
    {
        let length = PIECE.min(length - start);
        let (streams, top) = (streams.map(|stream| &stream[start..start + length]), top + start);
        let (column, mut totals) =
            (&b.column(t)[top..top + length], [T::Native::<S>::splat(simd, T::default()); STREAMS]);
        for at in (0..length / lanes).map(|vector| vector * lanes) {
            let weight = T::Native::<S>::from_slice(simd, &column[at..at + lanes]);
            for (total, stream) in totals.iter_mut().zip(streams) {
                *total = T::Native::<S>::from_slice(simd, &stream[at..at + lanes])
                    .mul_add(weight, *total);
            }
        }
        for (s, (total, stream)) in totals.into_iter().zip(streams).enumerate() {
            let rest = (length / lanes * lanes..length).map(|i| stream[i] * column[i]).sum::<T>();
            sums[t * stride + s] += total.reduce_sum() + rest;
        }
    }
}
