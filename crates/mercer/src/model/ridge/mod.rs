//! Kernel ridge regression and classification.

mod deviation;

use super::expansion::Terms;
use super::fitted::{Body, Model, check_classes, require_classes};
use super::method::{Method, one_each};
use super::sharded::{Sharded, Source, Stream, Targets, require_centers};
use super::training::Training;
use crate::context::Context;
use crate::data::{Array, Dataset, Moments, Target};

use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::solver::ridge::{self, Problem, RidgeSolver, Settings};
use crate::solver::{check_stopping, nystroem};

/// Minimizes Σ sᵢ(yᵢ − f(xᵢ))² + α‖f‖², exactly, for row weights s.
///
/// Given labels, it fits +1 for each class against −1 for the rest, and predicts the class of the
/// largest score. Two classes share one score, which is positive for the second.
///
/// ```
/// use mercer::{Context, Dataset, Kernel, Matrix, Ridge};
///
/// let x: Vec<f64> = (0..50).map(|i| f64::from(i) / 10.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
/// let data = Dataset::new(Matrix::dense(x, 50, 1)?, y)?;
///
/// let context = Context::new();
/// let model = Ridge::new(Kernel::rbf(0.5)).alpha(1e-6).fit(&data, &context)?;
/// let predicted = model.scores(&Matrix::dense(vec![1.25], 1, 1)?, &context)?;
/// assert!((predicted[0][0] - 1.25_f64.sin()).abs() < 1e-4);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Ridge {
    pub(crate) kernel: Kernel,
    pub(crate) alphas: Vec<f64>,
    pub(crate) intercept: bool,
    pub(crate) settings: Settings,
    pub(crate) centers: Option<usize>,
}

impl Ridge {
    /// Ridge with this kernel, α = 1 and an intercept.
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            alphas: vec![1.0],
            intercept: true,
            centers: None,
            settings: Settings::default(),
        }
    }

    /// The strength of the penalty, for every target.
    pub fn alpha(self, alpha: f64) -> Self {
        self.alphas(&[alpha])
    }

    /// The strength of the penalty, for each target in turn.
    pub fn alphas(mut self, alphas: &[f64]) -> Self {
        self.alphas = alphas.to_vec();
        self
    }

    /// Whether f has a constant term, which is not penalized.
    pub fn intercept(mut self, intercept: bool) -> Self {
        self.intercept = intercept;
        self
    }

    /// The method.
    pub fn solver(mut self, solver: RidgeSolver) -> Self {
        self.settings.solver = solver;
        self
    }

    /// Restricts f to at most this many of the rows (Nyström's method), so that time grows in
    /// proportion to n. The objective is the same, and is minimized exactly over that smaller set.
    /// It takes about 24m² bytes for m centers.
    pub fn centers(mut self, centers: usize) -> Self {
        self.centers = Some(centers);
        self
    }

    /// The relative residual to reach. Without it, that is 1e-4 for `f32` rows and 1e-6 for `f64`
    /// ones, and fits of up to 4,096 rows go on to machine precision.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.settings.tolerance = Some(tolerance);
        self
    }

    /// The most steps that an iterative method may take: 2,000 unless set.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.settings.max_iterations = Some(iterations);
        self
    }

    /// Seeds the choice of centers, and the preconditioner, which moves the result only within the
    /// tolerance.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Fits a model to the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        if self.centers.is_some() {
            return self.fit_shards(Source::Memory(data), context);
        }
        let target = data
            .target
            .as_ref()
            .ok_or_else(|| Error::Invalid("ridge needs targets or labels".into()))?;
        let outputs = match target {
            Target::Values(values) => values.columns(),
            Target::Labels(labels) => one_each(require_classes(labels)?),
        };
        self.check(outputs)?;
        let training = Training::new(&self.kernel, data, context)?.shifted(self.intercept);
        let (n, numbers) = (training.len(), &training.numbers);
        let bytes = 8.0 * n as f64 * outputs as f64;
        // Small targets are left to the solver's own refusal, which names the whole size.
        if bytes > 16e6 {
            training.budget.spend(bytes, &format!("holding {outputs} targets for {n} rows"))?;
        }

        let targets = match target {
            Target::Values(values) => values.select(numbers),
            Target::Labels(labels) => Array::from_fn(n, outputs, |i, j| {
                if labels.indices()[numbers[i]] == j + usize::from(outputs == 1) {
                    1.0
                } else {
                    -1.0
                }
            }),
        };
        let (kernel, rows) = ((&training.formula, training.range), training.rows.clone());
        let problem = Problem::new(
            kernel,
            rows,
            targets,
            training.weights.clone(),
            &self.alphas,
            self.intercept,
        );
        let (solution, report) =
            ridge::solve(&training.engine, &problem, &self.settings, training.budget.hold(bytes))?;

        let ridge::Solution { coefficients, intercepts, primal } = solution;
        let terms = Terms { primal, ..Terms::new((0..n).collect(), coefficients, intercepts) };
        let expansion = training.expansion(terms, &problem.spreads())?;
        Ok(Model::new(Body::Expansion(self.method(), expansion), data, report))
    }

    /// Fits a model with [`centers`](Self::centers) to rows that need not fit in memory. It is the
    /// model that [`fit`](Self::fit) would give, and takes some tens of passes.
    pub fn fit_stream(&self, rows: &dyn Stream, context: &Context) -> Result<Model> {
        self.fit_shards(Source::Stream(rows), context)
    }

    pub(super) fn fit_shards(&self, source: Source, context: &Context) -> Result<Model> {
        let Settings { solver, tolerance, max_iterations, seed } = self.settings;
        ensure!(
            matches!(solver, RidgeSolver::Auto | RidgeSolver::ConjugateGradient),
            "centers are solved for by conjugate gradients only"
        );
        self.check(self.alphas.len())?;
        let (centers, intercept) = (require_centers(self.centers)?, self.intercept);
        let settings = nystroem::Settings { centers, intercept, tolerance, max_iterations, seed };
        let sharded = Sharded::open(source, &self.kernel, settings, context)?;
        let survey = &sharded.survey;
        let moments = match &survey.targets {
            Targets::Values(moments) => moments.clone(),
            Targets::Labels(classes, totals) => {
                let outputs = one_each(check_classes(classes.count(), survey.rows)?);
                let signs = |own: &f64| {
                    Moments::of([(1.0, *own), (-1.0, (survey.weight - own).max(0.0))].into_iter())
                };
                totals[totals.len() - outputs..].iter().map(signs).collect()
            }
        };
        self.check(moments.len())?;
        let unit = |&Moments { mean, deviation, .. }: &Moments| {
            let (offset, spread) =
                if intercept { (mean, deviation) } else { (0.0, mean.hypot(deviation)) };
            (offset, if spread.is_normal() { spread } else { 1.0 })
        };
        let units = Vec::from_iter(moments.iter().map(unit));
        let coding = survey.coding(units.clone(), |_| true);
        let alphas = self.alphas.iter().cycle().take(units.len());
        let alphas = Vec::from_iter(alphas.map(|alpha| alpha / coding.mean_weight));
        let mut found = sharded.solve(coding, |engine, problem, shards, budget| {
            nystroem::ridge(engine, problem, shards, &alphas, budget)
        })?;
        let Terms { coefficients, intercepts, .. } = &mut found.terms;
        coefficients
            .values_mut()
            .iter_mut()
            .zip(units.iter().cycle())
            .for_each(|(a, unit)| *a *= unit.1);
        intercepts.iter_mut().zip(&units).for_each(|(b, unit)| *b = *b * unit.1 + unit.0);
        if !coefficients.is_finite() {
            return Err(Error::overflow());
        }
        sharded.model(found, self.method(), &Vec::from_iter(units.iter().map(|unit| unit.1)))
    }

    fn method(&self) -> Method {
        Method::Ridge {
            alphas: self.alphas.clone(),
            intercept: self.intercept,
            centers: self.centers,
            link: None,
        }
    }

    fn check(&self, outputs: usize) -> Result<()> {
        let alphas = &self.alphas;
        ensure!(
            alphas.len() == 1 || alphas.len() == outputs,
            "there are {outputs} targets but {} values of alpha",
            alphas.len()
        );
        for alpha in alphas {
            ensure!(
                alpha.is_finite() && *alpha >= 0.0,
                "alpha must be finite and not negative, not {alpha}"
            );
        }
        check_stopping(self.settings.tolerance, self.settings.max_iterations)
    }
}
