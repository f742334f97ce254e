//! Block conjugate gradients (O'Leary, 1980), for right-hand sides with one matrix.
//!
//! Every column uses the search directions of all the others, so it takes fewer steps than separate
//! solves. A column that is a linear combination of the rest, as one of a classifier's is, costs
//! nothing.

use super::cg::{Krylov, Map, Stop};
use super::whitening::whiten;
use crate::data::Array;
use crate::engine::{Engine, Op, Shaped};
use crate::error::Result;

/// Solves A·X = B from X = 0.
pub fn block_conjugate_gradients<E: Engine>(
    engine: &E,
    a: Map<E::Mat<f64>>,
    precondition: Map<E::Mat<f64>>,
    b: &E::Mat<f64>,
    stop: &Stop,
) -> Result<Krylov<E::Mat<f64>>> {
    let inner = |a: &E::Mat<f64>, b: &E::Mat<f64>| engine.product(Op::Transposed(a), Op::Plain(b));
    let times = |a: &E::Mat<f64>, b: &E::Mat<f64>| engine.product(Op::Plain(a), Op::Plain(b));
    let mut state =
        Krylov { solution: engine.zeros(b.rows(), b.columns())?, iterations: 0, broke_down: false };
    let mut residual: E::Mat<f64> = engine.convert(b)?;
    // The last directions P, their image AP, and (PᵀAP)⁺.
    let mut last: Option<[E::Mat<f64>; 3]> = None;
    loop {
        let norms = engine.column_norms(&residual)?;
        (stop.watch)(&norms)?;
        if !stop.unfinished(&norms).contains(&true) || state.iterations == stop.iterations {
            return Ok(state);
        }
        let Some(independent) = whitener(engine, &inner(&residual, &residual)?)? else { break };
        let mut directions = precondition(&times(&residual, &independent)?)?;
        if let Some([earlier, image, inverse]) = &last {
            let overlap = times(inverse, &inner(image, &directions)?)?;
            engine.add_product(&mut directions, -1.0, Op::Plain(earlier), Op::Plain(&overlap))?;
        }
        let image = a(&directions)?;
        let Some(root) = whitener(engine, &inner(&directions, &image)?)? else { break };
        let inverse = engine.product(Op::Plain(&root), Op::Transposed(&root))?;
        let step = times(&inverse, &inner(&directions, &residual)?)?;
        engine.add_product(&mut state.solution, 1.0, Op::Plain(&directions), Op::Plain(&step))?;
        engine.add_product(&mut residual, -1.0, Op::Plain(&image), Op::Plain(&step))?;
        last = Some([directions, image, inverse]);
        state.iterations += 1;
    }
    Ok(Krylov { broke_down: true, ..state })
}

/// A W with WᵀGW = I, with a column for each direction in which the Gram matrix G is above its
/// rounding error. It is `None` if there is no such direction, or if G is clearly indefinite.
fn whitener<E: Engine>(engine: &E, gram: &E::Mat<f64>) -> Result<Option<E::Mat<f64>>> {
    let (size, gram) = (gram.rows(), engine.download(gram)?);
    let unit =
        |i: usize| if gram[i][i].is_normal() { gram[i][i].abs().sqrt().recip() } else { 0.0 };
    let scaled =
        Array::from_fn(size, size, |i, j| unit(i) * unit(j) * (gram[i][j] + gram[j][i]) / 2.0);
    if !scaled.is_finite() {
        return Ok(None);
    }
    let (whitener, values) = whiten(engine, &engine.upload(&scaled)?, 1e-12, unit)?;
    (whitener.columns() > 0 && values[0] > -1e-4).then(|| engine.upload(&whitener)).transpose()
}
