//! Writes a model as an ONNX graph of standard operators. `docs/serving.md` describes the result.
//!
//! `proto`, `graph` and `operators` build graphs, and know nothing of models. The other files each
//! repeat one step of a prediction: `inputs`, `scaling`, then the scores of an `expansion`, of
//! `neighbors` or of a `process`, which use `kernel` and `search`, and last a classifier's `decision`.
//! Everything is computed in float64.

mod decision;
mod expansion;
mod graph;
mod inputs;
mod kernel;
mod neighbors;
mod operators;
mod process;
mod proto;
mod scaling;
mod search;

use self::graph::{Graph, Value};
use self::inputs::{Inputs, OUTPUTS};
use self::proto::{Element, Entry};
use crate::context::Context;
use crate::data::{Classes, Precision};
use crate::error::{Result, ensure};
use crate::model::fitted::{Method, Model, ModelKind, Predictor};

/// What the Python package knows of a target, and the model does not.
#[derive(Clone, Copy, Debug, Default)]
pub struct TargetForm {
    /// Whether a single target was given as a column, and not as a vector.
    pub is_column: bool,
    /// Whether the labels are booleans, which the model knows as the texts `False` and `True`.
    pub is_boolean: bool,
}

impl Model {
    /// The bytes of an ONNX file that predicts what this model does, with no need of Mercer.
    ///
    /// Its input is the matrix `X`, or one column for each that the model uses of its training table.
    /// Its outputs are `prediction` and, if the model has them, `probabilities`. A model that predicts no
    /// target is refused, as are precomputed kernels and convolutional features.
    pub fn to_onnx(&self, context: &Context) -> Result<Vec<u8>> {
        self.to_onnx_as(TargetForm::default(), context)
    }

    pub(crate) fn to_onnx_as(&self, form: TargetForm, context: &Context) -> Result<Vec<u8>> {
        let kind = self.model_kind();
        ensure!(
            !kind.is_transformer() && kind != ModelKind::Density,
            "a {} model predicts no target, so it cannot be exported to ONNX",
            self.kind()
        );
        ensure!(
            self.convolution().is_none(),
            "a model of convolutional features cannot be exported to ONNX"
        );
        let inputs = Inputs::of(self)?;
        let graph = Graph::new(&inputs.names);
        let rows = inputs.encode(&graph)?;
        let scores = |rows| self.onnx_scores(rows, inputs.precision(), context);
        let mut metadata = Vec::new();
        if let Some(classes) = &self.classes {
            let count = if self.has_probabilities() { classes.count() } else { 0 };
            let results = rows.in_batches(1 + count, |rows| self.onnx_decision(scores(rows)?))?;
            let winners = results.gather(1, graph.integer(0)).cast(Element::Integer);
            let (labels, element) = labels(&graph, classes, form);
            graph.output(OUTPUTS[0], labels.gather(0, winners), element, None);
            if count > 0 {
                graph.output(
                    OUTPUTS[1],
                    results.slice(1, 1..1 + count),
                    Element::Double,
                    Some(count),
                );
            }
            let value = serde_json::json!(classes.names()).to_string();
            metadata.push(Entry { key: "classes".into(), value });
        } else {
            let count = self.target_count().unwrap_or(1);
            let (values, columns) = match rows.in_batches(count, scores)? {
                values if count == 1 && !form.is_column => (values.squeeze(1), None),
                values => (values, Some(count)),
            };
            graph.output(OUTPUTS[0], values, Element::Double, columns);
        }
        graph.finish(self.kind(), metadata)
    }

    /// The model's [`scores`](Self::scores).
    fn onnx_scores<'g>(
        &self,
        rows: Value<'g>,
        precision: Precision,
        context: &Context,
    ) -> Result<Value<'g>> {
        let x = self.preparation.iter().fold(rows, |x, own| scaling::scaled(own, x, precision));
        let mut scores = match &self.predictor {
            Predictor::Expansion(_, own) => expansion::scores(own, x)?,
            Predictor::Process(own) => process::means(own, x, context)?,
            Predictor::Neighbors(own) => {
                neighbors::scores(own, self.classes.as_ref().map_or(0, Classes::count), x)?
            }
            Predictor::Density(_) | Predictor::Features => unreachable!("these were refused"),
        };
        if let Some(correction) = &self.correction {
            scores = scores + correction.onnx_scores(rows, precision, context)?;
        }
        let Some(blend) = &self.blend else { return Ok(scores) };
        let output = |model: &Self, scores| match &model.predictor {
            Predictor::Expansion(Method::Ridge { link: Some(link), .. }, _) => {
                decision::linked(link, scores)
            }
            _ => scores,
        };
        let mut other = output(&blend.second, blend.second.onnx_scores(rows, precision, context)?);
        if let Some(factor) = blend.mixing.exponential {
            other = other.apply("Exp") * factor;
        }
        Ok(output(self, scores) * blend.mixing.weights[0] + other * blend.mixing.weights[1])
    }

    /// Each row's position among the classes, followed by any probabilities.
    fn onnx_decision<'g>(&self, scores: Value<'g>) -> Result<Value<'g>> {
        let classes = self.classes.as_ref().map_or(0, Classes::count);
        let (mut winner, probabilities) = match &self.predictor {
            Predictor::Expansion(method, _) => {
                decision::decide(self.reader(method), scores, classes)?
            }
            _ => (scores.argmax(), Some(scores)),
        };
        if let Some((threshold, probabilities)) = self.threshold.zip(probabilities) {
            winner = probabilities.slice(1, 1..2).with("Greater", threshold);
        }
        Ok(Value::join(&Vec::from_iter([winner.double()].into_iter().chain(probabilities))))
    }
}

fn labels<'g>(graph: &'g Graph, classes: &Classes, form: TargetForm) -> (Value<'g>, Element) {
    match classes {
        Classes::Integers(names) => (graph.integers(names), Element::Integer),
        Classes::Numbers(names) => (graph.vector(names), Element::Double),
        Classes::Texts(names) if form.is_boolean => {
            let truths = graph.indices(names.iter().map(|name| usize::from(name == "True")));
            (truths.cast(Element::Boolean), Element::Boolean)
        }
        Classes::Texts(names) => (graph.texts(names), Element::Text),
    }
}
