//! Conjugate gradients on fast sums, in about linear time.
//!
//! The coefficients cancel heavily, so the sums must be far more accurate than the fit. After each
//! round, direct sums on sampled rows measure what the fast sums have added to the residual. If that
//! is too much, they are planned again more tightly.

use super::Limits;
use super::preconditioning::{expected_iterations, largest_left};
use super::refinement::{Products, Solver, TargetGroup};
use crate::engine::{Budget, Engine, FastSum, MIN_FAST_RTOL, Shaped, VecchiaFactor};
use crate::error::Result;
use crate::solver::pivoted_cholesky::{PROPOSALS, PivotedCholesky};

/// The size of the sample on which a low-rank preconditioner is tried.
const TRIAL_ROWS: usize = 2048;
/// The iterations that Vecchia's preconditioner usually takes where it suits.
const USUAL_ITERATIONS: f64 = 40.0;
/// After this many, it does not suit. That happens with very smooth kernels and hardly any α.
const MAX_VECCHIA_ITERATIONS: usize = 600;

impl<E: Engine> Solver<'_, E> {
    /// Solves as far as fast sums allow. Returns a description of the set-up, unless they do not pay.
    pub fn accelerated(
        &self,
        groups: &mut [TargetGroup<E>],
        k: &mut E::Operator<'_, f64>,
    ) -> Result<Option<String>> {
        let (engine, problem) = (self.engine, self.problem);
        let columns = groups.iter().map(|group| group.system.alphas.len()).max().unwrap_or(1);
        // The error must stay well below α, or the system could become indefinite.
        let by_alpha = 0.1 * self.min_alpha().max(self.floor) / self.trace;
        let mut rtol = (self.limits.target_residual / 100.0).min(by_alpha).max(MIN_FAST_RTOL);
        let (mut detail, bytes) = (None, 0.6 * self.budget.left());
        while let Some(fast) = engine.accelerate(k, problem.formula, columns, rtol, bytes)? {
            if detail.is_none() && self.are_single_tiles_faster(fast, columns) {
                break;
            }
            let products = Products::Approximate(&*k);
            for group in groups.iter_mut().filter(|group| group.iterations > 0) {
                let step = engine.zeros(problem.len(), group.system.alphas.len())?;
                group.estimate = self.advance(&group.system, &group.estimate, step, k, products)?;
            }
            let budget = self.budget.hold(fast.bytes);
            let mut preconditioner = "Vecchia's preconditioner".to_owned();
            let tried_vecchia = self.suits_vecchia(budget)?;
            if tried_vecchia {
                self.with_vecchia(groups, k)?;
            }
            let is_slow = |group: &TargetGroup<E>| {
                self.is_unfinished(group) && group.iterations >= MAX_VECCHIA_ITERATIONS
            };
            if !tried_vecchia || groups.iter().any(is_slow) {
                let (low_rank, mean_remaining) = self.low_rank(k, Some(fast), budget)?;
                self.with_low_rank(groups, k, products, &low_rank, mean_remaining)?;
                preconditioner = format!("a preconditioner of rank {}", low_rank.rank());
            }
            detail = Some(format!("; it used {} and {preconditioner}", fast.name));
            if rtol == MIN_FAST_RTOL || !groups.iter().any(|group| self.is_unfinished(group)) {
                break;
            }
            rtol = (rtol / 100.0).max(MIN_FAST_RTOL);
        }
        // With no memory for a plan, the operator goes back to its tiles.
        engine.accelerate(k, problem.formula, columns, rtol, 0.0)?;
        Ok(detail)
    }

    fn are_single_tiles_faster(&self, fast: FastSum, columns: usize) -> bool {
        let cost = self.engine.cost::<f32>(self.problem.formula, &self.problem.rows);
        let entry = if cost.cacheable_bytes > 0 { cost.cached_entry } else { cost.entry };
        let pass = (self.problem.len() as f64).powi(2) * (entry / 2.0 + columns as f64);
        self.single_budget().is_some() && pass < fast.cost
    }

    /// Whether Vecchia's factor can be had, and no factor of low rank would do as well. The latter is
    /// judged on a sample, whose spectrum is that of all the rows scaled down.
    fn suits_vecchia(&self, budget: Budget) -> Result<bool> {
        let (engine, problem, n) = (self.engine, self.problem, self.problem.len());
        if !engine.has_vecchia(problem.formula, &problem.rows)
            || VecchiaFactor::bytes(n) > budget.left()
        {
            return Ok(false);
        }
        let sample = problem.rows.evenly_spaced(TRIAL_ROWS);
        let (k, scale) = (
            engine.operator::<f64>(problem.formula, sample.clone())?,
            n as f64 / sample.len() as f64,
        );
        let capacity = PROPOSALS.min((budget.left() / (32 * n) as f64) as usize);
        let mut pivoted = PivotedCholesky::<E, f64>::new(
            engine,
            problem.formula,
            &sample,
            None,
            capacity,
            self.limits.seed,
        )?;
        let mut largest = f64::INFINITY;
        while let Some(left) = largest_left(&mut pivoted, &k)? {
            largest = left;
        }
        let (largest, alpha) =
            (scale * largest.min(pivoted.remaining()), self.min_alpha().max(self.floor));
        let is_full = pivoted.factor.columns() == capacity;
        Ok(is_full
            && expected_iterations(largest, alpha, self.limits.target_residual) > USUAL_ITERATIONS)
    }

    fn with_vecchia(&self, groups: &mut [TargetGroup<E>], k: &E::Operator<'_, f64>) -> Result<()> {
        let (engine, problem) = (self.engine, self.problem);
        let iterations = self.limits.iterations.min(MAX_VECCHIA_ITERATIONS);
        let solver = Solver { limits: Limits { iterations, ..self.limits }, ..*self };
        // With D the roots of the weights, DKD + αI = D(K + αD⁻²)D.
        let inverse_roots =
            Vec::from_iter((0..problem.len()).map(|row| problem.weight(row).sqrt().recip()));
        let inverse_roots = engine.upload(&inverse_roots.into())?;
        for group in groups.iter_mut().filter(|group| solver.is_unfinished(group)) {
            let alpha = group.system.alphas[0].max(self.floor);
            let noise = Vec::from_iter((0..problem.len()).map(|row| alpha / problem.weight(row)));
            let factor = engine.stage("preconditioning", || {
                engine.vecchia(problem.formula, &problem.rows, &noise)
            })?;
            let precondition = |residual: &E::Mat<f64>| {
                let mut scaled: E::Mat<f64> = engine.convert(residual)?;
                engine.scale_rows(&mut scaled, &inverse_roots)?;
                let mut solution = engine.upload(&factor.solve(&engine.download(&scaled)?))?;
                engine.scale_rows(&mut solution, &inverse_roots).map(|()| solution)
            };
            solver.conjugate_gradients(group, k, Products::Approximate(k), &precondition)?;
        }
        Ok(())
    }
}
