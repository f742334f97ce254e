//! A local search over a grid of parameters.
//!
//! A point fixes the parameters that change the problem, γ and ε. At each point, a range of the
//! path (α, C or k) is tried at once, since those values share their work. The search moves to the
//! best point's neighbors, first by long strides and then by short ones. It extends the grid, and
//! the range of the path, as long as the best result lies on the edge and is clearly ahead.

use std::ops::Range;

use super::axis::Axis;
use super::scorer::{CvScore, CvScorer};
use crate::data::Array;
use crate::error::Result;
use crate::model::{Estimator, Parameter, Trial};

/// The parameters that are searched.
#[derive(Clone)]
pub(super) struct SearchSpace {
    pub estimator: Estimator,
    pub axes: Vec<Axis>,
    /// It has one value if its parameter is not searched.
    pub path: Axis,
}

/// A position on each axis, and on the path.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Position {
    pub point: Vec<usize>,
    pub step: usize,
}

impl SearchSpace {
    pub fn start(&self) -> Position {
        let point = self.axes.iter().map(|axis| axis.start.unwrap_or(0)).collect();
        Position { point, step: self.path.start.unwrap_or(0) }
    }

    pub fn values(&self, position: &Position) -> impl Iterator<Item = (Parameter, f64)> {
        let positions = position.point.clone().into_iter().chain([position.step]);
        let axes = self.axes.iter().chain([&self.path]);
        axes.zip(positions).map(|(axis, at)| (axis.parameter, axis.values[at]))
    }

    pub fn at(&self, position: &Position) -> Estimator {
        let set = |estimator: Estimator, (parameter, value)| estimator.with(parameter, value);
        self.values(position).fold(self.estimator.clone(), set)
    }
}

/// How far each move of the search goes.
#[derive(Clone, Copy)]
pub(super) struct StepSizes {
    pub strides: &'static [usize],
    /// The steps of the path that are tried on each side of the best.
    pub steps: usize,
    /// Whether each target gets its own step.
    pub per_target: bool,
}

pub(super) struct ScoredPosition {
    pub position: Position,
    pub cv_score: CvScore,
    by_target: Vec<CvScore>,
}

pub(super) struct Search<'a> {
    space: &'a SearchSpace,
    cv_scorer: &'a CvScorer<'a>,
    step_sizes: StepSizes,
    tried: Vec<ScoredPosition>,
    best: usize,
    /// The held-out outputs at the best position.
    pub outputs: Option<Array>,
}

impl<'a> Search<'a> {
    pub fn run(
        space: &'a SearchSpace,
        cv_scorer: &'a CvScorer<'a>,
        start: &Position,
        step_sizes: StepSizes,
    ) -> Result<Self> {
        let mut search =
            Self { space, cv_scorer, step_sizes, tried: Vec::new(), best: 0, outputs: None };
        let mut points = vec![start.point.clone()];
        for (index, axis) in space.axes.iter().enumerate() {
            let positions: Vec<usize> = match axis.start {
                None => (0..axis.values.len()).collect(),
                Some(_) if index > 0 => continue,
                Some(_) => {
                    let from = start.point[index];
                    [from].into_iter().chain(around(from, step_sizes.strides[0], axis)).collect()
                }
            };
            let spread = |point: &Vec<usize>| {
                Vec::from_iter(positions.iter().map(|&at| moved(point, index, at)))
            };
            points = points.iter().flat_map(spread).collect();
        }
        let mut next = Some((points, search.window(start.step)));
        while let Some((points, steps)) = next {
            search.attempt(points, steps)?;
            next = search.along_path().or_else(|| search.across()).or_else(|| search.narrower());
        }
        Ok(search)
    }

    pub fn best(&self) -> &ScoredPosition {
        &self.tried[self.best]
    }

    pub fn trials(&self) -> impl Iterator<Item = Trial> {
        self.tried.iter().map(|ScoredPosition { position, cv_score, .. }| Trial {
            parameters: self.space.values(position).map(|(of, at)| (of.to_string(), at)).collect(),
            choices: Default::default(),
            rows: self.cv_scorer.validation.labeled.len(),
            score: cv_score.score,
            by_split: cv_score.by_split.clone(),
        })
    }

    /// The point whose targets do best when each takes its own step, and those steps.
    pub fn best_per_target(&self) -> (Vec<usize>, Vec<usize>) {
        let mut best = ((f64::NEG_INFINITY, f64::NEG_INFINITY), Default::default());
        for (index, ScoredPosition { position, by_target, .. }) in self.tried.iter().enumerate() {
            let (mut rank, mut steps) = ((0.0, 0.0), Vec::new());
            for target in 0..by_target.len() {
                let own =
                    (self.tried.iter().filter(|other| other.position.point == position.point))
                        .map(|other| (other.by_target[target].rank, other.position.step))
                        .reduce(|best, next| if next.0 > best.0 { next } else { best });
                let ((score, loss), step) = own.unwrap_or_default();
                // A target that has no score must not hide those of the others.
                rank = (rank.0 + if score.is_finite() { score } else { -1e12 }, rank.1 + loss);
                steps.push(step);
            }
            if index == 0 || rank > best.0 {
                best = (rank, (position.point.clone(), steps));
            }
        }
        best.1
    }

    fn window(&self, step: usize) -> Range<usize> {
        let (path, radius) = (&self.space.path, self.step_sizes.steps);
        match path.start {
            Some(_) => step.saturating_sub(radius)..path.values.len().min(step + radius + 1),
            None => 0..path.values.len(),
        }
    }

    fn attempt(&mut self, points: Vec<Vec<usize>>, steps: Range<usize>) -> Result<()> {
        let (space, cv_scorer) = (self.space, self.cv_scorer);
        let at = |point: &Vec<usize>, step| Position { point: point.clone(), step };
        let candidates =
            Vec::from_iter(points.iter().map(|point| space.at(&at(point, steps.start))));
        let targets =
            if self.step_sizes.per_target { cv_scorer.validation.labeled.outputs() } else { 0 };
        cv_scorer.validation.predict(
            &candidates,
            &space.path.values[steps.clone()],
            |index, path| {
                let mut path = path.into_iter().flatten();
                for step in steps.clone() {
                    let outputs = path.next();
                    let cv_score = |target| match &outputs {
                        Some(outputs) => cv_scorer.score(outputs, target),
                        None => Ok(CvScore::FAILED),
                    };
                    let by_target = (0..targets).map(Some).map(cv_score).collect::<Result<_>>()?;
                    let (position, cv_score) = (at(&points[index], step), cv_score(None)?);
                    if self.tried.is_empty() || cv_score.rank > self.best().cv_score.rank {
                        (self.best, self.outputs) = (self.tried.len(), outputs);
                    }
                    self.tried.push(ScoredPosition { position, cv_score, by_target });
                }
                Ok(())
            },
        )
    }

    fn leads(&self, rivals: impl Fn(&Position) -> bool) -> bool {
        let mut rivals = self.tried.iter().filter(|other| rivals(&other.position));
        rivals.all(|other| self.cv_scorer.clearly_prefers(&self.best().cv_score, &other.cv_score))
    }

    /// More of the path at the best point, if its best step is at an end of those tried.
    fn along_path(&self) -> Option<(Vec<Vec<usize>>, Range<usize>)> {
        let Position { point, step } = &self.best().position;
        let positions = || self.tried.iter().map(|tried| &tried.position);
        let is_new = |step: &usize| !positions().any(|at| at.point == *point && at.step == *step);
        let beyond = around(*step, 1, &self.space.path).find(is_new)?;
        let window = self.window(*step);
        let steps = if beyond < *step { window.start..*step } else { beyond..window.end };
        let leads = self.leads(|other| other.point == *point && other.step != *step);
        leads.then(|| (vec![point.clone()], steps))
    }

    /// The best point's neighbors on one axis, at the longest stride that has any left.
    fn across(&self) -> Option<(Vec<Vec<usize>>, Range<usize>)> {
        let Position { point, step } = &self.best().position;
        let neighbors = |stride: usize, index: usize, axis: &Axis| {
            let (from, tried) = (point[index], || self.tried.iter().map(|at| &at.position.point));
            let is_within = |to: usize| {
                tried().any(|other| if to > from { other[index] > to } else { other[index] < to })
            };
            let leads = self.leads(|other| other.point[index] != from);
            let open = around(from, stride, axis).filter(|&to| leads || is_within(to));
            let points = open.map(|to| moved(point, index, to));
            Vec::from_iter(points.filter(|point| !tried().any(|other| other == point)))
        };
        let axes = || self.space.axes.iter().enumerate().filter(|(_, axis)| axis.start.is_some());
        let mut moves = (self.step_sizes.strides.iter())
            .flat_map(|&stride| axes().map(move |(index, axis)| (stride, index, axis)))
            .map(|(stride, index, axis)| neighbors(stride, index, axis));
        Some((moves.find(|points| !points.is_empty())?, self.window(*step)))
    }

    /// A narrower kernel than any tried, while the two ends do nearly as well as the best. Every
    /// kernel that is too wide to see a fine pattern scores alike, so there is no slope to follow.
    fn narrower(&self) -> Option<(Vec<Vec<usize>>, Range<usize>)> {
        let is_open = |axis: &&Axis| axis.parameter == Parameter::Gamma && axis.start.is_some();
        let (axis, stride) = (self.space.axes.first().filter(is_open)?, self.step_sizes.strides[0]);
        let gammas = || self.tried.iter().map(|tried| tried.position.point[0]);
        let (bottom, top) = (gammas().min()?, gammas().max()?);
        let is_near = |gamma: usize, slack: f64| {
            let mut there = self.tried.iter().filter(|tried| tried.position.point[0] == gamma);
            there.any(|tried| tried.cv_score.rank.1 > slack * self.best().cv_score.rank.1)
        };
        let start = self.space.start();
        (stride > 1
            && top + stride < axis.values.len()
            && is_near(bottom, 1.05)
            && is_near(top, 1.3))
        .then(|| (vec![moved(&start.point, 0, top + stride)], self.window(start.step)))
    }
}

/// The positions on an axis that lie one stride from this one.
fn around(from: usize, stride: usize, axis: &Axis) -> impl Iterator<Item = usize> + use<> {
    let allowed = axis.allowed.clone();
    from.checked_sub(stride)
        .into_iter()
        .chain([from + stride])
        .filter(move |to| allowed.contains(to))
}

fn moved(point: &[usize], axis: usize, to: usize) -> Vec<usize> {
    let mut point = point.to_vec();
    point[axis] = to;
    point
}
