//! What distinguishes the models that predict through a kernel expansion.

use serde::{Deserialize, Serialize};

/// How an expansion was fitted, and so what its outputs mean.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub(super) enum Method {
    Ridge { alphas: Vec<f64>, intercept: bool },
    Pca { eigenvalues: Vec<f64> },
}

impl Method {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Ridge { .. } => "ridge",
            Self::Pca { .. } => "pca",
        }
    }

    pub fn parameters(&self) -> Vec<(&'static str, String)> {
        match self {
            Self::Ridge { alphas, intercept } => {
                let alphas: Vec<String> = alphas.iter().map(|alpha| format!("{alpha:?}")).collect();
                vec![("alpha", alphas.join(", ")), ("intercept", intercept.to_string())]
            }
            Self::Pca { eigenvalues } => vec![("components", eigenvalues.len().to_string())],
        }
    }

    /// Whether the method gives this many outputs for this many classes.
    pub fn has_shape(&self, outputs: usize, classes: Option<usize>) -> bool {
        match (self, classes) {
            (Self::Ridge { .. }, None) => true,
            (Self::Ridge { .. }, Some(classes)) => classes >= 2 && outputs == one_each(classes),
            (Self::Pca { eigenvalues }, classes) => {
                classes.is_none() && outputs == eigenvalues.len()
            }
        }
    }

    /// The class that one row's scores stand for: the first of the greatest, or by a lone one's sign.
    pub fn winner(&self, scores: &[f64]) -> usize {
        match scores {
            [score] => usize::from(*score > 0.0),
            _ => first_greatest(scores),
        }
    }
}

/// The outputs of a model with one for each class, where two classes share one.
pub(super) fn one_each(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}

pub(super) fn first_greatest(values: &[f64]) -> usize {
    (0..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}
