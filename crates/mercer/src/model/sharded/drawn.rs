//! The candidates for the centers, gathered from the parts.

use serde::{Deserialize, Serialize};

use super::question::Place;
use super::source::CHANGED;
use super::survey::{Survey, Targets, numbers};
use crate::data::{Array, Dataset, Labels, Matrix, Target};
use crate::error::{Error, Result};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Drawn {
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

impl Drawn {
    /// Those of a part's rows that are at these positions among all.
    pub fn of(data: &Dataset, positions: &[usize], place: Place) -> Self {
        let (present, start) =
            (data.present(), positions.partition_point(|&at| at < place.position));
        let own = positions[start..].iter().map_while(|at| present.get(at - place.position));
        let own = Vec::from_iter(own.copied());
        let mut drawn = Self {
            rows: Vec::from_iter((!own.is_empty()).then(|| data.rows.select(&own))),
            numbers: own.iter().map(|row| place.number + row).collect(),
            weights: own.iter().map(|&row| data.weight(row)).collect(),
            ..Self::default()
        };
        match &data.target {
            Some(Target::Values(values)) => drawn.values = values.select(&own).into_vec(),
            Some(Target::Labels(labels)) => {
                let names = labels.classes().names();
                drawn.names = own.iter().map(|&row| names[labels.indices()[row]].clone()).collect();
            }
            None => {}
        }
        drawn
    }

    pub fn merge(&mut self, next: Self) {
        self.rows.extend(next.rows);
        self.numbers.extend(next.numbers);
        self.weights.extend(next.weights);
        self.values.extend(next.values);
        self.names.extend(next.names);
    }

    /// The rows as a data set with the survey's classes and preparation, and their numbers.
    pub fn into_dataset(self, survey: &Survey) -> Result<(Dataset<'static>, Vec<usize>)> {
        let target: Target = match &survey.targets {
            Targets::Values(columns) => {
                Array::new(self.values, self.numbers.len(), columns.len())?.into()
            }
            Targets::Labels(classes, _) => {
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
        Ok((Dataset { preparation: survey.preparation.clone(), ..data }, self.numbers))
    }
}
