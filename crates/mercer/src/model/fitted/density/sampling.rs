//! Random rows from a density.

use std::f64::consts::FRAC_PI_2;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::FittedDensity;
use crate::context::Context;
use crate::data::Array;
use crate::engine::{Backend, Budget, Engine};
use crate::error::{Result, ensure};
use crate::kernel::DensityKernel;
use crate::solver::standard_normal;

impl FittedDensity {
    /// Each new row is a stored one, chosen by weight, moved by a draw from the kernel.
    pub fn sample(&self, count: usize, seed: u64, context: &Context) -> Result<Array> {
        ensure!(self.space.is_euclidean(), "sampling from a density needs the Euclidean metric");
        let (engine, weights, features) =
            (Backend::new(context), &self.sums.weights, self.rows.columns());
        let bytes = 8.0 * (count as f64 * features as f64 + weights.len() as f64);
        Budget::new(context).spend(bytes, &format!("a sample of {count} rows"))?;
        let ends = Vec::from_iter(weights.iter().scan(0.0, |end, weight| {
            *end += weight;
            Some(*end)
        }));
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut sample = Array::zeros(count, features);
        for i in 0..count {
            if i % 4096 == 0 {
                engine.report("sampling", i as f64 / count as f64)?;
            }
            let place = random.random::<f64>() * self.sums.total_weight;
            let center = ends.partition_point(|&end| end <= place).min(ends.len() - 1);
            let row = &mut sample[i];
            row.fill_with(|| standard_normal(&mut random));
            let length = row.iter().map(|value| value * value).sum::<f64>().sqrt();
            let radius = radius(self.params.kernel, features, length, &mut random);
            let scale = self.bandwidth * radius / length.max(f64::MIN_POSITIVE);
            row.iter_mut().for_each(|value| *value *= scale);
            self.rows.row(center).for_each(|j, value| row[j] += value);
        }
        Ok(sample)
    }
}

/// A draw of r, whose density is proportional to rᵈ⁻¹k(r). `length` is that of a normal vector.
fn radius(
    kernel: DensityKernel,
    features: usize,
    length: f64,
    random: &mut Xoshiro256PlusPlus,
) -> f64 {
    let d = features as f64;
    let mut uniform = || 1.0 - random.random::<f64>();
    // The product of U^(1/a) and V^(1/b) has a density proportional to rᵃ⁻¹ − rᵇ⁻¹.
    let product = |u: f64, v: f64, extra: f64| u.powf(1.0 / d) * v.powf(1.0 / (d + extra));
    match kernel {
        DensityKernel::Gaussian => length,
        DensityKernel::Exponential => (0..features).map(|_| -uniform().ln()).sum(),
        DensityKernel::Tophat => uniform().powf(1.0 / d),
        DensityKernel::Linear => product(uniform(), uniform(), 1.0),
        DensityKernel::Epanechnikov => product(uniform(), uniform(), 2.0),
        // The cosine lies just below Epanechnikov's parabola, so most draws from that are accepted.
        DensityKernel::Cosine => loop {
            let r = product(uniform(), uniform(), 2.0);
            if uniform() * (1.0 - r * r) <= (FRAC_PI_2 * r).cos() {
                break r;
            }
        },
    }
}
