//! The features of a convolutional kernel. One line of patches at a time is gathered, normalized, compared
//! with the centers and pooled, so the patches never leave the cache.

use std::borrow::Cow;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::{Level, prelude::*};

use super::Cpu;
use super::algebra::precision_cost;
use super::tile::{GROUP, TILE, apply_profile};
use crate::data::{Array, Convolution, ImageShape, LearnedLayer, Matrix, Row};
use crate::engine::{Budget, Real};
use crate::error::{Error, Result};
use crate::kernel::{Profile, dispatch};

/// The most images in one task, which are projected together.
const RUN: usize = 48;
/// The vectors of a product's columns that are summed together.
const VECTORS: usize = 2;

/// The right-hand side of a product, with its rows filled up to whole runs of vectors.
struct Operand<T> {
    values: Vec<T>,
    width: usize,
}

/// A layer, ready for its images.
struct Stage<T> {
    input: ImageShape,
    output: ImageShape,
    patch_size: usize,
    positions: [usize; 2],
    gamma: f64,
    whitening: Option<Operand<T>>,
    /// They are negated, since the kernel decays with 1 − ⟨x, z⟩.
    centers: Operand<T>,
    normalization: Operand<T>,
    /// Down and across, each position's weight in each cell.
    pooling: [Vec<T>; 2],
}

#[derive(Default)]
struct Scratch<T> {
    image: Vec<T>,
    patches: Vec<T>,
    whitened: Vec<T>,
    values: Vec<T>,
    /// For each cell across, each patch's weight in it times the patch's norm.
    weights: Vec<T>,
    /// The places across of the patches that are not zero.
    places: Vec<usize>,
    line: Vec<T>,
    pooled: Vec<T>,
    /// The features of a task's images, before they are projected.
    unprojected: Vec<T>,
}

impl Cpu {
    /// The features of each image.
    pub fn convolve<T: Real>(
        &self,
        convolution: &Convolution,
        images: &Matrix,
        budget: Budget,
    ) -> Result<Matrix<'static>> {
        fn lanes<S: Simd, T: Real>(_: S) -> usize {
            T::Native::<S>::LEN
        }
        let (count, width) = (images.rows(), convolution.features());
        let task = format!("a feature map of {count} × {width}");
        budget.spend(count as f64 * width as f64 * size_of::<T>() as f64, &task)?;
        let step = VECTORS * dispatch!(self.level, simd => lanes::<_, T>(simd));
        let stages = Vec::from_iter(
            convolution.stages().map(|(layer, input)| Stage::<T>::new(layer, input, step)),
        );
        let cost: f64 = convolution
            .stages()
            .map(|(layer, input)| layer.settings.cost(input, layer.whitening.is_some()))
            .sum();
        let depth = convolution.output().features();
        let projection = convolution
            .projection
            .as_ref()
            .map(|own| own.values::<T>().map_or_else(|| Cow::Owned(own.to_vec()), Cow::Borrowed));
        let mut features = vec![T::default(); count * width];
        let work = features.chunks_mut(RUN * width).enumerate();
        self.workers.run(count as f64 * cost * precision_cost::<T>(), |scope| {
            scope.for_each(work, Scratch::default, |scratch, (run, out)| {
                let rows = run * RUN..run * RUN + out.len() / width;
                scratch.unprojected.clear();
                for row in rows.clone() {
                    if scope.is_cancelled() {
                        return;
                    }
                    let size = load(images.row(row), images.columns(), &mut scratch.image);
                    stages.iter().for_each(|stage| stage.apply(self.level, scratch));
                    scratch
                        .unprojected
                        .extend(scratch.image.iter().map(|value| T::nearest(size * value.wide())));
                }
                let Some(projection) = &projection else {
                    return out.copy_from_slice(&scratch.unprojected);
                };
                matmul(
                    MatMut::from_column_major_slice_mut(out, width, rows.len()),
                    Accum::Replace,
                    MatRef::from_column_major_slice(projection, width, depth),
                    MatRef::from_column_major_slice(&scratch.unprojected, depth, rows.len()),
                    T::nearest(1.0),
                    Par::Seq,
                );
            });
        })?;
        Matrix::dense(features, count, width).map_err(|_| Error::overflow())
    }
}

/// Loads an image divided by its greatest magnitude, which it returns. The features grow in proportion to
/// the image, and this way no square overflows.
fn load<T: Real>(row: Row, features: usize, image: &mut Vec<T>) -> f64 {
    let mut size = 1e-300_f64;
    row.for_each(|_, value| size = if value.abs() > size { value.abs() } else { size });
    reset(image, features);
    let unit = size.recip();
    row.for_each(|j, value| image[j] = T::nearest(value * unit));
    size
}

fn reset<T: Real>(values: &mut Vec<T>, len: usize) {
    values.clear();
    values.resize(len, T::default());
}

/// Each position's weight in each cell. A cell is a Gaussian around its middle, of variance half the
/// square of its width, and its weights add up to 1.
fn pooling_weights<T: Real>(positions: usize, cells: usize) -> Vec<T> {
    let width = positions as f64 / cells as f64;
    let bell =
        |at: usize, cell: usize| (-((at as f64 + 0.5) / width - cell as f64 - 0.5).powi(2)).exp();
    let totals =
        Vec::from_iter((0..cells).map(|cell| (0..positions).map(|at| bell(at, cell)).sum::<f64>()));
    let weight = |at: usize| bell(at / cells, at % cells) / totals[at % cells];
    // Weights too small to matter would slow every product down, as subnormal numbers.
    let kept = |own: f64| if own > 1e-3 * T::PRECISION.roundoff() { own } else { 0.0 };
    (0..positions * cells).map(|at| T::nearest(kept(weight(at)))).collect()
}

impl<T: Real> Operand<T> {
    fn new(array: &Array, factor: f64, step: usize) -> Self {
        let width = array.columns().next_multiple_of(step);
        let entry =
            |at: usize| array[at / width].get(at % width).map_or(0.0, |value| factor * value);
        Self { values: (0..array.rows() * width).map(|at| T::nearest(entry(at))).collect(), width }
    }
}

impl<T: Real> Stage<T> {
    fn new(layer: &LearnedLayer, input: ImageShape, step: usize) -> Self {
        let (output, positions) = (layer.settings.output(input), layer.settings.positions(input));
        Self {
            input,
            output,
            patch_size: layer.settings.patch_size,
            positions,
            gamma: layer.settings.gamma,
            whitening: layer.whitening.as_ref().map(|own| Operand::new(own, 1.0, step)),
            centers: Operand::new(&layer.centers, -1.0, step),
            normalization: Operand::new(&layer.normalization, 1.0, step),
            pooling: [
                pooling_weights(positions[0], output.height),
                pooling_weights(positions[1], output.width),
            ],
        }
    }

    /// Replaces the scratch's image by this layer's output.
    fn apply(&self, level: Level, scratch: &mut Scratch<T>) {
        let (ImageShape { height, width, channels }, stride) = (self.output, self.centers.width);
        reset(&mut scratch.pooled, (height * width).next_multiple_of(GROUP) * stride);
        for (y, weights) in self.pooling[0].chunks_exact(height).enumerate() {
            if !self.pool_line(level, y, scratch) {
                continue;
            }
            let cells = scratch.pooled.chunks_exact_mut(width * stride).zip(weights);
            dispatch!(level, _ => {
                for (sums, &weight) in cells.filter(|(_, weight)| **weight != T::default()) {
                    for (sum, &value) in sums.iter_mut().zip(&scratch.line) {
                        *sum += weight * value;
                    }
                }
            });
        }
        // The normalization is linear, so it can wait until there are only the cells to apply it to.
        let Scratch { image, values, pooled, .. } = scratch;
        multiply(
            level,
            (pooled, stride, height * width),
            (&self.normalization.values, stride),
            0.0,
            values,
        );
        image.clear();
        values
            .chunks_exact(stride)
            .take(height * width)
            .for_each(|cell| image.extend_from_slice(&cell[..channels]));
    }

    /// Pools one line of patches across, into the scratch's line. Returns whether any is not zero.
    fn pool_line(&self, level: Level, y: usize, scratch: &mut Scratch<T>) -> bool {
        let Scratch { image, patches, whitened, values, weights, places, line, .. } = scratch;
        let (ImageShape { width, channels, .. }, cells) = (self.input, self.output.width);
        let (run, zero) = (self.patch_size * channels, T::default());
        let depth = run * self.patch_size;
        patches.resize(self.positions[1].next_multiple_of(GROUP) * depth, zero);
        places.clear();
        for x in 0..self.positions[1] {
            let patch = &mut patches[places.len() * depth..][..depth];
            for (down, slots) in patch.chunks_exact_mut(run).enumerate() {
                slots.copy_from_slice(&image[((y + down) * width + x) * channels..][..run]);
            }
            places.extend(patch.iter().any(|&value| value != zero).then_some(x));
        }
        let (count, mut rows) = (places.len(), (patches, depth));
        if count == 0 {
            return false;
        }
        if let Some(whitening) = &self.whitening {
            multiply(
                level,
                (rows.0, depth, count),
                (&whitening.values, whitening.width),
                0.0,
                whitened,
            );
            rows = (whitened, whitening.width);
        }

        reset(weights, cells.next_multiple_of(GROUP) * count);
        dispatch!(level, simd => {
            for (at, (patch, &x)) in rows.0.chunks_exact_mut(rows.1).zip(&*places).enumerate() {
                let norm = normalize(simd, patch);
                for (cell, &weight) in self.pooling[1][x * cells..][..cells].iter().enumerate() {
                    weights[cell * count + at] = weight * norm;
                }
            }
        });
        let stride = self.centers.width;
        multiply(level, (rows.0, rows.1, count), (&self.centers.values, stride), 1.0, values);
        values.resize((count * stride).next_multiple_of(TILE), zero);
        apply_profile(level, Profile::Decay { gamma: self.gamma }, values.as_chunks_mut().0, TILE);
        multiply(level, (weights, count, cells), (&values[..count * stride], stride), 0.0, line);
        true
    }
}

/// Scales a patch to unit length, and returns the length that it had.
#[inline(always)]
fn normalize<S: Simd, T: Real>(simd: S, patch: &mut [T]) -> T {
    let (runs, mut squares) =
        (patch.chunks_exact(T::Native::<S>::LEN), T::Native::<S>::splat(simd, T::default()));
    let rest: f64 = runs.remainder().iter().map(|value| value.wide().powi(2)).sum();
    for run in runs {
        let values = T::Native::<S>::from_slice(simd, run);
        squares = values.mul_add(values, squares);
    }
    // A patch whose squares underflow adds nothing that could be seen.
    let square = squares.reduce_sum().wide() + rest;
    let norm = if square > 1e8 * T::TINY.wide() { square.sqrt() } else { 0.0 };
    let unit = T::nearest(if norm > 0.0 { norm.recip() } else { 0.0 });
    patch.iter_mut().for_each(|value| *value *= unit);
    T::nearest(norm)
}

/// Writes `start` + A·B. A has `rows` rows that are `stride` apart, and room for a whole last group.
fn multiply<T: Real>(
    level: Level,
    a: (&[T], usize, usize),
    b: (&[T], usize),
    start: f64,
    out: &mut Vec<T>,
) {
    out.resize(a.2.next_multiple_of(GROUP) * b.1, T::default());
    dispatch!(level, simd => multiply_with(simd, (a.0, a.1), b, T::nearest(start), out));
}

#[inline(always)]
fn multiply_with<S: Simd, T: Real>(
    simd: S,
    (a, stride): (&[T], usize),
    (b, width): (&[T], usize),
    start: T,
    out: &mut [T],
) {
    let (lanes, depth) = (T::Native::<S>::LEN, b.len() / width);
    for (group, out) in a.chunks_exact(GROUP * stride).zip(out.chunks_exact_mut(GROUP * width)) {
        let mut rows = [&group[..depth]; GROUP];
        for (g, row) in rows.iter_mut().enumerate() {
            *row = &group[g * stride..][..depth];
        }
        for first in (0..width).step_by(VECTORS * lanes) {
            let mut sums = [[T::Native::<S>::splat(simd, start); VECTORS]; GROUP];
            for (k, line) in (0..depth).zip(b.chunks_exact(width)) {
                let (left, right) = line[first..][..VECTORS * lanes].split_at(lanes);
                let columns = [
                    T::Native::<S>::from_slice(simd, left),
                    T::Native::<S>::from_slice(simd, right),
                ];
                for g in 0..GROUP {
                    for v in 0..VECTORS {
                        sums[g][v] = columns[v].mul_add(rows[g][k], sums[g][v]);
                    }
                }
            }
            for g in 0..GROUP {
                for v in 0..VECTORS {
                    sums[g][v].store_slice(&mut out[g * width + first + v * lanes..][..lanes]);
                }
            }
        }
    }
}
