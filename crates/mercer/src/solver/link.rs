//! Class probabilities from ridge's scores, which always agree with its predictions.

use serde::{Deserialize, Serialize};

use super::adam::Adam;
use crate::data::Array;
use crate::engine::softmax;

const PIECES: usize = 10;
/// A score estimates 2p − 1, so the logarithm of p bends most near the ends.
pub const KNOTS: [f64; PIECES + 1] =
    [f64::MIN, -1.0, -0.9, -0.7, -0.4, 0.0, 0.4, 0.7, 0.9, 1.0, f64::MAX];
/// The slope that the prior is centered on.
const PRIOR_SLOPE: f64 = 2.5;
const STEPS: usize = 100;
/// More scores than this would barely move ten slopes.
const MAX_SCORES: usize = 200_000;

/// p = softmax(g(scores)), for one rising, piecewise linear g with g(0) = 0. The classes share g,
/// so it keeps their order. Two classes share a score as well, and g of it is their log-odds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub slopes: [f64; PIECES],
}

impl Link {
    /// Minimizes the cross-entropy of rows that the model had not seen. A prior that weighs about
    /// as much as one row keeps neighboring slopes alike.
    pub fn fit(scores: &Array, classes: &[usize], weights: Option<&[f64]>) -> Self {
        let count = scores.columns().max(2);
        let stride = scores.values().len().div_ceil(MAX_SCORES).max(1);
        let rows = Vec::from_iter((0..scores.rows()).step_by(stride));
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let (n, total) = (rows.len() as f64, rows.iter().map(|&row| weight(row)).sum::<f64>());
        // As in Platt scaling, the targets are smoothed away from 0 and 1, by less for more rows.
        let smoothing = 1.0 / (n + 2.0);
        let (mut logs, mut adam) = ([PRIOR_SLOPE.ln(); PIECES], Adam::default());
        let (mut transformed, mut p) = (vec![0.0; scores.columns()], vec![0.0; count]);
        for step in 0..STEPS {
            let (link, mut gradient) = (Self { slopes: logs.map(f64::exp) }, [0.0; PIECES]);
            for &row in &rows {
                transformed
                    .iter_mut()
                    .zip(&scores[row])
                    .for_each(|(g, &score)| *g = link.transform(score));
                softmax(&transformed, 0, &mut p);
                for (class, &score) in (count - transformed.len()..).zip(&scores[row]) {
                    let is_own = class == classes[row];
                    let truth =
                        if is_own { 1.0 - smoothing } else { smoothing / (count - 1) as f64 };
                    let error = weight(row) / total * (p[class] - truth);
                    gradient.iter_mut().zip(pieces(score)).for_each(|(g, run)| *g += error * run);
                }
            }
            for (k, slope) in gradient.iter_mut().enumerate() {
                let second_difference =
                    2.0 * logs[k] - logs[k.saturating_sub(1)] - logs[(k + 1).min(PIECES - 1)];
                let prior = 4.0 * second_difference + 0.02 * (logs[k] - PRIOR_SLOPE.ln());
                *slope = *slope * link.slopes[k] + prior / n.max(1.0);
            }
            let rate = 0.2 * (1.0 - step as f64 / STEPS as f64);
            logs.iter_mut().zip(adam.direction(&gradient, 1)).for_each(|(log, d)| *log -= rate * d);
        }
        Self { slopes: logs.map(f64::exp) }
    }

    pub fn is_valid(&self) -> bool {
        self.slopes.iter().all(|slope| (1e-9..1e9).contains(slope))
    }

    /// g of each score.
    pub fn apply(&self, scores: &[f64]) -> Vec<f64> {
        scores.iter().map(|&score| self.transform(score)).collect()
    }

    /// The logarithms of each row's probabilities.
    pub fn logs(&self, scores: &Array) -> Array {
        let mut logs = Array::zeros(scores.rows(), scores.columns().max(2));
        for row in 0..scores.rows() {
            softmax(&self.apply(&scores[row]), 0, &mut logs[row]);
            logs[row].iter_mut().for_each(|p| *p = p.ln());
        }
        logs
    }

    /// g of one score.
    pub fn transform(&self, score: f64) -> f64 {
        self.slopes.iter().zip(pieces(score)).map(|(slope, run)| slope * run).sum()
    }
}

/// How much of the way from 0 to the score lies in each piece.
fn pieces(score: f64) -> [f64; PIECES] {
    let within = |k: usize, value: f64| value.max(KNOTS[k]).min(KNOTS[k + 1]);
    std::array::from_fn(|k| within(k, score) - within(k, 0.0))
}
