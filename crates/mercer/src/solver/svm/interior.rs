//! A primal-dual interior-point method, for problems on which SMO is slow and K has a low rank.
//!
//! SMO's steps grow with the condition number, so one unscaled column can stall it. With K = FFᵀ of rank
//! r, Mehrotra's method takes a few dozen steps of nr² each, whatever the scale (Fine and Scheinberg,
//! 2001). Its result is only a starting point: SMO still checks it, and finishes the work.

use crate::data::Array;
use crate::engine::{Engine, Op, Rows, Shaped, Variable};
use crate::error::Result;
use crate::kernel::Formula;
use crate::solver::pivoted_cholesky::PivotedCholesky;

const MAX_STEPS: usize = 60;
/// The steps that a solve usually takes.
pub const USUAL_STEPS: f64 = 25.0;
/// The share of the way to a bound that a step may go.
const STEP_SHARE: f64 = 0.995;

/// A point, or a step: β, the multipliers of its lower and upper bounds, and those of the groups' sums.
#[derive(Clone)]
struct Point {
    values: Vec<f64>,
    multipliers: Vec<[f64; 2]>,
    thresholds: [f64; 2],
}

struct Problem<'a, E: Engine> {
    engine: &'a E,
    /// The variables whose bounds differ, and F's row for each.
    variables: Vec<Variable>,
    factor: E::Mat<f64>,
    sums: [f64; 2],
}

/// (FFᵀ + D)⁻¹ by the Woodbury identity, and its products with each group's indicator.
struct Inverse<'p, E: Engine> {
    problem: &'p Problem<'p, E>,
    reciprocals: Vec<f64>,
    lower: E::Mat<f64>,
    groups: Vec<Vec<f64>>,
}

/// Variables that are feasible and nearly optimal, unless K's rank is above `rank` or rounding prevents it.
pub fn solve<E: Engine>(
    engine: &E,
    formula: &Formula,
    rows: &Rows,
    variables: &[Variable],
    rank: usize,
) -> Result<Option<Vec<Variable>>> {
    if formula.is_indefinite() || variables.iter().any(|own| !(own.upper - own.lower).is_finite()) {
        return Ok(None);
    }
    let k = engine.operator::<f64>(formula, rows.clone())?;
    let mut pivoted = PivotedCholesky::<E, f64>::new(engine, formula, rows, None, rank, 0)?;
    let trace = pivoted.remaining();
    while pivoted.grow(&k)? > 0 {}
    if pivoted.remaining() > 1e-10 * trace || pivoted.pivots.is_empty() {
        return Ok(None);
    }
    let listed = Vec::from_iter(
        (0..variables.len()).filter(|&at| variables[at].lower < variables[at].upper),
    );
    let own = Vec::from_iter(listed.iter().map(|&at| variables[at]));
    let factor =
        engine.select_rows(&pivoted.factor, &Vec::from_iter(own.iter().map(|own| own.row)))?;
    let mut problem = Problem { engine, variables: own, factor, sums: [0.0; 2] };
    problem.sums = problem.by_group(&Vec::from_iter(problem.variables.iter().map(|own| own.value)));
    let Some(values) = problem.on_bounds(&problem.solve()?) else { return Ok(None) };
    let mut variables = variables.to_vec();
    listed.iter().zip(values).for_each(|(&at, value)| variables[at].value = value);
    Ok(Some(variables))
}

impl<E: Engine> Problem<'_, E> {
    fn by_group(&self, values: &[f64]) -> [f64; 2] {
        let mut sums = [0.0; 2];
        self.variables.iter().zip(values).for_each(|(own, value)| sums[own.group] += value);
        sums
    }

    /// F·M·Fᵀ·v, where `middle` applies M.
    fn through(
        &self,
        v: Vec<f64>,
        middle: impl Fn(&mut E::Mat<f64>) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let engine = self.engine;
        let mut w =
            engine.product(Op::Transposed(&self.factor), Op::Plain(&engine.upload(&v.into())?))?;
        middle(&mut w)?;
        Ok(engine.download(&engine.product(Op::Plain(&self.factor), Op::Plain(&w))?)?.into_vec())
    }

    /// A variable's distances from its bounds.
    fn slacks(&self, point: &Point, at: usize) -> [f64; 2] {
        [point.values[at] - self.variables[at].lower, self.variables[at].upper - point.values[at]]
    }

    /// The mean product of a slack and its multiplier.
    fn complementarity(&self, point: &Point) -> f64 {
        let product = |at: usize| {
            (0..2)
                .map(|side| self.slacks(point, at)[side] * point.multipliers[at][side])
                .sum::<f64>()
        };
        (0..self.variables.len()).map(product).sum::<f64>() / (2 * self.variables.len()) as f64
    }

    /// Kβ − t plus the threshold, for each variable.
    fn gradient(&self, point: &Point) -> Result<Vec<f64>> {
        let fitted = self.through(point.values.clone(), |_| Ok(()))?;
        Ok(fitted
            .iter()
            .zip(&self.variables)
            .map(|(f, own)| f - own.target + point.thresholds[own.group])
            .collect())
    }

    fn solve(&self) -> Result<Point> {
        let n = self.variables.len();
        let values = self.variables.iter().map(|own| own.lower.midpoint(own.upper)).collect();
        let mut point = Point { values, multipliers: Vec::new(), thresholds: [0.0; 2] };
        let gradient = self.gradient(&point)?;
        let size = gradient.iter().map(|own| own.abs()).sum::<f64>() / n as f64 + 1e-300;
        point.multipliers =
            gradient.iter().map(|own| [size + own.max(0.0), size - own.min(0.0)]).collect();
        let unit = self
            .variables
            .iter()
            .map(|own| (own.upper - own.lower) * own.target.abs().max(1e-3))
            .sum::<f64>()
            / n as f64;
        for _ in 0..MAX_STEPS {
            self.engine.check_cancelled()?;
            let (mean, gradient) = (self.complementarity(&point), self.gradient(&point)?);
            let Some(inverse) = Inverse::new(self, &point)?.filter(|_| mean > 1e-13 * unit) else {
                break;
            };
            let predictor = inverse.step(&point, &gradient, |_, _| 0.0)?;
            let centering =
                (self.complementarity(&self.moved(&point, &predictor).0) / mean).powi(3);
            let goal = |at: usize, side: usize| {
                centering * mean
                    - [1.0, -1.0][side] * predictor.values[at] * predictor.multipliers[at][side]
            };
            let (next, length) = self.moved(&point, &inverse.step(&point, &gradient, goal)?);
            if !(self.complementarity(&next).is_finite() && length > 1e-6) {
                break;
            }
            point = next;
        }
        Ok(point)
    }

    /// The point after as much of the step as keeps it inside, and that length.
    fn moved(&self, point: &Point, step: &Point) -> (Point, f64) {
        let mut excess = 0.0_f64;
        for at in 0..self.variables.len() {
            let ([below, above], change) = (self.slacks(point, at), step.values[at]);
            excess = excess.max(-change / below).max(change / above);
            excess = (0..2)
                .map(|side| -step.multipliers[at][side] / point.multipliers[at][side])
                .fold(excess, f64::max);
        }
        let (length, mut next) = ((STEP_SHARE / excess).min(1.0), point.clone());
        let add = |to: &mut [f64], from: &[f64]| {
            to.iter_mut().zip(from).for_each(|(to, from)| *to += length * from)
        };
        add(&mut next.values, &step.values);
        add(next.multipliers.as_flattened_mut(), step.multipliers.as_flattened());
        add(&mut next.thresholds, &step.thresholds);
        (next, length)
    }

    /// β with the variables that are nearly at a bound exactly on it. The others restore the groups' sums.
    fn on_bounds(&self, point: &Point) -> Option<Vec<f64>> {
        let mean = self.complementarity(point);
        let value = |(at, own): (usize, &Variable)| {
            // A slack that vanishes is about the mean product over a multiplier of ordinary size.
            let (near, [below, above]) =
                ((mean * (own.upper - own.lower)).sqrt(), self.slacks(point, at));
            match below.min(above) < near {
                true if below < above => own.lower,
                true => own.upper,
                false => point.values[at],
            }
        };
        let mut values = Vec::from_iter(self.variables.iter().enumerate().map(value));
        let mut missing = [0, 1].map(|group| self.sums[group] - self.by_group(&values)[group]);
        for takes_bounded in [false, true] {
            for (value, own) in values.iter_mut().zip(&self.variables) {
                if takes_bounded || (own.lower < *value && *value < own.upper) {
                    let wanted = *value + missing[own.group];
                    *value = wanted.clamp(own.lower, own.upper);
                    missing[own.group] = wanted - *value;
                }
            }
        }
        (missing == [0.0; 2]).then_some(values)
    }
}

impl<'p, E: Engine> Inverse<'p, E> {
    fn new(problem: &'p Problem<'p, E>, point: &Point) -> Result<Option<Self>> {
        let (engine, n, rank) = (problem.engine, problem.variables.len(), problem.factor.columns());
        let reciprocal = |at: usize| {
            (0..2)
                .map(|side| point.multipliers[at][side] / problem.slacks(point, at)[side])
                .sum::<f64>()
                .recip()
        };
        let reciprocals = Vec::from_iter((0..n).map(reciprocal));
        let (mut scaled, mut lower) =
            (engine.convert::<f64, f64>(&problem.factor)?, engine.zeros(rank, rank)?);
        engine.scale_rows(
            &mut scaled,
            &engine.upload(&Array::from_fn(n, 1, |at, _| reciprocals[at].sqrt()))?,
        )?;
        engine.add_gram(&mut lower, Op::Plain(&scaled))?;
        engine.add_to_diagonal(&mut lower, 1.0)?;
        if !engine.cholesky(&mut lower)? {
            return Ok(None);
        }
        let mut inverse = Self { problem, reciprocals, lower, groups: Vec::new() };
        for group in 0..=problem.variables.iter().map(|own| own.group).max().unwrap_or(0) {
            let ones =
                Vec::from_iter(problem.variables.iter().map(|own| f64::from(own.group == group)));
            inverse.groups.push(inverse.times(&ones)?);
        }
        Ok(Some(inverse))
    }

    /// The identity loses digits as D's entries spread apart, so its result is refined once.
    fn times(&self, v: &[f64]) -> Result<Vec<f64>> {
        let divided =
            |v: &[f64]| Vec::from_iter(v.iter().zip(&self.reciprocals).map(|(v, d)| v * d));
        let minus = |a: &[f64], b: &[f64]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b));
        let once = |v: &[f64]| {
            let explained = self
                .problem
                .through(divided(v), |w| self.problem.engine.solve_cholesky(&self.lower, w));
            explained.map(|explained| divided(&minus(v, &explained)))
        };
        let first = once(v)?;
        let mut image = self.problem.through(first.clone(), |_| Ok(()))?;
        image.iter_mut().zip(&first).zip(&self.reciprocals).for_each(|((sum, x), d)| *sum += x / d);
        Ok(minus(&first, &once(&minus(&image, v))?))
    }

    /// Newton's step toward the point where each slack times its multiplier is its `goal`.
    fn step(
        &self,
        point: &Point,
        gradient: &[f64],
        goal: impl Fn(usize, usize) -> f64,
    ) -> Result<Point> {
        let problem = self.problem;
        let pull = |at: usize, side: usize| goal(at, side) / problem.slacks(point, at)[side];
        let mut values = self.times(&Vec::from_iter(
            (0..gradient.len()).map(|at| pull(at, 0) - pull(at, 1) - gradient[at]),
        ))?;
        let excess = [0, 1].map(|group| {
            problem.by_group(&values)[group] + problem.by_group(&point.values)[group]
                - problem.sums[group]
        });
        let ([a, b], [c, d]) = (
            problem.by_group(&self.groups[0]),
            self.groups.get(1).map_or([0.0, 1.0], |own| problem.by_group(own)),
        );
        let thresholds = [
            (d * excess[0] - c * excess[1]) / (a * d - b * c),
            (a * excess[1] - b * excess[0]) / (a * d - b * c),
        ];
        for (own, threshold) in self.groups.iter().zip(thresholds) {
            values.iter_mut().zip(own).for_each(|(value, own)| *value -= threshold * own);
        }
        let multiplier = |at: usize, side: usize| {
            let relative = [1.0, -1.0][side] * values[at] / problem.slacks(point, at)[side];
            pull(at, side) - point.multipliers[at][side] * (1.0 + relative)
        };
        let multipliers =
            (0..values.len()).map(|at| [multiplier(at, 0), multiplier(at, 1)]).collect();
        Ok(Point { values, multipliers, thresholds })
    }
}
