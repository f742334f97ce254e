//! A fitted Gaussian process.
//!
//! Its mean is an expansion plus a trend, and needs no more than any kernel model's. What variances
//! are computed from is large, so it is not saved: a loaded model builds it again when it is needed.

mod data;
mod queries;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use self::data::ProcessData;
use super::expansion::{Expansion, Terms};
use super::stored_targets::StoredTargets;
use crate::context::Context;
use crate::data::{Array, Matrix, Row};
use crate::engine::{Backend, Budget, Engine, Shaped};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::model::params::{Listing, ProcessObjective, number, numbers};
use crate::solver::gp::{Approximation, Covariance, Likelihood, Observations, Posterior, Trend};

/// A fitted Gaussian process.
pub struct FittedProcess {
    pub(in crate::model) summary: ProcessSummary,
    pub(in crate::model) data: ProcessData,
    pub(in crate::model) mean: ProcessMean,
    /// It has no rows if the mean is regressed on each query's neighbors.
    pub(in crate::model) expansion: Expansion,
    posterior: OnceLock<Posterior>,
}

/// What the model file says of a process, apart from its kernel and its tensors.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessSummary {
    #[serde(flatten)]
    pub objective: ProcessObjective,
    /// The known noise of a new observation. It is 0 if each training row had its own.
    pub noise: f64,
    /// What was added to every training row's noise, so that the matrix would factorize.
    pub jitter: f64,
    pub log_likelihood: f64,
    pub is_automatic: bool,
}

/// The mean's parts that the expansion does not hold.
pub struct ProcessMean {
    /// The positions of the expansion's rows in the data.
    pub support: Vec<usize>,
    /// For each target, the trend at the first row, and then any slopes.
    pub trend: Array,
}

/// The engine for a Gaussian process.
pub fn process_engine(context: &Context) -> Result<Backend> {
    ensure!(context.gpu.is_none(), "a Gaussian process does not run on CUDA; use the CPU");
    Ok(Backend::new(context))
}

/// The solver's view of the data, and the memory that it leaves.
pub fn observe(
    data: &ProcessData,
    trend: Trend,
    context: &Context,
) -> Result<(Observations, Budget)> {
    let functions = if trend == Trend::Linear { 1 + data.rows.columns() } else { 1 };
    let budget = Budget::new(context).spend(data.bytes(functions), "holding the rows")?;
    Ok((Observations::new(data.sample(), trend)?, budget))
}

impl FittedProcess {
    /// The mean and its coefficients are in the targets' units.
    pub(in crate::model) fn new(
        (kernel, summary): (Kernel, ProcessSummary),
        data: ProcessData,
        (mean, coefficients): (ProcessMean, Array),
        posterior: Option<Posterior>,
    ) -> Result<Self> {
        let (ProcessMean { support, trend }, objective) = (&mean, &summary.objective);
        objective.validate()?;
        let (n, d, is_precomputed) =
            (data.rows.rows(), data.rows.columns(), kernel == Kernel::precomputed());
        let suits_approximation = match objective.approximation() {
            Approximation::None => support.len() == n,
            Approximation::Neighbors(_) => [0, n].contains(&support.len()) && !is_precomputed,
            Approximation::Centers(_) => !support.is_empty() && !is_precomputed,
        };
        ensure!(
            data.is_consistent()
                && suits_approximation
                && support.is_sorted_by(|a, b| a < b)
                && support.iter().all(|&at| at < n)
                && trend.rows() == 1 + if objective.trend == Trend::Linear { d } else { 0 }
                && trend.columns() == data.targets.columns()
                && summary.noise >= 0.0
                && summary.jitter >= 0.0,
            "the Gaussian process's parts do not match"
        );
        let rows = match support.len() {
            _ if is_precomputed => data.rows.select(&[]),
            all if all == n => data.rows.clone(),
            _ => data.rows.select(support),
        };
        let numbers = support.iter().map(|&at| data.numbers[at]).collect();
        let mut expansion = Expansion::new(
            kernel,
            false,
            rows,
            Terms::new(numbers, coefficients, trend[0].to_vec()),
        )?;
        expansion.targets = StoredTargets::Values(data.targets.select(support));
        let posterior = posterior.map(|own| own.with_exact_mean(!support.is_empty()));
        Ok(Self {
            summary,
            data,
            mean,
            expansion,
            posterior: posterior.map_or_else(OnceLock::new, OnceLock::from),
        })
    }

    /// The training data.
    pub fn data(&self) -> &ProcessData {
        &self.data
    }

    /// The Cholesky factor of the training rows' covariance, if the process is exact.
    pub fn cholesky_factor(&self, context: &Context) -> Result<Option<Array>> {
        let factor = self.posterior(&process_engine(context)?, context)?.cholesky_factor();
        Ok(factor.map(|lower| {
            Array::from_fn(lower.rows(), lower.rows(), |i, j| {
                if i >= j { lower.column(j)[i] } else { 0.0 }
            })
        }))
    }

    /// For each part of the kernel that has length scales, that of each feature.
    pub fn length_scales(&self) -> Vec<Vec<f64>> {
        let scaled =
            self.expansion.formula.atoms().into_iter().filter_map(|atom| atom.factors.as_ref());
        scaled.map(|factors| factors.iter().map(|factor| factor.recip()).collect()).collect()
    }

    pub(in crate::model) fn listing(&self) -> Listing {
        let mut all = self.summary.objective.listing();
        let first = self.data.sample().select(&[0]);
        if let Ok(covariance) = Covariance::new(self.expansion.kernel().clone(), &first) {
            let deviation =
                (covariance.white_noise(first.rows.row(0), 1.0) + self.summary.noise).sqrt();
            all.push((
                "noise",
                numbers(&Vec::from_iter(self.data.scales.iter().map(|scale| scale * deviation))),
            ));
        }
        all.extend((self.summary.jitter > 0.0).then(|| ("jitter", number(self.summary.jitter))));
        all.push(("log_likelihood", number(self.summary.log_likelihood)));
        all
    }

    /// Whether the mean is regressed on each query's neighbors.
    pub(in crate::model) fn is_local(&self) -> bool {
        self.mean.support.is_empty()
    }

    pub(in crate::model) fn posterior(
        &self,
        engine: &Backend,
        context: &Context,
    ) -> Result<&Posterior> {
        if let Some(posterior) = self.posterior.get() {
            return Ok(posterior);
        }
        let objective = &self.summary.objective;
        let (data, budget) = observe(&self.data, objective.trend, context)?;
        let (covariance, resources) = (
            Covariance::new(self.expansion.kernel().clone(), &data.sample)?,
            (objective.seed, budget),
        );
        let posterior = engine.stage("conditioning on the rows", || {
            let likelihood = match objective.approximation() {
                Approximation::Centers(_) => {
                    Likelihood::with_centers(data, self.mean.support.clone(), budget)?
                }
                other @ (Approximation::None | Approximation::Neighbors(_)) => {
                    Likelihood::new(engine, (&covariance, data), (other, 1), resources)?
                }
            };
            Posterior::new(engine.host(), covariance, likelihood, self.summary.jitter, resources)
        })?;
        Ok(self.posterior.get_or_init(|| posterior.with_exact_mean(!self.is_local())))
    }

    /// What a linear trend adds to a target's intercept at a row.
    pub(in crate::model) fn drift(&self, row: Row, target: usize) -> f64 {
        let (trend, origin) = (&self.mean.trend, self.data.rows.row(0));
        (1..trend.rows()).map(|j| trend[j][target] * (row.at(j - 1) - origin.at(j - 1))).sum()
    }

    /// The posterior mean at each row.
    pub(in crate::model) fn means(&self, x: &Matrix, context: &Context) -> Result<Array> {
        let engine = process_engine(context)?;
        let mut means = if self.is_local() {
            self.expansion.formula.check_rows(x)?;
            let local = self.posterior(&engine, context)?.local_means(
                engine.host(),
                x,
                Budget::new(context),
            )?;
            Array::from_fn(x.rows(), local.columns(), |i, j| {
                self.mean.trend[0][j] + self.data.scales[j] * local[i][j]
            })
        } else {
            self.expansion.evaluate(x, context)?
        };
        for i in 0..x.rows() {
            means[i].iter_mut().enumerate().for_each(|(j, mean)| *mean += self.drift(x.row(i), j));
        }
        if means.is_finite() { Ok(means) } else { Err(Error::overflow()) }
    }
}
