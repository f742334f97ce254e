//! The cosine on vectors, for random Fourier features.

use std::f64::consts::TAU;

use fearless_simd::prelude::*;

use super::Cpu;

use crate::data::Precision;
use crate::engine::Real;
use crate::error::Result;
use crate::kernel::dispatch;

/// The columns that a thread takes at a time.
const RUN: usize = 32;
/// The lanes of the widest vector.
const WIDEST: usize = 16;

impl Cpu {
    /// Writes amplitude·cos(aᵢⱼ + phasesᵢ), column after column.
    pub fn cosines<T: Real>(
        &self,
        angles: &[T],
        phases: &[f64],
        amplitude: f64,
        out: &mut [T],
    ) -> Result<()> {
        // The Taylor series of sin 2πu. For |u| ≤ ¼, later terms are below the rounding error.
        let terms = if T::PRECISION == Precision::Single { 6 } else { 11 };
        let next = |term: &mut f64, k: u32| {
            let factor = -TAU * TAU / f64::from((2 * k + 2) * (2 * k + 3));
            Some(T::nearest(std::mem::replace(term, *term * factor)))
        };
        let series: Vec<T> = (0..terms).scan(amplitude * TAU, next).collect();
        let turns: Vec<T> = phases.iter().map(|phase| T::nearest(phase / TAU)).collect();
        let (length, cost) = (RUN * turns.len(), 64.0 * out.len() as f64);
        let runs = out.chunks_mut(length).zip(angles.chunks(length));
        self.workers.for_each(cost, runs, |(out, angles)| {
            for (out, angles) in out.chunks_mut(turns.len()).zip(angles.chunks(turns.len())) {
                dispatch!(self.level, simd => column(simd, angles, &turns, &series, out));
            }
        })
    }
}

#[inline(always)]
fn column<S: Simd, T: Real>(simd: S, angles: &[T], turns: &[T], series: &[T], out: &mut [T]) {
    let lanes = T::Native::<S>::LEN;
    let whole = out.len() - out.len() % lanes;
    for at in (0..whole).step_by(lanes) {
        vector(
            simd,
            &angles[at..][..lanes],
            &turns[at..][..lanes],
            series,
            &mut out[at..][..lanes],
        );
    }
    let ([mut a, mut t, mut last], rest) = ([[T::nearest(0.0); WIDEST]; 3], out.len() - whole);
    a[..rest].copy_from_slice(&angles[whole..]);
    t[..rest].copy_from_slice(&turns[whole..]);
    vector(simd, &a[..lanes], &t[..lanes], series, &mut last[..lanes]);
    out[whole..].copy_from_slice(&last[..rest]);
}

/// cos 2πt = sin 2π(¼ − |t − n|), where n is the integer nearest to t.
#[inline(always)]
fn vector<S: Simd, T: Real>(simd: S, angles: &[T], turns: &[T], series: &[T], out: &mut [T]) {
    let [angles, turns] =
        [T::Native::<S>::from_slice(simd, angles), T::Native::<S>::from_slice(simd, turns)];
    let t = angles.mul_add(T::nearest(1.0 / TAU), turns);
    let u = T::Native::<S>::splat(simd, T::nearest(0.25)) - (t - t.round_ties_even()).abs();
    let (square, mut sum) = (u * u, T::Native::<S>::splat(simd, T::nearest(0.0)));
    for &term in series.iter().rev() {
        sum = sum.mul_add(square, term);
    }
    (sum * u).store_slice(out);
}
