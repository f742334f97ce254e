//! One automatic fit: choose a kernel, score that choice on held-out rows, and fit it to all rows.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::candidates::{CandidateSearch, describe, has_scales, link, name};
use super::prepared::Prepared;
use super::{Auto, importance, size};
use crate::context::{Context, Observer};
use crate::data::{Array, Dataset, LinearMap, Preparation, Scale, Scaling};
use crate::error::{Result, ensure};
use crate::model::{Estimator, Model, Residuals, Ridge, Tuning};
use crate::select::copies::Copies;
use crate::select::folds::{self, Folds, Split};
use crate::select::held_out::{Evaluated, evaluate};
use crate::select::labeled::LabeledRows;
use crate::select::{Score, Scorer, time_order};
use crate::solver::learning::Setting;

/// The default number of folds, and the number of held-out rows that is enough to compare
/// candidates.
const VALIDATION: (usize, usize) = (4, 300);
/// Fewer rows than this cannot tell candidates apart.
const MIN_ROWS: usize = 8;
/// Up to this many rows, ridge is solved to machine precision, and α may be tiny.
const SMALL: usize = 2048;
/// Beyond this many rows per center, more rows barely lower the error.
const ROWS_PER_CENTER: usize = 40;
/// If more of the rows than this are copies or have one, they were resampled, which new rows will
/// not be.
const MAX_REPEATED_SHARE: f64 = 0.45;

pub struct AutoFit<'a> {
    pub auto: &'a Auto,
    pub context: &'a Context,
    pub score: Score,
    /// The ranges of features that share a length scale. It is empty if none are learned.
    pub spans: Vec<Range<usize>>,
    /// The features that each column of the input became, unless they get no importances.
    pub column_spans: Vec<Range<usize>>,
    pub least_alpha: f64,
    pub scorer: Option<Scorer>,
    /// The share of new rows that may repeat a training row.
    pub repeated_share: f64,
    /// The memory that tuning's copies of the rows take.
    pub held: usize,
    /// Whether the rows are sparse by nature. A table's are sparse only to save memory.
    pub is_sparse: bool,
    preparation: Option<&'a Preparation>,
    centers: Option<usize>,
}

struct Choice {
    scaling: Scaling,
    setting: Setting,
    tuning: Tuning,
    /// The input indices of the validation rows, and the chosen model's scores for them.
    validated: (Vec<usize>, Array),
}

impl<'a> AutoFit<'a> {
    pub fn run(auto: &'a Auto, data: &'a Dataset, context: &'a Context) -> Result<Model> {
        let (n, copies) = (data.present().len(), Copies::find(data));
        auto.folds.among(&[], data.rows.rows())?;
        time_order::check(data, &auto.folds)?;
        let is_explicit = matches!(auto.folds, Folds::Given(_));
        let data = &if is_explicit { copies.grouped(data) } else { copies.merged(data) };
        let size = size::tuning_rows(&data.rows, context);
        let labeled = LabeledRows::listed(data, false, &folds::sample_of(data, size, auto.seed))?;
        let mut auto_fit = AutoFit::new(auto, data, &labeled, context)?;
        if !is_explicit {
            auto_fit.scorer = auto.scorer.as_ref().map(|scorer| copies.expanding(scorer));
            let share = copies.rows_involved() as f64 / n as f64;
            auto_fit.repeated_share = if share < MAX_REPEATED_SHARE { share } else { 0.0 };
        }
        let Evaluated { choice, held_out, residuals, unseen } = match auto.folds {
            Folds::Given(_) => Evaluated::without_score(auto_fit.choose(&labeled)?),
            Folds::Auto | Folds::Count(_) | Folds::LeaveOneOut => evaluate(
                &labeled,
                (auto_fit.score, auto.seed),
                context,
                |train| auto_fit.choose(train),
                |choice, train| {
                    let model = auto_fit.fit_for_validation(
                        &choice.scaling,
                        &choice.setting,
                        (train, 0),
                        context,
                    )?;
                    match auto_fit.score {
                        Score::LogLoss => calibrated(model, &labeled, &[&choice.validated]),
                        _ => Ok(model),
                    }
                },
            )?,
        };
        // The held-out score's training rows are gone by now.
        let held = auto_fit.held - labeled.data.rows.bytes();
        let scaling = auto_fit.scaling_for(&choice.scaling, &labeled);
        let model = auto_fit.fit(&scaling, &choice.setting, (data, held), None, context)?;
        let map = choice.setting.linear_map.as_ref();
        let model = Prepared { data, scaling: &scaling, map }.with_unmapped_rows(model)?;
        // The held-out rows are the better calibration data: their model is closer to the final
        // one, and they had no part in the choice.
        let mut evidence =
            Vec::from_iter(unseen.as_ref().filter(|_| auto_fit.score != Score::LogLoss));
        if evidence.first().is_none_or(|(rows, _)| rows.len() < 2 * VALIDATION.1) {
            evidence.push(&choice.validated);
        }
        let model = calibrated(model, &labeled, &evidence)?;

        let mut tuning = choice.tuning;
        tuning.reasons.extend(copies.reason().filter(|_| !is_explicit));
        (tuning.held_out, tuning.residuals) = (held_out, residuals.or(tuning.residuals));
        tuning.importances = importance::shares(&auto_fit, &labeled, &scaling, &choice.setting)?;
        let scale = model.preparation().map_or(Scale::None, Preparation::scale_method);
        tuning.choices.insert("scale".into(), name(scale));
        let centers = model.expansion().map_or(n, |expansion| expansion.support().len());
        if model.report().solver == "nystroem" {
            tuning.chosen.insert("centers".into(), centers as f64);
            let why = auto.centers.map_or(
                "because an exact fit would take too much time or memory",
                |_| "as requested",
            );
            tuning.reasons.push(format!("fitted to all {n} rows with {centers} centers, {why}"));
        } else {
            tuning.reasons.push(format!("fitted exactly to all {n} rows"));
        }
        model.with_tuning(tuning)
    }

    fn new(
        auto: &'a Auto,
        data: &'a Dataset,
        labeled: &LabeledRows,
        context: &'a Context,
    ) -> Result<Self> {
        let score = auto.score.unwrap_or(Score::default_for(labeled.target()));
        Estimator::from(Ridge::new(Setting::default().kernel())).check_target(labeled.target())?;
        score.check(labeled.target())?;
        ensure!(auto.centers != Some(0), "there must be at least one center");
        folds::check_groups(labeled)?;
        let present = data.present();
        let affordable = size::centers(&data.rows, &present, labeled.outputs(), context)?;
        // The training rows of the held-out score are a copy, and `labeled` may be another.
        let copies = 1 + usize::from(labeled.len() < data.rows.rows());
        // Input is outside the limit, but a table's sparse rows were made in order to fit within it.
        let encoded = if data.is_table() && data.rows.is_sparse() { data.rows.bytes() } else { 0 };
        Ok(Self {
            auto,
            context,
            score,
            spans: if has_scales(data) { data.spans() } else { Vec::new() },
            column_spans: if has_scales(data) { data.column_spans() } else { Vec::new() },
            // A larger system needs its α to stand above the rounding of float32 tiles.
            least_alpha: if present.len() > SMALL {
                2e-6 * (present.len() as f64).sqrt()
            } else {
                1e-7
            },
            scorer: auto.scorer.clone(),
            repeated_share: 0.0,
            held: encoded + copies * labeled.data.rows.bytes(),
            is_sparse: data.rows.is_sparse() && !data.is_table(),
            preparation: data.preparation.as_ref(),
            centers: auto.centers.or(affordable),
        })
    }

    fn choose(&self, labeled: &LabeledRows) -> Result<Choice> {
        let size = size::sample(&labeled.data.rows, labeled.outputs(), self.held, self.context)?;
        let sample = match labeled.len() <= size + size / 8 {
            true => labeled.clone(),
            false => labeled.select(&folds::sample(labeled, size, self.auto.seed))?,
        };
        let (splits, mut scalings) = (self.splits(&sample)?, self.scalings(&sample));
        let mut search = CandidateSearch::new(self, &sample, &splits)?;
        let name = self.auto.scorer.as_ref().map_or(self.score.to_string(), |_| "custom".into());
        let (mut tuning, mut scores) = (Tuning::new(name), Array::zeros(0, sample.outputs()));
        let (scaling, setting) = if splits.is_empty() {
            tuning.reasons.push("there are too few rows to compare kernels".into());
            let scaling = scalings.swap_remove(0);
            let setting = search.without_validation(&scaling)?;
            (scaling, setting)
        } else {
            search.run(scalings)?;
            let best = search.allow_for_repeats(search.best_index())?;
            let best = &search.candidates[best];
            let setting = search.refine(best)?;
            (tuning.best_score, tuning.trials) = (best.cv_score.score, search.trials());
            tuning.reasons.push(format!(
                "the best of {} candidates, validated on {}{} of {} rows, has {}",
                tuning.trials.len(),
                if sample.data.times.is_some() { "the latest " } else { "" },
                search.cv_scorer.rows.len(),
                sample.len(),
                match setting.linear_map {
                    None => "one length scale for all columns",
                    Some(LinearMap::Diagonal(_)) => "a length scale learned for each column",
                    Some(LinearMap::Full(_)) => "a learned metric",
                }
            ));
            scores = best.scores.clone();
            (best.scaling.clone(), setting)
        };
        (tuning.choices, tuning.chosen) = describe(&scaling, &setting, &sample);
        let validated = sample.select(&search.cv_scorer.rows[..scores.rows()])?;
        if let Some(truth) = validated.target().values().filter(|truth| truth.rows() > 0) {
            tuning.residuals = Residuals::new(truth, &scores, validated.data.weights.as_deref());
        }
        Ok(Choice { scaling, setting, tuning, validated: (validated.input_rows, scores) })
    }

    fn splits(&self, sample: &LabeledRows) -> Result<Vec<Split>> {
        let (folds, seed) = (&self.auto.folds, self.auto.seed);
        if matches!(folds, Folds::Count(_) | Folds::Given(_)) {
            return Ok(folds.among(&sample.input_rows, usize::MAX)?.splits(sample, false, seed));
        }
        let mut splits = Folds::Count(VALIDATION.0).splits(sample, false, seed);
        let enough = (VALIDATION.0 * VALIDATION.1).div_ceil(sample.len());
        splits.truncate(if sample.len() < MIN_ROWS { 0 } else { enough });
        Ok(splits)
    }

    /// The scalings that are worth comparing.
    fn scalings(&self, sample: &LabeledRows) -> Vec<Scaling> {
        let data = Dataset { preparation: self.preparation.cloned(), ..sample.data.clone() };
        let is_scaled = self.preparation.is_some_and(|own| own.scale_method() != Scale::None);
        let methods = match self.auto.scale {
            _ if is_scaled => vec![Scale::None],
            Some(scale) => vec![scale],
            // Counts of words and the like seldom gain from ranks, and have very many columns to rank.
            None if self.is_sparse => vec![Scale::None, Scale::Standard],
            // Sparse tiles do not center the rows, so a column such as a year would be very slow.
            None if data.rows.is_sparse() => vec![Scale::Standard, Scale::Quantile],
            None if are_alike(&data.variances()) => vec![Scale::Standard, Scale::Quantile],
            None => vec![Scale::Standard, Scale::Quantile, Scale::None],
        };
        methods.into_iter().map(|method| data.scaling(method)).collect()
    }

    /// The scaling for a model of these rows. With times it is fitted to them anew, because
    /// quantile scaling is flat beyond the rows that it has seen: the final model must tell the
    /// latest rows apart, and a validation model must meet later rows as the final one will.
    pub fn scaling_for<'s>(&self, scaling: &'s Scaling, labeled: &LabeledRows) -> Cow<'s, Scaling> {
        if labeled.data.times.is_none() || scaling.method != Scale::Quantile {
            return Cow::Borrowed(scaling);
        }
        let data = Dataset { preparation: self.preparation.cloned(), ..labeled.data.clone() };
        Cow::Owned(data.scaling(scaling.method))
    }

    /// A model for validation, with a looser tolerance and perhaps fewer rows. It scores like the
    /// final model would on these rows, and is quicker to fit.
    pub fn fit_for_validation(
        &self,
        scaling: &Scaling,
        setting: &Setting,
        (labeled, held): (&LabeledRows, usize),
        context: &Context,
    ) -> Result<Model> {
        let enough = self.centers.map_or(usize::MAX, |count| ROWS_PER_CENTER * count.max(SMALL));
        let labeled = match labeled.len() > enough {
            true => labeled.select(&folds::sample(labeled, enough, self.auto.seed))?,
            false => labeled.clone(),
        };
        let scaling = self.scaling_for(scaling, &labeled);
        self.fit(&scaling, setting, (&labeled.data, self.held + held), Some(10.0), context)
    }

    /// Fits ridge to the scaled and mapped rows. `held` bytes of the memory limit are already in
    /// use, and `ease` multiplies the tolerance.
    fn fit(
        &self,
        scaling: &Scaling,
        setting: &Setting,
        (data, held): (&Dataset, usize),
        ease: Option<f64>,
        context: &Context,
    ) -> Result<Model> {
        let prepared = Prepared { data, scaling, map: setting.linear_map.as_ref() };
        let present = data.present();
        let weight =
            present.iter().map(|&row| data.weight(row)).sum::<f64>() / present.len() as f64;
        let mut ridge =
            Ridge::new(setting.kernel()).alpha(setting.alpha * weight).seed(self.auto.seed);
        if present.len() > SMALL || ease.is_some() {
            let has_labels = data.target.as_ref().is_some_and(|target| target.labels().is_some());
            ridge = ridge.tolerance(ease.unwrap_or(1.0) * if has_labels { 1e-3 } else { 3e-4 });
        }
        // On a sample, centers that are a large share of the rows cost more than they save.
        let is_asked = self.auto.centers.is_some();
        let pays = |count: &usize| {
            is_asked
                || ease.is_none()
                || 3 * count < present.len()
                || size::must_stream(prepared.bytes(), context)
        };
        let mut centers = self.centers.filter(pays);
        if centers.is_some()
            && !is_asked
            && size::has_cheap_sums(&setting.kernel(), (prepared, held), context)?
        {
            centers = None;
        }
        size::fit(&ridge, (prepared, held), (centers, !is_asked), context)
    }
}

/// Whether standard scaling would do little but change the unit.
fn are_alike(variances: &[f64]) -> bool {
    let top = variances.iter().copied().fold(0.0, f64::max);
    variances.iter().all(|&variance| variance == 0.0 || variance > 0.7 * top)
}

/// A classifier with the probabilities that best fit its scores for some unseen rows.
fn calibrated(
    model: Model,
    labeled: &LabeledRows,
    evidence: &[&(Vec<usize>, Array)],
) -> Result<Model> {
    if model.classes().is_none() {
        return Ok(model);
    }
    let numbers = evidence.iter().flat_map(|(numbers, _)| numbers);
    let rows = numbers.map(|number| labeled.input_rows.partition_point(|own| own < number));
    let scores = Array::stacked(evidence.iter().map(|(_, scores)| scores))?;
    Ok(model.with_link(link(&labeled.select(&Vec::from_iter(rows))?, &scores)))
}

/// A context that can be cancelled, but shows no progress.
pub fn quiet(context: &Context) -> Context {
    struct Quiet(Arc<dyn Observer>);

    impl Observer for Quiet {
        fn is_cancelled(&self) -> bool {
            self.0.is_cancelled()
        }
    }
    let silence = |context: Context, observer| context.observer(Arc::new(Quiet(observer)));
    context.observer.clone().into_iter().fold(context.clone(), silence)
}
