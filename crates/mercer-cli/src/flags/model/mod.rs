//! The model and its parameters. Each family's own flags are declared and applied in one file, and
//! the core checks their values.

mod estimator;
mod logistic;
mod name;
mod neighbors;
mod plan;
mod process;
mod ridge;
mod shared;
mod svm;

pub use self::estimator::ModelFlags;
pub use self::plan::{Goal, Plan};
