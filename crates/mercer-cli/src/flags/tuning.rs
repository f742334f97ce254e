//! How the parameters that were left out are chosen.

use std::time::Duration;

use clap::{Args, ValueEnum};
use mercer::internal::ScoreExt;
use mercer::{Folds, Score, Threshold};

use super::{Task, positive, spelling};
use crate::failure::{Result, refuse};

#[derive(Debug, Args)]
#[command(next_help_heading = "Tuning")]
pub struct TuningFlags {
    /// The number of cross-validation folds, or "loo" for leave-one-out [default: loo for ridge, 5 for other models]
    #[arg(long, value_name = "N", value_parser = folds)]
    cv: Option<Folds>,

    /// The score that tuning optimizes [default: r2 or accuracy; log-loss for logistic regression]
    #[arg(long)]
    score: Option<ScoreName>,

    /// Predict the second of two classes above this probability, or above the one with the best score on validation rows
    #[arg(long, value_name = "NUMBER|balanced-accuracy|f1", value_parser = threshold)]
    pub threshold: Option<Threshold>,

    /// The automatic model: end the search early enough to finish in about this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub time_limit: Option<Duration>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum ScoreName {
    Accuracy,
    #[value(alias = "balanced_accuracy")]
    BalancedAccuracy,
    #[value(alias = "log_loss")]
    LogLoss,
    #[value(alias = "roc_auc", alias = "auc")]
    RocAuc,
    #[value(alias = "f1_macro")]
    F1,
    R2,
    Rmse,
    Mse,
    Mae,
}

impl TuningFlags {
    /// Each flag, and whether it was given.
    pub fn given(&self) -> [(&'static str, bool); 2] {
        [("--cv", self.cv.is_some()), ("--score", self.score.is_some())]
    }

    pub fn folds(&self) -> Folds {
        self.cv.clone().unwrap_or_default()
    }

    pub fn score(&self) -> Option<Score> {
        self.score.map(|name| match name {
            ScoreName::Accuracy => Score::Accuracy,
            ScoreName::BalancedAccuracy => Score::BalancedAccuracy,
            ScoreName::LogLoss => Score::LogLoss,
            ScoreName::RocAuc => Score::RocAuc,
            ScoreName::F1 => Score::MacroF1,
            ScoreName::R2 => Score::R2,
            ScoreName::Rmse => Score::Rmse,
            ScoreName::Mse => Score::Mse,
            ScoreName::Mae => Score::Mae,
        })
    }

    /// Refuses a classification score or a threshold for regression, and a regression score for classes.
    pub fn check_task(&self, task: Task, subject: &str) -> Result<()> {
        refuse(&[("--threshold", self.threshold.is_some() && task == Task::Regress)], subject)?;
        let Some((name, score)) = self.score.zip(self.score()) else { return Ok(()) };
        let is_mismatched = score.is_for_classes() != (task == Task::Classify);
        refuse(&[(&format!("--score {}", spelling(&name)), is_mismatched)], subject)
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = positive(text).or(Err("it must be a number of seconds above 0"))?;
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn threshold(text: &str) -> Result<Threshold, &'static str> {
    match (text, text.parse()) {
        ("balanced-accuracy" | "balanced_accuracy", _) => Ok(Threshold::BalancedAccuracy),
        ("f1", _) => Ok(Threshold::F1),
        (_, Ok(value @ 0.0..=1.0)) => Ok(Threshold::Value(value)),
        _ => Err("it must be a probability from 0 to 1, balanced-accuracy or f1"),
    }
}

fn folds(text: &str) -> Result<Folds, &'static str> {
    match text.parse() {
        Ok(count @ 2..) => Ok(Folds::Count(count)),
        _ if text == "loo" => Ok(Folds::LeaveOneOut),
        _ => Err("it must be loo or a whole number of at least 2"),
    }
}
