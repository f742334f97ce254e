//! Support vector machines whose functions are restricted to centers.

use std::cell::RefCell;

use crate::context::Context;
use crate::data::{Array, Dataset, MAX_PAIRED_CLASSES};
use crate::error::{Error, Result, ensure};
use crate::model::fit::classes::check_classes;
use crate::model::fit::sharded::{CenterSolution, ShardedFit, Source, Stream, TargetSummary};
use crate::model::fitted::{Machines, Method, Model, Terms, pairs};
use crate::model::params::{Svm, SvmTask};
use crate::solver::calibration::Calibration;
use crate::solver::nystroem::{self, FOLDS, HingeLoss, Machine, MachineReport};

impl Svm {
    /// Fits a classifier or a regression with [`centers`](Self::centers) to rows that need not fit in
    /// memory. It gives the same model as [`fit`](Self::fit), and reads the rows some hundreds of times.
    pub fn fit_stream(&self, rows: &dyn Stream, context: &Context) -> Result<Model> {
        self.fit_shards(Source::Stream(rows), context)
    }

    pub(in crate::model::fit) fn fit_shards(
        &self,
        source: Source,
        context: &Context,
    ) -> Result<Model> {
        self.fit_centers(source, false, context)
    }

    /// A one-class machine. It is given targets that it never reads, since rows without any have no weight.
    pub(super) fn fit_one_class_centers(&self, data: &Dataset, context: &Context) -> Result<Model> {
        let data = Dataset { target: Some(vec![0.0; data.rows.rows()].into()), ..data.clone() };
        Ok(self.fit_centers(Source::Memory(&data), true, context)?.into_one_class())
    }

    fn fit_centers(&self, source: Source, is_one_class: bool, context: &Context) -> Result<Model> {
        self.validate()?;
        self.check_with_centers(is_one_class)?;
        let sharded = ShardedFit::open(
            source,
            &self.kernel,
            (self.objective.centers, true),
            self.options,
            context,
        )?;
        let (task, found, calibrations, steps, spread) = match &sharded.summary.targets {
            TargetSummary::Labels(_, totals) => {
                let (found, calibrations, steps) = self.classify(&sharded, totals)?;
                (SvmTask::Classify, found, calibrations, steps, 1.0)
            }
            TargetSummary::Values(moments) => {
                ensure!(
                    moments.len() == 1,
                    "a support vector machine takes one target, not {}",
                    moments.len()
                );
                let task = if is_one_class { SvmTask::OneClass } else { SvmTask::Regress };
                self.check_task(task)?;
                let (summary, spread) = (&sharded.summary, moments[0].deviation);
                let (offset, unit) =
                    (moments[0].mean, if spread.is_normal() { spread } else { 1.0 });
                let (loss, c, factor) = match self.objective.for_task(task).nu {
                    // Its coefficients are found with a sum of 1.
                    Some(nu) => {
                        (HingeLoss::OneClass, (nu * summary.weight).recip(), nu * summary.weight)
                    }
                    None => (
                        HingeLoss::Tube(self.objective.epsilon() / unit),
                        self.objective.c() / unit,
                        unit,
                    ),
                };
                let (mut found, reports) = solve(
                    &sharded,
                    vec![(offset, unit)],
                    (c, &[Machine { loss, held_out: None }]),
                )?;
                found.terms.coefficients.values_mut().iter_mut().for_each(|a| *a *= factor);
                found.terms.intercepts[0] = found.terms.intercepts[0] * factor + offset;
                (task, found, Vec::new(), vec![reports[0].steps], spread)
            }
        };
        if !(found.terms.coefficients.is_finite()
            && found.report.residual.is_some_and(f64::is_finite))
        {
            return Err(Error::overflow());
        }
        let (objective, spreads) = (self.objective.for_task(task), vec![spread; steps.len()]);
        sharded.model(
            found,
            Method::Svm(Machines { task, objective, calibrations, steps }),
            &spreads,
        )
    }

    /// A machine for each pair of classes, with any calibrations and each one's steps. The classes have
    /// these weights.
    fn classify(
        &self,
        sharded: &ShardedFit,
        totals: &[f64],
    ) -> Result<(CenterSolution, Vec<Calibration>, Vec<usize>)> {
        let classes = check_classes(totals.len(), sharded.summary.rows)?;
        ensure!(
            classes <= MAX_PAIRED_CLASSES,
            "there are {classes} classes, and an SVM may have at most {MAX_PAIRED_CLASSES}; use ridge"
        );
        let is_trained = |&(a, b): &(usize, usize)| totals[a] > 0.0 && totals[b] > 0.0;
        let folds =
            (0..FOLDS).filter(|_| self.probabilities).map(|fold| Some((fold, self.options.seed)));
        let (folds, mut machines) = (Vec::from_iter([None].into_iter().chain(folds)), Vec::new());
        for (a, b) in pairs(classes).filter(is_trained) {
            machines.extend(
                folds.iter().map(|&held_out| Machine { loss: HingeLoss::Pair(a, b), held_out }),
            );
        }
        ensure!(
            !machines.is_empty(),
            "a classifier needs at least two classes, but only one class has any weight"
        );
        let (mut found, reports) = solve(sharded, Vec::new(), (self.objective.c(), &machines))?;

        // With two classes the sign is reversed, so that the score is positive for the second.
        let (sign, mut next) = (if classes == 2 { -1.0 } else { 1.0 }, (0..).step_by(folds.len()));
        let sources = Vec::from_iter(
            pairs(classes).map(|pair| is_trained(&pair).then(|| next.next()).flatten()),
        );
        let Terms { coefficients, intercepts, .. } = &mut found.terms;
        *coefficients = Array::from_fn(coefficients.rows(), sources.len(), |i, j| {
            sources[j].map_or(0.0, |source| sign * coefficients[i][source])
        });
        // A class whose rows all weigh nothing loses every vote.
        let intercept = |((a, _), source): ((usize, usize), &Option<usize>)| {
            source.map_or(if totals[a] > 0.0 { 1.0 } else { -1.0 }, |source| {
                sign * intercepts[source]
            })
        };
        *intercepts = pairs(classes).zip(&sources).map(intercept).collect();
        let unit = sharded.summary.weight / sharded.summary.present as f64;
        let calibration = |source: usize| {
            let bins = reports[source..][..folds.len()].iter().flat_map(|own| &own.held_out);
            Calibration::fit(&Vec::from_iter(bins.map(|(score, weight)| (*score, unit * weight))))
        };
        let calibrations = sources
            .iter()
            .filter(|_| self.probabilities)
            .map(|own| own.map_or(Calibration::CERTAIN, calibration));
        let steps = sources.iter().map(|own| own.map_or(0, |source| reports[source].steps));
        Ok((found, calibrations.collect(), steps.collect()))
    }
}

/// Solves the machines, with any target in these units.
fn solve(
    sharded: &ShardedFit,
    units: Vec<(f64, f64)>,
    (c, machines): (f64, &[Machine]),
) -> Result<(CenterSolution, Vec<MachineReport>)> {
    let (encoding, reports) = (sharded.summary.encoding(units, |_| true), RefCell::new(Vec::new()));
    let c = c * encoding.mean_weight;
    let found = sharded.solve(encoding, |engine, problem, shards, budget| {
        let budget = budget.hold(sharded.kept_score_bytes(machines.len()));
        let (solution, own) = nystroem::svm(engine, problem, shards, (c, machines), budget)?;
        reports.replace(own);
        Ok(solution)
    })?;
    Ok((found, reports.take()))
}
