//! Preconditioned conjugate gradients, for many right-hand sides that share each product.

use crate::data::Array;
use crate::engine::{Engine, Shaped};
use crate::error::Result;

/// A linear map on the columns of a matrix.
pub type Map<'a, M> = &'a dyn Fn(&M) -> Result<M>;

/// When a Krylov method stops.
pub struct Stop<'a> {
    /// The residual norm that each column must reach.
    pub goals: &'a [f64],
    pub iterations: usize,
    /// Receives the residual norms after each step, and may cancel.
    pub watch: &'a dyn Fn(&[f64]) -> Result<()>,
}

impl Stop<'_> {
    /// Which columns have yet to reach their goals.
    pub fn unfinished(&self, norms: &[f64]) -> Vec<bool> {
        norms.iter().zip(self.goals).map(|(norm, goal)| norm > goal).collect()
    }
}

pub struct Krylov<M> {
    pub solution: M,
    pub iterations: usize,
    /// Whether it stopped because the matrix or the preconditioner proved not positive definite.
    pub broke_down: bool,
}

/// Solves A·X = B from X = 0.
pub fn conjugate_gradients<E: Engine>(
    engine: &E,
    a: Map<E::Mat<f64>>,
    precondition: Map<E::Mat<f64>>,
    b: &E::Mat<f64>,
    stop: &Stop,
) -> Result<Krylov<E::Mat<f64>>> {
    let mut state =
        Krylov { solution: engine.zeros(b.rows(), b.columns())?, iterations: 0, broke_down: false };
    let (mut residual, mut direction) = (engine.convert(b)?, engine.zeros(b.rows(), b.columns())?);
    let mut previous = vec![f64::INFINITY; b.columns()];
    loop {
        let norms = engine.column_norms(&residual)?;
        (stop.watch)(&norms)?;
        let active = stop.unfinished(&norms);
        if !active.contains(&true) || state.iterations == stop.iterations {
            return Ok(state);
        }
        let preconditioned = precondition(&residual)?;
        let energy = engine.column_dots(&residual, &preconditioned)?;
        engine.combine(&mut direction, &preconditioned, |j| {
            if active[j] { (energy[j] / previous[j], 1.0) } else { (0.0, 0.0) }
        })?;
        let image = a(&direction)?;
        let curvature = engine.column_dots(&direction, &image)?;
        let step: Vec<f64> = (0..b.columns())
            .map(|j| if active[j] { energy[j] / curvature[j] } else { 0.0 })
            .collect();
        if (0..b.columns())
            .any(|j| active[j] && !(energy[j] > 0.0 && step[j] > 0.0 && step[j].is_finite()))
        {
            return Ok(Krylov { broke_down: true, ..state });
        }
        engine.combine(&mut state.solution, &direction, |j| (1.0, step[j]))?;
        engine.combine(&mut residual, &image, |j| (1.0, -step[j]))?;
        previous = energy;
        state.iterations += 1;
    }
}

/// Solves a system whose one unknown is a whole array, until the residual's norm is at most `goal`.
/// Also returns whether it broke down.
pub fn solve_coupled<E: Engine>(
    engine: &E,
    a: &dyn Fn(Array) -> Result<Array>,
    precondition: &dyn Fn(Array) -> Result<Array>,
    b: &Array,
    goal: f64,
) -> Result<(Array, bool)> {
    solve_coupled_within(engine, (a, precondition), b, (goal, 500))
}

type ArrayMap<'a> = &'a dyn Fn(Array) -> Result<Array>;

/// The same, in at most this many iterations.
pub fn solve_coupled_within<E: Engine>(
    engine: &E,
    (a, precondition): (ArrayMap, ArrayMap),
    b: &Array,
    (goal, iterations): (f64, usize),
) -> Result<(Array, bool)> {
    let flat = |array: Array| engine.upload::<f64>(&array.into_vec().into());
    let shaped = |column: &E::Mat<f64>| {
        Array::new(engine.download(column)?.into_vec(), b.rows(), b.columns())
    };
    let stop = Stop { goals: &[goal], iterations, watch: &|_| engine.check_cancelled() };
    let found = conjugate_gradients(
        engine,
        &|v| flat(a(shaped(v)?)?),
        &|v| flat(precondition(shaped(v)?)?),
        &flat(b.clone())?,
        &stop,
    )?;
    Ok((shaped(&found.solution)?, found.broke_down))
}
