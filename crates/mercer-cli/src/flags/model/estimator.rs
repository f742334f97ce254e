//! The model that the flags describe.

use clap::Args;
use mercer::internal::{InvalidParameter, Params};
use mercer::{ImageShape, Score};

use super::logistic::logistic;
use super::name::{FlagUse, ModelName};
use super::neighbors::NeighborFlags;
use super::process::process;
use super::ridge::RidgeFlags;
use super::shared::SharedFlags;
use super::svm::SvmFlags;
use crate::failure::{Failure, Result, refuse};
use crate::flags::{KernelFlags, TuningFlags, parse_image_shape, spelling};

#[derive(Debug, Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// The kind of model [default: the automatic model, or ridge if a ridge or kernel flag is given]
    #[arg(long)]
    model: Option<ModelName>,

    #[command(flatten)]
    pub(super) ridge: RidgeFlags,
    #[command(flatten)]
    pub(super) svm: SvmFlags,
    #[command(flatten)]
    pub knn: NeighborFlags,
    #[command(flatten)]
    pub(super) shared: SharedFlags,

    /// The automatic model: each row is an image of this size, such as 28x28, or 32x32x3 for color
    /// [default: the shape in an IDX or .npy file with 3 or 4 axes]
    #[arg(long, value_name = "HxW[xC]", value_parser = parse_image_shape)]
    pub image: Option<ImageShape>,

    /// The seed of every random choice
    #[arg(long, default_value_t = 0)]
    pub seed: u64,

    #[command(flatten)]
    pub kernel: KernelFlags,
    #[command(flatten)]
    pub(super) tuning: TuningFlags,
}

impl ModelFlags {
    /// The model's parameters, after checking that each flag applies to it and has a valid value.
    pub fn params(&self) -> Result<Params> {
        let (name, shared, seed) = (self.name(), &self.shared, self.seed);
        let with_probabilities: &[_] = match self.svm.probabilities {
            true => &[ModelName::Svm],
            false => &[ModelName::Logistic, ModelName::Knn],
        };
        let needs_them = self.tuning.score() == Some(Score::LogLoss) && !self.is_automatic();
        let has_threshold = self.tuning.threshold.is_some() && !self.is_automatic();
        if has_threshold && name == ModelName::Svm {
            refuse(&[("--threshold", !self.svm.probabilities)], "an SVM without --probabilities")?;
        }
        let uses = self.uses().into_iter().chain([
            ("--score log-loss", needs_them, with_probabilities),
            ("--threshold", has_threshold, with_probabilities),
        ]);
        let foreign = uses.map(|(flag, given, models)| (flag, given && !models.contains(&name)));
        refuse(&Vec::from_iter(foreign), self.subject())?;

        refuse(
            &[
                ("--time-limit", self.tuning.time_limit.is_some() && !self.is_automatic()),
                ("--image", self.image.is_some() && !self.is_automatic()),
            ],
            self.subject(),
        )?;
        let kernel = || self.kernel.kernel();
        let params = match name {
            ModelName::Ridge => Params::Ridge(self.ridge.ridge(kernel()?, shared)?.seed(seed)),
            ModelName::Logistic => Params::Logistic(logistic(kernel()?, shared)?.seed(seed)),
            ModelName::Svm | ModelName::OneClass => {
                Params::Svm(self.svm.svm(kernel()?, shared)?.seed(seed))
            }
            ModelName::Knn => Params::Neighbors(self.knn.neighbors(&self.kernel)?),
            ModelName::Gp => {
                refuse(&self.kernel.given(), "--model gp, which learns its own kernel")?;
                Params::Process(process(&self.knn, shared).seed(seed))
            }
        };
        params.validate().map_err(wrong_usage)?;
        Ok(params)
    }

    fn uses(&self) -> Vec<FlagUse> {
        [self.ridge.uses(), self.svm.uses(), self.knn.uses(), self.shared.uses()].concat()
    }

    pub(super) fn name(&self) -> ModelName {
        self.model.unwrap_or(ModelName::Ridge)
    }

    /// Whether no flag names a model or sets up ridge. The automatic model takes `--centers` too.
    pub(super) fn is_automatic(&self) -> bool {
        let sets_up_ridge = |&(flag, given, models): &FlagUse| {
            given && models.contains(&ModelName::Ridge) && flag != "--centers"
        };
        self.model.is_none()
            && !self.uses().iter().any(sets_up_ridge)
            && self.kernel.given().iter().all(|(_, given)| !given)
    }

    /// What messages call the model.
    pub(super) fn subject(&self) -> String {
        match self.is_automatic() {
            true => "the automatic model".into(),
            false => format!("--model {}", spelling(&self.name())),
        }
    }
}

/// Names the flag that set the parameter. Most flags are spelled as their fields are.
fn wrong_usage(InvalidParameter { field, problem, .. }: InvalidParameter) -> Failure {
    let flag = match field {
        "alphas" => "--alpha".into(),
        "c" => "-C".into(),
        "tolerance" => "--tol".into(),
        _ => format!("--{}", field.replace('_', "-")),
    };
    Failure::Usage(format!("{flag} {problem}"))
}
