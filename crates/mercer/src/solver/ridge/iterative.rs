//! The dual system by Krylov methods, with no matrix unless memory allows and it pays.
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
use crate::solver::weighing::Weighing;

/// Targets whose α lie within this ratio share a preconditioner, and so every pass over K.
const ALPHA_RATIO: f64 = 16.0;
/// The rows on which float32 tiles are compared with float64 ones, where all would cost too much.
const CHECKED_ROWS: usize = 384;
/// The rows of each kind that are likely to round worst, and are checked as well.
const SUSPECT_ROWS: usize = 24;
/// The preconditioner grows until it has cost this share of the iterations that it leaves. Its
/// cost rises as the rank squared, and they fall as about its root, which makes the best share ¼ of
/// the time. Its multiply-adds run slower than a pass's, so in those it is less.
const SETUP_SHARE: f64 = 0.15;

/// A group of targets on its way to a solution.
struct Track<'a, E: Engine> {
    system: System<'a, E>,
    estimate: Estimate<E>,
    iterations: usize,
}

struct Solver<'a, E: Engine> {
    engine: &'a E,
    problem: &'a Problem<'a>,
    weighing: &'a Weighing<'a, E>,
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
    let weighing =
        Weighing::new(engine, problem.len(), problem.weights.as_deref(), problem.intercept)?;
    let track = |group| {
        let system = System::new(engine, problem, &weighing, group)?;
        Ok(Track { estimate: system.start()?, system, iterations: 0 })
    };
    let mut tracks =
        problem.groups(ALPHA_RATIO).into_iter().map(track).collect::<Result<Vec<_>>>()?;
    let diagonal = engine.diagonal(formula, rows).into_iter().enumerate();
    let floor = 1e-12 * diagonal.map(|(row, entry)| problem.weight(row) * entry.abs()).sum::<f64>();
    let solver = Solver { engine, problem, weighing: &weighing, limits, floor, budget };
    let mut exact = engine.operator::<f64>(formula, rows.clone())?;

    let (mut method, mut remark) = ("cg", String::new());
    let mut definite = !formula.is_indefinite();
    if definite && let Some(budget) = solver.single_budget() {
        let mut k = engine.operator::<f32>(formula, rows.clone())?;
        remark = solver.conjugate(&mut tracks, &mut k, Some(&exact), budget)?.0;
    }
    if definite && tracks.iter().any(|track| solver.is_open(track)) {
        (remark, definite) = solver.conjugate::<f64>(&mut tracks, &mut exact, None, budget)?;
    }
    if !definite {
        (method, remark) = ("minres", "; the kernel is indefinite".into());
        engine.stage("computing the kernel matrix", || {
            engine.keep(&mut exact, budget.left() as usize)
        })?;
        for track in &mut tracks {
            solver.refine::<f64>(track, &exact, None, &|a, b, stop| minres(engine, a, b, stop))?;
        }
    }

    let mut outcome =
        Outcome { solution: problem.blank(), method, remark, iterations: 0, residual: 0.0 };
    for track in &tracks {
        track.system.deliver(&track.estimate, &mut outcome.solution)?;
        outcome.iterations = outcome.iterations.max(track.iterations);
        outcome.residual = outcome.residual.max(track.estimate.error);
    }
    Ok(outcome)
}

type Method<'a, M> = &'a dyn Fn(&dyn Fn(&M) -> Result<M>, &M, &Stop) -> Result<Krylov<M>>;

impl<E: Engine> Solver<'_, E> {
    fn is_open(&self, track: &Track<E>) -> bool {
        track.estimate.error > self.limits.aim && track.iterations < self.limits.iterations
    }

    fn least_alpha(&self) -> f64 {
        self.problem.alphas.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// What is left beside float32 tiles, if they are worth a try.
    fn single_budget(&self) -> Option<Budget> {
        let Problem { formula, rows, range, .. } = self.problem;
        let cost = self.engine.cost::<f32>(formula, rows);
        // Rounding moves the eigenvalues by about this. A smaller α is hopeless unless K is well
        // conditioned by itself, which is only worth finding out where tiles are dear.
        let norm = self
            .engine
            .diagonal(formula, rows)
            .iter()
            .map(|entry| entry * entry)
            .sum::<f64>()
            .sqrt();
        let promising = cost.keepable_bytes > 0
            || self.least_alpha() > 30.0 * Precision::Single.roundoff() * norm;
        self.budget
            .spend(cost.bytes as f64, "")
            .ok()
            .filter(|_| promising && *range == Precision::Single)
    }

    /// Runs conjugate gradients on tiles in `T`. Returns a description of the set-up, and whether
    /// the matrix still looks positive definite.
    fn conjugate<T: Real>(
        &self,
        tracks: &mut [Track<E>],
        k: &mut E::Operator<'_, T>,
        exact: Option<&E::Operator<'_, f64>>,
        budget: Budget,
    ) -> Result<(String, bool)> {
        let (engine, n) = (self.engine, self.problem.len());
        let cost = engine.cost::<T>(self.problem.formula, &self.problem.rows);
        let (low_rank, mean_remaining) = self.low_rank(k, cost, budget)?;
        let least_shift = low_rank.least_shift(engine)?;
        if exact.is_some() && self.least_alpha() + mean_remaining < least_shift {
            return Ok((String::new(), true));
        }
        let spare = (budget.left() - LowRank::<E, T>::bytes(n, low_rank.rank())).max(0.0) as usize;
        engine.stage("computing the kernel matrix", || engine.keep(k, spare))?;

        let mut definite = true;
        for track in tracks.iter_mut().filter(|track| self.is_open(track)) {
            let shift = (track.system.alphas[0].max(self.floor) + mean_remaining).max(least_shift);
            let Some(preconditioner) = low_rank.shifted(engine, shift)? else {
                definite = false;
                continue;
            };
            let precondition = |residual: &E::Mat<f64>| {
                let mut result = preconditioner.apply(residual)?;
                self.weighing.center(&mut result).map(|_| result)
            };
            let alphas = &track.system.alphas;
            let shared = alphas.len() > 1 && alphas.iter().all(|&alpha| alpha == alphas[0]);
            let method = if shared { block_conjugate_gradients } else { conjugate_gradients };
            definite &= self
                .refine(track, k, exact, &|a, b, stop| method(engine, a, &precondition, b, stop))?;
        }
        let kept = match cost.keepable_bytes {
            all if all > 0 && spare >= all => "kept",
            all if all > 0 && spare * 100 >= all => &format!("{} % kept", spare * 100 / all),
            _ => "recomputed",
        };
        let remark = format!(
            "; a preconditioner of rank {}, and float{} tiles, {kept}",
            low_rank.rank(),
            8 * size_of::<T>()
        );
        Ok((remark, definite))
    }

    /// The preconditioner's factor, and the mean of the diagonal that it leaves.
    fn low_rank<T: Real>(
        &self,
        k: &E::Operator<'_, T>,
        cost: Cost,
        budget: Budget,
    ) -> Result<(LowRank<E, T>, f64)> {
        let (engine, problem, n) = (self.engine, self.problem, self.problem.len());
        let (keepable, word) = (cost.keepable_bytes as f64, size_of::<T>() as f64 / 4.0);
        // Kept tiles come first if all of them fit, since each saves time in every iteration.
        let room = (budget.left() - keepable)
            .max(budget.left() / if keepable < 0.95 * budget.left() { 20.0 } else { 3.0 });
        let fits = |rank: usize| {
            LowRank::<E, T>::bytes(n, rank) + (2 * n * PROPOSALS.min(rank) * size_of::<T>()) as f64
                <= room
        };
        let capacity = (1..=n).take_while(|&rank| fits(rank)).count();
        let kept_share = if keepable > 0.0 { (budget.left() / keepable).min(1.0) } else { 0.0 };
        let entry = kept_share * cost.kept_entry + (1.0 - kept_share) * cost.entry;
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
            // What a pivot now takes off the trace is about half the largest eigenvalue left.
            let before = std::mem::replace(&mut remaining, pivoted.remaining());
            let largest = 2.0 * (before - remaining) / added as f64;
            let smallest = self.least_alpha() + 0.03 * remaining / n as f64;
            let iterations = 0.5 * (2.0 / self.limits.aim).ln() * (1.0 + largest / smallest).sqrt();
            let rank = pivoted.factor.columns() as f64;
            let spent =
                n as f64 * rank * (word * rank + cost.entry) / (SETUP_SHARE * iterations * pass);
            engine.report("preconditioning", spent.max((rank / capacity as f64).powi(2)))?;
            if spent >= 1.0 || remaining <= self.least_alpha() {
                break;
            }
        }
        // Each row's shift follows what is left of its own diagonal entry, within bounds that keep the
        // identity well conditioned.
        let (alpha, mean) = (
            problem.alphas.iter().copied().fold(self.floor, f64::max).max(f64::MIN_POSITIVE),
            remaining / n as f64,
        );
        let shift = |row: usize| alpha + 0.9 * pivoted.chance(row) + 0.1 * mean;
        let scales = (0..n).map(|row| ((alpha + mean) / shift(row)).sqrt()).collect();
        let mut factor = pivoted.factor;
        self.weighing.weigh(&mut factor)?;
        self.weighing.center(&mut factor)?;
        Ok((
            engine
                .stage("inverting the preconditioner", || LowRank::new(engine, factor, scales))?,
            remaining / n as f64,
        ))
    }

    /// Corrects a track round by round, while that gains. `exact` checks tiles that are not
    /// float64 themselves. Returns false if the method broke down.
    fn refine<T: Real>(
        &self,
        track: &mut Track<E>,
        k: &E::Operator<'_, T>,
        exact: Option<&E::Operator<'_, f64>>,
        method: Method<E::Mat<f64>>,
    ) -> Result<bool> {
        let (engine, aim) = (self.engine, self.limits.aim);
        while self.is_open(track) {
            let Track { system, estimate, iterations } = track;
            let norms = engine.column_norms(&estimate.residual)?;
            let goal = |j: usize| {
                // No round asks for more digits than the tiles have, or for too few to be worth checking.
                let wanted = 0.7 * aim * system.norms[j];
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
                    .fold(aim, f64::max);
                engine.report("solving", worst.ln() / aim.ln())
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
            // Cut short, conjugate gradients have still lowered the objective, if not the residual.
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
        self.weighing.center(&mut step)?;
        let mut u = engine.convert(&from.u)?;
        engine.combine(&mut u, &step, |_| (1.0, 1.0))?;
        let Some(exact) = exact else {
            let fitted = engine.apply_symmetric(k, &self.weighing.weighed(&u)?)?;
            return system.estimate(u, fitted, vec![0.0; from.rounding.len()]);
        };
        if self.problem.len() > 8 * CHECKED_ROWS {
            let step = self.weighing.weighed(&step)?;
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
                .all(|(rounding, whole)| *rounding <= 0.7 * self.limits.aim * whole)
            {
                engine.combine(&mut fitted, &from.fitted, |_| (1.0, 1.0))?;
                return system.estimate(u, fitted, rounding);
            }
        }
        engine.stage("checking in float64", || system.check(exact, u))
    }

    /// For each column, the norm of D(Ka − `rounded`) as some of its rows put it, with a margin.
    fn rounding(
        &self,
        exact: &E::Operator<'_, f64>,
        a: &E::Mat<f64>,
        rounded: &E::Mat<f64>,
    ) -> Result<Vec<f64>> {
        let (engine, problem, rows) = (self.engine, self.problem, &self.problem.rows);
        let mut sample: Vec<usize> = rows.spread_positions(CHECKED_ROWS).collect();
        let mut shares = vec![rows.len() as f64 / sample.len() as f64; sample.len()];
        // A sample can miss a few heavy, long or remote rows, so those stand for themselves.
        let diagonal = engine.diagonal(problem.formula, rows);
        let size = |row: usize| problem.weight(row) * diagonal[row].abs();
        let remoteness =
            |row: usize| Statistic::SquaredDistance.of(rows.row(row), rows.row(0), None);
        for measure in [&size as &dyn Fn(usize) -> f64, &remoteness] {
            let mut ranked: Vec<(f64, usize)> =
                (0..rows.len()).map(|row| (measure(row), row)).collect();
            ranked.select_nth_unstable_by(SUSPECT_ROWS, |a, b| b.0.total_cmp(&a.0));
            sample.extend(ranked[..SUSPECT_ROWS].iter().map(|&(_, row)| row));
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
