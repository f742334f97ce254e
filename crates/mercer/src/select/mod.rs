//! Cross-validation and search. Imports `model` and all below it.
//!
//! `folds` splits the `cases`, `paths` and `ridge` predict the rows that each split holds out,
//! `judge` scores those predictions, and `search` decides what to try next. `honest` measures the
//! result on rows that none of that has seen, and `tuner` puts it together,
//! with `run` for the samples that it searches on.

mod auto;
mod axis;
mod cases;
mod folds;
mod honest;
mod judge;
mod lanes;
mod paths;
mod ridge;
mod run;
mod score;
mod search;
mod tuner;

pub use auto::Auto;
pub use folds::Folds;
pub use judge::Scorer;
pub use score::Score;
pub use tuner::Tuner;
