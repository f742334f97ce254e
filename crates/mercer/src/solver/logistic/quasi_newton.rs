//! L-BFGS for f = Σ aᵢk(xᵢ, ·), in the inner product of the kernel's space.
//!
//! An update takes one product with K, for the gradient's values. Directions are sums of gradients,
//! so their values and the line search need none. Unlike conjugate gradients inside Newton's steps,
//! it never solves a linear system that the next step discards, and needs no path of C.

use std::collections::VecDeque;

use super::class_blocks::{ClassBlocks, Size};
use super::line::Line;
use super::loss::Point;
use super::newton::{Function, Newton};
use super::products::Products;
use crate::engine::{Engine, Real};
use crate::error::Result;

/// The updates whose curvature is remembered.
const MEMORY: usize = 4;
/// The updates after which Newton's method takes over.
const MAX_UPDATES: usize = 400;

/// A change in f, the change in the gradient that it made, and their inner product.
struct Update {
    step: Function,
    change: Function,
    curvature: f64,
}

fn dot(f: &Function, g: &Function) -> f64 {
    let intercepts: f64 = f.intercepts.iter().zip(&g.intercepts).map(|(a, b)| a * b).sum();
    f.coefficients.dot(&g.values) + intercepts
}

/// Moves `newton`'s function toward the optimum, and returns whether it has converged. The updates
/// that share an initial matrix count as one of the path's steps.
pub fn descend<E: Engine, T: Real>(
    k: &Products<E, T>,
    diagonal: &[f64],
    size: Size,
    newton: &mut Newton,
) -> Result<bool> {
    let Newton { loss, path, function: f, residual } = newton;
    let (engine, c, q) = (k.engine, k.problem.c, k.problem.functions());
    let (tolerance, largest) =
        (path.limits.tolerance, diagonal.iter().copied().fold(0.0, f64::max));
    let at = |f: &Function| {
        let scores = f.scores();
        loss.at(c, q, |i, out| out.copy_from_slice(&scores[i]))
    };
    let first_c = std::mem::replace(&mut path.c, c);
    let mut exact = !k.correct(f)?;
    let (mut point, mut history) = (at(f), VecDeque::<Update>::new());
    // The last step, and the gradient before it.
    let mut last: Option<(Function, Function)> = None;
    let (mut blocks, mut next_refresh, mut scale) = (None, 0, 1.0);
    for update in 0..MAX_UPDATES {
        let gradient = gradient(k, f, &point)?;
        let objective = point.value + f.coefficients.dot(&f.values) / 2.0;
        *residual = decrement_bound(&gradient, &point, largest) / objective.sqrt();
        engine.report("solving", residual.ln() / tolerance.ln())?;
        if exact && *residual <= tolerance && update > 0 {
            return Ok(true);
        }
        if update == next_refresh {
            // The Hessian changes less and less.
            next_refresh = 8 * update / 5 + 1;
            drop(blocks.take());
            if path.advance() {
                let seed = k.problem.seed.wrapping_add((update * q) as u64);
                blocks = ClassBlocks::new(k, diagonal, &point, size, seed)?;
            }
        }
        let Some(blocks) = &blocks else { break };

        if let Some((step, mut change)) = last.take() {
            change.scale(-1.0);
            change.add_scaled(1.0, &gradient);
            let curvature = dot(&step, &change);
            if curvature > 0.0 {
                // Twice the usual scale does better, since the blocks hold the steep directions.
                scale = (2.0 * curvature / blocks.square(&change)?.abs()).min(1.0);
                history.truncate(MEMORY - 1);
                history.push_front(Update { step, change, curvature });
            }
        }
        let mut step = direction(&history, &gradient, |v| blocks.apply(v, scale))?;
        let (cross, square) =
            (f.coefficients.dot(&step.values), step.coefficients.dot(&step.values));
        let line = Line { scores: f.scores(), change: step.scores(), cross, square };
        let (length, end) = line.search(loss, c, point.value, line.slope(0.0, &point));
        let Some(end) = end.filter(|_| square >= 0.0) else { break };
        step.scale(length);
        f.add_scaled(1.0, &step);
        (point, last) = (end, Some((step, gradient)));
        if !exact && *residual <= 30.0 * tolerance {
            k.correct(f)?;
            (point, last, exact) = (at(f), None, true);
        }
    }
    // Far from the optimum, Newton's method needs its path from 0.
    if !(*residual < 1.0 || !path.has_steps_left() || first_c == c) {
        (*f, path.c, *residual) = (Function::zero(diagonal.len(), diagonal.len(), q), first_c, 1.0);
    }
    *residual = residual.max(2.0 * tolerance);
    Ok(false)
}

/// The objective's gradient. Its coefficients are a + γ, where γ is the loss's gradient.
fn gradient<E: Engine, T: Real>(
    k: &Products<E, T>,
    f: &Function,
    point: &Point,
) -> Result<Function> {
    let mut coefficients = f.coefficients.clone();
    coefficients.add_scaled(1.0, &point.gradient);
    let mut intercepts = point.gradient.column_sums();
    if !k.problem.intercept {
        intercepts.fill(0.0);
    }
    Ok(Function { values: k.apply(&coefficients)?, coefficients, intercepts })
}

/// A bound on Newton's decrement, where `largest` is the greatest k(x, x). The penalty alone gives f
/// a curvature of 1. The intercepts have only the loss's, and f can offset a change in them.
fn decrement_bound(gradient: &Function, point: &Point, largest: f64) -> f64 {
    let curvatures = point.curvatures().column_sums();
    let square = |(b, curvature): (&f64, f64)| b * b * (largest + curvature.max(1e-12).recip());
    let intercepts: f64 = gradient.intercepts.iter().zip(curvatures).map(square).sum();
    (gradient.coefficients.dot(&gradient.values).abs() + intercepts).sqrt()
}

/// The two-loop recursion, for a history that has its newest update first.
fn direction(
    history: &VecDeque<Update>,
    gradient: &Function,
    initial: impl Fn(Function) -> Result<Function>,
) -> Result<Function> {
    let mut v = gradient.clone();
    v.scale(-1.0);
    let mut shares = Vec::new();
    for Update { step, change, curvature } in history {
        let share = dot(step, &v) / curvature;
        v.add_scaled(-share, change);
        shares.push(share);
    }
    let mut v = initial(v)?;
    for (Update { step, change, curvature }, share) in history.iter().zip(shares).rev() {
        v.add_scaled(share - dot(change, &v) / curvature, step);
    }
    Ok(v)
}
