//! The low-rank preconditioner: how large to make it, and conjugate gradients with it.

use super::refinement::{Products, Solver, TargetGroup};
use crate::engine::{Budget, Engine, FastSum, Real, Shaped};
use crate::error::Result;
use crate::solver::pivoted_cholesky::{PROPOSALS, PivotedCholesky};
use crate::solver::preconditioner::LowRank;

/// The preconditioner grows until it has cost this fraction of the remaining iterations. Its cost
/// rises as the square of the rank, and the iterations fall as about its root, so the best fraction
/// of the time is ¼. Its multiply-adds are slower than those of a pass, so the fraction of
/// multiply-adds is smaller.
const SETUP_SHARE: f64 = 0.15;
const MANY_ITERATIONS: f64 = 500.0;

/// Adds a block of pivots, and estimates the largest eigenvalue that the factor still leaves. Gives
/// `None` once the factor is full or exact.
pub fn largest_left<E: Engine, T: Real>(
    pivoted: &mut PivotedCholesky<E, T>,
    k: &E::Operator<'_, T>,
) -> Result<Option<f64>> {
    let (before, added) = (pivoted.remaining(), pivoted.grow(k)?);
    // What a pivot now removes from the trace is about half of that eigenvalue.
    Ok((added > 0).then(|| 2.0 * (before - pivoted.remaining()) / added as f64))
}

/// The iterations that conjugate gradients take for eigenvalues from `shift` to `shift + largest`.
pub fn expected_iterations(largest: f64, shift: f64, residual: f64) -> f64 {
    0.5 * (2.0 / residual).ln() * (1.0 + largest / shift).sqrt()
}

impl<E: Engine> Solver<'_, E> {
    /// The preconditioner's factor, and the mean of the diagonal that it leaves.
    pub fn low_rank<T: Real>(
        &self,
        k: &E::Operator<'_, T>,
        fast: Option<FastSum>,
        budget: Budget,
    ) -> Result<(LowRank<E, T>, f64)> {
        let (engine, problem, n) = (self.engine, self.problem, self.problem.len());
        let cost = engine.cost::<T>(problem.formula, &problem.rows);
        let (cacheable, word) =
            (fast.map_or(cost.cacheable_bytes as f64, |_| 0.0), size_of::<T>() as f64 / 4.0);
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
        while let Some(largest) = largest_left(&mut pivoted, k)? {
            let remaining = pivoted.remaining();
            let smallest = self.min_alpha() + 0.03 * remaining / n as f64;
            let iterations = expected_iterations(largest, smallest, self.limits.target_residual);
            // However cheap fast sums are, the iterations must stay well within their limit.
            let pass = fast.filter(|_| iterations < MANY_ITERATIONS).map_or(pass, |fast| fast.cost);
            let rank = pivoted.factor.columns() as f64;
            let spent =
                n as f64 * rank * (word * rank + cost.entry) / (SETUP_SHARE * iterations * pass);
            engine.report("preconditioning", spent.max((rank / capacity as f64).powi(2)))?;
            if spent >= 1.0 || remaining <= self.min_alpha() {
                break;
            }
        }
        let remaining = pivoted.remaining();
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

    /// Refines every group with this preconditioner. Returns whether the matrix still looks positive
    /// definite.
    pub fn with_low_rank<T: Real>(
        &self,
        groups: &mut [TargetGroup<E>],
        k: &E::Operator<'_, T>,
        products: Products<E::Operator<'_, f64>>,
        low_rank: &LowRank<E, T>,
        mean_remaining: f64,
    ) -> Result<bool> {
        let (min_shift, mut definite) = (low_rank.min_shift(self.engine)?, true);
        for group in groups.iter_mut().filter(|group| self.is_unfinished(group)) {
            let shift = (group.system.alphas[0].max(self.floor) + mean_remaining).max(min_shift);
            definite &= match low_rank.shifted(self.engine, shift)? {
                Some(own) => self.conjugate_gradients(group, k, products, &|r| own.apply(r))?,
                None => false,
            };
        }
        Ok(definite)
    }
}
