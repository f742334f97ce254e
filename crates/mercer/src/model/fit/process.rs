//! Fits a Gaussian process, adds rows to one, and gives its likelihood to an outside optimizer.

use crate::context::Context;
use crate::data::{Array, Dataset, Matrix};
use crate::engine::{Backend, Budget, Engine};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::model::fitted::{
    FittedProcess, Model, Predictor, ProcessData, ProcessMean, ProcessSummary, observe,
    process_engine,
};
use crate::model::params::{GaussianProcess, ProcessObjective};
use crate::solver::FitReport;
use crate::solver::gp::{
    Approximation, Choice, Covariance, Gradient, Likelihood, Mean, Posterior, Trend, choose_kernel,
};

impl GaussianProcess {
    /// Fits a model to the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        self.validate()?;
        let (engine, mut objective) = (process_engine(context)?, self.objective);
        objective.normalize |= self.kernel.is_none();
        let own = ProcessData::new(data, &self.noise, objective.normalize)?;
        let (kernel, origin) = engine.stage("learning the kernel", || match &self.kernel {
            Some(kernel) if self.learn => {
                let likelihood = MarginalLikelihood::of(kernel, (&own, objective), context)?;
                let learned = likelihood.likelihood.learn(engine.host(), &likelihood.kernel)?;
                Ok((learned, "; the kernel maximizes that likelihood".into()))
            }
            Some(kernel) => Ok((resolve(kernel, &own, objective)?, String::new())),
            None => {
                let budget = Budget::new(context).spend(own.bytes(1), "holding the rows")?;
                let given = (objective.trend, objective.approximation());
                let Choice { kernel, trend, approximation, source } =
                    choose_kernel(&engine, &own.sample(), given, (objective.seed, budget))?;
                objective =
                    ProcessObjective { trend, ..objective }.with_approximation(approximation);
                Ok((kernel, format!("; the kernel was chosen by {source}")))
            }
        })?;
        let noise = if let [noise] = self.noise[..] { noise } else { 0.0 };
        let summary = ProcessSummary {
            objective,
            noise,
            jitter: 0.0,
            log_likelihood: 0.0,
            is_automatic: self.kernel.is_none(),
        };
        let (process, mut report) =
            condition(&engine, (kernel, summary), own, (None, self.has_local_mean), context)?;
        report.reason += &origin;
        Ok(Model::new(Predictor::Process(process), data, report))
    }
}

impl Model {
    /// For a Gaussian process, the model of its rows and these, with the same kernel and the same
    /// normalization. An exact process takes O(n²) time for each new row. `noise` is as in
    /// [`GaussianProcess::noise`].
    pub fn with_rows(&self, data: &Dataset, noise: &[f64], context: &Context) -> Result<Self> {
        let (old, engine) = (self.process()?, process_engine(context)?);
        let kernel = old.expansion.kernel().clone();
        ensure!(
            kernel != Kernel::precomputed(),
            "rows cannot be added with a precomputed or callable kernel"
        );
        ensure!(
            data.preparation.is_none(),
            "rows to add must not be scaled, since the model scales them itself"
        );
        let prepared = Dataset { rows: self.prepare(&data.rows, context)?, ..data.clone() };
        let all =
            old.data.joined(&ProcessData::new(&prepared, noise, false)?, self.training_rows)?;
        let is_exact = old.summary.objective.approximation() == Approximation::None;
        let earlier = is_exact.then(|| old.posterior(&engine, context)).transpose()?;
        let (process, report) = condition(
            &engine,
            (kernel, old.summary.clone()),
            all,
            (earlier, old.is_local()),
            context,
        )?;
        Ok(Self {
            training_rows: self.training_rows + data.rows.rows(),
            preparation: self.preparation.clone(),
            metadata: self.metadata.clone(),
            ..Self::new(Predictor::Process(process), &prepared, report)
        })
    }
}

fn resolve(kernel: &Kernel, data: &ProcessData, objective: ProcessObjective) -> Result<Kernel> {
    ensure!(
        *kernel != Kernel::precomputed() || objective.trend != Trend::Linear,
        "a linear trend needs the rows themselves, which a precomputed or callable kernel does not give"
    );
    kernel.resolve(&data.rows, Some(&data.weights))
}

/// Conditions the process on the data, whose first rows may already have an `earlier` posterior.
fn condition(
    engine: &Backend,
    (kernel, summary): (Kernel, ProcessSummary),
    data: ProcessData,
    (earlier, is_local): (Option<&Posterior>, bool),
    context: &Context,
) -> Result<(FittedProcess, FitReport)> {
    let (objective, cpu) = (summary.objective, engine.host());
    let (observations, budget) = observe(&data, objective.trend, context)?;
    let posterior = engine.stage("conditioning on the rows", || match earlier {
        Some(earlier) => earlier.extended(cpu, observations, budget),
        None => {
            let (covariance, resources) =
                (Covariance::new(kernel.clone(), &observations.sample)?, (objective.seed, budget));
            let likelihood = Likelihood::new(
                engine,
                (&covariance, observations),
                (objective.approximation(), 1),
                resources,
            )?;
            Posterior::new(cpu, covariance, likelihood, 0.0, resources)
        }
    })?;
    let mean = posterior.mean(engine, is_local, (objective.seed, budget))?;
    let report = report(objective, &mean, posterior.jitter);
    let Mean { support, coefficients, trend, .. } = mean;
    let (offsets, scales) = (&data.offsets, &data.scales);
    let coefficients =
        Array::from_fn(support.len(), scales.len(), |i, j| scales[j] * coefficients[i][j]);
    let trend = Array::from_fn(trend.rows().max(1), scales.len(), |k, j| {
        let own = if k < trend.rows() { scales[j] * trend[k][j] } else { 0.0 };
        if k == 0 { offsets[j] + own } else { own }
    });
    let summary = ProcessSummary {
        jitter: posterior.jitter,
        log_likelihood: posterior.log_likelihood(),
        ..summary
    };
    if !(coefficients.is_finite() && trend.is_finite() && summary.log_likelihood.is_finite()) {
        return Err(Error::overflow());
    }
    let mean = (ProcessMean { support, trend }, coefficients);
    Ok((FittedProcess::new((kernel, summary), data, mean, Some(posterior))?, report))
}

fn report(objective: ProcessObjective, mean: &Mean, jitter: f64) -> FitReport {
    let mut report = match objective.approximation() {
        Approximation::None => {
            FitReport::exact("cholesky", "the likelihood and the variances are exact".into())
        }
        Approximation::Neighbors(count) => {
            let exactness = if mean.support.is_empty() {
                "and so does the mean"
            } else {
                "and the mean is exact"
            };
            FitReport::exact(
                "vecchia",
                format!(
                    "the likelihood and the variances use {count} neighbors of each row, {exactness}"
                ),
            )
        }
        Approximation::Centers(_) => {
            let count = mean.support.len();
            FitReport::exact(
                "inducing",
                format!("the likelihood, the mean and the variances use {count} inducing points"),
            )
        }
    };
    if let Some((residual, tolerance)) = mean.residual {
        let advice = "the targets vary more among close rows than the kernel allows, so add noise";
        report = report.with_residual(mean.iterations, residual, tolerance, advice);
    }
    if jitter > 0.0 {
        report.warnings.push(format!(
            "the kernel matrix is nearly singular, so a jitter of {jitter:.1e} was added to the variance of the noise"
        ));
    }
    report
}

/// The log marginal likelihood of one data set, as a function of the logarithms of a kernel's
/// hyperparameters. Any neighbors or centers are those of the kernel that it starts from.
pub struct MarginalLikelihood {
    kernel: Kernel,
    likelihood: Likelihood,
    gradient: Gradient,
}

impl MarginalLikelihood {
    /// The likelihood that these parameters, which must have a kernel, give the data. Its gradients
    /// are for a search, and may be rough.
    pub fn new(params: &GaussianProcess, data: &Dataset, context: &Context) -> Result<Self> {
        let kernel = params
            .kernel
            .as_ref()
            .ok_or_else(|| Error::Invalid("a likelihood needs a kernel".into()))?;
        let data = ProcessData::new(data, &params.noise, params.objective.normalize)?;
        Self::of(kernel, (&data, params.objective), context)
    }

    /// The likelihood of a fitted process's data, for a kernel. If that is precomputed, `matrix` gives it.
    pub fn of_model(
        model: &Model,
        kernel: &Kernel,
        matrix: Option<&Matrix>,
        context: &Context,
    ) -> Result<Self> {
        let process = model.process()?;
        let rows =
            matrix.map_or_else(|| process.data.rows.clone(), |matrix| matrix.clone().into_owned());
        let data = ProcessData { rows, ..process.data.clone() };
        ensure!(
            data.is_consistent(),
            "the kernel matrix does not have a row for each of the model's"
        );
        Ok(Self {
            gradient: Gradient::Exact,
            ..Self::of(kernel, (&data, process.summary.objective), context)?
        })
    }

    fn of(
        kernel: &Kernel,
        (data, objective): (&ProcessData, ProcessObjective),
        context: &Context,
    ) -> Result<Self> {
        let kernel = resolve(kernel, data, objective)?;
        let (data, budget) = observe(data, objective.trend, context)?;
        let (covariance, structure) =
            (Covariance::new(kernel.clone(), &data.sample)?, (objective.approximation(), 2));
        let likelihood = Likelihood::new(
            &process_engine(context)?,
            (&covariance, data),
            structure,
            (objective.seed, budget),
        )?;
        Ok(Self { kernel, likelihood, gradient: Gradient::ForSearch })
    }

    /// The logarithms of a kernel's hyperparameters, in the order in which it is written.
    pub fn coordinates(kernel: &Kernel) -> Vec<f64> {
        kernel.log_hyperparameters()
    }

    /// The value, and the gradient if it is asked for. There is none where the kernel is not a covariance.
    pub fn at(
        &self,
        coordinates: &[f64],
        has_gradient: bool,
        context: &Context,
    ) -> Result<Option<(f64, Vec<f64>)>> {
        let kernel = self.kernel.with_log_hyperparameters(coordinates)?;
        let found = self.likelihood.evaluate(
            process_engine(context)?.host(),
            kernel,
            if has_gradient { self.gradient } else { Gradient::None },
        )?;
        Ok(found.map(|(trend, gradient)| (trend.log_likelihood, gradient)))
    }

    /// The exact value for the kernel that it starts from, and the W for which it changes by ½ tr(W ∂K).
    pub fn adjoint(&self, context: &Context) -> Result<Option<(f64, Array)>> {
        self.likelihood.adjoint(process_engine(context)?.host(), self.kernel.clone())
    }
}
