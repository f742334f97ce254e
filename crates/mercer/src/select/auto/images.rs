//! The automatic model of images: a kernel model on convolutional features, where those beat the pixels.

use std::cell::RefCell;
use std::time::Instant;

use super::candidates::link;
use super::fit::AutoFit;
use super::image_search::{Candidate, ImageSearch, Tried, features, first_map};
use super::prepared::Prepared;
use super::{Auto, run, size};
use crate::context::Context;
use crate::data::{Convolution, Dataset, ImageShape, Scaling};
use crate::engine::{Backend, Engine};
use crate::error::{Error, Result};
use crate::model::{ConvolutionalFeatureMap, Estimator, Model, Residuals, Trial, Tuning};
use crate::select::copies::Copies;
use crate::select::folds::{self, Folds};
use crate::select::held_out::{Evaluated, evaluate};
use crate::select::labeled::LabeledRows;
use crate::select::{Score, time_order};
use crate::solver::link::Link;

/// The most images that candidates are compared on, and the most multiply-adds for their features.
const SAMPLE: (usize, f64) = (8000, 1e11);
/// Fewer images than this cannot tell candidates apart.
const MIN_ROWS: usize = 40;
/// The most multiply-adds in the kernel matrix of an exact ridge fit.
const EXACT_WORK: f64 = 4e11;
/// The most rows and classes of an SVM.
const SVM_LIMITS: (usize, usize) = (150_000, 100);

/// The fewest and the most principal components that the features are reduced to.
const COMPONENTS: (usize, usize) = (32, 512);
const NO_ROOM: &str = "the memory limit leaves no room for convolutional features";

/// What was chosen, with what its validation rows give the final model.
struct ImageChoice {
    best: Tried,
    trials: Vec<Trial>,
    link: Option<Link>,
    residuals: Option<Residuals>,
}

struct ImageFit<'a> {
    auto_fit: &'a AutoFit<'a>,
    first: ConvolutionalFeatureMap,
    /// The number of training rows, and the most components that each may have.
    size: (usize, usize),
    context: &'a Context,
}

pub fn run(auto: &Auto, shape: ImageShape, data: &Dataset, context: &Context) -> Result<Model> {
    shape.check(data.rows.columns()).map_err(|error| match data.is_table() {
        true => {
            Error::Invalid(format!("{error}; each column must hold numbers, with none missing"))
        }
        false => error,
    })?;
    let reason = match convolved(auto, shape, data, context) {
        Ok(Ok(model)) => return Ok(model),
        Ok(Err(reason)) => reason,
        Err(Error::Memory { .. }) => NO_ROOM,
        Err(error) => return Err(error),
    };
    on_pixels(run::run(auto, data, None, context)?, (shape, data), reason)
}

/// Tells an ordinary automatic model that its rows are images, and why it has only their pixels.
pub fn on_pixels(
    model: Model,
    (shape, data): (ImageShape, &Dataset),
    reason: &str,
) -> Result<Model> {
    let mut tuning = model.tuning().cloned();
    tuning.iter_mut().for_each(|own| own.reasons.insert(0, reason.into()));
    tuning
        .into_iter()
        .try_fold(model.on_images(Convolution::new(shape, Vec::new()), data), Model::with_tuning)
}

/// The model on convolutional features, or the reason to use the pixels instead.
fn convolved(
    auto: &Auto,
    shape: ImageShape,
    data: &Dataset,
    context: &Context,
) -> Result<Result<Model, &'static str>> {
    let (start, n, limit) = (Instant::now(), data.present().len(), context.memory_bytes() as usize);
    auto.folds.among(&[], data.rows.rows())?;
    time_order::check(data, &auto.folds)?;
    // The final fit holds the features, and needs twice as much again.
    let components = COMPONENTS.1.min(limit / 12 / data.rows.rows());
    let Some(first) = first_map(shape).filter(|_| n >= MIN_ROWS) else {
        return Ok(Err("the images are too few or too small for convolutional features"));
    };
    if components < COMPONENTS.0 {
        return Ok(Err(NO_ROOM));
    }
    let by_memory =
        limit / 16 / (4 * first.output().features()).max(data.rows.bytes() / data.rows.rows());
    let size = SAMPLE.0.min((SAMPLE.1 / first.cost()) as usize).min(by_memory).max(10 * MIN_ROWS);
    let mut labeled = LabeledRows::listed(data, false, &folds::sample_of(data, size, auto.seed))?;
    labeled.data = Copies::find(&labeled.data).grouped(&labeled.data);
    let auto_fit = AutoFit::new((auto, start), (data, true), &labeled, context)?;
    let inner =
        context.clone().memory_limit(limit.saturating_sub(2 * labeled.data.rows.bytes()) as u64);
    let fit = ImageFit { auto_fit: &auto_fit, first, size: (n, components), context: &inner };
    if auto_fit.splits(&labeled)?.is_empty() {
        return Ok(Err("the images cannot be split to compare convolutional features"));
    }

    let (needs_probabilities, probabilities) =
        (auto_fit.score == Score::LogLoss || auto.threshold.is_some(), RefCell::new(Vec::new()));
    let Evaluated { choice, held_out, residuals, unseen } =
        Backend::new(context).stage("comparing features of the images", || match auto.folds {
            Folds::Given(_) => fit.choose(&labeled).map(Evaluated::without_score),
            _ => evaluate(
                &labeled,
                (auto_fit.score, auto.seed),
                context,
                |train| fit.choose(train),
                |choice, train, queries| {
                    let model = fit.fit(choice, &train.data, needs_probabilities)?;
                    if auto.threshold.is_some() {
                        probabilities.borrow_mut().push(model.probabilities(queries, context)?);
                    }
                    Ok(model)
                },
            ),
        })?;
    let map = &choice.best.candidate.map;
    if map.layers.is_empty() {
        return Ok(Err("the pixels did better on validation rows than convolutional features"));
    }
    let mut model = fit.fit(&choice, data, labeled.len() == n)?;
    if choice.best.candidate.is_svm && labeled.len() < n {
        // Calibrating an SVM takes five more fits, so the sample's stand in for them.
        model = model.with_calibrations_of(&fit.fit(&choice, &labeled.data, true)?);
    }
    let Trial { parameters, choices, rows, .. } = choice.best.trial(choice.trials[0].rows);
    let mut tuning = Tuning::new(auto_fit.score.to_string());
    tuning.reasons.push(format!(
        "the best of {} candidates, validated on a part of {rows} images, has {}",
        choice.trials.len(),
        map.describe()
    ));
    if labeled.len() < n && held_out.is_some() {
        tuning.reasons.push(format!("the held-out score is that of a fit to only {rows} images"));
    }
    (tuning.chosen, tuning.choices, tuning.best_score) =
        (parameters, choices, choice.best.cv_score.score);
    (tuning.held_out, tuning.residuals, tuning.trials) =
        (held_out, residuals.or(choice.residuals), choice.trials);
    let kind = if choice.best.candidate.is_svm { "an SVM" } else { "ridge" };
    match model
        .expansion()
        .filter(|_| model.report().solver == "nystroem")
        .map(|own| own.support().len())
    {
        Some(centers) => {
            tuning.chosen.insert("centers".into(), centers as f64);
            tuning
                .reasons
                .push(format!("{kind} with {centers} centers was fitted to all {n} images"));
        }
        None => tuning.reasons.push(format!("{kind} was fitted exactly to all {n} images")),
    }
    if let Some(threshold) = auto.threshold {
        let rows = unseen.map(|(rows, _)| rows);
        threshold.settle_on_held_out(
            &mut tuning,
            (&labeled, rows),
            &probabilities.take(),
            (auto_fit.score, auto.seed),
        )?;
    }
    model.with_tuning(tuning).map(Ok)
}

impl ImageFit<'_> {
    fn choose(&self, labeled: &LabeledRows) -> Result<ImageChoice> {
        let splits = self.auto_fit.splits(labeled)?;
        let mut search =
            ImageSearch::new(self.auto_fit, (labeled, &splits), self.size.1, self.context);
        let mut best = search.run(&self.first)?;
        let validated = labeled.select(search.validated())?;
        let classes = labeled.target().labels().map(|labels| labels.classes().count());
        let link = classes.map(|_| link(&validated, &best.scores));
        let residuals = validated.target().values().and_then(|truth| {
            Residuals::new(truth, &best.scores, validated.data.weights.as_deref())
        });
        let suits_svm = classes.is_some_and(|count| count <= SVM_LIMITS.1)
            && self.size.0 <= SVM_LIMITS.0
            && self.auto_fit.auto.centers.is_none()
            && !best.candidate.map.layers.is_empty();
        if suits_svm {
            // An exact SVM needs few of the kernel's values, so it goes on where ridge would need centers.
            let svm = search.attempt(Candidate { is_svm: true, ..best.candidate.clone() })?;
            if !self.is_exact(&best, self.size.0) || svm.cv_score.rank.0 > best.cv_score.rank.0 {
                best = svm;
            }
        }
        Ok(ImageChoice { best, trials: search.trials, link, residuals })
    }

    /// Whether exact ridge on so many rows is affordable.
    fn is_exact(&self, best: &Tried, rows: usize) -> bool {
        let entries = (rows as f64).powi(2) / 2.0;
        entries * best.convolution.features() as f64 <= EXACT_WORK
            && 8.0 * entries <= self.context.memory_bytes() as f64
    }

    /// Fits the choice to these images.
    fn fit(
        &self,
        choice: &ImageChoice,
        images: &Dataset,
        has_probabilities: bool,
    ) -> Result<Model> {
        let (best, auto, context) = (&choice.best, self.auto_fit.auto, self.context);
        let data = features(&best.convolution, images, context)?;
        let own = best.estimator(&data, auto.seed);
        let estimator = |centers: Option<usize>| match own.clone() {
            Estimator::Svm(svm) => svm.probabilities(has_probabilities).into(),
            Estimator::Ridge(ridge) => {
                centers.into_iter().fold(ridge, |own, count| own.centers(count)).into()
            }
            other => other,
        };
        let is_exact = best.candidate.is_svm || self.is_exact(best, data.present().len());
        let centers = auto.centers.or((!is_exact).then(|| size::most_centers(&data.rows, context)));
        let prepared =
            Prepared { data: &data, scaling: &Scaling::default(), map: None, stream: None };
        let held = if centers.is_some() { data.rows.bytes() } else { 0 };
        let model = size::fit(
            &estimator,
            (prepared, held),
            (centers, auto.centers.is_none() && !best.candidate.is_svm),
            context,
        )?;
        Ok(choice
            .link
            .clone()
            .into_iter()
            .fold(model, Model::with_link)
            .on_images(best.convolution.clone(), images))
    }
}
