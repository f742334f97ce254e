//! Candidate kernels, each learned on the training rows of every split and scored on the rest.
//!
//! Each candidate starts from the best so far and frees one thing more: a length scale for each
//! column, the density of the whole sample, a full metric, and then a smoother kernel.

use std::collections::BTreeMap;

use super::{Job, size};
use crate::data::{Array, Dataset, LinearMap, Scale, Scaling};
use crate::engine::{Backend, Budget, Engine};
use crate::error::{Error, Result};
use crate::kernel::Smoothness;
use crate::model::Trial;
use crate::select::Score;
use crate::select::cases::Cases;
use crate::select::folds::{Folds, Split, classes_of};
use crate::select::judge::{Judge, Verdict};
use crate::select::paths::Validation;
use crate::select::score::Weights;
use crate::solver::learning::{Setting, TrainingRows};
use crate::solver::link::Link;

/// The most features that get a length scale each, and the most that get a full metric.
const MOST_SCALES: usize = 4096;
const MOST_METRIC: usize = 128;
/// The fewest rows that length scales are learned from, and that each feature of a metric needs.
const FEWEST: usize = 12;
/// The least and the most rows in a batch. A step costs about their cube.
const BATCH: (usize, usize) = (192, 384);

/// One way to fit, and how it did.
#[derive(Clone)]
pub struct Candidate {
    pub scaling: Scaling,
    /// What each split's training rows taught.
    settings: Vec<Setting>,
    /// Whether that was from neighborhoods.
    local: bool,
    pub verdict: Verdict,
    /// Its scores for the held-out rows of each split in turn.
    pub scores: Array,
}

pub struct CandidateSearch<'a> {
    job: &'a Job<'a>,
    engine: Backend,
    pub judge: Judge<'a>,
    batch: usize,
    /// The splits that may learn at once.
    lanes: usize,
    pub candidates: Vec<Candidate>,
}

impl<'a> CandidateSearch<'a> {
    pub fn new(job: &'a Job, cases: &'a Cases, splits: &'a [Split]) -> Result<Self> {
        let (context, rows) = (job.context, &cases.data.rows);
        let budget = Budget::new(context).hold((size::COPIES * rows.bytes()) as f64);
        let features = if rows.is_sparse() && job.spans.is_empty() { 0 } else { rows.columns() };
        let bytes = |batch| TrainingRows::bytes((cases.len(), batch), features, cases.outputs());
        let mut batch = (cases.len() / 4).clamp(BATCH.0, BATCH.1).min(cases.len());
        while batch > 32 && bytes(batch) > budget.left() {
            batch = batch * 3 / 4;
        }
        budget.spend(bytes(batch), "learning a kernel")?;
        let validation = Validation { cases, splits, score: job.score, context, budget };
        let own = job.auto.scorer.as_ref().map(|scorer| (scorer, &cases.numbers[..]));
        Ok(Self {
            job,
            engine: Backend::new(context),
            judge: Judge::new(validation, matches!(job.auto.folds, Folds::Given(_)), own),
            batch,
            lanes: ((budget.left() / bytes(batch)) as usize).max(1),
            candidates: Vec::new(),
        })
    }

    pub fn run(&mut self, scalings: Vec<Scaling>) -> Result<()> {
        let Validation { cases, splits, .. } = self.judge.validation;
        let (rows, features) = (splits[0].train(cases.len()).len(), cases.data.rows.columns());
        for scaling in scalings {
            let blank = Candidate {
                scaling,
                settings: vec![Setting::default(); splits.len()],
                local: false,
                verdict: Verdict::FAILED,
                scores: Array::zeros(0, 0),
            };
            self.enter(blank, true, 15, |_| {})?;
        }
        if !self.job.spans.is_empty() && rows >= FEWEST {
            // Ranks help a plain kernel most, so standard scaling gets its chance as well.
            let best = self.leader().scaling.method;
            let mut plain = self.candidates.clone();
            plain.retain(|plain| [best, Scale::Standard].contains(&plain.scaling.method));
            let ones = LinearMap::Diagonal(vec![1.0; features]);
            for plain in plain {
                self.enter(plain, false, 50, |setting| setting.stretch = Some(ones.clone()))?;
            }
        }
        if rows >= 2 * self.batch {
            self.enter(Candidate { local: true, ..self.leader().clone() }, false, 30, |_| {})?;
        }
        if !cases.data.rows.is_sparse() && (2..=MOST_METRIC.min(rows / FEWEST)).contains(&features)
        {
            let ones = LinearMap::Diagonal(vec![1.0; features]);
            self.enter(self.leader().clone(), false, 50, |setting| {
                setting.stretch = Some(setting.stretch.as_ref().unwrap_or(&ones).filled())
            })?;
        }
        for smoothness in [Some(Smoothness::ThreeHalves), None] {
            self.enter(self.leader().clone(), true, 30, |setting| setting.smoothness = smoothness)?;
            if self.leader().settings[0].smoothness != smoothness {
                break;
            }
        }
        Ok(())
    }

    /// The position of the candidate with the best score, which is the first among equals.
    pub fn winner(&self) -> usize {
        self.first_best(|verdict| verdict.rank)
    }

    /// The candidate to build on. A count of right labels is too coarse to follow.
    fn leader(&self) -> &Candidate {
        let is_coarse = classes_of(self.judge.validation.cases).is_some();
        let rank =
            |verdict: &Verdict| (if is_coarse { 0.0 } else { verdict.rank.0 }, verdict.rank.1);
        &self.candidates[self.first_best(rank)]
    }

    fn first_best(&self, rank: impl Fn(&Verdict) -> (f64, f64)) -> usize {
        let rank = |at: usize| rank(&self.candidates[at].verdict);
        (0..self.candidates.len()).fold(0, |best, at| if rank(at) > rank(best) { at } else { best })
    }

    /// A candidate's setting for all the cases. It learns a little more, where one split's training
    /// rows were few.
    pub fn settle(&self, candidate: &Candidate) -> Result<Setting> {
        let (Validation { cases, splits, .. }, first) =
            (self.judge.validation, &candidate.settings[0]);
        if splits.len() == 1 {
            return Ok(first.clone());
        }
        let lesson = self.lesson(cases, &candidate.scaling)?;
        lesson.descend(&self.engine, first.clone(), candidate.local, 20)
    }

    /// The setting for cases that are too few to split.
    pub fn unjudged(&self, scaling: &Scaling) -> Result<Setting> {
        let lesson = self.lesson(self.judge.validation.cases, scaling)?;
        lesson.scan(&self.engine, Setting::default(), false)
    }

    /// Adds the candidate that `change` makes of one, once it has learned for so many steps.
    fn enter(
        &mut self,
        mut candidate: Candidate,
        is_new_shape: bool,
        steps: usize,
        change: impl Fn(&mut Setting) + Sync,
    ) -> Result<()> {
        const USUAL_CANDIDATES: f64 = 9.0;
        let (Validation { cases, splits, .. }, engine) = (self.judge.validation, &self.engine);
        engine.report("learning the kernel", self.candidates.len() as f64 / USUAL_CANDIDATES)?;
        let cost = (splits.len() * steps) as f64 * (self.batch as f64).powi(3);
        let learned = engine.side_by_side(splits.len(), self.lanes, cost, |at| {
            let train = cases.select(&splits[at].train(cases.len()))?;
            let (lesson, mut setting) =
                (self.lesson(&train, &candidate.scaling)?, candidate.settings[at].clone());
            change(&mut setting);
            if is_new_shape {
                setting = lesson.scan(engine, setting, candidate.local)?;
            }
            lesson.descend(engine, setting, candidate.local, steps)
        });
        match learned.and_then(|settings| self.judged(&mut candidate, settings)) {
            // Rows that overflow under one scaling may do well under another.
            Err(Error::Numerical(_)) => candidate.verdict = Verdict::FAILED,
            outcome => outcome?,
        }
        self.candidates.push(candidate);
        Ok(())
    }

    fn judged(&self, candidate: &mut Candidate, settings: Vec<Setting>) -> Result<()> {
        let Validation { cases, splits, score, context, .. } = self.judge.validation;
        let held = (size::COPIES - 2) * cases.data.rows.bytes();
        let quiet = super::quiet(context);
        let predict = |(split, setting): (&Split, &Setting)| {
            let (train, queries) = cases.split(split)?;
            let model = self.job.rehearse(&candidate.scaling, setting, (&train, held), &quiet)?;
            model.scores(&queries, &quiet)
        };
        let parts = splits.iter().zip(&settings).map(predict).collect::<Result<Vec<_>>>()?;
        (candidate.scores, candidate.settings) = (Array::stacked(&parts)?, settings);
        let mut outputs = candidate.scores.clone();
        if score == Score::LogLoss
            || (self.job.auto.scorer.is_some() && classes_of(cases).is_some())
        {
            outputs = link(&cases.select(&self.judge.rows)?, &outputs).logs(&outputs);
        }
        candidate.verdict = self.judge.verdict(&outputs, None)?;
        Ok(())
    }

    fn lesson(&self, cases: &Cases, scaling: &Scaling) -> Result<TrainingRows<'a>> {
        let Dataset { rows, weights, groups, .. } = &cases.data;
        let (n, mut targets) = (cases.len(), cases.ridge_targets());
        let shares = Weights { each: weights.as_deref(), rows: n };
        // Every target counts alike, whatever its units.
        for j in (0..targets.columns()).filter(|_| classes_of(cases).is_none()) {
            let origin = targets[0][j];
            let reach =
                (0..n).fold(f64::MIN_POSITIVE, |top, i| top.max((targets[i][j] - origin).abs()));
            (0..n).for_each(|i| targets[i][j] = (targets[i][j] - origin) / reach);
            let mean = shares.mean(|i| targets[i][j]);
            let spread = shares.mean(|i| (targets[i][j] - mean).powi(2)).sqrt().max(1e-12);
            (0..n).for_each(|i| targets[i][j] = (targets[i][j] - mean) / spread);
        }
        let mean_weight = cases.total_weight() / n as f64;
        Ok(TrainingRows {
            rows: scaling.apply(rows.clone(), rows.columns())?.into_owned(),
            targets,
            weights: (0..n).map(|row| shares.at(row) / mean_weight).collect(),
            groups: groups.clone(),
            spans: &self.job.spans,
            batch: self.batch,
            least_alpha: self.job.least_alpha,
            seed: self.job.auto.seed,
        })
    }

    pub fn trials(&self) -> Vec<Trial> {
        let trial = |candidate: &Candidate| {
            let cases = self.judge.validation.cases;
            let (choices, parameters) = describe(&candidate.scaling, &candidate.settings[0], cases);
            let Verdict { score, by_split, .. } = candidate.verdict.clone();
            Trial { parameters, choices, rows: cases.len(), score, by_split }
        };
        self.candidates.iter().map(trial).collect()
    }
}

/// The features that length scales may be learned for.
pub fn has_scales(data: &Dataset) -> bool {
    (2..=MOST_SCALES).contains(&data.rows.columns())
}

/// The probabilities that best fit these scores of a classifier's cases.
pub fn link(cases: &Cases, scores: &Array) -> Link {
    Link::fit(scores, classes_of(cases).unwrap_or_default(), cases.data.weights.as_deref())
}

pub fn name(scale: Scale) -> String {
    format!("{scale:?}").to_lowercase()
}

/// A setting's choices by name, and its numbers.
pub fn describe(
    scaling: &Scaling,
    setting: &Setting,
    cases: &Cases,
) -> (BTreeMap<String, String>, BTreeMap<String, f64>) {
    let metric = match setting.stretch {
        None => "euclidean",
        Some(LinearMap::Diagonal(_)) => "length_scales",
        Some(LinearMap::Full(_)) => "full",
    };
    let choices = [
        ("scale", name(scaling.method)),
        ("kernel", setting.smoothness.map_or("rbf", |_| "matern").into()),
        ("metric", metric.into()),
    ];
    let alpha = setting.alpha * cases.total_weight() / cases.len() as f64;
    let numbers = [("gamma", setting.gamma), ("alpha", alpha)].into_iter();
    let numbers = numbers.chain(setting.smoothness.map(|smoothness| ("nu", smoothness.nu())));
    let choices = choices.map(|(name, choice)| (name.to_owned(), choice));
    (choices.into(), numbers.map(|(name, value)| (name.to_owned(), value)).collect())
}
