//! Learns a kernel for tables: one that suits targets that are additive, have steps, or depend on a
//! few columns.
//!
//! Each feature goes through a learned monotone `warp`, and the `kernel` is a sum of two L1 kernels
//! and a smooth one. Adam climbs the marginal likelihood of one `batch` at a time. Random batches show
//! the shape at long range, and batches of neighboring rows the fine detail.

mod batch;
mod kernel;
mod warp;

use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::index::sample;

use self::batch::Batch;
use self::kernel::NOISE;
pub use self::kernel::WarpedKernel;
use crate::data::{Array, Matrix};
use crate::engine::{Algebra, Cpu, Dense, Engine, Rows};
use crate::error::{Error, Result};
use crate::solver::adam::Adam;
use crate::solver::neighborhoods::{NEIGHBORHOODS, local_batches};

const LEARNING_RATE: f64 = 0.15;
/// The steps after which neighborhoods are found again. The first such run has only random batches.
const REFRESH_STEPS: usize = 16;
/// The most classes that one step learns from.
const STEP_CLASSES: usize = 4;

/// The rows to learn from.
pub struct WarpedRows<'a> {
    pub rows: &'a Matrix<'a>,
    /// Targets of variance 1. For a logistic likelihood, a column is positive in its class's rows.
    pub targets: Array,
    pub is_logistic: bool,
    /// Positive, and 1 on average.
    pub weights: Vec<f64>,
    /// The runs of features that share a length scale.
    pub spans: &'a [Range<usize>],
    pub batch: usize,
    pub seed: u64,
}

impl WarpedRows<'_> {
    /// The memory that learning takes, beside the rows and a warped copy of them.
    pub fn bytes((rows, batch): (usize, usize), features: usize) -> f64 {
        8.0 * (batch * (14 * batch + 8 * features) + rows * NEIGHBORHOODS * REFRESH_STEPS) as f64
    }

    pub fn start(&self) -> WarpedKernel {
        WarpedKernel::new(self.rows, self.spans, self.is_logistic)
    }

    /// The kernel after this many steps, or after fewer once `is_late` says so.
    pub fn climb(
        &self,
        cpu: &Cpu,
        mut kernel: WarpedKernel,
        steps: usize,
        is_late: &dyn Fn() -> bool,
    ) -> Result<WarpedKernel> {
        let (n, size) = (self.rows.rows(), self.batch.min(self.rows.rows()));
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed.wrapping_add(steps as u64));
        let (mut adam, mut local) = (Adam::default(), Vec::new());
        for step in (0..steps).take_while(|_| !is_late()) {
            cpu.check_cancelled()?;
            if n >= 2 * size && step > 0 && step % REFRESH_STEPS == 0 {
                let rows =
                    Rows::all(&kernel.scaling().apply(self.rows.clone(), self.rows.columns())?);
                let centers =
                    (0..REFRESH_STEPS / 2).flat_map(|_| sample(&mut random, n, NEIGHBORHOODS));
                let k = cpu.operator::<f32>(
                    &kernel.term(0).formula(rows.features())?,
                    rows.select(centers),
                )?;
                let mut distances = cpu.download(&cpu.block(&k, &rows)?)?;
                distances.values_mut().iter_mut().for_each(|similarity| *similarity = -*similarity);
                local = local_batches(&distances, size);
            }
            let rows = if step % 2 == 0 { local.pop() } else { None };
            let rows = rows.unwrap_or_else(|| sample(&mut random, n, size).into_vec());
            let mut gradient = match self.gradient(cpu, &kernel, &rows, step) {
                Ok(gradient) if gradient.iter().all(|slope| slope.is_finite()) => gradient,
                Ok(_) | Err(Error::Numerical(_)) => continue,
                Err(error) => return Err(error),
            };
            // A batch stands for its share of the rows, and so gets that share of the prior.
            for ((slope, log), prior) in gradient.iter_mut().zip(&kernel.logs).zip(&kernel.priors) {
                *slope -= size as f64 / n as f64 * (log - prior.mean) / prior.deviation.powi(2);
            }
            // The rate falls to 0 over the second half, which averages out the batches' noise.
            let rate = LEARNING_RATE * (2.0 * (1.0 - step as f64 / steps as f64)).min(1.0);
            for ((log, ascent), prior) in
                kernel.logs.iter_mut().zip(adam.direction(&gradient, 1)).zip(&kernel.priors)
            {
                *log += rate * prior.rate * ascent;
            }
        }
        Ok(kernel)
    }

    fn gradient(
        &self,
        cpu: &Cpu,
        kernel: &WarpedKernel,
        rows: &[usize],
        step: usize,
    ) -> Result<Vec<f64>> {
        let (matrix, forward) = kernel.forward(cpu, &self.rows.select(rows))?;
        let batch =
            Batch::new(cpu, matrix, rows.iter().map(|&row| self.weights[row].max(1e-6)).collect())?;
        if !self.is_logistic {
            let (adjoint, by_noise) = batch.of_values(self.targets.select(rows), kernel.noise())?;
            let mut gradient = kernel.backward(cpu, forward, &adjoint)?;
            gradient[NOISE] = by_noise * kernel.logs[NOISE].exp() / kernel.noise();
            return Ok(gradient);
        }
        // Each class is set against the rest, and the steps take the classes in turn.
        let (classes, mut sum) = (self.targets.columns(), Dense::zeros(rows.len(), rows.len())?);
        let count = classes.min(STEP_CLASSES);
        let adjoints =
            cpu.map_parallel(count, 2, 5.0 * (count * rows.len().pow(3)) as f64, |at| {
                let class = (step * count + at) % classes;
                batch.of_class(&Vec::from_iter(
                    rows.iter().map(|&row| self.targets[row][class] > 0.0),
                ))
            })?;
        for adjoint in adjoints.iter().flatten() {
            cpu.combine(&mut sum, adjoint, |_| (1.0, classes as f64 / count as f64))?;
        }
        kernel.backward(cpu, forward, &sum)
    }
}
