//! The labels or targets of the training rows that a model keeps.

use super::file::{Reader, Writer};
use crate::data::{Array, Target};
use crate::error::Result;

/// What is known of each stored row.
pub(super) enum StoredTargets {
    Nothing,
    Values(Array),
    /// Positions among the model's classes.
    Classes(Vec<usize>),
}

impl StoredTargets {
    /// What the target says of the listed rows.
    pub fn of(target: Option<&Target>, rows: &[usize]) -> Self {
        match target {
            None => Self::Nothing,
            Some(Target::Values(values)) => Self::Values(values.select(rows)),
            Some(Target::Labels(labels)) => {
                Self::Classes(rows.iter().map(|&row| labels.indices()[row]).collect())
            }
        }
    }

    /// Whether it could be about this many rows.
    pub fn covers(&self, rows: usize) -> bool {
        match self {
            Self::Nothing => true,
            Self::Values(values) => values.rows() == rows,
            Self::Classes(classes) => classes.len() == rows,
        }
    }

    /// Whether it suits a model with these classes, or with none.
    pub fn suits(&self, classes: Option<usize>) -> bool {
        match (self, classes) {
            (Self::Classes(labels), Some(count)) => labels.iter().all(|&label| label < count),
            (Self::Classes(_), None) | (_, Some(_)) => false,
            (_, None) => true,
        }
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        match self {
            Self::Nothing => {}
            Self::Values(values) => writer.array("targets", values),
            Self::Classes(classes) => writer.numbers("labels", classes),
        }
    }

    pub fn read(reader: &Reader) -> Result<Self> {
        Ok(match (reader.has("targets"), reader.has("labels")) {
            (true, _) => Self::Values(reader.array("targets")?),
            (_, true) => Self::Classes(reader.numbers("labels")?),
            _ => Self::Nothing,
        })
    }
}
