//! Checks that labels can be classified.

use crate::data::{Labels, MAX_CLASSES};
use crate::error::{Result, ensure};

/// The number of classes, if a model with an output for each can be fitted to them.
pub fn require_classes(labels: &Labels) -> Result<usize> {
    check_classes(labels.classes().count(), labels.indices().len())
}

pub fn check_classes(classes: usize, rows: usize) -> Result<usize> {
    ensure!(
        classes >= 2,
        "a classifier needs at least two classes, but the labels have only one class"
    );
    ensure!(
        classes <= 1000 || classes <= rows / 2,
        "there are {classes} classes in {rows} rows; the labels look like row ids, or like a number to regress on"
    );
    ensure!(
        classes <= MAX_CLASSES,
        "there are {classes} classes, and a model may have at most {MAX_CLASSES}"
    );
    Ok(classes)
}
