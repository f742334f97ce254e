//! Learns a preparation from rows that come in batches, in memory that does not grow with them.

use super::column::Cells;
use super::column_stats::{ColumnStats, Numbers, Texts};
use super::feature::{CellCounts, Feature};
use super::scaling::Scaling;
use super::{Header, Preparation, Scale, Table};
use crate::data::{Dataset, Matrix};
use crate::error::{Error, Result, ensure};

/// The fewest and the most values that are kept of a column. With the most, a median is within
/// about 0.3 % of the true one in rank.
const KEPT: (usize, usize) = (1 << 10, 1 << 17);

/// Learns what [`Dataset::from_table`] and [`Dataset::scaled`] do, from one pass over batches.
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
    /// How messages refer to a table's columns. A matrix has none.
    descriptions: Vec<String>,
    counts: Vec<ColumnStats>,
}

impl TableStats {
    /// Empty statistics for this scaling, whose samples take about `bytes`.
    pub fn new(scale: Scale, bytes: usize) -> Self {
        Self { scale, bytes, header: None, descriptions: Vec::new(), counts: Vec::new() }
    }

    /// Counts some rows of a table, each as often as its weight says.
    pub fn add_table(&mut self, table: &Table, weights: Option<&[f64]>) -> Result<()> {
        ensure!(self.scale != Scale::Bytes, "a table cannot be scaled as bytes");
        let is_sound = |weights: &[f64]| {
            weights.len() == table.rows() && weights.iter().all(|w| w.is_finite() && *w >= 0.0)
        };
        ensure!(
            weights.is_none_or(is_sound),
            "each row needs a finite weight that is not negative"
        );
        if self.counts.is_empty() {
            self.header.clone_from(&table.header);
            self.descriptions.extend((0..table.columns.len()).map(|j| table.describe(j)));
            self.counts.extend(table.columns.iter().map(|column| match column.0 {
                Cells::Numbers(_) => ColumnStats::Numbers(Numbers::new()),
                Cells::Texts { .. } => ColumnStats::Texts(Texts::default()),
            }));
        }
        if self.header != table.header || self.descriptions.len() != table.columns.len() {
            return Err(unlike());
        }
        let (capacity, weight) =
            (self.capacity(), |row: usize| weights.map_or(1.0, |all| all[row]));
        for (count, column) in self.counts.iter_mut().zip(&table.columns) {
            match (count, &column.0) {
                (ColumnStats::Numbers(count), Cells::Numbers(values)) => {
                    let values =
                        values.iter().enumerate().map(|(row, &value)| (value, weight(row)));
                    count.add(values, capacity);
                }
                (ColumnStats::Texts(count), Cells::Texts { distinct, codes }) => {
                    count.add(distinct, codes, weight, capacity)
                }
                _ => return Err(unlike()),
            }
        }
        Ok(())
    }

    /// Counts some rows of a dense matrix.
    pub fn add_rows(&mut self, rows: &Matrix) -> Result<()> {
        ensure!(!rows.is_sparse(), "sparse rows cannot be scaled in batches");
        if self.counts.is_empty() {
            self.counts.resize_with(rows.columns(), || ColumnStats::Numbers(Numbers::new()));
        }
        if self.counts.len() != rows.columns() || !self.descriptions.is_empty() {
            return Err(unlike());
        }
        let (capacity, is_learned) =
            (self.capacity(), !matches!(self.scale, Scale::None | Scale::Bytes));
        for (j, count) in self.counts.iter_mut().enumerate().filter(|_| is_learned) {
            let ColumnStats::Numbers(count) = count else { continue };
            count.add((0..rows.rows()).map(|i| (rows.row(i).at(j), 1.0)), capacity);
        }
        Ok(())
    }

    /// The preparation, and warnings for the user.
    pub fn finish(self) -> Result<(Preparation, Vec<String>)> {
        ensure!(!self.counts.is_empty(), "there are no rows to fit");
        let (mut features, mut samples, mut columns) = (Vec::new(), Vec::new(), 0);
        let (mut warnings, mut about_missing) = (Vec::new(), Vec::new());
        for (position, count) in self.counts.into_iter().enumerate() {
            let (mut median, start) = (0.0, columns);
            if let Some(name) = self.descriptions.get(position) {
                let (feature, missing) =
                    count.feature(|remark| warnings.push(format!("{name} {remark}")));
                let remark = CellCounts::of_missing(missing)
                    .about_missing(&feature)
                    .filter(|_| feature.width() > 0);
                about_missing.extend(remark.map(|remark| format!("{name} {remark}")));
                if let Feature::Number { median: own, .. } = feature {
                    median = own;
                }
                columns += feature.width();
                features.push(feature);
            } else {
                columns += 1;
            }
            if let (ColumnStats::Numbers(numbers), true) = (count, columns > start) {
                samples.push((start, numbers.scaling_sample(self.scale, median)));
            }
        }
        ensure!(columns > 0, "no column is left to learn from: {}", warnings.join("; "));
        warnings.extend(about_missing);
        let scaling = Scaling::of_samples(self.scale, samples);
        Ok((Preparation::new(self.header, features, columns, scaling), warnings))
    }

    fn capacity(&self) -> usize {
        (self.bytes / (16 * self.counts.len())).clamp(KEPT.0, KEPT.1)
    }
}

fn unlike() -> Error {
    Error::Invalid("the batches differ in their columns".into())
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
