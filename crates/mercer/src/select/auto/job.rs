//! One automatic fit: the choice, its rehearsal on rows set aside, and the model of all the rows.

use std::ops::Range;
use std::sync::Arc;

use super::contest::{CandidateSearch, describe, has_scales, link, name};
use super::{Auto, importance, size};
use crate::context::{Context, Observer};
use crate::data::{Array, Dataset, LinearMap, Preparation, Scale, Scaling};
use crate::error::{Result, ensure};
use crate::model::{Estimator, Model, Residuals, Ridge, Tuning};
use crate::select::Score;
use crate::select::cases::Cases;
use crate::select::folds::{self, Folds, Split, classes_of};
use crate::select::honest::{Assessed, assess};
use crate::solver::learning::Setting;

/// The folds that candidates are compared on by default, and the held-out rows that are enough.
const VALIDATION: (usize, usize) = (4, 300);
/// Fewer rows than this cannot tell candidates apart.
const FEWEST: usize = 8;
/// Up to this many rows, ridge is solved to machine precision, and α may be tiny.
const SMALL: usize = 2048;
/// With more rows than this to each center, the error has all but stopped falling.
const ROWS_A_CENTER: usize = 40;

pub struct Job<'a> {
    pub auto: &'a Auto,
    pub context: &'a Context,
    pub score: Score,
    /// The runs of features that share a length scale, unless there are none to learn.
    pub spans: Vec<Range<usize>>,
    pub least_alpha: f64,
    preparation: Option<&'a Preparation>,
    centers: Option<usize>,
}

struct Choice {
    scaling: Scaling,
    setting: Setting,
    tuning: Tuning,
    /// The rows that it was validated on, by their numbers in the input, and its scores for them.
    validated: (Vec<usize>, Array),
}

impl<'a> Job<'a> {
    pub fn run(auto: &'a Auto, data: &'a Dataset, context: &'a Context) -> Result<Model> {
        let cases = Cases::new(data, false)?;
        let job = Self::new(auto, data, &cases, context)?;
        let Assessed { choice, held_out, residuals, unseen } = match auto.folds {
            Folds::Given(_) => Assessed::untested(job.choose(&cases)?),
            _ => assess(
                &cases,
                (job.score, auto.seed),
                context,
                |train| job.choose(train),
                |choice, train| {
                    let model = job.rehearse(
                        &choice.scaling,
                        &choice.setting,
                        (train, data.rows.bytes()),
                        context,
                    )?;
                    match job.score {
                        Score::LogLoss => calibrated(model, &cases, &[&choice.validated]),
                        _ => Ok(model),
                    }
                },
            )?,
        };
        let model = job.fit(&choice.scaling, &choice.setting, (data, 0), None, context)?;
        // The rehearsal is more like the final model than a candidate was, and flatters it less.
        let mut evidence = Vec::from_iter(unseen.as_ref().filter(|_| job.score != Score::LogLoss));
        if evidence.first().is_none_or(|(rows, _)| rows.len() < 2 * VALIDATION.1) {
            evidence.push(&choice.validated);
        }
        let model = calibrated(model, &cases, &evidence)?;

        let (mut tuning, n) = (choice.tuning, cases.len());
        (tuning.held_out, tuning.residuals) = (held_out, residuals.or(tuning.residuals));
        tuning.importances = importance::shares(&job, &cases, &choice.scaling, &choice.setting)?;
        let scale = model.preparation().map_or(Scale::None, Preparation::scale_method);
        tuning.choices.insert("scale".into(), name(scale));
        let centers = model.expansion().map_or(n, |expansion| expansion.support().len());
        if model.report().solver == "nystroem" {
            tuning.chosen.insert("centers".into(), centers as f64);
            let why = auto.centers.map_or("since an exact fit would cost too much", |_| "as asked");
            tuning.reasons.push(format!("fitted to all {n} rows with {centers} centers, {why}"));
        } else {
            tuning.reasons.push(format!("fitted exactly to all {n} rows"));
        }
        model.with_tuning(tuning)
    }

    fn new(auto: &'a Auto, data: &'a Dataset, cases: &Cases, context: &'a Context) -> Result<Self> {
        let usual = if classes_of(cases).is_some() { Score::Accuracy } else { Score::R2 };
        let score = auto.score.unwrap_or(usual);
        Estimator::from(Ridge::new(Setting::default().kernel())).check_target(cases.target())?;
        score.check(cases.target())?;
        auto.folds.among(&cases.numbers, data.rows.rows())?;
        ensure!(auto.centers != Some(0), "there must be at least one center");
        folds::check_groups(cases)?;
        let affordable = size::centers(&cases.data.rows, cases.outputs(), context)?;
        Ok(Self {
            auto,
            context,
            score,
            spans: if has_scales(data) { data.spans() } else { Vec::new() },
            // A larger system needs its α to stand above the rounding of float32 tiles.
            least_alpha: if cases.len() > SMALL {
                2e-6 * (cases.len() as f64).sqrt()
            } else {
                1e-7
            },
            preparation: data.preparation.as_ref(),
            centers: auto.centers.or(affordable),
        })
    }

    fn choose(&self, cases: &Cases) -> Result<Choice> {
        let size = size::sample(&cases.data.rows, cases.outputs(), self.context)?;
        let sample = match cases.len() <= size + size / 8 {
            true => cases.clone(),
            false => cases.select(&folds::sample(cases, size, self.auto.seed))?,
        };
        let (splits, mut scalings) = (self.splits(&sample)?, self.scalings(&sample));
        let mut contest = CandidateSearch::new(self, &sample, &splits)?;
        let name = self.auto.scorer.as_ref().map_or(self.score.to_string(), |_| "custom".into());
        let (mut tuning, mut scores) = (Tuning::new(name), Array::zeros(0, sample.outputs()));
        let (scaling, setting) = if splits.is_empty() {
            tuning.reasons.push("the rows are too few to compare kernels on".into());
            let scaling = scalings.swap_remove(0);
            let setting = contest.unjudged(&scaling)?;
            (scaling, setting)
        } else {
            contest.run(scalings)?;
            let winner = &contest.candidates[contest.winner()];
            let setting = contest.settle(winner)?;
            (tuning.best_score, tuning.trials) = (winner.verdict.score, contest.trials());
            tuning.reasons.push(format!(
                "the best of {} candidates on {} held-out rows of {}, with {}",
                tuning.trials.len(),
                contest.judge.rows.len(),
                sample.len(),
                match setting.stretch {
                    None => "one length scale for all columns",
                    Some(LinearMap::Diagonal(_)) => "a length scale learned for each column",
                    Some(LinearMap::Full(_)) => "a learned metric",
                }
            ));
            scores = winner.scores.clone();
            (winner.scaling.clone(), setting)
        };
        (tuning.choices, tuning.chosen) = describe(&scaling, &setting, &sample);
        let validated = sample.select(&contest.judge.rows[..scores.rows()])?;
        if let Some(truth) = validated.target().values().filter(|truth| truth.rows() > 0) {
            tuning.residuals = Residuals::new(truth, &scores, validated.data.weights.as_deref());
        }
        Ok(Choice { scaling, setting, tuning, validated: (validated.numbers, scores) })
    }

    fn splits(&self, sample: &Cases) -> Result<Vec<Split>> {
        let (folds, seed) = (&self.auto.folds, self.auto.seed);
        if matches!(folds, Folds::Count(_) | Folds::Given(_)) {
            return Ok(folds.among(&sample.numbers, usize::MAX)?.splits(sample, false, seed));
        }
        let mut splits = Folds::Count(VALIDATION.0).splits(sample, false, seed);
        let enough = (VALIDATION.0 * VALIDATION.1).div_ceil(sample.len());
        splits.truncate(if sample.len() < FEWEST { 0 } else { enough });
        Ok(splits)
    }

    /// The scalings that are worth comparing.
    fn scalings(&self, sample: &Cases) -> Vec<Scaling> {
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

    /// A model that is as good as the final one would be on these rows, and quicker to fit.
    pub fn rehearse(
        &self,
        scaling: &Scaling,
        setting: &Setting,
        (cases, held): (&Cases, usize),
        context: &Context,
    ) -> Result<Model> {
        let enough = self.centers.map_or(usize::MAX, |count| ROWS_A_CENTER * count.max(SMALL));
        let cases = match cases.len() > enough {
            true => cases.select(&folds::sample(cases, enough, self.auto.seed))?,
            false => cases.clone(),
        };
        self.fit(scaling, setting, (&cases.data, held), Some(10.0), context)
    }

    /// Ridge on the prepared rows, beside `held` bytes, and with its tolerance eased by a factor.
    fn fit(
        &self,
        scaling: &Scaling,
        setting: &Setting,
        (data, held): (&Dataset, usize),
        ease: Option<f64>,
        context: &Context,
    ) -> Result<Model> {
        let mut data = data.clone().scaled_by(scaling)?;
        if let Some(stretch) = &setting.stretch {
            data = data.stretched(stretch)?;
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
fn calibrated(model: Model, cases: &Cases, evidence: &[&(Vec<usize>, Array)]) -> Result<Model> {
    if model.classes().is_none() {
        return Ok(model);
    }
    let numbers = evidence.iter().flat_map(|(numbers, _)| numbers);
    let rows = numbers.map(|number| cases.numbers.partition_point(|own| own < number));
    let scores = Array::stacked(evidence.iter().map(|(_, scores)| scores))?;
    Ok(model.with_link(link(&cases.select(&Vec::from_iter(rows))?, &scores)))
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
