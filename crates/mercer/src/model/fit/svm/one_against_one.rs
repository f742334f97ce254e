//! Classification by a support vector machine for each pair of classes.

use super::folds::ShuffledClass;
use super::solution::{Solution, WarmStart, tolerance};
use crate::data::{Array, Labels, MAX_PAIRED_CLASSES};
use crate::error::{Result, ensure};
use crate::model::fit::classes::require_classes;
use crate::model::fit::training::Training;
use crate::model::fitted::{Terms, pair_column, pairs};
use crate::model::params::Svm;
use crate::solver::calibration::{Calibration, HeldOut};
use crate::solver::svm::{self, Dual, Solver, SvmProblems, SvmSolution};

const FOLDS: usize = 5;

pub(super) fn fit(
    params: &Svm,
    training: &Training,
    labels: &Labels,
    start: Option<&WarmStart>,
) -> Result<Solution> {
    let classes = require_classes(labels)?;
    ensure!(
        classes <= MAX_PAIRED_CLASSES,
        "there are {classes} classes, and an SVM may have at most {MAX_PAIRED_CLASSES}; use ridge"
    );
    let class_of = |row: usize| labels.indices()[training.numbers[row]];
    let mut order: Vec<usize> = (0..training.len()).collect();
    order.sort_by_key(|&row| class_of(row));
    let first = |class: usize| order.partition_point(|&row| class_of(row) < class);
    let segments: Vec<_> = (0..classes).map(|class| first(class)..first(class + 1)).collect();
    let weights =
        |class: usize| order[segments[class].clone()].iter().map(|&row| training.weight(row));

    // A class whose rows all weigh nothing has no machines, and loses every vote.
    let trained_pairs: Vec<(usize, usize)> = pairs(classes)
        .filter(|&(a, b)| !segments[a].is_empty() && !segments[b].is_empty())
        .collect();
    ensure!(
        !trained_pairs.is_empty(),
        "a classifier needs at least two classes, but only one class has any weight"
    );
    if let Some(nu) = params.objective.nu {
        let totals: Vec<f64> = (0..classes).map(|class| weights(class).sum()).collect();
        let most = trained_pairs
            .iter()
            .map(|&(a, b)| 2.0 * totals[a].min(totals[b]) / (totals[a] + totals[b]))
            .fold(1.0, f64::min);
        ensure!(
            nu <= most,
            "nu = {nu} is infeasible: with classes of these sizes it may be at most {most:.4}"
        );
    }
    let scale = if params.objective.nu.is_some() { 1.0 } else { params.objective.c() };
    let svm_problems = SvmProblems {
        formula: &training.formula,
        rows: training.rows.select(order.iter().copied()),
        range: training.range,
        segments: segments.clone(),
        tasks: trained_pairs.iter().map(|&(a, b)| vec![a, b]).collect(),
        magnitude: scale * (0..training.len()).map(|row| training.weight(row)).fold(0.0, f64::max),
        tolerance: tolerance(params, training, params.objective.nu.is_none()),
        max_iterations: params.options.max_iterations,
    };
    // With two classes the sign is reversed, so that the score is positive for the second.
    let sign = if classes == 2 { -1.0 } else { 1.0 };
    // Where each row of a pair's problem has its coefficient.
    let positions = |a: usize, b: usize| {
        let own = |own: usize, other| {
            segments[own].clone().map(move |row| (row, pair_column(own, other)))
        };
        own(a, b).chain(own(b, a))
    };
    let shuffle = |class: usize| {
        let seed = params.options.seed.wrapping_add(class as u64);
        ShuffledClass::new(training, &order[segments[class].clone()], seed)
    };
    let shuffled = (0..classes).filter(|_| params.probabilities).map(shuffle);
    let shuffled = shuffled.collect::<Result<Vec<_>>>()?;
    let results = 8.0 * (2 * training.len() + 8 * classes) as f64 * classes as f64;
    let (solved, mut report) = svm::solve(
        &training.engine,
        &svm_problems,
        training.budget.hold(results),
        |task, solve| {
            let (a, b) = trained_pairs[task];
            let signed: Vec<f64> = weights(a).chain(weights(b).map(|weight| -weight)).collect();
            let mut whole = dual(params, &signed);
            if let Some(WarmStart { coefficients, ratio }) = start {
                let last =
                    positions(a, b).map(|(row, column)| sign * coefficients[order[row]][column]);
                whole = whole.warm_start(&Vec::from_iter(last), *ratio);
            }
            let mut machine = solve(whole)?;
            let calibrate = || {
                held_out(params, &signed, [&shuffled[a], &shuffled[b]], &machine, solve)
                    .map(|decisions| Calibration::fit(&decisions))
            };
            let calibration = params.probabilities.then(calibrate).transpose()?;
            machine.decisions = Vec::new();
            Ok((machine, calibration))
        },
    )?;
    if solved.iter().any(|(machine, _)| machine.degenerate) {
        report.converged = false;
        report.warnings.push("some classes overlap so far that this nu leaves no margin, and their scores mean nothing; raise nu, or scale the features if they differ greatly in size".into());
    }

    let mut coefficients = Array::zeros(order.len(), classes - 1);
    let (mut intercepts, mut calibrations, mut steps) = (Vec::new(), Vec::new(), Vec::new());
    let mut solved = trained_pairs.iter().zip(solved).peekable();
    for (a, b) in pairs(classes) {
        let Some((_, (machine, calibration))) = solved.next_if(|(pair, _)| **pair == (a, b)) else {
            intercepts.push(if segments[a].is_empty() { -1.0 } else { 1.0 });
            calibrations.extend(params.probabilities.then_some(Calibration::CERTAIN));
            steps.push(0);
            continue;
        };
        positions(a, b)
            .zip(machine.coefficients)
            .for_each(|((row, column), value)| coefficients[row][column] = sign * value + 0.0);
        intercepts.push(sign * machine.intercept);
        calibrations.extend(calibration);
        steps.push(machine.steps);
    }
    let support: Vec<usize> = (0..order.len())
        .filter(|&row| coefficients[row].iter().any(|&value| value != 0.0))
        .collect();
    let class_sizes = segments.iter().map(|rows| {
        support.partition_point(|&row| row < rows.end)
            - support.partition_point(|&row| row < rows.start)
    });
    let terms = Terms {
        class_sizes: class_sizes.collect(),
        ..Terms::new(
            support.iter().map(|&row| order[row]).collect(),
            coefficients.select(&support),
            intercepts,
        )
    };
    Ok(Solution { terms, calibrations, steps, report, spread: 1.0 })
}

/// The problem for rows with these weights, each with the sign of its class.
fn dual(params: &Svm, signed: &[f64]) -> Dual {
    // A row that is held out has no weight, even at an infinite C.
    let limit = |&weight: &f64| if weight == 0.0 { 0.0 } else { params.objective.c() * weight };
    match params.objective.nu {
        Some(nu) => Dual::classify_nu(signed, nu),
        None => Dual::classify(&Vec::from_iter(signed.iter().map(limit))),
    }
}

/// Each row's decision from a machine that did not see it. Folds are stratified, and share their
/// kernel rows. A class of one row cannot be held out, so then the whole machine's decisions serve.
fn held_out(
    params: &Svm,
    signed: &[f64],
    [first, second]: [&ShuffledClass; 2],
    whole: &SvmSolution,
    solve: Solver,
) -> Result<Vec<HeldOut>> {
    let folds = FOLDS.min(first.distinct).min(second.distinct);
    let mut decisions = whole.decisions.clone();
    if folds > 1 {
        let later = second.positions.iter().map(|position| first.distinct + position);
        let positions = first.positions.iter().copied().chain(later);
        let fold_of: Vec<usize> = positions.map(|position| position % folds).collect();
        for fold in 0..folds {
            let rest: Vec<f64> = signed
                .iter()
                .zip(&fold_of)
                .map(|(&weight, &own)| if own == fold { 0.0 } else { weight })
                .collect();
            let machine = solve(dual(params, &rest))?;
            (0..signed.len())
                .filter(|&row| fold_of[row] == fold)
                .for_each(|row| decisions[row] = machine.decisions[row]);
        }
    }
    Ok(decisions.into_iter().zip(signed.iter().copied()).collect())
}
