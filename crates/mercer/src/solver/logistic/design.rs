//! Products with the training rows. A small dense matrix is copied to float64 once, and that copy
//! is used.

use crate::data::{Array, Precision};
use crate::engine::{Budget, Engine, Op, Real, Rows};
use crate::error::Result;

/// The most entries that are copied. For a matrix that does not fit in cache, reading the original
/// rows is no slower.
const MAX_COPIED_ENTRIES: usize = 1 << 19;

pub struct Design<'a, E: Engine> {
    engine: &'a E,
    rows: &'a Rows<'a>,
    copy: Option<DenseCopy<E, f64>>,
    /// A copy for the products that need only float32.
    rough: Option<DenseCopy<E, f32>>,
}

struct DenseCopy<E: Engine, T: Real> {
    x: E::Mat<T>,
    squares: E::Mat<T>,
}

impl<E: Engine, T: Real> DenseCopy<E, T> {
    fn new(engine: &E, rows: &Rows) -> Result<Self> {
        let mut wide = Array::zeros(rows.len(), rows.features());
        for i in 0..rows.len() {
            let out = &mut wide[i];
            rows.row(i).for_each(|j, value| out[j] = value);
        }
        let x = engine.upload(&wide)?;
        wide.values_mut().iter_mut().for_each(|value| *value *= *value);
        Ok(Self { x, squares: engine.upload(&wide)? })
    }
}

/// A·B, with B brought into the range of `T` first.
fn product<E: Engine, T: Real>(engine: &E, a: Op<E::Mat<T>>, b: &Array) -> Result<Array> {
    if T::PRECISION == Precision::Double {
        return engine.download(&engine.product(a, Op::Plain(&engine.upload(b)?))?);
    }
    let (unit, mut b) =
        (b.values().iter().fold(f64::MIN_POSITIVE, |top, own| top.max(own.abs())), b.clone());
    // Tiny entries would give subnormal products, which are slow.
    b.values_mut().iter_mut().for_each(|own| *own = *own / unit + 1e-6 - 1e-6);
    let mut found = engine.download(&engine.product(a, Op::Plain(&engine.upload(&b)?))?)?;
    found.values_mut().iter_mut().for_each(|own| *own *= unit);
    Ok(found)
}

impl<'a, E: Engine> Design<'a, E> {
    pub fn new(engine: &'a E, rows: &'a Rows<'a>, budget: Budget) -> Result<Self> {
        let entries = rows.len().saturating_mul(rows.features());
        // The rows, their squares, and the temporary array that they are uploaded from.
        let bytes = 24.0 * entries as f64;
        let suits =
            !rows.matrix.is_sparse() && entries <= MAX_COPIED_ENTRIES && bytes <= budget.left();
        Ok(Self {
            engine,
            rows,
            copy: suits.then(|| DenseCopy::new(engine, rows)).transpose()?,
            rough: None,
        })
    }

    /// Adds a copy in float32, if that is wanted and fits.
    pub fn with_rough(self, is_wanted: bool, budget: Budget) -> Result<Self> {
        let fits = 40.0 * self.rows.len() as f64 * self.rows.features() as f64 <= budget.left();
        Ok(Self {
            rough: (is_wanted && fits)
                .then(|| DenseCopy::new(self.engine, self.rows))
                .transpose()?,
            ..self
        })
    }

    pub fn drop_rough(&mut self) {
        self.rough = None;
    }

    /// X·W, in at least this precision.
    pub fn project(&self, w: &Array, precision: Precision) -> Result<Array> {
        let engine = self.engine;
        match (&self.rough, precision, &self.copy) {
            (Some(DenseCopy { x, .. }), Precision::Single, _) => product(engine, Op::Plain(x), w),
            (_, _, Some(DenseCopy { x, .. })) => product(engine, Op::Plain(x), w),
            _ => engine.download(&engine.project(self.rows, &engine.upload(w)?)?),
        }
    }

    /// Xᵀ·V, in at least this precision.
    pub fn accumulate(&self, v: &Array, precision: Precision) -> Result<Array> {
        let engine = self.engine;
        match (&self.rough, precision, &self.copy) {
            (Some(DenseCopy { x, .. }), Precision::Single, _) => {
                product(engine, Op::Transposed(x), v)
            }
            (_, _, Some(DenseCopy { x, .. })) => product(engine, Op::Transposed(x), v),
            _ => engine.download(&engine.accumulate(self.rows, &engine.upload(v)?)?),
        }
    }

    /// The same with each entry of X squared, in any precision.
    pub fn accumulate_squares(&self, v: &Array) -> Result<Array> {
        let (engine, features) = (self.engine, self.rows.features());
        match (&self.rough, &self.copy) {
            (Some(DenseCopy { squares, .. }), _) => {
                return product(engine, Op::Transposed(squares), v);
            }
            (_, Some(DenseCopy { squares, .. })) => {
                return product(engine, Op::Transposed(squares), v);
            }
            (None, None) => {}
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
                (design.project(&w, Precision::Double), &scores),
                (design.accumulate(&v, Precision::Double), &sums(1)),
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
