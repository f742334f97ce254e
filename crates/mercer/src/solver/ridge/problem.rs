//! A ridge problem in convenient units, and its solution.

use crate::data::{Array, Moments, Precision};
use crate::engine::Rows;
use crate::kernel::Formula;

/// Weights average 1. Targets are centered if there is an intercept, and at most 1 in size, so
/// that no sum overflows or loses its digits to an offset.
pub struct Problem<'a> {
    pub(super) formula: &'a Formula,
    pub(super) rows: Rows<'a>,
    /// The least precision whose range holds the kernel's values.
    pub(super) range: Precision,
    pub(super) targets: Array,
    pub(super) weights: Option<Vec<f64>>,
    /// One for each target.
    pub(super) alphas: Vec<f64>,
    pub(super) intercept: bool,
    /// Each target's offset and scale.
    units: Vec<(f64, f64)>,
}

pub struct Solution {
    /// a, with one column for each target.
    pub coefficients: Array,
    pub intercepts: Vec<f64>,
    /// w, with one row for each target, if the primal method found it.
    pub primal: Option<Array>,
}

impl<'a> Problem<'a> {
    /// The weights must be positive.
    pub fn new(
        (formula, range): (&'a Formula, Precision),
        rows: Rows<'a>,
        mut targets: Array,
        weights: Option<Vec<f64>>,
        alphas: &[f64],
        intercept: bool,
    ) -> Self {
        let (n, columns) = (targets.rows(), targets.columns());
        let mean_weight =
            weights.as_ref().map_or(1.0, |weights| weights.iter().sum::<f64>() / n as f64);
        let weights: Option<Vec<f64>> =
            weights.map(|weights| weights.iter().map(|w| w / mean_weight).collect());
        let share = |row: usize| weights.as_ref().map_or(1.0, |weights| weights[row]) / n as f64;
        let unit = |j: usize| {
            let offset =
                if intercept { (0..n).map(|i| share(i) * targets[i][j]).sum() } else { 0.0 };
            let largest = (0..n).map(|i| (targets[i][j] - offset).abs()).fold(0.0, f64::max);
            (offset, if largest.is_normal() { largest } else { 1.0 })
        };
        let units: Vec<(f64, f64)> = (0..columns).map(unit).collect();
        for (value, (offset, scale)) in targets.values_mut().iter_mut().zip(units.iter().cycle()) {
            *value = (*value - offset) / scale;
        }
        let alphas = alphas.iter().cycle().take(columns).map(|alpha| alpha / mean_weight).collect();
        Self { formula, rows, range, targets, weights, alphas, intercept, units }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Each target's standard deviation.
    pub fn spreads(&self) -> Vec<f64> {
        let moments = |j: usize| {
            Moments::of((0..self.len()).map(move |i| (self.targets[i][j], self.weight(i))))
        };
        self.units.iter().enumerate().map(|(j, (_, scale))| scale * moments(j).deviation).collect()
    }

    /// The memory of `count` matrices shaped like the targets.
    pub(super) fn vectors(&self, count: usize) -> f64 {
        8.0 * count as f64 * self.len() as f64 * (self.alphas.len() + 1) as f64
    }

    pub(super) fn groups(&self, ratio: f64) -> Vec<Vec<usize>> {
        groups(&self.alphas, ratio)
    }

    pub(super) fn zero_solution(&self) -> Solution {
        let targets = self.alphas.len();
        Solution {
            coefficients: Array::zeros(self.len(), targets),
            intercepts: vec![0.0; targets],
            primal: None,
        }
    }

    /// The solution in the targets' own units.
    pub(super) fn restore(&self, mut solution: Solution) -> Solution {
        for (value, (_, scale)) in
            solution.coefficients.values_mut().iter_mut().zip(self.units.iter().cycle())
        {
            *value *= scale;
        }
        for (target, &(offset, scale)) in self.units.iter().enumerate() {
            solution.intercepts[target] = solution.intercepts[target] * scale + offset;
            if let Some(primal) = &mut solution.primal {
                primal[target].iter_mut().for_each(|weight| *weight *= scale);
            }
        }
        solution
    }
}

impl Solution {
    pub(super) fn is_finite(&self) -> bool {
        self.coefficients.is_finite()
            && self.intercepts.iter().all(|intercept| intercept.is_finite())
            && self.primal.as_ref().is_none_or(Array::is_finite)
    }
}

/// The targets in groups by ascending α, none more than `ratio` times its group's first.
pub fn groups(alphas: &[f64], ratio: f64) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..alphas.len()).collect();
    order.sort_by(|&a, &b| alphas[a].total_cmp(&alphas[b]));
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for target in order {
        match groups.last_mut() {
            Some(group) if alphas[target] <= ratio * alphas[group[0]] => group.push(target),
            _ => groups.push(vec![target]),
        }
    }
    groups
}
