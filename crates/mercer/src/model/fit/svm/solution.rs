//! What the fits of every kind of support vector machine share.

use crate::data::Array;
use crate::engine::Engine;
use crate::model::fit::training::Training;
use crate::model::fitted::{Method, Model, Predictor, Terms};
use crate::model::params::Svm;
use crate::solver::FitReport;
use crate::solver::calibration::Calibration;

/// What the solver found, before it becomes a model.
pub struct Solution {
    pub terms: Terms,
    pub calibrations: Vec<Calibration>,
    pub steps: Vec<usize>,
    pub report: FitReport,
    /// The typical size of a score.
    pub spread: f64,
}

/// The solution at another C, to start from.
pub struct WarmStart {
    /// These are laid out as an expansion's are, but for every training row.
    pub coefficients: Array,
    /// The new C divided by the old one.
    pub ratio: f64,
}

impl WarmStart {
    pub fn new(last: &Model, c: f64, training: &Training) -> Option<Self> {
        let Predictor::Expansion(Method::Svm(machines), expansion) = &last.predictor else {
            return None;
        };
        let mut coefficients = Array::zeros(training.len(), expansion.coefficients().columns());
        for (at, number) in expansion.support().iter().enumerate() {
            let row = training.numbers.binary_search(number).ok()?;
            coefficients[row].copy_from_slice(&expansion.coefficients()[at]);
        }
        Some(Self { coefficients, ratio: c / machines.objective.c? })
    }
}

/// The KKT gap to reach. ν-SVC and the one-class machine have no targets, so their gradients are as
/// small as their kernel values and weights, and could meet a fixed gap before the first step.
pub fn tolerance(svm: &Svm, training: &Training, has_targets: bool) -> f64 {
    let gap = svm.kkt_tolerance();
    if has_targets {
        return gap;
    }
    let diagonal = training.engine.diagonal(&training.formula, &training.rows);
    let slopes = diagonal.iter().enumerate().map(|(row, own)| training.weight(row) * own.abs());
    let steepest = slopes.fold(0.0, f64::max);
    if steepest.is_normal() { gap * steepest.min(1.0) } else { gap }
}
