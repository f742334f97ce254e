//! Dense rows: Z transposed into panels, and the register-blocked loop over them.

use std::sync::Arc;

use fearless_simd::{Level, prelude::*};

use super::packed::squared_norm;
use super::{GROUP, TILE, TilePosition, vectors};
use crate::data::{Float, Row, with_slice};
use crate::engine::cpu::Cpu;
use crate::engine::cpu::algebra::MEMORY_COST;
use crate::engine::cpu::buffer::Buffer;
use crate::engine::cpu::prefetch::Prefetcher;
use crate::engine::{Real, Rows};
use crate::error::Result;
use crate::kernel::{Atom, dispatch, inverse_norm};

/// The features summed at a time, so that this much of a panel stays in the first-level cache.
const DEPTH: usize = 256;

/// The rows that are written to a panel in one sweep. The narrowest panel has this many.
const TOGETHER: usize = 4;

/// What is summed over the features of a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Term {
    /// xz
    Product,
    /// (x − z)²
    Square,
    /// (w(x − z))²
    ScaledSquare,
    /// w|x − z|
    Absolute,
    /// (x − z)² / (x + z)
    Chi2,
}

impl Term {
    /// Every term, in the order of its number. A const parameter can hold the number, but no enum.
    const ALL: [Self; 5] =
        [Self::Product, Self::Square, Self::ScaledSquare, Self::Absolute, Self::Chi2];
}

/// The change of coordinates that rows go through as they are loaded: (x − center)·scale, and for
/// the cosine, division by the norm.
pub struct RowTransform {
    center: Vec<f64>,
    scale: Vec<f64>,
    /// The factors that the norm is taken with, if rows are normalized.
    normalize: Option<Option<Arc<[f64]>>>,
}

impl RowTransform {
    pub fn new(features: usize) -> Self {
        Self { center: vec![0.0; features], scale: vec![1.0; features], normalize: None }
    }

    pub fn scaled(mut self, atom: &Atom) -> Self {
        if let Some(factors) = &atom.factors {
            self.scale.copy_from_slice(factors);
        }
        self.normalize = atom.statistic.normalizes_rows().then(|| atom.factors.clone());
        self
    }

    /// Centers on the mean of a sample, since any point near the middle will do.
    pub fn centered(mut self, z: &Rows) -> Self {
        let sample = z.evenly_spaced((z.len() / 8).clamp(128, 512));
        let share = 1.0 / sample.len() as f64;
        let (mut mean, mut transformed) = (vec![0.0; self.features()], vec![0.0; self.features()]);
        let unscaled = Self { normalize: self.normalize.clone(), ..Self::new(self.features()) };
        for row in 0..sample.len() {
            unscaled.apply(sample.row(row), &mut transformed);
            mean.iter_mut().zip(&transformed).for_each(|(mean, value)| *mean += share * value);
        }
        self.center = mean;
        self
    }

    /// Takes the center back to 0 in all but the `chosen` features, so that zeros stay zeros.
    pub fn only_in(mut self, chosen: impl Fn(usize) -> bool) -> Self {
        (0..self.features()).filter(|&j| !chosen(j)).for_each(|j| self.center[j] = 0.0);
        self
    }

    pub fn features(&self) -> usize {
        self.center.len()
    }

    pub fn apply<T: Real>(&self, row: Row, out: &mut [T]) {
        let unit =
            self.normalize.as_ref().map_or(1.0, |factors| inverse_norm(row, factors.as_deref()));
        if row.columns.is_none() {
            with_slice!(
                row.values,
                |values| dispatch!(Level::new(), _ => self.apply_dense(values, unit, out))
            );
            return;
        }
        let transformed =
            |j: usize, value: f64| T::nearest((value * unit - self.center[j]) * self.scale[j]);
        out.iter_mut().enumerate().for_each(|(j, slot)| *slot = transformed(j, 0.0));
        row.for_each(|j, value| out[j] = transformed(j, value));
    }

    #[inline(always)]
    fn apply_dense<U: Float, T: Real>(&self, values: &[U], unit: f64, out: &mut [T]) {
        for (((slot, &value), center), scale) in
            out.iter_mut().zip(values).zip(&self.center).zip(&self.scale)
        {
            *slot = T::nearest((value.into() * unit - center) * scale);
        }
    }
}

/// Z in panels `panel_vectors` vectors wide, each holding its rows feature by feature. Each row's
/// squared norm after the transform goes to `self_terms`.
pub fn interleave<T: Real>(
    cpu: &Cpu,
    transform: &RowTransform,
    z: &Rows,
    panel_vectors: usize,
    self_terms: &mut [T],
) -> Result<Buffer<T>> {
    fn lanes<S: Simd, T: Real>(_: S) -> usize {
        T::Native::<S>::LEN
    }
    let (features, width) =
        (z.features(), panel_vectors * dispatch!(cpu.level, simd => lanes::<_, T>(simd)));
    let mut values = Buffer::zeroed(z.len().next_multiple_of(width) * features)?;
    let work = values.chunks_mut(TILE * features).zip(self_terms.chunks_mut(TILE)).enumerate();
    cpu.workers.run(3.0 * MEMORY_COST * (z.len() * features) as f64, |scope| {
        scope.for_each(
            work,
            || std::array::from_fn::<_, TOGETHER, _>(|_| vec![T::default(); features]),
            |rows, (tile, (values, self_terms))| {
                let self_terms = &mut self_terms[..super::span(z, tile).len()];
                for (group, self_terms) in self_terms.chunks_mut(TOGETHER).enumerate() {
                    let at = group * TOGETHER;
                    for (i, (row, self_term)) in rows.iter_mut().zip(&mut *self_terms).enumerate() {
                        transform.apply(z.row(tile * TILE + at + i), row);
                        *self_term = T::nearest(squared_norm(row));
                    }
                    rows[self_terms.len()..].iter_mut().for_each(|row| row.fill(T::default()));
                    let rows = rows.each_ref().map(|row| &row[..features]);
                    let panel = values[at / width * width * features..].chunks_exact_mut(width);
                    for (j, slots) in (0..features).zip(panel) {
                        slots[at % width..][..TOGETHER].copy_from_slice(&rows.map(|row| row[j]));
                    }
                }
            },
        );
    })?;
    Ok(values)
}

/// Z in panels two vectors wide.
pub struct Panels<T> {
    values: Buffer<T>,
    term: Term,
    /// The w of the terms that have one.
    weights: Vec<T>,
}

impl<T: Real> Panels<T> {
    /// Packs Z, and writes each row's squared norm after the transform to `self_terms`.
    pub fn pack(
        cpu: &Cpu,
        transform: &RowTransform,
        term: Term,
        atom: &Atom,
        z: &Rows,
        self_terms: &mut [T],
    ) -> Result<Self> {
        let values = interleave(cpu, transform, z, 2, self_terms)?;
        let weights = (0..z.features())
            .map(|j| T::nearest(atom.factors.as_ref().map_or(1.0, |factors| factors[j])));
        Ok(Self { values, term, weights: weights.collect() })
    }

    pub fn roundings(&self) -> usize {
        self.weights.len().min(DEPTH) + self.weights.len() / DEPTH
    }

    /// Sums the term over the features, for each of the band's rows `x` and each row of the tile.
    pub fn sums(&self, place: &TilePosition, x: &[T], out: &mut [[T; TILE]]) {
        match place.rows.len() {
            1 => self.sums_by::<1>(place, x, out),
            _ => self.sums_by::<GROUP>(place, x, out),
        }
    }

    fn sums_by<const ROWS: usize>(&self, place: &TilePosition, x: &[T], out: &mut [[T; TILE]]) {
        let out = out[..place.rows.len().next_multiple_of(ROWS)].as_chunks_mut().0;
        let (z, width) =
            (&self.values[place.tile * TILE * self.weights.len()..], place.columns().len());
        macro_rules! for_terms {
            ($($term:ident)*) => {
                dispatch!(place.level, simd => match self.term {
                    $(Term::$term => sums::<_, T, ROWS, { Term::$term as u8 }>(
                        simd, x, z, &self.weights, width, out,
                    ),)*
                })
            };
        }
        for_terms!(Product Square ScaledSquare Absolute Chi2);
    }
}

#[inline(always)]
fn sums<S: Simd, T: Real, const ROWS: usize, const TERM: u8>(
    simd: S,
    x: &[T],
    z: &[T],
    weights: &[T],
    width: usize,
    out: &mut [[[T; TILE]; ROWS]],
) {
    let (features, lanes) = (weights.len(), T::Native::<S>::LEN);
    let step = features.div_ceil(features.div_ceil(DEPTH));
    for start in (0..features).step_by(step) {
        let depth = step.min(features - start);
        let lines = if depth > 32 && ROWS > 1 {
            (depth * 2 * lanes * size_of::<T>() / 64).div_ceil(out.len().max(1))
        } else {
            0
        };
        for at in vectors(width, 2 * lanes) {
            let panel = &z[at * features + start * 2 * lanes..][..depth * 2 * lanes];
            // The next panel is prefetched while this one is used, a part with each group of rows.
            let next = z.get((at + 2 * lanes) * features + start * 2 * lanes..).unwrap_or_default();
            let mut prefetcher = Prefetcher::over(next, 1);
            for (group, out) in out.iter_mut().enumerate() {
                (0..lines).for_each(|_| prefetcher.advance(64));
                let x = &x[group * ROWS * features + start..];
                let totals =
                    block::<S, T, ROWS, TERM>(simd, x, features, panel, &weights[start..][..depth]);
                for (out, totals) in out.iter_mut().zip(totals) {
                    for (half, mut total) in totals.into_iter().enumerate() {
                        let slot = &mut out[at + half * lanes..][..lanes];
                        if start > 0 {
                            total += T::Native::<S>::from_slice(simd, slot);
                        }
                        total.store_slice(slot);
                    }
                }
            }
        }
    }
}

/// Some rows of X against one panel. With six rows, twelve sums stay in registers and each feature
/// takes eight loads.
#[inline(always)]
fn block<S: Simd, T: Real, const ROWS: usize, const TERM: u8>(
    simd: S,
    x: &[T],
    stride: usize,
    panel: &[T],
    weights: &[T],
) -> [[T::Native<S>; 2]; ROWS] {
    let (lanes, depth) = (T::Native::<S>::LEN, weights.len());
    let mut rows = [&x[..depth]; ROWS];
    for (i, row) in rows.iter_mut().enumerate() {
        *row = &x[i * stride..][..depth];
    }
    let mut totals = [[T::Native::<S>::splat(simd, T::default()); 2]; ROWS];
    for (k, z) in (0..depth).zip(panel.chunks_exact(2 * lanes)) {
        let z = [
            T::Native::<S>::from_slice(simd, &z[..lanes]),
            T::Native::<S>::from_slice(simd, &z[lanes..]),
        ];
        for i in 0..ROWS {
            let x = T::Native::<S>::splat(simd, rows[i][k]);
            totals[i][0] = add_term::<S, T, TERM>(totals[i][0], x, z[0], weights[k]);
            totals[i][1] = add_term::<S, T, TERM>(totals[i][1], x, z[1], weights[k]);
        }
    }
    totals
}

#[inline(always)]
fn add_term<S: Simd, T: Real, const TERM: u8>(
    total: T::Native<S>,
    x: T::Native<S>,
    z: T::Native<S>,
    w: T,
) -> T::Native<S> {
    let difference = x - z;
    match const { Term::ALL[TERM as usize] } {
        Term::Product => x.mul_add(z, total),
        Term::Square => difference.mul_add(difference, total),
        Term::ScaledSquare => (difference * w).mul_add(difference * w, total),
        Term::Absolute => difference.abs().mul_add(w, total),
        Term::Chi2 => difference.mul_add(difference / (x + z).max(T::TINY), total),
    }
}
