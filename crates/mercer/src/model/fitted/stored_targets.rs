//! The labels or targets of the training rows that a model keeps.

use crate::data::{Array, Target};

/// The label or the targets of each stored row.
pub enum StoredTargets {
    Nothing,
    Values(Array),
    /// Positions among the model's classes.
    Classes(Vec<usize>),
}

impl StoredTargets {
    /// The labels or targets of the listed rows.
    pub fn of(target: Option<&Target>, rows: &[usize]) -> Self {
        match target {
            None => Self::Nothing,
            Some(Target::Values(values)) => Self::Values(values.select(rows)),
            Some(Target::Labels(labels)) => {
                Self::Classes(rows.iter().map(|&row| labels.indices()[row]).collect())
            }
        }
    }

    /// Whether there is an entry for each of this many rows, if there are any.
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
}
