//! Turns tables into rows, and counts their missing and unexpected cells.

use std::borrow::Cow;

use super::cell_counts::{CellCounts, in_full};
use super::parser::Parser;
use super::{Feature, Preparation, Quantity, QuantityType, Table, TableError};
use crate::data::Matrix;
use crate::error::{Result, ensure};

/// The entries that are filled column by column at one time, few enough to stay in cache.
const BAND: usize = 1 << 14;

/// Does what [`Preparation::encode`] does for a table that comes in batches, with one set of
/// warnings for all of them.
#[derive(Debug)]
pub struct Encoder<'a> {
    preparation: &'a Preparation,
    /// One for each column of the training table.
    columns: Vec<ColumnState>,
    /// The most memory that dense rows may take, if sparse ones would be much smaller.
    dense_bytes: u64,
}

#[derive(Debug)]
struct ColumnState {
    /// How messages refer to the column.
    name: String,
    parser: Parser,
    counts: CellCounts,
}

/// One column's cells, ready to be written as features.
enum Parsed<'a> {
    Values(&'a Quantity, Cow<'a, [f64]>),
    /// The position of each row's 1 among the column's features, if it has one.
    OneHot(Vec<Option<u32>>),
    /// The number of each row's level.
    Levels(Vec<f64>),
}

impl<'a> Encoder<'a> {
    /// An encoder of later tables, which may spell their cells differently from the training table.
    pub fn new(preparation: &'a Preparation) -> Self {
        Self::with_parsers(preparation, Parser::for_queries)
    }

    /// An encoder of the rows that the preparation was learned from.
    pub fn for_training(preparation: &'a Preparation) -> Self {
        Self::with_parsers(preparation, Parser::for_training)
    }

    fn with_parsers(preparation: &'a Preparation, parser: fn(&QuantityType) -> Parser) -> Self {
        let state = |feature: &Feature| ColumnState {
            name: String::new(),
            parser: match feature {
                Feature::Quantity(quantity) => parser(&quantity.kind),
                Feature::Categories(_) | Feature::Unused => parser(&QuantityType::PLAIN),
            },
            counts: CellCounts::default(),
        };
        Self {
            preparation,
            columns: preparation.features.iter().map(state).collect(),
            dense_bytes: u64::MAX,
        }
    }

    /// Gives sparse rows if dense ones would take more than an eighth of this memory limit, and
    /// sparse ones at most half as much. Each category is then one index, not a run of zeros.
    #[must_use]
    pub fn within(self, memory_limit: u64) -> Self {
        Self { dense_bytes: memory_limit / 8, ..self }
    }

    /// The table's rows as the model takes them.
    pub fn encode(&mut self, table: &Table) -> Result<Matrix<'static>, TableError> {
        let (rows, width) = (table.rows(), self.preparation.output_columns());
        let columns = self.parse(table)?;
        let stored = |feature: &Feature| match feature {
            Feature::Quantity(_) => feature.width(),
            Feature::Categories(_) | Feature::Unused => feature.blocks().len(),
        };
        let stored: usize = self.preparation.features.iter().map(stored).sum();
        if (8 * rows * width) as u64 > self.dense_bytes && 2 * (12 * stored + 8) <= 8 * width {
            return Ok(sparse_rows(&columns, (rows, width), stored)?);
        }
        let (mut values, height) = (vec![0.0; rows * width], (BAND / width).max(64));
        for (band, top) in values.chunks_mut(height * width).zip((0..).step_by(height)) {
            for (start, column) in &columns {
                let band = band.chunks_exact_mut(width).map(|row| &mut row[*start..]);
                match column {
                    Parsed::Values(quantity, parsed) => {
                        band.zip(&parsed[top..])
                            .for_each(|(out, &value)| quantity.encode(value, out));
                    }
                    Parsed::OneHot(ones) => {
                        for (out, one) in band.zip(&ones[top..]) {
                            one.iter().for_each(|&at| out[at as usize] = 1.0);
                        }
                    }
                    Parsed::Levels(numbers) => {
                        band.zip(&numbers[top..]).for_each(|(out, &number)| out[0] = number);
                    }
                }
            }
        }
        Ok(Matrix::dense(values, rows, width)?)
    }

    /// The columns that the model uses, each with the position of its first feature.
    fn parse<'t>(&mut self, table: &'t Table) -> Result<Vec<(usize, Parsed<'t>)>, TableError>
    where
        'a: 't,
    {
        let (mut parsed, mut start) = (Vec::new(), 0);
        for (own, position) in self.positions(table)? {
            let (feature, state) = (&self.preparation.features[own], &mut self.columns[own]);
            let column = &table.columns[position];
            let mut first = start;
            let cells = match feature {
                Feature::Quantity(quantity) => {
                    let values = state.parser.values(column, &table.options);
                    let values = values.map_err(|cell| table.error(position, cell))?;
                    count_values(quantity, &values, &mut state.counts);
                    Parsed::Values(quantity, values)
                }
                Feature::Categories(categories) => {
                    let (ones, numbers) = categories.encode(column, &mut state.counts);
                    if let Some(numbers) = numbers {
                        parsed.push((start, Parsed::Levels(numbers)));
                        first += 1;
                    }
                    Parsed::OneHot(ones)
                }
                Feature::Unused => continue,
            };
            state.name = table.describe(position);
            parsed.push((first, cells));
            start += feature.width();
        }
        Ok(parsed)
    }

    /// The position in the training table and in this table of each column that the model uses.
    fn positions(&self, table: &Table) -> Result<Vec<(usize, usize)>> {
        let features = &self.preparation.features;
        ensure!(!features.is_empty(), "the model was trained on a matrix, not on a table");
        let headers = self.preparation.names().zip(table.header.as_ref());
        ensure!(
            headers.is_some() || table.columns.len() == features.len(),
            "the model was trained on {} columns, but the table has {}",
            features.len(),
            table.columns.len()
        );
        let position =
            |own: usize| headers.map_or(Ok(own), |(names, header)| header.position(&names[own]));
        let used = (0..features.len()).filter(|&own| features[own].width() > 0);
        used.map(|own| Ok((own, position(own)?))).collect()
    }

    /// Warnings for the user about the rows so far: missing values, unseen categories, values far
    /// outside the training range, and units that training did not have.
    pub fn warnings(&self) -> Vec<String> {
        let columns = self.columns.iter().zip(&self.preparation.features);
        let warnings = columns.flat_map(|(ColumnState { name, parser, counts }, feature)| {
            let unit = parser.new_unit.as_ref().map(|unit| {
                format!("has the unit {unit:?}, which it lacked in training; the unit is ignored")
            });
            let remarks = [unit, counts.about_missing(feature), counts.about_unexpected(feature)];
            remarks.into_iter().flatten().map(move |remark| format!("{name} {remark}"))
        });
        warnings.collect()
    }
}

/// Rows of at most `stored` entries each. A quantity's features are stored even where they are 0,
/// so that centering them adds no entries.
fn sparse_rows(
    columns: &[(usize, Parsed)],
    (rows, width): (usize, usize),
    stored: usize,
) -> Result<Matrix<'static>> {
    let mut offsets = Vec::with_capacity(rows + 1);
    let (mut indices, mut values) =
        (Vec::with_capacity(rows * stored), Vec::with_capacity(rows * stored));
    offsets.push(0);
    for row in 0..rows {
        for (at, (start, column)) in columns.iter().enumerate() {
            match column {
                Parsed::Values(quantity, parsed) => {
                    let (first, end) =
                        (values.len(), columns.get(at + 1).map_or(width, |next| next.0));
                    indices.extend(*start as u32..end as u32);
                    values.resize(indices.len(), 0.0);
                    quantity.encode(parsed[row], &mut values[first..]);
                }
                Parsed::OneHot(ones) => {
                    indices.extend(ones[row].map(|one| *start as u32 + one));
                    values.resize(indices.len(), 1.0);
                }
                Parsed::Levels(numbers) => {
                    indices.push(*start as u32);
                    values.push(numbers[row]);
                }
            }
        }
        offsets.push(values.len());
    }
    Matrix::sparse(offsets, indices, values, width)
}

fn count_values(quantity: &Quantity, parsed: &[f64], counts: &mut CellCounts) {
    let (Quantity { low, high, .. }, divisor) = (quantity, quantity.kind.divisor());
    let expected = low - (high - low)..=high + (high - low);
    for value in parsed.iter().map(|value| value / divisor) {
        if value.is_nan() {
            counts.missing += 1;
        } else if !expected.contains(&value) {
            counts.add_unexpected(|| quantity.format(value, in_full));
        }
    }
}
