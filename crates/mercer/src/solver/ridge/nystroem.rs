//! Ridge on Nyström's features: (ΨᵀSΨ + αI)w = ΨᵀSy, with Ψ centred if there is an intercept.
//!
//! The preconditioner is the same matrix for a random sketch of the rows, a few times m long (Díaz,
//! Epperly, Frangella, Tropp and Webber, 2023). It is right to within a small factor in every
//! direction, so the steps do not grow with n or 1/α, and the residual measured through it is the
//! relative error of the fitted values. As in `iterative`, rounds on float32 tiles are checked in float64.

use super::{Limits, Outcome, Problem, Solution};
use crate::data::{Array, Precision};
use crate::engine::{Budget, Normal, Op, Real, SKETCH_RUN, Shaped};
use crate::error::{Error, Result, ensure};
use crate::solver::cg::{Stop, conjugate_gradients};
use crate::solver::nystroem::{Centres, InMemory, Request, Shards};

/// Up to this many centres, everything is float64.
const ALWAYS_DOUBLE: usize = 512;
/// The buckets that are asked for at a time.
const SKETCH_PART: usize = 16 * SKETCH_RUN;

pub fn solve<E: Normal>(
    engine: &E,
    problem: &Problem,
    count: usize,
    limits: Limits,
    budget: Budget,
) -> Result<Outcome> {
    ensure!(!problem.formula.is_indefinite(), "centres need a Mercer kernel");
    let count = count.min(problem.len());
    let diagonal = engine.diagonal(problem.formula, &problem.rows);
    let trace: f64 =
        diagonal.iter().enumerate().map(|(row, entry)| problem.weight(row) * entry.abs()).sum();
    let least_alpha = problem.alphas.iter().copied().fold(f64::INFINITY, f64::min);
    // The preconditioner's rounding is about this, and α must stand above it.
    let single = problem.range == Precision::Single
        && count > ALWAYS_DOUBLE
        && Precision::Single.roundoff() * trace < 30.0 * least_alpha;
    if single && let Some(outcome) = solve_in::<E, f32>(engine, problem, count, limits, budget)? {
        return Ok(outcome);
    }
    solve_in::<E, f64>(engine, problem, count, limits, budget)?.ok_or_else(|| {
        Error::Numerical("the centres' kernel matrix is not positive semi-definite".into())
    })
}

/// The solution, unless `T` proves too coarse for it.
fn solve_in<E: Normal, T: Real>(
    engine: &E,
    problem: &Problem,
    count: usize,
    limits: Limits,
    budget: Budget,
) -> Result<Option<Outcome>> {
    let (formula, rows, n, targets) =
        (problem.formula, &problem.rows, problem.len(), problem.alphas.len());
    let (m, part) = (count as f64, SKETCH_PART.min(n.next_multiple_of(SKETCH_RUN)) as f64);
    let solving = m * (24.0 * m + 24.0 * part + 1024.0 * targets as f64) + problem.vectors(2);
    let operators = 3.0 * engine.cost::<f64>(formula, &rows.spread(count)).bytes as f64;
    let budget = budget.spend(
        solving.max(Centres::<E>::bytes::<T>(count)) + operators,
        &format!("kernel ridge on {count} centres"),
    )?;

    let coarse = T::PRECISION == Precision::Single;
    let centres = Centres::choose::<T>(
        engine,
        formula,
        rows,
        problem.weights.as_deref(),
        count,
        limits.seed,
    )?;
    // In float32, centres run out before those that float64 could still tell apart.
    let Some(Centres { positions, lower }) =
        centres.filter(|centres| !coarse || centres.positions.len() == count)
    else {
        return Ok(None);
    };
    let mut solution = Solution {
        coefficients: Array::zeros(positions.len(), targets),
        intercepts: vec![0.0; targets],
        primal: None,
        support: None,
    };
    let (mut iterations, mut residual) = (0, 0.0_f64);
    if !positions.is_empty() {
        let z = rows.select(positions.iter().copied());
        let shards = InMemory::<E, T>::new(
            engine,
            formula,
            (rows, &z),
            &problem.targets,
            problem.weights.as_deref(),
            budget.left() as usize,
        )?;
        let features = Features::new(engine, &shards, lower, problem.intercept, T::PRECISION)?;
        // The more rows, the dearer each step, and the longer a sketch that pays for itself.
        let length = (n as f64 / m).powf(0.25).clamp(2.0, 8.0) * m;
        let gram = features.sketched::<T>(
            (length.max(4096.0) as usize).min(n).next_multiple_of(SKETCH_RUN),
            limits.seed,
        )?;
        let norm = engine.column_dots(&gram, &gram)?.iter().sum::<f64>().sqrt();
        // Corrections to a singular system stay finite with this α. Residuals use the true one.
        let floor = 1e-12 * norm.max(1e-100);
        for group in problem.groups(4.0) {
            let alphas: Vec<f64> = group.iter().map(|&target| problem.alphas[target]).collect();
            let mut root = engine.convert(&gram)?;
            engine.add_to_diagonal(
                &mut root,
                alphas[0].max(floor).max(8.0 * T::PRECISION.roundoff() * norm),
            )?;
            if !engine.cholesky(&mut root)? {
                return Ok(None);
            }
            let (w, steps, error) =
                System { features: &features, root, group: &group, alphas, floor }
                    .solve(T::PRECISION, limits)?;
            if coarse && error > limits.tolerance && steps < limits.iterations {
                return Ok(None);
            }
            let (coefficients, intercepts) = features.function(&w)?;
            let coefficients = engine.download(&coefficients)?;
            for (j, &target) in group.iter().enumerate() {
                (0..positions.len())
                    .for_each(|i| solution.coefficients[i][target] = coefficients[i][j]);
                solution.intercepts[target] = intercepts[j];
            }
            (iterations, residual) = (iterations.max(steps), residual.max(error));
        }
    }
    let remark =
        format!("; {} independent centres, and float{} tiles", positions.len(), 8 * size_of::<T>());
    let mut order: Vec<usize> = (0..positions.len()).collect();
    order.sort_by_key(|&centre| positions[centre]);
    solution.coefficients = solution.coefficients.select(&order);
    solution.support = Some(order.iter().map(|&centre| positions[centre]).collect());
    Ok(Some(Outcome { solution, method: "nystroem", remark, iterations, residual }))
}

/// Ψ, through the sums that the rows give.
struct Features<'a, E: Normal> {
    engine: &'a E,
    shards: &'a dyn Shards<E::Mat<f64>>,
    lower: E::Mat<f64>,
    /// The weighted mean of K(Z, x), or 0 if there is no intercept.
    mean: E::Mat<f64>,
}

impl<'a, E: Normal> Features<'a, E> {
    fn new(
        engine: &'a E,
        shards: &'a dyn Shards<E::Mat<f64>>,
        lower: E::Mat<f64>,
        intercept: bool,
        precision: Precision,
    ) -> Result<Self> {
        let mut mean = engine.zeros(lower.rows(), 1)?;
        if intercept {
            let request = Request::Square {
                coefficients: &mean,
                intercepts: &[1.0],
                targets: None,
                precision,
            };
            let (sums, total) = engine.stage("centring", || shards.reduce(request))?;
            engine.combine(&mut mean, &sums, |_| (0.0, total[0].recip()))?;
        }
        Ok(Self { engine, shards, lower, mean })
    }

    /// The a and b that weights w stand for.
    fn function(&self, w: &E::Mat<f64>) -> Result<(E::Mat<f64>, Vec<f64>)> {
        let mut coefficients = self.engine.convert(w)?;
        self.engine.solve_triangular(Op::Transposed(&self.lower), &mut coefficients)?;
        let means = self.engine.download(
            &self.engine.product(Op::Transposed(&self.mean), Op::Plain(&coefficients))?,
        )?;
        Ok((coefficients, means.values().iter().map(|mean| 0.0 - mean).collect()))
    }

    /// A sum over the rows, with the mean taken from each row's kernel values.
    fn centred(&self, request: Request<E::Mat<f64>>) -> Result<E::Mat<f64>> {
        let (mut sums, ones) = self.shards.reduce(request)?;
        self.engine.add_product(
            &mut sums,
            -1.0,
            Op::Plain(&self.mean),
            Op::Transposed(&self.engine.upload(&ones.into())?),
        )?;
        Ok(sums)
    }

    /// ΨᵀS(Ψw − y) for some targets, or with none, ΨᵀSΨw.
    fn gradient(
        &self,
        w: &E::Mat<f64>,
        targets: Option<&[usize]>,
        precision: Precision,
    ) -> Result<E::Mat<f64>> {
        let (coefficients, intercepts) = self.function(w)?;
        let mut sums = self.centred(Request::Square {
            coefficients: &coefficients,
            intercepts: &intercepts,
            targets,
            precision,
        })?;
        self.engine.solve_triangular(Op::Plain(&self.lower), &mut sums)?;
        Ok(sums)
    }

    /// ΨᵀSΨ as a sketch of this many buckets puts it.
    fn sketched<T: Real>(&self, buckets: usize, seed: u64) -> Result<E::Mat<f64>> {
        let (engine, lower) = (self.engine, self.engine.convert::<f64, T>(&self.lower)?);
        let mut gram = engine.zeros(lower.rows(), lower.rows())?;
        for first in (0..buckets).step_by(SKETCH_PART) {
            engine.report("preconditioning", first as f64 / buckets as f64)?;
            let mut part = engine.convert(&self.centred(Request::Sketch {
                buckets,
                wanted: first..buckets.min(first + SKETCH_PART),
                seed,
            })?)?;
            engine.solve_triangular(Op::Plain(&lower), &mut part)?;
            engine.add_gram(&mut gram, Op::Transposed(&part))?;
        }
        Ok(gram)
    }
}

/// The system for some targets, in the unknowns u = Rᵀw, where RRᵀ is the preconditioner.
struct System<'a, E: Normal> {
    features: &'a Features<'a, E>,
    root: E::Mat<f64>,
    group: &'a [usize],
    alphas: Vec<f64>,
    floor: f64,
}

impl<E: Normal> System<'_, E> {
    fn weights(&self, u: &E::Mat<f64>) -> Result<E::Mat<f64>> {
        let mut w = self.features.engine.convert(u)?;
        self.features.engine.solve_triangular(Op::Transposed(&self.root), &mut w).map(|()| w)
    }

    /// The objective's gradient in u, or without the targets, its Hessian times u.
    fn gradient(
        &self,
        u: &E::Mat<f64>,
        targets: bool,
        precision: Precision,
    ) -> Result<E::Mat<f64>> {
        let (engine, w) = (self.features.engine, self.weights(u)?);
        let mut gradient = self.features.gradient(&w, targets.then_some(self.group), precision)?;
        let least = if targets { 0.0 } else { self.floor };
        engine.combine(&mut gradient, &w, |j| (1.0, self.alphas[j].max(least)))?;
        engine.solve_triangular(Op::Plain(&self.root), &mut gradient).map(|()| gradient)
    }

    /// w, the steps taken, and the worst target's relative residual.
    fn solve(&self, precision: Precision, limits: Limits) -> Result<(E::Mat<f64>, usize, f64)> {
        let engine = self.features.engine;
        let mut u = engine.zeros(self.root.rows(), self.group.len())?;
        let mut gradient = self.gradient(&u, true, precision)?;
        // Targets are at most 1, so a gradient below this is all rounding.
        let whole: Vec<f64> =
            engine.column_norms(&gradient)?.iter().map(|norm| norm.max(1e-6)).collect();
        let worst = |norms: &[f64]| {
            norms.iter().zip(&whole).map(|(norm, whole)| norm / whole).fold(0.0, f64::max)
        };
        let (mut error, mut steps) = (f64::INFINITY, 0);
        while error > limits.aim && steps < limits.iterations {
            let goal = |(norm, whole): (f64, &f64)| {
                (0.7 * limits.aim * whole).max(100.0 * precision.roundoff() * norm)
            };
            let goals: Vec<f64> =
                engine.column_norms(&gradient)?.into_iter().zip(&whole).map(goal).collect();
            let watch =
                |norms: &[f64]| engine.report("solving", worst(norms).ln() / limits.aim.ln());
            let stop = Stop { goals: &goals, iterations: limits.iterations - steps, watch: &watch };
            let mut round = conjugate_gradients(
                engine,
                &|u| self.gradient(u, false, precision),
                &|r| engine.convert(r),
                &gradient,
                &stop,
            )?;
            steps += round.iterations;
            engine.combine(&mut round.solution, &u, |_| (-1.0, 1.0))?;
            gradient = engine.stage("checking in float64", || {
                self.gradient(&round.solution, true, Precision::Double)
            })?;
            let (before, after) = (error, worst(&engine.column_norms(&gradient)?));
            if after < before {
                (u, error) = (round.solution, after);
            }
            if after >= 0.7 * before {
                break;
            }
        }
        Ok((self.weights(&u)?, steps, error))
    }
}
