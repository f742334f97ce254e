//! What the flags ask to be learned, and what they leave to tuning.

use std::num::NonZero;

use mercer::internal::Params;
use mercer::{
    Auto, Context, Dataset, Estimator, Folds, ImageShape, Model, Parameter, Scale, Tuner,
};

use super::estimator::ModelFlags;
use super::name::ModelName;
use crate::failure::{Result, refuse};
use crate::flags::{ColumnFlags, ScaleName, Task};

/// What is to be learned from the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The target, as the flags or its values suggest.
    Predict,
    /// The target, as classes.
    Classify,
    /// The target, as numbers, by a model that needs no scaling.
    Regress,
    /// The rows alone.
    Describe,
    /// As `Predict`, by a model that chooses its own scaling.
    Choose,
}

/// How the parameters of the model are chosen.
pub enum Plan {
    Fixed(Estimator),
    /// A model that learns its own parameters.
    Learned(Params),
    Tuned(Box<Tuner>),
    Automatic(Auto),
}

impl Plan {
    /// Tells the automatic model that the rows are images, if they are.
    pub fn of_images(self, shape: Option<ImageShape>) -> Self {
        match (self, shape) {
            (Self::Automatic(auto), Some(shape)) => Self::Automatic(auto.images(shape)),
            (plan, _) => plan,
        }
    }

    pub fn fit(&self, dataset: &Dataset<'_>, context: &Context) -> mercer::Result<Model> {
        match self {
            Self::Fixed(estimator) => estimator.fit(dataset, context),
            Self::Learned(params) => params.fit(dataset, context),
            Self::Tuned(tuner) => tuner.fit(dataset, context),
            Self::Automatic(auto) => auto.fit(dataset, context),
        }
    }
}

impl ModelFlags {
    /// Tunes the parameters that were left out. If none were, a tuning flag still asks for a score.
    pub fn plan(&self, columns: &ColumnFlags, task: Option<Task>) -> Result<Plan> {
        if self.is_automatic() {
            let mut auto = Auto::new().folds(self.tuning.folds()).seed(self.seed);
            // Any other scale has been applied to the rows.
            if matches!(columns.scale, ScaleName::None) {
                auto = auto.scale(Scale::None);
            }
            auto = self.tuning.time_limit.into_iter().fold(auto, Auto::time_limit);
            auto = self.tuning.threshold.into_iter().fold(auto, Auto::threshold);
            auto = self.shared.centers.map(NonZero::get).into_iter().fold(auto, Auto::centers);
            return Ok(Plan::Automatic(self.tuning.score().into_iter().fold(auto, Auto::score)));
        }
        let (params, is) = (self.params()?, |model| self.name() == model);
        let Some(estimator) = params.estimator() else { return Ok(Plan::Learned(params)) };
        let has_c = is(ModelName::Logistic)
            || is(ModelName::Svm) && (self.svm.nu.is_none() || task == Some(Task::Regress));
        let has_kernel = !is(ModelName::Knn) || self.knn.has_kernel_weights();
        let left_out = [
            (Parameter::Gamma, has_kernel && self.kernel.lacks_gamma()),
            (Parameter::Alpha, is(ModelName::Ridge) && self.ridge.alpha.is_none()),
            (Parameter::C, has_c && self.shared.c.is_none()),
            // If C was given, ε keeps its default, since the user chose C to go with that.
            (Parameter::Epsilon, has_c && self.shared.c.is_none() && self.svm.epsilon.is_none()),
            (Parameter::Neighbors, is(ModelName::Knn) && self.knn.neighbors.is_none()),
        ];
        let free =
            Vec::from_iter(left_out.into_iter().filter_map(|(name, out)| out.then_some(name)));
        let asked = columns.group.is_some()
            || columns.time.is_some()
            || self.tuning.threshold.is_some()
            || self.tuning.given().iter().any(|(_, given)| *given);
        if task.is_none() || (free.is_empty() && !asked) {
            return Ok(Plan::Fixed(estimator));
        }
        let tuner = Tuner::new(estimator).folds(self.tuning.folds()).seed(self.seed);
        let tuner = self.tuning.score().into_iter().fold(tuner, Tuner::score);
        let tuner = self.tuning.threshold.into_iter().fold(tuner, Tuner::threshold);
        Ok(Plan::Tuned(Box::new(free.into_iter().fold(tuner, Tuner::search))))
    }

    /// Whether the fit could stream its rows, as the automatic model's always can.
    pub fn has_centers(&self) -> bool {
        self.is_automatic()
            || self.shared.centers.is_some()
                && ![ModelName::Gp, ModelName::OneClass].contains(&self.name())
    }

    pub fn goal(&self, columns: &ColumnFlags) -> Result<Goal> {
        if columns.time.is_some() {
            let subject = "rows in time order, since it would predict rows from later ones";
            refuse(&[("--cv loo", self.tuning.folds() == Folds::LeaveOneOut)], subject)?;
        }
        let (goal, foreign): (_, &[_]) = match self.name() {
            ModelName::Logistic => {
                (Goal::Classify, &[("--task regress", columns.task == Some(Task::Regress))])
            }
            ModelName::OneClass => (
                Goal::Describe,
                &[
                    ("--task", columns.task.is_some()),
                    ("--labels", columns.labels.is_some()),
                    ("--class-weight", columns.class_weight.is_some()),
                    ("--group", columns.group.is_some()),
                    ("--time", columns.time.is_some()),
                    self.tuning.given()[0],
                    self.tuning.given()[1],
                ],
            ),
            ModelName::Gp => (
                Goal::Regress,
                &[
                    ("--task classify", columns.task == Some(Task::Classify)),
                    ("--class-weight", columns.class_weight.is_some()),
                    ("--group", columns.group.is_some()),
                    ("--time", columns.time.is_some()),
                    self.tuning.given()[0],
                    self.tuning.given()[1],
                ],
            ),
            ModelName::Ridge if self.is_automatic() => (Goal::Choose, &[]),
            ModelName::Ridge | ModelName::Svm | ModelName::Knn => (Goal::Predict, &[]),
        };
        refuse(foreign, self.subject()).map(|()| goal)
    }

    /// Refuses the flags that mean nothing for the task that the data turned out to have.
    pub fn check_task(&self, task: Task, reason: &str) -> Result<()> {
        let (name, foreign) = match task {
            Task::Classify => (
                "classification",
                [
                    ("--epsilon", self.svm.epsilon.is_some()),
                    ("-C with --nu", self.shared.c.is_some() && self.svm.nu.is_some()),
                ],
            ),
            Task::Regress => (
                "regression",
                [
                    ("--probabilities", self.svm.probabilities),
                    ("--break-ties", self.svm.break_ties),
                ],
            ),
        };
        let subject = format!("{name} ({reason})");
        refuse(&foreign, &subject)?;
        self.tuning.check_task(task, &subject)
    }
}
