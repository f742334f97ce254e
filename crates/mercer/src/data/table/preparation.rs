//! Everything that happens to the input before a kernel sees it.

use std::ops::Range;

use super::column_stats::{ColumnStats, FittedColumn, NumberStats};
use super::inference::TypeInference;
use super::scaling::Scaling;
use super::{
    Block, BlockKind, ColumnKind, Encoder, Feature, Header, Levels, LinearMap, Quantity, Scale,
    Table, TableError,
};
use crate::data::dataset::check_weights;
use crate::data::{Dataset, Matrix, Precision, Target};
use crate::error::{Error, Result, ensure};

/// How a model's training data was encoded and scaled, so that new data can be treated alike.
///
/// A table is first [encoded](Self::encode) as a matrix. The model then scales any matrix that it
/// is given, so callers never do.
#[derive(Clone, Debug, PartialEq)]
pub struct Preparation {
    header: Option<Header>,
    /// One for each column of the training table. There are none if training began from a matrix.
    pub(crate) features: Vec<Feature>,
    columns: usize,
    pub(crate) scaling: Scaling,
    /// A learned map of the scaled features, and the variance that each had before it.
    pub(crate) linear_map: Option<(LinearMap, Vec<f64>)>,
}

impl Dataset<'static> {
    /// Encodes a table as rows of features, and also returns warnings for the user.
    ///
    /// | Column | Features |
    /// | --- | --- |
    /// | Numbers, booleans, durations | The value. A row counter with a name such as `index` is left out |
    /// | Datetimes | The elapsed time, and the cycles that the data spans: time of day, day of week and day of year |
    /// | Categories | One of 0 or 1 for each, after stray spellings are merged. With more than 128, only the most common get one, and another feature numbers them all. If nearly every row differs, the column is an id, and is left out |
    ///
    /// A column with missing values also gets an indicator of them, and a missing quantity is filled
    /// with the median. The weights count in these statistics, and become the rows' weights.
    ///
    /// ```
    /// use mercer::{Column, Dataset, Header, Scale, Table};
    ///
    /// let area = Column::numbers(vec![50.0, f64::NAN, 80.0, 120.0]);
    /// let view = Column::texts([Some("sea"), Some("road"), Some("sea"), Some("park")]);
    /// let table = Table::new(Some(Header::new(["area", "view"])), vec![area, view])?;
    /// let prices = vec![210.0, 150.0, 340.0, 400.0];
    ///
    /// let (dataset, warnings) = Dataset::from_table(&table, Some(prices.into()), None)?;
    /// assert_eq!(dataset.rows().columns(), 2 + 3);
    /// assert!(warnings[0].starts_with(r#"column "area" has a missing value in 1 row"#));
    /// let dataset = dataset.scaled(Scale::Standard)?;
    /// # Ok::<(), mercer::Error>(())
    /// ```
    pub fn from_table(
        table: &Table,
        target: Option<Target>,
        weights: Option<&[f64]>,
    ) -> Result<(Self, Vec<String>)> {
        Ok(table.to_dataset(target, weights, u64::MAX)?)
    }
}

impl Table {
    /// [`Dataset::from_table`], with an error that can point to a cell, and with rows that are
    /// [sparse if the memory limit calls for it](Encoder::within).
    pub(crate) fn to_dataset(
        &self,
        target: Option<Target>,
        weights: Option<&[f64]>,
        memory_limit: u64,
    ) -> Result<(Dataset<'static>, Vec<String>), TableError> {
        let (preparation, warnings) = Preparation::fit(self, weights)?;
        let rows = Encoder::for_training(&preparation).within(memory_limit).encode(self)?;
        let mut dataset = match target {
            Some(target) => Dataset::new(rows, target)?,
            None => Dataset::unlabeled(rows)?,
        };
        dataset.preparation = Some(preparation);
        if let Some(weights) = weights {
            dataset = dataset.weighted(weights)?;
        }
        Ok((dataset, warnings))
    }
}

impl Dataset<'_> {
    /// Scales the features, by statistics that use the weights set so far. A model fitted to the
    /// result scales its queries in the same way.
    pub fn scaled(self, scale: Scale) -> Result<Self> {
        let mut blocks = self.preparation.iter().flat_map(Preparation::blocks);
        ensure!(
            scale != Scale::Bytes || blocks.all(|block| block.kind != BlockKind::OneHot),
            "a table with categories cannot be scaled as bytes"
        );
        let scaling = self.scaling(scale);
        self.scaled_by(&scaling)
    }

    /// A method of scaling, fitted to every feature of a matrix, or to the numbers of a table.
    pub(crate) fn scaling(&self, scale: Scale) -> Scaling {
        let blocks = self.preparation.iter().flat_map(Preparation::blocks);
        let is_number: Vec<bool> = blocks
            .flat_map(|block| block.features.map(move |_| block.kind == BlockKind::Number))
            .collect();
        Scaling::fit(scale, self, |j| is_number.get(j) != Some(&false))
    }

    pub(crate) fn scaled_by(mut self, scaling: &Scaling) -> Result<Self> {
        if scaling.method == Scale::None {
            return Ok(self);
        }
        let preparation = self.take_preparation();
        ensure!(preparation.scale_method() == Scale::None, "the rows are already scaled");
        self.rows = scaling.apply(self.rows, preparation.columns)?;
        self.preparation = Some(Preparation { scaling: scaling.clone(), ..preparation });
        Ok(self)
    }

    /// Maps the scaled features, as a model fitted to the result will map its queries.
    pub(crate) fn mapped_by(mut self, linear_map: &LinearMap) -> Result<Self> {
        let mut preparation = self.take_preparation();
        preparation.linear_map = Some((linear_map.clone(), self.variances()));
        self.rows = linear_map.apply(self.rows)?;
        self.preparation = Some(preparation);
        Ok(self)
    }

    /// Each feature's weighted variance.
    pub(crate) fn variances(&self) -> Vec<f64> {
        let (present, columns) = (self.present(), self.rows.columns());
        let total: f64 = present.iter().map(|&row| self.weight(row)).sum();
        // The weighted mean of a term of each stored value.
        let average = |term: &dyn Fn(usize, f64) -> f64| {
            let mut sums = vec![0.0; columns];
            for &row in &present {
                let share = self.weight(row) / total;
                self.rows.row(row).for_each(|j, value| sums[j] += share * term(j, value));
            }
            sums
        };
        let (means, stored) = (average(&|_, value| value), average(&|_, _| 1.0));
        let squares = average(&|j, value| (value - means[j]).powi(2));
        let zeros = |j: usize| if self.rows.is_sparse() { (1.0 - stored[j]).max(0.0) } else { 0.0 };
        (0..columns).map(|j| squares[j] + zeros(j) * means[j] * means[j]).collect()
    }

    /// The runs of features that share a length scale.
    pub(crate) fn spans(&self) -> Vec<Range<usize>> {
        let Some(preparation) = self.preparation.as_ref().filter(|own| !own.features.is_empty())
        else {
            return self.column_spans();
        };
        let mut spans: Vec<Range<usize>> = Vec::new();
        for Block { features, kind, .. } in preparation.blocks() {
            match spans.last_mut() {
                // An indicator that is too rare to learn a scale from would keep its starting scale
                // while the others change, and so make outliers of its rows.
                Some(last) if kind == BlockKind::Indicator && self.is_rare(features.start) => {
                    last.end = features.end
                }
                _ => spans.push(features),
            }
        }
        spans
    }

    /// Whether a small sample of the rows may show only one of an indicator's two values.
    fn is_rare(&self, indicator: usize) -> bool {
        const MIN_ROWS: usize = 20;
        const MIN_SHARE: f64 = 0.05;
        let present = self.present();
        let ones = present.iter().filter(|&&row| self.rows.row(row).at(indicator) != 0.0).count();
        let fewer = ones.min(present.len() - ones);
        fewer < MIN_ROWS || (fewer as f64) < MIN_SHARE * present.len() as f64
    }

    /// The features that each column of the input became.
    pub(crate) fn column_spans(&self) -> Vec<Range<usize>> {
        let plain = || Preparation::plain(self.rows.columns()).column_spans();
        self.preparation.as_ref().map_or_else(plain, Preparation::column_spans)
    }

    /// Whether the rows were encoded from a table.
    pub(crate) fn is_table(&self) -> bool {
        self.preparation.as_ref().is_some_and(|own| !own.features.is_empty())
    }

    fn take_preparation(&mut self) -> Preparation {
        self.preparation.take().unwrap_or_else(|| Preparation::plain(self.rows.columns()))
    }
}

impl Preparation {
    /// The preparation that leaves a matrix as it is.
    fn plain(columns: usize) -> Self {
        let scaling = Scaling::default();
        Self { header: None, features: Vec::new(), columns, scaling, linear_map: None }
    }

    pub(crate) fn new(
        header: Option<Header>,
        features: Vec<Feature>,
        columns: usize,
        scaling: Scaling,
    ) -> Self {
        Self { header, features, scaling, ..Self::plain(columns) }
    }

    /// Learns how to encode a table, and also returns warnings for the user.
    pub(crate) fn fit(
        table: &Table,
        weights: Option<&[f64]>,
    ) -> Result<(Self, Vec<String>), TableError> {
        if table.rows() == 0 {
            return Err(Error::Invalid("there are no rows to fit".into()).into());
        }
        weights.map_or(Ok(()), |weights| check_weights(weights, table.rows()))?;
        let fit = |(position, column)| {
            let mut stats = ColumnStats::new(table, position, &TypeInference::of(column));
            stats.add((table, position), weights, usize::MAX).map(|()| stats.fit())
        };
        let columns = table.columns.iter().enumerate().map(fit).collect::<Result<_, _>>()?;
        let (features, warnings) = FittedColumn::combine(columns)?;
        let width = features.iter().map(Feature::width).sum();
        Ok((Self::new(table.header.clone(), features, width, Scaling::default()), warnings))
    }

    /// The encoding that only fills missing values, with the weighted medians of these rows.
    /// It is good for `queries` alone, since it has no medians for the columns that are complete there.
    pub(crate) fn of_medians(
        rows: &Matrix,
        weight: impl Fn(usize) -> f64,
        queries: &Table,
    ) -> Self {
        let feature = |j: usize| {
            let mut stats = NumberStats::new();
            if queries.columns.get(j).is_some_and(|column| !column.is_complete_numbers()) {
                stats.add((0..rows.rows()).map(|i| (rows.row(i).at(j), weight(i))), usize::MAX);
            }
            let median = stats.summary().map_or(0.0, |(median, _)| median);
            Feature::Quantity(Quantity::plain(median, f64::MIN, f64::MAX))
        };
        Self::new(
            None,
            (0..rows.columns()).map(feature).collect(),
            rows.columns(),
            Scaling::default(),
        )
    }

    /// The names of the training table's columns, if it had a header.
    pub fn names(&self) -> Option<&[String]> {
        self.header.as_ref().map(Header::names)
    }

    /// What each column of the training table held. It is empty if training began from a matrix.
    pub(crate) fn kinds(&self) -> Vec<ColumnKind> {
        self.features.iter().map(Feature::kind).collect()
    }

    /// How messages refer to the first column of dates, if the model uses one.
    pub(crate) fn date_column(&self) -> Option<String> {
        let position = self.kinds().iter().position(|&kind| kind == ColumnKind::Datetimes)?;
        Some(self.describe(position))
    }

    /// How messages refer to a column.
    pub(crate) fn describe(&self, column: usize) -> String {
        match self.names() {
            Some(names) => format!("column {:?}", names[column]),
            None => format!("column {}", column + 1),
        }
    }

    /// Each column that has levels, with the position of their feature.
    pub(crate) fn levels(&self) -> impl Iterator<Item = (usize, usize, &Levels)> {
        let mut end = 0;
        self.features.iter().enumerate().filter_map(move |(column, feature)| {
            end += feature.width();
            let Feature::Categories(own) = feature else { return None };
            Some((column, end - feature.width(), own.levels.as_ref()?))
        })
    }

    /// The rows with a mean in place of each level's number, where the column has means.
    pub(crate) fn with_level_means<'a>(&self, rows: Matrix<'a>) -> Result<Matrix<'a>> {
        let replaced = Vec::from_iter(self.levels().filter(|own| !own.2.means.is_empty()));
        let replace = |j: usize, value: f64| {
            replaced.iter().find(|own| own.1 == j).map_or(value, |own| own.2.replace(value))
        };
        match rows.precision() {
            _ if replaced.is_empty() => Ok(rows),
            Precision::Single => rows.map::<f32>(replace),
            Precision::Double => rows.map::<f64>(replace),
        }
    }

    /// The blocks of features that a table's columns became, in order. A matrix has none.
    pub(crate) fn blocks(&self) -> Vec<Block> {
        let (mut blocks, mut end) = (Vec::new(), 0);
        for (column, feature) in self.features.iter().enumerate() {
            for (kind, width) in feature.blocks() {
                blocks.push(Block { column, features: end..end + width, kind });
                end += width;
            }
        }
        blocks
    }

    /// What follows a column's name in the name of each of its features, such as ` = red`.
    pub(crate) fn feature_labels(&self, column: usize) -> Vec<String> {
        self.features[column].labels()
    }

    /// The cell that a column's unscaled features encode, or `None` if it was missing or unseen.
    /// `number` formats a number.
    pub(crate) fn decode_cell(
        &self,
        column: usize,
        features: &[f64],
        number: fn(f64) -> String,
    ) -> Option<String> {
        self.features[column].decode(features, number)
    }

    /// How the features are scaled.
    pub(crate) fn scale_method(&self) -> Scale {
        self.scaling.method
    }

    /// If length scales or a metric were learned, what each column of the input is divided by
    /// after its scaling. A column that was left out has an infinite one, and a datetime has the
    /// shortest of those of its elapsed time and its cycles.
    pub fn length_scales(&self) -> Option<Vec<f64>> {
        let squares = self.linear_map.as_ref()?.0.squares();
        let scale = |span: Range<usize>| {
            (span.len() as f64 / squares[span].iter().fold(0.0, |sum, s| sum + s)).sqrt()
        };
        if self.features.is_empty() {
            return Some(self.column_spans().into_iter().map(scale).collect());
        }
        let mut scales = vec![f64::INFINITY; self.features.len()];
        for block in self.blocks().into_iter().filter(|block| block.kind != BlockKind::Indicator) {
            scales[block.column] = scales[block.column].min(scale(block.features));
        }
        Some(scales)
    }

    /// The features that each column of the input became.
    pub(crate) fn column_spans(&self) -> Vec<Range<usize>> {
        if self.features.is_empty() {
            return (0..self.columns).map(|column| column..column + 1).collect();
        }
        let span = |end: &mut usize, feature: &Feature| {
            Some(std::mem::replace(end, *end + feature.width())..*end)
        };
        self.features.iter().scan(0, span).collect()
    }

    /// The table's rows as the model takes them, all of them, and warnings for the user.
    ///
    /// Columns are found by name, and others are ignored. If either this table or the training
    /// table has no header, they are matched by position.
    pub fn encode(&self, table: &Table) -> Result<(Matrix<'static>, Vec<String>)> {
        let mut encoder = Encoder::new(self);
        Ok((encoder.encode(table)?, encoder.warnings()))
    }

    /// Scales rows as the training rows were, keeping their precision.
    ///
    /// Sparse rows stay sparse, at any width, unless the training rows were dense and centered.
    pub(crate) fn scale<'a>(&self, rows: &Matrix<'a>) -> Result<Matrix<'a>> {
        self.apply(rows.clone())
    }

    /// The most memory that [`scale`](Self::scale) takes for each of these rows.
    pub(crate) fn scaled_row_bytes(&self, rows: &Matrix) -> usize {
        let is_full = matches!(self.linear_map, Some((LinearMap::Full(_), _)));
        if self.scaling.method == Scale::None
            && self.linear_map.is_none()
            && self.levels().all(|own| own.2.means.is_empty())
        {
            0
        } else if rows.is_sparse() && !is_full && self.scaling.keeps_sparse(rows) {
            2 * rows.bytes().div_ceil(rows.rows().max(1))
        } else {
            self.columns * rows.precision().bytes()
        }
    }

    /// The rows after every step but a learned map.
    pub(crate) fn unmapped<'a>(&self, rows: Matrix<'a>) -> Result<Matrix<'a>> {
        self.scaling.apply(self.with_level_means(rows)?, self.columns)
    }

    /// Does what [`scale`](Self::scale) does, in place if nothing else holds their values.
    pub(super) fn apply<'a>(&self, rows: Matrix<'a>) -> Result<Matrix<'a>> {
        let rows = self.unmapped(rows)?;
        match &self.linear_map {
            Some((linear_map, _)) => linear_map.apply(rows),
            None => Ok(rows),
        }
    }

    /// Scaled training rows in their own units again, to rounding.
    pub(crate) fn unscale(&self, rows: &Matrix) -> Result<Matrix<'static>> {
        let (mut rows, mut roundoff) = (rows.clone(), rows.precision().roundoff());
        if let Some((linear_map, _)) = &self.linear_map {
            (rows, roundoff) = (linear_map.undo(rows)?, roundoff.max(1e-12));
        }
        let mut values = Vec::new();
        for row in 0..rows.rows() {
            rows.row(row).for_each(|j, y| values.push(self.scaling.undo(j as u32, y, roundoff)));
        }
        match rows.pattern() {
            Some((offsets, indices)) => {
                Matrix::sparse(offsets.to_vec(), indices.to_vec(), values, rows.columns())
            }
            None => Matrix::dense(values, rows.rows(), rows.columns()),
        }
    }

    /// The width of the encoded training rows.
    pub(crate) fn output_columns(&self) -> usize {
        self.columns
    }

    /// Refuses a deserialized value whose parts disagree.
    pub(crate) fn check(&self) -> Result<()> {
        let width: usize = self.features.iter().map(Feature::width).sum();
        let sound = self.columns > 0
            && (self.features.is_empty() || width == self.columns)
            && self.names().is_none_or(|names| names.len() == self.features.len())
            && self.features.iter().all(Feature::is_valid)
            && self.scaling.is_valid(self.columns)
            && self.linear_map.as_ref().is_none_or(|(linear_map, variances)| {
                linear_map.is_valid(self.columns)
                    && variances.len() == self.columns
                    && variances.iter().all(|&variance| variance >= 0.0)
            });
        sound
            .then_some(())
            .ok_or_else(|| Error::ModelFile("its preparation does not match its features".into()))
    }
}
