//! What centers miss: a Gaussian process of the residuals, which predicts from each row's neighbors.
//!
//! A fixed number of centers resolves only so much detail, however many rows there are. Neighbors get
//! closer as the data grows, so with this correction the accuracy goes on growing too.

use crate::context::Context;
use crate::data::{Array, Dataset};
use crate::error::{Error, Result};
use crate::model::{GaussianProcess, Model};
use crate::select::labeled::LabeledRows;

/// The most features for which a search for neighbors is quick, and the most outputs.
const LIMITS: (usize, usize) = (32, 16);
const NEIGHBORS: usize = 30;
/// The shares of the rows that are tried, until the memory suffices.
const SHARES: [f64; 5] = [1.0, 0.77, 0.59, 0.43, 0.29];
/// A correction is kept if it leaves at most this share of the squared error.
const MAX_ERROR_SHARE: f64 = 0.99;

/// Whether a model of these rows could be corrected.
pub fn suits(labeled: &LabeledRows) -> bool {
    let rows = &labeled.data.rows;
    !rows.is_sparse() && rows.columns() <= LIMITS.0 && labeled.outputs() <= LIMITS.1
}

fn residuals(model: &Model, data: &Dataset, context: &Context) -> Result<Array> {
    let mut residuals =
        LabeledRows { data: data.clone(), precomputed: false, input_rows: Vec::new() }
            .ridge_targets();
    residuals.add_scaled(-1.0, &model.scores(&data.rows, context)?);
    Ok(residuals)
}

/// The correction to a model of this data, unless the model leaves it too little memory. `held` bytes
/// of the limit are already in use.
pub fn fit(
    model: &Model,
    (data, held): (&Dataset, usize),
    seed: u64,
    context: &Context,
) -> Result<Option<Model>> {
    let context = &context.clone().memory_limit(context.memory_bytes().saturating_sub(held as u64));
    let fit = |share: f64| {
        // The rows that are left out keep their places, so that the others keep their numbers.
        let is_kept = |row: usize| (row as f64 * share).fract() < share;
        let weights = (0..data.rows.rows()).map(|row| data.weight(row) * f64::from(is_kept(row)));
        let data = Dataset {
            target: Some(residuals(model, data, context)?.into()),
            weights: if share < 1.0 { Some(weights.collect()) } else { data.weights.clone() },
            preparation: None,
            ..data.clone()
        };
        GaussianProcess { has_local_mean: true, ..GaussianProcess::automatic() }
            .neighbors(NEIGHBORS)
            .seed(seed)
            .fit(&data, context)
    };
    for share in SHARES {
        match fit(share) {
            Err(Error::Memory { .. }) => {}
            Err(Error::Numerical(_)) => break,
            outcome => return outcome.map(Some),
        }
    }
    Ok(None)
}

/// Whether the correction lowers the model's error on rows that neither has seen.
pub fn helps(
    model: &Model,
    correction: &Model,
    unseen: &LabeledRows,
    context: &Context,
) -> Result<bool> {
    let (before, changes) =
        (residuals(model, &unseen.data, context)?, correction.scores(&unseen.data.rows, context)?);
    let share = |j: usize| {
        let norm = |factor: f64| {
            (0..unseen.len())
                .map(|i| unseen.data.weight(i).sqrt() * (before[i][j] - factor * changes[i][j]))
                .fold(0.0, f64::hypot)
        };
        (norm(1.0) / norm(0.0)).powi(2)
    };
    Ok((0..before.columns()).map(share).sum::<f64>() <= MAX_ERROR_SHARE * before.columns() as f64)
}
