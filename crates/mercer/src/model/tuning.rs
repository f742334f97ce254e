//! What a model keeps of how its parameters were chosen, and the intervals that follow from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Model;
use super::file::{Reader, Writer};
use crate::data::Array;
use crate::error::{Error, Result, ensure};

/// More residuals than this are kept as this many quantiles.
const MOST_RESIDUALS: usize = 10_000;

/// What was chosen for a model and why, and how well it does. A score that is not defined, as R² is
/// not for a constant target, is missing.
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
    /// Each target's α, if they were chosen apart.
    pub target_alphas: Vec<f64>,
    /// How they were chosen, in phrases for people.
    pub reasons: Vec<String>,
    /// Their cross-validated score. It flatters them, since they were chosen by it.
    pub best_score: Option<f64>,
    /// Their score on rows that had no part in the choice.
    pub held_out: Option<HeldOut>,
    /// Everything that was tried, in order.
    pub trials: Vec<Trial>,
    #[serde(skip)]
    pub(crate) residuals: Option<Residuals>,
    /// See [`Model::feature_importances`].
    #[serde(skip)]
    pub(crate) importances: Vec<f64>,
}

/// The honest error: that of a model whose parameters were chosen, and which was fitted, without
/// these rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldOut {
    /// The rows that were scored.
    pub rows: usize,
    /// Their score.
    pub score: Option<f64>,
    /// Its standard error.
    pub spread: Option<f64>,
    /// The score of the best prediction that ignores the features.
    pub baseline: Option<f64>,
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
    /// The rows that were split into folds.
    pub rows: usize,
    /// Its score.
    pub score: Option<f64>,
    /// Each split's score, if they were scored apart.
    pub by_split: Vec<Option<f64>>,
}

impl Tuning {
    /// The record of nothing yet.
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
        }
    }

    pub(super) fn write<'a>(&'a self, writer: &mut Writer<'a>) -> Self {
        self.residuals.iter().for_each(|residuals| writer.array("residuals", &residuals.0));
        if !self.importances.is_empty() {
            writer.vector("importances", &self.importances);
        }
        self.clone()
    }

    pub(super) fn read(self, reader: &Reader) -> Result<Self> {
        let residuals = reader.has("residuals").then(|| reader.array("residuals")).transpose()?;
        let importances = reader.has("importances").then(|| reader.vector("importances"));
        let importances = importances.transpose()?.unwrap_or_default();
        Ok(Self { residuals: residuals.map(Residuals), importances, ..self })
    }
}

/// The sizes of a regression's errors on rows that it had not seen: a column for each target, in
/// ascending order, in which every entry stands for the same weight.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Residuals(Array);

impl Residuals {
    /// Nothing, if an error is not finite.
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

impl Model {
    /// How the model's parameters were chosen, if they were tuned.
    pub fn tuning(&self) -> Option<&Tuning> {
        self.tuning.as_ref()
    }

    /// The model with the record of how its parameters were chosen.
    pub(crate) fn with_tuning(self, tuning: Tuning) -> Result<Self> {
        ensure!(
            (tuning.residuals.as_ref())
                .is_none_or(|sizes| Some(sizes.0.columns()) == self.targets()),
            "the tuning's residuals do not match the model's targets"
        );
        let kinds = self.preparation.as_ref().map_or(0, |preparation| preparation.kinds().len());
        let columns = if kinds == 0 { self.features } else { kinds };
        ensure!(
            [0, columns].contains(&tuning.importances.len()),
            "the tuning's importances do not match the model's columns"
        );
        Ok(Self { tuning: Some(tuning), ..self })
    }

    /// For each target of a tuned regression, how far an interval must reach to each side of a
    /// prediction to hold the truth for a share `level` of new rows.
    ///
    /// It is the conformal quantile of the errors on held-out rows: of n, the ⌈(n + 1)·level⌉th
    /// smallest. The share holds over all rows like those, not for each kind of row among them.
    pub fn interval_radii(&self, level: f64) -> Result<Vec<f64>> {
        ensure!(level > 0.0 && level < 1.0, "the level must lie between 0 and 1, not {level}");
        ensure!(self.classes.is_none(), "a classifier has no intervals");
        let Residuals(sizes) = (self.tuning.as_ref().and_then(|tuning| tuning.residuals.as_ref()))
            .ok_or_else(|| {
                let cause =
                    "intervals come from the held-out rows of tuning, and this model had none";
                Error::Invalid(cause.into())
            })?;
        let count = sizes.rows();
        let rank = (((count + 1) as f64 * level - 1e-9).ceil() as usize).max(1);
        ensure!(
            rank <= count,
            "{count} held-out rows allow a level of at most {}, not {level}",
            (1e4 * count as f64 / (count + 1) as f64).floor() / 1e4
        );
        Ok(sizes[rank - 1].to_vec())
    }
}
