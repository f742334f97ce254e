//! The library through its public interface, against a naive float64 oracle.

mod automatic;
mod compact_rows;
mod explain;
mod held_out;
mod inputs;
mod interface;
mod kernel_trick;
mod kernels;
mod libsvm;
mod logistic;
mod model_damage;
mod model_file;
mod model_parts;
mod neighbors;
mod neighbors_hard;
mod nystroem;
#[cfg(target_os = "linux")]
mod peak_memory;
mod process;
mod repeated_rows;
mod resources;
mod ridge;
mod ridge_hard;
mod saved_models;
mod stream;
mod support;
mod svm;
mod table_stats;
mod time_order;
mod tuning;

use mercer as library;
use mercer::{Context, Matrix, Model, RidgeSolver};

use crate::support::data::{Grid, of_array};

/// The ridge solvers that take any kernel.
const DUAL_SOLVERS: [RidgeSolver; 2] = [RidgeSolver::Cholesky, RidgeSolver::ConjugateGradient];

fn context() -> Context {
    Context::new().threads(2)
}

fn scores(model: &Model, queries: &Matrix) -> Grid {
    of_array(&model.scores(queries, &context()).unwrap())
}
