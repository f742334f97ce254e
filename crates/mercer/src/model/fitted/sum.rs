//! A model that is a sum of several.
//!
//! A correction is added to the first model's scores. A second model's outputs are then blended with
//! the first's. In regression the outputs are predictions. In classification they are logits: a
//! logistic model's scores, or ridge's after its link.

use super::kind::ModelKind;
use super::method::Method;
use super::model::{Blend, Mixing, Model, Predictor};
use crate::context::Context;
use crate::data::{Array, Matrix};
use crate::error::{Error, Result, ensure};
use crate::model::params::LogisticObjective;

/// How the sums of logits are read.
static LOGITS: Method =
    Method::Logistic(LogisticObjective { c: 1.0, intercept: true, centers: None });

impl Model {
    /// The sum of this model and another of the same rows and target.
    pub(crate) fn blended(self, second: Self, mixing: Mixing) -> Result<Self> {
        let suits = |model: &Self| {
            let is_linear = matches!(
                model.predictor,
                Predictor::Expansion(Method::Ridge { .. } | Method::Logistic(_), _)
            );
            is_linear
                && model.blend.is_none()
                && model.has_probabilities() == model.classes.is_some()
        };
        let outputs =
            |model: &Self| model.expansion().map(|expansion| expansion.intercepts().len());
        ensure!(
            suits(&self)
                && suits(&second)
                && (self.features, &self.classes, outputs(&self))
                    == (second.features, &second.classes, outputs(&second))
                && mixing.weights.iter().chain(&mixing.exponential).all(|value| value.is_finite())
                && (mixing.exponential.is_none() || self.classes.is_none()),
            "its two models cannot be added"
        );
        Ok(Self { blend: Some(Box::new(Blend { mixing, second })), ..self })
    }

    /// This ridge model, plus a Gaussian process of its residuals.
    pub(crate) fn corrected(self, correction: Self) -> Result<Self> {
        let outputs = self
            .expansion()
            .filter(|_| self.model_kind() == ModelKind::Ridge)
            .map(|own| own.intercepts().len());
        ensure!(
            outputs == Some(correction.process()?.data().scales.len())
                && self.features == correction.features,
            "its correction does not match its outputs"
        );
        Ok(Self { correction: Some(Box::new(correction)), ..self })
    }

    pub(crate) fn is_corrected(&self) -> bool {
        self.correction.is_some()
    }

    pub(in crate::model) fn is_sum(&self) -> bool {
        self.blend.is_some() || self.correction.is_some()
    }

    /// The rows as the other models of the sum take them.
    pub(in crate::model) fn rows_for_parts<'a>(&self, rows: &Matrix<'a>) -> Result<Matrix<'a>> {
        self.preparation.iter().try_fold(rows.clone(), |rows, own| own.with_level_means(rows))
    }

    /// The method that says what the model's scores mean, given that of its own expansion.
    pub(in crate::model) fn reader<'a>(&self, own: &'a Method) -> &'a Method {
        if self.blend.is_some() && self.classes.is_some() { &LOGITS } else { own }
    }

    /// The scores of the first model and of any second one, before they are added.
    pub(crate) fn scores_by_part(&self, rows: &Matrix, context: &Context) -> Result<Vec<Array>> {
        let parts = [self].into_iter().chain(self.blend.as_ref().map(|blend| &blend.second));
        let rows = &self.rows_for_parts(rows)?;
        parts.map(|part| part.own_scores(rows, context)).collect()
    }
}

impl Blend {
    /// What one score of the first model, or of the second, adds to the sum.
    pub fn output(&self, first: &Model, part: usize, score: f64) -> f64 {
        let output = match (&[first, &self.second][part].predictor, self.mixing.exponential) {
            (Predictor::Expansion(Method::Ridge { link: Some(link), .. }, _), _) => {
                link.transform(score)
            }
            (_, Some(factor)) if part == 1 => factor * score.exp(),
            _ => score,
        };
        self.mixing.weights[part] * output
    }

    /// The sums, given each model's scores for some rows.
    pub fn sums(&self, first: &Model, mut scores: Array, others: &Array) -> Result<Array> {
        for (score, &other) in scores.values_mut().iter_mut().zip(others.values()) {
            *score = self.output(first, 0, *score) + self.output(first, 1, other);
        }
        if scores.is_finite() { Ok(scores) } else { Err(Error::overflow()) }
    }
}
