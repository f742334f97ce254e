//! Reduces features to their leading principal components, and partly whitens those.
//!
//! Pooled features overlap, so a few directions hold most of their variance and would dominate a
//! distance. Damping those lets finer ones count (Jégou and Chum, 2012), and dropping the many that hold
//! almost nothing makes every kernel value cheaper.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::patches::inverse_root;
use crate::data::Matrix;
use crate::engine::{Algebra, Budget, Cpu, Dense, Op};
use crate::error::Result;

/// Each component is divided by this power of its variance. A half would whiten it fully.
const POWER: f64 = 0.2;
/// A variance counts as at least this share of the greatest.
const FLOOR: f64 = 1e-6;

/// A matrix with a row for each feature, and a column for each of `count` components.
pub fn learn(
    cpu: &Cpu,
    features: &Matrix,
    count: usize,
    seed: u64,
    budget: Budget,
) -> Result<Matrix<'static>> {
    let (n, width) = (features.rows(), features.columns());
    budget.spend(
        (4 * n * (width + count) + 28 * width * count) as f64,
        "finding principal components",
    )?;
    let (mut centered, mut means) = (Dense::<f32>::zeros(width, n)?, vec![0.0; width]);
    (0..n).for_each(|i| features.row(i).for_each(|j, value| means[j] += value / n as f64));
    let unit = features.largest().max(1e-300).recip();
    for (i, column) in centered.columns_mut().enumerate() {
        features.row(i).for_each(|j, value| column[j] = (unit * (value - means[j])) as f32);
    }

    // The variances fall so steeply that a random sketch of the rows spans nearly all that matters.
    let (mut random, mut sketch) =
        (Xoshiro256PlusPlus::seed_from_u64(seed), Dense::<f32>::zeros(n, count)?);
    sketch.values_mut().fill_with(|| random.random_range(-1.0..1.0));
    let spanned: Dense<f64> =
        cpu.convert(&cpu.product(Op::Plain(&centered), Op::Plain(&sketch))?)?;
    let overlaps = cpu.product(Op::Transposed(&spanned), Op::Plain(&spanned))?;
    let shift = 1e-12 * (0..count).map(|j| overlaps.column(j)[j]).sum::<f64>() + 1e-30;
    let basis =
        cpu.product(Op::Plain(&spanned), Op::Plain(&inverse_root(cpu, &overlaps, shift)?))?;

    let (scores, mut covariance) = (
        cpu.product(Op::Transposed(&centered), Op::Plain(&cpu.convert(&basis)?))?,
        cpu.zeros(count, count)?,
    );
    cpu.add_gram(&mut covariance, Op::Plain(&scores))?;
    let (variances, mut vectors) = cpu.eigen(&covariance)?;
    let top = variances.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    cpu.scale_columns(
        &mut vectors,
        &Vec::from_iter(variances.iter().map(|own| (own / top).max(FLOOR).powf(-POWER))),
    )?;
    let transposed = cpu.product(Op::Transposed(&vectors), Op::Transposed(&basis))?;
    Matrix::dense(
        Vec::from_iter(transposed.values().iter().map(|&value| value as f32)),
        width,
        count,
    )
}

/// The features times such a matrix.
pub fn apply(cpu: &Cpu, features: &Matrix, projection: &Matrix) -> Result<Matrix<'static>> {
    let columns = |matrix: &Matrix| -> Result<Dense<f32>> {
        let mut dense = Dense::zeros(matrix.columns(), matrix.rows())?;
        for (i, column) in dense.columns_mut().enumerate() {
            matrix.row(i).for_each(|j, value| column[j] = value as f32);
        }
        Ok(dense)
    };
    let product = cpu.product(Op::Plain(&columns(projection)?), Op::Plain(&columns(features)?))?;
    Matrix::dense(product.values().to_vec(), features.rows(), projection.columns())
}
