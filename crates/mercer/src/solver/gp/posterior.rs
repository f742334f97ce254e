//! A Gaussian process given its data: the mean's coefficients, and what variances are computed from.

use super::covariance::Covariance;
use super::exact::Exact;
use super::factored::Factored;
use super::inducing::Inducing;
use super::likelihood::{Likelihood, Structure};
use super::local::Local;
use super::observations::Observations;
use super::trend::TrendFit;
use super::vecchia::Vecchia;
use crate::data::{Array, Matrix, Precision, Row};
use crate::engine::{Algebra, Backend, Budget, Cpu, Dense, Engine, Rows};
use crate::error::{Error, Result};
use crate::solver::ridge::{self, Problem, Settings};

/// The most multiply-adds that a pass over K may take, if the mean is to use every row.
const MAX_PASS_COST: f64 = 4e10;
const MAX_ITERATIONS: usize = 400;

pub struct Posterior {
    pub covariance: Covariance,
    pub data: Observations,
    /// What was added to every row's noise.
    pub jitter: f64,
    method: Method,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each model")]
enum Method {
    Exact(Factored),
    Inducing(Factored, Vec<usize>),
    Local(Local),
}

/// The mean as Σ aᵢk(x, xᵢ) plus the trend.
pub struct Mean {
    /// It is empty if the mean is regressed on each query's neighbors instead.
    pub support: Vec<usize>,
    pub coefficients: Array,
    /// For each target, the trend at the first row, and then any slopes.
    pub trend: Array,
    /// The relative residual of the coefficients, with its tolerance, if it was measured.
    pub residual: Option<(f64, f64)>,
    pub iterations: usize,
}

impl Posterior {
    /// Conditions on a likelihood's data. The exact method starts from this `jitter`.
    pub fn new(
        cpu: &Cpu,
        covariance: Covariance,
        likelihood: Likelihood,
        jitter: f64,
        (seed, budget): (u64, Budget),
    ) -> Result<Self> {
        let data = likelihood.data;
        let (jitter, method) = match likelihood.structure {
            Structure::Exact => {
                let exact = Exact::new(cpu, &covariance, &data, jitter)?;
                (exact.jitter, Method::Exact(Factored::exact(cpu, &covariance, &data, exact)?))
            }
            Structure::Inducing(centers) => {
                let inducing = Inducing::new(cpu, &covariance, &data, &centers)?;
                let support = Rows::all(&data.sample.rows).select(centers.iter().copied());
                (
                    inducing.jitter,
                    Method::Inducing(
                        Factored::inducing(cpu, &covariance, support, inducing)?,
                        centers,
                    ),
                )
            }
            Structure::Vecchia(terms) => {
                let (vecchia, neighbors) =
                    (Vecchia::new(cpu, &covariance, &data, &terms)?, terms.neighbors);
                (
                    vecchia.jitter,
                    Method::Local(Local::new(
                        cpu,
                        (&covariance, &data),
                        (vecchia, neighbors),
                        (seed, budget),
                    )?),
                )
            }
        };
        Ok(Self { covariance, data, jitter, method })
    }

    /// The posterior for data that starts with this one's rows. This one must be exact.
    pub fn extended(&self, cpu: &Cpu, data: Observations, budget: Budget) -> Result<Self> {
        let lower = self.cholesky_factor().expect("only an exact posterior is extended");
        budget
            .spend(Exact::bytes(&data, 2), &format!("a Gaussian process on {} rows", data.len()))?;
        let covariance = Covariance::new(self.covariance.kernel.clone(), &data.sample)?;
        let exact = Exact::extended(cpu, &covariance, &data, lower, self.jitter)?;
        let (jitter, method) =
            (exact.jitter, Method::Exact(Factored::exact(cpu, &covariance, &data, exact)?));
        Ok(Self { covariance, data, jitter, method })
    }

    /// A matrix whose lower triangle is the Cholesky factor of A, if the posterior is exact.
    pub fn cholesky_factor(&self) -> Option<&Dense<f64>> {
        match &self.method {
            Method::Exact(factored) => Some(&factored.lower),
            Method::Inducing(..) | Method::Local(_) => None,
        }
    }

    fn trend(&self) -> &TrendFit {
        match &self.method {
            Method::Exact(factored) | Method::Inducing(factored, _) => &factored.trend,
            Method::Local(local) => &local.vecchia.trend,
        }
    }

    pub fn log_likelihood(&self) -> f64 {
        self.trend().log_likelihood
    }

    /// Says whether the mean that goes with Vecchia's variances uses every row.
    pub fn with_exact_mean(mut self, is_exact: bool) -> Self {
        if let Method::Local(local) = &mut self.method {
            local.is_mean_exact = is_exact;
        }
        self
    }

    /// y − Hβ in one entry.
    pub fn residual(&self, row: usize, target: usize) -> f64 {
        let (own, beta) = (&self.data.columns[row], &self.trend().coefficients);
        own[beta.rows() + target] - (0..beta.rows()).map(|k| own[k] * beta[k][target]).sum::<f64>()
    }

    /// The neighbors of a mean that has no coefficients.
    pub fn local(&self) -> &Local {
        let Method::Local(local) = &self.method else {
            unreachable!("other means have coefficients")
        };
        local
    }

    /// With Vecchia's method, a mean that `is_local` is always regressed on each query's neighbors.
    pub fn mean(
        &self,
        engine: &Backend,
        is_local: bool,
        (seed, budget): (u64, Budget),
    ) -> Result<Mean> {
        let (cpu, data, q) = (engine.host(), &self.data, self.data.targets());
        let trend = data.basis.expand(&data.restore(&self.trend().coefficients));
        let mut mean = Mean {
            support: Vec::new(),
            coefficients: Array::zeros(0, q),
            trend,
            residual: None,
            iterations: 0,
        };
        let residuals = Array::from_fn(data.len(), q, |i, j| self.residual(i, j));
        let noise = self.covariance.noise(&data.sample, self.jitter);
        match &self.method {
            Method::Inducing(factored, centers) => {
                (mean.support, mean.coefficients) =
                    (centers.clone(), cpu.download(&factored.coefficients(cpu)?)?);
            }
            Method::Exact(factored) => {
                let coefficients = factored.coefficients(cpu)?;
                let fitted = factored.apply(cpu, &coefficients)?;
                let relative = |j: usize| {
                    let error = |i: usize| {
                        fitted.column(j)[i] + noise[i] * coefficients.column(j)[i] - residuals[i][j]
                    };
                    let norm = |entry: &dyn Fn(usize) -> f64| {
                        (0..data.len()).map(entry).fold(0.0, f64::hypot)
                    };
                    norm(&error) / norm(&|i| data.sample.targets[i][j]).max(f64::MIN_POSITIVE)
                };
                // A nearly singular matrix is usual for noise-free data, and the mean is still accurate.
                mean.residual = Some(((0..q).map(relative).fold(0.0, f64::max), 1e-3));
                (mean.support, mean.coefficients) =
                    ((0..data.len()).collect(), cpu.download(&coefficients)?);
            }
            Method::Local(_) => {
                let (formula, rows) = (&self.covariance.formula, Rows::all(&data.sample.rows));
                let pass = (data.len() as f64).powi(2) * engine.cost::<f32>(formula, &rows).entry;
                if is_local || (pass > MAX_PASS_COST && !engine.has_vecchia(formula, &rows)) {
                    return Ok(mean);
                }
                let alpha = noise.iter().sum::<f64>() / noise.len() as f64;
                let weights = noise
                    .iter()
                    .any(|&own| own != noise[0])
                    .then(|| noise.iter().map(|own| alpha / own).collect());
                let range = formula.check_rows(&rows.matrix)?.max(Precision::Single);
                let problem =
                    Problem::new((formula, range), rows, residuals, weights, &[alpha], false);
                // On many rows, the mean need only be accurate to a small share of the noise.
                let share = (alpha / self.covariance.mean_variance(cpu, &data.sample)).sqrt();
                let tolerance = (data.len() > 4096).then(|| (0.01 * share).clamp(1e-6, 1e-4));
                let settings = Settings {
                    tolerance,
                    max_iterations: Some(MAX_ITERATIONS),
                    seed,
                    ..Settings::default()
                };
                match ridge::solve(engine, &problem, &settings, budget) {
                    Ok((solution, report)) if report.converged => {
                        (mean.support, mean.coefficients) =
                            ((0..data.len()).collect(), solution.coefficients);
                        (mean.residual, mean.iterations) =
                            (report.residual.zip(report.tolerance), report.iterations);
                    }
                    Ok(_) | Err(Error::Memory { .. } | Error::Numerical(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(mean)
    }

    /// Visits the queries in batches whose work fits the budget.
    fn for_each_batch(
        &self,
        x: &Matrix,
        budget: Budget,
        mut visit: impl FnMut(usize, &Matrix) -> Result<()>,
    ) -> Result<()> {
        let each = match &self.method {
            Method::Exact(factored) | Method::Inducing(factored, _) => 24 * factored.support.len(),
            Method::Local(local) => local.row_bytes(),
        };
        x.for_each_batch(each, (budget.left() / 2.0).min(64e6), &mut visit)
    }

    /// The mean less the trend, regressed on each query's neighbors.
    pub fn local_means(&self, cpu: &Cpu, x: &Matrix, budget: Budget) -> Result<Array> {
        let local = self.local();
        let mut means = Array::zeros(x.rows(), self.data.targets());
        self.for_each_batch(x, budget, |first, batch| {
            for (i, own) in
                (first..).zip(local.regress(cpu, (&self.covariance, &self.data), batch, budget)?)
            {
                for (j, mean) in means[i].iter_mut().enumerate() {
                    *mean = own
                        .rows
                        .iter()
                        .zip(&own.weights)
                        .map(|(&row, w)| w * self.residual(row, j))
                        .sum();
                }
            }
            cpu.report("predicting", first as f64 / x.rows() as f64)
        })?;
        Ok(means)
    }

    /// For each query, its neighbors with their terms in one target's [local mean](Self::local_means).
    pub fn local_terms(
        &self,
        cpu: &Cpu,
        x: &Matrix,
        target: usize,
        budget: Budget,
    ) -> Result<Vec<Vec<(usize, f64)>>> {
        let local = self.local();
        let term = |(&row, weight): (&usize, &f64)| (row, weight * self.residual(row, target));
        let all = local.regress(cpu, (&self.covariance, &self.data), x, budget)?;
        Ok(all.iter().map(|own| own.rows.iter().zip(&own.weights).map(term).collect()).collect())
    }

    /// The variance of f at each query. For a precomputed kernel, k(x, x) is the `prior`.
    pub fn variances(
        &self,
        cpu: &Cpu,
        x: &Matrix,
        prior: Option<&[f64]>,
        budget: Budget,
    ) -> Result<Vec<f64>> {
        let mut variances = prior
            .map_or_else(|| cpu.diagonal(&self.covariance.formula, &Rows::all(x)), <[f64]>::to_vec);
        match &self.method {
            Method::Exact(factored) | Method::Inducing(factored, _) => {
                factored.condition_variances(cpu, &self.data.basis, x, &mut variances, budget)?;
            }
            Method::Local(local) => self.for_each_batch(x, budget, |first, batch| {
                let regressions =
                    local.regress(cpu, (&self.covariance, &self.data), batch, budget)?;
                variances[first..]
                    .iter_mut()
                    .zip(regressions)
                    .for_each(|(slot, own)| *slot = own.variance);
                cpu.report("predicting deviations", first as f64 / x.rows() as f64)
            })?,
        }
        variances.iter_mut().for_each(|variance| *variance = variance.max(0.0));
        Ok(variances)
    }

    /// The covariance of f among the queries. For a precomputed kernel, K(X, X) is the `prior`.
    pub fn covariances(
        &self,
        cpu: &Cpu,
        x: &Matrix,
        prior: Option<&Array>,
        budget: Budget,
    ) -> Result<Dense<f64>> {
        let (count, task) = (x.rows() as f64, format!("the covariance of {} rows", x.rows()));
        let mut result = match &self.method {
            Method::Exact(factored) | Method::Inducing(factored, _) => {
                budget.spend(16.0 * count * (count + factored.support.len() as f64), &task)?;
                let mut result = match prior {
                    Some(prior) => cpu.upload(prior)?,
                    None => cpu.block(
                        &cpu.operator::<f64>(&self.covariance.formula, Rows::all(x))?,
                        &Rows::all(x),
                    )?,
                };
                factored.condition_covariance(cpu, &self.data.basis, x, &mut result)?;
                result
            }
            Method::Local(local) => {
                let budget =
                    budget.spend(count * (16.0 * count + local.row_bytes() as f64), &task)?;
                local.covariance(cpu, (&self.covariance, &self.data), x, budget)?
            }
        };
        result.mirror_lower();
        result.columns_mut().enumerate().for_each(|(j, column)| column[j] = column[j].max(0.0));
        Ok(result)
    }

    /// For each query, a row with the gradient of the variance of f.
    pub fn variance_gradients(&self, cpu: &Cpu, x: &Matrix, budget: Budget) -> Result<Array> {
        let (kernel, basis) = (self.covariance.derivatives(cpu)?, &self.data.basis);
        let gradient =
            |row: Row, z: &Rows, weights: &[f64], coefficients: &[f64]| -> Result<Vec<f64>> {
                let own = Matrix::dense(
                    Vec::from_iter((0..kernel.features).map(|j| row.at(j))),
                    1,
                    kernel.features,
                )?;
                let mut sum = kernel.in_features(row, &Rows::all(&own), &vec![2.0].into());
                sum.add_scaled(-2.0, &kernel.in_features(row, z, &weights.to_vec().into()));
                let slopes = basis.expand(&coefficients.to_vec().into()).into_vec();
                sum.values_mut()
                    .iter_mut()
                    .zip(slopes.iter().skip(1))
                    .for_each(|(own, slope)| *own += 2.0 * slope);
                Ok(sum.into_vec())
            };
        let mut gradients = Vec::new();
        self.for_each_batch(x, budget, |_, batch| {
            let cost = (batch.rows() * self.data.len() * (40 + kernel.features)) as f64;
            let parts = match &self.method {
                Method::Exact(factored) | Method::Inducing(factored, _) => {
                    let (weights, coefficients) = factored.sensitivities(cpu, basis, batch)?;
                    let one = |i| {
                        gradient(
                            batch.row(i),
                            &factored.support,
                            weights.column(i),
                            &coefficients[i],
                        )
                    };
                    cpu.map_parallel(batch.rows(), usize::MAX, cost, one)?
                }
                Method::Local(local) => {
                    let all = local.regress(cpu, (&self.covariance, &self.data), batch, budget)?;
                    let one = |i: usize| {
                        let (z, coefficients) =
                            (self.neighbors(&all[i].rows), self.trend().unwhiten(&all[i].trend));
                        // The trend's functions pass through the regression too.
                        let along = |row: usize| {
                            (0..basis.len())
                                .map(|k| self.data.columns[row][k] * coefficients[k])
                                .sum()
                        };
                        let mut weights =
                            all[i].solve(cpu, &self.covariance, &z, 1, &|row, _| along(row))?;
                        weights.add_scaled(1.0, &all[i].weights.clone().into());
                        gradient(batch.row(i), &z, weights.values(), &coefficients)
                    };
                    cpu.map_parallel(batch.rows(), usize::MAX, cost, one)?
                }
            };
            gradients.extend(parts.into_iter().flatten());
            Ok(())
        })?;
        Array::new(gradients, x.rows(), kernel.features)
    }

    /// For each query, the gradients of its [local mean](Self::local_means), a row for each target.
    pub fn local_mean_gradients(
        &self,
        cpu: &Cpu,
        x: &Matrix,
        budget: Budget,
    ) -> Result<Vec<Array>> {
        let local = self.local();
        let (kernel, mut gradients) = (self.covariance.derivatives(cpu)?, Vec::new());
        self.for_each_batch(x, budget, |_, batch| {
            for (i, own) in local
                .regress(cpu, (&self.covariance, &self.data), batch, budget)?
                .iter()
                .enumerate()
            {
                let z = self.neighbors(&own.rows);
                let weights =
                    own.solve(cpu, &self.covariance, &z, self.data.targets(), &|row, j| {
                        self.residual(row, j)
                    })?;
                gradients.push(kernel.in_features(batch.row(i), &z, &weights));
            }
            cpu.check_cancelled()
        })?;
        Ok(gradients)
    }

    fn neighbors(&self, rows: &[usize]) -> Rows<'static> {
        Rows::all(&self.data.sample.rows).select(rows.iter().copied())
    }
}
