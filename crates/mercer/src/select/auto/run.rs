//! The whole procedure: choose, score that choice on held-out rows, and fit it to all the rows.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::candidates::{link, name};
use super::fit::{AutoFit, Choice, VALIDATION};
use super::prepared::Prepared;
use super::second::Loss;
use super::{Auto, correction, importance, level_means, size, spread};
use crate::context::Context;
use crate::data::{Array, Dataset, Preparation, Scale};
use crate::engine::{Backend, Engine};
use crate::error::Result;
use crate::model::{Model, Stream};
use crate::select::copies::Copies;
use crate::select::folds::{self, Folds};
use crate::select::held_out::{self, Evaluated, evaluate};
use crate::select::labeled::LabeledRows;
use crate::select::{Score, time_order};

/// If more of the rows than this are copies or have one, they were resampled, which new rows will
/// not be.
const MAX_REPEATED_SHARE: f64 = 0.45;

/// With fewer rows than this, centers resolve about as much as neighbors could.
const MIN_CORRECTED_ROWS: usize = 5000;

/// The input indices of some rows, and each model's scores for them.
type Evidence = (Vec<usize>, Vec<Array>);

/// If there is a `stream`, the data is a sample of it, and the final fit reads the stream.
pub fn run(
    auto: &Auto,
    data: &Dataset,
    stream: Option<&dyn Stream>,
    context: &Context,
) -> Result<Model> {
    let (start, n, copies) = (Instant::now(), data.present().len(), Copies::find(data));
    auto.folds.among(&[], data.rows.rows())?;
    time_order::check(data, &auto.folds)?;
    let is_explicit = matches!(auto.folds, Folds::Given(_));
    let data = &if is_explicit { copies.grouped(data) } else { copies.merged(data) };
    // The means would carry targets across splits that they know nothing of.
    let (data, encodings) = &match is_explicit || stream.is_some() {
        true => (data.clone(), Vec::new()),
        false => level_means::encoded(data, auto.seed)?,
    };
    let size = size::tuning_rows(&data.rows, context);
    let labeled = LabeledRows::listed(data, false, &folds::sample_of(data, size, auto.seed))?;
    let mut auto_fit = AutoFit::new((auto, start), (data, stream.is_none()), &labeled, context)?;
    if !is_explicit {
        auto_fit.scorer = auto.scorer.as_ref().map(|scorer| copies.expanding(scorer));
        let share = copies.rows_involved() as f64 / n as f64;
        auto_fit.repeated_share = if share < MAX_REPEATED_SHARE { share } else { 0.0 };
    }
    let (Evaluated { choice, held_out, residuals, unseen }, unseen_scores, corrects) =
        match is_explicit {
            true => (Evaluated::without_score(auto_fit.choose(&labeled)?), Vec::new(), false),
            false => evaluate_choice(&auto_fit, &labeled)?,
        };
    // The held-out rows are the better calibration data: their model is closer to the final one, and
    // they had no part in the choice.
    let mut evidence =
        Vec::from_iter(unseen.as_ref().map(|(rows, _)| (rows.clone(), unseen_scores)));
    if evidence.first().is_none_or(|(rows, _)| rows.len() < 2 * VALIDATION.1) {
        evidence.push(choice.validated.clone());
    }
    let mut tuning = choice.tuning.clone();
    let (mut model, share) =
        fit_all(&auto_fit, &choice, (data, stream, &labeled), (&evidence, corrects))?;
    if let Some((rows, predicted)) =
        unseen.as_ref().filter(|(rows, _)| rows.len() < labeled.len() / 2)
    {
        let (validated, held_out) =
            (labeled.with_input_rows(&choice.validated.0)?, labeled.with_input_rows(rows)?);
        model = spread::with_spread(
            model,
            (&validated, choice.validation_outputs()),
            (&held_out, predicted),
            context,
        )?;
    }

    tuning.reasons.extend(encodings.iter().cloned());
    tuning.reasons.extend(copies.reason().filter(|_| !is_explicit));
    (tuning.held_out, tuning.residuals) = (held_out, residuals.or(tuning.residuals));
    tuning.importances = importance::shares(&auto_fit, &labeled, &choice)?;
    let scale = model.preparation().map_or(Scale::None, Preparation::scale_method);
    tuning.choices.insert("scale".into(), name(scale));
    if let Some((share, second)) = share.zip(auto_fit.second()) {
        tuning.chosen.insert("warped_share".into(), share);
        let kind = match second.loss {
            Loss::Squared => "ridge",
            Loss::SquaredLog => "ridge on the target's logarithm",
            Loss::Capped(_) => "ridge on the target with its outliers capped",
            Loss::Logistic => "logistic regression",
        };
        tuning.reasons.push(format!(
            "a second model, {kind} with learned warps of the columns, has {:.0} % of the weight",
            100.0 * share
        ));
    }
    let n = if stream.is_some() { model.training_rows() } else { n };
    let centers = model.expansion().map_or(n, |expansion| expansion.support().len());
    if model.report().solver == "nystroem" {
        tuning.chosen.insert("centers".into(), centers as f64);
        let why = auto
            .centers
            .map_or("because an exact fit would take too much time or memory", |_| "as requested");
        tuning.reasons.push(format!("fitted to all {n} rows with {centers} centers, {why}"));
    } else {
        tuning.reasons.push(format!("fitted exactly to all {n} rows"));
    }
    if model.is_corrected() {
        tuning.reasons.push(
            "each prediction is corrected by the residuals of its nearest training rows".into(),
        );
    } else if corrects {
        model = model.with_warning("the held-out score is that of a model with a correction by neighbors, which the final model could not get; raise the memory limit".into());
    }
    if auto_fit.was_late.load(Relaxed) {
        tuning.reasons.push("the time limit ended the search early".into());
        if tuning.trials.len() <= 1 {
            model = model.with_warning("the time limit left no time to compare kernels, so this is the simplest model; raise the limit".into());
        }
    }
    if let Some(threshold) = auto.threshold {
        let (rows, scores) = pooled(&labeled, &evidence)?;
        let probabilities = model.probabilities_of_parts(&scores)?;
        threshold.settle(&mut tuning, (&rows, &probabilities), (auto_fit.score, auto.seed))?;
    }
    model.with_tuning(tuning)
}

/// The choice with its held-out score, each of its models' scores for the held-out rows, and whether
/// a correction helps.
fn evaluate_choice(
    auto_fit: &AutoFit,
    labeled: &LabeledRows,
) -> Result<(Evaluated<Choice>, Vec<Array>, bool)> {
    let (context, by_split, corrects) =
        (auto_fit.context, RefCell::new(Vec::new()), Cell::new(false));
    let evaluated = evaluate(
        labeled,
        (auto_fit.score, auto_fit.auto.seed),
        context,
        |train| auto_fit.choose(train),
        |choice, train, queries| {
            if let Some((model, helps)) = try_correction(auto_fit, choice, train)? {
                by_split.borrow_mut().push(model.scores_by_part(queries, context)?);
                corrects.set(helps);
                return Ok(model);
            }
            let model = auto_fit.fit_choice_for_validation(choice, (train, 0), context)?;
            by_split.borrow_mut().push(model.scores_by_part(queries, context)?);
            match (auto_fit.score, &choice.second) {
                (Score::LogLoss, None) => Ok(model.with_link(link(
                    &labeled.with_input_rows(&choice.validated.0)?,
                    &choice.validated.1[0],
                ))),
                _ => Ok(model),
            }
        },
    )?;
    let scores = stacked(&Vec::from_iter(by_split.borrow().iter()))?;
    Ok((evaluated, scores, corrects.get()))
}

/// For a model with centers, the choice fitted for validation, and whether it has a correction.
///
/// A correction helps only with many rows, so the sample cannot judge it. Some of these rows are set
/// aside to do that, and to combine the models again.
fn try_correction(
    auto_fit: &AutoFit,
    choice: &Choice,
    rows: &LabeledRows,
) -> Result<Option<(Model, bool)>> {
    let (context, seed) = (auto_fit.context, auto_fit.auto.seed);
    let suits = auto_fit.is_approximate
        && context.gpu.is_none()
        && correction::suits(rows)
        && rows.len() > MIN_CORRECTED_ROWS;
    let splits =
        if suits && !auto_fit.is_late() { held_out::splits(rows, false, seed) } else { Vec::new() };
    let Some(split) = splits.into_iter().find(|split| rows.admits(split)) else { return Ok(None) };
    let (train, unseen, held) =
        (rows.split(&split)?.0, rows.select(&split.test)?, rows.data.rows.bytes());
    let mut first =
        auto_fit.fit_for_validation(&choice.scaling, &choice.setting, (&train, held), context)?;
    let mut helps = false;
    if let Some(found) =
        correction::fit(&first, (&train.data, auto_fit.held + held), seed, context)?
    {
        helps = correction::helps(&first, &found, &unseen, context)?;
        first = if helps { first.corrected(found)? } else { first };
    }
    let scores = first.scores(&unseen.data.rows, context)?;
    let Some((second, (kernel, _))) = auto_fit.second().zip(choice.second.as_ref()) else {
        return Ok(Some((calibrated(first, &unseen, &scores), helps)));
    };
    let other = auto_fit.fit_second_for_validation(second, kernel, (&train, 2 * held), context)?;
    let combination = second.combine(&unseen, [scores, other.scores(&unseen.data.rows, context)?]);
    Ok(Some((combination.of([first, other])?, helps)))
}

/// A classifier with the probabilities that best fit its scores for some unseen rows.
fn calibrated(model: Model, unseen: &LabeledRows, scores: &Array) -> Model {
    let link = model.classes().map(|_| link(unseen, scores));
    link.into_iter().fold(model, Model::with_link)
}

/// The final model with its probabilities, and the share of any second model in it.
fn fit_all(
    auto_fit: &AutoFit,
    choice: &Choice,
    (data, stream, labeled): (&Dataset, Option<&dyn Stream>, &LabeledRows),
    (evidence, corrects): (&[Evidence], bool),
) -> Result<(Model, Option<f64>)> {
    // The held-out score's training rows are gone by now.
    let (context, held) = (auto_fit.context, auto_fit.held - labeled.data.rows.bytes());
    let scaling = auto_fit.scaling_for(&choice.scaling, labeled);
    let first = auto_fit.fit(&scaling, &choice.setting, (data, stream, held), None, context)?;
    let first =
        Prepared { data, scaling: &scaling, map: choice.setting.linear_map.as_ref(), stream }
            .with_unmapped_rows(first)?;
    let found = corrects
        .then(|| correction::fit(&first, (data, held), auto_fit.auto.seed, context))
        .transpose()?
        .flatten();
    let held = held + found.as_ref().map_or(0, |_| 3 * data.rows.bytes());
    let first = found.into_iter().try_fold(first, Model::corrected)?;
    let (unseen, scores) = pooled(labeled, evidence)?;
    let Some((second, (kernel, _))) = auto_fit.second().zip(choice.second.as_ref()) else {
        return Ok((calibrated(first, &unseen, &scores[0]), None));
    };
    let engine = Backend::new(context);
    let kernel = engine.stage("learning the warps", || {
        second.learn(&engine, &auto_fit.sample(labeled)?, Some(kernel), &|| auto_fit.is_late())
    })?;
    let held = held + first.expansion().map_or(0, |expansion| expansion.rows().bytes());
    let other = auto_fit.fit_second(second, &kernel, (data, stream, held), None, context)?;
    let first = other.report().warnings.iter().cloned().fold(first, Model::with_warning);
    let combination = second.combine(&unseen, [scores[0].clone(), scores[1].clone()]);
    Ok((combination.of([first, other])?, Some(combination.share())))
}

/// All the rows of the evidence, and each model's scores for them.
fn pooled<'a>(
    labeled: &LabeledRows<'a>,
    evidence: &[Evidence],
) -> Result<(LabeledRows<'a>, Vec<Array>)> {
    let rows = Vec::from_iter(evidence.iter().flat_map(|(rows, _)| rows).copied());
    let scores = stacked(&Vec::from_iter(evidence.iter().map(|(_, scores)| scores)))?;
    Ok((labeled.with_input_rows(&rows)?, scores))
}

/// Each model's scores for several sets of rows, one set after another.
fn stacked(sets: &[&Vec<Array>]) -> Result<Vec<Array>> {
    let models = sets.iter().map(|set| set.len()).min().unwrap_or(0);
    (0..models).map(|at| Array::stacked(sets.iter().map(|set| &set[at]))).collect()
}
