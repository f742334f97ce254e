//! What a model gives only if it is a Gaussian process.

use super::model::{Model, Predictor};
use super::process::FittedProcess;
use crate::context::Context;
use crate::data::{Array, Matrix};
use crate::error::{Error, Result, ensure};

impl Model {
    /// For a Gaussian process, the log marginal likelihood of the training targets, after any
    /// normalization. With neighbors it is Vecchia's approximation, and with centers a lower bound.
    pub fn log_likelihood(&self) -> Option<f64> {
        Some(self.process().ok()?.summary.log_likelihood)
    }

    /// For a Gaussian process, each target's covariance among the rows. Its diagonal holds the
    /// squares of the [`deviations`](Self::deviations).
    pub fn covariances(&self, rows: &Matrix, context: &Context) -> Result<Vec<Array>> {
        self.covariances_given(rows, None, context)
    }

    /// For a Gaussian process, the gradient of each target's mean, with a row for each of the rows.
    /// The training rows must have been neither encoded nor scaled.
    pub fn gradients(&self, rows: &Matrix, context: &Context) -> Result<Vec<Array>> {
        self.unprepared_process()?.gradients(&self.prepare(rows, context)?, context)
    }

    /// Like [`gradients`](Self::gradients), for the [`deviations`](Self::deviations).
    pub fn deviation_gradients(&self, rows: &Matrix, context: &Context) -> Result<Vec<Array>> {
        self.unprepared_process()?.deviation_gradients(&self.prepare(rows, context)?, context)
    }

    /// The covariances, given the kernel's values among the rows if it is precomputed.
    pub(crate) fn covariances_given(
        &self,
        rows: &Matrix,
        prior: Option<&Array>,
        context: &Context,
    ) -> Result<Vec<Array>> {
        self.process()?.covariances(&self.prepare(rows, context)?, prior, context)
    }

    /// The deviations with noise of variance `extra`, given each k(x, x) if the kernel is precomputed.
    pub(crate) fn deviations_given(
        &self,
        rows: &Matrix,
        prior: Option<&[f64]>,
        extra: f64,
        context: &Context,
    ) -> Result<Array> {
        self.process()?.deviations(&self.prepare(rows, context)?, prior, extra, context)
    }

    pub(crate) fn process(&self) -> Result<&FittedProcess> {
        let Predictor::Process(process) = &self.predictor else {
            return Err(Error::Invalid(format!(
                "a {} model is not a Gaussian process",
                self.kind()
            )));
        };
        Ok(process)
    }

    fn unprepared_process(&self) -> Result<&FittedProcess> {
        ensure!(self.preparation.is_none(), "a model of encoded or scaled rows gives no gradients");
        self.process()
    }
}
