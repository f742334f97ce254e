//! Conformal prediction intervals, from the held-out errors that tuning leaves.

use super::model::Model;
use super::tuning::Residuals;
use crate::error::{Error, Result, ensure};

impl Model {
    /// For each target of a tuned regression, the half-width of a prediction interval that holds the
    /// true value for a fraction `level` of new rows.
    ///
    /// It is the conformal quantile of the n errors on held-out rows: the ⌈(n + 1)·level⌉th smallest.
    /// The coverage is marginal: it holds on average over rows like those, not for each kind of row.
    pub fn interval_radii(&self, level: f64) -> Result<Vec<f64>> {
        ensure!(level > 0.0 && level < 1.0, "the level must lie between 0 and 1, not {level}");
        ensure!(self.classes.is_none(), "a classifier has no intervals");
        let Residuals(sizes) = (self.tuning.as_ref().and_then(|tuning| tuning.residuals.as_ref()))
            .ok_or_else(|| {
                let cause =
                    "intervals come from the held-out rows of tuning, and this model had none";
                Error::Invalid(cause.into())
            })?;
        let count = sizes.rows();
        let rank = (((count + 1) as f64 * level - 1e-9).ceil() as usize).max(1);
        ensure!(
            rank <= count,
            "{count} held-out rows allow a level of at most {}, not {level}",
            (1e4 * count as f64 / (count + 1) as f64).floor() / 1e4
        );
        Ok(sizes[rank - 1].to_vec())
    }
}
