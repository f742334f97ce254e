//! A model's predictions and scores on test data, from which the report is built.

use mercer::{Array, Matrix, Model, Target};

use super::{ModelNames, Scores};
use crate::input::Numbering;

pub struct Evaluation<'a> {
    pub model: &'a Model,
    pub names: ModelNames<'a>,
    pub rows: Matrix<'static>,
    pub numbering: Numbering,
    pub predicted: Target,
    /// The logarithms of a classifier's probabilities, if it has them.
    pub log_probabilities: Option<Array>,
    pub truth: Option<Target>,
    pub scores: Scores,
}
