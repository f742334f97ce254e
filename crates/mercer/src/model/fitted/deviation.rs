//! Ridge as a Gaussian process: how uncertain its function is at a row.

use super::method::Method;
use super::model::{Model, Predictor};
use crate::context::Context;
use crate::data::{Array, Matrix};
use crate::engine::{Algebra, Backend, Budget, Engine, Rows};
use crate::error::{Error, Result, ensure};
use crate::model::params::RidgeObjective;
use crate::solver::ridge::{self, Problem, Settings};

/// What the solver may hold for each stored row and query, in bytes.
const ENTRY_BYTES: f64 = 256.0;

impl Model {
    /// For ridge, each score's standard deviation at each row, under the Gaussian process whose
    /// covariance is the kernel and whose noise has variance α over the row's weight. It is the
    /// deviation of f without the noise. It is in the kernel's units, and does not depend on the targets.
    ///
    /// An intercept has a flat prior, and adds its own uncertainty. A model with centers keeps no
    /// other rows, so it gives the deviation that the centers alone leave, which is an upper bound.
    ///
    /// Each call solves the model's system once for each row, so give it many rows at a time.
    pub fn deviations(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        let Predictor::Expansion(Method::Ridge { objective, .. }, expansion) = &self.predictor
        else {
            return Err(Error::Invalid(format!("a {} model gives no deviations", self.kind())));
        };
        let RidgeObjective { alphas, intercept, .. } = objective;
        let (x, z) = (self.prepare(rows)?, Rows::all(expansion.rows()));
        let formula = expansion.kernel().formula(z.features())?;
        ensure!(
            !formula.is_precomputed(),
            "deviations need k(x, x) and the training rows, which a precomputed kernel does not give"
        );
        ensure!(!formula.is_indefinite(), "deviations need a Mercer kernel");
        let range = formula.check_rows(&x)?.max(formula.check_rows(&z.matrix)?);
        let (engine, n, outputs) = (Backend::new(context), z.len(), expansion.intercepts().len());
        ensure!(n > 0, "the model keeps no rows to take a deviation from");
        let held = 8 * x.rows() * outputs + engine.cost::<f64>(&formula, &z).bytes;
        let budget = Budget::new(context).spend(held as f64, "predicting deviations")?;
        let k = engine.operator::<f64>(&formula, z.clone())?;

        // The prediction is wᵀy for the w that minimizes the variance, k(x, x) − 2wᵀk + wᵀ(K + N)w.
        // With an intercept w must sum to 1, so it is the weights' shares u, plus ridge's own
        // coefficients for the target k − (K + N)u.
        let weight = |row: usize| self.weights.as_ref().map_or(1.0, |weights| weights[row]);
        let total: f64 = (0..n).map(weight).sum();
        let shares = Array::from_fn(n, 1, |row, _| f64::from(*intercept) * weight(row) / total);
        let means = match intercept {
            true => engine.download(&engine.apply_symmetric(&k, &engine.upload(&shares)?)?)?,
            false => shares.clone(),
        };
        let mut distinct = alphas.clone();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();

        let mut deviations = Array::zeros(x.rows(), outputs);
        let height =
            ((budget.left() / 2.0 / ENTRY_BYTES / n as f64) as usize).clamp(1, n.max(4096));
        let settings = Settings { tolerance: Some(1e-9), ..Settings::default() };
        for first in (0..x.rows()).step_by(height) {
            let some = Rows::all(&x).select(first..x.rows().min(first + height));
            let mut targets = engine.download(&engine.block(&k, &some)?)?;
            let mut prior = engine.diagonal(&formula, &some);
            for i in 0..n {
                for (target, prior) in targets[i].iter_mut().zip(&mut prior) {
                    *prior += shares[i][0] * (means[i][0] - 2.0 * *target);
                    *target -= means[i][0];
                }
            }
            for &alpha in &distinct {
                let (rows, weights) = (z.clone(), self.weights.clone());
                let kernel = (&formula, range);
                let problem =
                    Problem::new(kernel, rows, targets.clone(), weights, &[alpha], *intercept);
                let budget = budget.hold(16.0 * targets.values().len() as f64);
                let (solution, report) = ridge::solve(&engine, &problem, &settings, budget)?;
                if report.residual.is_some_and(|residual| residual > 1e-4) {
                    let cause = "the model's system is too close to singular to give deviations; increase alpha";
                    return Err(Error::Numerical(cause.into()));
                }
                let mut explained = solution.coefficients;
                explained.values_mut().iter_mut().zip(targets.values()).for_each(|(a, t)| *a *= t);
                for (at, explained) in explained.column_sums().into_iter().enumerate() {
                    let variance = prior[at] + f64::from(*intercept) * alpha / total - explained;
                    let own = deviations[first + at].iter_mut().zip(alphas.iter().cycle());
                    own.filter(|(_, own)| **own == alpha)
                        .for_each(|(slot, _)| *slot = variance.max(0.0).sqrt());
                }
            }
        }
        Ok(deviations)
    }
}
