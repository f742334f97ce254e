//! A model's parameters, chosen by cross-validation.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use super::axis::{Axis, spread};
use super::copies::Copies;
use super::folds::{self, Folds};
use super::held_out::{Evaluated, evaluate};
use super::labeled::LabeledRows;
use super::scorer::Scorer;
use super::search::SearchSpace;
use super::staged::StagedSearch;
use super::{Score, Threshold, ridge, time_order};
use crate::context::Context;
use crate::data::{Dataset, Matrix, Target};
use crate::engine::Backend;
use crate::error::{Result, ensure};
use crate::model::{Estimator, Model, Parameter, Tuning};

/// Chooses some of a model's parameters by cross-validation, and leaves the others as they are.
///
/// It sets rows aside, searches on a sample of the rest, scores its choice on the rows set aside,
/// and fits it to all. The model keeps the record, as its [`Tuning`].
///
/// ```
/// use mercer::{Context, Dataset, Gamma, Kernel, Matrix, Parameter, Ridge, Tuner};
///
/// let x: Vec<f64> = (0..100).map(|i| f64::from(i) / 10.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| (3.0 * x).sin()).collect();
/// let data = Dataset::new(Matrix::dense(x, 100, 1)?, y)?;
///
/// let tuner = Tuner::new(Ridge::new(Kernel::rbf(Gamma::Scale)));
/// let model = tuner.search(Parameter::Gamma).search(Parameter::Alpha).fit(&data, &Context::new())?;
/// let held_out = model.tuning().and_then(|tuning| tuning.held_out.as_ref());
/// assert!(held_out.and_then(|held_out| held_out.score) > Some(0.99));
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Tuner {
    estimator: Estimator,
    /// Each parameter to choose, with its values if they are listed.
    free: BTreeMap<Parameter, Option<Vec<f64>>>,
    folds: Folds,
    score: Option<Score>,
    scorer: Option<Scorer>,
    all_rows: bool,
    per_target: bool,
    seed: u64,
    threshold: Option<Threshold>,
}

impl Tuner {
    /// A tuner of this model, with nothing to choose yet.
    pub fn new(estimator: impl Into<Estimator>) -> Self {
        Self {
            estimator: estimator.into(),
            free: BTreeMap::new(),
            folds: Folds::Auto,
            score: None,
            scorer: None,
            all_rows: false,
            per_target: false,
            seed: 0,
            threshold: None,
        }
    }

    /// Searches for this parameter, for as long as the score keeps improving. The search for γ
    /// starts from the kernel's own value. A parameter that the model does not have is ignored.
    pub fn search(mut self, parameter: Parameter) -> Self {
        self.free.insert(parameter, None);
        self
    }

    /// Chooses this parameter among these values, and tries them all.
    pub fn among(mut self, parameter: Parameter, values: &[f64]) -> Self {
        self.free.insert(parameter, Some(values.to_vec()));
        self
    }

    /// How to split the rows. Held-out rows are scored together, except that
    /// [`Given`](Folds::Given) splits get the mean of their scores, and imply [`all_rows`](Self::all_rows).
    pub fn folds(self, folds: Folds) -> Self {
        Self { folds, ..self }
    }

    /// The score to choose by. The default is R², accuracy, or for logistic regression the log
    /// loss.
    pub fn score(self, score: Score) -> Self {
        Self { score: Some(score), ..self }
    }

    /// Whether to cross-validate on every row, with no sample and none set aside. There is then no
    /// [held-out](Tuning::held_out) score, and intervals come from the folds' residuals. Copies
    /// of a row then count as separate rows, as in scikit-learn.
    pub fn all_rows(self, all_rows: bool) -> Self {
        Self { all_rows, ..self }
    }

    /// Whether each target of a ridge regression gets its own α.
    pub fn alpha_per_target(self, per_target: bool) -> Self {
        Self { per_target, ..self }
    }

    /// Seeds the folds and the samples.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Gives a classifier of two classes a [decision threshold](Model::with_threshold), which is tuned on
    /// the held-out rows unless it is given. The held-out score is then that of its decisions.
    pub fn threshold(self, threshold: Threshold) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// Chooses the parameters, and fits them to all the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        let (estimator, tuning) = self.choose(data, context)?;
        estimator.fit(data, context)?.with_tuning(tuning)
    }

    /// Chooses by a score of the caller's own, and implies [`all_rows`](Self::all_rows).
    pub(crate) fn scorer(self, scorer: Scorer) -> Self {
        Self { scorer: Some(scorer), ..self }
    }

    /// Only chooses parameters, for a caller that will fit them to more rows than these, and then give
    /// the record to [`Model::with_tuning`].
    pub(crate) fn choose(&self, data: &Dataset, context: &Context) -> Result<(Estimator, Tuning)> {
        let all_rows =
            self.all_rows || self.scorer.is_some() || matches!(self.folds, Folds::Given(_));
        // A search on all rows is scikit-learn's, whose folds and scores treat every row alike.
        let copies = if all_rows { Copies::default() } else { Copies::find(data) };
        let data = &copies.merged(data);
        let (labeled, input_rows) =
            (LabeledRows::new(data, self.estimator.is_precomputed())?, data.present());
        let is_ridge = ridge::parameters(&self.estimator).is_some();
        let score = self.score.unwrap_or(match self.estimator {
            Estimator::Logistic(_) if self.scorer.is_none() => Score::LogLoss,
            Estimator::Ridge(_)
            | Estimator::Logistic(_)
            | Estimator::Svm(_)
            | Estimator::Neighbors(_) => Score::default_for(labeled.target()),
        });
        self.estimator.check_target(labeled.target())?;
        score.check(labeled.target())?;
        ensure!(
            score != Score::LogLoss || self.estimator.has_probabilities(),
            "the score {score} needs a model with probabilities"
        );
        ensure!(
            !self.per_target || (is_ridge && labeled.target().values().is_some()),
            "only ridge regression can have an alpha for each target"
        );
        self.threshold.iter().try_for_each(|own| own.check(data))?;
        ensure!(
            self.threshold.is_none() || self.estimator.has_probabilities(),
            "a threshold needs a model with probabilities"
        );
        folds::check_groups(&labeled)?;
        let folds = self.folds.among(&input_rows, data.rows.rows())?;
        time_order::check(data, &self.folds)?;
        let run = StagedSearch {
            scorer: self.scorer.as_ref(),
            per_target: self.per_target && self.free.contains_key(&Parameter::Alpha),
            searched: self.free.keys().copied().collect(),
            seed: self.seed,
            space: self.space(&labeled, context)?,
            all_rows,
            folds,
            score,
            input_rows,
            context,
        };
        let by_split = RefCell::new(Vec::new());
        let fit = |(estimator, _): &(Estimator, Tuning), train: &LabeledRows, queries: &Matrix| {
            // A classifier that is only scored needs few digits. A regression's errors may be smaller
            // than that tolerance, and they set its intervals.
            let model = match train.target() {
                Target::Labels(_) => estimator.clone().rough().fit(&train.data, context)?,
                Target::Values(_) => estimator.fit(&train.data, context)?,
            };
            if self.threshold.is_some() {
                by_split.borrow_mut().push(model.probabilities(queries, context)?);
            }
            Ok(model)
        };
        let Evaluated { choice: (estimator, mut tuning), held_out, residuals, unseen } = match run
            .all_rows
        {
            true => Evaluated::without_score(run.choose(&labeled)?),
            false => evaluate(&labeled, (score, self.seed), context, |own| run.choose(own), fit)?,
        };
        if !run.all_rows {
            tuning.reasons.extend(copies.reason());
            (tuning.held_out, tuning.residuals) = (held_out, residuals);
        }
        if let Some(threshold) = self.threshold {
            let rows = (&labeled, unseen.map(|(rows, _)| rows));
            threshold.settle_on_held_out(
                &mut tuning,
                rows,
                &by_split.take(),
                (score, self.seed),
            )?;
        }
        Ok((estimator, tuning))
    }

    fn space(&self, labeled: &LabeledRows, context: &Context) -> Result<SearchSpace> {
        let (estimator, engine) = (self.estimator.resolved(&labeled.data)?, Backend::new(context));
        let estimator = match estimator {
            // C will be searched in the target's units, so the tolerance on the KKT gap must use
            // them too.
            Estimator::Svm(svm) if self.free.get(&Parameter::C) == Some(&None) => {
                svm.in_units_of(spread(labeled)).into()
            }
            Estimator::Ridge(_)
            | Estimator::Logistic(_)
            | Estimator::Svm(_)
            | Estimator::Neighbors(_) => estimator,
        };
        let (main, value) = estimator.main_parameter();
        let mut path = Axis::new(main, vec![value], None);
        let mut axes = Vec::new();
        for (&parameter, listed) in &self.free {
            let axis = match (listed, estimator.has(parameter, labeled.target())) {
                (None, false) => continue,
                (None, true) => Axis::open(parameter, &estimator, labeled, &engine)?,
                (Some(values), has) => {
                    ensure!(has, "this model has no {parameter} to choose");
                    Axis::listed(parameter, values)?
                }
            };
            if parameter == main { path = axis } else { axes.push(axis) }
        }
        Ok(SearchSpace { estimator, axes, path })
    }
}

impl fmt::Debug for Tuner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Tuner");
        fields.field("estimator", &self.estimator).field("free", &self.free).finish_non_exhaustive()
    }
}
