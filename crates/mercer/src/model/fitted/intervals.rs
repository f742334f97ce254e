//! Prediction intervals: a Gaussian process's own, or conformal ones from tuning's held-out errors.

use super::model::Model;
use super::tuning::Residuals;
use crate::context::Context;
use crate::data::{Array, Matrix};
use crate::error::{Error, Result, ensure};
use crate::solver::normal_radius;

impl Model {
    /// The lower and upper ends of an interval for each target at each row, which holds a new
    /// observation there with probability `level`.
    ///
    /// A Gaussian process's are wider where it knows less, and count its noise once. An
    /// [automatic model](crate::Auto)'s are wider where its errors were larger or few rows lie, and
    /// hold on average over rows like the held-out ones. Any other tuned regression's have the
    /// [`interval_radii`](Self::interval_radii).
    pub fn intervals(
        &self,
        rows: &Matrix,
        level: f64,
        context: &Context,
    ) -> Result<(Array, Array)> {
        let radii = self.radii_given(rows, None, level, context)?;
        let (mut lower, mut upper) =
            self.scores(rows, context).map(|means| (means.clone(), means))?;
        lower.add_scaled(-1.0, &radii);
        upper.add_scaled(1.0, &radii);
        Ok((lower, upper))
    }

    /// The half-widths of the intervals, given each k(x, x) if a process's kernel is precomputed.
    pub(crate) fn radii_given(
        &self,
        rows: &Matrix,
        prior: Option<&[f64]>,
        level: f64,
        context: &Context,
    ) -> Result<Array> {
        if let Some(spread) = &self.spread {
            let quantiles = quantiles(&spread.residuals, level)?;
            let spreads =
                self.spreads(&spread.model, rows, &self.scores(rows, context)?, context)?;
            return Ok(Array::from_fn(rows.rows(), quantiles.len(), |i, j| {
                quantiles[j] * spreads[i][j]
            }));
        }
        let Ok(process) = self.process() else {
            let radii = self.interval_radii(level)?;
            return Ok(Array::from_fn(rows.rows(), radii.len(), |_, j| radii[j]));
        };
        check_level(level)?;
        let (mut radii, factor) = (
            self.deviations_given(rows, prior, process.summary.noise, context)?,
            normal_radius(level),
        );
        radii.values_mut().iter_mut().for_each(|radius| *radius *= factor);
        Ok(radii)
    }

    /// For each target of a tuned regression, the half-width of a prediction interval that holds the
    /// true value for a fraction `level` of new rows.
    ///
    /// It is the conformal quantile of the n errors on held-out rows: the ⌈(n + 1)·level⌉th smallest.
    /// The coverage is marginal: it holds on average over rows like those, not for each kind of row.
    pub fn interval_radii(&self, level: f64) -> Result<Vec<f64>> {
        check_level(level)?;
        ensure!(self.process().is_err(), "a Gaussian process's intervals differ from row to row");
        ensure!(self.classes.is_none(), "a classifier has no intervals");
        let residuals = (self.tuning.as_ref().and_then(|tuning| tuning.residuals.as_ref()))
            .ok_or_else(|| {
                let cause =
                    "intervals come from the held-out rows of tuning, and this model had none";
                Error::Invalid(cause.into())
            })?;
        quantiles(residuals, level)
    }
}

/// Each target's conformal quantile.
fn quantiles(Residuals(sizes): &Residuals, level: f64) -> Result<Vec<f64>> {
    check_level(level)?;
    let count = sizes.rows();
    let rank = (((count + 1) as f64 * level - 1e-9).ceil() as usize).max(1);
    ensure!(
        rank <= count,
        "{count} held-out rows allow a level of at most {}, not {level}",
        (1e4 * count as f64 / (count + 1) as f64).floor() / 1e4
    );
    Ok(sizes[rank - 1].to_vec())
}

fn check_level(level: f64) -> Result<()> {
    ensure!(level > 0.0 && level < 1.0, "the level must lie between 0 and 1, not {level}");
    Ok(())
}
