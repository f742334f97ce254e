//! Support vector machines on Nyström's features: minimize C·Σ sᵢ·hinges(Ψw + b) + ½‖w‖².
//!
//! Newton's method solves the problem with [smoothed hinges](super::hinge). Their width then narrows,
//! with a step along the tangent of the solutions' path, until the duality gap of the true objective
//! meets the tolerance. That gap is ½‖∇‖² plus the hinges' part. The one-class objective also has the
//! term b.
//!
//! Machines are independent, but a group of them shares each pass over the rows. The unknowns have a
//! column for each: its w, and then its b.

use std::cell::{Cell, RefCell};

use super::blocks::{self, Blocks};
use super::features::{Features, buckets};
use super::hinge::{BINS, HingeLoss, HingeSum, LENGTHS, Machine, Smoothed, Totals};
use super::shards::{Curvature, Reply};
use super::{LossSettings, Problem, Shards, Solution, Sum};
use crate::data::{Array, Precision};
use crate::engine::{Budget, Normal};
use crate::error::Result;
use crate::solver::FitReport;
use crate::solver::calibration::HeldOut;
use crate::solver::cg::{Stop, conjugate_gradients};

/// The most machines that are solved together.
pub const GROUP: usize = 48;
/// Up to this many rows, steps go on to this duality gap while they gain.
const POLISHED: (usize, f64) = (1024, 1e-9);
const MAX_STEPS: usize = 500;
/// The steps in a row that may fail to lower the gap by a tenth, at one width.
const MAX_STALLS: usize = 25;
/// The most products with the Hessian in one step, and the number that calls for new blocks.
const PRODUCTS: (usize, usize) = (150, 6);
/// The rows that the intercept's curvature counts when the band has none.
const DAMPING: f64 = 0.01;

/// The most requests in one line search.
const LINE_ROUNDS: usize = 5;

/// What a machine gives beside its function.
#[derive(Clone, Default)]
pub struct MachineReport {
    pub steps: usize,
    /// The scores of any rows that it left out, in bins.
    pub held_out: Vec<HeldOut>,
}

/// Fits a function for each machine. A regression's targets are of about size 1.
pub fn svm<E: Normal>(
    engine: &E,
    problem: &Problem,
    shards: &mut dyn Shards<E>,
    (c, machines): (f64, &[Machine]),
    budget: Budget,
) -> Result<(Solution, Vec<MachineReport>)> {
    let (m, q, settings) = (problem.count(), machines.len().min(GROUP), problem.settings);
    let tolerance = settings.tolerance.unwrap_or(1e-3);
    let unit = match machines[0].loss {
        HingeLoss::OneClass => problem.mean_diagonal(engine).max(1e-100),
        HingeLoss::Pair(..) | HingeLoss::Tube(_) => 1.0,
    };
    let held = q * (blocks::max_leading(m, q).pow(2) + 32 * m) + 2 * m * machines.len();
    let bytes = 8.0 * held.saturating_sub(m * m / 2) as f64;
    let loss =
        LossSettings { name: "a support vector machine", alpha: unit / c, functions: q, bytes };
    let cost = engine.cost::<f32>(problem.formula, &problem.candidates);
    let reports = RefCell::new(Vec::new());
    let solution = problem.solve(engine, shards, loss, budget, &|features| {
        let (mut all, mut gap) = (Array::zeros(features.count() + 1, machines.len()), 0.0_f64);
        let (mut found, limit) = (Vec::new(), settings.max_iterations.unwrap_or(MAX_STEPS));
        for (group, first) in machines.chunks(GROUP).zip((0..).step_by(GROUP)) {
            let zeros = Array::zeros(features.count() + 1, group.len());
            let mut newton = Newton {
                features,
                problem,
                c,
                tolerance,
                target: if problem.rows <= POLISHED.0 {
                    tolerance.min(POLISHED.1)
                } else {
                    tolerance
                },
                limit,
                floor: 1e-8
                    * unit
                    * if machines[0].loss == HingeLoss::OneClass { 1.0 } else { c.min(1.0) },
                precision: features.precision,
                states: group
                    .iter()
                    .zip(0..)
                    .map(|(&own, j)| State::new(own, j, 3.0 * unit))
                    .collect(),
                unknowns: zeros.clone(),
                functions: zeros.clone(),
                best: zeros,
                entry: if cost.cacheable_bytes > 0 { cost.cached_entry } else { cost.entry },
                spent: Cell::new(0.0),
            };
            let share = group.len() as f64 / machines.len() as f64;
            if !newton.run((first as f64 / machines.len() as f64, share))? {
                return Ok(None);
            }
            (0..all.rows())
                .for_each(|i| all[i][first..][..group.len()].copy_from_slice(&newton.best[i]));
            gap = newton.states.iter().map(|state| state.best).fold(gap, f64::max);
            found.extend(newton.reports()?);
        }
        let steps = found.iter().map(|own| own.steps).max().unwrap_or(0);
        let advice = match steps >= limit {
            true => "allow more iterations, or try a smaller C",
            false => "it stalled; try scaling the features, or a smaller C",
        };
        reports.replace(found);
        let report = FitReport::exact("nystroem", String::new());
        Ok(Some((all, report.with_residual(steps, gap, tolerance, advice))))
    })?;
    Ok((solution, reports.take()))
}

/// How far one machine has come.
struct State {
    own: Smoothed,
    is_active: bool,
    steps: usize,
    stalls: usize,
    /// The least relative duality gap so far, and that at the present width.
    best: f64,
    recent: f64,
    /// What the last Newton step at this width expected to gain.
    gain: f64,
    band: usize,
}

impl State {
    fn new(machine: Machine, column: usize, width: f64) -> Self {
        let own = Smoothed { machine, column, width, narrowing: 0.0, moved: 0.0, bracket: None };
        let far = f64::INFINITY;
        Self {
            own,
            is_active: true,
            steps: 0,
            stalls: 0,
            best: far,
            recent: far,
            gain: far,
            band: 0,
        }
    }

    /// The coefficient of the objective's term in b.
    fn linear(&self) -> f64 {
        f64::from(self.own.machine.loss == HingeLoss::OneClass)
    }
}

struct Newton<'a, E: Normal> {
    features: &'a Features<'a, E>,
    problem: &'a Problem<'a>,
    c: f64,
    /// The gap that counts as converged, and the one at which steps stop.
    tolerance: f64,
    target: f64,
    limit: usize,
    /// The least objective that a gap is taken relative to.
    floor: f64,
    /// The precision of the scores and the gradients.
    precision: Precision,
    states: Vec<State>,
    unknowns: Array,
    /// The a and b that the unknowns stand for, and those with the least gap.
    functions: Array,
    best: Array,
    /// The multiply-adds of a kernel value, and what passes have cost since the blocks were built.
    entry: f64,
    spent: Cell<f64>,
}

/// The inner product of one column of each, without the intercepts.
fn dot(a: &Array, b: &Array, j: usize) -> f64 {
    (0..a.rows() - 1).map(|i| a[i][j] * b[i][j]).sum()
}

impl<'a, E: Normal> Newton<'a, E> {
    /// Solves the group, which is this part of the work. It returns false if the features' precision
    /// is too low.
    fn run(&mut self, (start, share): (f64, f64)) -> Result<bool> {
        let (mut blocks, mut products) = (None, usize::MAX);
        loop {
            let (mut gradient, totals) = self.gradient()?;
            self.review(&gradient, &totals);
            if self.active().next().is_none() {
                if self.precision == Precision::Double {
                    let is_short =
                        |own: &State| own.best > self.tolerance && own.steps < self.limit;
                    return Ok(self.features.precision == Precision::Double
                        || !self.states.iter().any(is_short));
                }
                // The gap must hold for the float64 kernel.
                self.precision = Precision::Double;
                for state in &mut self.states {
                    *state = State {
                        steps: state.steps,
                        ..State::new(state.own.machine, state.own.column, state.own.width)
                    };
                }
                continue;
            }
            let worst = self.active().map(|state| state.best).fold(0.0, f64::max);
            let done = (worst.ln() / self.target.ln()).clamp(0.0, 1.0);
            self.features.engine.report("solving", start + share * done)?;
            if self.active().any(|state| state.own.narrowing > 0.0) {
                gradient = self.gradient()?.0;
            }
            if products > PRODUCTS.1 && !self.update(&mut blocks)? {
                return Ok(false);
            }
            let Some(blocks) = &blocks else { return Ok(false) };
            let step;
            (step, products) = self.step(blocks, gradient)?;
            self.advance(&step)?;
        }
    }

    fn active(&self) -> impl Iterator<Item = &State> {
        self.states.iter().filter(|state| state.is_active)
    }

    fn reduce(
        &self,
        machines: Vec<Smoothed>,
        sum: HingeSum,
        (at, along): (&Array, &Array),
    ) -> Result<Reply<E>> {
        let (m, q) = (self.features.count() as f64, self.states.len());
        let both =
            Array::from_fn(at.rows(), 2 * q, |i, j| if j < q { at[i][j] } else { along[i][j - q] });
        let reply =
            self.features.reduce(Sum::Hinges { machines, sum, precision: self.precision }, both)?;
        self.spent
            .set(self.spent.get() + m * (reply.rows as f64 * self.entry + m * (24 + 4 * q) as f64));
        Ok(reply)
    }

    fn listed(&self) -> Vec<Smoothed> {
        self.active().map(|state| state.own).collect()
    }

    /// The a and b that unknowns stand for.
    fn functions(&self, unknowns: &Array) -> Result<Array> {
        let (engine, m) = (self.features.engine, self.features.count());
        let a = self.features.coefficients(engine.upload(&unknowns.head(m))?)?;
        Ok(engine.download(&a)?.with_row(&unknowns[m]))
    }

    /// w plus C times the sums, with these derivatives in the intercepts.
    fn derivative(&self, unknowns: &Array, sums: E::Mat<f64>, last: &[f64]) -> Result<Array> {
        let mut found = unknowns.head(self.features.count());
        found.add_scaled(self.c, &self.features.engine.download(&self.features.whiten(sums)?)?);
        Ok(found.with_row(last))
    }

    fn gradient(&self) -> Result<(Array, Vec<Totals>)> {
        let at = (&self.functions, &self.functions);
        let Reply { sums, ones, .. } = self.reduce(self.listed(), HingeSum::Gradient, at)?;
        let totals: Vec<Totals> = ones.as_chunks().0.to_vec();
        let last =
            self.states.iter().zip(&totals).map(|(state, own)| self.c * own[0] + state.linear());
        Ok((self.derivative(&self.unknowns, sums, &Vec::from_iter(last))?, totals))
    }

    /// Measures each machine's gap, and decides whether it stops, narrows or goes on.
    fn review(&mut self, gradient: &Array, totals: &[Totals]) {
        let (m, unknowns) = (self.features.count(), &self.unknowns);
        let target = self.target * if self.precision == Precision::Single { 0.8 } else { 1.0 };
        for (j, state) in self.states.iter_mut().enumerate().filter(|own| own.1.is_active) {
            let ([_, loss, slack, band], b) = (totals[j], unknowns[m][j]);
            // The dual variables sum to 0 only up to the derivative in b, which is no farther than this
            // from its optimum.
            let reach = if state.linear() > 0.0 { b.abs() + state.own.width } else { 1.0 };
            let objective = dot(unknowns, unknowns, j) / 2.0 + self.c * loss + state.linear() * b;
            let scale = objective.abs().max(self.floor);
            let rest = dot(gradient, gradient, j) / 2.0 + reach * gradient[m][j].abs();
            let (smoothing, gap) = (self.c * slack / scale, (self.c * slack + rest) / scale);
            if gap < state.best {
                state.best = gap;
                (0..=m).for_each(|i| self.best[i][j] = self.functions[i][j]);
            }
            (state.recent, state.stalls) = match gap < 0.9 * state.recent {
                true => (gap, 0),
                // Steps that gain much are not stalls, although the gap may take long to show it.
                false => (
                    state.recent,
                    state.stalls
                        + usize::from(state.gain < 1e-2 * target * scale) * 4
                        + usize::from(state.best <= self.tolerance),
                ),
            };
            state.band = band as usize;
            state.is_active = gap > target
                && gap.is_finite()
                && state.steps < self.limit
                && state.stalls < MAX_STALLS;
            // The quadratic model can be trusted only if its step was about the right length.
            let is_modeled =
                state.gain <= 0.5 * smoothing * scale && (state.own.moved - 1.0).abs() < 0.3;
            if smoothing > 0.6 * target && (is_modeled || rest <= smoothing * scale) {
                state.own.narrowing = 1.0 - (0.4 * target / smoothing).sqrt().clamp(0.25, 0.7);
            }
        }
    }

    /// Builds new blocks, once the passes since the last have cost as much. It returns false if
    /// rounding prevents that.
    fn update(&self, blocks: &mut Option<Blocks<'a, E>>) -> Result<bool> {
        let curvatures = Vec::from_iter(self.active().map(|state| Curvature::Hinges(state.own)));
        let (q, rows) =
            (curvatures.len(), self.active().map(|state| state.band).max().unwrap_or(0).max(1));
        let affordable = |&leading: &usize| {
            (q * leading * leading) as f64 * (buckets(leading, rows) + leading) as f64
                <= blocks::FREE_SETUP + self.spent.get()
        };
        let most = blocks::max_leading(self.features.count(), q);
        let leading = (1..=most).take_while(affordable).count().max(1);
        if leading < most && blocks.as_ref().is_some_and(|last| leading <= last.leading * 3 / 2) {
            return Ok(true);
        }
        *blocks = None;
        let (at, size) = ((&self.functions, &curvatures[..]), (leading, buckets(leading, rows)));
        *blocks = Blocks::new(self.features, self.problem, at, (self.c, DAMPING), size)?;
        self.spent.set(0.0);
        Ok(blocks.is_some())
    }

    /// Newton's steps, by conjugate gradients on R⁻¹HR⁻ᵀ, and the number of products that they took.
    fn step(&self, blocks: &Blocks<E>, mut gradient: Array) -> Result<(Array, usize)> {
        let (engine, m) = (self.features.engine, self.features.count());
        let signs = self.states.iter().map(|state| -f64::from(state.is_active));
        gradient
            .values_mut()
            .iter_mut()
            .zip(signs.cycle())
            .for_each(|(value, sign)| *value *= sign);
        let apply = |u: &E::Mat<f64>| {
            let (norms, direction) =
                (engine.column_norms(u)?, blocks.backward(engine.download(u)?)?);
            let mut machines = self.listed();
            machines.retain(|own| norms[own.column] > 0.0);
            let at = (&self.functions, &self.functions(&direction)?);
            let Reply { sums, ones, .. } = self.reduce(machines, HingeSum::Hessian, at)?;
            let last = |(j, state): (usize, &State)| {
                let damping = if state.band == 0 { DAMPING / state.own.width } else { 0.0 };
                self.c * (ones[j] + damping * direction[m][j])
            };
            let last = Vec::from_iter(self.states.iter().enumerate().map(last));
            engine.upload(&blocks.forward(self.derivative(&direction, sums, &last)?)?)
        };
        let descent = engine.upload(&blocks.forward(gradient)?)?;
        let goals = Vec::from_iter(engine.column_norms(&descent)?.iter().map(|norm| 0.1 * norm));
        let stop =
            Stop { goals: &goals, iterations: PRODUCTS.0, watch: &|_| engine.check_cancelled() };
        let found = conjugate_gradients(engine, &apply, &|r| engine.convert(r), &descent, &stop)?;
        Ok((blocks.backward(engine.download(&found.solution)?)?, found.iterations))
    }

    /// Narrows where that is due, and moves each machine to the least objective along its step.
    fn advance(&mut self, step: &Array) -> Result<()> {
        let (m, direction) = (self.features.count(), self.functions(step)?);
        let narrowed = Vec::from_iter(self.states.iter_mut().map(|state| {
            let narrowing = std::mem::take(&mut state.own.narrowing) * f64::from(state.is_active);
            state.own.width *= 1.0 - narrowing;
            narrowing > 0.0
        }));
        self.search(step, &direction)?;
        for (j, state) in self.states.iter_mut().enumerate().filter(|own| own.1.is_active) {
            for i in 0..=m {
                self.unknowns[i][j] += state.own.moved * step[i][j];
                self.functions[i][j] += state.own.moved * direction[i][j];
            }
            state.steps += 1;
            if narrowed[j] {
                (state.gain, state.recent, state.stalls) = (f64::INFINITY, f64::INFINITY, 0);
            }
        }
        Ok(())
    }

    /// Finds each step's length. The minimum is often where one row crosses a narrow band, and the step
    /// must end inside that band, so a bracket over which the slope jumps is searched again.
    fn search(&mut self, step: &Array, direction: &Array) -> Result<()> {
        let (m, mut open) = (self.features.count(), self.listed());
        for _ in 0..LINE_ROUNDS {
            let reply = self.reduce(open.clone(), HingeSum::Line, (&self.functions, direction))?;
            let sums = self.features.engine.download(&reply.sums)?;
            open.retain_mut(|own| {
                let (j, state, lengths) = (own.column, &mut self.states[own.column], own.lengths());
                let cross = dot(&self.unknowns, step, j) + state.linear() * step[m][j];
                let square = dot(step, step, j);
                let slope = |at: usize| cross + lengths[at] * square + self.c * sums[at][j];
                if own.bracket.is_none() {
                    state.gain = -slope(0) / 2.0;
                }
                let Some(at @ 1..) = (0..LENGTHS).find(|&at| slope(at) >= 0.0) else {
                    state.own.moved = lengths[if slope(0) < 0.0 { LENGTHS - 1 } else { 0 }];
                    return false;
                };
                let rise = slope(at) - slope(at - 1);
                state.own.moved = lengths[at] - (lengths[at] - lengths[at - 1]) * slope(at) / rise;
                own.bracket = Some((lengths[at - 1], lengths[at]));
                rise > 0.6 * state.gain
            });
            if open.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn reports(&self) -> Result<Vec<MachineReport>> {
        let mut reports = Vec::from_iter(
            self.states.iter().map(|own| MachineReport { steps: own.steps, held_out: Vec::new() }),
        );
        let folds =
            self.states.iter().map(|state| state.own).filter(|own| own.machine.held_out.is_some());
        if folds.clone().next().is_some() {
            let reply =
                self.reduce(folds.collect(), HingeSum::Histogram, (&self.best, &self.best))?;
            let sums = self.features.engine.download(&reply.sums)?;
            for (j, report) in reports.iter_mut().enumerate() {
                let bin = |at: usize| {
                    let weight = Some(sums[2 * at][j]).filter(|&weight| weight > 0.0)?;
                    Some((sums[2 * at + 1][j] / weight, if at < BINS { weight } else { -weight }))
                };
                report.held_out = (0..2 * BINS).filter_map(bin).collect();
            }
        }
        Ok(reports)
    }
}
