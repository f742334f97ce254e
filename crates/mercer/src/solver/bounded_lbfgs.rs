//! Maximizes a smooth function within bounds, by L-BFGS on the variables that no bound holds.
//!
//! Unlike L-BFGS-B, it limits the length of each step, and backs away from points where the function
//! is undefined. A likelihood needs both, since a long step gives a matrix that cannot be factorized.

use std::collections::VecDeque;

use crate::error::Result;

/// The steps whose curvature is remembered.
const MEMORY: usize = 20;
/// The most that a step changes any variable.
const MAX_STEP: f64 = 2.0;
const MAX_BACKTRACKS: usize = 6;

pub struct Limits {
    /// Each variable's least and greatest value.
    pub bounds: Vec<(f64, f64)>,
    /// It stops after two steps in a row that gain less than this.
    pub tolerance: f64,
    pub iterations: usize,
}

/// The function's value and gradient, where it is defined.
type Objective<'a> = &'a dyn Fn(&[f64]) -> Result<Option<(f64, Vec<f64>)>>;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// The best point and its value, which is −∞ if the function is undefined at the start.
pub fn maximize(objective: Objective, start: Vec<f64>, limits: &Limits) -> Result<(Vec<f64>, f64)> {
    let clamped = |point: Vec<f64>| {
        Vec::from_iter(point.iter().zip(&limits.bounds).map(|(x, &(low, high))| x.clamp(low, high)))
    };
    let mut point = clamped(start);
    let Some((mut value, mut gradient)) = objective(&point)? else {
        return Ok((point, f64::NEG_INFINITY));
    };
    let (mut history, mut stalls) = (VecDeque::new(), 0);
    for _ in 0..limits.iterations {
        let is_free = |j: usize| {
            if gradient[j] > 0.0 {
                point[j] < limits.bounds[j].1
            } else {
                point[j] > limits.bounds[j].0
            }
        };
        let mask = Vec::from_iter((0..point.len()).map(|j| f64::from(is_free(j))));
        let direction = direction(&history, &gradient, &mask);
        let longest = direction.iter().fold(0.0, |top: f64, own| top.max(own.abs()));
        if longest == 0.0 {
            break;
        }
        let mut length =
            if history.is_empty() { 0.5 / longest.max(0.5) } else { (MAX_STEP / longest).min(1.0) };
        let mut accepted = None;
        for _ in 0..MAX_BACKTRACKS {
            let next = clamped(point.iter().zip(&direction).map(|(x, d)| x + length * d).collect());
            let (promised, found) = (dot(&gradient, &difference(&next, &point)), objective(&next)?);
            let gained = found.as_ref().map_or(f64::NEG_INFINITY, |found| found.0 - value);
            if gained > 1e-4 * promised.max(0.0) {
                accepted = found.map(|found| (next, found));
                break;
            }
            if promised.abs() < 0.1 * limits.tolerance {
                break;
            }
            // This is the maximum of the parabola through what is known.
            length *= (0.5 * promised / (promised - gained)).clamp(0.1, 0.5);
        }
        let Some((next, (next_value, next_gradient))) = accepted else {
            if history.is_empty() || stalls > 0 {
                break;
            }
            (history, stalls) = (VecDeque::new(), 1);
            continue;
        };
        stalls = if next_value - value < limits.tolerance { stalls + 1 } else { 0 };
        history.push_front((difference(&next, &point), difference(&gradient, &next_gradient)));
        history.truncate(MEMORY);
        (point, value, gradient) = (next, next_value, next_gradient);
        if stalls >= 2 {
            break;
        }
    }
    Ok((point, value))
}

/// The two-loop recursion, on the variables where `mask` is 1. The newest step comes first.
fn direction(history: &VecDeque<(Vec<f64>, Vec<f64>)>, gradient: &[f64], mask: &[f64]) -> Vec<f64> {
    let masked = |all: &[f64]| Vec::from_iter(all.iter().zip(mask).map(|(own, by)| own * by));
    let pairs = history.iter().map(|(step, change)| (masked(step), masked(change)));
    let is_concave =
        |(step, change): &(Vec<f64>, Vec<f64>)| dot(step, change) > 1e-10 * dot(change, change);
    let (pairs, mut direction) = (Vec::from_iter(pairs.filter(is_concave)), masked(gradient));
    let add = |to: &mut [f64], factor: f64, other: &[f64]| {
        to.iter_mut().zip(other).for_each(|(a, b)| *a += factor * b)
    };
    let mut factors = Vec::new();
    for (step, change) in &pairs {
        factors.push(dot(step, &direction) / dot(step, change));
        add(&mut direction, -factors[factors.len() - 1], change);
    }
    let scale = pairs.first().map_or(1.0, |(step, change)| dot(step, change) / dot(change, change));
    direction.iter_mut().for_each(|own| *own *= scale);
    for ((step, change), factor) in pairs.iter().zip(factors).rev() {
        let correction = factor - dot(change, &direction) / dot(step, change);
        add(&mut direction, correction, step);
    }
    direction
}
