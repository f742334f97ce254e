//! What distinguishes the models that predict through a kernel expansion.

use serde::{Deserialize, Serialize};

use super::expansion::Expansion;
use super::kind::ModelKind;
use super::pairs::PairwiseScores;
use super::scores::{argmax, outputs_for};
use crate::data::Classes;
use crate::engine::softmax;
use crate::model::params::{LogisticObjective, RidgeObjective, SvmObjective, SvmTask};
use crate::solver::calibration::{Calibration, make_most_probable};
use crate::solver::link::Link;

/// What is recorded for an infinite C, which JSON cannot hold.
pub const INFINITE_C: f64 = f64::MAX;

/// How an expansion was fitted, and so what its scores mean. The model file stores it as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Method {
    Ridge {
        #[serde(flatten)]
        objective: RidgeObjective,
        /// What turns a classifier's scores into probabilities, if it has any.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        link: Option<Link>,
    },
    Logistic(LogisticObjective),
    Svm(Machines),
    Pca {
        eigenvalues: Vec<f64>,
    },
    Nystroem,
    Fourier {
        gamma: f64,
    },
}

/// What fitted support vector machines keep beside their expansion.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Machines {
    pub task: SvmTask,
    #[serde(flatten)]
    pub objective: SvmObjective,
    /// There is one for each pair of classes, if the model has probabilities.
    pub calibrations: Vec<Calibration>,
    /// Each problem's number of SMO steps or, with centers, Newton steps.
    pub steps: Vec<usize>,
}

/// The classes of a one-class machine: −1 for outliers, and 1 for the rest.
pub fn one_class_labels() -> Classes {
    Classes::Integers(vec![-1, 1])
}

impl Method {
    pub fn kind(&self) -> ModelKind {
        match self {
            Self::Ridge { .. } => ModelKind::Ridge,
            Self::Logistic(_) => ModelKind::Logistic,
            Self::Svm(machines) => match machines.task {
                SvmTask::Classify | SvmTask::Regress => ModelKind::Svm,
                SvmTask::OneClass => ModelKind::OneClass,
            },
            Self::Pca { .. } => ModelKind::Pca,
            Self::Nystroem => ModelKind::Nystroem,
            Self::Fourier { .. } => ModelKind::Fourier,
        }
    }

    /// Whether the method could have given this expansion for this many classes.
    pub fn suits(&self, expansion: &Expansion, classes: Option<usize>) -> bool {
        let (outputs, paired) = (expansion.intercepts().len(), expansion.class_sizes().len());
        let has_class_scores = |classes: usize| classes >= 2 && outputs == outputs_for(classes);
        let suits_unpaired = match self {
            Self::Ridge { link, .. } => match classes {
                Some(classes) => has_class_scores(classes) && link.iter().all(Link::is_valid),
                None => link.is_none(),
            },
            Self::Logistic(_) => classes.is_some_and(has_class_scores),
            Self::Svm(Machines { task, calibrations, objective, .. }) => {
                let is_single = outputs == 1 && calibrations.is_empty();
                match task {
                    SvmTask::Regress => is_single && classes.is_none(),
                    SvmTask::OneClass => is_single && classes == Some(2),
                    SvmTask::Classify => {
                        let is_calibrated = calibrations.len() == outputs
                            && calibrations.iter().all(|calibration| calibration.is_valid());
                        let is_shaped = match objective.centers {
                            None => paired >= 2 && classes == Some(paired),
                            Some(_) => {
                                paired == 0
                                    && classes.is_some_and(|q| {
                                        q >= 2 && q.checked_mul(q - 1) == Some(2 * outputs)
                                    })
                            }
                        };
                        return is_shaped && (calibrations.is_empty() || is_calibrated);
                    }
                }
            }
            Self::Pca { eigenvalues } => classes.is_none() && outputs == eigenvalues.len(),
            Self::Nystroem | Self::Fourier { .. } => classes.is_none(),
        };
        suits_unpaired && paired == 0
    }

    /// The class that one row's scores stand for.
    pub fn winner(&self, scores: &[f64], classes: usize) -> usize {
        match self {
            Self::Svm(Machines { task: SvmTask::Classify, objective, .. }) => {
                PairwiseScores { classes, scores }.winner(objective.break_ties)
            }
            // A row on the one-class machine's boundary is inside it.
            Self::Svm(_) => usize::from(scores[0] >= 0.0),
            Self::Ridge { .. } | Self::Logistic(_) => match scores {
                [score] => usize::from(*score > 0.0),
                _ => argmax(scores),
            },
            Self::Pca { .. } | Self::Nystroem | Self::Fourier { .. } => {
                unreachable!("a transformer has no classes")
            }
        }
    }

    /// Writes a score for each class, or the one that two classes share.
    pub fn class_scores(&self, scores: &[f64], classes: usize, out: &mut [f64]) {
        match self {
            Self::Svm(_) if classes > 2 => {
                out.copy_from_slice(&PairwiseScores { classes, scores }.tally(true))
            }
            Self::Svm(_) | Self::Ridge { .. } | Self::Logistic(_) => out.copy_from_slice(scores),
            Self::Pca { .. } | Self::Nystroem | Self::Fourier { .. } => {
                unreachable!("a transformer has no classes")
            }
        }
    }

    pub fn has_probabilities(&self) -> bool {
        match self {
            Self::Logistic(_) => true,
            Self::Svm(machines) => !machines.calibrations.is_empty(),
            Self::Ridge { link, .. } => link.is_some(),
            Self::Pca { .. } | Self::Nystroem | Self::Fourier { .. } => false,
        }
    }

    /// Writes each class's probability. The method must [have them](Self::has_probabilities).
    pub fn probabilities(&self, scores: &[f64], out: &mut [f64]) {
        match self {
            Self::Svm(machines) => PairwiseScores { classes: out.len(), scores }.probabilities(
                &machines.calibrations,
                machines.objective.break_ties,
                out,
            ),
            Self::Ridge { link: Some(link), .. } => {
                softmax(&link.apply(scores), 0, out);
                // The link keeps the scores' order, but rounding may make two of them equal.
                make_most_probable(self.winner(scores, out.len()), out);
            }
            Self::Logistic(_) => drop(softmax(scores, 0, out)),
            Self::Ridge { link: None, .. }
            | Self::Pca { .. }
            | Self::Nystroem
            | Self::Fourier { .. } => unreachable!("the method has no probabilities"),
        }
    }

    /// Writes their logarithms, which for logistic regression stay finite where they underflow.
    pub fn log_probabilities(&self, scores: &[f64], out: &mut [f64]) {
        let Self::Logistic(_) = self else {
            self.probabilities(scores, out);
            return out.iter_mut().for_each(|p| *p = p.ln());
        };
        let (top, pair) = (self.winner(scores, out.len()), [0.0, scores[0]]);
        let (greatest, scores) =
            (softmax(scores, top, out), if scores.len() == 1 { &pair[..] } else { scores });
        out.iter_mut().zip(scores).for_each(|(log, score)| *log = greatest + (score - scores[top]));
    }
}
