//! What to try next.
//!
//! A point fixes the parameters that change the problem, γ and ε. At each point a stretch of the
//! path (α, C or k) is tried at once, since its values share their work. The search moves to the
//! best point's neighbors, first by long strides and then by short ones, and goes beyond what it
//! has tried, along the path too, for as long as the best lies on the edge and clearly leads.

use std::ops::Range;

use super::axis::Axis;
use super::judge::{Judge, Verdict};
use crate::data::Array;
use crate::error::Result;
use crate::model::{Estimator, Parameter, Trial};

/// The parameters that are searched.
#[derive(Clone)]
pub(super) struct Space {
    pub estimator: Estimator,
    pub axes: Vec<Axis>,
    /// It has one value if its parameter is not searched.
    pub path: Axis,
}

/// A position on each axis, and on the path.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Place {
    pub point: Vec<usize>,
    pub step: usize,
}

impl Space {
    pub fn start(&self) -> Place {
        let point = self.axes.iter().map(|axis| axis.start.unwrap_or(0)).collect();
        Place { point, step: self.path.start.unwrap_or(0) }
    }

    pub fn values(&self, place: &Place) -> impl Iterator<Item = (Parameter, f64)> {
        let positions = place.point.clone().into_iter().chain([place.step]);
        let axes = self.axes.iter().chain([&self.path]);
        axes.zip(positions).map(|(axis, at)| (axis.parameter, axis.values[at]))
    }

    pub fn at(&self, place: &Place) -> Estimator {
        let set = |estimator: Estimator, (parameter, value)| estimator.with(parameter, value);
        self.values(place).fold(self.estimator.clone(), set)
    }
}

/// How boldly to search.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub strides: &'static [usize],
    /// The steps of the path that are tried on each side of the best.
    pub steps: usize,
    /// Whether each target gets its own step.
    pub per_target: bool,
}

pub(super) struct Tried {
    pub place: Place,
    pub verdict: Verdict,
    by_target: Vec<Verdict>,
}

pub(super) struct Search<'a> {
    space: &'a Space,
    judge: &'a Judge<'a>,
    reach: Reach,
    tried: Vec<Tried>,
    best: usize,
    /// The best place's held-out outputs.
    pub outputs: Option<Array>,
}

impl<'a> Search<'a> {
    pub fn run(
        space: &'a Space,
        judge: &'a Judge<'a>,
        start: &Place,
        reach: Reach,
    ) -> Result<Self> {
        let mut search = Self { space, judge, reach, tried: Vec::new(), best: 0, outputs: None };
        let mut points = vec![start.point.clone()];
        for (index, axis) in space.axes.iter().enumerate() {
            let positions: Vec<usize> = match axis.start {
                None => (0..axis.values.len()).collect(),
                Some(_) if index > 0 => continue,
                Some(_) => {
                    let from = start.point[index];
                    [from].into_iter().chain(around(from, reach.strides[0], axis)).collect()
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

    pub fn best(&self) -> &Tried {
        &self.tried[self.best]
    }

    pub fn trials(&self) -> impl Iterator<Item = Trial> {
        self.tried.iter().map(|Tried { place, verdict, .. }| Trial {
            parameters: self.space.values(place).map(|(of, at)| (of.to_string(), at)).collect(),
            choices: Default::default(),
            rows: self.judge.validation.cases.len(),
            score: verdict.score,
            by_split: verdict.by_split.clone(),
        })
    }

    /// The point whose targets do best when each takes its own step, and those steps.
    pub fn best_per_target(&self) -> (Vec<usize>, Vec<usize>) {
        let mut best = ((f64::NEG_INFINITY, f64::NEG_INFINITY), Default::default());
        for (index, Tried { place, by_target, .. }) in self.tried.iter().enumerate() {
            let (mut rank, mut steps) = ((0.0, 0.0), Vec::new());
            for target in 0..by_target.len() {
                let own = (self.tried.iter().filter(|other| other.place.point == place.point))
                    .map(|other| (other.by_target[target].rank, other.place.step))
                    .reduce(|best, next| if next.0 > best.0 { next } else { best });
                let ((score, loss), step) = own.unwrap_or_default();
                // A target that has no score must not hide those of the others.
                rank = (rank.0 + if score.is_finite() { score } else { -1e12 }, rank.1 + loss);
                steps.push(step);
            }
            if index == 0 || rank > best.0 {
                best = (rank, (place.point.clone(), steps));
            }
        }
        best.1
    }

    fn window(&self, step: usize) -> Range<usize> {
        let (path, reach) = (&self.space.path, self.reach.steps);
        match path.start {
            Some(_) => step.saturating_sub(reach)..path.values.len().min(step + reach + 1),
            None => 0..path.values.len(),
        }
    }

    fn attempt(&mut self, points: Vec<Vec<usize>>, steps: Range<usize>) -> Result<()> {
        let (space, judge) = (self.space, self.judge);
        let at = |point: &Vec<usize>, step| Place { point: point.clone(), step };
        let candidates =
            Vec::from_iter(points.iter().map(|point| space.at(&at(point, steps.start))));
        let targets = if self.reach.per_target { judge.validation.cases.outputs() } else { 0 };
        judge.validation.predict(&candidates, &space.path.values[steps.clone()], |index, path| {
            let mut path = path.into_iter().flatten();
            for step in steps.clone() {
                let outputs = path.next();
                let verdict = |target| match &outputs {
                    Some(outputs) => judge.verdict(outputs, target),
                    None => Ok(Verdict::FAILED),
                };
                let by_target = (0..targets).map(Some).map(verdict).collect::<Result<_>>()?;
                let (place, verdict) = (at(&points[index], step), verdict(None)?);
                if self.tried.is_empty() || verdict.rank > self.best().verdict.rank {
                    (self.best, self.outputs) = (self.tried.len(), outputs);
                }
                self.tried.push(Tried { place, verdict, by_target });
            }
            Ok(())
        })
    }

    fn leads(&self, rivals: impl Fn(&Place) -> bool) -> bool {
        let mut rivals = self.tried.iter().filter(|other| rivals(&other.place));
        rivals.all(|other| self.judge.clearly_prefers(&self.best().verdict, &other.verdict))
    }

    /// More of the path at the best point, if its best step is at an end of those tried.
    fn along_path(&self) -> Option<(Vec<Vec<usize>>, Range<usize>)> {
        let Place { point, step } = &self.best().place;
        let places = || self.tried.iter().map(|tried| &tried.place);
        let is_new = |step: &usize| !places().any(|at| at.point == *point && at.step == *step);
        let beyond = around(*step, 1, &self.space.path).find(is_new)?;
        let window = self.window(*step);
        let steps = if beyond < *step { window.start..*step } else { beyond..window.end };
        let leads = self.leads(|other| other.point == *point && other.step != *step);
        leads.then(|| (vec![point.clone()], steps))
    }

    /// The best point's neighbors on one axis, at the longest stride that has any left.
    fn across(&self) -> Option<(Vec<Vec<usize>>, Range<usize>)> {
        let Place { point, step } = &self.best().place;
        let neighbors = |stride: usize, index: usize, axis: &Axis| {
            let (from, tried) = (point[index], || self.tried.iter().map(|at| &at.place.point));
            let is_within = |to: usize| {
                tried().any(|other| if to > from { other[index] > to } else { other[index] < to })
            };
            let leads = self.leads(|other| other.point[index] != from);
            let open = around(from, stride, axis).filter(|&to| leads || is_within(to));
            let points = open.map(|to| moved(point, index, to));
            Vec::from_iter(points.filter(|point| !tried().any(|other| other == point)))
        };
        let axes = || self.space.axes.iter().enumerate().filter(|(_, axis)| axis.start.is_some());
        let mut moves = (self.reach.strides.iter())
            .flat_map(|&stride| axes().map(move |(index, axis)| (stride, index, axis)))
            .map(|(stride, index, axis)| neighbors(stride, index, axis));
        Some((moves.find(|points| !points.is_empty())?, self.window(*step)))
    }

    /// A narrower kernel than any tried, while the two ends do nearly as well as the best. Every
    /// kernel that is too wide to see a fine pattern scores alike, so there is no slope to follow.
    fn narrower(&self) -> Option<(Vec<Vec<usize>>, Range<usize>)> {
        let is_open = |axis: &&Axis| axis.parameter == Parameter::Gamma && axis.start.is_some();
        let (axis, stride) = (self.space.axes.first().filter(is_open)?, self.reach.strides[0]);
        let gammas = || self.tried.iter().map(|tried| tried.place.point[0]);
        let (bottom, top) = (gammas().min()?, gammas().max()?);
        let is_near = |gamma: usize, slack: f64| {
            let mut there = self.tried.iter().filter(|tried| tried.place.point[0] == gamma);
            there.any(|tried| tried.verdict.rank.1 > slack * self.best().verdict.rank.1)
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
