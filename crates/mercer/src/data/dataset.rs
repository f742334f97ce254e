//! Rows with their targets and weights: what a model is fitted to.

use super::{Array, Labels, Matrix, Preparation};
use crate::error::{Result, ensure};

/// What a model learns to predict, and what it predicts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Target {
    /// Numbers, with one column per target: regression.
    Values(Array),
    /// Classes: classification.
    Labels(Labels),
}

impl Target {
    /// The numbers, in regression.
    pub fn values(&self) -> Option<&Array> {
        match self {
            Self::Values(values) => Some(values),
            Self::Labels(_) => None,
        }
    }

    /// The classes, in classification.
    pub fn labels(&self) -> Option<&Labels> {
        match self {
            Self::Values(_) => None,
            Self::Labels(labels) => Some(labels),
        }
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Values(values) => values.select(rows).into(),
            Self::Labels(labels) => labels.select(rows).into(),
        }
    }

    pub(crate) fn rows(&self) -> usize {
        match self {
            Self::Values(values) => values.rows(),
            Self::Labels(labels) => labels.indices().len(),
        }
    }
}

impl From<Array> for Target {
    fn from(values: Array) -> Self {
        Self::Values(values)
    }
}

impl From<Vec<f64>> for Target {
    fn from(values: Vec<f64>) -> Self {
        Self::Values(values.into())
    }
}

impl From<Labels> for Target {
    fn from(labels: Labels) -> Self {
        Self::Labels(labels)
    }
}

/// Training rows, with their targets and weights.
#[derive(Clone, Debug)]
pub struct Dataset<'a> {
    pub(crate) rows: Matrix<'a>,
    pub(crate) target: Option<Target>,
    pub(crate) weights: Option<Vec<f64>>,
    pub(crate) groups: Option<Vec<usize>>,
    pub(crate) times: Option<Vec<f64>>,
    /// What was done to the input to get `rows`.
    pub(crate) preparation: Option<Preparation>,
}

impl<'a> Dataset<'a> {
    /// Rows with numbers to regress on, or labels to classify.
    pub fn new(rows: Matrix<'a>, target: impl Into<Target>) -> Result<Self> {
        let target = target.into();
        ensure!(
            target.rows() == rows.rows(),
            "there are {} rows but {} targets",
            rows.rows(),
            target.rows()
        );
        if let Target::Values(values) = &target {
            ensure!(values.columns() > 0, "the target has no columns");
            ensure!(values.is_finite(), "the target contains NaN or infinity");
        }
        Ok(Self { target: Some(target), ..Self::unlabeled(rows)? })
    }

    /// Rows alone, for models that need no target.
    pub fn unlabeled(rows: Matrix<'a>) -> Result<Self> {
        ensure!(rows.rows() > 0, "there are no rows to fit");
        Ok(Self { rows, target: None, weights: None, groups: None, times: None, preparation: None })
    }

    /// Multiplies each row's weight, which starts at 1. A weight of 2 equals two copies of the
    /// row, and a weight of 0 equals none.
    pub fn weighted(mut self, weights: &[f64]) -> Result<Self> {
        check_weights(weights, self.rows.rows())?;
        let weights: Vec<f64> =
            (weights.iter().enumerate()).map(|(row, w)| w * self.weight(row)).collect();
        check_weights(&weights, self.rows.rows())?;
        self.weights = Some(weights);
        Ok(self)
    }

    /// Gives each row the number of its group, such as its patient or its day. Tuning never scores
    /// a row by a model that has seen its group.
    pub fn grouped(self, groups: &[usize]) -> Result<Self> {
        let rows = self.rows.rows();
        ensure!(groups.len() == rows, "there are {rows} rows but {} groups", groups.len());
        Ok(Self { groups: Some(groups.to_vec()), ..self })
    }

    /// Gives each row its time, as any number that grows with time. Tuning then scores each row
    /// only by models of earlier rows, so the held-out score and the prediction intervals describe
    /// forecasts. The rows need not be sorted, and the final model is still fitted to all of them.
    ///
    /// The times do not become a feature. Tuning refuses them together with
    /// [groups](Self::grouped), leave-one-out, or splits that train on later rows.
    pub fn timed(self, times: &[f64]) -> Result<Self> {
        let rows = self.rows.rows();
        ensure!(times.len() == rows, "there are {rows} rows but {} times", times.len());
        for (row, time) in times.iter().enumerate() {
            let fault = if time.is_nan() { "missing" } else { "infinite" };
            ensure!(time.is_finite(), "every row needs a time, but that of row {row} is {fault}");
        }
        Ok(Self { times: Some(times.to_vec()), ..self })
    }

    /// Reweights the rows so that every class weighs the same, and the total stays as it is.
    pub fn balanced(self) -> Result<Self> {
        let Some(Target::Labels(labels)) = &self.target else {
            return Err(crate::Error::Invalid("class weights need class labels".into()));
        };
        let mut totals = vec![0.0; labels.classes().count()];
        for (row, &class) in labels.indices().iter().enumerate() {
            totals[class] += self.weight(row);
        }
        let present = totals.iter().filter(|&&total| total > 0.0).count();
        let share = totals.iter().sum::<f64>() / present as f64;
        let factor = |&class: &usize| if totals[class] > 0.0 { share / totals[class] } else { 0.0 };
        let factors: Vec<f64> = labels.indices().iter().map(factor).collect();
        self.weighted(&factors)
    }

    /// The rows, after any encoding and scaling.
    pub fn rows(&self) -> &Matrix<'a> {
        &self.rows
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The weights of the listed rows, if there are any.
    pub(crate) fn weights_of(&self, rows: &[usize]) -> Option<Vec<f64>> {
        self.weights.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect())
    }

    /// A copy of the listed rows, in that order, without the record of their preparation.
    pub(crate) fn select(&self, rows: &[usize]) -> Dataset<'static> {
        self.select_with(rows, self.rows.select(rows))
    }

    /// The same, with these features for the listed rows.
    pub(crate) fn select_with<'b>(&self, rows: &[usize], features: Matrix<'b>) -> Dataset<'b> {
        Dataset {
            rows: features,
            target: self.target.as_ref().map(|target| target.select(rows)),
            weights: self.weights_of(rows),
            groups: self.groups.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect()),
            times: self.times.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect()),
            preparation: None,
        }
    }

    /// The rows whose weight is not zero.
    pub(crate) fn present(&self) -> Vec<usize> {
        (0..self.rows.rows()).filter(|&row| self.weight(row) > 0.0).collect()
    }
}

pub(super) fn check_weights(weights: &[f64], rows: usize) -> Result<()> {
    ensure!(weights.len() == rows, "there are {rows} rows but {} weights", weights.len());
    for (row, &weight) in weights.iter().enumerate() {
        ensure!(
            weight.is_finite() && weight >= 0.0,
            "weights must be finite and not negative, but row {row} has {weight}"
        );
    }
    let total: f64 = weights.iter().sum();
    ensure!(total > 0.0, "every row's weight is zero");
    ensure!(total.is_finite(), "the sum of the weights overflows");
    Ok(())
}
