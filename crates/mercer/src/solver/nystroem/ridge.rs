//! Ridge on Nyström's features: (ΨᵀSΨ + αI)w = ΨᵀSy, with Ψ centered if there is an intercept.
//!
//! The preconditioner is the same matrix for a random sketch of the rows, a few times m long (Díaz,
//! Epperly, Frangella, Tropp and Webber, 2023). It is right to within a small factor in every
//! direction, so the steps do not grow with n or 1/α, and the residual measured through it is the
//! relative error of the fitted values. Rounds on float32 tiles are checked in float64.

use std::cell::RefCell;

use super::features::{Features, Sketch, buckets};
use super::{LossSettings, Problem, Shards, Solution, Sum};
use crate::data::{Array, Precision};
use crate::engine::{Budget, Normal, Op, Shaped};
use crate::error::Result;
use crate::solver::FitReport;
use crate::solver::cg::{Stop, conjugate_gradients};
use crate::solver::ridge::{Limits, groups};

/// Fits a function to each of the shards' targets, which are centered if there is an intercept.
pub fn ridge<E: Normal>(
    engine: &E,
    problem: &Problem,
    shards: &mut dyn Shards<E>,
    alphas: &[f64],
    budget: Budget,
) -> Result<Solution> {
    let alpha = alphas.iter().copied().fold(f64::INFINITY, f64::min);
    let loss =
        LossSettings { name: "kernel ridge", alpha, functions: alphas.len() + 1, bytes: 0.0 };
    problem.solve(engine, shards, loss, budget, &|features| solve(features, problem, alphas))
}

fn solve<E: Normal>(
    features: &Features<E>,
    problem: &Problem,
    alphas: &[f64],
) -> Result<Option<(Array, FitReport)>> {
    let (engine, m, q, settings) =
        (features.engine, features.count(), alphas.len(), problem.settings);
    let limits = Limits::new(
        (problem.rows, problem.candidates.matrix.precision()),
        settings.tolerance,
        settings.max_iterations,
        settings.seed,
    );
    // One pass gives each target's gradient at 0 and, from f = 1, the mean of K(Z, x).
    let targets = (0..q).map(Some).chain([None]).collect();
    let start = Array::from_fn(m + 1, q + 1, |i, j| f64::from((i, j) == (m, q)));
    let sum = Sum::Square { targets, precision: features.precision };
    let reply = engine.stage("centering", || features.reduce(sum, start))?;
    let (sums, ones) = (engine.download(&reply.sums)?, reply.ones);
    let mean = |i: usize| if settings.intercept { sums[i][q] / ones[q] } else { 0.0 };
    let means = engine.upload(&Array::from_fn(m, 1, |i, _| mean(i)))?;

    let (buckets, seed) = (buckets(m, problem.rows), settings.seed);
    let sketch = Sketch { leading: m, buckets, mean: Some(&means), curvature: None, seed };
    let gram = features.moments(&sketch)?.gram;
    let (rounding, norm) = features.rounding(&gram)?;
    // Corrections to a singular system stay finite with this α. Residuals use the true one.
    let floor = 1e-12 * norm.max(1e-100);
    let (mut functions, mut iterations, mut residual) = (Array::zeros(m + 1, q), 0, 0.0_f64);
    for group in groups(alphas, 4.0) {
        let alphas: Vec<f64> = group.iter().map(|&target| alphas[target]).collect();
        let mut root = engine.convert(&gram)?;
        engine.add_to_diagonal(&mut root, alphas[0].max(floor).max(rounding))?;
        if !engine.cholesky(&mut root)? {
            return Ok(None);
        }
        let first = |i: usize, j: usize| sums[i][group[j]] - mean(i) * ones[group[j]];
        let first = features.whiten(engine.upload(&Array::from_fn(m, group.len(), first))?)?;
        let system = System { features, mean: &means, root, group: &group, alphas, floor };
        let (found, steps, error) = system.solve(first, limits)?;
        let unfinished = error > limits.tolerance && steps < limits.iterations;
        if unfinished && features.precision == Precision::Single {
            return Ok(None);
        }
        for (j, &target) in group.iter().enumerate() {
            (0..=m).for_each(|i| functions[i][target] = found[i][j]);
        }
        (iterations, residual) = (iterations.max(steps), residual.max(error));
    }
    let report = FitReport::exact("nystroem", String::new());
    let report = limits.finish_report(report, iterations, residual, functions.is_finite())?;
    Ok(Some((functions, report)))
}

/// The system for some targets, in the unknowns u = Rᵀw, where RRᵀ is the preconditioner.
struct System<'a, E: Normal> {
    features: &'a Features<'a, E>,
    /// The weighted mean of K(Z, x), or 0 if there is no intercept.
    mean: &'a E::Mat<f64>,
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

    fn functions(&self, w: E::Mat<f64>) -> Result<Array> {
        let (engine, a) = (self.features.engine, self.features.coefficients(w)?);
        let means = engine.download(&engine.product(Op::Transposed(self.mean), Op::Plain(&a))?)?;
        let intercepts = Vec::from_iter(means.values().iter().map(|mean| 0.0 - mean));
        Ok(engine.download(&a)?.with_row(&intercepts))
    }

    /// The objective's gradient in u, in float64, or without the targets, its Hessian times u.
    fn gradient(&self, u: &E::Mat<f64>, targets: bool) -> Result<E::Mat<f64>> {
        let (features, engine, w) = (self.features, self.features.engine, self.weights(u)?);
        let (precision, least) =
            if targets { (Precision::Double, 0.0) } else { (features.precision, self.floor) };
        let targets = self.group.iter().map(|&target| targets.then_some(target)).collect();
        let functions = self.functions(engine.convert(&w)?)?;
        let reply = features.reduce(Sum::Square { targets, precision }, functions)?;
        let mut gradient = features.whiten(features.centered(reply, Some(self.mean))?)?;
        engine.combine(&mut gradient, &w, |j| (1.0, self.alphas[j].max(least)))?;
        engine.solve_triangular(Op::Plain(&self.root), &mut gradient).map(|()| gradient)
    }

    /// The size of each function's coefficients, to which its rounding is proportional.
    fn sizes(&self, u: &E::Mat<f64>) -> Result<Vec<f64>> {
        self.features.engine.column_norms(&self.features.coefficients(self.weights(u)?)?)
    }

    /// From the gradient in w at 0: the functions, the steps, and the worst relative residual.
    fn solve(&self, mut gradient: E::Mat<f64>, limits: Limits) -> Result<(Array, usize, f64)> {
        let (engine, roundoff) = (self.features.engine, self.features.precision.roundoff());
        engine.solve_triangular(Op::Plain(&self.root), &mut gradient)?;
        let mut u = engine.zeros(self.root.rows(), self.group.len())?;
        // The targets are scaled to about 1, so a gradient below this is only rounding error.
        let whole =
            Vec::from_iter(engine.column_norms(&gradient)?.iter().map(|norm| norm.max(1e-6)));
        let worst = |norms: &[f64]| {
            norms.iter().zip(&whole).map(|(norm, whole)| norm / whole).fold(0.0, f64::max)
        };
        // How far a round's own residual was from the checked one, for each unit of its size.
        let mut drifts: Option<Vec<f64>> = None;
        let (mut error, mut steps) = (f64::INFINITY, 0);
        while error > limits.target_residual && steps < limits.iterations {
            let goal = |(norm, whole): (f64, &f64)| {
                (0.8 * limits.target_residual * whole).max(100.0 * roundoff * norm)
            };
            let goals =
                Vec::from_iter(engine.column_norms(&gradient)?.into_iter().zip(&whole).map(goal));
            let reached = RefCell::new(Vec::new());
            let watch = |norms: &[f64]| {
                reached.replace(norms.to_vec());
                engine.report("solving", worst(norms).ln() / limits.target_residual.ln())
            };
            let stop = Stop { goals: &goals, iterations: limits.iterations - steps, watch: &watch };
            let (apply, copy) = (|u: &_| self.gradient(u, false), |r: &_| engine.convert(r));
            let mut round = conjugate_gradients(engine, &apply, &copy, &gradient, &stop)?;
            steps += round.iterations;
            let (reached, sizes) = (reached.take(), self.sizes(&round.solution)?);
            engine.combine(&mut round.solution, &u, |_| (-1.0, 1.0))?;
            if let Some(drifts) = drifts.as_ref().filter(|_| roundoff > f64::EPSILON) {
                // A small correction has so little rounding error that a generous bound can replace
                // a float64 pass.
                let bound = |j: usize| reached[j] + 4.0 * drifts[j] * sizes[j];
                let bound = worst(&Vec::from_iter((0..sizes.len()).map(bound)));
                if bound <= limits.target_residual {
                    (u, error) = (round.solution, bound);
                    break;
                }
            }
            gradient =
                engine.stage("checking in float64", || self.gradient(&round.solution, true))?;
            let norms = engine.column_norms(&gradient)?;
            let drift = |j: usize| (norms[j] + reached[j]) / sizes[j].max(f64::MIN_POSITIVE);
            drifts.get_or_insert_with(|| (0..sizes.len()).map(drift).collect());
            let (before, after) = (error, worst(&norms));
            if after < before {
                (u, error) = (round.solution, after);
            }
            if after >= 0.7 * before {
                break;
            }
        }
        Ok((self.functions(self.weights(&u)?)?, steps, error))
    }
}
