//! A model, and how it did on some rows.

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
