//! The machines that have one decision function: regression and one-class.

use super::solution::{Solution, WarmStart, tolerance};
use crate::error::Result;
use crate::model::fit::training::Training;
use crate::model::fitted::Terms;
use crate::model::params::Svm;
use crate::solver::svm::{self, Dual, SvmProblems};

/// Fits a regression to the `targets`, or a one-class machine if there are none.
pub fn fit(
    params: &Svm,
    training: &Training,
    targets: Option<&[f64]>,
    nu: Option<f64>,
    start: Option<&WarmStart>,
) -> Result<Solution> {
    let n = training.len();
    let limits: Vec<f64> = (0..n)
        .map(|row| {
            training.weight(row) * if targets.is_some() { params.objective.c() } else { 1.0 }
        })
        .collect();
    // The intercept takes any offset, which would otherwise cost the gradient its precision.
    let mean = targets.map_or(0.0, |targets| targets.iter().map(|target| target / n as f64).sum());
    let centered: Vec<f64> =
        targets.unwrap_or_default().iter().map(|target| target - mean).collect();
    let svm_problems = SvmProblems {
        formula: &training.formula,
        rows: training.rows.clone(),
        range: training.range,
        segments: std::iter::once(0..n).collect(),
        tasks: vec![vec![0]],
        magnitude: limits.iter().chain(&centered).fold(0.0, |top, value| top.max(value.abs())),
        tolerance: tolerance(params, training, targets.is_some()),
        max_iterations: params.options.max_iterations,
    };
    let (mut solved, report) =
        svm::solve(&training.engine, &svm_problems, training.budget, |_, solve| {
            let dual = match (targets, nu) {
                (Some(_), None) => Dual::regress(&centered, &limits, params.objective.epsilon()),
                (Some(_), Some(nu)) => Dual::regress_nu(&centered, &limits, nu),
                (None, nu) => Dual::one_class(&limits, nu.unwrap_or_default()),
            };
            let dual = match start {
                Some(start) => dual.warm_start(start.coefficients.values(), start.ratio),
                None => dual,
            };
            Ok((solve(dual)?, ()))
        })?;
    let (machine, ()) = solved.swap_remove(0);
    let (support, coefficients): (Vec<usize>, Vec<f64>) =
        machine.coefficients.into_iter().enumerate().filter(|&(_, value)| value != 0.0).unzip();
    let terms = Terms::new(support, coefficients.into(), vec![machine.intercept + mean]);
    // Rows on the one-class boundary must stay inside it, so its spread of 0 rules out float32.
    let spread = (centered.iter().map(|target| target * target).sum::<f64>() / n as f64).sqrt();
    Ok(Solution { terms, calibrations: Vec::new(), steps: vec![machine.steps], report, spread })
}
