//! The parameters that define a fitted model.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::method::{INFINITE_C, Method};
use super::model::{Model, Predictor};
use super::process::ProcessSummary;
use crate::data::Convolution;
use crate::model::params::{
    ConvolutionalFeatureMap, Density, Listing, LogisticObjective, Neighbors, RidgeObjective,
    SvmObjective,
};

/// The parameters that define a fitted model, apart from its [kernel](Model::kernel). They
/// serialize under the names that [`Params`](crate::internal::Params) are deserialized from.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "the names are those of the families and their parameters")]
pub enum FittedParams {
    Ridge(RidgeObjective),
    Logistic(LogisticObjective),
    Svm(SvmObjective),
    Neighbors(Neighbors),
    Density(Density),
    Process(ProcessSummary),
    Convolution(Option<ConvolutionalFeatureMap>),
    Pca { components: usize },
    Nystroem { components: usize },
    Fourier { gamma: f64, components: usize },
}

impl Model {
    /// The parameters that define the model.
    pub(crate) fn params(&self) -> FittedParams {
        let (method, components) = match &self.predictor {
            Predictor::Expansion(method, expansion) => (method, expansion.intercepts().len()),
            Predictor::Neighbors(neighbors) => {
                return FittedParams::Neighbors(neighbors.params.clone());
            }
            Predictor::Density(density) => return FittedParams::Density(density.params.clone()),
            Predictor::Process(process) => return FittedParams::Process(process.summary.clone()),
            Predictor::Features => {
                return FittedParams::Convolution(self.convolution().map(Convolution::params));
            }
        };
        let given = |c: f64| if c == INFINITE_C { f64::INFINITY } else { c };
        match method {
            Method::Ridge { objective, .. } => FittedParams::Ridge(objective.clone()),
            Method::Logistic(objective) => FittedParams::Logistic(LogisticObjective {
                c: given(objective.c),
                ..objective.clone()
            }),
            Method::Svm(machines) => {
                let objective = machines.objective.clone();
                FittedParams::Svm(SvmObjective { c: objective.c.map(given), ..objective })
            }
            Method::Pca { .. } => FittedParams::Pca { components },
            Method::Nystroem => FittedParams::Nystroem { components },
            Method::Fourier { gamma } => FittedParams::Fourier { gamma: *gamma, components },
        }
    }

    /// The kernel and the other parameters, as a summary lists them.
    pub(crate) fn parameters(&self) -> Listing {
        let others = match self.params() {
            FittedParams::Ridge(objective) => objective.listing(),
            FittedParams::Logistic(objective) => objective.listing(),
            FittedParams::Svm(objective) => objective.listing(),
            FittedParams::Pca { components } => vec![("components", components.into())],
            FittedParams::Nystroem { .. } | FittedParams::Convolution(_) => Vec::new(),
            FittedParams::Process(_) => {
                self.process().map_or(Vec::new(), |process| process.listing())
            }
            FittedParams::Neighbors(neighbors) => return neighbors.listing(),
            FittedParams::Density(density) => return density.listing(),
            // The expansion's kernel is only the linear part of the features.
            FittedParams::Fourier { gamma, .. } => return vec![("gamma", gamma.into())],
        };
        let kernel = self.kernel().map(|kernel| ("kernel", kernel.to_string().into()));
        let images = self.images.iter().flat_map(|own| own.convolution.params().listing());
        images.chain(kernel).chain(others).collect()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Model");
        fields.field("kind", &self.kind());
        for (name, value) in self.parameters() {
            match value {
                Value::String(text) => fields.field(name, &format_args!("{text}")),
                value => fields.field(name, &format_args!("{value}")),
            };
        }
        fields.finish_non_exhaustive()
    }
}
