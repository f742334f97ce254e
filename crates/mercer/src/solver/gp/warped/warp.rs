//! A rising, piecewise linear map of one feature, which starts as its rank.

use crate::data::{Map, Matrix};

/// The most pieces that a warp has.
const PIECES: usize = 16;
/// Runs of neighboring pieces share a parameter too, so that a few rows can bend a whole stretch.
pub const RUNS: usize = 4;
/// The distance between 0 and 1 in a feature that has no other value. It is about that between two
/// random ranks.
const BINARY_RISE: f64 = 0.35;

#[derive(Clone)]
pub struct Warp {
    knots: Vec<f64>,
    /// How much each piece rises at the start.
    ranks: Vec<f64>,
}

impl Warp {
    /// The knots are quantiles of the feature, or all of its values if those are few.
    pub fn new(rows: &Matrix, feature: usize) -> Self {
        let mut values = Vec::from_iter((0..rows.rows()).map(|i| rows.row(i).at(feature)));
        if values.iter().all(|&value| value == 0.0 || value == 1.0) {
            return Self { knots: vec![0.0, 1.0], ranks: vec![BINARY_RISE] };
        }
        values.sort_unstable_by(f64::total_cmp);
        let mut knots = values.clone();
        knots.dedup();
        if knots.len() > PIECES + 1 {
            knots = (0..=PIECES).map(|k| values[k * (values.len() - 1) / PIECES]).collect();
            knots.dedup();
        }
        let rank = |knot: f64| {
            (values.partition_point(|&own| own < knot) + values.partition_point(|&own| own <= knot))
                as f64
                / (2 * values.len()) as f64
        };
        Self { ranks: knots.windows(2).map(|ends| rank(ends[1]) - rank(ends[0])).collect(), knots }
    }

    /// Its parameters are a logarithm for each piece, and then for each of any runs.
    pub fn parameters(&self) -> usize {
        self.ranks.len() + if self.ranks.len() > RUNS { RUNS } else { 0 }
    }

    /// The position of the parameter that a piece shares.
    fn run_of(&self, piece: usize) -> Option<usize> {
        (self.ranks.len() > RUNS).then(|| self.ranks.len() + piece * RUNS / self.ranks.len())
    }

    /// How much each piece rises.
    pub fn rises(&self, logs: &[f64]) -> Vec<f64> {
        let rise = |(k, rank): (usize, &f64)| {
            rank * (logs[k] + self.run_of(k).map_or(0.0, |at| logs[at])).exp()
        };
        self.ranks.iter().enumerate().map(rise).collect()
    }

    /// How much of a piece lies below the value.
    fn covered(&self, piece: usize, value: f64) -> f64 {
        ((value - self.knots[piece]) / (self.knots[piece + 1] - self.knots[piece])).clamp(0.0, 1.0)
    }

    pub fn apply(&self, rises: &[f64], value: f64) -> f64 {
        rises.iter().enumerate().map(|(k, rise)| rise * self.covered(k, value)).sum()
    }

    /// Adds the derivatives in the parameters, given that in the warp of one value.
    pub fn add_gradient(&self, rises: &[f64], (value, slope): (f64, f64), gradient: &mut [f64]) {
        for (k, rise) in rises.iter().enumerate() {
            let own = slope * rise * self.covered(k, value);
            gradient[k] += own;
            self.run_of(k).into_iter().for_each(|at| gradient[at] += own);
        }
    }

    /// Whether the feature is 0 or 1. It is then left as it is, and its rise goes into its length scale.
    pub fn is_binary(&self) -> bool {
        self.knots == [0.0, 1.0]
    }

    /// The warp as a map of the feature. It keeps 0 at 0, so sparse rows stay sparse.
    pub fn map(&self, rises: &[f64]) -> Map {
        let points = self.knots.iter().map(|&knot| (knot, self.apply(rises, knot))).collect();
        Map::Knots { points, offset: 0.0 }.uncentered()
    }
}
