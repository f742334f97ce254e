//! Evaluates random Fourier features.

use super::expansion::Expansion;
use crate::data::{Array, Matrix};
use crate::engine::{Algebra, Backend, Budget, Engine, Real, Rows};
use crate::error::Result;
use crate::kernel::Kernel;

/// The Fourier features of these angles.
pub fn cosines(mut angles: Array) -> Array {
    let amplitude = amplitude(angles.columns());
    angles.values_mut().iter_mut().for_each(|angle| *angle = amplitude * angle.cos());
    angles
}

fn amplitude(count: usize) -> f64 {
    (2.0 / count as f64).sqrt()
}

/// Writes the Fourier features of X from tiles in `T`. Returns false, having written nothing, if
/// tiles would be slower, too large or out of range.
pub fn by_tiles<T: Real>(
    engine: &Backend,
    expansion: &Expansion,
    x: &Matrix,
    out: &mut [T],
    budget: Budget,
) -> Result<bool> {
    /// With fewer rows, packing the frequencies costs more than it saves.
    const FEWEST_ROWS: usize = 32;
    let (phases, features) = (expansion.intercepts(), expansion.rows().columns());
    let suits = x.rows() >= FEWEST_ROWS && x.columns() == features;
    let Some(weights) = suits.then(|| expansion.linear_weights()).flatten() else {
        return Ok(false);
    };
    let w = Matrix::dense(weights.into_vec(), phases.len(), features)?;
    let (formula, z) = (Kernel::linear().formula(features)?, Rows::all(&w));
    let height = ((1 << 21) / phases.len()).max(96).min(x.rows());
    let bytes =
        w.bytes() + engine.cost::<T>(&formula, &z).bytes + height * phases.len() * size_of::<T>();
    if formula.check_rows(x)?.max(formula.check_rows(&w)?) > T::PRECISION
        || bytes as f64 > budget.left()
    {
        return Ok(false);
    }
    let (k, all) = (engine.operator::<T>(&formula, z)?, Rows::all(x));
    for (top, out) in (0..).step_by(height).zip(out.chunks_mut(height * phases.len())) {
        engine.report("mapping the rows", top as f64 / x.rows() as f64)?;
        let products = engine.block(&k, &all.select(top..x.rows().min(top + height)))?;
        let amplitude = amplitude(phases.len());
        engine
            .read(&products, |angles| engine.host().cosines(angles, phases, amplitude, out))??;
    }
    Ok(true)
}
