//! A model as JSON beside its tensors, and the checks that a model read from them must pass.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{images, parts, preparation, rows};
use crate::data::{Classes, Matrix};
use crate::error::{Result, ensure};
use crate::kernel::Kernel;
use crate::model::fitted::{Method, Mixing, Model, Predictor, ProcessSummary, Tuning};
use crate::model::params::{ConvolutionalFeatureMap, Density, Neighbors};
use crate::solver::FitReport;
use crate::tensors::{Reader, Writer};

#[derive(Serialize, Deserialize)]
pub struct Description {
    predictor: StoredPredictor,
    classes: Option<Classes>,
    features: usize,
    training_rows: usize,
    preparation: Option<preparation::Description>,
    report: FitReport,
    tuning: Option<Tuning>,
    metadata: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mixing: Option<Mixing>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    images: Option<ConvolutionalFeatureMap>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredPredictor {
    Expansion {
        method: Method,
        kernel: Kernel,
        float32_suffices: bool,
    },
    Neighbors(Neighbors),
    Density(Density),
    Process {
        kernel: Kernel,
        #[serde(flatten)]
        summary: ProcessSummary,
    },
    Features,
}

impl Description {
    pub fn of<'a>(
        model: &'a Model,
        metadata: &BTreeMap<String, String>,
        writer: &mut Writer<'a>,
    ) -> Result<Self> {
        model.weights.iter().for_each(|weights| writer.vector("weights", weights));
        let predictor = match &model.predictor {
            Predictor::Expansion(method, expansion) => {
                rows::write(expansion.rows(), model.unmapped_rows.as_ref(), writer);
                parts::write_expansion(expansion, writer);
                let (method, kernel) = (method.clone(), expansion.kernel().clone());
                StoredPredictor::Expansion {
                    method,
                    kernel,
                    float32_suffices: expansion.float32_suffices,
                }
            }
            Predictor::Neighbors(neighbors) => {
                rows::write(neighbors.rows(), model.unmapped_rows.as_ref(), writer);
                parts::write_neighbors(neighbors, writer);
                StoredPredictor::Neighbors(neighbors.params.clone())
            }
            Predictor::Features => StoredPredictor::Features,
            Predictor::Density(density) => {
                rows::write(&density.rows, None, writer);
                density.weights.iter().for_each(|weights| writer.vector("weights", weights));
                StoredPredictor::Density(density.params.clone())
            }
            Predictor::Process(process) => {
                rows::write(&process.data.rows, None, writer);
                parts::write_process(process, writer);
                StoredPredictor::Process {
                    kernel: process.expansion.kernel().clone(),
                    summary: process.summary.clone(),
                }
            }
        };
        let preparation = model.preparation.as_ref().map(|own| preparation::write(own, writer));
        model.tuning.iter().for_each(|tuning| parts::write_tuning(tuning, writer));
        Ok(Self {
            predictor,
            classes: model.classes.clone(),
            features: model.features,
            training_rows: model.training_rows,
            preparation: preparation.transpose()?,
            report: model.report.clone(),
            tuning: model.tuning.clone(),
            metadata: metadata.clone(),
            threshold: model.threshold,
            mixing: model.blend.as_ref().map(|blend| blend.mixing),
            images: model.images.as_deref().map(|own| images::write(own, writer)),
        })
    }

    /// The first format version that can hold the model, which is the one that its file states.
    pub fn version(&self) -> u64 {
        if self.images.is_some() || self.threshold.is_some() {
            return 2;
        }
        let predictor = match &self.predictor {
            StoredPredictor::Expansion { method: Method::Svm(machines), .. }
                if machines.objective.centers.is_some() =>
            {
                2
            }
            StoredPredictor::Expansion { kernel, .. } => kernel.format_version(),
            StoredPredictor::Neighbors(neighbors) => neighbors
                .kernels()
                .map(Kernel::format_version)
                .fold(neighbors.metric.format_version(), u64::max),
            StoredPredictor::Density(_)
            | StoredPredictor::Process { .. }
            | StoredPredictor::Features => 2,
        };
        self.preparation.as_ref().map_or(1, preparation::Description::version).max(predictor)
    }

    /// Checks whatever prediction relies on, since a checksum only proves that nothing changed.
    pub fn into_model(self, reader: &Reader) -> Result<Model> {
        let Self { classes, features, training_rows, report, metadata, .. } = self;
        let (count, mut weights) = (classes.as_ref().map(Classes::count), None);
        let preparation = self.preparation.map(|own| preparation::read(own, reader, features));
        let preparation = preparation.transpose()?;
        let has_rows = !matches!(self.predictor, StoredPredictor::Features);
        let images =
            self.images.map(|own| images::read(own, reader, features, has_rows)).transpose()?;
        let width = images.as_ref().map_or(features, |own| own.convolution.features());
        let (rows, unmapped_rows) = match has_rows {
            true => rows::read(reader, width, preparation.as_ref())?,
            false => (Matrix::dense(Vec::<f32>::new(), 0, width)?, None),
        };
        let has_layers = images.as_ref().is_some_and(|own| !own.convolution.layers.is_empty());
        let stored = images.as_ref().and_then(|own| own.stored.as_ref());
        let images_suit = match self.predictor {
            StoredPredictor::Features => has_layers,
            StoredPredictor::Expansion { .. } => stored.is_none_or(|own| own.rows() == rows.rows()),
            StoredPredictor::Neighbors(_)
            | StoredPredictor::Density(_)
            | StoredPredictor::Process { .. } => !has_layers,
        };
        ensure!(images_suit, "its images do not match its rows");
        let (predictor, classes_agree) = match self.predictor {
            StoredPredictor::Expansion { method, kernel, float32_suffices } => {
                let expansion = parts::read_expansion(kernel, float32_suffices, reader, rows)?;
                if reader.has("weights") {
                    let weights = weights.insert(reader.vector("weights")?);
                    let rows = expansion.support().len();
                    ensure!(
                        weights.len() == rows && weights.iter().all(|&weight| weight > 0.0),
                        "its weights do not match its rows"
                    );
                }
                let agree = method.suits(&expansion, count) && expansion.labels_suit(count);
                (Predictor::Expansion(method, expansion), agree)
            }
            StoredPredictor::Neighbors(params) => {
                let neighbors = parts::read_neighbors(params, reader, rows)?;
                let agree = neighbors.targets.suits(count);
                (Predictor::Neighbors(neighbors), agree)
            }
            StoredPredictor::Features => (Predictor::Features, count.is_none()),
            StoredPredictor::Density(params) => {
                (Predictor::Density(parts::read_density(params, reader, rows)?), count.is_none())
            }
            StoredPredictor::Process { kernel, summary } => (
                Predictor::Process(parts::read_process((kernel, summary), reader, rows)?),
                count.is_none(),
            ),
        };
        ensure!(classes_agree, "its classes do not match its outputs");
        let model = Model {
            predictor,
            classes,
            features,
            training_rows,
            preparation,
            images: images.map(Box::new),
            report,
            metadata,
            tuning: None,
            threshold: None,
            weights,
            factors: OnceLock::new(),
            correction: None,
            blend: None,
            spread: None,
            unmapped_rows,
        };
        match self.tuning {
            Some(tuning) => model.with_tuning(parts::read_tuning(tuning, reader)?),
            None => Ok(model),
        }
    }
}
