//! A model as JSON beside its tensors, and the checks that a model read from them must pass.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Reader, Writer, preparation};
use crate::data::Classes;
use crate::error::{Result, ensure};
use crate::kernel::Kernel;
use crate::model::expansion::{self, Expansion};
use crate::model::fitted::{Body, Model};
use crate::model::method::Method;
use crate::model::neighbors::{FittedNeighbors, Neighbors};
use crate::model::tuning::Tuning;
use crate::solver::FitReport;

#[derive(Serialize, Deserialize)]
pub struct Description {
    predictor: Predictor,
    classes: Option<Classes>,
    features: usize,
    training_rows: usize,
    preparation: Option<preparation::Description>,
    report: FitReport,
    tuning: Option<Tuning>,
    metadata: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Predictor {
    Expansion { method: Method, kernel: Kernel, float32_suffices: bool },
    Neighbors(Neighbors),
}

impl Description {
    pub fn of<'a>(
        model: &'a Model,
        metadata: &BTreeMap<String, String>,
        writer: &mut Writer<'a>,
    ) -> Result<Self> {
        model.weights.iter().for_each(|weights| writer.vector("weights", weights));
        let predictor = match &model.body {
            Body::Expansion(method, expansion) => {
                let expansion::Description { kernel, single_suffices } = expansion.write(writer);
                let method = method.clone();
                Predictor::Expansion { method, kernel, float32_suffices: single_suffices }
            }
            Body::Neighbors(voters) => Predictor::Neighbors(voters.write(writer)),
        };
        let preparation = model.preparation.as_ref().map(|own| preparation::write(own, writer));
        Ok(Self {
            predictor,
            classes: model.classes.clone(),
            features: model.features,
            training_rows: model.training_rows,
            preparation: preparation.transpose()?,
            report: model.report.clone(),
            tuning: model.tuning.as_ref().map(|tuning| tuning.write(writer)),
            metadata: metadata.clone(),
        })
    }

    /// Checks whatever prediction relies on, since a checksum only proves that nothing changed.
    pub fn into_model(self, reader: &Reader) -> Result<Model> {
        let Self { classes, features, training_rows, report, metadata, .. } = self;
        let (count, mut weights) = (classes.as_ref().map(Classes::count), None);
        let (body, classes_agree) = match self.predictor {
            Predictor::Expansion { method, kernel, float32_suffices } => {
                let own = expansion::Description { kernel, single_suffices: float32_suffices };
                let expansion = Expansion::read(own, reader, features)?;
                if reader.has("weights") {
                    let weights = weights.insert(reader.vector("weights")?);
                    let rows = expansion.support().len();
                    ensure!(
                        weights.len() == rows && weights.iter().all(|&weight| weight > 0.0),
                        "its weights do not match its rows"
                    );
                }
                let agree = method.suits(&expansion, count) && expansion.labels_suit(count);
                (Body::Expansion(method, expansion), agree)
            }
            Predictor::Neighbors(settings) => {
                let voters = FittedNeighbors::read(settings, reader, features)?;
                let agree = voters.known.suits(count);
                (Body::Neighbors(voters), agree)
            }
        };
        ensure!(classes_agree, "its classes do not match its outputs");
        let preparation = self.preparation.map(|own| preparation::read(own, reader, features));
        let model = Model {
            body,
            classes,
            features,
            training_rows,
            preparation: preparation.transpose()?,
            report,
            metadata,
            tuning: None,
            weights,
        };
        match self.tuning {
            Some(tuning) => model.with_tuning(tuning.read(reader)?),
            None => Ok(model),
        }
    }
}
