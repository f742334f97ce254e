//! Fast sums for the solvers that simply take them in place of tiles.

use crate::data::Precision;
use crate::engine::{Engine, MIN_FAST_RTOL, Real, Rows, Shaped, Tolerance};
use crate::error::Result;
use crate::kernel::Formula;

/// The rows on which a fast product is compared with direct sums.
const CHECKED_ROWS: usize = 64;

/// The tolerance at which fast sums are as accurate as tiles in `T`. Their actual error is far
/// below it.
fn rtol<T: Real>() -> f64 {
    T::PRECISION.roundoff().max(MIN_FAST_RTOL)
}

/// Prepares K for many products of so many columns, within `bytes`. It plans fast sums if those pay,
/// and otherwise caches tiles. Returns whether it planned, in which case half of `bytes` is left for
/// a [`checked_product`].
pub fn prepare<E: Engine, T: Real>(
    engine: &E,
    k: &mut E::Operator<'_, T>,
    formula: &Formula,
    columns: usize,
    bytes: f64,
) -> Result<bool> {
    if engine.accelerate(k, formula, columns, rtol::<T>(), bytes / 2.0)?.is_some() {
        return Ok(true);
    }
    engine.stage("computing the kernel matrix", || engine.cache_tiles(k, bytes as usize))?;
    Ok(false)
}

/// K(Z, Z)·V in float64, to measure a residual by. A fast product is used only if it agrees with
/// direct sums on a sample of the rows.
pub fn checked_product<E: Engine>(
    engine: &E,
    formula: &Formula,
    z: &Rows,
    v: &E::Mat<f64>,
    bytes: f64,
) -> Result<E::Mat<f64>> {
    let (k, rtol) = (engine.operator::<f64>(formula, z.clone())?, rtol::<f64>());
    if let Some(product) =
        engine.apply_fast::<f64>(formula, (z, z), v, Tolerance::in_norm(rtol), bytes)?
    {
        let sample = Vec::from_iter(z.evenly_spaced_positions(CHECKED_ROWS));
        let (rows, mut sizes) = (z.select(sample.iter().copied()), engine.download(v)?);
        sizes.values_mut().iter_mut().for_each(|value| *value = value.abs());
        let bounds = engine.column_norms(&engine.apply(&k, &rows, &engine.upload(&sizes)?)?)?;
        let mut errors = engine.apply(&k, &rows, v)?;
        engine.combine(&mut errors, &engine.select_rows(&product, &sample)?, |_| (1.0, -1.0))?;
        let errors = engine.column_norms(&errors)?;
        let allowed = rtol + Precision::Double.roundoff() * (z.len() as f64).sqrt();
        if (0..v.columns()).all(|j| errors[j] <= allowed * bounds[j]) {
            return Ok(product);
        }
    }
    engine.apply_symmetric(&k, v)
}
