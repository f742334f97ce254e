//! Points of float32 that are no farther apart than their rows, and may have far fewer features.
//!
//! Write a centered row as its first m principal components p and a remainder of norm r. Then the point
//! (p, r) has m + 1 features instead of d. Any orthonormal basis keeps the bound true; a good one makes
//! it tight.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::quantized::Points;
use crate::data::Precision;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::dense::Dense;
use crate::engine::cpu::tile::{RowTransform, squared_norm};
use crate::engine::{Algebra, Op, Rows};
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Embedding<'a> {
    pub transform: &'a RowTransform,
    /// Orthonormal columns. Without them, the points are the transformed rows.
    pub basis: Option<MatRef<'a, f32>>,
}

impl Embedding<'_> {
    pub fn features(self) -> usize {
        self.basis.map_or(self.transform.features(), |basis| basis.ncols() + 1)
    }

    /// The multiply-adds that one row takes.
    pub fn cost(self) -> f64 {
        (self.transform.features() * (16 + self.basis.map_or(0, |basis| basis.ncols()))) as f64
    }

    pub fn points(self, rows: &Rows, positions: Range<usize>) -> Points {
        let (features, count) = (self.transform.features(), positions.len());
        let mut values = vec![0.0; count * features];
        for (at, out) in positions.zip(values.chunks_exact_mut(features)) {
            self.transform.apply(rows.row(at), out);
        }
        self.project(Points { values, errors: vec![0.0; count] })
    }

    /// The points of rows that have been transformed.
    pub fn project(self, transformed: Points) -> Points {
        let Some(basis) = self.basis else { return transformed };
        let ((features, components), Points { values: rows, mut errors }) =
            (basis.shape(), transformed);
        let mut values = vec![0.0; errors.len() * (components + 1)];
        let out = MatMut::from_column_major_slice_mut(&mut values, components + 1, errors.len());
        let columns = MatRef::from_column_major_slice(&rows, features, errors.len());
        matmul(
            out.subrows_mut(0, components),
            Accum::Replace,
            basis.transpose(),
            columns,
            1.0,
            Par::Seq,
        );
        // A bound on the error of p relative to ‖x‖, as each component is a sum of d rounded terms.
        let slack = (components as f64).sqrt()
            * (features + components + 8) as f64
            * Precision::Single.roundoff();
        for ((point, row), error) in values
            .chunks_exact_mut(components + 1)
            .zip(rows.chunks_exact(features))
            .zip(&mut errors)
        {
            let square = squared_norm(row);
            let left = square - squared_norm(&point[..components]);
            let [low, high] =
                [-2.1, 2.1].map(|sign| (left + sign * slack * square).max(0.0).sqrt());
            point[components] = low.midpoint(high) as f32;
            *error = ((high - low) / 2.0).hypot(slack * square.sqrt()) as f32;
        }
        Points { values, errors }
    }
}

/// The leading principal components by subspace iteration, unless they explain too little to help.
pub fn principal_components(
    cpu: &Cpu,
    transform: &RowTransform,
    sample: &Rows,
    count: usize,
) -> Result<Option<Mat<f32>>> {
    let mut transformed = Dense::<f32>::zeros(transform.features(), sample.len())?;
    transformed
        .columns_mut()
        .enumerate()
        .for_each(|(row, out)| transform.apply(sample.row(row), out));
    let total = squared_norm(transformed.values());
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut scores = Dense::<f32>::zeros(sample.len(), count)?;
    scores.values_mut().fill_with(|| random.random_range(-1.0..1.0));
    let mut basis = Dense::<f64>::zeros(0, 0)?;
    for _ in 0..3 {
        let spanned = cpu.product(Op::Plain(&transformed), Op::Plain(&scores))?;
        let spanned: Dense<f64> = cpu.convert(&spanned)?;
        let orthonormal = spanned.view().qr().compute_thin_Q();
        basis = Dense::from_fn(transform.features(), count, |i, j| orthonormal[(i, j)])?;
        scores = cpu.product(Op::Transposed(&transformed), Op::Plain(&cpu.convert(&basis)?))?;
    }
    let mut covariance = cpu.zeros(count, count)?;
    cpu.add_gram(&mut covariance, Op::Plain(&scores))?;
    if !(covariance.view().is_all_finite() && squared_norm(scores.values()) > 0.6 * total) {
        return Ok(None);
    }
    let sorted = cpu.product(Op::Plain(&basis), Op::Plain(&cpu.eigen(&covariance)?.1))?;
    Ok(Some(Mat::from_fn(transform.features(), count, |i, j| {
        sorted.column(count - 1 - j)[i] as f32
    })))
}
