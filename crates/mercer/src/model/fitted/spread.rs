//! How large a regression's error is expected to be at each row, which scales its intervals.

use super::model::{Model, Spread};
use super::tuning::Residuals;
use crate::context::Context;
use crate::data::{Array, Matrix};
use crate::error::{Result, ensure};

/// With more features, or with sparse ones, the spread depends only on the prediction.
const MAX_FEATURES: usize = 512;
/// The spread is this many standard deviations above the expected logarithm of the error. So it is
/// wider where few errors were seen.
const CAUTION: f64 = 2.5;
const BATCH_BYTES: f64 = 16e6;

impl Model {
    /// The number of features that a spread of this model may depend on.
    pub(crate) fn spread_features(&self) -> usize {
        let is_sparse = self.expansion().is_none_or(|expansion| expansion.rows().is_sparse());
        if is_sparse || self.features > MAX_FEATURES { 0 } else { self.features }
    }

    /// Each row's first `features` scaled features, and then its predictions. A learned map is left out,
    /// since it hides the features that move only the noise.
    pub(crate) fn spread_inputs(
        &self,
        features: usize,
        rows: &Matrix,
        predicted: &Array,
    ) -> Result<Matrix<'static>> {
        let mut preparation = self.preparation.iter().filter(|_| features > 0);
        let prepared = preparation.try_fold(rows.clone(), |rows, own| own.unmapped(rows))?;
        let inputs = Array::from_fn(rows.rows(), features + predicted.columns(), |i, j| {
            match j.checked_sub(features) {
                None => prepared.row(i).at(j),
                Some(target) => predicted[i][target],
            }
        });
        Matrix::dense(inputs.into_vec(), rows.rows(), features + predicted.columns())
    }

    /// The spread that a model of the errors gives at each row, for these predictions.
    pub(crate) fn spreads(
        &self,
        errors: &Self,
        rows: &Matrix,
        predicted: &Array,
        context: &Context,
    ) -> Result<Array> {
        let (mut parts, room) = (Vec::new(), BATCH_BYTES.min(context.memory_bytes() as f64 / 8.0));
        // A row is scaled, joined to its predictions, packed for each of two kernels, and compared
        // with every row of the errors' model.
        let each = 8 * (4 * errors.features + 2 * errors.training_rows());
        rows.for_each_batch(each, room, |first, batch| {
            let own = predicted.select(&Vec::from_iter(first..first + batch.rows()));
            let inputs = self.spread_inputs(errors.features - predicted.columns(), batch, &own)?;
            let mut logs = errors.scores(&inputs, context)?;
            logs.add_scaled(CAUTION, &errors.deviations(&inputs, context)?);
            logs.values_mut().iter_mut().for_each(|log| *log = log.exp());
            parts.push(logs);
            Ok(())
        })?;
        Array::stacked(&parts)
    }

    pub(crate) fn with_spread(self, model: Self, residuals: Residuals) -> Result<Self> {
        let targets = self.target_count().unwrap_or(0);
        ensure!(
            model.target_count() == Some(targets)
                && residuals.0.columns() == targets
                && [targets, targets + self.features].contains(&model.features),
            "its model of the errors does not match its targets"
        );
        Ok(Self { spread: Some(Box::new(Spread { model, residuals })), ..self })
    }
}
