//! The derivatives of a weighted sum of L1 distances with respect to the rows themselves.

use crate::engine::Shaped;
use crate::engine::cpu::{Cpu, Dense};
use crate::error::Result;
use crate::kernel::dispatch;

/// The features that share one pass over the weights.
const GROUP: usize = 8;

impl Cpu {
    /// Σₖ Wᵢₖ·sign(xᵢⱼ − xₖⱼ), for each row i and feature j of X.
    pub fn sign_sums(&self, x: &Dense<f32>, weights: &Dense<f32>) -> Result<Dense<f32>> {
        let (rows, mut sums) = (x.rows(), Dense::zeros(x.rows(), x.columns())?);
        let cost = 4.0 * (rows * rows * x.columns()) as f64;
        let groups =
            sums.values_mut().chunks_mut(GROUP * rows).zip(x.values().chunks(GROUP * rows));
        self.workers.for_each(cost, groups, |(sums, features)| {
            dispatch!(self.level, _ => for k in 0..rows {
                let weights = weights.column(k);
                for (sums, feature) in sums.chunks_exact_mut(rows).zip(features.chunks_exact(rows)) {
                    let other = feature[k];
                    for ((sum, &own), &weight) in sums.iter_mut().zip(feature).zip(weights) {
                        *sum += (if own > other { weight } else { 0.0 }) - (if own < other { weight } else { 0.0 });
                    }
                }
            });
        })?;
        Ok(sums)
    }
}
