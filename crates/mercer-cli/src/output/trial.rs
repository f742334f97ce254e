//! A model, and how it did on some rows.

use mercer::{Array, Matrix, Model, Target};

use super::{Legend, Scores};
use crate::input::Numbering;

pub struct Trial<'a> {
    pub model: &'a Model,
    pub legend: Legend<'a>,
    pub rows: Matrix<'static>,
    pub numbering: Numbering,
    pub predicted: Target,
    /// The logarithms of a classifier's probabilities, if it has them.
    pub logs: Option<Array>,
    pub truth: Option<Target>,
    pub scores: Scores,
}
