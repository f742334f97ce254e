//! Iterative refinement. Each round solves for a correction, and then checks the residual against the
//! float64 kernel. So inexact products can slow a fit, but not spoil it.

use super::system::{Estimate, System};
use super::{Limits, Problem};
use crate::data::Precision;
use crate::engine::{Budget, Engine, Real};
use crate::error::Result;
use crate::kernel::Statistic;
use crate::solver::block_cg::block_conjugate_gradients;
use crate::solver::cg::{Krylov, Map, Stop, conjugate_gradients};
use crate::solver::row_weights::RowWeights;

/// The rows on which approximate products are compared with direct float64 sums, where all would cost too much.
const CHECKED_ROWS: usize = 384;
/// The rows of each kind that are likely to round worst, and are checked as well.
const EXTREME_ROWS: usize = 24;

/// Targets that are solved together, with their current estimate.
pub struct TargetGroup<'a, E: Engine> {
    pub system: System<'a, E>,
    pub estimate: Estimate<E>,
    pub iterations: usize,
}

pub struct Solver<'a, E: Engine> {
    pub engine: &'a E,
    pub problem: &'a Problem<'a>,
    pub row_weights: &'a RowWeights<'a, E>,
    pub limits: Limits,
    /// The least α that corrections are solved with. It keeps those of a singular system finite,
    /// and leaves the solution of a sound one as it is, since residuals use the true α.
    pub floor: f64,
    /// The weighted trace of K, which bounds its eigenvalues.
    pub trace: f64,
    /// What is left for tiles and the preconditioner.
    pub budget: Budget,
}

/// How accurate an operator's products are. Those that are not exact come with the float64 operator
/// that checks them.
pub enum Products<'a, O> {
    Exact,
    /// Float32 tiles, whose residual is checked on every row if a sample shows that it must be.
    Rounded(&'a O),
    /// Fast sums, whose residual is only ever checked on a sample.
    Approximate(&'a O),
}

impl<O> Clone for Products<'_, O> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O> Copy for Products<'_, O> {}

type Method<'a, M> = &'a dyn Fn(&dyn Fn(&M) -> Result<M>, &M, &Stop) -> Result<Krylov<M>>;

impl<E: Engine> Solver<'_, E> {
    pub fn is_unfinished(&self, target_group: &TargetGroup<E>) -> bool {
        target_group.estimate.error > self.limits.target_residual
            && target_group.iterations < self.limits.iterations
    }

    pub fn min_alpha(&self) -> f64 {
        self.problem.alphas.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// The budget that is left after float32 tiles, if those are worth trying.
    pub fn single_budget(&self) -> Option<Budget> {
        let Problem { formula, rows, range, .. } = self.problem;
        let cost = self.engine.cost::<f32>(formula, rows);
        // Rounding moves the eigenvalues by about this. A smaller α can work only if K itself is
        // well conditioned, and that is worth trying only when tiles are expensive.
        let norm = self
            .engine
            .diagonal(formula, rows)
            .iter()
            .map(|entry| entry * entry)
            .sum::<f64>()
            .sqrt();
        let promising = cost.cacheable_bytes > 0
            || self.min_alpha() > 30.0 * Precision::Single.roundoff() * norm;
        self.budget
            .spend(cost.bytes as f64, "")
            .ok()
            .filter(|_| promising && *range == Precision::Single)
    }

    /// Refines a group's estimate by conjugate gradients. Returns false if they broke down.
    pub fn conjugate_gradients<T: Real>(
        &self,
        target_group: &mut TargetGroup<E>,
        k: &E::Operator<'_, T>,
        products: Products<E::Operator<'_, f64>>,
        precondition: Map<E::Mat<f64>>,
    ) -> Result<bool> {
        let centered = |residual: &E::Mat<f64>| {
            let mut result = precondition(residual)?;
            self.row_weights.center(&mut result).map(|_| result)
        };
        let alphas = &target_group.system.alphas;
        let shared = alphas.len() > 1 && alphas.iter().all(|&alpha| alpha == alphas[0]);
        let method = if shared { block_conjugate_gradients } else { conjugate_gradients };
        self.refine(target_group, k, products, &|a, b, stop| {
            method(self.engine, a, &centered, b, stop)
        })
    }

    /// Improves a group's estimate by iterative refinement, for as long as that helps. Returns false
    /// if the method broke down.
    pub fn refine<T: Real>(
        &self,
        target_group: &mut TargetGroup<E>,
        k: &E::Operator<'_, T>,
        products: Products<E::Operator<'_, f64>>,
        method: Method<E::Mat<f64>>,
    ) -> Result<bool> {
        let (engine, target_residual) = (self.engine, self.limits.target_residual);
        while self.is_unfinished(target_group) {
            let TargetGroup { system, estimate, iterations } = target_group;
            let norms = engine.column_norms(&estimate.residual)?;
            let goal = |j: usize| {
                // No round asks for more digits than the tiles have, or for too few to be worth
                // checking.
                let wanted = 0.7 * target_residual * system.norms[j];
                if norms[j] <= wanted {
                    wanted
                } else {
                    wanted.clamp(100.0 * T::PRECISION.roundoff() * norms[j], norms[j] / 4.0)
                }
            };
            let watch = |norms: &[f64]| {
                let worst = norms
                    .iter()
                    .zip(&system.norms)
                    .map(|(norm, whole)| norm / whole)
                    .fold(target_residual, f64::max);
                engine.report("solving", worst.ln() / target_residual.ln())
            };
            let goals: Vec<f64> = (0..norms.len()).map(goal).collect();
            let stop = Stop {
                goals: &goals,
                iterations: self.limits.iterations - *iterations,
                watch: &watch,
            };
            let round = method(&|u| system.apply(k, self.floor, u), &estimate.residual, &stop)?;
            *iterations += round.iterations;

            let next = self.advance(system, estimate, round.solution, k, products)?;
            let gained = next.error < 0.7 * estimate.error;
            // If conjugate gradients ran out of iterations, they have still lowered the objective,
            // even if not the residual.
            if next.error < estimate.error
                || (*iterations == self.limits.iterations && next.error < 10.0 * estimate.error)
            {
                *estimate = next;
            }
            if round.broke_down || !gained {
                return Ok(!round.broke_down || estimate.error <= self.limits.tolerance);
            }
        }
        Ok(true)
    }

    /// The estimate after a step, with its error under the true kernel.
    pub fn advance<T: Real>(
        &self,
        system: &System<E>,
        from: &Estimate<E>,
        mut step: E::Mat<f64>,
        k: &E::Operator<'_, T>,
        products: Products<E::Operator<'_, f64>>,
    ) -> Result<Estimate<E>> {
        let engine = self.engine;
        self.row_weights.center(&mut step)?;
        let mut u = engine.convert(&from.u)?;
        engine.combine(&mut u, &step, |_| (1.0, 1.0))?;
        let exact = match products {
            Products::Rounded(exact) => exact,
            Products::Exact => {
                let fitted = engine.apply_symmetric(k, &self.row_weights.weighted(&u)?)?;
                return system.estimate(u, fitted, vec![0.0; from.rounding.len()]);
            }
            Products::Approximate(exact) => {
                let coefficients = self.row_weights.weighted(&u)?;
                let fitted = engine.apply_symmetric(k, &coefficients)?;
                let errors = self.rounding(exact, &coefficients, &fitted)?;
                // Unlike rounding, the error of a fast sum is smooth and can align with the residual.
                let mut estimate = system.estimate(u, fitted, vec![0.0; errors.len()])?;
                let relative = errors.iter().zip(&system.norms).map(|(error, whole)| error / whole);
                estimate.error += relative.fold(0.0, f64::max);
                return Ok(estimate);
            }
        };
        if self.problem.len() > 8 * CHECKED_ROWS {
            let step = self.row_weights.weighted(&step)?;
            let mut fitted = engine.apply_symmetric(k, &step)?;
            let added = self.rounding(exact, &step, &fitted)?;
            let rounding: Vec<f64> = added
                .iter()
                .zip(&from.rounding)
                .map(|(added, so_far)| added.hypot(*so_far))
                .collect();
            if rounding
                .iter()
                .zip(&system.norms)
                .all(|(rounding, whole)| *rounding <= 0.7 * self.limits.target_residual * whole)
            {
                engine.combine(&mut fitted, &from.fitted, |_| (1.0, 1.0))?;
                return system.estimate(u, fitted, rounding);
            }
        }
        engine.stage("checking in float64", || system.check(exact, u))
    }

    /// For each column, the norm of D(Ka − `rounded`), estimated from a sample of the rows with a
    /// safety margin.
    fn rounding(
        &self,
        exact: &E::Operator<'_, f64>,
        a: &E::Mat<f64>,
        rounded: &E::Mat<f64>,
    ) -> Result<Vec<f64>> {
        let (engine, problem, rows) = (self.engine, self.problem, &self.problem.rows);
        let mut sample: Vec<usize> = rows.evenly_spaced_positions(CHECKED_ROWS).collect();
        let mut shares = vec![rows.len() as f64 / sample.len() as f64; sample.len()];
        // A sample can miss a few rows of large weight, large norm or great distance, so those are
        // checked too.
        let diagonal = engine.diagonal(problem.formula, rows);
        let size = |row: usize| problem.weight(row) * diagonal[row].abs();
        let remoteness =
            |row: usize| Statistic::SquaredDistance.of(rows.row(row), rows.row(0), None);
        for measure in [&size as &dyn Fn(usize) -> f64, &remoteness] {
            let mut ranked: Vec<(f64, usize)> =
                (0..rows.len()).map(|row| (measure(row), row)).collect();
            ranked.select_nth_unstable_by(EXTREME_ROWS, |a, b| b.0.total_cmp(&a.0));
            sample.extend(ranked[..EXTREME_ROWS].iter().map(|&(_, row)| row));
        }
        shares.resize(sample.len(), 1.0);

        let mut gap = engine.apply(exact, &rows.select(sample.iter().copied()), a)?;
        engine.combine(&mut gap, &engine.select_rows(rounded, &sample)?, |_| (1.0, -1.0))?;
        let factor = |(&row, share): (&usize, f64)| 1.25 * (share * problem.weight(row)).sqrt();
        engine.scale_rows(
            &mut gap,
            &engine.upload(&Vec::from_iter(sample.iter().zip(shares).map(factor)).into())?,
        )?;
        engine.column_norms(&gap)
    }
}
