//! A model's scores, predictions and probabilities for new rows.

use super::expansion::Expansion;
use super::fourier::cosines;
use super::method::Method;
use super::model::{Model, Predictor};
use super::scores::{argmax, outputs_for};
use crate::context::Context;
use crate::data::{Array, Classes, Labels, Matrix, Target};
use crate::engine::{Backend, Budget, Engine};
use crate::error::{Error, Result, ensure};

impl Model {
    /// Each row's label, or its predicted numbers.
    pub fn predict(&self, rows: &Matrix, context: &Context) -> Result<Target> {
        let Some(classes) = &self.classes else {
            return self.scores(rows, context).map(Target::Values);
        };
        if self.threshold.is_some() {
            return Ok(self.predict_with_probabilities(rows, false, context)?.0);
        }
        let indices = match &self.predictor {
            Predictor::Density(_) | Predictor::Process(_) | Predictor::Features => {
                unreachable!("these have no classes")
            }
            Predictor::Neighbors(neighbors) => {
                let mut winners = Vec::new();
                self.for_each_prepared(rows, context, |_, batch| {
                    winners.extend(neighbors.vote(batch, context)?);
                    Ok(())
                })?;
                winners
            }
            Predictor::Expansion(method, expansion) => {
                let winner = |scores: &[f64], out: &mut [f64]| {
                    out[0] = self.reader(method).winner(scores, classes.count()) as f64
                };
                self.map_scores(expansion, rows, 1, context, winner)?
                    .values()
                    .iter()
                    .map(|&class| class as usize)
                    .collect()
            }
        };
        Labels::new(classes.clone(), indices).map(Target::Labels)
    }

    /// The numbers behind each prediction. In regression they are the prediction; a classifier
    /// gives its decision values, and neighbors give their shares of the vote. A density gives its
    /// logarithm.
    pub fn scores(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        let own = self.own_scores(rows, context)?;
        match &self.blend {
            Some(blend) => blend.sums(
                self,
                own,
                &blend.second.own_scores(&self.rows_for_parts(rows)?, context)?,
            ),
            None => Ok(own),
        }
    }

    /// The scores without any second model's.
    pub(super) fn own_scores(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        let mut scores = self.uncorrected_scores(rows, context)?;
        if let Some(correction) = &self.correction {
            scores.add_scaled(1.0, &correction.scores(&self.rows_for_parts(rows)?, context)?);
        }
        Ok(scores)
    }

    pub(in crate::model) fn uncorrected_scores(
        &self,
        rows: &Matrix,
        context: &Context,
    ) -> Result<Array> {
        let mut parts = Vec::new();
        self.for_each_prepared(rows, context, |_, batch| {
            parts.push(self.scores_of_prepared(batch, context)?);
            let bytes = 16.0 * rows.rows() as f64 * parts[0].columns() as f64;
            if batch.rows() < rows.rows() {
                Budget::new(context).spend(bytes, "predicting")?;
            }
            Ok(())
        })?;
        if parts.len() == 1 { Ok(parts.swap_remove(0)) } else { Array::stacked(&parts) }
    }

    fn scores_of_prepared(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        match &self.predictor {
            Predictor::Expansion(Method::Fourier { .. }, angles) => {
                angles.evaluate(rows, context).map(cosines)
            }
            Predictor::Expansion(_, expansion) => expansion.evaluate(rows, context),
            Predictor::Features => Array::new(rows.to_vec(), rows.rows(), rows.columns()),
            Predictor::Density(density) => density.log_densities(rows, context),
            Predictor::Process(process) => process.means(rows, context),
            Predictor::Neighbors(neighbors) => {
                neighbors.average(rows, self.classes.as_ref().map_or(0, Classes::count), context)
            }
        }
    }

    /// A classifier's score for each class, or the one that two classes share. They are its
    /// [`scores`](Self::scores), unless those are for pairs of classes: then each class gets its votes,
    /// and up to ±⅓ for their margins.
    pub fn class_scores(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        match (&self.predictor, self.classes.as_ref().map(Classes::count)) {
            (Predictor::Expansion(method, expansion), Some(classes)) => {
                self.map_scores(expansion, rows, outputs_for(classes), context, |scores, out| {
                    self.reader(method).class_scores(scores, classes, out)
                })
            }
            (Predictor::Neighbors(_), Some(_)) => self.scores(rows, context),
            (Predictor::Density(_) | Predictor::Process(_) | Predictor::Features, _)
            | (_, None) => Err(Error::Invalid("this model is not a classifier".into())),
        }
    }

    /// Whether the model gives [`probabilities`](Self::probabilities).
    pub fn has_probabilities(&self) -> bool {
        match &self.predictor {
            Predictor::Expansion(method, _) => method.has_probabilities(),
            Predictor::Neighbors(_) => self.classes.is_some(),
            Predictor::Density(_) | Predictor::Process(_) | Predictor::Features => false,
        }
    }

    /// Each row's probability of each class. The predicted class has the greatest, unless the
    /// model has a [`threshold`](Self::threshold).
    pub fn probabilities(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        let classes = self.classes_with_probabilities()?;
        match &self.predictor {
            Predictor::Expansion(method, expansion) => {
                self.map_scores(expansion, rows, classes, context, |scores, out| {
                    self.reader(method).probabilities(scores, out)
                })
            }
            Predictor::Neighbors(_) => self.scores(rows, context),
            Predictor::Density(_) | Predictor::Process(_) | Predictor::Features => {
                unreachable!("these have no classes")
            }
        }
    }

    /// What [`predict`](Self::predict) and [`probabilities`](Self::probabilities) give, or the
    /// `logarithms` of the latter, for the cost of one of them.
    pub(crate) fn predict_with_probabilities(
        &self,
        rows: &Matrix,
        logarithms: bool,
        context: &Context,
    ) -> Result<(Target, Array)> {
        let (classes, mut winners) = (self.classes_with_probabilities()?, Vec::new());
        let above_threshold = |p: &[f64]| self.threshold.map(|least| usize::from(p[1] > least));
        let probabilities = match &self.predictor {
            Predictor::Expansion(method, expansion) => {
                self.map_scores(expansion, rows, classes, context, |scores, out| {
                    let method = self.reader(method);
                    if self.threshold.is_some() || !logarithms {
                        method.probabilities(scores, out);
                    }
                    winners.push(
                        above_threshold(out).unwrap_or_else(|| method.winner(scores, classes)),
                    );
                    if logarithms {
                        method.log_probabilities(scores, out);
                    }
                })?
            }
            Predictor::Neighbors(_) => {
                let mut shares = self.scores(rows, context)?;
                let winner = |shares| above_threshold(shares).unwrap_or_else(|| argmax(shares));
                winners.extend(shares.values().chunks(classes).map(winner));
                if logarithms {
                    shares.values_mut().iter_mut().for_each(|share| *share = share.ln());
                }
                shares
            }
            Predictor::Density(_) | Predictor::Process(_) | Predictor::Features => {
                unreachable!("these have no classes")
            }
        };
        let classes = self.classes.clone().expect("only a classifier has probabilities");
        Ok((Labels::new(classes, winners)?.into(), probabilities))
    }

    /// What [`predict`](Self::predict) and [`class_scores`](Self::class_scores) give, for the cost of one
    /// of them if it is a kernel model with no threshold.
    pub(crate) fn predict_with_scores(
        &self,
        rows: &Matrix,
        context: &Context,
    ) -> Result<(Target, Array)> {
        let classes = self.classes.as_ref().filter(|_| self.threshold.is_none());
        let (Predictor::Expansion(method, expansion), Some(classes)) = (&self.predictor, classes)
        else {
            return Ok((self.predict(rows, context)?, self.class_scores(rows, context)?));
        };
        let (method, count, mut winners) = (self.reader(method), classes.count(), Vec::new());
        let scores =
            self.map_scores(expansion, rows, outputs_for(count), context, |scores, out| {
                winners.push(method.winner(scores, count));
                method.class_scores(scores, count, out);
            })?;
        Ok((Labels::new(classes.clone(), winners)?.into(), scores))
    }

    /// The probabilities of rows for which the model's parts gave these [scores](Self::scores_by_part).
    pub(crate) fn probabilities_of_parts(&self, parts: &[Array]) -> Result<Array> {
        let (classes, mut scores) = (self.classes_with_probabilities()?, parts[0].clone());
        let Predictor::Expansion(method, _) = &self.predictor else { return Ok(scores) };
        if let Some(blend) = &self.blend {
            scores = blend.sums(self, scores, &parts[1])?;
        }
        let mut probabilities = Array::zeros(scores.rows(), classes);
        for row in 0..scores.rows() {
            self.reader(method).probabilities(&scores[row], &mut probabilities[row]);
        }
        Ok(probabilities)
    }

    /// The logarithms of the probabilities. Those of logistic regression never underflow.
    pub fn log_probabilities(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        Ok(self.predict_with_probabilities(rows, true, context)?.1)
    }

    fn classes_with_probabilities(&self) -> Result<usize> {
        ensure!(self.has_probabilities(), "this {} model gives no probabilities", self.kind());
        Ok(self.classes.as_ref().map_or(0, Classes::count))
    }

    /// Applies `map` to each row's scores. They may be many, so they are computed a batch at a time.
    fn map_scores(
        &self,
        expansion: &Expansion,
        rows: &Matrix,
        columns: usize,
        context: &Context,
        mut map: impl FnMut(&[f64], &mut [f64]),
    ) -> Result<Array> {
        const MOST_BYTES: f64 = 64e6;
        let engine = Backend::new(context);
        let budget =
            Budget::new(context).spend(8.0 * rows.rows() as f64 * columns as f64, "predicting")?;
        let mut results = Array::zeros(rows.rows(), columns);
        if self.is_sum() {
            rows.for_each_batch(
                2 * expansion.row_bytes(),
                MOST_BYTES.min(budget.left() / 4.0),
                |first, batch| {
                    let scores = self.scores(batch, context)?;
                    (0..scores.rows()).for_each(|row| map(&scores[row], &mut results[first + row]));
                    engine.check_cancelled()
                },
            )?;
            return Ok(results);
        }
        self.for_each_prepared(rows, context, |above, prepared| {
            prepared.for_each_batch(
                expansion.row_bytes(),
                MOST_BYTES.min(budget.left() / 4.0),
                |first, batch| {
                    let scores = expansion.evaluate(batch, context)?;
                    (0..scores.rows())
                        .for_each(|row| map(&scores[row], &mut results[above + first + row]));
                    engine.check_cancelled()
                },
            )
        })?;
        Ok(results)
    }

    /// Visits the prepared rows, with the number of each batch's first row. Scaling, mapping and
    /// packing each copy them, so a batch takes at most a sixteenth of the memory limit.
    fn for_each_prepared(
        &self,
        rows: &Matrix,
        context: &Context,
        mut visit: impl FnMut(usize, &Matrix) -> Result<()>,
    ) -> Result<()> {
        let each = self.preparation.as_ref().map_or(0, |own| own.scaled_row_bytes(rows))
            + self.convolution().map_or(0, |own| 4 * own.features());
        let room = context.memory_bytes() as f64 / 16.0;
        rows.for_each_batch(each, room, |first, batch| visit(first, &self.prepare(batch, context)?))
    }
}
