//! The marginal likelihood of one batch, as the W for which it changes by ½ tr(W ∂K).

use crate::data::{Array, Matrix};
use crate::engine::{Algebra, Cpu, Dense, Op};
use crate::error::Result;
use crate::kernel::Kernel;
use crate::solver::gp::covariance::Covariance;
use crate::solver::gp::exact::Exact;
use crate::solver::gp::observations::{Observations, Sample};
use crate::solver::gp::trend::Trend;

/// Newton's method ends at a step this short in every logit, or after this many steps.
const NEWTON: (f64, usize) = (0.05, 12);
/// No step changes a logit by more. Longer ones diverge where the classes are nearly separable.
const MAX_STEP: f64 = 3.0;

pub struct Batch<'a> {
    cpu: &'a Cpu,
    covariance: Covariance,
    sample: Sample,
    weights: Vec<f64>,
}

impl<'a> Batch<'a> {
    pub fn new(cpu: &'a Cpu, kernel: Matrix<'static>, weights: Vec<f64>) -> Result<Self> {
        let zeros = vec![0.0; weights.len()];
        let sample = Sample {
            rows: kernel,
            targets: zeros.clone().into(),
            white: zeros.clone(),
            noise: zeros,
        };
        Ok(Self {
            cpu,
            covariance: Covariance::new(Kernel::precomputed(), &sample)?,
            sample,
            weights,
        })
    }

    fn exact(&self, targets: Array, noise: Vec<f64>) -> Result<Exact> {
        let data =
            Observations::new(Sample { targets, noise, ..self.sample.clone() }, Trend::Constant)?;
        Exact::new(self.cpu, &self.covariance, &data, 0.0)
    }

    fn adjoint(&self, exact: Exact) -> Result<Dense<f64>> {
        let mut adjoint = exact.into_adjoint(self.cpu, false)?.0;
        adjoint.mirror_lower();
        Ok(adjoint)
    }

    /// W for targets with normal noise, and the derivative in the logarithm of its variance.
    pub fn of_values(&self, targets: Array, variance: f64) -> Result<(Dense<f64>, f64)> {
        let noise = Vec::from_iter(self.weights.iter().map(|weight| variance / weight));
        let adjoint = self.adjoint(self.exact(targets, noise.clone())?)?;
        let slope =
            noise.iter().enumerate().map(|(i, noise)| 0.5 * noise * adjoint.column(i)[i]).sum();
        Ok((adjoint, slope))
    }

    /// W for a logistic likelihood, by Laplace's approximation (Rasmussen and Williams, 2006, section
    /// 5.5.1). Each Newton step is a regression with noise that differs by row. It gives `None` if the
    /// rows are all on one side.
    pub fn of_class(&self, is_member: &[bool]) -> Result<Option<Dense<f64>>> {
        let (cpu, n, members) =
            (self.cpu, is_member.len(), is_member.iter().filter(|&&is| is).count());
        if members == 0 || members == n {
            return Ok(None);
        }
        let (mut logits, mut steps) = (vec![(members as f64 / (n - members) as f64).ln(); n], 0);
        loop {
            let p = Vec::from_iter(logits.iter().map(|logit| (1.0 + (-logit).exp()).recip()));
            let curvature = |i: usize| (p[i] * (1.0 - p[i])).max(1e-6);
            let noise = Vec::from_iter((0..n).map(|i| (self.weights[i] * curvature(i)).recip()));
            let targets = Vec::from_iter(
                (0..n).map(|i| logits[i] + (f64::from(is_member[i]) - p[i]) / curvature(i)),
            );
            let exact = self.exact(targets.clone().into(), noise.clone())?;
            let a = exact.solutions(cpu)?.column(0).to_vec();
            let step = Vec::from_iter((0..n).map(|i| targets[i] - noise[i] * a[i] - logits[i]));
            let longest = step.iter().fold(0.0, |top: f64, own| top.max(own.abs()));
            steps += 1;
            if longest > NEWTON.0 && steps < NEWTON.1 {
                logits
                    .iter_mut()
                    .zip(step)
                    .for_each(|(logit, own)| *logit += own * (MAX_STEP / longest).min(1.0));
                continue;
            }
            // The mode moves with K too, and that changes the determinant. Here W = aaᵀ − P.
            let mut adjoint = self.adjoint(exact)?;
            let pulls = Dense::from_fn(n, 1, |i, _| {
                let variance = noise[i] * (1.0 - noise[i] * (a[i] * a[i] - adjoint.column(i)[i]));
                -0.5 * variance.max(0.0) * (1.0 - 2.0 * p[i])
            })?;
            let (pushed, overlap) = (
                cpu.product(Op::Plain(&adjoint), Op::Plain(&pulls))?,
                (0..n).map(|i| a[i] * pulls.values()[i]).sum::<f64>(),
            );
            let u = Vec::from_iter((0..n).map(|i| a[i] * overlap - pushed.values()[i]));
            for (j, column) in adjoint.columns_mut().enumerate() {
                column
                    .iter_mut()
                    .enumerate()
                    .for_each(|(i, entry)| *entry += u[i] * a[j] + a[i] * u[j]);
            }
            return Ok(Some(adjoint));
        }
    }
}
