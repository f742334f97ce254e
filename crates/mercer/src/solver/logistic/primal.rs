//! Newton's step for the linear kernel's f = ⟨w, ·⟩, from products with the rows themselves.
//!
//! The unknowns are w and, as one more row, b. They are measured in units that give the Hessian a
//! diagonal of ones, so the features' scales do not matter. Where features are few, each class's
//! own block of the Hessian, summed over a sample of rows, is the preconditioner. Units and blocks
//! are kept from step to step until the curvature has moved away from them. Expensive blocks are built
//! only if a step proves hard without them.

use std::cell::Cell;

use super::Problem;
use super::design::Design;
use super::loss::{Point, centered};
use super::newton::{Function, Space};
use crate::data::{Array, Precision};
use crate::engine::{Budget, Engine, Op};
use crate::error::Result;
use crate::solver::cg::solve_coupled_within;

/// The path starts at a higher C than the dual one, because each rise of C needs new blocks, and
/// Newton's steps on few weights converge from farther away.
pub const FIRST_CURVATURE: f64 = 1e6;
/// The most features whose blocks are worth factorizing.
const MAX_BLOCK_FEATURES: usize = 1500;
/// Two limits on the relative change in the rows' curvatures. Above the first, the blocks are
/// rebuilt if they have been used enough to justify the cost. Above the second they are always
/// rebuilt, because old ones could hide a flat direction.
const DRIFTS: (f64, f64) = (0.5, 8.0);
/// Blocks that cost fewer products with the Hessian than this are built at once.
const FREE_PRODUCTS: usize = 12;
const MAX_PRODUCTS: usize = 500;

pub struct PrimalSpace<'a, E: Engine> {
    engine: &'a E,
    problem: &'a Problem<'a>,
    design: Design<'a, E>,
    /// What the kernel multiplies each feature by.
    factors: Vec<f64>,
    /// The rows sampled for each block, if there are blocks.
    sample: Option<usize>,
    /// While the blocks are put off, the products that one step may take.
    patience: Option<usize>,
    preconditioner: Option<Preconditioner<E>>,
}

struct Preconditioner<E: Engine> {
    /// The curvatures that it was built for.
    curvatures: Array,
    units: Array,
    blocks: Vec<Option<E::Mat<f64>>>,
    /// The products with the Hessian that it has served.
    products: Cell<usize>,
}

impl<'a, E: Engine> PrimalSpace<'a, E> {
    pub fn new(engine: &'a E, problem: &'a Problem<'a>, budget: Budget) -> Result<Self> {
        let (n, size) = (problem.rows.len(), problem.rows.features() + 1);
        let factors = problem.formula.linear_factors(size - 1).unwrap_or_default();
        // A block then costs no more than a few products with the Hessian.
        let sample = (4 * size).max(30 * n / size).min(n).min((1 << 22) / size);
        let bytes = 8.0 * size as f64 * ((problem.functions() + 2) * size + 2 * sample) as f64;
        let worthwhile =
            size <= MAX_BLOCK_FEATURES && size <= (2 * n).max(64) && bytes <= budget.left();
        let budget = budget.hold(if worthwhile { bytes } else { 0.0 });
        let products = size * (3 * sample + size) / (6 * n);
        let is_dense = !problem.rows.matrix.is_sparse() && problem.range == Precision::Single;
        let patience =
            (worthwhile && is_dense && products > FREE_PRODUCTS).then_some(products.clamp(30, 100));
        Ok(Self {
            engine,
            problem,
            patience,
            design: Design::new(engine, &problem.rows, budget)?
                .with_rough(patience.is_some(), budget)?,
            factors,
            sample: worthwhile.then_some(sample),
            preconditioner: None,
        })
    }

    /// The last preconditioner if it is still accurate enough, and otherwise a new one.
    fn preconditioner(&mut self, curvatures: Array) -> Result<Preconditioner<E>> {
        if let (Some(last), Some(sample)) =
            (self.preconditioner.take(), self.sample.filter(|_| self.patience.is_none()))
        {
            let pairs = || curvatures.values().iter().zip(last.curvatures.values());
            let moved: f64 = pairs().map(|(new, old)| (new - old).abs()).sum();
            let kept: f64 = pairs().map(|(new, old)| new.min(*old)).sum();
            let size = last.units.rows();
            let rebuild_cost = 2 + size * (3 * sample + size) / (6 * curvatures.rows());
            if moved <= kept * if last.products.get() >= rebuild_cost { DRIFTS.0 } else { DRIFTS.1 }
            {
                return Ok(last);
            }
        }
        let units = self.units(&curvatures)?;
        let block = |class| {
            self.sample
                .filter(|_| self.patience.is_none())
                .map_or(Ok(None), |sample| self.block(sample, &curvatures, &units, class))
        };
        let blocks = (0..units.columns()).map(block).collect::<Result<_>>()?;
        Ok(Preconditioner { curvatures, units, blocks, products: Cell::new(0) })
    }

    /// The function whose weights, and after them intercepts, are `unknowns`.
    fn function(&self, unknowns: &Array, precision: Precision) -> Result<Function> {
        let (features, q) = (self.factors.len(), unknowns.columns());
        let scaled = Array::from_fn(features, q, |j, c| self.factors[j] * unknowns[j][c]);
        Ok(Function {
            coefficients: unknowns.head(features),
            values: self.design.project(&scaled, precision)?,
            intercepts: unknowns[features].to_vec(),
        })
    }

    /// The objective's derivative in the unknowns, given the loss's in the scores.
    fn derivative(
        &self,
        weights: &Array,
        in_scores: &Array,
        precision: Precision,
    ) -> Result<Array> {
        let (sums, totals) =
            (self.design.accumulate(in_scores, precision)?, in_scores.column_sums());
        let entry = |j: usize, c: usize| {
            self.factors.get(j).map_or(totals[c], |factor| factor * sums[j][c] + weights[j][c])
        };
        Ok(Array::from_fn(self.factors.len() + 1, totals.len(), entry))
    }

    /// The reciprocal root of the Hessian's diagonal, or 0 for an intercept that is not fitted.
    fn units(&self, curvatures: &Array) -> Result<Array> {
        let (diagonal, totals) =
            (self.design.accumulate_squares(curvatures)?, curvatures.column_sums());
        Ok(Array::from_fn(diagonal.rows() + 1, totals.len(), |j, c| match self.factors.get(j) {
            Some(factor) => (1.0 + factor * factor * diagonal[j][c]).sqrt().recip(),
            None if self.problem.intercept => totals[c].max(1e-200).sqrt().recip(),
            None => 0.0,
        }))
    }

    /// The Cholesky factor of one class's block. Rows are sampled systematically in proportion to
    /// their curvatures, and weighted so that the sum is unbiased.
    fn block(
        &self,
        sample: usize,
        curvatures: &Array,
        units: &Array,
        class: usize,
    ) -> Result<Option<E::Mat<f64>>> {
        let (engine, n, size) = (self.engine, curvatures.rows(), units.rows());
        let stride = if sample == n {
            0.0
        } else {
            (0..n).map(|i| curvatures[i][class]).sum::<f64>() / sample as f64
        };
        let (mut values, mut passed, mut squares) =
            (Vec::with_capacity(sample * size), 0.0, vec![0.0; size]);
        let scales = Vec::from_iter(
            self.factors.iter().enumerate().map(|(j, factor)| factor * units[j][class]),
        );
        for i in 0..n {
            passed += curvatures[i][class].min(stride);
            if passed >= stride {
                passed -= stride;
                let (start, root) = (values.len(), curvatures[i][class].max(stride).sqrt());
                values.resize(start + size, 0.0);
                let out = &mut values[start..];
                self.problem.rows.row(i).for_each(|j, value| out[j] = root * value * scales[j]);
                values[start + size - 1] = root * units[size - 1][class];
                squares
                    .iter_mut()
                    .zip(&values[start..])
                    .for_each(|(sum, value)| *sum += value * value);
            }
        }
        // Where the sample missed a feature, the diagonal that is known makes up for it.
        let penalty = |j: usize| if j + 1 < size { units[j][class].powi(2) } else { 0.0 };
        let diagonal = |j: usize| penalty(j).max(1.0 - squares[j]) + 1e-12;
        let mut matrix = engine
            .upload(&Array::from_fn(size, size, |i, j| if i == j { diagonal(j) } else { 0.0 }))?;
        let count = values.len() / size;
        engine.add_gram(
            &mut matrix,
            Op::Plain(&engine.upload::<f64>(&Array::new(values, count, size)?)?),
        )?;
        Ok(engine.cholesky(&mut matrix)?.then_some(matrix))
    }
}

/// Each entry times its unit.
fn in_units(mut array: Array, units: &Array) -> Array {
    array.values_mut().iter_mut().zip(units.values()).for_each(|(value, unit)| *value *= unit);
    array
}

impl<E: Engine> Space for PrimalSpace<'_, E> {
    fn inner(&self, f: &Function, g: &Function) -> f64 {
        f.coefficients.dot(&g.coefficients)
    }

    fn step(&mut self, f: &Function, point: &Point, accuracy: f64, _: f64) -> Result<Function> {
        let (engine, preconditioner) = (self.engine, self.preconditioner(point.curvatures())?);
        let Preconditioner { units, blocks, products, .. } = &preconditioner;
        let precondition = |mut residual: Array| {
            for (class, lower) in blocks
                .iter()
                .enumerate()
                .filter_map(|(class, lower)| Some((class, lower.as_ref()?)))
            {
                let mut column = engine
                    .upload(&Array::from_fn(residual.rows(), 1, |j, _| residual[j][class]))?;
                engine.solve_cholesky(lower, &mut column)?;
                engine
                    .download(&column)?
                    .values()
                    .iter()
                    .enumerate()
                    .for_each(|(j, &value)| residual[j][class] = value);
            }
            Ok(residual)
        };
        let apply = |direction: Array| {
            products.update(|count| count + 1);
            let change = self.function(&centered(in_units(direction, units)), Precision::Single)?;
            let scores = point.hessian_product(change.values, &change.intercepts);
            Ok(in_units(
                centered(self.derivative(&change.coefficients, &scores, Precision::Single)?),
                units,
            ))
        };
        let mut descent = in_units(
            centered(self.derivative(&f.coefficients, &point.gradient, Precision::Double)?),
            units,
        );
        descent.values_mut().iter_mut().for_each(|value| *value = -*value);
        // The residual's norm understates the error along flat directions, so ask for more.
        let goal = 0.3 * accuracy * descent.dot(&descent).sqrt();
        let limits = (goal, self.patience.unwrap_or(MAX_PRODUCTS));
        let (step, broke_down) =
            solve_coupled_within(engine, (&apply, &precondition), &descent, limits)?;
        if self.patience.is_some_and(|patience| broke_down || products.get() >= patience) {
            self.patience = None;
            self.design.drop_rough();
            return self.step(f, point, accuracy, 0.0);
        }
        let step = self.function(&centered(in_units(step, units)), Precision::Double);
        self.preconditioner = Some(preconditioner);
        step
    }

    fn correct(&mut self, f: &mut Function) -> Result<bool> {
        let intercepts = Array::new(f.intercepts.clone(), 1, f.intercepts.len())?;
        *f = self.function(&Array::stacked([&f.coefficients, &intercepts])?, Precision::Double)?;
        Ok(false)
    }
}
