//! Fits support vector machines.

mod centers;
mod folds;
mod one_against_one;
mod single;
mod solution;

use self::solution::{Solution, WarmStart};
use super::sharded::Source;
use super::training::Training;
use crate::context::Context;
use crate::data::{Dataset, Target};
use crate::error::{Error, Result, ensure};
use crate::model::fitted::{
    INFINITE_C, Machines, Method, Model, Predictor, StoredTargets, one_class_labels,
};
use crate::model::params::{Svm, SvmObjective, SvmTask};

impl Svm {
    /// Fits a model to the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        self.fit_from(None, data, context)
    }

    /// Fits a model, with a warm start from one that has the same data and kernel but another C.
    pub(super) fn fit_from(
        &self,
        last: Option<&Model>,
        data: &Dataset,
        context: &Context,
    ) -> Result<Model> {
        let task = match &data.target {
            Some(Target::Labels(_)) => SvmTask::Classify,
            Some(Target::Values(_)) => SvmTask::Regress,
            None => SvmTask::OneClass,
        };
        self.validate()?;
        self.check_task(task)?;
        match (self.objective.centers, task) {
            (None, _) => {}
            (Some(_), SvmTask::OneClass) => return self.fit_one_class_centers(data, context),
            (Some(_), SvmTask::Classify | SvmTask::Regress) => {
                return self.fit_shards(Source::Memory(data), context);
            }
        }
        // Only the one-class machine's coefficients do not sum to 0.
        let training =
            Training::new(&self.kernel, data, context)?.shifted(task != SvmTask::OneClass);
        let objective = self.objective.for_task(task);
        let nu = objective.nu;
        let start = last.and_then(|last| WarmStart::new(last, self.objective.c(), &training));
        let start = start.as_ref();
        let Solution { terms, calibrations, steps, report, spread } = match &data.target {
            Some(Target::Labels(labels)) => one_against_one::fit(self, &training, labels, start)?,
            Some(Target::Values(values)) => {
                ensure!(
                    values.columns() == 1,
                    "a support vector machine takes one target, not {}",
                    values.columns()
                );
                single::fit(
                    self,
                    &training,
                    Some(values.select(&training.numbers).values()),
                    nu,
                    start,
                )?
            }
            None => single::fit(self, &training, None, nu, None)?,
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

        let objective = SvmObjective { c: objective.c.map(|c| c.min(INFINITE_C)), ..objective };
        let machines = Machines { task, objective, calibrations, steps };
        let spreads = vec![spread; terms.coefficients.columns()];
        let expansion = training.expansion(terms, &spreads)?;
        let model = Model::of_expansion(Method::Svm(machines), expansion, data, report);
        Ok(if task == SvmTask::OneClass { model.into_one_class() } else { model })
    }
}

impl Model {
    fn into_one_class(mut self) -> Self {
        if let Predictor::Expansion(_, expansion) = &mut self.predictor {
            expansion.targets = StoredTargets::Nothing;
        }
        Self { classes: Some(one_class_labels()), ..self }
    }
}
