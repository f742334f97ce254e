//! The dual system by Krylov methods. The kernel matrix is cached only if it fits and that saves
//! time.
//!
//! Fast sums are used where they pay. Otherwise tiles start in float32. When rounds of refinement stop
//! gaining, float64 tiles take over, and when the matrix proves indefinite, MINRES does.

use super::refinement::{Products, Solver, TargetGroup};
use super::system::System;
use super::{Limits, Outcome, Problem};
use crate::engine::{Budget, Engine, Real};
use crate::error::Result;
use crate::solver::minres::minres;
use crate::solver::preconditioner::LowRank;
use crate::solver::row_weights::RowWeights;

/// Targets whose α lie within this ratio share a preconditioner, and so every pass over K.
const ALPHA_RATIO: f64 = 16.0;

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
    let trace = diagonal.map(|(row, entry)| problem.weight(row) * entry.abs()).sum::<f64>();
    let floor = 1e-12 * trace;
    let solver =
        Solver { engine, problem, row_weights: &row_weights, limits, floor, trace, budget };

    let mut exact = engine.operator::<f64>(formula, rows.clone())?;
    let (mut method, mut detail) = ("cg", String::new());
    let mut definite = !formula.is_indefinite();
    if definite && let Some(accelerated) = solver.accelerated(&mut target_groups, &mut exact)? {
        detail = accelerated;
    }
    // Float32 tiles cannot improve on what fast sums have reached.
    if definite
        && detail.is_empty()
        && let Some(budget) = solver.single_budget()
    {
        let mut k = engine.operator::<f32>(formula, rows.clone())?;
        detail = solver.conjugate(&mut target_groups, &mut k, Products::Rounded(&exact), budget)?.0;
    }
    if definite && target_groups.iter().any(|target_group| solver.is_unfinished(target_group)) {
        (detail, definite) =
            solver.conjugate::<f64>(&mut target_groups, &mut exact, Products::Exact, budget)?;
    }
    if !definite {
        (method, detail) = ("minres", "; the kernel is indefinite".into());
        engine.stage("computing the kernel matrix", || {
            engine.cache_tiles(&mut exact, budget.left() as usize)
        })?;
        for target_group in &mut target_groups {
            solver.refine::<f64>(target_group, &exact, Products::Exact, &|a, b, stop| {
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

impl<E: Engine> Solver<'_, E> {
    /// Runs conjugate gradients on tiles in `T`. Returns a description of the set-up, and whether
    /// the matrix still looks positive definite.
    fn conjugate<T: Real>(
        &self,
        target_groups: &mut [TargetGroup<E>],
        k: &mut E::Operator<'_, T>,
        products: Products<E::Operator<'_, f64>>,
        budget: Budget,
    ) -> Result<(String, bool)> {
        let (engine, n) = (self.engine, self.problem.len());
        let cost = engine.cost::<T>(self.problem.formula, &self.problem.rows);
        let (low_rank, mean_remaining) = self.low_rank(k, None, budget)?;
        let min_shift = low_rank.min_shift(engine)?;
        if matches!(products, Products::Rounded(_)) && self.min_alpha() + mean_remaining < min_shift
        {
            return Ok((String::new(), true));
        }
        let spare = (budget.left() - LowRank::<E, T>::bytes(n, low_rank.rank())).max(0.0) as usize;
        engine.stage("computing the kernel matrix", || engine.cache_tiles(k, spare))?;

        let definite = self.with_low_rank(target_groups, k, products, &low_rank, mean_remaining)?;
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
}
