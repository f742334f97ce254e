//! The running statistics of one column, and the encoding that is learned from them.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::calendar::CalendarStats;
use super::categories::CategoryStats;
use super::cell_counts::CellCounts;
use super::inference::{ColumnType, TypeInference};
use super::parser::Parser;
use super::row_counter::{CounterStats, Naming};
use super::sample::Sample;
use super::{Feature, Quantity, QuantityType, Remedies, Scale, Table, TableError};
use crate::data::Moments;
use crate::error::{Result, ensure};

#[derive(Debug)]
pub struct ColumnStats {
    /// How messages refer to the column.
    name: String,
    /// What its name suggests, unless the user wants the column as it is.
    naming: Option<Naming>,
    remedies: Remedies,
    /// What there is to say about its type.
    remarks: Vec<String>,
    values: Values,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "most columns hold quantities")]
enum Values {
    Quantity(Parser, NumberStats, CalendarStats),
    Categories(CategoryStats),
}

/// A column's encoding, before it is known whether row counters can be spared.
pub struct FittedColumn {
    feature: Feature,
    /// The warning to give if it is dropped as a row counter.
    counter_warning: Option<String>,
    warnings: Vec<String>,
    missing_warning: Option<String>,
}

impl ColumnStats {
    /// Empty statistics for a column of this table, whose cells `inference` has seen.
    pub fn new(table: &Table, column: usize, inference: &TypeInference) -> Self {
        let (is_as_is, mut remarks) = (table.options.as_is.contains(&column), Vec::new());
        let values = match inference.finish(&table.options, |remark| remarks.push(remark)) {
            ColumnType::Quantity(kind) => Values::Quantity(
                Parser::for_training(&kind),
                NumberStats::new(),
                CalendarStats::default(),
            ),
            ColumnType::Categories => Values::Categories(CategoryStats::new(is_as_is)),
        };
        let naming = (!is_as_is).then(|| Naming::of(table, column));
        Self {
            name: table.describe(column),
            naming,
            remedies: table.options.remedies,
            remarks,
            values,
        }
    }

    /// Counts a batch of the column, keeping at most `capacity` of its values.
    pub fn add(
        &mut self,
        (table, column): (&Table, usize),
        weights: Option<&[f64]>,
        capacity: usize,
    ) -> Result<(), TableError> {
        let (cells, weight) =
            (&table.columns[column], |row: usize| weights.map_or(1.0, |all| all[row]));
        match &mut self.values {
            Values::Categories(stats) => stats.add(&cells.to_texts(), weight, capacity),
            Values::Quantity(parser, numbers, calendar) => {
                let values = parser
                    .values(cells, &table.options)
                    .map_err(|cell| table.error(column, cell))?;
                let weighted = values.iter().enumerate().map(|(row, &value)| (value, weight(row)));
                if let QuantityType::Datetime { .. } = parser.quantity {
                    let present =
                        weighted.clone().filter(|&(value, weight)| !value.is_nan() && weight > 0.0);
                    present.for_each(|(seconds, _)| calendar.add(seconds));
                }
                let divisor = parser.quantity.divisor();
                numbers.add(weighted.map(|(value, weight)| (value / divisor, weight)), capacity);
            }
        }
        Ok(())
    }

    pub fn fit(&self) -> FittedColumn {
        let (mut remarks, mut counter_remark) = (self.remarks.clone(), None);
        let (feature, missing) = match &self.values {
            Values::Categories(stats) => {
                let categories = stats.fit(&self.remedies, |remark| remarks.push(remark));
                (categories.map(Feature::Categories), stats.missing.0)
            }
            Values::Quantity(parser, numbers, calendar) => {
                let quantity = numbers.summary().map(|(median, counter)| {
                    if let Some(naming) = self.naming.filter(|_| parser.quantity == QuantityType::PLAIN) {
                        if counter.is_counter(naming) {
                            let remedy = self.remedies.as_is;
                            counter_remark = Some(format!("is a row counter, so it is left out; to use it, {remedy}"));
                        } else if counter.resembles_id() {
                            remarks.push("numbers the rows, as an id does; leave it out unless that order matters".into());
                        }
                    }
                    let (low, high) = numbers.range;
                    let (kind, cycles) = (parser.quantity.clone(), calendar.cycles(high - low));
                    Quantity { kind, median, low, high, cycles, has_indicator: numbers.missing.1 > 0.0 }
                });
                remarks.extend(quantity.is_none().then(|| "is empty, so it is left out".into()));
                (quantity.map(Feature::Quantity), numbers.missing.0)
            }
        };
        let feature = feature.unwrap_or(Feature::Unused);
        let sentence = |remark: String| format!("{} {remark}", self.name);
        FittedColumn {
            counter_warning: counter_remark.map(sentence),
            warnings: remarks.into_iter().map(sentence).collect(),
            missing_warning: CellCounts::of_missing(missing).about_missing(&feature).map(sentence),
            feature,
        }
    }

    /// The statistics of its values, unless they are categories.
    pub fn into_numbers(self) -> Option<NumberStats> {
        match self.values {
            Values::Quantity(_, numbers, _) => Some(numbers),
            Values::Categories(_) => None,
        }
    }
}

impl FittedColumn {
    /// The encodings of a table's columns, and warnings for the user. Row counters are left out,
    /// unless there is nothing else to learn from.
    pub fn combine(columns: Vec<Self>) -> Result<(Vec<Feature>, Vec<String>)> {
        let has_others =
            columns.iter().any(|own| own.counter_warning.is_none() && own.feature.width() > 0);
        let (mut features, mut warnings, mut about_missing) = (Vec::new(), Vec::new(), Vec::new());
        for column in columns {
            let dropped = column.counter_warning.filter(|_| has_others);
            features.push(if dropped.is_some() { Feature::Unused } else { column.feature });
            warnings.extend(column.warnings.into_iter().chain(dropped));
            about_missing.extend(column.missing_warning);
        }
        ensure!(
            features.iter().any(|feature| feature.width() > 0),
            "no column is left to learn from: {}",
            warnings.join("; ")
        );
        warnings.extend(about_missing);
        Ok((features, warnings))
    }
}

/// The running statistics of weighted numbers.
#[derive(Debug)]
pub struct NumberStats {
    /// The rows that have a value and a positive weight, and a uniform sample of those pairs.
    rows: usize,
    kept: Vec<(f64, f64)>,
    random: Xoshiro256PlusPlus,
    range: (f64, f64),
    moments: Moments,
    /// The number and the weight of the rows that have no value.
    missing: (usize, f64),
    /// The last value, and how many were not the one before plus 1.
    last: Option<f64>,
    jumps: usize,
}

impl NumberStats {
    pub fn new() -> Self {
        Self {
            rows: 0,
            kept: Vec::new(),
            random: Xoshiro256PlusPlus::seed_from_u64(0),
            range: (f64::INFINITY, f64::NEG_INFINITY),
            moments: Moments::default(),
            missing: (0, 0.0),
            last: None,
            jumps: 0,
        }
    }

    pub fn add(&mut self, values: impl Iterator<Item = (f64, f64)>, capacity: usize) {
        let mut batch = Sample::default();
        for (value, weight) in values {
            self.jumps +=
                usize::from(self.last.replace(value).is_some_and(|last| value != last + 1.0));
            if value.is_nan() {
                self.missing = (self.missing.0 + 1, self.missing.1 + weight);
            } else if weight > 0.0 {
                batch.push(value, weight);
                self.range = (self.range.0.min(value), self.range.1.max(value));
                self.rows += 1;
                // Reservoir sampling: each row so far is kept with the same chance.
                if self.kept.len() < capacity {
                    self.kept.push((value, weight));
                } else if let Some(slot) = self.kept.get_mut(self.random.random_range(0..self.rows))
                {
                    *slot = (value, weight);
                }
            }
        }
        let (mean, deviation) = batch.moments();
        self.moments.merge(Moments { weight: batch.weight(), mean, deviation });
    }

    /// The median, and the evidence for a row counter, unless there are no values.
    pub fn summary(&self) -> Option<(f64, CounterStats)> {
        let levels = Sample::from_iter(self.kept.iter().copied()).levels();
        let median = levels.iter().find(|level| level.through >= 0.5)?.value;
        let counter = CounterStats {
            rows: self.rows,
            range: self.range,
            are_whole: levels.iter().all(|level| level.value.fract() == 0.0),
            has_missing: self.missing.0 > 0,
            jumps: self.jumps,
            distinct_share: levels.len() as f64 / self.kept.len() as f64,
        };
        Some((median, counter))
    }

    /// A sample that gives the same scaling as the whole column, with the median for missing values.
    pub fn scaling_sample(mut self, scale: Scale, median: f64) -> Sample {
        if scale != Scale::Quantile {
            self.moments.merge(Moments { weight: self.missing.1, mean: median, deviation: 0.0 });
            let Moments { mean, deviation, .. } = self.moments;
            return Sample::from_iter([(mean - deviation, 1.0), (mean + deviation, 1.0)]);
        }
        let is_whole = self.kept.len() == self.rows;
        let mut sample = Sample::from_iter(self.kept);
        let kept = sample.weight();
        sample.push(median, self.missing.1 * (kept / self.moments.weight));
        if !is_whole {
            // Without its ends, a column that is seldom anything but 0 could seem constant.
            let one_row = kept / self.rows as f64;
            [self.range.0, self.range.1].into_iter().for_each(|end| sample.push(end, one_row));
        }
        sample
    }
}
