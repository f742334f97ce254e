//! Ridge for every fold and every α at once, by conjugate gradients.
//!
//! A fold is the whole problem with its held-out rows at weight 0. So all the systems share each
//! pass over the kernel, and one pivoted Cholesky factor F preconditions them all, through the
//! Woodbury identity with the fold's own FᵀSF. A system leaves the passes once it has converged.

use super::fast_sums;
use super::leave_out::Problem;
use super::pivoted_cholesky::{PROPOSALS, PivotedCholesky};
use crate::data::Array;
use crate::engine::{Budget, Engine, Op, Shaped};
use crate::error::Result;

/// Values of α whose shifts lie within this ratio share a fold's factorization.
const SHIFT_RATIO: f64 = 4.0;
/// The preconditioner grows until it has cost this fraction of the remaining iterations.
const SETUP_SHARE: f64 = 0.35;
/// A system that needs more steps than this is better factorized.
const MAX_STEPS: usize = 300;

/// The memory that it takes with no preconditioner.
pub fn min_bytes<E: Engine>(engine: &E, problem: &Problem, alphas: usize) -> f64 {
    let systems = problem.tests.len() * (alphas * problem.targets.columns() + 1);
    engine.cost::<f64>(problem.formula, &problem.rows).bytes as f64
        + 72.0 * problem.rows.len() as f64 * systems as f64
}

/// For each α, the predictions at each test's rows in turn, unless a fold missed the `tolerance`.
/// The kernel must be positive semi-definite.
pub fn predict<E: Engine>(
    engine: &E,
    problem: &Problem,
    alphas: &[f64],
    tolerance: f64,
    budget: Budget,
) -> Result<Vec<Option<Array>>> {
    let (n, targets) = (problem.rows.len(), problem.targets.columns());
    let available =
        budget.spend(min_bytes(engine, problem, alphas.len()), "cross-validation")?.left();
    let folds: Vec<Fold> = problem.tests.iter().map(|test| Fold::new(problem, test)).collect();
    let mut k = engine.operator::<f64>(problem.formula, problem.rows.clone())?;
    let preconditioner =
        Preconditioner::new(engine, problem, &folds, &k, (alphas, tolerance), available)?;
    let columns = alphas.len() * folds.len() * targets;
    let is_fast = fast_sums::prepare(engine, &mut k, problem.formula, columns, available / 2.0)?;

    let mut systems = Vec::new();
    for (at, (index, fold)) in
        (0..alphas.len()).flat_map(|at| folds.iter().enumerate().map(move |fold| (at, fold)))
    {
        for target in 0..targets {
            let residual = fold.weighted(|row| problem.targets[row][target]);
            let goal = tolerance * tolerance * dot(&residual, &residual);
            let (solution, direction) = (vec![0.0; n], vec![0.0; n]);
            systems.push(System {
                at,
                index,
                fold,
                solution,
                residual,
                direction,
                product: 1.0,
                goal,
            });
        }
    }
    for step in 0..MAX_STEPS {
        let mut unfinished: Vec<&mut System> =
            systems.iter_mut().filter(|one| one.is_unfinished()).collect();
        if unfinished.is_empty() {
            break;
        }
        engine.report("tuning", step as f64 / (step + 10) as f64)?;
        let corrections = preconditioner.apply(&unfinished)?;
        for (system, z) in unfinished.iter_mut().zip(corrections) {
            let product = dot(&system.residual, &z);
            let kept = product / std::mem::replace(&mut system.product, product);
            system.direction.iter_mut().zip(z).for_each(|(p, z)| *p = z + kept * *p);
        }
        let directions =
            weighted_columns(engine, unfinished.iter().map(|one| (one.fold, &one.direction[..])))?;
        let images = engine.download(&engine.apply_symmetric(&k, &directions)?)?;
        for (j, system) in unfinished.into_iter().enumerate() {
            let mut image = system.fold.weighted(|row| images[row][j]);
            add(&mut image, alphas[system.at], &system.direction);
            let length = system.product / dot(&system.direction, &image);
            add(&mut system.solution, length, &system.direction);
            add(&mut system.residual, -length, &image);
        }
    }

    let coefficients =
        weighted_columns(engine, systems.iter().map(|one| (one.fold, &one.solution[..])))?;
    let fitted = engine.download(&match is_fast {
        true => fast_sums::checked_product(
            engine,
            problem.formula,
            &problem.rows,
            &coefficients,
            available / 4.0,
        )?,
        false => engine.apply_symmetric(&k, &coefficients)?,
    })?;
    let predictions = |(at, alpha): (usize, &f64)| {
        let mut values = Vec::new();
        for (index, (fold, test)) in folds.iter().zip(problem.tests).enumerate() {
            let first = (at * folds.len() + index) * targets;
            let error = |row: usize, j: usize| problem.targets[row][j] - fitted[row][first + j];
            for (j, system) in systems[first..][..targets].iter().enumerate() {
                // The running residual drifts from the true one where the system is nearly
                // singular.
                let mut residual = fold.weighted(|row| error(row, j));
                add(&mut residual, -alpha, &system.solution);
                (dot(&residual, &residual) <= 4.0 * system.goal).then_some(())?;
            }
            let intercepts = Vec::from_iter((0..targets).map(|j| fold.mean(|row| error(row, j))));
            for &row in *test {
                values.extend(fitted[row][first..].iter().zip(&intercepts).map(|(f, b)| f + b));
            }
        }
        Array::new(values, problem.tests.iter().map(|test| test.len()).sum(), targets).ok()
    };
    Ok(alphas.iter().enumerate().map(predictions).collect())
}

/// One fold's change of variables, as in `row_weights`, but on the host.
struct Fold {
    /// √s, which is 0 at the held-out rows.
    roots: Vec<f64>,
    /// 1/Σs with an intercept, and otherwise 0.
    share: f64,
}

impl Fold {
    fn new(problem: &Problem, test: &[usize]) -> Self {
        let mut roots =
            Vec::from_iter((0..problem.rows.len()).map(|row| problem.weight(row).sqrt()));
        test.iter().for_each(|&row| roots[row] = 0.0);
        Self { share: f64::from(problem.intercept) / dot(&roots, &roots), roots }
    }

    /// The weighted mean of these values, or 0 if there is no intercept.
    fn mean(&self, value: impl Fn(usize) -> f64) -> f64 {
        let terms = self.roots.iter().enumerate().map(|(row, root)| root * root * value(row));
        if self.share == 0.0 { 0.0 } else { self.share * terms.sum::<f64>() }
    }

    /// ΠDv.
    fn weighted(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mean = self.mean(&value);
        self.roots.iter().enumerate().map(|(row, root)| root * (value(row) - mean)).collect()
    }
}

/// (ΠDKDΠ + α)u = ΠDy, for one fold, α and target.
struct System<'a> {
    /// The positions of its α and its fold.
    at: usize,
    index: usize,
    fold: &'a Fold,
    solution: Vec<f64>,
    residual: Vec<f64>,
    direction: Vec<f64>,
    /// The inner product of the last residual with the preconditioned residual.
    product: f64,
    /// The squared residual to reach.
    goal: f64,
}

impl System<'_> {
    fn is_unfinished(&self) -> bool {
        dot(&self.residual, &self.residual) > self.goal
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(to: &mut [f64], factor: f64, other: &[f64]) {
    to.iter_mut().zip(other).for_each(|(to, other)| *to += factor * other);
}

/// A column DΠv for each v, with its own fold's D and Π.
fn weighted_columns<'a, E: Engine>(
    engine: &E,
    vectors: impl Iterator<Item = (&'a Fold, &'a [f64])>,
) -> Result<E::Mat<f64>> {
    let with_mean = |(fold, v): (&'a Fold, _)| (&fold.roots, v, fold.share * dot(&fold.roots, v));
    let columns: Vec<(&Vec<f64>, &[f64], f64)> = vectors.map(with_mean).collect();
    engine.upload(&Array::from_fn(columns[0].1.len(), columns.len(), |row, j| {
        let (roots, v, mean) = columns[j];
        roots[row] * (v[row] - mean * roots[row])
    }))
}

/// The inverse of ΠDFFᵀDΠ + σ, times σ, where σ is about α plus the mean of what F leaves of K's
/// diagonal.
struct Preconditioner<'a, E: Engine> {
    engine: &'a E,
    factor: E::Mat<f64>,
    /// Each α's position among the shifts.
    shift_of: Vec<usize>,
    /// For each fold and shift, the Cholesky factor of FᵀDΠDF + σ.
    lowers: Vec<Vec<Option<E::Mat<f64>>>>,
}

impl<'a, E: Engine> Preconditioner<'a, E> {
    fn new(
        engine: &'a E,
        problem: &Problem,
        folds: &[Fold],
        k: &E::Operator<'_, f64>,
        (alphas, tolerance): (&[f64], f64),
        available: f64,
    ) -> Result<Self> {
        let Problem { formula, rows, weights, seed, .. } = problem;
        let (n, count) = (rows.len() as f64, folds.len() as f64);
        let most = count * shifts(alphas, 0.0).0.len() as f64;
        let bytes =
            |r: f64| 8.0 * (2.0 * n * (r + r.min(PROPOSALS as f64)) + (most + count + 1.0) * r * r);
        let capacity = (1..=rows.len()).take_while(|&r| bytes(r as f64) <= available / 2.0).count();
        let mut pivoted = PivotedCholesky::new(engine, formula, rows, *weights, capacity, *seed)?;
        let cost = engine.cost::<f64>(formula, rows);
        let entry = if cost.cacheable_bytes > 0 { cost.cached_entry } else { cost.entry };
        let least = alphas.iter().copied().fold(f64::INFINITY, f64::min);
        let mut remaining = pivoted.remaining();
        let floor = 1e-11 * remaining;
        while let added @ 1.. = pivoted.grow(k)? {
            // What a pivot now removes from the trace is about half of the largest remaining
            // eigenvalue.
            let before = std::mem::replace(&mut remaining, pivoted.remaining());
            let (largest, mean) = (2.0 * (before - remaining) / added as f64, remaining / n);
            let steps = |alpha: &f64| {
                0.5 * (2.0 / tolerance).ln() * (1.0 + largest / (alpha + 0.03 * mean)).sqrt()
            };
            let columns =
                alphas.iter().map(steps).sum::<f64>() * count * problem.targets.columns() as f64;
            let rank = pivoted.factor.columns() as f64;
            let setup =
                rank * rank * (1.5 * n + count * shifts(alphas, mean).0.len() as f64 * rank / 6.0);
            if setup >= SETUP_SHARE * n * n * (columns + steps(&least) * entry / 4.0)
                || remaining <= least
            {
                break;
            }
        }
        let (factor, (shifts, shift_of)) = (pivoted.factor, shifts(alphas, floor + remaining / n));

        let gram = |rows: &[usize]| {
            let mut some = engine.select_rows(&factor, rows)?;
            let roots = rows.iter().map(|&row| problem.weight(row).sqrt());
            engine.scale_rows(&mut some, &engine.upload(&Vec::from_iter(roots).into())?)?;
            let mut gram = engine.zeros(factor.columns(), factor.columns())?;
            engine.add_gram(&mut gram, Op::Plain(&some)).map(|()| gram)
        };
        let whole = gram(&Vec::from_iter(0..rows.len()))?;
        let work = most * (factor.columns() as f64).powi(3);
        let lowers = engine.map_parallel(folds.len(), folds.len(), work, |index| {
            let (fold, mut own) = (&folds[index], gram(problem.tests[index])?);
            engine.combine(&mut own, &whole, |_| (-1.0, 1.0))?;
            let weights = Vec::from_iter(fold.roots.iter().map(|root| root * root)).into();
            let sums =
                engine.product(Op::Transposed(&factor), Op::Plain(&engine.upload(&weights)?))?;
            engine.add_product(&mut own, -fold.share, Op::Plain(&sums), Op::Transposed(&sums))?;
            let lower = |&shift: &f64| {
                let mut matrix = engine.convert(&own)?;
                engine.add_to_diagonal(&mut matrix, shift)?;
                Ok(engine.cholesky(&mut matrix)?.then_some(matrix))
            };
            shifts.iter().map(lower).collect()
        })?;
        Ok(Self { engine, factor, shift_of, lowers })
    }

    fn apply(&self, systems: &[&mut System]) -> Result<Vec<Vec<f64>>> {
        let (engine, rank) = (self.engine, self.factor.columns());
        let residuals =
            weighted_columns(engine, systems.iter().map(|one| (one.fold, &one.residual[..])))?;
        let along = engine.product(Op::Transposed(&self.factor), Op::Plain(&residuals))?;
        let mut along = engine.download(&along)?;
        let key = |&j: &usize| (systems[j].index, self.shift_of[systems[j].at]);
        let mut order: Vec<usize> = (0..systems.len()).collect();
        order.sort_by_key(key);
        let runs: Vec<&[usize]> = order.chunk_by(|a, b| key(a) == key(b)).collect();
        let work = 24.0 * (runs.len() * rank * rank) as f64;
        let solved = engine.map_parallel(runs.len(), runs.len(), work, |run| {
            let (run, (fold, shift)) = (runs[run], key(&runs[run][0]));
            let Some(lower) = &self.lowers[fold][shift] else {
                return Ok(Array::zeros(rank, run.len()));
            };
            let mut part =
                engine.upload(&Array::from_fn(rank, run.len(), |i, j| along[i][run[j]]))?;
            engine.solve_cholesky(lower, &mut part)?;
            engine.download(&part)
        })?;
        for (run, solved) in runs.iter().zip(solved) {
            (0..rank).for_each(|i| run.iter().zip(&solved[i]).for_each(|(&j, t)| along[i][j] = *t));
        }
        let explained =
            engine.product(Op::Plain(&self.factor), Op::Plain(&engine.upload(&along)?))?;
        let explained = engine.download(&explained)?;
        let correction = |(j, system): (usize, &&mut System)| {
            let mut z = system.fold.weighted(|row| -explained[row][j]);
            add(&mut z, 1.0, &system.residual);
            z
        };
        Ok(systems.iter().enumerate().map(correction).collect())
    }
}

/// A few shifts that between them are near α + `added` for every α, and each α's position among
/// them.
fn shifts(alphas: &[f64], added: f64) -> (Vec<f64>, Vec<usize>) {
    let mut shifts = Vec::from_iter(alphas.iter().map(|alpha| alpha + added));
    shifts.sort_by(f64::total_cmp);
    shifts.dedup_by(|next, kept| *next <= SHIFT_RATIO * *kept);
    let position = |alpha: &f64| shifts.partition_point(|&shift| shift <= alpha + added) - 1;
    let positions = alphas.iter().map(position).collect();
    (shifts, positions)
}
