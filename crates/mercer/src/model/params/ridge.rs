//! The parameters of kernel ridge regression and classification.

use serde::{Deserialize, Serialize};

use super::invalid::{Validation, require};
use super::listing::{Listing, numbers};
use super::options::{SolverOptions, validate_centers};
use crate::error::{Result, ensure};
use crate::kernel::Kernel;
use crate::solver::ridge::RidgeSolver;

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
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Ridge {
    pub(crate) kernel: Kernel,
    #[serde(flatten)]
    pub(crate) objective: RidgeObjective,
    pub(crate) solver: RidgeSolver,
    #[serde(flatten)]
    pub(crate) options: SolverOptions,
}

/// The parameters that define a ridge model, apart from its kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RidgeObjective {
    pub alphas: Vec<f64>,
    pub intercept: bool,
    pub centers: Option<usize>,
}

impl RidgeObjective {
    pub fn listing(&self) -> Listing {
        let mut all = vec![("alpha", numbers(&self.alphas)), ("intercept", self.intercept.into())];
        all.extend(self.centers.map(|count| ("centers", count.into())));
        all
    }
}

impl Ridge {
    /// Ridge with this kernel, α = 1 and an intercept.
    pub fn new(kernel: Kernel) -> Self {
        let objective = RidgeObjective { alphas: vec![1.0], intercept: true, centers: None };
        Self { kernel, objective, solver: RidgeSolver::Auto, options: SolverOptions::default() }
    }

    /// The strength of the penalty, for every target.
    pub fn alpha(self, alpha: f64) -> Self {
        self.alphas(&[alpha])
    }

    /// The strength of the penalty, for each target in turn.
    pub fn alphas(mut self, alphas: &[f64]) -> Self {
        self.objective.alphas = alphas.to_vec();
        self
    }

    /// Whether f has a constant term, which is not penalized.
    pub fn intercept(mut self, intercept: bool) -> Self {
        self.objective.intercept = intercept;
        self
    }

    /// The method that solves the linear system.
    pub fn solver(mut self, solver: RidgeSolver) -> Self {
        self.solver = solver;
        self
    }

    /// Restricts f to at most this many of the rows (Nyström's method), so that time grows in
    /// proportion to n. The objective is the same, and is minimized exactly over that smaller set.
    /// It takes about 24m² bytes for m centers.
    pub fn centers(mut self, centers: usize) -> Self {
        self.objective.centers = Some(centers);
        self
    }

    /// The relative residual to reach. The default is 1e-4 for `f32` rows and 1e-6 for `f64` rows,
    /// and by default fits of up to 4,096 rows continue to machine precision.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.options.tolerance = Some(tolerance);
        self
    }

    /// The most steps that an iterative method may take. The default is 2,000.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.options.max_iterations = Some(iterations);
        self
    }

    /// Seeds the choice of centers, and the preconditioner, which moves the result only within the
    /// tolerance.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    pub(in crate::model) fn validate(&self) -> Validation {
        for alpha in &self.objective.alphas {
            require!(
                alpha.is_finite() && *alpha >= 0.0,
                alphas as "alpha",
                "must be finite and 0 or above, not {alpha}"
            );
        }
        validate_centers(self.objective.centers)?;
        self.options.validate()
    }

    /// Checks that there is one α for all of the outputs, or one for each.
    pub(in crate::model) fn check_outputs(&self, outputs: usize) -> Result<()> {
        let count = self.objective.alphas.len();
        ensure!(
            count == 1 || count == outputs,
            "there are {outputs} targets but {count} values of alpha"
        );
        Ok(())
    }

    /// Checks that the other parameters can be combined with centers.
    pub(in crate::model) fn check_with_centers(&self) -> Result<()> {
        ensure!(
            matches!(self.solver, RidgeSolver::Auto | RidgeSolver::ConjugateGradient),
            "a fit with centers needs the conjugate gradients solver"
        );
        Ok(())
    }
}
