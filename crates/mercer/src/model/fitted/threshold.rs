//! The decision threshold of a classifier with two classes.

use super::model::Model;
use crate::error::{Result, ensure};

impl Model {
    /// The same model, which predicts the second of its two classes wherever the probability of that
    /// is above `threshold`. Its scores and probabilities do not change.
    ///
    /// ```
    /// use mercer::{Context, Dataset, Labels, Matrix, Neighbors};
    ///
    /// let rows = Matrix::dense(vec![0.0, 1.0, 2.0, 9.0], 4, 1)?;
    /// let data = Dataset::new(rows, Labels::from_integers(&[0, 0, 1, 1]))?;
    /// let context = Context::new();
    /// let model = Neighbors::new(3).fit(&data, &context)?.with_threshold(0.3)?;
    ///
    /// // One of the three neighbors is enough.
    /// let predicted = model.predict(&Matrix::dense(vec![0.0], 1, 1)?, &context)?;
    /// assert_eq!(predicted.labels().map(Labels::indices), Some(&[1][..]));
    /// # Ok::<(), mercer::Error>(())
    /// ```
    pub fn with_threshold(self, threshold: f64) -> Result<Self> {
        check_threshold(Some(threshold), self.classes.as_ref().map(|classes| classes.count()))?;
        ensure!(
            self.has_probabilities(),
            "a threshold needs probabilities, and this {} model gives none",
            self.kind()
        );
        Ok(Self { threshold: Some(threshold), ..self })
    }

    /// The [threshold](Self::with_threshold), if the model has one.
    pub fn threshold(&self) -> Option<f64> {
        self.threshold
    }
}

/// Refuses a threshold that is no probability, and any threshold for other than two `classes`.
pub fn check_threshold(threshold: Option<f64>, classes: Option<usize>) -> Result<()> {
    let value = threshold.unwrap_or(0.5);
    ensure!((0.0..=1.0).contains(&value), "the threshold must lie between 0 and 1, not {value}");
    ensure!(
        classes == Some(2),
        "a threshold needs two classes, but the target has {}",
        classes.map_or("numbers".into(), |count| count.to_string())
    );
    Ok(())
}
