//! How one column of a table becomes columns of a matrix.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::column::{Cells, Column};
use super::header::{fold, tidy};
use super::sample::{DistinctValue, Sample};
use crate::error::{Result, ensure};

/// Each category costs a dense column, so only the heaviest get one.
const MAX_CATEGORIES: usize = 128;

/// In fewer rows than this, distinct values are no sign of an id.
const MIN_ROWS_OF_ID: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Feature {
    /// One column, with the median in its missing values. Training saw values from `low` to `high`.
    Number { median: f64, low: f64, high: f64 },
    /// A column of 0 or 1 for each category. A missing value or any other text has 0 in all of them.
    Categories(Vec<String>),
    /// No column, as there was nothing to learn from.
    Unused,
}

impl Feature {
    /// Learns the encoding. What `warn` hears continues a sentence that names the column.
    pub fn fit(column: &Column, weight: impl Fn(usize) -> f64, warn: impl FnMut(String)) -> Self {
        match &column.0 {
            Cells::Numbers(values) => {
                let weighted = values.iter().enumerate().map(|(row, &value)| (value, weight(row)));
                Self::of_numbers(weighted.collect(), None, warn)
            }
            Cells::Texts { distinct, codes } => {
                let (seen, rows) = Self::weigh_texts(distinct, codes, weight);
                Self::of_texts(seen, 0, rows, warn)
            }
        }
    }

    /// If the sample is not the whole column, `whole` is that column's length and range.
    pub fn of_numbers(
        sample: Sample,
        whole: Option<(usize, (f64, f64))>,
        mut warn: impl FnMut(String),
    ) -> Self {
        let (sampled, levels) = (sample.len(), sample.levels());
        let Some(median) = levels.iter().find(|level| level.through >= 0.5) else {
            return Self::empty(warn);
        };
        let ends = (levels[0].value, levels[levels.len() - 1].value);
        let (rows, (low, high)) = whole.unwrap_or((sampled, ends));
        let is_whole = |level: &DistinctValue| level.value.fract() == 0.0;
        // Serial numbers stay dense after a split. Measurements that dense would repeat.
        let serial = levels.len() == sampled && high - low < 2.0 * rows as f64;
        if rows >= MIN_ROWS_OF_ID && serial && levels.iter().all(is_whole) {
            warn("numbers the rows, as an id does; leave it out unless that order matters".into());
        }
        Self::Number { median: median.value, low, high }
    }

    /// The texts that have weight, each with its total, and the number of rows that they are in.
    pub fn weigh_texts<'a>(
        distinct: &'a [String],
        codes: &[Option<u32>],
        weight: impl Fn(usize) -> f64,
    ) -> (Vec<(&'a String, f64)>, usize) {
        let (mut totals, mut rows) = (vec![0.0; distinct.len()], 0);
        for (row, code) in codes.iter().enumerate().filter(|&(row, _)| weight(row) > 0.0) {
            let Some(code) = *code else { continue };
            totals[code as usize] += weight(row);
            rows += 1;
        }
        (distinct.iter().zip(totals).filter(|&(_, total)| total > 0.0).collect(), rows)
    }

    /// There may have been as many as `forgotten` rare texts beside those `seen`.
    pub fn of_texts(
        seen: Vec<(&String, f64)>,
        forgotten: usize,
        rows: usize,
        mut warn: impl FnMut(String),
    ) -> Self {
        let count = seen.len() + forgotten;
        let has = |known: usize| match forgotten {
            0 => format!("has {known}"),
            _ => format!("has up to {}", known + forgotten),
        };
        if count == 0 {
            return Self::empty(warn);
        }
        if rows >= MIN_ROWS_OF_ID && count * 10 > rows * 9 {
            let has = has(seen.len());
            warn(format!("{has} distinct texts in {rows} rows, as an id does; it is left out"));
            return Self::Unused;
        }
        let mut totals: BTreeMap<String, f64> = BTreeMap::new();
        seen.into_iter().for_each(|(text, total)| *totals.entry(tidy(text)).or_default() += total);
        let mut totals = Vec::from_iter(totals);
        if totals.len() > MAX_CATEGORIES {
            let has = has(totals.len());
            warn(format!("{has} categories; only the {MAX_CATEGORIES} most common are used"));
            totals.sort_by(|a, b| b.1.total_cmp(&a.1));
            totals.truncate(MAX_CATEGORIES);
        }
        let mut categories: Vec<String> = totals.into_iter().map(|(text, _)| text).collect();
        categories.sort();
        Self::Categories(categories)
    }

    fn empty(mut warn: impl FnMut(String)) -> Self {
        warn("is empty, so it is left out".into());
        Self::Unused
    }

    /// The number of matrix columns that it fills.
    pub fn width(&self) -> usize {
        match self {
            Self::Number { .. } => 1,
            Self::Categories(categories) => categories.len(),
            Self::Unused => 0,
        }
    }

    /// Calls `set(row, column, value)` for the entries that may not be 0, and counts what is amiss.
    /// Numbers are done a `band` of rows at a time, and other columns whole with the first band.
    pub fn encode(
        &self,
        (column, name): (&Column, &str),
        band: Range<usize>,
        counts: &mut CellCounts,
        mut set: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        match (self, &column.0) {
            (Self::Unused, _) => {}
            (&Self::Number { median, low, high }, Cells::Numbers(values)) => {
                let expected = low - (high - low)..=high + (high - low);
                for (row, &value) in band.clone().zip(&values[band]) {
                    if value.is_nan() {
                        counts.missing += 1;
                    } else if !expected.contains(&value) {
                        counts.add_unexpected(|| value.to_string());
                    }
                    set(row, 0, if value.is_nan() { median } else { value });
                }
            }
            _ if band.start > 0 => {}
            // A column of nothing but missing values has no type of its own.
            (&Self::Number { median, .. }, Cells::Texts { distinct, codes }) => {
                ensure!(
                    distinct.is_empty(),
                    "{name} held numbers in training, but now holds text such as {:?}",
                    distinct[0]
                );
                (0..codes.len()).for_each(|row| set(row, 0, median));
                counts.missing += codes.len();
            }
            (Self::Categories(categories), Cells::Texts { distinct, codes }) => {
                let found = match_texts(categories, distinct);
                for (row, code) in codes.iter().enumerate() {
                    match code.map(|code| (found[code as usize], &distinct[code as usize])) {
                        None => counts.missing += 1,
                        Some((Some(category), _)) => set(row, category, 1.0),
                        Some((None, text)) => counts.add_unexpected(|| format!("{text:?}")),
                    }
                }
            }
            // The categories "1", "2" and "3+" arrive as numbers in a batch without the last.
            (Self::Categories(categories), Cells::Numbers(values)) => {
                let numbers: Vec<_> = categories.iter().map(|text| text.parse().ok()).collect();
                for (row, &value) in values.iter().enumerate() {
                    match numbers.iter().position(|&number| number == Some(value)) {
                        _ if value.is_nan() => counts.missing += 1,
                        Some(category) => set(row, category, 1.0),
                        None => counts.add_unexpected(|| value.to_string()),
                    }
                }
            }
        }
        Ok(())
    }
}

/// Each text's category: the one that looks the same, or else one that differs in case.
fn match_texts(categories: &[String], texts: &[String]) -> Vec<Option<usize>> {
    let exact: HashMap<_, _> = categories.iter().zip(0..).collect();
    let folded: HashMap<_, _> = categories.iter().map(|text| fold(text)).zip(0..).collect();
    texts
        .iter()
        .map(|text| exact.get(&tidy(text)).or_else(|| folded.get(&fold(text))).copied())
        .collect()
}

/// The cells of one column that deserve a warning.
#[derive(Debug, Default)]
pub struct CellCounts {
    missing: usize,
    /// Unknown categories, or numbers farther from the training range than its own length.
    unexpected: usize,
    example: Option<String>,
}

impl CellCounts {
    pub fn of_missing(missing: usize) -> Self {
        Self { missing, ..Self::default() }
    }

    fn add_unexpected(&mut self, cell: impl FnOnce() -> String) {
        self.unexpected += 1;
        self.example.get_or_insert_with(cell);
    }

    /// Continues a sentence that names the column, if it has missing values.
    pub fn about_missing(&self, feature: &Feature) -> Option<String> {
        let remedy = match feature {
            Feature::Number { median, .. } => format!("filled with the median, {median}"),
            _ => "taken as none of its categories".into(),
        };
        (self.missing > 0)
            .then(|| format!("has a missing value in {}, {remedy}", rows(self.missing)))
    }

    /// Continues a sentence that names the column, if it has cells unlike those of training.
    pub fn about_unexpected(&self, feature: &Feature) -> Option<String> {
        let example = self.example.as_ref()?;
        let what = match feature {
            Feature::Number { low, high, .. } => {
                format!("a value far outside the training range ({low} to {high})")
            }
            _ => "an unseen category".into(),
        };
        Some(format!("has {what} in {}, such as {example}", rows(self.unexpected)))
    }
}

fn rows(count: usize) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}
