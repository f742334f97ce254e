//! What only Mercer's own command line and Python package need. **Nothing here is promised**: any
//! release may change it, which is why those crates ask for this one's exact version.
//!
//! Each trait exposes some crate-private methods of one type, which are documented there.

#![allow(missing_docs)]

use std::collections::BTreeMap;
use std::path::Path;

pub use crate::data::{ColumnKind, Encoder, TableStats};
pub use crate::model::{
    Draft, FittedParams, FourierFeatures, InvalidParameter, ModelKind, Params, cluster,
};
pub use crate::select::Scorer;
use crate::{
    Array, Auto, Context, Dataset, Estimator, Matrix, Model, Preparation, Result, Scale, Score,
    Stream, Target, Tuner, Tuning,
};

/// A uniform sample of a stream's rows, and their numbers.
pub fn sample(
    rows: &dyn Stream,
    count: usize,
    seed: u64,
    context: &Context,
) -> Result<(Dataset<'static>, Vec<usize>)> {
    Dataset::sample(rows, count, seed, context)
}

/// A trait whose methods call the type's own of the same names. Other crates cannot see those, and
/// so find the trait's.
macro_rules! expose {
    ($trait:ident for $type:ty {
        $(fn $name:ident($self:ident: $receiver:ty $(, $argument:ident: $kind:ty)*) -> $result:ty;)*
    }) => {
        pub trait $trait: Sized {
            $(fn $name($self: $receiver $(, $argument: $kind)*) -> $result;)*
        }

        impl $trait for $type {
            $(fn $name($self: $receiver $(, $argument: $kind)*) -> $result {
                Self::$name($self $(, $argument)*)
            })*
        }
    };
}

expose!(ContextExt for Context {
    fn memory_bytes(self: &Self) -> u64;
});

expose!(DatasetExt for Dataset<'_> {
    fn prepared(self: Self, preparation: &Preparation) -> Result<Self>;
});

expose!(EstimatorExt for Estimator {
    fn fit_cluster(self: &Self, rows: &dyn cluster::Cluster, context: &Context) -> Result<Model>;
});

expose!(MatrixExt for Matrix<'_> {
    fn select(self: &Self, rows: &[usize]) -> Matrix<'static>;
});

expose!(ModelExt for Model {
    fn model_kind(self: &Self) -> ModelKind;
    fn parameters(self: &Self) -> Vec<(&'static str, serde_json::Value)>;
    fn params(self: &Self) -> FittedParams;
    fn permutation_importances(
        self: &Self, rows: &Matrix, groups: &[Vec<usize>], seed: u64, context: &Context
    ) -> Result<Vec<f64>>;
    fn predict_with_probabilities(
        self: &Self, rows: &Matrix, context: &Context
    ) -> Result<(Target, Array)>;
    fn recall(self: &Self, numbers: &[usize]) -> Result<Matrix<'static>>;
    fn save_with(
        self: &Self, path: impl AsRef<Path>, metadata: &BTreeMap<String, String>
    ) -> Result<()>;
    fn steps(self: &Self) -> Option<&[usize]>;
    fn stored_rows(self: &Self) -> Option<&Matrix<'static>>;
    fn stored_targets(self: &Self) -> Option<Target>;
    fn with_tuning(self: Self, tuning: Tuning) -> Result<Self>;
});

expose!(PreparationExt for Preparation {
    fn categories(self: &Self) -> Vec<&[String]>;
    fn kinds(self: &Self) -> Vec<ColumnKind>;
    fn output_columns(self: &Self) -> usize;
    fn scale_method(self: &Self) -> Scale;
});

expose!(ScoreExt for Score {
    fn is_for_classes(self: Self) -> bool;
});

expose!(TunerExt for Tuner {
    fn choose(self: &Self, data: &Dataset, context: &Context) -> Result<(Estimator, Tuning)>;
    fn scorer(self: Self, scorer: Scorer) -> Self;
});

expose!(AutoExt for Auto {
    fn scorer(self: Self, scorer: Scorer) -> Self;
});
