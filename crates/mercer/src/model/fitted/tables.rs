//! Encodes a table of queries for a model, whether or not that was trained on a table.

use super::Model;
use crate::data::{Encoder, Matrix, Preparation, Table};
use crate::error::{Error, Result};

/// The most stored values that medians are taken from, unless that leaves fewer than `MIN_ROWS`.
const MAX_VALUES: usize = 1 << 21;
const MIN_ROWS: usize = 256;

impl Model {
    /// The table's rows as the model takes them, and warnings for the user.
    ///
    /// A model that was trained on a matrix takes the columns by position, as numbers. It fills a
    /// missing value with that column's median among the training rows that it keeps.
    pub(crate) fn encode_table(
        &self,
        table: &Table,
        memory_limit: u64,
    ) -> Result<(Matrix<'static>, Vec<String>)> {
        if let Some(preparation) = self.preparation.as_ref().filter(|own| !own.features.is_empty())
        {
            let mut encoder = Encoder::new(preparation).within(memory_limit);
            return Ok((encoder.encode(table)?, encoder.warnings()));
        }
        let stored = self.stored_rows().or_else(|| Some(self.expansion()?.rows()));
        let stored = stored.filter(|rows| rows.rows() > 0).ok_or_else(|| {
            Error::Invalid("the model keeps no training rows to fill missing values from".into())
        })?;
        let step = stored.rows().div_ceil((MAX_VALUES / stored.columns()).max(MIN_ROWS));
        let mut sample = stored.select(&Vec::from_iter((0..stored.rows()).step_by(step)));
        if let Some(preparation) = &self.preparation {
            sample = preparation.unscale(&sample)?;
        }
        let weight = |row: usize| self.weights.as_ref().map_or(1.0, |weights| weights[row * step]);
        Preparation::of_medians(&sample, weight, table).encode(table)
    }
}
