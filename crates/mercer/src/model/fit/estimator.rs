//! Fits a model of whichever family the parameters belong to.

use super::classes::require_classes;
use super::logistic::NO_LABELS;
use super::sharded::cluster::Cluster;
use super::sharded::{Source, Stream};
use crate::context::Context;
use crate::data::{Dataset, Target};
use crate::error::{Error, Result};
use crate::model::fitted::Model;
use crate::model::params::{Estimator, Params};

impl Params {
    /// Fits a model to the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        match self {
            Self::Ridge(ridge) => ridge.fit(data, context),
            Self::Logistic(logistic) => logistic.fit(data, context),
            Self::Svm(svm) => svm.fit(data, context),
            Self::Neighbors(neighbors) => neighbors.fit(data, context),
            Self::Pca(pca) => pca.fit(data, context),
            Self::Nystroem(nystroem) => nystroem.fit(data, context),
            Self::Density(density) => density.fit(data, context),
            Self::Process(process) => process.fit(data, context),
            Self::Convolution(map) => map.fit(data, context),
        }
    }
}

impl Estimator {
    /// Fits a model to the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        Params::from(self.clone()).fit(data, context)
    }

    /// Fits a model with centers to rows that need not fit in memory.
    pub fn fit_stream(&self, rows: &dyn Stream, context: &Context) -> Result<Model> {
        self.fit_shards(Source::Stream(rows), context)
    }

    /// Fits such a model to rows on other machines.
    pub(crate) fn fit_cluster(&self, rows: &dyn Cluster, context: &Context) -> Result<Model> {
        self.fit_shards(Source::Cluster(rows), context)
    }

    fn fit_shards(&self, source: Source, context: &Context) -> Result<Model> {
        match self {
            Self::Ridge(ridge) => ridge.fit_shards(source, context),
            Self::Logistic(logistic) => logistic.fit_shards(source, context),
            Self::Svm(svm) => svm.fit_shards(source, context),
            Self::Neighbors(_) => Err(Error::Invalid("neighbors cannot fit a stream".into())),
        }
    }

    /// Fits a model with this value of the main parameter, with a warm start from the `last` model
    /// where the family allows one. That model must have had the same data and kernel.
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
            other @ (Self::Ridge(_) | Self::Neighbors(_)) => other.fit(data, context),
        }
    }

    /// Refuses a target that every fit would refuse, so that a search can fail before it starts.
    pub(crate) fn check_target(&self, target: &Target) -> Result<()> {
        match (self, target) {
            (Self::Ridge(_) | Self::Logistic(_) | Self::Svm(_), Target::Labels(labels)) => {
                require_classes(labels).map(drop)
            }
            (Self::Logistic(_), Target::Values(_)) => Err(Error::Invalid(NO_LABELS.into())),
            (Self::Ridge(_) | Self::Svm(_), Target::Values(_)) | (Self::Neighbors(_), _) => Ok(()),
        }
    }
}
