//! The candidates for the centers, gathered from the parts.

use serde::{Deserialize, Serialize};

use super::part::{CHANGED, Offset};
use super::summary::{DataSummary, TargetSummary, numbers};
use crate::data::{Array, Dataset, Labels, Matrix, Target};
use crate::error::{Error, Result};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Candidates {
    /// Each part's rows.
    #[serde(skip)]
    pub rows: Vec<Matrix<'static>>,
    /// The rows' numbers among all.
    pub numbers: Vec<usize>,
    weights: Vec<f64>,
    /// Their targets, row after row, or the names of their classes.
    values: Vec<f64>,
    names: Vec<String>,
}

impl Candidates {
    /// Those of a part's rows that are at these positions among all.
    pub fn of(data: &Dataset, positions: &[usize], offset: Offset) -> Self {
        let (present, start) =
            (data.present(), positions.partition_point(|&at| at < offset.position));
        let own = positions[start..].iter().map_while(|at| present.get(at - offset.position));
        let own = Vec::from_iter(own.copied());
        let mut candidates = Self {
            rows: Vec::from_iter((!own.is_empty()).then(|| data.rows.select(&own))),
            numbers: own.iter().map(|row| offset.number + row).collect(),
            weights: own.iter().map(|&row| data.weight(row)).collect(),
            ..Self::default()
        };
        match &data.target {
            Some(Target::Values(values)) => candidates.values = values.select(&own).into_vec(),
            Some(Target::Labels(labels)) => {
                let names = labels.classes().names();
                candidates.names =
                    own.iter().map(|&row| names[labels.indices()[row]].clone()).collect();
            }
            None => {}
        }
        candidates
    }

    pub fn merge(&mut self, next: Self) {
        self.rows.extend(next.rows);
        self.numbers.extend(next.numbers);
        self.weights.extend(next.weights);
        self.values.extend(next.values);
        self.names.extend(next.names);
    }

    /// The rows as a data set with the summary's classes and preparation, and their numbers.
    pub fn into_dataset(self, summary: &DataSummary) -> Result<(Dataset<'static>, Vec<usize>)> {
        let target: Target = match &summary.targets {
            TargetSummary::Values(columns) => {
                Array::new(self.values, self.numbers.len(), columns.len())?.into()
            }
            TargetSummary::Labels(classes, _) => {
                let numbers = numbers(classes);
                let indices: Option<_> =
                    self.names.iter().map(|name| numbers.get(name).copied()).collect();
                Labels::new(
                    classes.clone(),
                    indices.ok_or_else(|| Error::Invalid(CHANGED.into()))?,
                )?
                .into()
            }
        };
        let data = Dataset::new(Matrix::stack(&self.rows)?, target)?.weighted(&self.weights)?;
        Ok((Dataset { preparation: summary.preparation.clone(), ..data }, self.numbers))
    }
}
