//! The parameters of any model that predicts a target, and those among them that can be tuned.

use std::fmt;

use super::fitted::require_classes;
use super::sharded::Source;
use super::sharded::cluster::Cluster;
use super::{Logistic, Metric, Model, Neighbors, Ridge, Stream, Svm, Weighting};
use crate::context::Context;
use crate::data::{Dataset, Target};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;

/// A model's parameters, ready to fit.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is what it holds")]
pub enum Estimator {
    Ridge(Ridge),
    Logistic(Logistic),
    Svm(Svm),
    Neighbors(Neighbors),
}

/// A parameter that a [`Tuner`](crate::Tuner) can choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Parameter {
    /// The kernel's γ. The parts of a sum or product all get the same.
    Gamma,
    /// Ridge's α.
    Alpha,
    /// The C of logistic regression or a support vector machine.
    C,
    /// The ε of support vector regression.
    Epsilon,
    /// The number of neighbors.
    Neighbors,
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gamma => "gamma",
            Self::Alpha => "alpha",
            Self::C => "C",
            Self::Epsilon => "epsilon",
            Self::Neighbors => "neighbors",
        })
    }
}

impl From<Ridge> for Estimator {
    fn from(ridge: Ridge) -> Self {
        Self::Ridge(ridge)
    }
}

impl From<Logistic> for Estimator {
    fn from(logistic: Logistic) -> Self {
        Self::Logistic(logistic)
    }
}

impl From<Svm> for Estimator {
    fn from(svm: Svm) -> Self {
        Self::Svm(svm)
    }
}

impl From<Neighbors> for Estimator {
    fn from(neighbors: Neighbors) -> Self {
        Self::Neighbors(neighbors)
    }
}

impl Estimator {
    /// Fits a model to the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        match self {
            Self::Ridge(ridge) => ridge.fit(data, context),
            Self::Logistic(logistic) => logistic.fit(data, context),
            Self::Svm(svm) => svm.fit(data, context),
            Self::Neighbors(neighbors) => neighbors.fit(data, context),
        }
    }

    /// Fits a ridge or logistic model with centers to rows that need not fit in memory.
    pub fn fit_stream(&self, rows: &dyn Stream, context: &Context) -> Result<Model> {
        self.fit_shards(Source::Stream(rows), context)
    }

    /// The same, for rows on other machines.
    pub(crate) fn fit_cluster(&self, rows: &dyn Cluster, context: &Context) -> Result<Model> {
        self.fit_shards(Source::Cluster(rows), context)
    }

    fn fit_shards(&self, source: Source, context: &Context) -> Result<Model> {
        match self {
            Self::Ridge(ridge) => ridge.fit_shards(source, context),
            Self::Logistic(logistic) => logistic.fit_shards(source, context),
            _ => Err(Error::Invalid("only ridge and logistic regression can fit a stream".into())),
        }
    }

    /// Fits it with this value of its main parameter, starting from the `last` model if it can.
    /// That must have been fitted to the same data, with the same kernel.
    pub(crate) fn fit_next(
        &self,
        value: f64,
        last: Option<&Model>,
        data: &Dataset,
        context: &Context,
    ) -> Result<Model> {
        match self.clone().with(self.main_parameter().0, value) {
            Self::Svm(svm) => svm.fit_from(last, data, context),
            Self::Logistic(logistic) => logistic.fit_from(last, data, context),
            other => other.fit(data, context),
        }
    }

    /// The parameter that sets how closely it follows the data, and its value.
    pub(crate) fn main_parameter(&self) -> (Parameter, f64) {
        match self {
            Self::Ridge(ridge) => (Parameter::Alpha, ridge.alphas.first().map_or(1.0, |a| *a)),
            Self::Logistic(logistic) => (Parameter::C, logistic.c),
            Self::Svm(svm) => (Parameter::C, svm.c),
            Self::Neighbors(neighbors) => (Parameter::Neighbors, neighbors.count as f64),
        }
    }

    /// Whether the parameter changes a model of such a target.
    pub(crate) fn has(&self, parameter: Parameter, target: &Target) -> bool {
        let is_regression = target.values().is_some();
        match (parameter, self) {
            (Parameter::Gamma, _) => self.kernel().and_then(Kernel::gamma).is_some(),
            (Parameter::C, Self::Svm(svm)) => is_regression || svm.nu.is_none(),
            (Parameter::Epsilon, Self::Svm(svm)) => is_regression && svm.nu.is_none(),
            _ => parameter == self.main_parameter().0,
        }
    }

    pub(crate) fn with(self, parameter: Parameter, value: f64) -> Self {
        match (parameter, self) {
            (Parameter::Gamma, mut estimator) => {
                estimator.kernel_mut().into_iter().for_each(|kernel| kernel.set_gamma(value));
                estimator
            }
            (Parameter::Alpha, Self::Ridge(ridge)) => ridge.alpha(value).into(),
            (Parameter::C, Self::Logistic(logistic)) => logistic.c(value).into(),
            (Parameter::C, Self::Svm(svm)) => svm.c(value).into(),
            (Parameter::Epsilon, Self::Svm(svm)) => svm.epsilon(value).into(),
            (Parameter::Neighbors, Self::Neighbors(mut neighbors)) => {
                neighbors.count = value as usize;
                neighbors.into()
            }
            (_, other) => other,
        }
    }

    /// The kernel whose γ matters. The nearest rows are mostly the same at any.
    pub(crate) fn kernel(&self) -> Option<&Kernel> {
        match self {
            Self::Ridge(Ridge { kernel, .. })
            | Self::Logistic(Logistic { kernel, .. })
            | Self::Svm(Svm { kernel, .. })
            | Self::Neighbors(Neighbors { weighting: Weighting::Kernel(kernel), .. }) => {
                Some(kernel)
            }
            Self::Neighbors(_) => None,
        }
    }

    fn kernel_mut(&mut self) -> Option<&mut Kernel> {
        match self {
            Self::Ridge(Ridge { kernel, .. })
            | Self::Logistic(Logistic { kernel, .. })
            | Self::Svm(Svm { kernel, .. })
            | Self::Neighbors(Neighbors { weighting: Weighting::Kernel(kernel), .. }) => {
                Some(kernel)
            }
            Self::Neighbors(_) => None,
        }
    }

    pub(crate) fn with_kernel(mut self, kernel: Kernel) -> Self {
        if let Some(own) = self.kernel_mut() {
            *own = kernel;
        }
        self
    }

    /// The same, with every γ the number that it is on this data.
    pub(crate) fn resolved(&self, data: &Dataset) -> Result<Self> {
        let Some(kernel) = self.kernel() else { return Ok(self.clone()) };
        Ok(self.clone().with_kernel(kernel.resolve(&data.rows, data.weights.as_deref())?))
    }

    /// The same, solved only as closely as comparing scores needs, unless a tolerance was set.
    pub(crate) fn rough(self, rows: usize) -> Self {
        match self {
            Self::Ridge(ridge) if ridge.settings.tolerance.is_none() => {
                ridge.tolerance(1e-3).into()
            }
            Self::Logistic(logistic) if logistic.tolerance.is_none() => {
                logistic.tolerance(2e-2).into()
            }
            Self::Svm(svm) => svm.rough(rows).into(),
            other => other,
        }
    }

    pub(crate) fn centers(&self) -> Option<usize> {
        match self {
            Self::Ridge(ridge) => ridge.centers,
            Self::Logistic(logistic) => logistic.centers,
            _ => None,
        }
    }

    /// Whether the data's column j stands for its row j.
    pub(crate) fn is_precomputed(&self) -> bool {
        matches!(self, Self::Neighbors(Neighbors { metric: Metric::Precomputed, .. }))
            || self.kernel() == Some(&Kernel::precomputed())
    }

    pub(crate) fn has_probabilities(&self) -> bool {
        match self {
            Self::Ridge(_) => false,
            Self::Svm(svm) => svm.probabilities,
            Self::Logistic(_) | Self::Neighbors(_) => true,
        }
    }

    /// Refuses at once a target that every fit would.
    pub(crate) fn check_target(&self, target: &Target) -> Result<()> {
        match (self, target) {
            (Self::Neighbors(_), _) => {}
            (_, Target::Labels(labels)) => drop(require_classes(labels)?),
            (_, Target::Values(_)) => {
                ensure!(
                    !matches!(self, Self::Logistic(_)),
                    "logistic regression needs class labels"
                );
            }
        }
        Ok(())
    }
}
