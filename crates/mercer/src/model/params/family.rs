//! The parameters of any family, as a front end hands them over.

use serde::Deserialize;

use super::approximation::Nystroem;
use super::convolution::ConvolutionalFeatureMap;
use super::density::Density;
use super::estimator::Estimator;
use super::invalid::Validation;
use super::logistic::Logistic;
use super::neighbors::Neighbors;
use super::pca::Pca;
use super::process::GaussianProcess;
use super::ridge::Ridge;
use super::svm::Svm;

/// The parameters of any model that needs nothing else but data, under the name of its family.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant is named for what it holds")]
pub enum Params {
    Ridge(Ridge),
    Logistic(Logistic),
    Svm(Svm),
    Neighbors(Neighbors),
    Pca(Pca),
    Nystroem(Nystroem),
    Density(Density),
    Process(GaussianProcess),
    Convolution(ConvolutionalFeatureMap),
}

impl Params {
    /// Checks that each parameter is in its range. A fit makes the checks that need the data.
    pub fn validate(&self) -> Validation {
        match self {
            Self::Ridge(ridge) => ridge.validate(),
            Self::Logistic(logistic) => logistic.validate(),
            Self::Svm(svm) => svm.validate(),
            Self::Neighbors(neighbors) => neighbors.validate(),
            Self::Pca(pca) => pca.validate(),
            Self::Nystroem(_) => Ok(()),
            Self::Density(density) => density.validate(),
            Self::Process(process) => process.validate(),
            Self::Convolution(map) => map.validate(),
        }
    }

    /// The estimator, if the family is one that a tuner can take.
    pub fn estimator(&self) -> Option<Estimator> {
        match self.clone() {
            Self::Ridge(ridge) => Some(ridge.into()),
            Self::Logistic(logistic) => Some(logistic.into()),
            Self::Svm(svm) => Some(svm.into()),
            Self::Neighbors(neighbors) => Some(neighbors.into()),
            Self::Pca(_)
            | Self::Nystroem(_)
            | Self::Density(_)
            | Self::Process(_)
            | Self::Convolution(_) => None,
        }
    }
}

impl From<Estimator> for Params {
    fn from(estimator: Estimator) -> Self {
        match estimator {
            Estimator::Ridge(ridge) => Self::Ridge(ridge),
            Estimator::Logistic(logistic) => Self::Logistic(logistic),
            Estimator::Svm(svm) => Self::Svm(svm),
            Estimator::Neighbors(neighbors) => Self::Neighbors(neighbors),
        }
    }
}
