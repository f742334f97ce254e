//! What a model keeps of how its parameters were chosen.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::data::Array;

/// If there are more residuals than this, this many quantiles of them are kept.
const MOST_RESIDUALS: usize = 10_000;

/// What was chosen for a model and why, and how well it does. A score is `None` where it is
/// not defined, as R² is not for a constant target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tuning {
    /// The name of the [`Score`](crate::Score) that the other fields hold.
    pub score: String,
    /// The parameters that were chosen.
    pub chosen: BTreeMap<String, f64>,
    /// The choices that are not numbers, such as the automatic model's kernel.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub choices: BTreeMap<String, String>,
    /// Each target's α, if they were chosen separately.
    pub target_alphas: Vec<f64>,
    /// How they were chosen, in phrases for people.
    pub reasons: Vec<String>,
    /// Their cross-validated score. It is optimistic, because the same folds chose them.
    pub best_score: Option<f64>,
    /// Their score on rows that had no part in the choice.
    pub held_out: Option<HeldOut>,
    /// Everything that was tried, in order.
    pub trials: Vec<Trial>,
    #[serde(skip)]
    pub(crate) residuals: Option<Residuals>,
    /// See [`Model::feature_importances`](crate::Model::feature_importances).
    #[serde(skip)]
    pub(crate) importances: Vec<f64>,
    /// The decision threshold, until a model takes it over.
    #[serde(skip)]
    pub(crate) threshold: Option<f64>,
}

/// The held-out score: the score on rows that took no part in choosing the parameters or in fitting
/// the model that predicted them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldOut {
    /// The number of rows that were scored.
    pub rows: usize,
    /// Their score.
    pub score: Option<f64>,
    /// Its standard error.
    pub spread: Option<f64>,
    /// The score of the best prediction that ignores the features.
    pub baseline: Option<f64>,
    /// What these rows show to be wrong with the model, in sentences for people: that it is no better
    /// than the baseline, or never predicts a class.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// One setting that was cross-validated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The parameters' values.
    pub parameters: BTreeMap<String, f64>,
    /// The choices that are not numbers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub choices: BTreeMap<String, String>,
    /// The number of rows that were split into folds.
    pub rows: usize,
    /// Its score.
    pub score: Option<f64>,
    /// Each split's score, if they were scored separately.
    pub by_split: Vec<Option<f64>>,
}

impl Tuning {
    /// An empty record.
    pub(crate) fn new(score: String) -> Self {
        Self {
            score,
            chosen: BTreeMap::new(),
            choices: BTreeMap::new(),
            target_alphas: Vec::new(),
            reasons: Vec::new(),
            best_score: None,
            held_out: None,
            trials: Vec::new(),
            residuals: None,
            importances: Vec::new(),
            threshold: None,
        }
    }
}

/// A regression's absolute errors on held-out rows. Each target has a column in ascending order, and
/// every entry stands for the same weight.
#[derive(Clone, Debug, PartialEq)]
pub struct Residuals(pub(in crate::model) Array);

impl Residuals {
    /// Gives `None` if an error is not finite.
    pub fn new(truth: &Array, predicted: &Array, weights: Option<&[f64]>) -> Option<Self> {
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let (rows, count) = (truth.rows(), truth.rows().min(MOST_RESIDUALS));
        let total: f64 = (0..rows).map(weight).sum();
        let mut sizes = Array::zeros(count, truth.columns());
        for j in 0..truth.columns() {
            let size = |row: usize| (truth[row][j] - predicted[row][j]).abs();
            let mut order: Vec<usize> = (0..rows).collect();
            order.sort_by(|&a, &b| size(a).total_cmp(&size(b)));
            let (mut at, mut through) = (0, 0.0);
            for rank in 0..count {
                while at < rows && through < (rank as f64 + 0.999) / count as f64 * total {
                    (at, through) = (at + 1, through + weight(order[at]));
                }
                sizes[rank][j] = size(order[at - 1]);
            }
        }
        sizes.is_finite().then_some(Self(sizes))
    }
}
