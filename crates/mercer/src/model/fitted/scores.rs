//! How a classifier's scores relate to its classes.

/// The number of scores of a model that has one for each class. Two classes share one score.
pub fn outputs_for(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}

/// The position of the greatest value. The first of equal values wins.
pub fn argmax(values: &[f64]) -> usize {
    (0..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}
