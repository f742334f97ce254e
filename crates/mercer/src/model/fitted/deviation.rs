//! Ridge as a Gaussian process: how uncertain its function is at a row.

use super::expansion::Expansion;
use super::method::Method;
use super::model::{Model, Predictor};
use crate::context::Context;
use crate::data::{Array, Matrix};
use crate::engine::{Algebra, Backend, Budget, Cpu, Engine, Rows};
use crate::error::{Error, Result, ensure};
use crate::kernel::FeatureMap;
use crate::model::params::RidgeObjective;
use crate::solver::gp::{Covariance, Factored, Observations, Sample, Trend};
use crate::solver::ridge::{self, Problem, Settings};

/// What the solver may hold for each stored row and query, in bytes.
const ENTRY_BYTES: f64 = 256.0;
/// Up to this many stored rows, a factorization is worthwhile for even one query.
const FACTORED_ROWS: usize = 8192;

impl Model {
    /// Each score's standard deviation at each row, for a Gaussian process or for ridge.
    ///
    /// For a [Gaussian process](crate::GaussianProcess) it is in the target's units, and counts the
    /// kernel's white noise.
    ///
    /// For ridge it is that of the Gaussian process whose covariance is the kernel and whose noise
    /// has variance α over the row's weight. It is the deviation of f without the noise. It is in the
    /// kernel's units, and does not depend on the targets. An intercept has a flat prior, and adds
    /// its own uncertainty. A model with centers keeps no other rows, so it gives the deviation that
    /// the centers alone leave, which is an upper bound.
    ///
    /// An automatic model that is a sum of several gives the deviations of the first.
    ///
    /// The model keeps the factorization for later calls. If ridge's does not fit the memory limit,
    /// or would take longer, each call solves the model's system once for each row instead.
    pub fn deviations(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        if self.process().is_ok() {
            return self.deviations_given(rows, None, 0.0, context);
        }
        let Predictor::Expansion(Method::Ridge { objective, .. }, expansion) = &self.predictor
        else {
            return Err(Error::Invalid(format!("a {} model gives no deviations", self.kind())));
        };
        let RidgeObjective { alphas, intercept, .. } = objective;
        let (x, z) = (self.prepare(rows, context)?, Rows::all(expansion.rows()));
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
        let mut distinct = alphas.clone();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();
        let mut deviations = Array::zeros(x.rows(), outputs);
        // An iterative solve takes some tens of passes over K, and a primal one far less.
        let pays = n <= FACTORED_ROWS + 100 * x.rows()
            && FeatureMap::size_of(&formula, z.features()) > n as f64;
        if context.gpu.is_none() && pays && self.factors.get().is_none() {
            self.factorize(engine.host(), expansion, (&distinct, *intercept), budget)?;
        }
        if let Some(factors) = self.factors.get().filter(|_| context.gpu.is_none()) {
            for (alpha, (factored, basis)) in distinct.iter().zip(factors) {
                let mut variances = engine.diagonal(&formula, &Rows::all(&x));
                factored.condition_variances(engine.host(), basis, &x, &mut variances, budget)?;
                for (i, variance) in variances.into_iter().enumerate() {
                    set_deviation(&mut deviations[i], (alphas, *alpha), variance);
                }
            }
            return Ok(deviations);
        }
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
                    set_deviation(&mut deviations[first + at], (alphas, alpha), variance);
                }
            }
        }
        Ok(deviations)
    }

    /// Keeps a factorization for each α, if they all fit the budget and are well conditioned.
    fn factorize(
        &self,
        cpu: &Cpu,
        expansion: &Expansion,
        (alphas, intercept): (&[f64], bool),
        mut budget: Budget,
    ) -> Result<()> {
        let (rows, mut factors) = (expansion.rows(), Vec::new());
        let n = rows.rows();
        for alpha in alphas {
            let noise = (0..n)
                .map(|row| alpha / self.weights.as_ref().map_or(1.0, |all| all[row]))
                .collect();
            let sample = Sample {
                rows: rows.clone(),
                targets: Array::zeros(n, 1),
                white: vec![0.0; n],
                noise,
            };
            let covariance = Covariance::new(expansion.kernel().clone(), &sample)?;
            let least = 1e-12 * covariance.mean_variance(cpu, &sample);
            if sample.noise.iter().any(|&noise| noise < least) {
                return Ok(());
            }
            let data =
                Observations::new(sample, if intercept { Trend::Constant } else { Trend::None })?;
            let Some(factored) = Factored::without_jitter(cpu, &covariance, &data, budget)? else {
                return Ok(());
            };
            factors.push((factored, data.basis));
            budget = budget.hold(8.0 * (n as f64).powi(2));
        }
        self.factors.get_or_init(|| factors);
        Ok(())
    }
}

/// Writes the deviation of each output that has this α.
fn set_deviation(outputs: &mut [f64], (alphas, alpha): (&[f64], f64), variance: f64) {
    let own = outputs.iter_mut().zip(alphas.iter().cycle()).filter(|(_, own)| **own == alpha);
    own.for_each(|(slot, _)| *slot = variance.max(0.0).sqrt());
}
