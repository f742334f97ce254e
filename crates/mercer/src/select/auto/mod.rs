//! The automatic model: ridge whose scaling, kernel, metric and size all follow from the data.
//!
//! `candidates` compares kernels on a sample, and `second` adds a model with learned warps.
//! `correction` adds the detail that centers miss. `size` decides how much work is affordable, and
//! `level_means` and `prepared` encode, scale and map the rows. `choose` picks among all that, `fit` fits
//! it, `spread` and `importance` describe the result, and `run` is the whole procedure. `images` first
//! tries the features of a convolutional kernel, which `image_search` compares.

mod candidates;
mod choose;
mod correction;
mod fit;
mod image_search;
mod images;
mod importance;
mod level_means;
mod prepared;
mod run;
mod second;
mod size;
mod spread;

use std::fmt;
use std::time::Duration;

use self::fit::{AutoFit, quiet};
use super::scorer::Scorer;
use super::{Folds, Score, Threshold};
use crate::context::Context;
use crate::data::{Dataset, ImageShape, Scale};
use crate::error::Result;
use crate::model::{Model, Stream};

/// A kernel model that chooses everything for itself.
///
/// It sets rows aside, and on a sample of the rest it learns and compares scalings, kernels, length
/// scales and a full metric. It then adds a second model, on learned warps of the columns, if the sum
/// of the two is better. It scores its choice on the rows set aside, which also give a classifier its
/// [probabilities](Model::probabilities) and a regression its [intervals](Model::intervals).
/// Then it fits all the rows: exactly where that is affordable, and otherwise with centers. The
/// model's [`Tuning`](crate::Tuning) says what was chosen.
///
/// Copies of a row are never split between training and validation. If the rows have
/// [times](Dataset::timed), every validation row is later than the rows that predict it.
///
/// ```
/// use mercer::{Auto, Context, Dataset, Matrix};
///
/// // The second feature has nothing to do with the target.
/// let x: Vec<f64> = (0..60).flat_map(|i| [f64::from(i) / 10.0, f64::from(i * 37 % 11)]).collect();
/// let y: Vec<f64> = x.chunks(2).map(|row| row[0].sin()).collect();
/// let model = Auto::new().fit(&Dataset::new(Matrix::dense(x, 60, 2)?, y)?, &Context::new())?;
///
/// let importances = model.feature_importances().expect("there are two columns");
/// assert!(importances[0].1 > 0.9);
/// assert!(model.interval_radii(0.9)?[0] < 0.05);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Auto {
    scale: Option<Scale>,
    centers: Option<usize>,
    folds: Folds,
    score: Option<Score>,
    scorer: Option<Scorer>,
    seed: u64,
    time_limit: Option<Duration>,
    images: Option<ImageShape>,
    threshold: Option<Threshold>,
}

impl Auto {
    /// The automatic model, with every choice left to it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Scales the features in this way, instead of choosing one. Data that is
    /// [scaled](Dataset::scaled) already is always taken as it is.
    pub fn scale(self, scale: Scale) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Fits with this many [centers](crate::Ridge::centers), however many rows there are.
    pub fn centers(self, centers: usize) -> Self {
        Self { centers: Some(centers), ..self }
    }

    /// How to split the sample on which candidates are compared. Each candidate is learned again on
    /// every split, by leave-one-out within its training rows. By default the sample is split into
    /// four folds, and just enough of them are held out to cover 300 rows. [`Folds::LeaveOneOut`]
    /// does the same.
    ///
    /// With [`Given`](Folds::Given) splits no rows are set aside, so there is no
    /// [held-out](crate::Tuning::held_out) score, and probabilities and intervals come from the splits.
    pub fn folds(self, folds: Folds) -> Self {
        Self { folds, ..self }
    }

    /// The score that candidates are compared by. The default is R² or accuracy.
    pub fn score(self, score: Score) -> Self {
        Self { score: Some(score), ..self }
    }

    /// Seeds the splits, the samples and the centers.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Ends the search early enough for the fit to take about this long, and keeps the best model so
    /// far. The simplest model and the final fit are never cut short. This is the one setting under
    /// which results may differ between runs.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Says that each row is an image of this shape. The features of a
    /// [convolutional kernel](crate::ConvolutionalFeatureMap) then compete with the pixels, and if they win,
    /// the model is ridge or an SVM on those. It still predicts from the images.
    pub fn images(self, shape: ImageShape) -> Self {
        Self { images: Some(shape), ..self }
    }

    /// Gives a classifier of two classes a [decision threshold](Model::with_threshold). The held-out score
    /// is then that of its decisions.
    pub fn threshold(self, threshold: Threshold) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// Chooses a model, and fits it to all the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        self.threshold.iter().try_for_each(|own| own.check(data))?;
        match self.images {
            Some(shape) => images::run(self, shape, data, context),
            None => run::run(self, data, None, context),
        }
    }

    /// Chooses a model on a sample of a stream, and fits it with centers to the whole stream.
    pub(crate) fn fit_stream(
        &self,
        sample: &Dataset,
        rows: &dyn Stream,
        context: &Context,
    ) -> Result<Model> {
        self.images.iter().try_for_each(|shape| shape.check(sample.rows.columns()))?;
        self.threshold.iter().try_for_each(|own| own.check(sample))?;
        let model = run::run(self, sample, Some(rows), context)?;
        match self.images {
            Some(shape) => images::on_pixels(
                model,
                (shape, sample),
                "streamed images get no convolutional features",
            ),
            None => Ok(model),
        }
    }

    /// Compares candidates by a score of the caller's own, which gets the logarithms of a classifier's
    /// probabilities. The held-out score is still that of [`score`](Self::score).
    pub(crate) fn scorer(self, scorer: Scorer) -> Self {
        Self { scorer: Some(scorer), ..self }
    }
}

impl fmt::Debug for Auto {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Auto")
            .field("scale", &self.scale)
            .field("centers", &self.centers)
            .field("folds", &self.folds)
            .field("score", &self.score)
            .field("seed", &self.seed)
            .field("time_limit", &self.time_limit)
            .field("images", &self.images)
            .field("threshold", &self.threshold)
            .finish_non_exhaustive()
    }
}
