//! The parameters of any model that predicts a target, and those among them that can be tuned.

use std::fmt;

use super::logistic::Logistic;
use super::metric::Metric;
use super::neighbors::{Neighbors, Weighting};
use super::ridge::Ridge;
use super::svm::Svm;
use crate::data::{Dataset, Target};
use crate::error::Result;
use crate::kernel::Kernel;

/// A model's parameters, ready to fit.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is named for what it holds")]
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
    /// The parameter that sets how closely the model follows the data, and its value.
    pub(crate) fn main_parameter(&self) -> (Parameter, f64) {
        match self {
            Self::Ridge(ridge) => {
                (Parameter::Alpha, ridge.objective.alphas.first().copied().unwrap_or(1.0))
            }
            Self::Logistic(logistic) => (Parameter::C, logistic.objective.c),
            Self::Svm(svm) => (Parameter::C, svm.objective.c()),
            Self::Neighbors(neighbors) => (Parameter::Neighbors, neighbors.count as f64),
        }
    }

    /// Whether the parameter has any effect on a model of such a target.
    pub(crate) fn has(&self, parameter: Parameter, target: &Target) -> bool {
        if parameter == Parameter::Gamma {
            return self.kernel().and_then(Kernel::gamma).is_some();
        }
        match self {
            Self::Ridge(_) | Self::Logistic(_) | Self::Neighbors(_) => {
                parameter == self.main_parameter().0
            }
            Self::Svm(svm) => {
                let (is_regression, has_nu) =
                    (target.values().is_some(), svm.objective.nu.is_some());
                match parameter {
                    Parameter::C => is_regression || !has_nu,
                    Parameter::Epsilon => is_regression && !has_nu,
                    Parameter::Gamma | Parameter::Alpha | Parameter::Neighbors => false,
                }
            }
        }
    }

    /// Sets a parameter, if the estimator has it.
    pub(crate) fn with(mut self, parameter: Parameter, value: f64) -> Self {
        if parameter == Parameter::Gamma {
            self.kernel_mut().into_iter().for_each(|kernel| kernel.set_gamma(value));
            return self;
        }
        let is_main = parameter == self.main_parameter().0;
        match self {
            Self::Ridge(ridge) if is_main => ridge.alpha(value).into(),
            Self::Logistic(logistic) if is_main => logistic.c(value).into(),
            Self::Svm(svm) if is_main => svm.c(value).into(),
            Self::Svm(svm) if parameter == Parameter::Epsilon => svm.epsilon(value).into(),
            Self::Neighbors(neighbors) if is_main => {
                Neighbors { count: value as usize, ..neighbors }.into()
            }
            Self::Ridge(_) | Self::Logistic(_) | Self::Svm(_) | Self::Neighbors(_) => self,
        }
    }

    /// The kernel whose γ is worth tuning. That leaves out a neighbor model's metric, because the
    /// nearest rows are mostly the same at any γ.
    pub(crate) fn kernel(&self) -> Option<&Kernel> {
        match self {
            Self::Ridge(Ridge { kernel, .. })
            | Self::Logistic(Logistic { kernel, .. })
            | Self::Svm(Svm { kernel, .. }) => Some(kernel),
            Self::Neighbors(neighbors) => neighbors.weighting.kernel(),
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

    /// Replaces each rule for γ by its value on this data.
    pub(crate) fn resolved(&self, data: &Dataset) -> Result<Self> {
        let Some(kernel) = self.kernel() else { return Ok(self.clone()) };
        Ok(self.clone().with_kernel(kernel.resolve(&data.rows, data.weights.as_deref())?))
    }

    /// Loosens the default tolerance to what is needed to compare scores.
    pub(crate) fn rough(mut self) -> Self {
        let (options, tolerance) = match &mut self {
            Self::Ridge(ridge) => (&mut ridge.options, 1e-3),
            Self::Logistic(logistic) => (&mut logistic.options, 2e-2),
            Self::Svm(svm) => return svm.clone().rough().into(),
            Self::Neighbors(_) => return self,
        };
        options.tolerance.get_or_insert(tolerance);
        self
    }

    /// Limits an exact SVM's steps on so many rows, unless that was done. At a large C, SMO can spend a
    /// hundred times its usual steps on directions that hardly move a prediction.
    pub(crate) fn with_few_steps(mut self, rows: usize) -> Self {
        if let Self::Svm(svm) = &mut self
            && svm.objective.centers.is_none()
        {
            svm.options.max_iterations.get_or_insert(40 * rows);
        }
        self
    }

    pub(crate) fn centers(&self) -> Option<usize> {
        match self {
            Self::Ridge(ridge) => ridge.objective.centers,
            Self::Logistic(logistic) => logistic.objective.centers,
            Self::Svm(svm) => svm.objective.centers,
            Self::Neighbors(_) => None,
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
}
