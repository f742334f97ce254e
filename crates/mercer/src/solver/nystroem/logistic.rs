//! Logistic regression on Nyström's features: minimize C·Σ sᵢ·crossentropy(Ψw + b) + ½‖w‖².
//!
//! Newton's method along a rising C, as for the exact model, but with nothing held for each row.
//! Gradients use every row, so the optimum is the true one; the Hessian may use a sample. The
//! unknowns have a column for each function: its w, and then its b.

use std::cell::Cell;

use super::blocks::{self, Blocks};
use super::features::Features;
use super::shards::{Curvature, Reply, RowSubset};
use super::{LossSettings, Problem, Shards, Solution, Sum};
use crate::data::{Array, Precision};
use crate::engine::{Budget, Normal, Op};
use crate::error::Result;
use crate::solver::FitReport;
use crate::solver::cg::solve_coupled;
use crate::solver::logistic::{Limits, Path, centered};

/// C is raised to its next value once the residual is below this.
const PATH_TOLERANCE: f64 = 0.45;
/// Rounding is measured on two shares of the rows, each one in this many.
const CHECKED: usize = 32;

/// Fits to the shards' class numbers. Every class has a row.
pub fn logistic<E: Normal>(
    engine: &E,
    problem: &Problem,
    shards: &mut dyn Shards<E>,
    (c, functions): (f64, usize),
    budget: Budget,
) -> Result<Solution> {
    let (m, settings) = (problem.count(), problem.settings);
    let held = functions * (blocks::max_leading(m, functions).pow(2) + 32 * m);
    let bytes = 8.0 * held.saturating_sub(m * m / 2) as f64;
    let loss = LossSettings { name: "logistic regression", alpha: 4.0 / c, functions, bytes };
    let limits = Limits::new(problem.rows, settings.tolerance, settings.max_iterations);
    let cost = engine.cost::<f32>(problem.formula, &problem.candidates);
    let entry = if cost.cacheable_bytes > 0 { cost.cached_entry } else { cost.entry };
    problem.solve(engine, shards, loss, budget, &|features| {
        let newton = Newton {
            features,
            problem,
            path: Path::new(c, problem.mean_diagonal(engine) * problem.rows as f64, limits),
            residual: 1.0,
            ratio: 1.0,
            rounding: None,
            precision: features.precision,
            entry: entry + 2.0 * functions as f64,
            spent: Cell::new(0.0),
            moved: 0.0,
            stalls: 0,
            lower_f32: (features.precision == Precision::Single)
                .then(|| engine.convert(&features.lower))
                .transpose()?,
        };
        newton.run(Array::zeros(features.count() + 1, functions))
    })
}

struct Newton<'a, E: Normal> {
    features: &'a Features<'a, E>,
    problem: &'a Problem<'a>,
    path: Path,
    /// Newton's decrement over the root of the objective, before the last step.
    residual: f64,
    /// That decrement over the preconditioned gradient's norm.
    ratio: f64,
    /// What float32 tiles add to the residual, once that has been measured.
    rounding: Option<f64>,
    /// The precision of the gradients.
    precision: Precision,
    /// The multiply-adds that a pass spends on a kernel value, and what passes have cost since
    /// the preconditioner was built.
    entry: f64,
    spent: Cell<f64>,
    /// About how far the point has gone since then.
    moved: f64,
    /// The steps near the optimum that gained little.
    stalls: i32,
    /// L in float32, which is enough for the Hessian where the tiles are.
    lower_f32: Option<E::Mat<f32>>,
}

/// The loss around one value of the unknowns, before it is multiplied by C.
struct Point {
    unknowns: Array,
    functions: Array,
    loss: f64,
    slopes: Array,
}

/// The w of some unknowns, with 0 for b.
fn penalized(unknowns: &Array) -> Array {
    unknowns.head(unknowns.rows() - 1).with_row(&vec![0.0; unknowns.columns()])
}

impl<'a, E: Normal> Newton<'a, E> {
    fn run(mut self, start: Array) -> Result<Option<(Array, FitReport)>> {
        let (engine, target_residual) = (self.features.engine, self.path.limits.target_residual);
        let (mut point, mut blocks) = (self.at(start)?, None);
        let mut earlier = None;
        while self.path.advance() {
            let Some(blocks) = self.update_preconditioner(&mut blocks, &point)? else {
                return Ok(None);
            };
            let (last, unit) = (self.path.is_at_last_c(), self.objective(&point).sqrt());
            let gradient = self.gradient(&point);
            let scaled = blocks.forward(gradient.clone())?;
            let norm = scaled.dot(&scaled).sqrt();
            let (near, expected) = (last && self.residual < 0.1, self.ratio * norm / unit);
            let slack = self.slack(&point, blocks, expected, unit)?;
            if slack > 0.8 * target_residual && expected < 10.0 * slack {
                (self.precision, self.stalls, self.residual) = (Precision::Double, 0, 1.0);
                point = engine.stage("checking in float64", || self.at(point.unknowns))?;
                continue;
            }
            // So close to the last point, the ratio cannot have changed by this much.
            let bound = (1.5 * expected).hypot(slack);
            if near && bound <= target_residual {
                self.residual = bound;
                break;
            }

            let accuracy = if last {
                expected.sqrt().max(0.25 * target_residual / expected).clamp(0.1, 0.3)
            } else {
                0.3
            };
            let step =
                self.step(&point, blocks, &scaled, accuracy * norm, last && expected < 0.2)?;
            let slope = gradient.dot(&step);
            self.ratio = if norm > 0.0 { slope.abs().sqrt() / norm } else { 1.0 };
            let ends = self.record((slope.abs().sqrt() / unit).hypot(slack), near);
            engine.report("solving", self.path.progress(self.residual))?;
            if ends {
                // The residual was measured before this step, which only lowers it.
                point.unknowns.add_scaled(1.0, &step);
                break;
            }
            let next = self.search(&point, &step, slope)?;
            if last && next.is_none() {
                break;
            }
            let is_solved = !last && (self.residual <= PATH_TOLERANCE || next.is_none());
            point = next.unwrap_or(point);
            if is_solved {
                self.path.raise_c();
                self.residual = 1.0;
                if let Some(earlier) = earlier.replace(point.unknowns.clone()) {
                    point = self.extrapolate(point, &earlier)?;
                }
            }
        }
        self.finish(&point)
    }

    /// Moves toward the optimum at a higher C, for one pass and no Hessian: the solutions change with
    /// log C a little less than they did since the `earlier` one, and grow.
    fn extrapolate(&self, point: Point, earlier: &Array) -> Result<Point> {
        let mut onward = Array::zeros(earlier.rows(), earlier.columns());
        onward.add_scaled(0.8, &point.unknowns);
        onward.add_scaled(-0.7, earlier);
        let slope = self.gradient(&point).dot(&onward);
        Ok(self.search(&point, &onward, slope)?.unwrap_or(point))
    }

    /// What rounding adds to the residual. It is measured once, when it may first matter.
    fn slack(
        &mut self,
        point: &Point,
        blocks: &Blocks<E>,
        expected: f64,
        unit: f64,
    ) -> Result<f64> {
        if self.precision == Precision::Double {
            return Ok(0.0);
        }
        let matters = self.path.is_at_last_c()
            && expected < self.path.limits.target_residual.max(self.noise());
        if matters && self.rounding.is_none() {
            self.rounding = Some(2.0 * self.ratio * self.gradient_error(point, blocks)? / unit);
        }
        Ok(self.rounding.unwrap_or(0.0))
    }

    /// Records a step's residual, and returns whether to stop after that step.
    fn record(&mut self, residual: f64, near: bool) -> bool {
        let Limits { tolerance, target_residual, .. } = self.path.limits;
        let stalled = near && residual > 0.6 * self.residual;
        self.residual = residual;
        self.moved += residual;
        self.stalls += i32::from(stalled);
        let floor = if self.stalls >= 3 { self.noise() } else { 0.0 };
        (self.path.is_at_last_c() && residual <= target_residual)
            || (stalled && residual <= tolerance.max(floor))
    }

    /// The functions and their report, unless float32 features stopped short of the tolerance.
    fn finish(&self, point: &Point) -> Result<Option<(Array, FitReport)>> {
        let unfinished = self.residual > self.path.limits.tolerance && self.path.has_steps_left();
        if unfinished && self.features.precision == Precision::Single {
            return Ok(None);
        }
        let functions = self.functions(&point.unknowns, Precision::Double)?;
        let report = FitReport::exact("nystroem", String::new());
        let report = self.path.finish_report(report, self.residual, functions.is_finite())?;
        Ok(Some((functions, report)))
    }

    /// A residual that rounding alone might explain.
    fn noise(&self) -> f64 {
        10.0 * self.precision.roundoff().sqrt()
    }

    /// L⁻¹V or L⁻ᵀV, in at least this precision.
    fn solve_triangular(
        &self,
        v: E::Mat<f64>,
        transposed: bool,
        precision: Precision,
    ) -> Result<Array> {
        let (features, engine) = (self.features, self.features.engine);
        let Some(lower) = self.lower_f32.as_ref().filter(|_| precision == Precision::Single) else {
            let solved = if transposed { features.coefficients(v) } else { features.whiten(v) };
            return engine.download(&solved?);
        };
        let (lower, mut v) = (
            if transposed { Op::Transposed(lower) } else { Op::Plain(lower) },
            engine.convert(&v)?,
        );
        engine.solve_triangular(lower, &mut v)?;
        engine.download(&v)
    }

    /// The a and b that unknowns stand for.
    fn functions(&self, unknowns: &Array, precision: Precision) -> Result<Array> {
        let m = self.features.count();
        let w = self.features.engine.upload(&unknowns.head(m))?;
        Ok(self.solve_triangular(w, true, precision)?.with_row(&unknowns[m]))
    }

    /// A sum over the rows as a derivative in the unknowns, and the loss.
    fn reduce(&self, sum: Sum, functions: Array) -> Result<(Array, f64)> {
        let precision =
            if let Sum::Curvature { .. } = sum { Precision::Single } else { Precision::Double };
        let Reply { sums, mut ones, loss, rows, .. } = self.features.reduce(sum, functions)?;
        let m = self.features.count() as f64;
        self.spent.set(self.spent.get() + (rows as f64 + m) * m * self.entry);
        if !self.problem.settings.intercept {
            ones.fill(0.0);
        }
        Ok((centered(self.solve_triangular(sums, false, precision)?.with_row(&ones)), loss))
    }

    fn at(&self, unknowns: Array) -> Result<Point> {
        let functions = self.functions(&unknowns, Precision::Double)?;
        let sum = Sum::Logistic { share: RowSubset::ALL, precision: self.precision };
        let (slopes, loss) = self.reduce(sum, functions.clone())?;
        Ok(Point { unknowns, functions, loss, slopes })
    }

    fn objective(&self, point: &Point) -> f64 {
        self.path.c * point.loss + penalized(&point.unknowns).dot(&point.unknowns) / 2.0
    }

    fn gradient(&self, point: &Point) -> Array {
        let mut gradient = penalized(&point.unknowns);
        gradient.add_scaled(self.path.c, &point.slopes);
        gradient
    }

    /// The preconditioner. It is rebuilt once the passes since the last one have cost as much as a
    /// new one. So it is small while steps are easy, and never takes more than half of the time.
    fn update_preconditioner<'b>(
        &mut self,
        blocks: &'b mut Option<Blocks<'a, E>>,
        point: &Point,
    ) -> Result<Option<&'b Blocks<'a, E>>> {
        let (q, rows) = (point.unknowns.columns(), self.problem.rows);
        let (most, present) = (
            blocks::max_leading(self.features.count(), q),
            blocks.as_ref().map_or(0, |b| b.leading),
        );
        let affordable = |&leading: &usize| {
            blocks::cost(leading, q, rows) <= blocks::FREE_SETUP + self.spent.get()
        };
        let leading = (1..=most).take_while(affordable).count().max(1);
        if leading > present * 3 / 2 || (leading == most && self.moved > 0.3) {
            self.moved = 0.0;
            *blocks = None;
            let (c, size) = (self.path.c, (leading, blocks::length(leading, q, rows)));
            let curvatures = Vec::from_iter((0..q).map(|class| Curvature::Logistic { class, c }));
            let at = (&point.functions, &curvatures[..]);
            *blocks = Blocks::new(self.features, self.problem, at, (c, 1e-12 / c.max(1.0)), size)?;
            self.spent.set(0.0);
        }
        Ok(blocks.as_ref())
    }

    /// Newton's step, by conjugate gradients on R⁻¹HR⁻ᵀ until the residual is within `goal`.
    fn step(
        &self,
        point: &Point,
        blocks: &Blocks<E>,
        gradient: &Array,
        goal: f64,
        near: bool,
    ) -> Result<Array> {
        let (q, at) = (gradient.columns(), &point.functions);
        // A sampled row is off by at most 1/density times the penalty's curvature. That sets how
        // much a step can gain, which matters only near the optimum.
        let density = if near { 3.0 } else { 0.5 } * 4_f64.powi(self.stalls);
        let apply = |u: Array| {
            let direction = centered(blocks.backward(u)?);
            let f = self.functions(&direction, Precision::Single)?;
            let both =
                Array::from_fn(f.rows(), 2 * q, |i, j| if j < q { at[i][j] } else { f[i][j - q] });
            let mut image = penalized(&direction);
            image.add_scaled(
                self.path.c,
                &self.reduce(Sum::Curvature { c: self.path.c * density }, both)?.0,
            );
            blocks.forward(image)
        };
        let (mut u, _) = solve_coupled(self.features.engine, &apply, &Ok, gradient, goal)?;
        u.values_mut().iter_mut().for_each(|value| *value = -*value);
        Ok(centered(blocks.backward(u)?))
    }

    /// A point along the step with a lower objective, if there is one. Each trial costs a pass, so
    /// the first acceptable one is taken. The search uses slopes, because near the optimum they are
    /// more accurate than differences of values.
    fn search(&self, from: &Point, step: &Array, first_slope: f64) -> Result<Option<Point>> {
        let (start, mut length) = (self.objective(from), 1.0);
        for _ in (0..12).take_while(|_| first_slope < 0.0) {
            let mut unknowns = from.unknowns.clone();
            unknowns.add_scaled(length, step);
            let point = self.at(unknowns)?;
            let slope = self.gradient(&point).dot(step);
            let lowered = self.objective(&point) <= start * (1.0 + 1e-12 + self.noise().powi(2));
            if slope <= 0.0 || (lowered && slope <= -0.6 * first_slope) {
                return Ok(Some(point));
            }
            length *= (first_slope / (first_slope - slope)).clamp(0.2, 0.7);
        }
        Ok(None)
    }

    /// The preconditioned norm of the error that float32 tiles add to the gradient, estimated from
    /// two subsets of the rows. The part that they have in common grows with the number of rows,
    /// and the rest with its square root.
    fn gradient_error(&self, point: &Point, blocks: &Blocks<E>) -> Result<f64> {
        let of = CHECKED.min(self.problem.rows / 512).max(2);
        let error = |remainder: usize| {
            let slopes = |precision| {
                let sum = Sum::Logistic { share: RowSubset { remainder, of }, precision };
                self.reduce(sum, point.functions.clone()).map(|(slopes, _)| slopes)
            };
            let mut error = slopes(Precision::Single)?;
            error.add_scaled(-1.0, &slopes(Precision::Double)?);
            blocks.forward(error)
        };
        let (mut first, second) = self
            .features
            .engine
            .stage("checking in float64", || Ok((error(0)?, error(of / 2)?)))?;
        let (common, of) = (first.dot(&second).abs(), of as f64);
        first.add_scaled(-1.0, &second);
        Ok(self.path.c * (of * of * common + of * first.dot(&first) / 2.0).sqrt())
    }
}
