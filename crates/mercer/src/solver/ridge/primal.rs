//! The primal system (ΦᵀSΦ + αI)w = ΦᵀSy, for a kernel whose φ is short.

use std::ops::Range;

use super::{Outcome, Problem, Solution};
use crate::data::{Array, Row};
use crate::engine::{Budget, Engine, Op};
use crate::error::{Error, Result};
use crate::kernel::{FeatureMap, Formula, Statistic};
use crate::solver::direct::Inverse;

/// The entries of Φ that are held at a time.
const BLOCK: usize = 1 << 19;
/// Forming ΦᵀΦ squares the condition number. Up to this many steps of iterative refinement recover
/// the lost digits.
const MAX_STEPS: usize = 4;

pub fn bytes(problem: &Problem) -> f64 {
    let size = FeatureMap::size_of(problem.formula, problem.rows.features());
    let block = (problem.len() as f64 * size).min(BLOCK as f64).max(16.0 * size);
    // This includes space for the eigenvectors of a singular system.
    8.0 * (size * (6.0 * size + 8.0 * problem.alphas.len() as f64) + 2.0 * block)
        + problem.vectors(2)
}

/// The rows of D(Φ − mean), a block at a time.
struct Features<'a, E> {
    engine: &'a E,
    problem: &'a Problem<'a>,
    map: FeatureMap,
    mean: Vec<f64>,
    /// The reciprocal of each column's norm: the units in which rank and gradients are judged.
    units: Vec<f64>,
}

pub fn solve<E: Engine>(engine: &E, problem: &Problem, budget: Budget) -> Result<Outcome> {
    let size = FeatureMap::size_of(problem.formula, problem.rows.features());
    budget.spend(bytes(problem), &format!("the primal system of {size} features"))?;
    let Formula::Computed(tree) = problem.formula else {
        return Err(Error::Invalid("a precomputed kernel has no primal form".into()));
    };
    let mut features =
        Features::new(engine, problem, FeatureMap::new(tree, problem.rows.features())?);
    let size = features.mean.len();
    let mut gram = engine.zeros(size, size)?;
    let mut squares = vec![0.0; size];
    features.for_each_block("summing the features", |_, block| {
        squares
            .iter_mut()
            .zip(engine.column_dots(block, block)?)
            .for_each(|(sum, square)| *sum += square);
        engine.add_gram(&mut gram, Op::Plain(block))
    })?;
    features.units = squares
        .iter()
        .map(|square| if square.is_normal() { square.sqrt().recip() } else { 0.0 })
        .collect();

    let mut solution = problem.zero_solution();
    let mut primal = Array::zeros(problem.alphas.len(), size);
    let (mut residual, mut iterations) = (0.0_f64, 0);
    for group in problem.groups(1.0) {
        let alpha = problem.alphas[group[0]];
        let nonsingular = alpha > 0.0 || features.has_full_rank(&gram)?;
        let cholesky = if nonsingular {
            Inverse::cholesky(engine, engine.convert(&gram)?, alpha)?
        } else {
            None
        };
        let mut best = cholesky.map(|inverse| features.refine(inverse, &group)).transpose()?;
        if best.as_ref().is_none_or(|best| best.error > 1e-6) {
            best = Some(features.refine(Inverse::spectral(engine, &gram, alpha)?, &group)?);
        }
        let Some(best) = best else { continue };
        features.dual(&best, &group, &mut solution)?;
        let w = engine.download(&best.w)?;
        for (j, &target) in group.iter().enumerate() {
            (0..size).for_each(|i| primal[target][i] = w[i][j]);
            solution.intercepts[target] =
                -Statistic::Dot.of(Row::dense(&features.mean), Row::dense(&primal[target]), None);
        }
        (residual, iterations) = (residual.max(best.error), iterations.max(best.steps));
    }
    Ok(Outcome {
        solution: Solution { primal: Some(primal), ..solution },
        method: "primal",
        detail: String::new(),
        iterations,
        residual,
    })
}

struct Refinement<E: Engine> {
    inverse: Inverse<E>,
    w: E::Mat<f64>,
    /// The worst target's gradient norm, relative to that at w = 0.
    error: f64,
    steps: usize,
}

impl<'a, E: Engine> Features<'a, E> {
    fn new(engine: &'a E, problem: &'a Problem<'a>, map: FeatureMap) -> Self {
        let mut mean = vec![0.0; map.size()];
        for row in (0..problem.len()).filter(|_| problem.intercept) {
            let share = problem.weight(row) / problem.len() as f64;
            mean.iter_mut()
                .zip(map.apply(problem.rows.row(row)))
                .for_each(|(mean, value)| *mean += share * value);
        }
        Self { engine, problem, map, mean, units: Vec::new() }
    }

    fn has_full_rank(&self, gram: &E::Mat<f64>) -> Result<bool> {
        let mut scaled = self.in_units(gram)?;
        self.engine.scale_columns(&mut scaled, &self.units)?;
        Ok(Inverse::cholesky(self.engine, scaled, -1e-12)?.is_some())
    }

    fn in_units(&self, matrix: &E::Mat<f64>) -> Result<E::Mat<f64>> {
        let mut scaled = self.engine.convert(matrix)?;
        self.engine.scale_rows(&mut scaled, &self.engine.upload(&self.units.clone().into())?)?;
        Ok(scaled)
    }

    fn for_each_block(
        &self,
        stage: &'static str,
        mut visit: impl FnMut(Range<usize>, &E::Mat<f64>) -> Result<()>,
    ) -> Result<()> {
        let (n, size) = (self.problem.len(), self.mean.len());
        let height = (BLOCK / size).max(16);
        for top in (0..n).step_by(height) {
            self.engine.report(stage, top as f64 / n as f64)?;
            let rows = top..n.min(top + height);
            let mut values = Vec::with_capacity(rows.len() * size);
            for row in rows.clone() {
                let (root, phi) =
                    (self.problem.weight(row).sqrt(), self.map.apply(self.problem.rows.row(row)));
                values
                    .extend(phi.iter().zip(&self.mean).map(|(value, mean)| root * (value - mean)));
            }
            visit(rows.clone(), &self.engine.upload(&Array::new(values, rows.len(), size)?)?)?;
        }
        Ok(())
    }

    /// D(y − Φw) on one block.
    fn residuals(
        &self,
        rows: Range<usize>,
        block: &E::Mat<f64>,
        w: &E::Mat<f64>,
        group: &[usize],
    ) -> Result<E::Mat<f64>> {
        let target = |i: usize, j: usize| {
            self.problem.weight(rows.start + i).sqrt()
                * self.problem.targets[rows.start + i][group[j]]
        };
        let mut residuals = self.engine.upload(&Array::from_fn(rows.len(), group.len(), target))?;
        self.engine.add_product(&mut residuals, -1.0, Op::Plain(block), Op::Plain(w))?;
        Ok(residuals)
    }

    /// ΦᵀS(y − Φw) − αw.
    fn gradient(&self, w: &E::Mat<f64>, group: &[usize]) -> Result<E::Mat<f64>> {
        let mut gradient = self.engine.convert(w)?;
        self.engine
            .scale_columns(&mut gradient, &vec![-self.problem.alphas[group[0]]; group.len()])?;
        self.for_each_block("solving", |rows, block| {
            let residuals = self.residuals(rows, block, w, group)?;
            self.engine.add_product(
                &mut gradient,
                1.0,
                Op::Transposed(block),
                Op::Plain(&residuals),
            )
        })?;
        Ok(gradient)
    }

    fn refine(&self, inverse: Inverse<E>, group: &[usize]) -> Result<Refinement<E>> {
        let engine = self.engine;
        let mut best = Refinement {
            inverse,
            w: engine.zeros(self.mean.len(), group.len())?,
            error: f64::INFINITY,
            steps: 0,
        };
        let mut gradient = self.gradient(&best.w, group)?;
        let start = engine.column_norms(&self.in_units(&gradient)?)?;
        while best.error > 1e-14 && best.steps < MAX_STEPS {
            let mut w = best.inverse.apply(engine, &gradient)?;
            engine.combine(&mut w, &best.w, |_| (1.0, 1.0))?;
            gradient = self.gradient(&w, group)?;
            let relative = |(norm, start): (f64, &f64)| {
                if norm.is_nan() { f64::INFINITY } else { norm / start.max(f64::MIN_POSITIVE) }
            };
            let error = engine
                .column_norms(&self.in_units(&gradient)?)?
                .into_iter()
                .zip(&start)
                .map(relative)
                .fold(0.0, f64::max);
            if error >= best.error / 2.0 {
                break;
            }
            best = Refinement { w, error, steps: best.steps + 1, ..best };
        }
        Ok(best)
    }

    /// The dual coefficients: S(y − Φw)/α, or without regularization, SΦ(ΦᵀSΦ)⁺w.
    fn dual(
        &self,
        refinement: &Refinement<E>,
        group: &[usize],
        solution: &mut Solution,
    ) -> Result<()> {
        let (engine, alpha) = (self.engine, self.problem.alphas[group[0]]);
        let lifted =
            (alpha == 0.0).then(|| refinement.inverse.apply(engine, &refinement.w)).transpose()?;
        self.for_each_block("solving", |rows, block| {
            let (values, scale) = match &lifted {
                Some(lifted) => (engine.product(Op::Plain(block), Op::Plain(lifted))?, 1.0),
                None => (self.residuals(rows.clone(), block, &refinement.w, group)?, alpha.recip()),
            };
            let values = engine.download(&values)?;
            for (i, row) in rows.enumerate() {
                for (j, &target) in group.iter().enumerate() {
                    solution.coefficients[row][target] =
                        scale * self.problem.weight(row).sqrt() * values[i][j];
                }
            }
            Ok(())
        })
    }
}
