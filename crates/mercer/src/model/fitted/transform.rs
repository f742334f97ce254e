//! New features for a row, from a model that is a transformer.

use super::convolution::require_cpu;
use super::expansion::Expansion;
use super::fourier;
use super::kind::ModelKind;
use super::model::Model;
use crate::context::Context;
use crate::data::{Matrix, Precision};
use crate::engine::{Backend, Budget, Engine, Real};
use crate::error::{Error, Result};

/// The most memory that one batch of rows takes on its way to the result.
const BATCH_BYTES: f64 = 32e6;

impl Model {
    /// A transformer's [`scores`](Self::scores), as rows in the precision of those given. The features
    /// of images are float32 unless the images are float64.
    pub fn transform(&self, rows: &Matrix, context: &Context) -> Result<Matrix<'static>> {
        if let Some(convolution) = self.convolution().filter(|_| self.model_kind().is_transformer())
        {
            require_cpu(context)?;
            return match rows.values::<f64>() {
                Some(_) => convolution.apply::<f64>(&self.scaled(rows)?, context),
                None => convolution.apply::<f32>(&self.scaled(rows)?, context),
            };
        }
        match (self.expansion().filter(|_| self.model_kind().is_transformer()), rows.precision()) {
            (Some(expansion), Precision::Single) => {
                self.transform_as::<f32>(expansion, rows, context)
            }
            (Some(expansion), Precision::Double) => {
                self.transform_as::<f64>(expansion, rows, context)
            }
            (None, _) => Err(Error::Invalid(format!("a {} model does not transform", self.kind()))),
        }
    }

    fn transform_as<T: Real>(
        &self,
        expansion: &Expansion,
        rows: &Matrix,
        context: &Context,
    ) -> Result<Matrix<'static>> {
        let (engine, width) = (Backend::new(context), expansion.intercepts().len());
        let bytes = rows.rows() as f64 * (width * size_of::<T>()) as f64;
        let task = format!("a feature map of {} × {width}", rows.rows());
        let budget = Budget::new(context).spend(bytes, &task)?;
        let mut values = vec![T::nearest(0.0); rows.rows() * width];
        let is_fourier = self.model_kind() == ModelKind::Fourier;
        if !(is_fourier
            && fourier::by_tiles(
                &engine,
                expansion,
                &self.prepare(rows, context)?,
                &mut values,
                budget,
            )?)
        {
            let room = BATCH_BYTES.min(budget.left() / 4.0);
            rows.for_each_batch(expansion.row_bytes(), room, |first, batch| {
                let scores = self.scores(batch, context)?;
                let out = values[first * width..].iter_mut();
                out.zip(scores.values()).for_each(|(out, &score)| *out = T::nearest(score));
                engine.check_cancelled()
            })?;
        }
        Matrix::dense(values, rows.rows(), width).map_err(|_| Error::overflow())
    }
}
