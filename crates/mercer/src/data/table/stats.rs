//! Learns a preparation from rows that come in batches, in memory that does not grow with them.

use super::column_stats::{ColumnStats, FittedColumn, NumberStats};
use super::inference::TypeInference;
use super::scaling::Scaling;
use super::{Feature, Header, Preparation, Scale, Table, TableError};
use crate::data::{Dataset, Matrix};
use crate::error::{Result, ensure};

/// The fewest and the most values that are kept of a column. With the most, a median is within
/// about 0.3 % of the true one in rank.
const KEPT: (usize, usize) = (1 << 10, 1 << 17);

const UNLIKE: &str = "the batches differ in their columns";

/// Learns what [`Dataset::from_table`] and [`Dataset::scaled`] do, from one pass over batches.
/// A table with untyped text needs a pass of [`infer_types`](Self::infer_types) before that.
///
/// Categories, ranges, means and deviations come from every row. Medians and quantiles come from a
/// uniform sample of each column, so they too are exact if it holds all the rows.
///
/// ```
/// use mercer::internal::{TableStats, DatasetExt, Encoder};
/// use mercer::{Column, Dataset, Scale, Table};
///
/// let batch = |values: [f64; 2]| Table::new(None, vec![Column::numbers(values.into())]);
/// let batches = [batch([1.0, 1.0])?, batch([5.0, 5.0])?];
/// let mut stats = TableStats::new(Scale::Standard, 1 << 20);
/// batches.iter().try_for_each(|table| stats.add_table(table, None))?;
/// let (preparation, _warnings) = stats.finish()?;
///
/// let rows = Encoder::new(&preparation).encode(&batches[1])?;
/// let data = Dataset::new(rows, vec![0.5, 0.7])?.prepared(&preparation)?;
/// assert!((data.rows().to_vec::<f64>()[0] - 1.0).abs() < 1e-15);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Debug)]
pub struct TableStats {
    scale: Scale,
    bytes: usize,
    header: Option<Header>,
    /// One for each column of a table.
    types: Vec<TypeInference>,
    columns: Vec<ColumnStats>,
    /// One for each column of a matrix.
    features: Vec<NumberStats>,
}

impl TableStats {
    /// Empty statistics for this scaling, whose samples take about `bytes`.
    pub fn new(scale: Scale, bytes: usize) -> Self {
        let (types, columns, features) = Default::default();
        Self { scale, bytes, header: None, types, columns, features }
    }

    /// Lets some rows count toward the types of the columns. If it is never called, the first
    /// batch that is added decides them.
    pub fn infer_types(&mut self, table: &Table) -> Result<()> {
        if self.types.is_empty() {
            self.header.clone_from(&table.header);
            self.types.resize_with(table.columns.len(), TypeInference::default);
        }
        self.check_columns(table)?;
        self.types.iter_mut().zip(&table.columns).for_each(|(own, column)| own.add(column));
        Ok(())
    }

    /// Counts some rows of a table, each as often as its weight says.
    pub fn add_table(&mut self, table: &Table, weights: Option<&[f64]>) -> Result<(), TableError> {
        if self.types.is_empty() {
            self.infer_types(table)?;
        }
        self.check_columns(table)?;
        check_batch_weights(weights, table.rows())?;
        if self.columns.is_empty() {
            let types = self.types.iter().enumerate();
            self.columns.extend(types.map(|(column, own)| ColumnStats::new(table, column, own)));
        }
        let capacity = self.capacity();
        let mut columns = self.columns.iter_mut().enumerate();
        columns.try_for_each(|(column, stats)| stats.add((table, column), weights, capacity))
    }

    /// Counts some rows of a dense matrix.
    pub fn add_rows(&mut self, rows: &Matrix) -> Result<()> {
        ensure!(!rows.is_sparse(), "sparse rows cannot be scaled in batches");
        if self.features.is_empty() {
            self.features.resize_with(rows.columns(), NumberStats::new);
        }
        ensure!(self.features.len() == rows.columns() && self.types.is_empty(), "{UNLIKE}");
        let (capacity, is_learned) =
            (self.capacity(), !matches!(self.scale, Scale::None | Scale::Bytes));
        for (j, stats) in self.features.iter_mut().enumerate().filter(|_| is_learned) {
            stats.add((0..rows.rows()).map(|i| (rows.row(i).at(j), 1.0)), capacity);
        }
        Ok(())
    }

    /// The preparation, and warnings for the user.
    pub fn finish(self) -> Result<(Preparation, Vec<String>)> {
        let Self { scale, header, columns, features: matrix, .. } = self;
        if columns.is_empty() {
            let width = matrix.len();
            ensure!(width > 0, "there are no rows to fit");
            let samples = matrix.into_iter().map(|stats| stats.scaling_sample(scale, 0.0));
            let scaling = Scaling::of_samples(scale, samples.enumerate().collect());
            return Ok((Preparation::new(None, Vec::new(), width, scaling), Vec::new()));
        }
        let (features, warnings) =
            FittedColumn::combine(columns.iter().map(ColumnStats::fit).collect())?;
        let (mut samples, mut width) = (Vec::new(), 0);
        for (feature, stats) in features.iter().zip(columns) {
            if let (Feature::Quantity(quantity), Some(numbers)) = (feature, stats.into_numbers()) {
                samples.push((width, numbers.scaling_sample(scale, quantity.median)));
            }
            width += feature.width();
        }
        Ok((
            Preparation::new(header, features, width, Scaling::of_samples(scale, samples)),
            warnings,
        ))
    }

    fn check_columns(&self, table: &Table) -> Result<()> {
        ensure!(self.scale != Scale::Bytes, "a table cannot be scaled as bytes");
        let is_alike = self.header == table.header && self.types.len() == table.columns.len();
        ensure!(is_alike && self.features.is_empty(), "{UNLIKE}");
        Ok(())
    }

    /// The values that may be kept of each column.
    fn capacity(&self) -> usize {
        (self.bytes / (16 * (self.columns.len() + self.features.len()))).clamp(KEPT.0, KEPT.1)
    }
}

/// Unlike a whole table, a batch may have no weight at all.
fn check_batch_weights(weights: Option<&[f64]>, rows: usize) -> Result<()> {
    let is_valid =
        |all: &[f64]| all.len() == rows && all.iter().all(|w| w.is_finite() && *w >= 0.0);
    ensure!(weights.is_none_or(is_valid), "each row needs a finite weight that is not negative");
    Ok(())
}

impl<'a> Dataset<'a> {
    /// Scales encoded rows by a preparation that is already fitted. A model of the result keeps it.
    pub(crate) fn prepared(mut self, preparation: &Preparation) -> Result<Self> {
        let (found, wanted) = (self.rows.columns(), preparation.output_columns());
        ensure!(self.preparation.is_none(), "the rows are already prepared");
        ensure!(
            found == wanted,
            "the preparation is for {wanted} features, but the rows have {found}"
        );
        self.rows = preparation.apply(self.rows)?;
        self.preparation = Some(preparation.clone());
        Ok(self)
    }
}
