//! A lossless, compact form of dense rows whose columns take few distinct values.
//!
//! Each column has a list of levels, of which the first is its default. Neighboring columns form a
//! block if no row differs from the default in two of them, as is true of a one-hot encoded
//! category. A row has one code for each block: 0 if all its columns have their defaults, and
//! otherwise 1 plus the value's position among the other levels of those columns, taken in order.
//! So a boolean takes one bit, and a category of 120 levels seven, however they were scaled.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Float, Matrix, Precision, with_slice};
use crate::error::{Error, Result, ensure};

/// A code has at least one bit for every this many columns. That bounds the memory which a file of
/// a given size can claim.
const COLUMNS_PER_BIT: usize = 32;
const MAX_CODE_BITS: usize = 32;
/// Blocks are cut at this width, so that constant columns never need more than a byte.
const MAX_BLOCK: usize = 8 * COLUMNS_PER_BIT;
/// Smaller matrices are not worth coding.
const MIN_BYTES: usize = 16 << 10;
/// From this many rows on, it is plain whether most values are distinct.
const TRIAL_ROWS: usize = 2048;

#[derive(Clone, Debug)]
pub struct CodedMatrix {
    pub rows: usize,
    /// Every column's levels in turn, as a matrix of one column, in the precision of the rows.
    pub levels: Matrix<'static>,
    /// The number of levels of each column.
    pub level_counts: Vec<usize>,
    /// The number of columns in each block.
    pub block_widths: Vec<usize>,
    /// Each row's codes in turn, with no padding, from each byte's lowest bit up.
    pub codes: Vec<u8>,
}

struct Block {
    columns: Range<usize>,
    /// The number of levels that are not defaults, which is the largest code.
    others: usize,
    bits: usize,
}

impl CodedMatrix {
    /// The coded form of a dense matrix, if it takes at most half the space.
    pub fn encode(matrix: &Matrix) -> Option<Self> {
        let (rows, columns) = (matrix.rows(), matrix.columns());
        let plain_bytes = rows * columns * matrix.precision().bytes();
        if matrix.is_sparse() || plain_bytes < MIN_BYTES {
            return None;
        }
        let dictionaries = dictionaries(matrix)?;
        let level_counts = Vec::from_iter(dictionaries.iter().map(|own| own.levels.len()));
        let block_widths = block_widths(matrix, &dictionaries);
        let blocks = blocks(&level_counts, &block_widths).ok()?;
        let row_bits: usize = blocks.iter().map(|block| block.bits).sum();
        let levels = Vec::from_iter(dictionaries.iter().flat_map(|own| own.levels.iter().copied()));
        let code_bytes = (rows * row_bits).div_ceil(8);
        if 2 * (code_bytes + 8 * (levels.len() + columns + blocks.len())) > plain_bytes {
            return None;
        }

        // Each column's first bit within a row, and the code that precedes those of its levels.
        let (mut starts, mut bit) = (Vec::with_capacity(columns), 0);
        for block in &blocks {
            let mut code = 0;
            for count in &level_counts[block.columns.clone()] {
                starts.push((bit, code));
                code += count - 1;
            }
            bit += block.bits;
        }
        let mut codes = vec![0; code_bytes];
        for first in (0..rows).step_by(TRIAL_ROWS) {
            visit_in_stripes(matrix, first, |row, column, value| {
                let dictionary = &dictionaries[column];
                if !dictionary.is_default(value) {
                    let (bit, before) = starts[column];
                    let code = before + dictionary.positions[&key(value)];
                    write_bits(&mut codes, row * row_bits + bit, code as u64);
                }
            });
        }
        let count = levels.len();
        let levels = Matrix::dense(levels, count, 1).ok()?;
        let levels = match matrix.precision() {
            Precision::Single => levels.map::<f32>(|_, level| level).ok()?,
            Precision::Double => levels,
        };
        Some(Self { rows, levels, level_counts, block_widths, codes })
    }

    /// The matrix, bit for bit, or why the parts cannot describe one.
    pub fn decode(&self) -> Result<Matrix<'static>> {
        ensure!(!self.levels.is_sparse(), "the levels of its coded rows are sparse");
        match self.levels.precision() {
            Precision::Single => self.decode_as::<f32>(),
            Precision::Double => self.decode_as::<f64>(),
        }
    }

    fn decode_as<T: Float>(&self) -> Result<Matrix<'static>> {
        let (rows, columns, levels) =
            (self.rows, self.level_counts.len(), self.levels.to_vec::<T>());
        ensure!(
            checked_sum(&self.level_counts) == Some(levels.len())
                && !self.level_counts.contains(&0),
            "the levels of its coded rows are miscounted"
        );
        let blocks = blocks(&self.level_counts, &self.block_widths)?;
        let row_bits: usize = blocks.iter().map(|block| block.bits).sum();
        ensure!(
            rows.checked_mul(row_bits).map(|bits| bits.div_ceil(8)) == Some(self.codes.len()),
            "its {} bytes of codes are not those of {rows} rows",
            self.codes.len()
        );
        let (mut defaults, mut others, mut rest) = (Vec::new(), Vec::new(), &levels[..]);
        for (column, &count) in self.level_counts.iter().enumerate() {
            defaults.push(rest[0]);
            others.extend(rest[1..count].iter().map(|&level| (column, level)));
            rest = &rest[count..];
        }
        let mut values = Vec::new();
        values.try_reserve_exact(rows * columns).map_err(|_| {
            Error::System(format!("there is no memory for its {rows} rows of {columns} features"))
        })?;
        let mut bit = 0;
        for row in 0..rows {
            values.extend_from_slice(&defaults);
            let mut before = 0;
            for block in &blocks {
                let code = read_bits(&self.codes, bit, block.bits) as usize;
                ensure!(code <= block.others, "row {row} has a code that stands for no level");
                if code > 0 {
                    let (column, level) = others[before + code - 1];
                    values[row * columns + column] = level;
                }
                (bit, before) = (bit + block.bits, before + block.others);
            }
        }
        Matrix::dense(values, rows, columns)
    }
}

/// One column's levels, and the position of each by its [`key`].
#[derive(Clone, Default)]
struct Dictionary {
    levels: Vec<f64>,
    positions: FxHashMap<u64, usize>,
}

impl Dictionary {
    fn is_default(&self, value: f64) -> bool {
        self.levels.first().is_some_and(|default| default.to_bits() == value.to_bits())
    }

    /// Whether the value is new. A zero becomes the default, as one-hot columns need.
    fn insert(&mut self, value: f64) -> bool {
        if self.positions.contains_key(&key(value)) {
            return false;
        }
        let last = self.levels.len();
        self.levels.push(value);
        if value.to_bits() == 0 {
            self.levels.swap(0, last);
            self.positions.insert(key(value), 0);
        }
        self.positions.insert(key(self.levels[last]), last);
        true
    }
}

/// The bits of a value, with the varying ones of round numbers moved to where a hash uses them.
fn key(value: f64) -> u64 {
    value.to_bits() ^ value.to_bits() >> 32
}

/// Visits the values of the next rows a few columns at a time, so that their dictionaries stay in cache.
#[inline(always)]
fn visit_in_stripes(matrix: &Matrix, first: usize, mut visit: impl FnMut(usize, usize, f64)) {
    const STRIPE: usize = 32;
    for left in (0..matrix.columns()).step_by(STRIPE) {
        for row in first..matrix.rows().min(first + TRIAL_ROWS) {
            let values = matrix.row(row).values.range(left..matrix.columns().min(left + STRIPE));
            with_slice!(values, |values| {
                for (column, &value) in (left..).zip(values) {
                    visit(row, column, widen(value));
                }
            });
        }
    }
}

fn widen(value: impl Float) -> f64 {
    value.into()
}

/// Each column's dictionary, unless so many values are distinct that coding cannot pay.
fn dictionaries(matrix: &Matrix) -> Option<Vec<Dictionary>> {
    let (mut all, mut levels) = (vec![Dictionary::default(); matrix.columns()], 0);
    for first in (0..matrix.rows()).step_by(TRIAL_ROWS) {
        visit_in_stripes(matrix, first, |_, column, value| {
            if !all[column].is_default(value) {
                levels += usize::from(all[column].insert(value));
            }
        });
        if 3 * levels > matrix.rows().min(first + TRIAL_ROWS) * matrix.columns() {
            return None;
        }
    }
    Some(all)
}

/// Makes each block as wide as it can be, from the left.
fn block_widths(matrix: &Matrix, dictionaries: &[Dictionary]) -> Vec<usize> {
    // For each column, the first column that can share a block with it.
    let mut earliest = vec![0; matrix.columns()];
    for row in 0..matrix.rows() {
        let mut free = 0;
        matrix.row(row).for_each(|column, value| {
            if !dictionaries[column].is_default(value) {
                earliest[column] = earliest[column].max(free);
                free = column + 1;
            }
        });
    }
    let (mut widths, mut start) = (Vec::new(), 0);
    for (column, &earliest) in earliest.iter().enumerate() {
        if earliest > start || column - start == MAX_BLOCK {
            widths.push(column - start);
            start = column;
        }
    }
    widths.push(matrix.columns() - start);
    widths
}

/// The blocks of columns whose level counts are all positive.
fn blocks(level_counts: &[usize], widths: &[usize]) -> Result<Vec<Block>> {
    ensure!(
        checked_sum(widths) == Some(level_counts.len())
            && !widths.is_empty()
            && !widths.contains(&0),
        "the blocks of its coded rows do not cover their columns"
    );
    let mut end = 0;
    let block = |&width: &usize| {
        end += width;
        let columns = end - width..end;
        let others = level_counts[columns.clone()].iter().sum::<usize>() - width;
        let bits =
            ((usize::BITS - others.leading_zeros()) as usize).max(width.div_ceil(COLUMNS_PER_BIT));
        ensure!(
            bits <= MAX_CODE_BITS,
            "a block of its coded rows needs more than {MAX_CODE_BITS} bits"
        );
        Ok(Block { columns, others, bits })
    };
    widths.iter().map(block).collect()
}

fn checked_sum(counts: &[usize]) -> Option<usize> {
    counts.iter().try_fold(0_usize, |sum, &count| sum.checked_add(count))
}

/// Sets the bits from `first` on, which must still be 0, to a code.
fn write_bits(bytes: &mut [u8], first: usize, code: u64) {
    let (shifted, bytes) = (code << (first % 8), &mut bytes[first / 8..]);
    match bytes.first_chunk_mut() {
        Some(word) => *word = (u64::from_le_bytes(*word) | shifted).to_le_bytes(),
        None => bytes.iter_mut().zip(shifted.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits),
    }
}

fn read_bits(bytes: &[u8], first: usize, count: usize) -> u64 {
    let word = match bytes[first / 8..].first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes[first / 8..].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    word >> (first % 8) & ((1 << count) - 1)
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn bits(matrix: &Matrix) -> Vec<u64> {
        matrix.to_vec::<f64>().into_iter().map(f64::to_bits).collect()
    }

    #[test]
    fn random_mixes_of_columns_come_back_bit_for_bit() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        for _ in 0..30 {
            let mut rows = vec![Vec::new(); random.random_range(120..200)];
            while rows[0].len() < 60 {
                let (kind, width) = (random.random_range(0..5), random.random_range(1..300));
                for row in &mut rows {
                    let level = random.random_range(0..=width);
                    match kind {
                        0 => row.extend((0..width).map(|j| 0.3 * f64::from(j == level))),
                        1 => row.push([-1.25, 0.7][level as usize % 2]),
                        2 => row.push([-0.0, 0.0, 3.0][level as usize % 3]),
                        3 => row.extend((0..width).map(|_| 4.5)),
                        _ => row.push(random.random()),
                    }
                }
            }
            let double = Matrix::dense(rows.concat(), rows.len(), rows[0].len()).unwrap();
            for matrix in [double.map::<f32>(|_, value| value).unwrap(), double] {
                let decoded = CodedMatrix::encode(&matrix).unwrap().decode().unwrap();
                assert_eq!(decoded.precision(), matrix.precision());
                assert_eq!(bits(&decoded), bits(&matrix));
            }
        }
    }

    #[test]
    fn a_category_takes_one_code_and_a_boolean_one_bit() {
        let entry = |row: usize, j: usize| match j {
            ..120 => f64::from(j == row % 120),
            _ => [-0.9, 1.1][(row >> (j - 120)) & 1],
        };
        let values = Vec::from_iter((0..800 * 123).map(|at| entry(at / 123, at % 123)));
        let coded = CodedMatrix::encode(&Matrix::dense(values, 800, 123).unwrap()).unwrap();
        assert_eq!(coded.block_widths, [120, 1, 1, 1]);
        assert_eq!(coded.codes.len(), 800 * (7 + 3) / 8);
    }

    #[test]
    fn continuous_columns_are_not_coded() {
        let values = Vec::from_iter((0..5000).map(|at| f64::from(at).sin()));
        assert!(CodedMatrix::encode(&Matrix::dense(values, 1000, 5).unwrap()).is_none());
    }
}
