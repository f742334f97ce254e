//! A Gaussian process's kernel at one setting of its hyperparameters.

use super::observations::Sample;
use crate::data::Row;
use crate::engine::{Cpu, Derivatives, Engine, Rows};
use crate::error::{Error, Result};
use crate::kernel::{Formula, Kernel, LearnableAtom, Tree};

#[derive(Clone)]
pub struct Covariance {
    pub kernel: Kernel,
    /// The kernel without its white noise.
    pub formula: Formula,
    /// A precomputed kernel has no leaves.
    leaves: Option<Tree<LearnableAtom>>,
    features: usize,
}

impl Covariance {
    /// Checks a resolved kernel on a sample's rows.
    pub fn new(kernel: Kernel, sample: &Sample) -> Result<Self> {
        let features = sample.rows.columns();
        let formula = kernel.formula(features)?;
        formula.check_training_rows(&sample.rows)?;
        let leaves = (!formula.is_precomputed()).then(|| kernel.learnable(features)).transpose()?;
        Ok(Self { kernel, formula, leaves, features })
    }

    pub fn derivatives<'a>(&'a self, cpu: &'a Cpu) -> Result<Derivatives<'a>> {
        let cause =
            "this needs the rows themselves, which a precomputed or callable kernel does not give";
        let kernel = self.leaves.as_ref().ok_or_else(|| Error::Invalid(cause.into()))?;
        Ok(Derivatives { cpu, kernel, features: self.features })
    }

    /// The variance of the kernel's white noise at a row, if each white leaf is `white`.
    pub fn white_noise(&self, row: Row, white: f64) -> f64 {
        let noise = |leaves: &Tree<LearnableAtom>| {
            leaves.noise(white, &|atom| match atom.profile.is_radial() {
                true => 1.0,
                false => atom.profile.value(atom.statistic_of(row, row)),
            })
        };
        self.leaves.as_ref().filter(|_| white > 0.0).map_or(0.0, noise)
    }

    /// The whole variance of each row's noise, with `jitter` added.
    pub fn noise(&self, sample: &Sample, jitter: f64) -> Vec<f64> {
        let own =
            |i: usize| self.white_noise(sample.rows.row(i), sample.white[i]) + sample.noise[i];
        (0..sample.len()).map(|i| own(i) + jitter).collect()
    }

    /// The mean of k(x, x), or 1 if the kernel is 0. Jitter is relative to it.
    pub fn mean_variance(&self, cpu: &Cpu, sample: &Sample) -> f64 {
        let diagonal = cpu.diagonal(&self.formula, &Rows::all(&sample.rows).evenly_spaced(1024));
        let mean = diagonal.iter().map(|entry| entry.abs()).sum::<f64>() / diagonal.len() as f64;
        if mean > 0.0 { mean } else { 1.0 }
    }

    /// The jitter that gives every row the noise that the approximations need, since they divide by it.
    pub fn least_jitter(&self, cpu: &Cpu, sample: &Sample) -> f64 {
        let least = self.noise(sample, 0.0).into_iter().fold(f64::INFINITY, f64::min);
        let needed = 1e-11 * self.mean_variance(cpu, sample);
        if least < needed { needed } else { 0.0 }
    }

    /// What to multiply each feature by, so that near rows are the correlated ones. It is the geometric
    /// mean over the leaves that have length scales.
    pub fn metric(&self) -> Vec<f64> {
        let scaled =
            Vec::from_iter(self.formula.atoms().into_iter().filter(|atom| atom.factors.is_some()));
        let factor = |j: usize| {
            scaled.iter().map(|atom| atom.factor(j).ln() / scaled.len() as f64).sum::<f64>()
        };
        (0..self.features).map(|j| factor(j).exp()).collect()
    }
}
