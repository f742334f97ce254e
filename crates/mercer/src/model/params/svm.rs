//! The parameters of support vector machines.

use serde::{Deserialize, Serialize};

use super::invalid::{Validation, require};
use super::listing::{Listing, number};
use super::options::{SolverOptions, validate_c, validate_centers};
use crate::error::{Result, ensure};
use crate::kernel::Kernel;

/// A support vector machine: any of LIBSVM's five problems.
///
/// Given labels it is C-SVC, and given numbers ε-SVR, or with [`nu`](Self::nu) their ν forms. Given
/// rows alone it is the one-class machine, which predicts 1 for rows like those and −1 for others.
///
/// More than two classes get a machine for each pair (i, j) with i < j, whose score is positive
/// for i, and the class with the most votes wins. Two classes have one score, positive for the second.
///
/// ```
/// use mercer::{Context, Dataset, Kernel, Labels, Matrix, Svm};
///
/// let rows = Matrix::dense(vec![-3.0, -1.0, 1.0, 4.0], 4, 1)?;
/// let data = Dataset::new(rows, Labels::from_texts(&["a", "a", "b", "b"]))?;
/// let model = Svm::new(Kernel::linear()).c(100.0).fit(&data, &Context::new())?;
///
/// // Only the two rows on the margin matter.
/// assert_eq!(model.expansion().map(|f| f.support()), Some(&[1, 2][..]));
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Svm {
    pub(crate) kernel: Kernel,
    #[serde(flatten)]
    pub(crate) objective: SvmObjective,
    #[serde(default)]
    pub(crate) probabilities: bool,
    #[serde(flatten)]
    pub(crate) options: SolverOptions,
    /// What tuning multiplies the default tolerance by, if anything.
    #[serde(skip)]
    tolerance_factor: Option<f64>,
}

/// The parameters that define a support vector machine, apart from its kernel. Before a fit, those
/// that are missing take their defaults. A fitted model has exactly those that its problem uses,
/// and a model imported from LIBSVM has none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SvmObjective {
    pub c: Option<f64>,
    pub nu: Option<f64>,
    pub epsilon: Option<f64>,
    #[serde(default)]
    pub break_ties: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub centers: Option<usize>,
}

/// What a machine predicts, which follows from the kind of target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SvmTask {
    Classify,
    Regress,
    OneClass,
}

impl SvmObjective {
    pub fn c(&self) -> f64 {
        self.c.unwrap_or(1.0)
    }

    pub fn epsilon(&self) -> f64 {
        self.epsilon.unwrap_or(0.1)
    }

    /// Exactly the parameters that this task's problem uses, with their defaults filled in.
    pub fn for_task(&self, task: SvmTask) -> Self {
        let nu = self.nu.or((task == SvmTask::OneClass).then_some(0.5));
        Self {
            c: (task == SvmTask::Regress || nu.is_none()).then_some(self.c()),
            nu,
            epsilon: (task == SvmTask::Regress && nu.is_none()).then_some(self.epsilon()),
            ..self.clone()
        }
    }

    pub fn listing(&self) -> Listing {
        let numbers = [("C", self.c), ("nu", self.nu), ("epsilon", self.epsilon)];
        let given = numbers.into_iter().filter_map(|(name, value)| Some((name, number(value?))));
        let given = given.chain(self.centers.map(|count| ("centers", count.into())));
        given.chain(self.break_ties.then(|| ("break_ties", true.into()))).collect()
    }
}

impl Svm {
    /// A machine with this kernel, C = 1 and, in regression, ε = 0.1.
    pub fn new(kernel: Kernel) -> Self {
        let (objective, options) = Default::default();
        Self { kernel, objective, probabilities: false, options, tolerance_factor: None }
    }

    /// The cost of each unit of error. ν-SVC and the one-class machine do not use it.
    ///
    /// Infinity allows no error, for a hard margin. If no function meets that margin, the fit stalls
    /// and warns.
    pub fn c(mut self, c: f64) -> Self {
        self.objective.c = Some(c);
        self
    }

    /// Solves the ν form, in which at most this fraction of the rows are errors and at least this
    /// fraction are support vectors. The one-class machine always has that form, with ν = ½ by
    /// default.
    pub fn nu(mut self, nu: f64) -> Self {
        self.objective.nu = Some(nu);
        self
    }

    /// In regression, the largest error that costs nothing. The ν form finds its own.
    pub fn epsilon(mut self, epsilon: f64) -> Self {
        self.objective.epsilon = Some(epsilon);
        self
    }

    /// Whether a classifier also learns probabilities, by five-fold cross-validation. They change
    /// no prediction, and the predicted class always has the greatest probability.
    pub fn probabilities(mut self, probabilities: bool) -> Self {
        self.probabilities = probabilities;
        self
    }

    /// Whether a tie in the votes is broken by the scores. Otherwise the first class wins.
    pub fn break_ties(mut self, break_ties: bool) -> Self {
        self.objective.break_ties = break_ties;
        self
    }

    /// Restricts each function to at most this many of the rows, so that time grows in proportion to
    /// the number of rows. The tolerance is then the relative duality gap, and an iteration is a step of
    /// Newton's method. The ν forms of classification and regression take no centers.
    pub fn centers(mut self, centers: usize) -> Self {
        self.objective.centers = Some(centers);
        self
    }

    /// The KKT gap to reach. The default is 1e-3. Fits of up to 256 rows continue toward machine
    /// precision.
    ///
    /// In ν-SVC and the one-class machine it is multiplied by the greatest sᵢk(xᵢ, xᵢ), if that is
    /// below 1.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.options.tolerance = Some(tolerance);
        self
    }

    /// The most SMO steps for each problem. By default, a fit stops only when it converges or stalls.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.options.max_iterations = Some(iterations);
        self
    }

    /// Seeds the centers, and the folds that the probabilities are learned from.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Makes the default tolerance relative to targets of this size.
    pub(crate) fn in_units_of(self, unit: f64) -> Self {
        Self { tolerance_factor: unit.is_normal().then_some(unit), ..self }
    }

    /// Widens the default tolerance.
    pub(super) fn rough(mut self) -> Self {
        if self.objective.centers.is_some() {
            self.options.tolerance.get_or_insert(1e-2);
            return self;
        }
        Self { tolerance_factor: Some(20.0 * self.tolerance_factor.unwrap_or(1.0)), ..self }
    }

    /// The tolerance that was set, or else the default.
    pub(in crate::model) fn kkt_tolerance(&self) -> f64 {
        self.options.tolerance.unwrap_or(1e-3 * self.tolerance_factor.unwrap_or(1.0))
    }

    pub(in crate::model) fn validate(&self) -> Validation {
        validate_c(self.objective.c())?;
        validate_centers(self.objective.centers)?;
        let epsilon = self.objective.epsilon();
        require!(
            epsilon.is_finite() && epsilon >= 0.0,
            epsilon as "epsilon",
            "must be finite and 0 or above, not {epsilon}"
        );
        if let Some(nu) = self.objective.nu {
            require!(nu > 0.0 && nu <= 1.0, nu as "nu", "must be above 0 and at most 1, not {nu}");
        }
        self.options.validate()
    }

    /// Checks that the other parameters can be combined with centers.
    pub(in crate::model) fn check_with_centers(&self, is_one_class: bool) -> Result<()> {
        ensure!(
            self.kernel != Kernel::precomputed(),
            "an SVM with centers cannot take a precomputed kernel"
        );
        ensure!(
            is_one_class || self.objective.nu.is_none(),
            "nu cannot be combined with centers, except in the one-class machine; use C"
        );
        ensure!(is_one_class || self.objective.c().is_finite(), "C must be finite with centers");
        Ok(())
    }

    /// Checks that the parameters suit the task.
    pub(in crate::model) fn check_task(&self, task: SvmTask) -> Result<()> {
        let is_nu_regression = task == SvmTask::Regress && self.objective.nu.is_some();
        ensure!(
            self.objective.c().is_finite() || !is_nu_regression,
            "C must be finite in regression with nu"
        );
        ensure!(
            !self.probabilities || task == SvmTask::Classify,
            "only a classifier has probabilities"
        );
        Ok(())
    }
}
