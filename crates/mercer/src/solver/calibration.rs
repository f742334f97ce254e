//! Probabilities from decision values, which always agree with the decisions.

use serde::{Deserialize, Serialize};

/// P(positive) = σ(s·f), with one slope s for negative decisions f and another for positive ones.
///
/// Platt's sigmoid has an offset instead, so it can give the higher probability to the class that
/// the SVM did not predict. Two slopes fit unbalanced classes equally well, and never do that.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub negative: f64,
    pub positive: f64,
}

/// The decision value of a held-out row, and the row's weight with the sign of its class.
pub type HeldOut = (f64, f64);

impl Calibration {
    /// For an SVM that cannot be wrong, because only one of its classes has any rows.
    pub const CERTAIN: Self = Self { negative: 40.0, positive: 40.0 };

    pub fn fit(held_out: &[HeldOut]) -> Self {
        let total =
            |sign: f64| held_out.iter().map(|&(_, weight)| (sign * weight).max(0.0)).sum::<f64>();
        let side = |sign: f64| {
            // Platt's targets are smoothed away from 0 and 1, by less for larger classes.
            let (right, wrong) = (1.0 - 1.0 / (total(sign) + 2.0), 1.0 / (total(-sign) + 2.0));
            let own = held_out.iter().filter(|(decision, _)| sign * decision > 0.0);
            let rows = own.map(|&(decision, weight)| {
                (decision.abs(), if sign * weight > 0.0 { right } else { wrong }, weight.abs())
            });
            // One pseudo-observation on the margin sets the slope of a side that has no rows.
            slope(&rows.chain([(1.0, right, 0.5)]).collect::<Vec<_>>())
        };
        Self { negative: side(-1.0), positive: side(1.0) }
    }

    pub fn is_valid(self) -> bool {
        self.negative > 0.0 && self.positive > 0.0
    }

    pub fn probability(self, decision: f64) -> f64 {
        sigmoid(decision * if decision < 0.0 { self.negative } else { self.positive })
    }
}

pub fn sigmoid(value: f64) -> f64 {
    1.0 / (1.0 + (-value).exp())
}

/// The positive s that best fits σ(s·distance) to weighted targets, by bisection on the derivative
/// of the cross-entropy, which rises with s.
fn slope(rows: &[(f64, f64, f64)]) -> f64 {
    let (mut low, mut high) = (1e-3_f64, 1e9);
    for _ in 0..32 {
        let middle = (low * high).sqrt();
        let derivative: f64 = rows
            .iter()
            .map(|&(distance, target, weight)| {
                weight * distance * (sigmoid(middle * distance) - target)
            })
            .sum();
        *if derivative > 0.0 { &mut high } else { &mut low } = middle;
    }
    low
}

/// Class probabilities p from pairwise ones, r(i, j) ≈ pᵢ/(pᵢ + pⱼ), by the second method of Wu,
/// Lin and Weng (2004): minimize Σ (r(j, i)·pᵢ − r(i, j)·pⱼ)² subject to Σ p = 1.
pub fn couple(pairwise: impl Fn(usize, usize) -> f64, p: &mut [f64]) {
    let classes = p.len();
    let r = |i, j| pairwise(i, j).clamp(1e-9, 1.0 - 1e-9);
    let mut q = vec![0.0; classes * classes];
    for (i, j) in (0..classes).flat_map(|i| (0..i).map(move |j| (j, i))) {
        let (first, second) = (r(i, j), 1.0 - r(i, j));
        q[i * classes + i] += second * second;
        q[j * classes + j] += first * first;
        (q[i * classes + j], q[j * classes + i]) = (-first * second, -first * second);
    }
    // At the minimum every entry of Qp equals pᵀQp. Each sweep solves for one entry at a time.
    p.fill(1.0 / classes as f64);
    let times = |i: usize, p: &[f64]| {
        q[i * classes..][..classes].iter().zip(p).map(|(q, p)| q * p).sum::<f64>()
    };
    let mut image: Vec<f64> = (0..classes).map(|i| times(i, p)).collect();
    for _ in 0..200 {
        let mut moved = 0.0_f64;
        for i in 0..classes {
            let level: f64 = image.iter().zip(&*p).map(|(image, p)| image * p).sum();
            let step = ((level - image[i]) / q[i * classes + i]).max(-p[i]);
            p[i] += step;
            for j in 0..classes {
                (p[j], image[j]) =
                    (p[j] / (1.0 + step), (image[j] + step * q[i * classes + j]) / (1.0 + step));
            }
            moved = moved.max(step.abs() / (1.0 + step));
        }
        if moved < 1e-9 {
            break;
        }
    }
}

/// Makes the `winner` the most probable class, with the smallest change. The classes above it are
/// averaged with it, and it gets a tiny margin over them.
pub fn make_most_probable(winner: usize, p: &mut [f64]) {
    const MARGIN: f64 = 1e-12;
    let mut rivals: Vec<usize> =
        (0..p.len()).filter(|&class| class != winner && p[class] >= p[winner]).collect();
    rivals.sort_by(|&a, &b| p[b].total_cmp(&p[a]));
    let (mut mean, mut pooled) = (p[winner], 0);
    while rivals.get(pooled).is_some_and(|&rival| p[rival] >= mean) {
        mean += (p[rivals[pooled]] - mean) / (pooled + 2) as f64;
        pooled += 1;
    }
    rivals[..pooled].iter().for_each(|&rival| p[rival] = mean - MARGIN);
    p[winner] = mean + MARGIN * pooled as f64;
}
