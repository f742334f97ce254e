//! The dual system by Krylov methods. The kernel matrix is cached only if it fits and that saves
//! time.
//!
//! Tiles start in float32. Each round solves for a correction and then checks the residual against
//! the float64 kernel, so rounding can slow a fit but not spoil it. When rounds stop gaining, the
//! tiles are promoted to float64; when the matrix proves indefinite, MINRES takes over.

use super::system::{Estimate, System};
use super::{Limits, Outcome, Problem};
use crate::data::Precision;
use crate::engine::{Budget, Cost, Engine, Real, Shaped};
use crate::error::Result;
use crate::kernel::Statistic;
use crate::solver::block_cg::block_conjugate_gradients;
use crate::solver::cg::{Krylov, Stop, conjugate_gradients};
use crate::solver::minres::minres;
use crate::solver::pivoted_cholesky::{PROPOSALS, PivotedCholesky};
use crate::solver::preconditioner::LowRank;
use crate::solver::row_weights::RowWeights;

/// Targets whose α lie within this ratio share a preconditioner, and so every pass over K.
const ALPHA_RATIO: f64 = 16.0;
/// The rows on which float32 tiles are compared with float64 ones, where all would cost too much.
const CHECKED_ROWS: usize = 384;
/// The rows of each kind that are likely to round worst, and are checked as well.
const EXTREME_ROWS: usize = 24;
/// The preconditioner grows until it has cost this fraction of the remaining iterations. Its cost
/// rises as the square of the rank, and the iterations fall as about its root, so the best fraction
/// of the time is ¼. Its multiply-adds are slower than those of a pass, so the fraction of
/// multiply-adds is smaller.
const SETUP_SHARE: f64 = 0.15;

/// Targets that are solved together, with their current estimate.
struct TargetGroup<'a, E: Engine> {
    system: System<'a, E>,
    estimate: Estimate<E>,
    iterations: usize,
}

struct Solver<'a, E: Engine> {
    engine: &'a E,
    problem: &'a Problem<'a>,
    row_weights: &'a RowWeights<'a, E>,
    limits: Limits,
    /// The least α that corrections are solved with. It keeps those of a singular system finite,
    /// and leaves the solution of a sound one as it is, since residuals use the true α.
    floor: f64,
    /// What is left for tiles and the preconditioner.
    budget: Budget,
}

pub fn solve<E: Engine>(
    engine: &E,
    problem: &Problem,
    limits: Limits,
    budget: Budget,
) -> Result<Outcome> {
    let (formula, rows) = (problem.formula, &problem.rows);
    let exact_bytes = engine.cost::<f64>(formula, rows).bytes as f64;
    let budget = budget.spend(
        exact_bytes + problem.vectors(22),
        &format!("kernel ridge on {} rows", problem.len()),
    )?;
    let row_weights =
        RowWeights::new(engine, problem.len(), problem.weights.as_deref(), problem.intercept)?;
    let target_group = |group| {
        let system = System::new(engine, problem, &row_weights, group)?;
        Ok(TargetGroup { estimate: system.start()?, system, iterations: 0 })
    };
    let mut target_groups =
        problem.groups(ALPHA_RATIO).into_iter().map(target_group).collect::<Result<Vec<_>>>()?;
    let diagonal = engine.diagonal(formula, rows).into_iter().enumerate();
    let floor = 1e-12 * diagonal.map(|(row, entry)| problem.weight(row) * entry.abs()).sum::<f64>();
    let solver = Solver { engine, problem, row_weights: &row_weights, limits, floor, budget };
    let mut exact = engine.operator::<f64>(formula, rows.clone())?;

    let (mut method, mut detail) = ("cg", String::new());
    let mut definite = !formula.is_indefinite();
    if definite && let Some(budget) = solver.single_budget() {
        let mut k = engine.operator::<f32>(formula, rows.clone())?;
        detail = solver.conjugate(&mut target_groups, &mut k, Some(&exact), budget)?.0;
    }
    if definite && target_groups.iter().any(|target_group| solver.is_unfinished(target_group)) {
        (detail, definite) =
            solver.conjugate::<f64>(&mut target_groups, &mut exact, None, budget)?;
    }
    if !definite {
        (method, detail) = ("minres", "; the kernel is indefinite".into());
        engine.stage("computing the kernel matrix", || {
            engine.cache_tiles(&mut exact, budget.left() as usize)
        })?;
        for target_group in &mut target_groups {
            solver.refine::<f64>(target_group, &exact, None, &|a, b, stop| {
                minres(engine, a, b, stop)
            })?;
        }
    }

    let mut outcome =
        Outcome { solution: problem.zero_solution(), method, detail, iterations: 0, residual: 0.0 };
    for target_group in &target_groups {
        target_group.system.write_solution(&target_group.estimate, &mut outcome.solution)?;
        outcome.iterations = outcome.iterations.max(target_group.iterations);
        outcome.residual = outcome.residual.max(target_group.estimate.error);
    }
    Ok(outcome)
}

type Method<'a, M> = &'a dyn Fn(&dyn Fn(&M) -> Result<M>, &M, &Stop) -> Result<Krylov<M>>;

impl<E: Engine> Solver<'_, E> {
    fn is_unfinished(&self, target_group: &TargetGroup<E>) -> bool {
        target_group.estimate.error > self.limits.target_residual
            && target_group.iterations < self.limits.iterations
    }

    fn min_alpha(&self) -> f64 {
        self.problem.alphas.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// The budget that is left after float32 tiles, if those are worth trying.
    fn single_budget(&self) -> Option<Budget> {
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

    /// Runs conjugate gradients on tiles in `T`. Returns a description of the set-up, and whether
    /// the matrix still looks positive definite.
    fn conjugate<T: Real>(
        &self,
        target_groups: &mut [TargetGroup<E>],
        k: &mut E::Operator<'_, T>,
        exact: Option<&E::Operator<'_, f64>>,
        budget: Budget,
    ) -> Result<(String, bool)> {
        let (engine, n) = (self.engine, self.problem.len());
        let cost = engine.cost::<T>(self.problem.formula, &self.problem.rows);
        let (low_rank, mean_remaining) = self.low_rank(k, cost, budget)?;
        let min_shift = low_rank.min_shift(engine)?;
        if exact.is_some() && self.min_alpha() + mean_remaining < min_shift {
            return Ok((String::new(), true));
        }
        let spare = (budget.left() - LowRank::<E, T>::bytes(n, low_rank.rank())).max(0.0) as usize;
        engine.stage("computing the kernel matrix", || engine.cache_tiles(k, spare))?;

        let mut definite = true;
        for target_group in
            target_groups.iter_mut().filter(|target_group| self.is_unfinished(target_group))
        {
            let shift =
                (target_group.system.alphas[0].max(self.floor) + mean_remaining).max(min_shift);
            let Some(preconditioner) = low_rank.shifted(engine, shift)? else {
                definite = false;
                continue;
            };
            let precondition = |residual: &E::Mat<f64>| {
                let mut result = preconditioner.apply(residual)?;
                self.row_weights.center(&mut result).map(|_| result)
            };
            let alphas = &target_group.system.alphas;
            let shared = alphas.len() > 1 && alphas.iter().all(|&alpha| alpha == alphas[0]);
            let method = if shared { block_conjugate_gradients } else { conjugate_gradients };
            definite &= self.refine(target_group, k, exact, &|a, b, stop| {
                method(engine, a, &precondition, b, stop)
            })?;
        }
        let kept = match cost.cacheable_bytes {
            all if all > 0 && spare >= all => "kept",
            all if all > 0 && spare * 100 >= all => &format!("{} % kept", spare * 100 / all),
            _ => "recomputed",
        };
        let detail = format!(
            "; it used a preconditioner of rank {} and float{} tiles, {kept}",
            low_rank.rank(),
            8 * size_of::<T>()
        );
        Ok((detail, definite))
    }

    /// The preconditioner's factor, and the mean of the diagonal that it leaves.
    fn low_rank<T: Real>(
        &self,
        k: &E::Operator<'_, T>,
        cost: Cost,
        budget: Budget,
    ) -> Result<(LowRank<E, T>, f64)> {
        let (engine, problem, n) = (self.engine, self.problem, self.problem.len());
        let (cacheable, word) = (cost.cacheable_bytes as f64, size_of::<T>() as f64 / 4.0);
        // Cached tiles come first if all of them fit, since each saves time in every iteration.
        let available = (budget.left() - cacheable)
            .max(budget.left() / if cacheable < 0.95 * budget.left() { 20.0 } else { 3.0 });
        let fits = |rank: usize| {
            LowRank::<E, T>::bytes(n, rank) + (2 * n * PROPOSALS.min(rank) * size_of::<T>()) as f64
                <= available
        };
        let capacity = (1..=n).take_while(|&rank| fits(rank)).count();
        let cached_share = if cacheable > 0.0 { (budget.left() / cacheable).min(1.0) } else { 0.0 };
        let entry = cached_share * cost.cached_entry + (1.0 - cached_share) * cost.entry;
        let pass = (n as f64).powi(2) * (entry / 2.0 + word * problem.alphas.len() as f64);

        let mut pivoted = PivotedCholesky::new(
            engine,
            problem.formula,
            &problem.rows,
            problem.weights.as_deref(),
            capacity,
            self.limits.seed,
        )?;
        let mut remaining = pivoted.remaining();
        while let added @ 1.. = pivoted.grow(k)? {
            // What a pivot now removes from the trace is about half of the largest remaining
            // eigenvalue.
            let before = std::mem::replace(&mut remaining, pivoted.remaining());
            let largest = 2.0 * (before - remaining) / added as f64;
            let smallest = self.min_alpha() + 0.03 * remaining / n as f64;
            let iterations =
                0.5 * (2.0 / self.limits.target_residual).ln() * (1.0 + largest / smallest).sqrt();
            let rank = pivoted.factor.columns() as f64;
            let spent =
                n as f64 * rank * (word * rank + cost.entry) / (SETUP_SHARE * iterations * pass);
            engine.report("preconditioning", spent.max((rank / capacity as f64).powi(2)))?;
            if spent >= 1.0 || remaining <= self.min_alpha() {
                break;
            }
        }
        // Each row's shift follows what is left of its own diagonal entry, within bounds that keep
        // the identity well conditioned.
        let (alpha, mean) = (
            problem.alphas.iter().copied().fold(self.floor, f64::max).max(f64::MIN_POSITIVE),
            remaining / n as f64,
        );
        let shift = |row: usize| alpha + 0.9 * pivoted.sampling_weight(row) + 0.1 * mean;
        let scales = (0..n).map(|row| ((alpha + mean) / shift(row)).sqrt()).collect();
        let mut factor = pivoted.factor;
        self.row_weights.apply_weights(&mut factor)?;
        self.row_weights.center(&mut factor)?;
        Ok((
            engine
                .stage("inverting the preconditioner", || LowRank::new(engine, factor, scales))?,
            remaining / n as f64,
        ))
    }

    /// Improves a group's estimate by iterative refinement, for as long as that helps. If the tiles
    /// are not float64, `exact` checks the residual. Returns false if the method broke down.
    fn refine<T: Real>(
        &self,
        target_group: &mut TargetGroup<E>,
        k: &E::Operator<'_, T>,
        exact: Option<&E::Operator<'_, f64>>,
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

            let next = self.advance(system, estimate, round.solution, k, exact)?;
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
    fn advance<T: Real>(
        &self,
        system: &System<E>,
        from: &Estimate<E>,
        mut step: E::Mat<f64>,
        k: &E::Operator<'_, T>,
        exact: Option<&E::Operator<'_, f64>>,
    ) -> Result<Estimate<E>> {
        let engine = self.engine;
        self.row_weights.center(&mut step)?;
        let mut u = engine.convert(&from.u)?;
        engine.combine(&mut u, &step, |_| (1.0, 1.0))?;
        let Some(exact) = exact else {
            let fitted = engine.apply_symmetric(k, &self.row_weights.weighted(&u)?)?;
            return system.estimate(u, fitted, vec![0.0; from.rounding.len()]);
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
