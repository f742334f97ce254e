//! Cross-validation and search. Imports `model` and all below it.
//!
//! `copies` merges repeated rows. `folds` and `time_order` split the `labeled` rows, `paths` and
//! `ridge` predict the rows that each split holds out, `scorer` scores those predictions, and
//! `search` decides what to try next. `staged` runs that search on samples of growing size.
//! `held_out` scores the result on rows that the search has not seen, which also settle any
//! `threshold`. `tuner` and `auto` are the public entry points.

mod auto;
mod axis;
mod copies;
mod folds;
mod held_out;
mod labeled;
mod parallel;
mod paths;
mod ridge;
mod score;
mod scorer;
mod search;
mod staged;
mod threshold;
mod time_order;
mod tuner;

pub use auto::Auto;
pub use folds::Folds;
pub use held_out::never_predicted;
pub use score::Score;
pub use scorer::Scorer;
pub use threshold::Threshold;
pub use tuner::Tuner;
