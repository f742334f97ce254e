//! The parameters of kernel logistic regression.

use serde::{Deserialize, Serialize};

use super::invalid::Validation;
use super::listing::{Listing, number};
use super::options::{SolverOptions, validate_c, validate_centers};
use crate::error::{Result, ensure};
use crate::kernel::Kernel;

const FINITE_C: &str = "C must be finite, except with the linear kernel's primal solver";

/// Minimizes C·Σ sᵢ·crossentropy + ½‖f‖², exactly, for row weights s.
///
/// Two classes share one score, the log-odds of the second. More have a score each, and their
/// probabilities are the softmax of those. With the linear kernel the model is one weight vector
/// for each score, and keeps no rows.
///
/// ```
/// use mercer::{Context, Dataset, Kernel, Labels, Logistic, Matrix};
///
/// let rows = Matrix::dense(vec![-2.0, -1.0, 1.0, 2.0], 4, 1)?;
/// let data = Dataset::new(rows, Labels::from_texts(&["no", "no", "yes", "yes"]))?;
///
/// let context = Context::new();
/// let model = Logistic::new(Kernel::rbf(0.5)).c(10.0).fit(&data, &context)?;
/// let p = model.probabilities(&Matrix::dense(vec![0.0, 1.5], 2, 1)?, &context)?;
/// assert!((p[0][1] - 0.5).abs() < 1e-9 && p[1][1] > 0.8);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Logistic {
    pub(crate) kernel: Kernel,
    #[serde(flatten)]
    pub(crate) objective: LogisticObjective,
    pub(crate) solver: LogisticSolver,
    #[serde(flatten)]
    pub(crate) options: SolverOptions,
}

/// The parameters that define a logistic model, apart from its kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogisticObjective {
    pub c: f64,
    pub intercept: bool,
    pub centers: Option<usize>,
}

impl LogisticObjective {
    pub fn listing(&self) -> Listing {
        let mut all = vec![("C", number(self.c)), ("intercept", self.intercept.into())];
        all.extend(self.centers.map(|count| ("centers", count.into())));
        all
    }
}

/// What logistic regression solves for. Both are exact, to the tolerance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LogisticSolver {
    /// The weights if the kernel is linear, and otherwise the coefficients.
    #[default]
    Auto,
    /// A coefficient for each row, for any Mercer kernel.
    NewtonCg,
    /// A weight for each feature, for the linear kernel.
    Primal,
}

impl Logistic {
    /// Logistic regression with this kernel, C = 1 and an intercept.
    pub fn new(kernel: Kernel) -> Self {
        let objective = LogisticObjective { c: 1.0, intercept: true, centers: None };
        Self { kernel, objective, solver: LogisticSolver::Auto, options: SolverOptions::default() }
    }

    /// The weight of the loss against the penalty. With the primal solver it may be infinite, for
    /// plain maximum likelihood.
    pub fn c(mut self, c: f64) -> Self {
        self.objective.c = c;
        self
    }

    /// Whether each score has a constant term, which is not penalized.
    pub fn intercept(mut self, intercept: bool) -> Self {
        self.objective.intercept = intercept;
        self
    }

    /// Whether to solve for the coefficients or for the weights.
    pub fn solver(mut self, solver: LogisticSolver) -> Self {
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

    /// The Newton decrement to reach, relative to the square root of the objective. The default of
    /// 1e-4 leaves the objective within a relative 1e-8 of its minimum, and by default fits of up
    /// to 1,024 rows continue toward machine precision.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.options.tolerance = Some(tolerance);
        self
    }

    /// The most steps. A step is one of Newton's method, or a run of L-BFGS updates. The default is 200.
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
        validate_c(self.objective.c)?;
        validate_centers(self.objective.centers)?;
        self.options.validate()
    }

    /// Whether to solve for the weights, after checking that the kernel and C allow the solver.
    pub(in crate::model) fn is_primal(&self, is_linear: bool) -> Result<bool> {
        let primal = match self.solver {
            LogisticSolver::Auto => is_linear,
            LogisticSolver::NewtonCg => false,
            LogisticSolver::Primal => true,
        };
        ensure!(is_linear || !primal, "the primal solver needs the linear kernel");
        ensure!(primal || self.objective.c.is_finite(), "{FINITE_C}");
        Ok(primal)
    }

    /// Checks that the other parameters can be combined with centers.
    pub(in crate::model) fn check_with_centers(&self) -> Result<()> {
        ensure!(self.objective.c.is_finite(), "{FINITE_C}");
        ensure!(self.solver != LogisticSolver::Primal, "the primal solver takes no centers");
        Ok(())
    }
}
