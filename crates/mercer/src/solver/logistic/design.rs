//! Products with the training rows. A small dense matrix is copied to float64 once, and that copy
//! is used.

use crate::data::Array;
use crate::engine::{Budget, Engine, Op, Rows};
use crate::error::Result;

/// The most entries that are copied. For a matrix that does not fit in cache, reading the original
/// rows is no slower.
const MAX_COPIED_ENTRIES: usize = 1 << 19;

pub struct Design<'a, E: Engine> {
    engine: &'a E,
    rows: &'a Rows<'a>,
    copy: Option<DenseCopy<E>>,
}

struct DenseCopy<E: Engine> {
    x: E::Mat<f64>,
    squares: E::Mat<f64>,
}

impl<'a, E: Engine> Design<'a, E> {
    pub fn new(engine: &'a E, rows: &'a Rows<'a>, budget: Budget) -> Result<Self> {
        let entries = rows.len().saturating_mul(rows.features());
        // The rows, their squares, and the temporary array that they are uploaded from.
        let bytes = 24.0 * entries as f64;
        if rows.matrix.is_sparse() || entries > MAX_COPIED_ENTRIES || bytes > budget.left() {
            return Ok(Self { engine, rows, copy: None });
        }
        let mut wide = Array::zeros(rows.len(), rows.features());
        for i in 0..rows.len() {
            let out = &mut wide[i];
            rows.row(i).for_each(|j, value| out[j] = value);
        }
        let x = engine.upload(&wide)?;
        wide.values_mut().iter_mut().for_each(|value| *value *= *value);
        Ok(Self { engine, rows, copy: Some(DenseCopy { x, squares: engine.upload(&wide)? }) })
    }

    /// X·W.
    pub fn project(&self, w: &Array) -> Result<Array> {
        let (engine, w) = (self.engine, self.engine.upload(w)?);
        engine.download(&match &self.copy {
            Some(DenseCopy { x, .. }) => engine.product(Op::Plain(x), Op::Plain(&w))?,
            None => engine.project(self.rows, &w)?,
        })
    }

    /// Xᵀ·V.
    pub fn accumulate(&self, v: &Array) -> Result<Array> {
        let (engine, v) = (self.engine, self.engine.upload(v)?);
        engine.download(&match &self.copy {
            Some(DenseCopy { x, .. }) => engine.product(Op::Transposed(x), Op::Plain(&v))?,
            None => engine.accumulate(self.rows, &v)?,
        })
    }

    /// The same, with each entry of X squared.
    pub fn accumulate_squares(&self, v: &Array) -> Result<Array> {
        let (engine, features) = (self.engine, self.rows.features());
        if let Some(DenseCopy { squares, .. }) = &self.copy {
            let sums = engine.product(Op::Transposed(squares), Op::Plain(&engine.upload(v)?))?;
            return engine.download(&sums);
        }
        let mut sums = Array::zeros(features, v.columns());
        for i in 0..v.rows() {
            self.rows.row(i).for_each(|j, value| {
                if value != 0.0 {
                    sums[j].iter_mut().zip(&v[i]).for_each(|(sum, v)| *sum += value * value * v);
                }
            });
        }
        Ok(sums)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Cpu;
    use crate::{Context, Matrix};

    #[test]
    fn products_equal_plain_sums_with_and_without_a_dense_copy() {
        let (n, d, q) = (301, 7, 3);
        let waves = |rows, columns| {
            Array::from_fn(rows, columns, |i, j| ((i * i + 3 * j) as f64).sin().max(0.0))
        };
        let (all, w, v) = (waves(n + 2, d), waves(d, q), waves(n, q));
        let matrix = Matrix::dense(all.values().to_vec(), n + 2, d).unwrap();
        let rows = Rows::all(&matrix).select((0..n).rev());
        let x = |i: usize, j: usize| all[n - 1 - i][j];
        let sums = |power| {
            Array::from_fn(d, q, |j, c| (0..n).map(|i| x(i, j).powi(power) * v[i][c]).sum())
        };
        let scores = Array::from_fn(n, q, |i, c| (0..d).map(|j| x(i, j) * w[j][c]).sum());

        let context = Context::new();
        let (cpu, ample) = (Cpu::new(&context), Budget::new(&context));
        for (budget, copy) in [(ample, true), (ample.hold(ample.left()), false)] {
            let design = Design::new(&cpu, &rows, budget).unwrap();
            assert_eq!(design.copy.is_some(), copy);
            for (found, expected) in [
                (design.project(&w), &scores),
                (design.accumulate(&v), &sums(1)),
                (design.accumulate_squares(&v), &sums(2)),
            ] {
                let mut error = found.unwrap();
                assert_eq!((error.rows(), error.columns()), (expected.rows(), q));
                error.add_scaled(-1.0, expected);
                assert!(error.dot(&error).sqrt() < 1e-11, "with a copy: {copy}");
            }
        }
    }
}
