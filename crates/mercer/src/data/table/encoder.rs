//! Turns tables into rows, and counts their missing and unexpected cells.

use super::feature::CellCounts;
use super::{Preparation, Table};
use crate::data::Matrix;
use crate::error::{Result, ensure};

/// The entries that are filled column by column at a go, few enough to stay in cache.
const BAND: usize = 1 << 14;

/// Does what [`Preparation::encode`] does for a table that comes in batches, with one set of
/// warnings for all of them.
#[derive(Debug)]
pub struct Encoder<'a> {
    preparation: &'a Preparation,
    /// For each feature, how messages refer to its column, and what has been found there.
    cell_counts: Vec<(String, CellCounts)>,
}

impl<'a> Encoder<'a> {
    /// An encoder that has seen no rows.
    pub fn new(preparation: &'a Preparation) -> Self {
        let cell_counts = preparation.features.iter().map(|_| Default::default()).collect();
        Self { preparation, cell_counts }
    }

    /// The table's rows as the model takes them.
    pub fn encode(&mut self, table: &Table) -> Result<Matrix<'static>> {
        let (features, width) = (&self.preparation.features, self.preparation.output_columns());
        ensure!(!features.is_empty(), "the model was trained on a matrix, not on a table");
        let headers = self.preparation.names().zip(table.header.as_ref());
        ensure!(
            headers.is_some() || table.columns.len() == features.len(),
            "the model was trained on {} columns, but the table has {}",
            features.len(),
            table.columns.len()
        );
        let (mut used, mut start) = (Vec::new(), 0);
        for (own, feature) in features.iter().enumerate().filter(|(_, f)| f.width() > 0) {
            let position =
                headers.map_or(Ok(own), |(names, header)| header.position(&names[own]))?;
            self.cell_counts[own].0 = table.describe(position);
            used.push((own, &table.columns[position], start));
            start += feature.width();
        }
        let (mut values, height) = (vec![0.0; table.rows() * width], (BAND / width).max(64));
        for top in (0..table.rows()).step_by(height) {
            for &(own, column, start) in &used {
                let (name, counts) = &mut self.cell_counts[own];
                let set = |row, column, value| values[row * width + start + column] = value;
                features[own].encode(
                    (column, name),
                    top..table.rows().min(top + height),
                    counts,
                    set,
                )?;
            }
        }
        Matrix::dense(values, table.rows(), width)
    }

    /// Warnings for the user about the rows so far: missing values, unseen categories, and numbers far
    /// outside the training range.
    pub fn warnings(&self) -> Vec<String> {
        self.report(true)
    }

    /// Training rows hold nothing unexpected.
    pub(super) fn report(&self, with_unexpected: bool) -> Vec<String> {
        let columns = self.cell_counts.iter().zip(&self.preparation.features);
        let remarks = columns.flat_map(|((name, counts), feature)| {
            let unexpected = counts.about_unexpected(feature).filter(|_| with_unexpected);
            let remarks = counts.about_missing(feature).into_iter().chain(unexpected);
            remarks.map(move |remark| format!("{name} {remark}"))
        });
        remarks.collect()
    }
}
