//! Newton's step on the variables that are strictly inside their bounds.
//!
//! SMO soon finds which those are, but then converges very slowly if their kernel matrix is ill
//! conditioned. With the other variables fixed, the problem is a linear system, and one solve
//! replaces those steps.

use super::selection::SmoState;
use crate::data::Array;
use crate::engine::{Engine, Rows, Variable};
use crate::error::Result;
use crate::kernel::Formula;

/// The times that a step may be cut short by a bound, and begun again without that variable.
const MAX_RESTARTS: usize = 8;

/// Lowers the objective, and keeps `fitted` equal to Kβ at every row. The rows must be few.
pub fn newton_step<E: Engine>(
    engine: &E,
    formula: &Formula,
    rows: &Rows,
    variables: &mut [Variable],
    fitted: &mut [f64],
) -> Result<()> {
    let is_free = |variable: &Variable| variable.can_rise() && variable.can_fall();
    let free = Vec::from_iter((0..variables.len()).filter(|&index| is_free(&variables[index])));
    if free.len() < 2 {
        return Ok(());
    }
    let own = Vec::from_iter(free.iter().map(|&index| variables[index].row));
    let operator = engine.operator::<f64>(formula, rows.select(own.iter().copied()))?;
    let k = engine.download(&engine.block(&operator, rows)?)?;
    let largest = (0..own.len()).map(|a| k[a][own[a]].abs()).fold(0.0, f64::max);

    for _ in 0..MAX_RESTARTS {
        // Each group's first variable moves against the rest of them, which keeps their sum.
        let mut anchors = [None; 2];
        let still = (0..free.len()).filter(|&a| is_free(&variables[free[a]]));
        let pairs = still.map(|a| (a, *anchors[variables[free[a]].group].get_or_insert(a)));
        let pairs = Vec::from_iter(pairs.filter(|(a, anchor)| a != anchor));
        let curvature = |i: usize, j: usize| {
            let ((a, b), (c, d)) = (pairs[i], pairs[j]);
            (k[a][own[c]] - k[a][own[d]]) - (k[b][own[c]] - k[b][own[d]])
        };
        let slope = |a: usize| SmoState { variables, fitted }.slope(free[a]);
        let mut hessian = engine.upload(&Array::from_fn(pairs.len(), pairs.len(), curvature))?;
        engine.add_to_diagonal(&mut hessian, 1e-12 * largest)?;
        if pairs.is_empty() || !engine.cholesky(&mut hessian)? {
            break;
        }
        let slopes = Vec::from_iter(pairs.iter().map(|&(a, anchor)| slope(a) - slope(anchor)));
        let mut solved = engine.upload(&slopes.into())?;
        engine.solve_cholesky(&hessian, &mut solved)?;
        let mut step = vec![0.0; free.len()];
        for (&(a, anchor), &change) in pairs.iter().zip(engine.download(&solved)?.values()) {
            step[a] += change;
            step[anchor] -= change;
        }
        if !step.iter().all(|change| change.is_finite()) {
            break;
        }
        let bound = |v: &Variable, change: f64| if change > 0.0 { v.upper } else { v.lower };
        let max_length = |v: &Variable, change: f64| ((bound(v, change) - v.value) / change).abs();
        let moving = || (0..free.len()).filter(|&a| step[a] != 0.0);
        let length = moving().map(|a| max_length(&variables[free[a]], step[a])).fold(1.0, f64::min);
        for a in moving() {
            let variable = &mut variables[free[a]];
            // A variable that reaches its bound must land on it exactly.
            let value = match max_length(variable, step[a]) <= length {
                true => bound(variable, step[a]),
                false => (variable.value + length * step[a]).clamp(variable.lower, variable.upper),
            };
            let change = value - std::mem::replace(&mut variable.value, value);
            fitted.iter_mut().zip(&k[a]).for_each(|(sum, entry)| *sum += change * entry);
        }
        if length == 1.0 {
            break;
        }
    }
    Ok(())
}
