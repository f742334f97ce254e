//! The log marginal likelihood as a function of the kernel, exact or approximate.

use super::covariance::Covariance;
use super::exact::Exact;
use super::inducing::{self, Inducing};
use super::observations::Observations;
use super::trend::TrendFit;
use super::vecchia::{self, MAX_TERMS, Vecchia};
use crate::data::Array;
use crate::engine::{Algebra, Backend, Budget, Conditioning, Cpu, Engine, Rows};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::solver::bounded_lbfgs::{self, Limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approximation {
    None,
    /// Vecchia's, with this many neighbors.
    Neighbors(usize),
    /// This many inducing points.
    Centers(usize),
}

/// From this many rows on, with noise of at least this share of the signal's variance, a search takes
/// its gradients from float32. They are then right to about a ten-thousandth.
const ROUGH: (usize, f64) = (1000, 3e-3);

/// Which gradient is wanted with a value. The value itself is always from float64.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gradient {
    None,
    /// One that only has to steer an optimizer.
    ForSearch,
    Exact,
}

/// The neighbors or centers stay fixed while the kernel changes, so the likelihood is smooth.
pub enum Structure {
    Exact,
    Vecchia(Conditioning),
    Inducing(Vec<usize>),
}

pub struct Likelihood {
    pub data: Observations,
    pub(super) structure: Structure,
}

impl Likelihood {
    /// Chooses any neighbors or centers for this kernel. The exact likelihood takes `matrices` of n × n.
    pub fn new(
        engine: &Backend,
        (covariance, data): (&Covariance, Observations),
        (approximation, matrices): (Approximation, usize),
        (seed, budget): (u64, Budget),
    ) -> Result<Self> {
        let (cpu, sample) = (engine.host(), &data.sample);
        if approximation != Approximation::None {
            covariance.derivatives(cpu)?;
        }
        let structure = match approximation {
            Approximation::None => {
                let task = format!(
                    "a Gaussian process on {} rows with no neighbors or centers",
                    data.len()
                );
                budget.spend(Exact::bytes(&data, matrices), &task).map(|_| Structure::Exact)?
            }
            Approximation::Neighbors(count) => Structure::Vecchia(vecchia::terms(
                cpu,
                covariance,
                sample,
                (count, MAX_TERMS),
                (seed, budget),
            )?),
            Approximation::Centers(count) => {
                Inducing::reserve(&data, count, budget)?;
                Structure::Inducing(inducing::centers(engine, covariance, sample, count, seed)?)
            }
        };
        Ok(Self { data, structure })
    }

    /// The bound with the rows at these positions as its inducing points.
    pub fn with_centers(data: Observations, centers: Vec<usize>, budget: Budget) -> Result<Self> {
        Inducing::reserve(&data, centers.len(), budget)?;
        Ok(Self { data, structure: Structure::Inducing(centers) })
    }

    /// The trend with the likelihood, and if asked the gradient in the log hyperparameters. It gives
    /// `None` if the kernel overflows or is not a covariance.
    pub fn evaluate(
        &self,
        cpu: &Cpu,
        kernel: Kernel,
        wanted: Gradient,
    ) -> Result<Option<(TrendFit, Vec<f64>)>> {
        cpu.check_cancelled()?;
        let has_gradient = wanted != Gradient::None;
        let (data, sample) = (&self.data, &self.data.sample);
        let evaluate = || {
            let (covariance, mut gradient) = (Covariance::new(kernel, sample)?, Vec::new());
            let trend = match &self.structure {
                Structure::Exact => {
                    let exact = Exact::new(cpu, &covariance, data, 0.0)?;
                    if wanted == Gradient::None {
                        return Ok((exact.trend, gradient));
                    }
                    let is_rough = wanted == Gradient::ForSearch && data.len() >= ROUGH.0 && {
                        let least =
                            covariance.noise(sample, 0.0).into_iter().fold(f64::INFINITY, f64::min);
                        least >= ROUGH.1 * covariance.mean_variance(cpu, sample)
                    };
                    let (adjoint, trend) = exact.into_adjoint(cpu, is_rough)?;
                    gradient = covariance.derivatives(cpu)?.of_trace(
                        &Rows::all(&sample.rows),
                        &sample.white,
                        &adjoint,
                    )?;
                    trend
                }
                Structure::Vecchia(terms) => {
                    let vecchia = Vecchia::new(cpu, &covariance, data, terms)?;
                    if has_gradient {
                        gradient = vecchia.gradient(cpu, &covariance, data, terms)?;
                    }
                    vecchia.trend
                }
                Structure::Inducing(centers) => {
                    let inducing = Inducing::new(cpu, &covariance, data, centers)?;
                    if has_gradient {
                        gradient = inducing.gradient(cpu, &covariance, data, centers)?;
                    }
                    inducing.trend
                }
            };
            Ok((trend, gradient))
        };
        let is_finite = |(trend, gradient): &(TrendFit, Vec<f64>)| {
            (trend.log_likelihood + gradient.iter().sum::<f64>()).is_finite()
        };
        Ok(unless_numerical(evaluate())?.filter(is_finite))
    }

    /// The exact likelihood, and the symmetric W for which it changes by ½ tr(W ∂K).
    pub fn adjoint(&self, cpu: &Cpu, kernel: Kernel) -> Result<Option<(f64, Array)>> {
        let covariance = Covariance::new(kernel, &self.data.sample)?;
        let Some(exact) = unless_numerical(Exact::new(cpu, &covariance, &self.data, 0.0))? else {
            return Ok(None);
        };
        let (mut adjoint, trend) = exact.into_adjoint(cpu, false)?;
        adjoint.mirror_lower();
        Ok(Some((trend.log_likelihood, cpu.download(&adjoint)?)))
    }

    /// The kernel of greatest likelihood, among those whose hyperparameters are within a factor of
    /// 100,000 of this one's.
    pub fn learn(&self, cpu: &Cpu, kernel: &Kernel) -> Result<Kernel> {
        let range = 1e5_f64.ln();
        let bounds =
            kernel.log_hyperparameters().iter().map(|log| (log - range, log + range)).collect();
        let limits = Limits { bounds, tolerance: 1e-6 * self.data.len() as f64, iterations: 200 };
        Ok(self.maximize(cpu, kernel, &[], &limits)?.0)
    }

    /// Climbs from the kernel to a maximum of the likelihood times a prior. `prior` gives each log
    /// hyperparameter's mean and standard deviation.
    pub fn maximize(
        &self,
        cpu: &Cpu,
        kernel: &Kernel,
        prior: &[(f64, f64)],
        limits: &Limits,
    ) -> Result<(Kernel, f64)> {
        let objective = |logs: &[f64]| {
            let found =
                self.evaluate(cpu, kernel.with_log_hyperparameters(logs)?, Gradient::ForSearch)?;
            Ok(found.map(|(trend, mut gradient)| {
                for ((slope, log), (mean, deviation)) in gradient.iter_mut().zip(logs).zip(prior) {
                    *slope -= (log - mean) / deviation.powi(2);
                }
                (trend.log_likelihood + log_prior(logs, prior), gradient)
            }))
        };
        let (logs, value) =
            bounded_lbfgs::maximize(&objective, kernel.log_hyperparameters(), limits)?;
        Ok((kernel.with_log_hyperparameters(&logs)?, value))
    }
}

/// The logarithm of independent normal densities, up to a constant.
pub fn log_prior(logs: &[f64], prior: &[(f64, f64)]) -> f64 {
    logs.iter()
        .zip(prior)
        .map(|(log, (mean, deviation))| -0.5 * ((log - mean) / deviation).powi(2))
        .sum()
}

fn unless_numerical<T>(result: Result<T>) -> Result<Option<T>> {
    if let Err(Error::Numerical(_)) = result { Ok(None) } else { result.map(Some) }
}
