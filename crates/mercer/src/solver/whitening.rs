//! The change of basis that makes some columns orthonormal, found from their Gram matrix.

use crate::data::Array;
use crate::engine::Engine;
use crate::error::Result;

/// A W with WᵀGW = I, and G's eigenvalues in ascending order. W has no column for an eigenvalue
/// below `floor`, whose direction is lost in rounding. Its row i is then multiplied by `unit(i)`.
pub fn whiten<E: Engine>(
    engine: &E,
    gram: &E::Mat<f64>,
    floor: f64,
    unit: impl Fn(usize) -> f64,
) -> Result<(Array, Vec<f64>)> {
    let (values, vectors) = engine.eigen(gram)?;
    let (lost, vectors) =
        (values.partition_point(|&value| value < floor), engine.download(&vectors)?);
    let whitener = Array::from_fn(values.len(), values.len() - lost, |i, j| {
        unit(i) * vectors[i][lost + j] / values[lost + j].sqrt()
    });
    Ok((whitener, values))
}
