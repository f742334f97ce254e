//! Inner products of dense rows that are mostly zeros, as images, counts and indicators are.
//!
//! Z stays dense, in wide panels. Each value of X that is not zero multiplies one feature of a
//! panel, so a pair costs only those, at about two thirds of the full loop's rate.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::panels::{Frame, interleave};
use super::{Place, TILE, vectors};
use crate::engine::cpu::Cpu;
use crate::engine::cpu::buffer::Buffer;
use crate::engine::cpu::prefetch::Ahead;
use crate::engine::{Real, Rows};
use crate::error::Result;
use crate::kernel::dispatch;

/// The vectors across a panel.
const WAYS: usize = 8;
/// The most rows of Z in a panel, at any instruction set.
pub const WIDEST: usize = 16 * WAYS;
/// The features summed at a go. Every multiply-add has a load, so they must be in the first-level cache.
const DEPTH: usize = 64;
/// The share of values that may be other than zero, for skipping the rest to pay.
pub const MOST_FILLED: f64 = 0.55;

pub struct Skips<T> {
    values: Buffer<T>,
    features: usize,
}

/// A band's values that are not zero: for each run of [`DEPTH`] features, row after row.
pub struct Nonzeros<T> {
    height: usize,
    values: Buffer<T>,
    /// Each value's place in its run.
    places: Vec<u8>,
    /// For each run, where each row's values end.
    ends: Vec<usize>,
}

/// Whether there are enough dense rows and features to look for zeros in.
pub fn may_suit(z: &Rows) -> bool {
    !z.matrix.is_sparse() && z.features() >= DEPTH && z.len() >= WIDEST
}

impl<T: Real> Nonzeros<T> {
    pub fn new(height: usize, features: usize) -> Self {
        Self {
            height,
            values: Buffer::scratch(height * features),
            places: vec![0; height * features],
            ends: vec![0; height * features.div_ceil(DEPTH)],
        }
    }

    /// Sets one row, after all those before it.
    pub fn set(&mut self, at: usize, row: &[T]) {
        let (height, values) = (self.height, &mut self.values[..]);
        for (run, (row, ends)) in row.chunks(DEPTH).zip(self.ends.chunks_mut(height)).enumerate() {
            let mut end = if at == 0 { run * DEPTH * height } else { ends[at - 1] };
            for (place, &value) in row.iter().enumerate() {
                (values[end], self.places[end]) = (value, place as u8);
                end += usize::from(value != T::default());
            }
            ends[at] = end;
        }
    }
}

impl<T: Real> Skips<T> {
    /// Packs Z, and writes each row's squared norm in the frame to `own`.
    pub fn pack(cpu: &Cpu, frame: &Frame, z: &Rows, own: &mut [T]) -> Result<Self> {
        Ok(Self { values: interleave(cpu, frame, z, WAYS, own)?, features: z.features() })
    }

    pub fn roundings(&self) -> usize {
        DEPTH + self.features / DEPTH
    }

    /// The inner product of each of the band's rows with each row of the tile.
    pub fn sums(&self, place: &Place, x: &Nonzeros<T>, out: &mut [[T; TILE]]) {
        let z = &self.values[place.tile * TILE * self.features..];
        let (width, out) = (place.columns().len(), &mut out[..place.rows.len()]);
        dispatch!(place.level, simd => sums(simd, x, z, self.features, width, out));
    }
}

#[simd]
fn sums<S: Simd, T: Real>(
    simd: S,
    x: &Nonzeros<T>,
    z: &[T],
    features: usize,
    width: usize,
    out: &mut [[T; TILE]],
) {
    let (lanes, values) = (T::Native::<S>::LEN, &x.values[..]);
    let span = WAYS * lanes;
    // A few rows read too little of a panel for all of it to be worth fetching.
    let lines = if out.len() < 12 { 0 } else { DEPTH * span * size_of::<T>() / 64 / out.len() + 1 };
    for at in vectors(width, span) {
        for (run, ends) in x.ends.chunks_exact(x.height).enumerate() {
            let panel = &z[at * features + run * DEPTH * span..];
            let next = &panel[DEPTH.min(features - run * DEPTH) * span..];
            let (mut ahead, mut end) = (Ahead::over(next, 1), run * DEPTH * x.height);
            for (out, &own_end) in out.iter_mut().zip(ends) {
                (0..lines).for_each(|_| ahead.advance(64));
                let own = std::mem::replace(&mut end, own_end)..own_end;
                if run > 0 && own.is_empty() {
                    continue;
                }
                let mut totals = [T::Native::<S>::splat(simd, T::default()); WAYS];
                for (&value, &place) in values[own.clone()].iter().zip(&x.places[own]) {
                    let (x, first) =
                        (T::Native::<S>::splat(simd, value), usize::from(place) * span);
                    let z = &panel[first..first + span];
                    for way in 0..WAYS {
                        let z = T::Native::<S>::from_slice(simd, &z[way * lanes..][..lanes]);
                        totals[way] = x.mul_add(z, totals[way]);
                    }
                }
                let out = &mut out[at..at + span];
                for (way, mut total) in totals.into_iter().enumerate() {
                    let slot = &mut out[way * lanes..][..lanes];
                    if run > 0 {
                        total += T::Native::<S>::from_slice(simd, slot);
                    }
                    total.store_slice(slot);
                }
            }
        }
    }
}
