//! Inner products of dense rows that are mostly zeros, as images, counts and indicators are.
//!
//! Z stays dense, in wide panels. Each value of X that is not zero multiplies one feature of a
//! panel, so a pair costs only those, at about two thirds of the full loop's rate.

use fearless_simd::prelude::*;

use super::panels::{RowTransform, interleave};
use super::{TILE, TilePosition, vectors};
use crate::engine::cpu::Cpu;
use crate::engine::cpu::buffer::Buffer;
use crate::engine::cpu::prefetch::Prefetcher;
use crate::engine::{Real, Rows};
use crate::error::Result;
use crate::kernel::dispatch;

/// The vectors across a panel.
const PANEL_VECTORS: usize = 8;
/// The most rows of Z in a panel, at any instruction set.
pub const MAX_PANEL_ROWS: usize = 16 * PANEL_VECTORS;
/// The features summed at a time. Every multiply-add needs a load, so that part of the panel must
/// fit in the first-level cache.
const DEPTH: usize = 64;
/// The largest fraction of nonzero values at which skipping zeros saves time.
pub const MAX_DENSITY: f64 = 0.55;

pub struct ZeroSkipping<T> {
    values: Buffer<T>,
    features: usize,
}

/// A band's values that are not zero: for each run of [`DEPTH`] features, row after row.
pub struct Nonzeros<T> {
    height: usize,
    values: Buffer<T>,
    /// Each value's place in its run.
    offsets: Vec<u8>,
    /// For each run, where each row's values end.
    ends: Vec<usize>,
}

/// Whether there are enough dense rows and features to look for zeros in.
pub fn is_candidate(z: &Rows) -> bool {
    !z.matrix.is_sparse() && z.features() >= DEPTH && z.len() >= MAX_PANEL_ROWS
}

impl<T: Real> Nonzeros<T> {
    pub fn new(height: usize, features: usize) -> Self {
        Self {
            height,
            values: Buffer::scratch(height * features),
            offsets: vec![0; height * features],
            ends: vec![0; height * features.div_ceil(DEPTH)],
        }
    }

    /// Sets one row, after all those before it.
    pub fn set(&mut self, at: usize, row: &[T]) {
        let (height, values) = (self.height, &mut self.values[..]);
        for (run, (row, ends)) in row.chunks(DEPTH).zip(self.ends.chunks_mut(height)).enumerate() {
            let mut end = if at == 0 { run * DEPTH * height } else { ends[at - 1] };
            for (offset, &value) in row.iter().enumerate() {
                (values[end], self.offsets[end]) = (value, offset as u8);
                end += usize::from(value != T::default());
            }
            ends[at] = end;
        }
    }
}

impl<T: Real> ZeroSkipping<T> {
    /// Packs Z, and writes each row's squared norm after the transform to `self_terms`.
    pub fn pack(
        cpu: &Cpu,
        transform: &RowTransform,
        z: &Rows,
        self_terms: &mut [T],
    ) -> Result<Self> {
        Ok(Self {
            values: interleave(cpu, transform, z, PANEL_VECTORS, self_terms)?,
            features: z.features(),
        })
    }

    pub fn roundings(&self) -> usize {
        DEPTH + self.features / DEPTH
    }

    /// The inner product of each of the band's rows with each row of the tile.
    pub fn sums(&self, place: &TilePosition, x: &Nonzeros<T>, out: &mut [[T; TILE]]) {
        let z = &self.values[place.tile * TILE * self.features..];
        let (width, out) = (place.columns().len(), &mut out[..place.rows.len()]);
        dispatch!(place.level, simd => sums(simd, x, z, self.features, width, out));
    }
}

#[inline(always)]
fn sums<S: Simd, T: Real>(
    simd: S,
    x: &Nonzeros<T>,
    z: &[T],
    features: usize,
    width: usize,
    out: &mut [[T; TILE]],
) {
    let (lanes, values) = (T::Native::<S>::LEN, &x.values[..]);
    let span = PANEL_VECTORS * lanes;
    // A few rows read so little of a panel that prefetching all of it would be wasted.
    let lines = if out.len() < 12 { 0 } else { DEPTH * span * size_of::<T>() / 64 / out.len() + 1 };
    for at in vectors(width, span) {
        for (run, ends) in x.ends.chunks_exact(x.height).enumerate() {
            let panel = &z[at * features + run * DEPTH * span..];
            let next = &panel[DEPTH.min(features - run * DEPTH) * span..];
            let (mut prefetcher, mut end) = (Prefetcher::over(next, 1), run * DEPTH * x.height);
            for (out, &row_end) in out.iter_mut().zip(ends) {
                (0..lines).for_each(|_| prefetcher.advance(64));
                let entries = std::mem::replace(&mut end, row_end)..row_end;
                if run > 0 && entries.is_empty() {
                    continue;
                }
                let mut totals = [T::Native::<S>::splat(simd, T::default()); PANEL_VECTORS];
                for (&value, &offset) in values[entries.clone()].iter().zip(&x.offsets[entries]) {
                    let (x, first) =
                        (T::Native::<S>::splat(simd, value), usize::from(offset) * span);
                    let z = &panel[first..first + span];
                    for vector in 0..PANEL_VECTORS {
                        let z = T::Native::<S>::from_slice(simd, &z[vector * lanes..][..lanes]);
                        totals[vector] = x.mul_add(z, totals[vector]);
                    }
                }
                let out = &mut out[at..at + span];
                for (vector, mut total) in totals.into_iter().enumerate() {
                    let slot = &mut out[vector * lanes..][..lanes];
                    if run > 0 {
                        total += T::Native::<S>::from_slice(simd, slot);
                    }
                    total.store_slice(slot);
                }
            }
        }
    }
}
