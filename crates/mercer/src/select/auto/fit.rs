//! One automatic fit: choose a kernel, score that choice on held-out rows, and fit it to all rows.

use std::ops::Range;
use std::sync::Arc;

use super::candidates::{CandidateSearch, describe, has_scales, link, name};
use super::{Auto, importance, size};
use crate::context::{Context, Observer};
use crate::data::{Array, Dataset, LinearMap, Preparation, Scale, Scaling};
use crate::error::{Result, ensure};
use crate::model::{Estimator, Model, Residuals, Ridge, Tuning};
use crate::select::Score;
use crate::select::folds::{self, Folds, Split};
use crate::select::held_out::{Evaluated, evaluate};
use crate::select::labeled::LabeledRows;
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

pub struct AutoFit<'a> {
    pub auto: &'a Auto,
    pub context: &'a Context,
    pub score: Score,
    /// The ranges of features that share a length scale. It is empty if none are learned.
    pub spans: Vec<Range<usize>>,
    /// The features that each column of the input became, unless they get no importances.
    pub column_spans: Vec<Range<usize>>,
    pub least_alpha: f64,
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
        let labeled = LabeledRows::new(data, false)?;
        let auto_fit = Self::new(auto, data, &labeled, context)?;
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
                        (train, data.rows.bytes()),
                        context,
                    )?;
                    match auto_fit.score {
                        Score::LogLoss => calibrated(model, &labeled, &[&choice.validated]),
                        _ => Ok(model),
                    }
                },
            )?,
        };
        let model = auto_fit.fit(&choice.scaling, &choice.setting, (data, 0), None, context)?;
        // The held-out rows are the better calibration data: their model is closer to the final
        // one, and they had no part in the choice.
        let mut evidence =
            Vec::from_iter(unseen.as_ref().filter(|_| auto_fit.score != Score::LogLoss));
        if evidence.first().is_none_or(|(rows, _)| rows.len() < 2 * VALIDATION.1) {
            evidence.push(&choice.validated);
        }
        let model = calibrated(model, &labeled, &evidence)?;

        let (mut tuning, n) = (choice.tuning, labeled.len());
        (tuning.held_out, tuning.residuals) = (held_out, residuals.or(tuning.residuals));
        tuning.importances =
            importance::shares(&auto_fit, &labeled, &choice.scaling, &choice.setting)?;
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
        auto.folds.among(&labeled.input_rows, data.rows.rows())?;
        ensure!(auto.centers != Some(0), "there must be at least one center");
        folds::check_groups(labeled)?;
        let affordable = size::centers(&labeled.data.rows, labeled.outputs(), context)?;
        Ok(Self {
            auto,
            context,
            score,
            spans: if has_scales(data) { data.spans() } else { Vec::new() },
            column_spans: if has_scales(data) { data.column_spans() } else { Vec::new() },
            // A larger system needs its α to stand above the rounding of float32 tiles.
            least_alpha: if labeled.len() > SMALL {
                2e-6 * (labeled.len() as f64).sqrt()
            } else {
                1e-7
            },
            preparation: data.preparation.as_ref(),
            centers: auto.centers.or(affordable),
        })
    }

    fn choose(&self, labeled: &LabeledRows) -> Result<Choice> {
        let size = size::sample(&labeled.data.rows, labeled.outputs(), self.context)?;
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
            let best = &search.candidates[search.best_index()];
            let setting = search.refine(best)?;
            (tuning.best_score, tuning.trials) = (best.cv_score.score, search.trials());
            tuning.reasons.push(format!(
                "the best of {} candidates, validated on {} of {} rows, has {}",
                tuning.trials.len(),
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
            None if data.rows.is_sparse() => vec![Scale::None, Scale::Standard],
            None if are_alike(&data.variances()) => vec![Scale::Standard, Scale::Quantile],
            None => vec![Scale::Standard, Scale::Quantile, Scale::None],
        };
        methods.into_iter().map(|method| data.scaling(method)).collect()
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
        self.fit(scaling, setting, (&labeled.data, held), Some(10.0), context)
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
        let mut data = data.clone().scaled_by(scaling)?;
        if let Some(linear_map) = &setting.linear_map {
            data = data.mapped_by(linear_map)?;
        }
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
        let pays = |count: &usize| is_asked || ease.is_none() || 3 * count < present.len();
        size::fit(&ridge, (&data, held), (self.centers.filter(pays), !is_asked), context)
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
