//! Everything that happens to the input before a kernel sees it.

use std::iter::repeat_n;
use std::ops::Range;

use super::encoder::Encoder;
use super::feature::Feature;
use super::scaling::Scaling;
use super::{Header, LinearMap, Scale, Table};
use crate::data::dataset::check_weights;
use crate::data::{Dataset, Matrix, Target};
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
    /// A column of numbers has its missing values filled with the median. A column of text becomes one
    /// column of 0 or 1 for each category, unless nearly every row differs: then it is an id, and
    /// is left out. The weights count in those statistics, and become the rows' weights.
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
    /// assert_eq!(warnings, [r#"column "area" has a missing value in 1 row, filled with the median, 80"#]);
    /// let dataset = dataset.scaled(Scale::Standard)?;
    /// # Ok::<(), mercer::Error>(())
    /// ```
    pub fn from_table(
        table: &Table,
        target: Option<Target>,
        weights: Option<&[f64]>,
    ) -> Result<(Self, Vec<String>)> {
        ensure!(table.rows() > 0, "there are no rows to fit");
        if let Some(weights) = weights {
            check_weights(weights, table.rows())?;
        }
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let (mut features, mut warnings) = (Vec::new(), Vec::new());
        for (position, column) in table.columns.iter().enumerate() {
            let warn = |remark| warnings.push(format!("{} {remark}", table.describe(position)));
            features.push(Feature::fit(column, weight, warn));
        }
        let columns = features.iter().map(Feature::width).sum();
        ensure!(columns > 0, "no column is left to learn from: {}", warnings.join("; "));
        let header = table.header.clone();
        let preparation = Preparation { header, features, ..Preparation::plain(columns) };

        let mut encoder = Encoder::new(&preparation);
        let rows = encoder.encode(table)?;
        warnings.extend(encoder.report(false));
        let mut dataset = match target {
            Some(target) => Self::new(rows, target)?,
            None => Self::unlabeled(rows)?,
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
        let features = self.preparation.as_ref().map_or(&[][..], |own| &own.features);
        ensure!(
            scale != Scale::Bytes || !features.iter().any(|f| matches!(f, Feature::Categories(_))),
            "a table with categories cannot be scaled as bytes"
        );
        let scaling = self.scaling(scale);
        self.scaled_by(&scaling)
    }

    /// A method of scaling, fitted to all but the categories.
    pub(crate) fn scaling(&self, scale: Scale) -> Scaling {
        let is_category: Vec<bool> = (self.preparation.iter().flat_map(|own| &own.features))
            .flat_map(|f| repeat_n(matches!(f, Feature::Categories(_)), f.width()))
            .collect();
        Scaling::fit(scale, self, |j| is_category.get(j) != Some(&true))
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

    /// The features that each column of the input became.
    pub(crate) fn spans(&self) -> Vec<Range<usize>> {
        let plain = || Preparation::plain(self.rows.columns()).spans();
        self.preparation.as_ref().map_or_else(plain, Preparation::spans)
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

    /// The names of the training table's columns, if it had a header.
    pub fn names(&self) -> Option<&[String]> {
        self.header.as_ref().map(Header::names)
    }

    /// What each column of the training table held. It is empty if training began from a matrix.
    pub(crate) fn kinds(&self) -> Vec<ColumnKind> {
        let kind = |feature: &Feature| match feature {
            Feature::Number { .. } => ColumnKind::Numbers,
            Feature::Categories(_) => ColumnKind::Texts,
            Feature::Unused => ColumnKind::Unused,
        };
        self.features.iter().map(kind).collect()
    }

    /// Each column's categories, which take a feature each. A column of numbers has none.
    pub(crate) fn categories(&self) -> Vec<&[String]> {
        let each = self.features.iter().map(|feature| match feature {
            Feature::Categories(categories) => &categories[..],
            _ => &[],
        });
        each.collect()
    }

    /// How the features are scaled.
    pub(crate) fn scale_method(&self) -> Scale {
        self.scaling.method
    }

    /// If length scales or a metric were learned, what each column of the input is divided by
    /// after its scaling. A column that was left out has an infinite one.
    pub fn length_scales(&self) -> Option<Vec<f64>> {
        let squares = self.linear_map.as_ref()?.0.squares();
        let scale = |span: Range<usize>| {
            (span.len().max(1) as f64 / squares[span].iter().fold(0.0, |sum, s| sum + s)).sqrt()
        };
        Some(self.spans().into_iter().map(scale).collect())
    }

    fn spans(&self) -> Vec<Range<usize>> {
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

    /// The same, in place if nothing else holds their values.
    pub(super) fn apply<'a>(&self, rows: Matrix<'a>) -> Result<Matrix<'a>> {
        let rows = self.scaling.apply(rows, self.columns)?;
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
            && !self.features.contains(&Feature::Categories(Vec::new()))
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

/// What a model expects of one column of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnKind {
    /// Numbers.
    Numbers,
    /// Categories.
    Texts,
    /// Nothing: the column was left out, and a table with a header need not have it.
    Unused,
}
