//! Support vector machines: their parameters, and the fits that have one decision function.

mod deck;
mod one_against_one;
pub(super) mod pairs;

use serde::{Deserialize, Serialize};

use super::expansion::Terms;
use super::fitted::{Body, Model};
use super::method::{INFINITE_C, Method};
use super::training::Training;
use crate::context::Context;
use crate::data::{Array, Classes, Dataset, Target};
use crate::engine::Engine;
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::solver::calibration::Calibration;
use crate::solver::svm::{self, Dual, Family};
use crate::solver::{FitReport, check_stopping};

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
#[derive(Clone, Debug)]
#[must_use]
pub struct Svm {
    pub(super) kernel: Kernel,
    pub(super) c: f64,
    pub(super) nu: Option<f64>,
    epsilon: f64,
    pub(super) probabilities: bool,
    break_ties: bool,
    tolerance: Option<f64>,
    /// The typical size of a target, for the tolerance if that is not set.
    unit: f64,
    pub(super) max_iterations: Option<usize>,
    pub(super) seed: u64,
}

/// What a fitted machine keeps beside its expansion.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Machines {
    pub task: Task,
    /// The parameters that its problem has. An imported machine knows none.
    pub c: Option<f64>,
    pub nu: Option<f64>,
    pub epsilon: Option<f64>,
    pub break_ties: bool,
    /// For each pair of classes, if there are probabilities.
    pub calibrations: Vec<Calibration>,
    /// Each problem's SMO steps.
    pub steps: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Task {
    Classify,
    Regress,
    OneClass,
}

/// A fit's parts, before they are put together.
pub(super) struct Solved {
    pub terms: Terms,
    pub calibrations: Vec<Calibration>,
    pub steps: Vec<usize>,
    pub report: FitReport,
    /// The typical size of a score.
    pub spread: f64,
}

/// The solution at another C.
pub(super) struct Start {
    /// Laid out as an expansion's, but for every training row.
    pub coefficients: Array,
    /// This C over that one.
    pub ratio: f64,
}

impl Start {
    fn new(last: &Model, c: f64, training: &Training) -> Option<Self> {
        let Body::Expansion(Method::Svm(machines), expansion) = &last.body else { return None };
        let mut coefficients = Array::zeros(training.len(), expansion.coefficients().columns());
        for (at, number) in expansion.support().iter().enumerate() {
            let row = training.numbers.binary_search(number).ok()?;
            coefficients[row].copy_from_slice(&expansion.coefficients()[at]);
        }
        Some(Self { coefficients, ratio: c / machines.c? })
    }
}

pub(super) fn one_class_labels() -> Classes {
    Classes::Integers(vec![-1, 1])
}

impl Svm {
    /// A machine with this kernel, C = 1 and, in regression, ε = 0.1.
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            c: 1.0,
            nu: None,
            epsilon: 0.1,
            probabilities: false,
            break_ties: false,
            tolerance: None,
            unit: 1.0,
            max_iterations: None,
            seed: 0,
        }
    }

    /// The cost of each unit of error. ν-SVC and the one-class machine have none.
    ///
    /// Infinity allows no error: the margin is hard. If no function meets it, the fit stalls and warns.
    pub fn c(self, c: f64) -> Self {
        Self { c, ..self }
    }

    /// Solves the ν form, in which at most this share of the rows are errors and at least this
    /// share are support vectors. The one-class machine always does, with ½ unless it is set.
    pub fn nu(self, nu: f64) -> Self {
        Self { nu: Some(nu), ..self }
    }

    /// In regression, the error that costs nothing. The ν form finds its own.
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }

    /// Whether a classifier also learns probabilities, by five-fold cross-validation. They change
    /// no prediction, and the predicted class always has the greatest.
    pub fn probabilities(self, probabilities: bool) -> Self {
        Self { probabilities, ..self }
    }

    /// Whether classes with equal votes are told apart by their scores, instead of the first winning.
    pub fn break_ties(self, break_ties: bool) -> Self {
        Self { break_ties, ..self }
    }

    /// The KKT gap to reach: 1e-3 unless set. Fits of up to 256 rows go on toward machine precision.
    ///
    /// In ν-SVC and the one-class machine it shrinks with the greatest sᵢk(xᵢ, xᵢ), if that is below 1.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// The most SMO steps for each problem. Without it, a fit stops only when it converges or stalls.
    pub fn max_iterations(self, iterations: usize) -> Self {
        Self { max_iterations: Some(iterations), ..self }
    }

    /// Seeds the folds behind the probabilities.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Fits a model to the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        self.fit_from(None, data, context)
    }

    /// The same, starting from a model of this data and kernel at another C.
    pub(super) fn fit_from(
        &self,
        last: Option<&Model>,
        data: &Dataset,
        context: &Context,
    ) -> Result<Model> {
        let task = match &data.target {
            Some(Target::Labels(_)) => Task::Classify,
            Some(Target::Values(_)) => Task::Regress,
            None => Task::OneClass,
        };
        self.check(task)?;
        // Only the one-class machine's coefficients do not sum to 0.
        let training = Training::new(&self.kernel, data, context)?.shifted(task != Task::OneClass);
        let nu = self.nu.or((task == Task::OneClass).then_some(0.5));
        let start = last.and_then(|last| Start::new(last, self.c, &training));
        let start = start.as_ref();
        let Solved { terms, calibrations, steps, report, spread } = match &data.target {
            Some(Target::Labels(labels)) => one_against_one::fit(self, &training, labels, start)?,
            Some(Target::Values(values)) => {
                ensure!(
                    values.columns() == 1,
                    "a support vector machine takes one target, not {}",
                    values.columns()
                );
                self.fit_one(&training, Some(values.select(&training.numbers).values()), nu, start)?
            }
            None => self.fit_one(&training, None, nu, None)?,
        };
        if !(terms.coefficients.is_finite()
            && terms.intercepts.iter().all(|b| b.is_finite())
            && report.residual.is_some_and(f64::is_finite))
        {
            return Err(Error::Numerical(
                "the machine's coefficients overflow; try scaling the features, or a smaller C"
                    .into(),
            ));
        }

        let machines = Machines {
            task,
            c: (task == Task::Regress || nu.is_none()).then_some(self.c.min(INFINITE_C)),
            nu,
            epsilon: (task == Task::Regress && nu.is_none()).then_some(self.epsilon),
            break_ties: self.break_ties,
            calibrations,
            steps,
        };
        let spreads = vec![spread; terms.coefficients.columns()];
        let model = Model::new(
            Body::Expansion(Method::Svm(machines), training.expansion(terms, &spreads)?),
            data,
            report,
        );
        Ok(if task == Task::OneClass {
            Model { classes: Some(one_class_labels()), ..model }
        } else {
            model
        })
    }

    /// Takes the usual tolerance to be relative to targets of this size.
    pub(crate) fn in_units_of(self, unit: f64) -> Self {
        Self { unit: if unit.is_normal() { unit } else { 1.0 }, ..self }
    }

    /// The KKT gap to reach. A problem with no targets, which ν-SVC and the one-class machine are, has
    /// slopes as small as its kernel and weights, and would meet a fixed gap before its first step.
    pub(super) fn gap(&self, training: &Training, has_targets: bool) -> f64 {
        let gap = self.tolerance.unwrap_or(1e-3 * self.unit);
        if has_targets {
            return gap;
        }
        let diagonal = training.engine.diagonal(&training.formula, &training.rows);
        let slopes = diagonal.iter().enumerate().map(|(row, own)| training.weight(row) * own.abs());
        let steepest = slopes.fold(0.0, f64::max);
        if steepest.is_normal() { gap * steepest.min(1.0) } else { gap }
    }

    /// The same with a wider gap and fewer steps, unless those were set. At a large C, SMO can
    /// spend a hundred times its usual steps on directions that hardly move a prediction.
    pub(super) fn rough(self, rows: usize) -> Self {
        let max_iterations = self.max_iterations.or(Some(40 * rows));
        Self { unit: 20.0 * self.unit, max_iterations, ..self }
    }

    fn check(&self, task: Task) -> Result<()> {
        ensure!(self.c > 0.0, "C must be positive, not {}", self.c);
        ensure!(
            self.c.is_finite() || self.nu.is_none() || task != Task::Regress,
            "C must be finite in regression with nu"
        );
        ensure!(
            self.epsilon.is_finite() && self.epsilon >= 0.0,
            "epsilon must be finite and not negative, not {}",
            self.epsilon
        );
        if let Some(nu) = self.nu {
            ensure!(nu > 0.0 && nu <= 1.0, "nu must be above 0 and at most 1, not {nu}");
        }
        ensure!(
            !self.probabilities || task == Task::Classify,
            "only a classifier has probabilities"
        );
        check_stopping(self.tolerance, self.max_iterations)
    }

    /// Regression on the `targets`, or without them the one-class machine.
    fn fit_one(
        &self,
        training: &Training,
        targets: Option<&[f64]>,
        nu: Option<f64>,
        start: Option<&Start>,
    ) -> Result<Solved> {
        let n = training.len();
        let limits: Vec<f64> = (0..n)
            .map(|row| training.weight(row) * if targets.is_some() { self.c } else { 1.0 })
            .collect();
        // The intercept takes any offset, which would otherwise cost the slopes their digits.
        let mean =
            targets.map_or(0.0, |targets| targets.iter().map(|target| target / n as f64).sum());
        let centered: Vec<f64> =
            targets.unwrap_or_default().iter().map(|target| target - mean).collect();
        let family = Family {
            formula: &training.formula,
            rows: training.rows.clone(),
            range: training.range,
            segments: std::iter::once(0..n).collect(),
            tasks: vec![vec![0]],
            magnitude: limits.iter().chain(&centered).fold(0.0, |top, value| top.max(value.abs())),
            tolerance: self.gap(training, targets.is_some()),
            max_iterations: self.max_iterations,
        };
        let (mut solved, report) =
            svm::solve(&training.engine, &family, training.budget, |_, solve| {
                let dual = match (targets, nu) {
                    (Some(_), None) => Dual::regress(&centered, &limits, self.epsilon),
                    (Some(_), Some(nu)) => Dual::regress_nu(&centered, &limits, nu),
                    (None, nu) => Dual::enclose(&limits, nu.unwrap_or_default()),
                };
                let dual = match start {
                    Some(start) => dual.starting_from(start.coefficients.values(), start.ratio),
                    None => dual,
                };
                Ok((solve(dual)?, ()))
            })?;
        let (machine, ()) = solved.swap_remove(0);
        let (support, coefficients): (Vec<usize>, Vec<f64>) =
            machine.coefficients.into_iter().enumerate().filter(|&(_, value)| value != 0.0).unzip();
        let terms = Terms::new(support, coefficients.into(), vec![machine.intercept + mean]);
        // Rows on the one-class boundary must stay inside it, so its scores get no float32.
        let spread = (centered.iter().map(|target| target * target).sum::<f64>() / n as f64).sqrt();
        Ok(Solved { terms, calibrations: Vec::new(), steps: vec![machine.steps], report, spread })
    }
}
