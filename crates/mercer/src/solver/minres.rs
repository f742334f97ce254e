//! MINRES (Paige and Saunders, 1975), for symmetric systems that need not be definite.

use std::mem::swap;

use super::cg::{Krylov, Map, Stop};
use crate::engine::{Engine, Shaped};
use crate::error::Result;

/// One column's QR factorization of the Lanczos matrix, by Givens rotations.
#[derive(Clone, Copy)]
struct Rotations {
    /// The last rotation and the one before it, as (cos, sin).
    last: (f64, f64),
    earlier: (f64, f64),
    /// The residual norm, with a sign.
    residual: f64,
}

impl Rotations {
    /// Takes in the column (β, α, β′). Returns R's new column from the top down, and the step.
    fn push(&mut self, beta: f64, alpha: f64, next_beta: f64) -> ([f64; 3], f64) {
        let ((cos, sin), (earlier_cos, earlier_sin)) = (self.last, self.earlier);
        let pivot = cos * alpha - sin * earlier_cos * beta;
        let diagonal = pivot.hypot(next_beta);
        if !diagonal.is_normal() {
            self.residual = 0.0;
            return ([0.0, 0.0, 1.0], 0.0);
        }
        (self.earlier, self.last) = (self.last, (pivot / diagonal, next_beta / diagonal));
        let step = self.last.0 * self.residual;
        self.residual *= -self.last.1;
        ([earlier_sin * beta, sin * alpha + cos * earlier_cos * beta, diagonal], step)
    }
}

/// Solves A·X = B from X = 0.
pub fn minres<E: Engine>(
    engine: &E,
    a: Map<E::Mat<f64>>,
    b: &E::Mat<f64>,
    stop: &Stop,
) -> Result<Krylov<E::Mat<f64>>> {
    let zeros = || engine.zeros::<f64>(b.rows(), b.columns());
    let mut state = Krylov { solution: zeros()?, iterations: 0, broke_down: false };
    let (mut basis, mut last_basis) = (engine.convert(b)?, zeros()?);
    let (mut direction, mut last_direction) = (zeros()?, zeros()?);
    let mut beta = engine.column_norms(b)?;
    let mut columns: Vec<_> = beta
        .iter()
        .map(|&residual| Rotations { last: (1.0, 0.0), earlier: (1.0, 0.0), residual })
        .collect();
    loop {
        let norms: Vec<f64> = columns.iter().map(|column| column.residual.abs()).collect();
        (stop.watch)(&norms)?;
        let active = stop.unfinished(&norms);
        if !active.contains(&true) || state.iterations == stop.iterations {
            return Ok(state);
        }
        let unit: Vec<f64> =
            (0..b.columns()).map(|j| if active[j] { beta[j].recip() } else { 0.0 }).collect();
        engine.scale_columns(&mut basis, &unit)?;
        let mut next = a(&basis)?;
        engine.combine(&mut next, &last_basis, |j| (1.0, -beta[j]))?;
        let alpha = engine.column_dots(&basis, &next)?;
        engine.combine(&mut next, &basis, |j| (1.0, -alpha[j]))?;
        let next_beta = engine.column_norms(&next)?;

        let (r, step): (Vec<_>, Vec<_>) =
            (0..b.columns()).map(|j| columns[j].push(beta[j], alpha[j], next_beta[j])).unzip();
        engine.combine(&mut last_direction, &direction, |j| (-r[j][0], -r[j][1]))?;
        engine.combine(&mut last_direction, &basis, |j| (r[j][2].recip(), r[j][2].recip()))?;
        swap(&mut direction, &mut last_direction);
        engine.combine(&mut state.solution, &direction, |j| (1.0, step[j]))?;
        (last_basis, basis, beta) = (basis, next, next_beta);
        state.iterations += 1;
    }
}
