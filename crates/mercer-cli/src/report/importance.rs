//! Permutation importance of a table's columns, or of an image's patches.

use std::collections::BTreeSet;

use mercer::internal::ModelExt;
use mercer::{Context, Kernel, Matrix};

use super::{Evaluation, Picture};
use crate::failure::Result;
use crate::output::{Column, significant};

/// A wider matrix is shuffled in groups of adjacent features, since each group costs a prediction.
const MAX_GROUPS: usize = 200;
const MAX_BARS: usize = 20;

pub struct Importance {
    pub caption: String,
    /// The first feature of each column, in descending order of importance.
    pub ranking: Vec<usize>,
    /// The name, importance and bar length (from 0 to 100) of the most important columns.
    pub bars: Vec<(String, String, f64)>,
    /// For images, each patch's x and y, value, and shade from 0 to 100.
    pub patches: Vec<(usize, usize, String, f64)>,
    pub greatest: String,
}

impl Importance {
    /// Returns `None` if the rows hold precomputed kernel values or distances instead of features.
    pub fn of(
        evaluation: &Evaluation,
        image: Option<Picture>,
        seed: u64,
        context: &Context,
    ) -> Result<Option<Self>> {
        let Evaluation { model, names, rows, .. } = evaluation;
        let no_rows = model.stored_rows().is_some_and(|rows| rows.rows() == 0);
        if no_rows || model.kernel() == Some(&Kernel::precomputed()) {
            return Ok(None);
        }
        let columns = columns(evaluation);
        let (groups, across) = match image {
            Some(shape) => shape.patches(),
            None => (groups(&columns, rows), 0),
        };
        let shuffled = format!(
            "Each value shows how much {} when one {} is shuffled among a sample of the rows, \
             as a root mean square.",
            match (model.model_kind().is_transformer(), names.classes.len()) {
                (true, _) => "the components change",
                (_, 0) => "the prediction changes",
                _ => "the class scores change",
            },
            if image.is_some() { "patch of the image" } else { "column" },
        );
        let learned = model.feature_importances().filter(|_| image.is_none());
        let (values, mut caption) = match learned {
            None => (model.permutation_importances(rows, &groups, seed, context)?, shuffled),
            Some(shares) => {
                let caption = "Each value is a column's share of the total permutation importance, measured in training.";
                (grouped(evaluation, &columns, &shares), caption.into())
            }
        };

        let greatest = values.iter().copied().fold(0.0, f64::max);
        let share = |at: usize| (1e3 * values[at] / greatest.max(f64::MIN_POSITIVE)).round() / 10.0;
        let text = |at: usize| significant(values[at], 3);
        let (mut order, mut patches) = (Vec::from_iter(0..values.len()), Vec::new());
        if image.is_some() {
            patches
                .extend(order.drain(..).map(|at| (at % across, at / across, text(at), share(at))));
        }
        order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        if order.len() > MAX_BARS {
            caption += &format!(" These are the {MAX_BARS} most important of {}.", order.len());
        }
        let bar = |&at: &usize| (columns[at].name.clone(), text(at), share(at));
        Ok(Some(Self {
            caption,
            ranking: order.iter().map(|&at| columns[at].features.start).collect(),
            bars: order.iter().take(MAX_BARS).map(bar).collect(),
            patches,
            greatest: significant(greatest, 3),
        }))
    }

    /// How many patches there are across and down.
    pub fn grid(&self) -> (usize, usize) {
        self.patches.last().map_or((0, 0), |(x, y, ..)| (x + 1, y + 1))
    }
}

/// Each column's features. Sparse rows may have billions, so those that are always 0 are left out.
fn groups(columns: &[Column], rows: &Matrix) -> Vec<Vec<usize>> {
    let used = rows.pattern().map(|(_, all)| BTreeSet::from_iter(all.iter().map(|&j| j as usize)));
    let group = |Column { features, .. }: &Column| match &used {
        Some(used) => used.range(features.clone()).copied().collect(),
        None => features.clone().collect(),
    };
    columns.iter().map(group).collect()
}

/// Adds up the importances that the model stores, within each of `columns`.
fn grouped(evaluation: &Evaluation, columns: &[Column], shares: &[(String, f64)]) -> Vec<f64> {
    let first_features = match &evaluation.names.columns[..] {
        [] => Vec::from_iter((0..shares.len()).map(|feature| (feature, feature))),
        own => own.iter().map(|column| (column.position, column.features.start)).collect(),
    };
    let mut sums = vec![0.0; columns.len()];
    for (position, feature) in first_features {
        let group = columns.partition_point(|column| column.features.start <= feature) - 1;
        sums[group] += shares[position].1;
    }
    sums
}

fn columns<'a>(evaluation: &Evaluation<'a>) -> Vec<Column<'a>> {
    let (names, width) =
        (&evaluation.names, evaluation.model.features().min(evaluation.rows.columns()));
    if !names.columns.is_empty() {
        return names
            .columns
            .chunks(names.columns.len().div_ceil(MAX_GROUPS))
            .map(Column::joined)
            .collect();
    }
    let step = width.div_ceil(MAX_GROUPS);
    (0..width)
        .step_by(step)
        .map(|start| names.feature_range(start..width.min(start + step)))
        .collect()
}
