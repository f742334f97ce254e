//! The weights of two models in their sum, from rows that neither has seen.
//!
//! A few hundred rows measure such weights poorly, so a normal prior draws each toward a half.

use crate::data::Array;
use crate::engine::softmax;

/// The prior's precision, which is that of a standard deviation of 0.3.
const PRECISION: f64 = 11.0;
const NEWTON_STEPS: usize = 20;

/// Each row's weight, with a mean of 1.
fn shares(weights: Option<&[f64]>, rows: usize) -> Vec<f64> {
    let scaled = |all: &[f64]| {
        let mean = all.iter().sum::<f64>() / rows as f64;
        all.iter().map(|weight| weight / mean).collect()
    };
    weights.map_or(vec![1.0; rows], scaled)
}

/// The weights from 0 to 1, and with a sum of 1, of least squared error. Each target counts alike.
///
/// A few rows with huge errors can decide the least-squares weight. The jackknife shows that as a large
/// variance, and the prior then counts for more.
pub fn of_values([first, second]: &[Array; 2], truth: &Array, weights: Option<&[f64]>) -> [f64; 2] {
    let (n, shares) = (truth.rows(), shares(weights, truth.rows()));
    // Each row's part of the numerator and of the denominator of the least-squares weight.
    let mut parts = vec![(0.0, 0.0); n];
    for j in 0..truth.columns() {
        let error =
            |i: usize| shares[i].sqrt() * (truth[i][j] - first[i][j].midpoint(second[i][j]));
        let unit = (0..n).map(error).fold(0.0, f64::hypot);
        for (i, (along, square)) in parts.iter_mut().enumerate().filter(|_| unit.is_normal()) {
            let step = (second[i][j] - first[i][j]) / unit;
            *along += shares[i] * step * (truth[i][j] - first[i][j]) / unit;
            *square += shares[i] * step * step;
        }
    }
    let (along, square) = parts.iter().fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
    let least = along / square;
    let variance: f64 =
        parts.iter().map(|own| ((along - own.0) / (square - own.1) - least).powi(2)).sum();
    let weight = 0.5 + (least - 0.5) / (1.0 + PRECISION * variance);
    let weight = if weight.is_finite() { weight.clamp(0.0, 1.0) } else { 0.0 };
    [1.0 - weight, weight]
}

/// The positive weights of two models' logits that give the least log loss.
pub fn of_logits(logits: &[Array; 2], classes: &[usize], weights: Option<&[f64]>) -> [f64; 2] {
    let (shares, outputs) = (shares(weights, classes.len()), logits[0].columns());
    let (mut found, mut p) = ([0.5; 2], vec![0.0; outputs.max(2)]);
    for _ in 0..NEWTON_STEPS {
        let mut gradient = found.map(|weight| PRECISION * (weight - 0.5));
        let mut hessian = [[PRECISION, 0.0], [0.0, PRECISION]];
        for (i, (&class, share)) in classes.iter().zip(&shares).enumerate() {
            let sums =
                (0..outputs).map(|j| found[0] * logits[0][i][j] + found[1] * logits[1][i][j]);
            softmax(&Vec::from_iter(sums), 0, &mut p);
            // With two classes, the first has a logit of 0.
            let logit = |model: usize, class: usize| {
                (class + outputs).checked_sub(p.len()).map_or(0.0, |j| logits[model][i][j])
            };
            let mean = |term: &dyn Fn(usize) -> f64| {
                p.iter().enumerate().map(|(class, p)| p * term(class)).sum::<f64>()
            };
            let means = [0, 1].map(|model| mean(&|class| logit(model, class)));
            for a in 0..2 {
                gradient[a] += share * (means[a] - logit(a, class));
                for b in 0..2 {
                    hessian[a][b] += share
                        * mean(&|class| {
                            (logit(a, class) - means[a]) * (logit(b, class) - means[b])
                        });
                }
            }
        }
        let determinant = hessian[0][0] * hessian[1][1] - hessian[0][1].powi(2);
        let mut step = [0, 1].map(|a| {
            (hessian[1 - a][1 - a] * gradient[a] - hessian[0][1] * gradient[1 - a]) / determinant
        });
        if let Some(held) = (0..2).find(|&a| found[a] == 0.0 && step[a] > 0.0) {
            (step[held], step[1 - held]) = (0.0, gradient[1 - held] / hessian[1 - held][1 - held]);
        }
        let length = (0.25 / step[0].hypot(step[1])).min(1.0);
        found = [0, 1].map(|a| (found[a] - length * step[a]).max(0.0));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_rows_recover_the_weights_that_made_them() {
        let (rows, cycle) =
            (20_000, |i: usize, period: usize| (i * 7919 % period) as f64 / period as f64);
        let parts =
            [101, 103].map(|period| Array::from_fn(rows, 1, |i, _| 8.0 * cycle(i, period) - 4.0));
        let sum = |i: usize, [a, b]: [f64; 2]| a * parts[0][i][0] + b * parts[1][i][0];
        let truth = Array::from_fn(rows, 1, |i, _| sum(i, [0.2, 0.8]) + cycle(i, 107) - 0.5);
        assert!((of_values(&parts, &truth, None)[1] - 0.8).abs() < 0.01);
        for (made, wanted) in [([1.2, 0.3], [1.2, 0.3]), ([0.7, -0.1], [0.7, 0.0])] {
            let classes = Vec::from_iter(
                (0..rows)
                    .map(|i| usize::from(cycle(i, 107) * (1.0 + (-sum(i, made)).exp()) < 0.995)),
            );
            let found = of_logits(&parts, &classes, None);
            assert!((0..2).all(|a| (found[a] - wanted[a]).abs() < 0.05), "{found:?}");
        }
    }
}
