//! What distinguishes the models that predict through a kernel expansion.

use serde::{Deserialize, Serialize};

use super::expansion::Expansion;
use super::fitted::{Body, Model};
use super::svm::pairs::PairwiseScores;
use super::svm::{Machines, Task};
use crate::engine::softmax;
use crate::solver::calibration::crown;
use crate::solver::link::Link;

/// What is recorded for an infinite C, which JSON could not hold.
pub(super) const INFINITE_C: f64 = f64::MAX;

/// How an expansion was fitted, and so what its scores mean.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub(super) enum Method {
    Ridge {
        alphas: Vec<f64>,
        intercept: bool,
        centers: Option<usize>,
        /// What makes a classifier's scores probabilities, if it has any.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        link: Option<Link>,
    },
    Logistic {
        c: f64,
        intercept: bool,
        centers: Option<usize>,
    },
    Svm(Machines),
    Pca {
        eigenvalues: Vec<f64>,
    },
    Nystroem,
    Fourier {
        gamma: f64,
    },
}

impl Method {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Ridge { .. } => "ridge",
            Self::Logistic { .. } => "logistic",
            Self::Svm(Machines { task: Task::OneClass, .. }) => "one-class",
            Self::Svm(_) => "svm",
            Self::Pca { .. } => "pca",
            Self::Nystroem => "nystroem",
            Self::Fourier { .. } => "fourier",
        }
    }

    pub fn transforms(&self) -> bool {
        matches!(self, Self::Pca { .. } | Self::Nystroem | Self::Fourier { .. })
    }

    pub fn parameters(&self) -> Vec<(&'static str, String)> {
        let number =
            |&value: &f64| format!("{:?}", if value == INFINITE_C { f64::INFINITY } else { value });
        match self {
            Self::Ridge { alphas, intercept, centers, .. } => {
                let own = [
                    ("alpha", Vec::from_iter(alphas.iter().map(number)).join(", ")),
                    ("intercept", intercept.to_string()),
                ];
                own.into_iter().chain(centers.map(|count| ("centers", count.to_string()))).collect()
            }
            Self::Logistic { c, intercept, centers } => {
                let own = [("C", number(c)), ("intercept", intercept.to_string())];
                own.into_iter().chain(centers.map(|count| ("centers", count.to_string()))).collect()
            }
            Self::Svm(Machines { c, nu, epsilon, break_ties, .. }) => {
                let known = [("C", c), ("nu", nu), ("epsilon", epsilon)]
                    .into_iter()
                    .filter_map(|(name, value)| Some((name, number(value.as_ref()?))));
                known.chain(break_ties.then(|| ("break_ties", "true".into()))).collect()
            }
            Self::Pca { eigenvalues } => vec![("components", eigenvalues.len().to_string())],
            Self::Nystroem => Vec::new(),
            Self::Fourier { gamma } => vec![("gamma", number(gamma))],
        }
    }

    /// Whether the method could have given this expansion for this many classes.
    pub fn suits(&self, expansion: &Expansion, classes: Option<usize>) -> bool {
        let (outputs, paired) = (expansion.intercepts().len(), expansion.class_sizes().len());
        match (self, classes) {
            (Self::Svm(Machines { task: Task::Classify, calibrations, .. }), Some(classes)) => {
                let calibrated = calibrations.len() == outputs
                    && calibrations.iter().all(|calibration| calibration.is_valid());
                paired == classes && classes >= 2 && (calibrations.is_empty() || calibrated)
            }
            _ if paired > 0 => false,
            (Self::Ridge { link: Some(link), .. }, _) if classes.is_none() || !link.is_valid() => {
                false
            }
            (Self::Svm(Machines { task, calibrations, .. }), classes) => {
                outputs == 1
                    && calibrations.is_empty()
                    && matches!((task, classes), (Task::Regress, None) | (Task::OneClass, Some(2)))
            }
            (Self::Ridge { .. } | Self::Logistic { .. }, Some(classes)) => {
                classes >= 2 && outputs == one_each(classes)
            }
            (Self::Ridge { .. } | Self::Nystroem | Self::Fourier { .. }, None) => true,
            (Self::Pca { eigenvalues }, None) => outputs == eigenvalues.len(),
            _ => false,
        }
    }

    /// The class that one row's scores stand for.
    pub fn winner(&self, scores: &[f64], classes: usize) -> usize {
        match (self, scores) {
            (Self::Svm(Machines { task: Task::Classify, break_ties, .. }), _) => {
                PairwiseScores { classes, scores }.winner(*break_ties)
            }
            (Self::Svm(_), [score]) => usize::from(*score >= 0.0),
            (_, [score]) => usize::from(*score > 0.0),
            _ => first_greatest(scores),
        }
    }

    /// Writes a score for each class, or the one that two classes share.
    pub fn class_scores(&self, scores: &[f64], classes: usize, out: &mut [f64]) {
        match self {
            Self::Svm(_) if classes > 2 => {
                out.copy_from_slice(&PairwiseScores { classes, scores }.tally(true))
            }
            _ => out.copy_from_slice(scores),
        }
    }

    pub fn has_probabilities(&self) -> bool {
        match self {
            Self::Logistic { .. } => true,
            Self::Svm(machines) => !machines.calibrations.is_empty(),
            Self::Ridge { link, .. } => link.is_some(),
            Self::Pca { .. } | Self::Nystroem | Self::Fourier { .. } => false,
        }
    }

    /// Writes each class's probability, for a method that has them.
    pub fn probabilities(&self, scores: &[f64], out: &mut [f64]) {
        match self {
            Self::Svm(machines) => PairwiseScores { classes: out.len(), scores }.probabilities(
                &machines.calibrations,
                machines.break_ties,
                out,
            ),
            Self::Ridge { link: Some(link), .. } => {
                softmax(&link.apply(scores), 0, out);
                // The link keeps the scores' order, but rounding may level it.
                crown(self.winner(scores, out.len()), out);
            }
            _ => drop(softmax(scores, 0, out)),
        }
    }

    /// Writes their logarithms, which for logistic regression stay finite where they underflow.
    pub fn log_probabilities(&self, scores: &[f64], out: &mut [f64]) {
        let Self::Logistic { .. } = self else {
            self.probabilities(scores, out);
            return out.iter_mut().for_each(|p| *p = p.ln());
        };
        let (top, pair) = (self.winner(scores, out.len()), [0.0, scores[0]]);
        let (greatest, scores) =
            (softmax(scores, top, out), if scores.len() == 1 { &pair[..] } else { scores });
        out.iter_mut().zip(scores).for_each(|(log, score)| *log = greatest + (score - scores[top]));
    }
}

impl Model {
    /// A ridge classifier that gives probabilities through this link.
    pub(crate) fn with_link(mut self, fitted: Link) -> Self {
        if let Body::Expansion(Method::Ridge { link, .. }, _) = &mut self.body {
            *link = Some(fitted);
        }
        self
    }
}

/// The outputs of a model with one for each class, where two classes share one.
pub(super) fn one_each(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}

pub(super) fn first_greatest(values: &[f64]) -> usize {
    (0..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}
