//! Class labels: the distinct names, and which one each row has.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};

/// The most classes of a model with a score for each, and of one with a score for each pair.
pub const MAX_CLASSES: usize = 1 << 16;
pub const MAX_PAIRED_CLASSES: usize = 1 << 11;

/// The names of a classifier's classes. Their order is that of its scores and probabilities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Classes {
    /// Whole numbers.
    Integers(Vec<i64>),
    /// Finite numbers.
    Numbers(Vec<f64>),
    /// Text.
    Texts(Vec<String>),
}

impl Classes {
    /// The number of classes.
    pub fn count(&self) -> usize {
        match self {
            Self::Integers(names) => names.len(),
            Self::Numbers(names) => names.len(),
            Self::Texts(names) => names.len(),
        }
    }

    /// The classes of both, in ascending order unless the two are the same.
    pub(crate) fn union(&self, other: &Self) -> Result<Self> {
        let labels = match (self, other) {
            _ if self == other => return Ok(self.clone()),
            (Self::Integers(a), Self::Integers(b)) => Labels::from_integers(&[&a[..], b].concat()),
            (Self::Numbers(a), Self::Numbers(b)) => Labels::from_numbers(&[&a[..], b].concat())?,
            (Self::Texts(a), Self::Texts(b)) => Labels::from_texts(&[&a[..], b].concat()),
            _ => return Err(crate::Error::Invalid("the batches' labels differ in type".into())),
        };
        Ok(labels.classes)
    }

    /// Each class's name as text.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Integers(names) => names.iter().map(i64::to_string).collect(),
            Self::Numbers(names) => names.iter().map(f64::to_string).collect(),
            Self::Texts(names) => names.clone(),
        }
    }
}

/// One class for each row.
///
/// ```
/// let labels = mercer::Labels::from_texts(&["pear", "apple", "pear"]);
/// assert_eq!(labels.classes().names(), ["apple", "pear"]);
/// assert_eq!(labels.indices(), [1, 0, 1]);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Labels {
    classes: Classes,
    indices: Vec<usize>,
}

impl Labels {
    /// Labels from the classes and each row's position among them.
    pub fn new(classes: Classes, indices: Vec<usize>) -> Result<Self> {
        let count = classes.count();
        ensure!(
            indices.iter().all(|&index| index < count),
            "a label's index lies beyond the {count} classes"
        );
        if let Classes::Numbers(names) = &classes {
            ensure!(names.iter().all(|name| name.is_finite()), "a label is NaN or infinite");
        }
        Ok(Self { classes, indices })
    }

    /// Labels from whole numbers, with the classes in ascending order.
    pub fn from_integers(labels: &[i64]) -> Self {
        let (classes, indices) = distinct(labels, Ord::cmp);
        Self { classes: Classes::Integers(classes), indices }
    }

    /// Labels from finite numbers, with the classes in ascending order.
    pub fn from_numbers(labels: &[f64]) -> Result<Self> {
        // Adding 0 turns −0 into 0, so that they are one class.
        let labels: Vec<f64> = labels.iter().map(|label| label + 0.0).collect();
        let (classes, indices) = distinct(&labels, f64::total_cmp);
        Self::new(Classes::Numbers(classes), indices)
    }

    /// Labels from text, with the classes in code-point order.
    pub fn from_texts(labels: &[impl AsRef<str>]) -> Self {
        let labels: Vec<&str> = labels.iter().map(AsRef::as_ref).collect();
        let (classes, indices) = distinct(&labels, Ord::cmp);
        Self { classes: Classes::Texts(classes.into_iter().map(String::from).collect()), indices }
    }

    /// The distinct labels.
    pub fn classes(&self) -> &Classes {
        &self.classes
    }

    /// Each row's position in [`classes`](Self::classes).
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let indices = rows.iter().map(|&row| self.indices[row]).collect();
        Self { classes: self.classes.clone(), indices }
    }
}

fn distinct<T: Copy>(labels: &[T], order: impl Fn(&T, &T) -> Ordering) -> (Vec<T>, Vec<usize>) {
    let mut classes = labels.to_vec();
    classes.sort_unstable_by(&order);
    classes.dedup_by(|a, b| order(a, b).is_eq());
    let position = |label| classes.partition_point(|class| order(class, label).is_lt());
    let indices = labels.iter().map(position).collect();
    (classes, indices)
}
