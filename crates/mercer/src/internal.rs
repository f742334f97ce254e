//! What only Mercer's own command line and Python package need. **Nothing here is promised**: any
//! release may change it, which is why those crates ask for this one's exact version.
//!
//! Each trait exposes some crate-private methods of one type, which are documented there.

#![allow(missing_docs)]

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

pub use crate::data::text::{
    Amount, Decimal, is_missing, is_missing_number, is_number, is_value, parse_boolean,
    ticks_to_seconds,
};
pub use crate::data::{
    Block, BlockKind, CellError, ColumnCells, ColumnKind, DecimalMark, Encoder, IntegerType,
    LastRow, Remedies, TableError, TableOptions, TableStats, TargetKind, TotalsFinder,
    match_labels, stray_labels,
};
pub use crate::model::{
    Draft, FittedParams, FittedProcess, FourierFeatures, InvalidParameter, MarginalLikelihood,
    ModelKind, Params, TargetForm, cluster,
};
pub use crate::select::{Scorer, never_predicted};
use crate::{
    Array, Auto, Column, Context, Dataset, Estimator, Matrix, Model, Preparation, Result, Scale,
    Score, Stream, Table, Target, Tuner, Tuning,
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

/// A dense matrix that borrows booleans or integers, and behaves as their float64 copy would.
pub fn integer_matrix(
    kind: IntegerType,
    bytes: &[u8],
    rows: usize,
    columns: usize,
) -> Result<Matrix<'_>> {
    Matrix::integers(kind, bytes, rows, columns)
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

expose!(ColumnExt for Column {
    fn target_kind(self: &Self) -> TargetKind;
    fn to_numbers(self: &Self, options: &TableOptions) -> Result<Vec<f64>, CellError>;
    fn to_ordering(self: &Self, options: &TableOptions) -> Result<Vec<f64>, CellError>;
    fn with_decimal_mark(self: Self, mark: DecimalMark) -> Self;
});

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
    fn covariances_given(
        self: &Self, rows: &Matrix, prior: Option<&Array>, context: &Context
    ) -> Result<Vec<Array>>;
    fn deviations_given(
        self: &Self, rows: &Matrix, prior: Option<&[f64]>, extra: f64, context: &Context
    ) -> Result<Array>;
    fn encode_table(
        self: &Self, table: &Table, memory_limit: u64
    ) -> Result<(Matrix<'static>, Vec<String>)>;
    fn is_automatic(self: &Self) -> bool;
    fn learned_layers(self: &Self) -> Vec<(Option<&Array>, &Array)>;
    fn model_kind(self: &Self) -> ModelKind;
    fn parameters(self: &Self) -> Vec<(&'static str, serde_json::Value)>;
    fn params(self: &Self) -> FittedParams;
    fn permutation_importances(
        self: &Self, rows: &Matrix, groups: &[Vec<usize>], seed: u64, context: &Context
    ) -> Result<Vec<f64>>;
    fn predict_with_probabilities(
        self: &Self, rows: &Matrix, logarithms: bool, context: &Context
    ) -> Result<(Target, Array)>;
    fn predict_with_scores(
        self: &Self, rows: &Matrix, context: &Context
    ) -> Result<(Target, Array)>;
    fn process(self: &Self) -> Result<&FittedProcess>;
    fn radii_given(
        self: &Self, rows: &Matrix, prior: Option<&[f64]>, level: f64, context: &Context
    ) -> Result<Array>;
    fn recall(self: &Self, numbers: &[usize]) -> Result<Matrix<'static>>;
    fn save_with(
        self: &Self, path: impl AsRef<Path>, metadata: &BTreeMap<String, String>
    ) -> Result<()>;
    fn steps(self: &Self) -> Option<&[usize]>;
    fn stored_rows(self: &Self) -> Option<&Matrix<'static>>;
    fn stored_targets(self: &Self) -> Option<Target>;
    fn stored_weights(self: &Self) -> Option<&[f64]>;
    fn to_onnx_as(self: &Self, form: TargetForm, context: &Context) -> Result<Vec<u8>>;
    fn with_tuning(self: Self, tuning: Tuning) -> Result<Self>;
});

expose!(PreparationExt for Preparation {
    fn blocks(self: &Self) -> Vec<Block>;
    fn column_spans(self: &Self) -> Vec<Range<usize>>;
    fn decode_cell(
        self: &Self, column: usize, features: &[f64], number: fn(f64) -> String
    ) -> Option<String>;
    fn feature_labels(self: &Self, column: usize) -> Vec<String>;
    fn date_column(self: &Self) -> Option<String>;
    fn kinds(self: &Self) -> Vec<ColumnKind>;
    fn output_columns(self: &Self) -> usize;
    fn scale_method(self: &Self) -> Scale;
});

expose!(ScoreExt for Score {
    fn is_for_classes(self: Self) -> bool;
});

expose!(TableExt for Table {
    fn has_untyped_columns(self: &Self) -> bool;
    fn last_row(self: &Self) -> LastRow;
    fn numbers(self: &Self, column: usize) -> Result<Vec<f64>, TableError>;
    fn ordering_values(self: &Self, column: usize) -> Result<Vec<f64>, TableError>;
    fn to_dataset(
        self: &Self, target: Option<Target>, weights: Option<&[f64]>, memory_limit: u64
    ) -> Result<(Dataset<'static>, Vec<String>), TableError>;
    fn with_options(self: Self, options: TableOptions) -> Self;
});

expose!(TunerExt for Tuner {
    fn choose(self: &Self, data: &Dataset, context: &Context) -> Result<(Estimator, Tuning)>;
    fn scorer(self: Self, scorer: Scorer) -> Self;
});

expose!(AutoExt for Auto {
    fn fit_stream(
        self: &Self, sample: &Dataset, rows: &dyn Stream, context: &Context
    ) -> Result<Model>;
    fn scorer(self: Self, scorer: Scorer) -> Self;
});
