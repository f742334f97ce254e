//! Candidate kernels, each learned on the training rows of every split and scored on the rest.
//!
//! Each candidate starts from the best so far and makes one change: it learns a length scale for
//! each column, learns from neighborhoods instead of random batches, learns a full metric, or uses
//! a smoother kernel.

mod repeats;

use std::collections::BTreeMap;

use super::{AutoFit, size};
use crate::data::{Array, Dataset, LinearMap, Scale, Scaling, TimeOrder};
use crate::engine::{Backend, Budget, Engine};
use crate::error::{Error, Result};
use crate::kernel::Smoothness;
use crate::model::Trial;
use crate::select::Score;
use crate::select::folds::{Folds, Split, classes_of};
use crate::select::labeled::LabeledRows;
use crate::select::paths::Validation;
use crate::select::score::{Weights, mean};
use crate::select::scorer::{CvScore, CvScorer};
use crate::solver::learning::{Setting, TrainingRows};
use crate::solver::link::Link;

/// The most features that get a length scale each.
const MAX_SCALED_FEATURES: usize = 4096;
/// The fewest rows that length scales are learned from, and that each feature of a metric needs.
const MIN_ROWS: usize = 12;
/// The least and the most rows in a batch. A step costs about their cube.
const BATCH: (usize, usize) = (192, 384);

/// About the most training rows on which a candidate's error is measured.
const MAX_TRAINING_QUERIES: usize = 500;

/// A scaling and a learned kernel, with their cross-validated score.
#[derive(Clone)]
pub struct Candidate {
    pub scaling: Scaling,
    /// The parameters that were learned from each split's training rows.
    settings: Vec<Setting>,
    /// Whether they were learned from batches of neighboring rows instead of random batches.
    local: bool,
    /// Whether they were learned by predicting later rows from earlier ones, not by leave-one-out.
    forward: bool,
    pub cv_score: CvScore,
    /// Its scores for the held-out rows of each split in turn.
    pub scores: Array,
    /// What its learned α was multiplied by. See [`CandidateSearch::allow_for_repeats`].
    alpha_factor: f64,
    /// Its squared error on some of its own training rows, if new rows may repeat those.
    training_error: f64,
}

pub struct CandidateSearch<'a> {
    auto_fit: &'a AutoFit<'a>,
    engine: Backend,
    pub cv_scorer: CvScorer<'a>,
    batch: usize,
    /// How many splits may be learned at the same time.
    concurrency: usize,
    pub candidates: Vec<Candidate>,
}

impl<'a> CandidateSearch<'a> {
    pub fn new(
        auto_fit: &'a AutoFit,
        labeled: &'a LabeledRows,
        splits: &'a [Split],
    ) -> Result<Self> {
        let (context, rows) = (auto_fit.context, &labeled.data.rows);
        let budget = Budget::new(context)
            .hold((auto_fit.held + size::COPIES * size::prepared_bytes(rows)) as f64);
        let features =
            if rows.is_sparse() && auto_fit.spans.is_empty() { 0 } else { rows.columns() };
        let bytes =
            |batch| TrainingRows::bytes((labeled.len(), batch), features, labeled.outputs());
        let mut batch = (labeled.len() / 4).clamp(BATCH.0, BATCH.1).min(labeled.len());
        while batch > 32 && bytes(batch) > budget.left() {
            batch = batch * 3 / 4;
        }
        budget.spend(bytes(batch), "learning a kernel")?;
        let validation = Validation { labeled, splits, score: auto_fit.score, context, budget };
        let custom = auto_fit.scorer.as_ref().map(|scorer| (scorer, &labeled.input_rows[..]));
        Ok(Self {
            auto_fit,
            engine: Backend::new(context),
            cv_scorer: CvScorer::new(
                validation,
                matches!(auto_fit.auto.folds, Folds::Given(_)),
                custom,
            ),
            batch,
            concurrency: ((budget.left() / bytes(batch)) as usize).max(1),
            candidates: Vec::new(),
        })
    }

    pub fn run(&mut self, scalings: Vec<Scaling>) -> Result<()> {
        let Validation { labeled, splits, .. } = self.cv_scorer.validation;
        let (rows, features) = (splits[0].train(labeled.len()).len(), labeled.data.rows.columns());
        for scaling in scalings {
            let blank = Candidate {
                scaling,
                settings: vec![Setting::default(); splits.len()],
                local: false,
                forward: false,
                cv_score: CvScore::FAILED,
                scores: Array::zeros(0, 0),
                alpha_factor: 1.0,
                training_error: 0.0,
            };
            self.add(blank, true, 15, |_| {})?;
        }
        if !self.auto_fit.spans.is_empty() && rows >= MIN_ROWS {
            // Quantile scaling has its largest advantage with a single length scale, so standard
            // scaling is tried with learned length scales too.
            let best = self.base().scaling.method;
            let mut plain = self.candidates.clone();
            plain.retain(|plain| [best, Scale::Standard].contains(&plain.scaling.method));
            let ones = LinearMap::Diagonal(vec![1.0; features]);
            for plain in plain {
                self.add(plain, false, 50, |setting| setting.linear_map = Some(ones.clone()))?;
            }
        }
        if labeled.data.times.is_some() && rows >= MIN_ROWS {
            // Leave-one-out rewards following each period closely, which may not help to forecast.
            self.add(Candidate { forward: true, ..self.base().clone() }, false, 50, |_| {})?;
        }
        if rows >= 2 * self.batch {
            self.add(Candidate { local: true, ..self.base().clone() }, false, 30, |_| {})?;
        }
        if !self.auto_fit.is_sparse
            && (2..=size::MAX_METRIC_FEATURES.min(rows / MIN_ROWS)).contains(&features)
        {
            let ones = LinearMap::Diagonal(vec![1.0; features]);
            self.add(self.base().clone(), false, 50, |setting| {
                setting.linear_map = Some(setting.linear_map.as_ref().unwrap_or(&ones).filled())
            })?;
        }
        for smoothness in [Some(Smoothness::ThreeHalves), None] {
            self.add(self.base().clone(), true, 30, |setting| setting.smoothness = smoothness)?;
            if self.base().settings[0].smoothness != smoothness {
                break;
            }
        }
        Ok(())
    }

    /// The position of the candidate with the best score, which is the first among equals.
    pub fn best_index(&self) -> usize {
        self.first_best(|cv_score| cv_score.rank)
    }

    /// The candidate that the next one starts from. Accuracy changes in steps that are too coarse
    /// to guide the search, so classifiers are ranked by their smooth loss.
    fn base(&self) -> &Candidate {
        let is_coarse = classes_of(self.cv_scorer.validation.labeled).is_some();
        let rank =
            |cv_score: &CvScore| (if is_coarse { 0.0 } else { cv_score.rank.0 }, cv_score.rank.1);
        &self.candidates[self.first_best(rank)]
    }

    fn first_best(&self, rank: impl Fn(&CvScore) -> (f64, f64)) -> usize {
        let rank = |at: usize| rank(&self.candidates[at].cv_score);
        (0..self.candidates.len()).fold(0, |best, at| if rank(at) > rank(best) { at } else { best })
    }

    /// A candidate's parameters for the whole sample. With several splits the sample is small, so
    /// learning continues for a few steps on all of it.
    pub fn refine(&self, candidate: &Candidate) -> Result<Setting> {
        let (Validation { labeled, splits, .. }, first) =
            (self.cv_scorer.validation, &candidate.settings[0]);
        if splits.len() == 1 || self.auto_fit.is_late() {
            return Ok(first.clone());
        }
        let training_rows = self.training_rows(labeled, &candidate.scaling, candidate.forward)?;
        let learned = Setting { alpha: first.alpha / candidate.alpha_factor, ..first.clone() };
        let refined = training_rows.descend(&self.engine, learned, candidate.local, 20)?;
        let alpha = (refined.alpha * candidate.alpha_factor).max(self.auto_fit.least_alpha);
        Ok(Setting { alpha, ..refined })
    }

    /// The parameters for a sample that is too small to split.
    pub fn without_validation(&self, scaling: &Scaling) -> Result<Setting> {
        let training_rows =
            self.training_rows(self.cv_scorer.validation.labeled, scaling, false)?;
        training_rows.scan(&self.engine, Setting::default(), false)
    }

    /// Applies `change` to a candidate, learns it for `steps` steps, scores it and adds it to the
    /// list.
    fn add(
        &mut self,
        mut candidate: Candidate,
        is_new_shape: bool,
        steps: usize,
        change: impl Fn(&mut Setting) + Sync,
    ) -> Result<()> {
        const TYPICAL_CANDIDATES: f64 = 9.0;
        if !self.candidates.is_empty() && self.auto_fit.is_late() {
            return Ok(());
        }
        let (Validation { labeled, splits, .. }, engine) =
            (self.cv_scorer.validation, &self.engine);
        engine.report(
            "learning the kernel",
            (self.candidates.len() as f64 / TYPICAL_CANDIDATES).min(1.0),
        )?;
        let cost = (splits.len() * steps) as f64 * (self.batch as f64).powi(3);
        let learned = engine.map_parallel(splits.len(), self.concurrency, cost, |at| {
            let train = labeled.select(&splits[at].train(labeled.len()))?;
            let (training_rows, mut setting) = (
                self.training_rows(&train, &candidate.scaling, candidate.forward)?,
                candidate.settings[at].clone(),
            );
            change(&mut setting);
            if is_new_shape {
                setting = training_rows.scan(engine, setting, candidate.local)?;
            }
            training_rows.descend(engine, setting, candidate.local, steps)
        });
        match learned.and_then(|settings| self.validate(&mut candidate, settings)) {
            // Rows that overflow under one scaling may do well under another.
            Err(Error::Numerical(_)) => candidate.cv_score = CvScore::FAILED,
            outcome => outcome?,
        }
        self.candidates.push(candidate);
        Ok(())
    }

    fn validate(&self, candidate: &mut Candidate, settings: Vec<Setting>) -> Result<()> {
        let Validation { labeled, splits, score, context, .. } = self.cv_scorer.validation;
        let held = (size::COPIES - 2) * size::prepared_bytes(&labeled.data.rows);
        let quiet = super::quiet(context);
        let predict = |(split, setting): (&Split, &Setting)| {
            let (train, queries) = labeled.split(split)?;
            let model = self.auto_fit.fit_for_validation(
                &candidate.scaling,
                setting,
                (&train, held),
                &quiet,
            )?;
            let mut training_error = 0.0;
            if self.auto_fit.repeated_share > 0.0 {
                let some = (0..train.len()).step_by(train.len().div_ceil(MAX_TRAINING_QUERIES));
                let some = train.select(&Vec::from_iter(some))?;
                training_error = squared_error(&some, &model.scores(&some.data.rows, &quiet)?);
            }
            Ok((model.scores(&queries, &quiet)?, training_error))
        };
        let parts = splits.iter().zip(&settings).map(predict).collect::<Result<Vec<_>>>()?;
        let (parts, training_errors): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        candidate.training_error = mean(training_errors.into_iter());
        (candidate.scores, candidate.settings) = (Array::stacked(&parts)?, settings);
        let mut outputs = candidate.scores.clone();
        if score == Score::LogLoss
            || (self.auto_fit.auto.scorer.is_some() && classes_of(labeled).is_some())
        {
            outputs = link(&labeled.select(&self.cv_scorer.rows)?, &outputs).logs(&outputs);
        }
        candidate.cv_score = self.cv_scorer.score(&outputs, None)?;
        Ok(())
    }

    fn training_rows(
        &self,
        labeled: &LabeledRows,
        scaling: &Scaling,
        forward: bool,
    ) -> Result<TrainingRows<'a>> {
        let Dataset { rows, weights, groups, times, .. } = &labeled.data;
        let scaling = self.auto_fit.scaling_for(scaling, labeled);
        let (n, mut targets) = (labeled.len(), labeled.ridge_targets());
        let shares = Weights { each: weights.as_deref(), rows: n };
        // Every target counts alike, whatever its units.
        for j in (0..targets.columns()).filter(|_| classes_of(labeled).is_none()) {
            let origin = targets[0][j];
            let extent =
                (0..n).fold(f64::MIN_POSITIVE, |top, i| top.max((targets[i][j] - origin).abs()));
            (0..n).for_each(|i| targets[i][j] = (targets[i][j] - origin) / extent);
            let mean = shares.mean(|i| targets[i][j]);
            let spread = shares.mean(|i| (targets[i][j] - mean).powi(2)).sqrt().max(1e-12);
            (0..n).for_each(|i| targets[i][j] = (targets[i][j] - mean) / spread);
        }
        let mean_weight = labeled.total_weight() / n as f64;
        Ok(TrainingRows {
            rows: scaling.apply(rows.clone(), rows.columns())?.into_owned(),
            targets,
            weights: (0..n).map(|row| shares.at(row) / mean_weight).collect(),
            groups: groups.clone(),
            time_order: times.as_deref().filter(|_| forward).map(TimeOrder::new),
            spans: &self.auto_fit.spans,
            batch: self.batch,
            least_alpha: self.auto_fit.least_alpha,
            seed: self.auto_fit.auto.seed,
        })
    }

    pub fn trials(&self) -> Vec<Trial> {
        let trial = |candidate: &Candidate| {
            let labeled = self.cv_scorer.validation.labeled;
            let (choices, parameters) =
                describe(&candidate.scaling, &candidate.settings[0], labeled);
            let CvScore { score, by_split, .. } = candidate.cv_score.clone();
            Trial { parameters, choices, rows: labeled.len(), score, by_split }
        };
        self.candidates.iter().map(trial).collect()
    }
}

/// The mean squared error of ridge's scores for these rows.
fn squared_error(labeled: &LabeledRows, scores: &Array) -> f64 {
    let weights = Weights { each: labeled.data.weights.as_deref(), rows: labeled.len() };
    let targets = labeled.ridge_targets();
    weights.mean(|row| targets[row].iter().zip(&scores[row]).map(|(y, f)| (y - f).powi(2)).sum())
}

/// Whether the number of features allows a length scale to be learned for each.
pub fn has_scales(data: &Dataset) -> bool {
    (2..=MAX_SCALED_FEATURES).contains(&data.rows.columns())
}

/// The link from scores to probabilities that best fits these rows' classes.
pub fn link(labeled: &LabeledRows, scores: &Array) -> Link {
    Link::fit(scores, classes_of(labeled).unwrap_or_default(), labeled.data.weights.as_deref())
}

pub fn name(scale: Scale) -> String {
    format!("{scale:?}").to_lowercase()
}

/// The named choices and the numeric parameters, as the tuning record holds them.
pub fn describe(
    scaling: &Scaling,
    setting: &Setting,
    labeled: &LabeledRows,
) -> (BTreeMap<String, String>, BTreeMap<String, f64>) {
    let metric = match setting.linear_map {
        None => "euclidean",
        Some(LinearMap::Diagonal(_)) => "length_scales",
        Some(LinearMap::Full(_)) => "full",
    };
    let choices = [
        ("scale", name(scaling.method)),
        ("kernel", setting.smoothness.map_or("rbf", |_| "matern").into()),
        ("metric", metric.into()),
    ];
    let alpha = setting.alpha * labeled.total_weight() / labeled.len() as f64;
    let numbers = [("gamma", setting.gamma), ("alpha", alpha)].into_iter();
    let numbers = numbers.chain(setting.smoothness.map(|smoothness| ("nu", smoothness.nu())));
    let choices = choices.map(|(name, choice)| (name.to_owned(), choice));
    (choices.into(), numbers.map(|(name, value)| (name.to_owned(), value)).collect())
}
