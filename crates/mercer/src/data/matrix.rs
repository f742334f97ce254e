//! Dense and sparse rows of finite numbers.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::values::{Buffer, Values};
use super::{Float, IntegerType, Precision, Row, Slice, asymmetry, with_slice};
use crate::error::{Error, Result, ensure};

/// Rows and columns are numbered in 32 bits.
const MAX_EXTENT: usize = u32::MAX as usize;

/// Rows of features: dense or sparse, `f32` or `f64`, borrowed or owned, and always finite.
///
/// Cloning never copies the values. A model shares an owned matrix, and copies a borrowed one.
///
/// ```
/// use mercer::Matrix;
///
/// let dense = Matrix::dense(vec![1.0, 0.0, 0.0, 2.0], 2, 2)?;
/// let sparse = Matrix::sparse(vec![0, 1, 2], vec![0, 1], vec![1.0, 2.0], 2)?;
/// assert_eq!(dense.to_vec::<f64>(), sparse.to_vec::<f64>());
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Matrix<'a> {
    rows: usize,
    columns: usize,
    values: Values<'a>,
    pattern: Option<Pattern<'a>>,
    /// No value lies outside this interval, which contains 0.
    range: (f64, f64),
    /// Only its clones and copies have the same, so a GPU can tell what it has been sent.
    identity: u64,
    /// Whether every value is a whole number, once that has been asked.
    is_whole: Arc<OnceLock<bool>>,
    asymmetry: Arc<OnceLock<(f64, usize, usize)>>,
}

/// Where a sparse matrix's values lie, in CSR form with ascending columns.
#[derive(Clone, Debug)]
struct Pattern<'a> {
    offsets: Buffer<'a, usize>,
    indices: Buffer<'a, u32>,
}

impl<'a> Matrix<'a> {
    /// A dense matrix from its values, row after row.
    pub fn dense<T: Float>(
        values: impl Into<Cow<'a, [T]>>,
        rows: usize,
        columns: usize,
    ) -> Result<Self> {
        let values = values.into();
        ensure!(
            rows.checked_mul(columns) == Some(values.len()),
            "a {rows} × {columns} matrix cannot hold {} values",
            values.len()
        );
        Self::checked(rows, columns, T::wrap(values.into()), None)
    }

    /// A sparse matrix in CSR form: row `i` has `values[offsets[i]..offsets[i + 1]]`, in the
    /// columns that `indices` gives. Columns may come in any order, and repeated ones are summed.
    pub fn sparse<T: Float>(
        offsets: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [T]>>,
        columns: usize,
    ) -> Result<Self> {
        let (mut offsets, mut indices, mut values) =
            (offsets.into(), indices.into(), values.into());
        ensure!(
            indices.len() == values.len(),
            "a sparse matrix has {} indices for {} values",
            indices.len(),
            values.len()
        );
        ensure!(
            offsets.first() == Some(&0)
                && offsets.last() == Some(&values.len())
                && offsets.is_sorted(),
            "a sparse matrix's row offsets must rise from 0 to its {} values",
            values.len()
        );
        if let Some(index) = indices.iter().find(|&&index| index as usize >= columns) {
            return Err(Error::Invalid(format!(
                "a sparse matrix of {columns} columns has an entry in column {index}"
            )));
        }
        let ascending = |row: &[usize]| indices[row[0]..row[1]].is_sorted_by(|a, b| a < b);
        if !offsets.windows(2).all(ascending) {
            let sorted = sort_and_sum(&offsets, &indices, &values);
            (offsets, indices, values) = (sorted.0.into(), sorted.1.into(), sorted.2.into());
        }
        let rows = offsets.len() - 1;
        let pattern = Pattern { offsets: offsets.into(), indices: indices.into() };
        Self::checked(rows, columns, T::wrap(values.into()), Some(pattern))
    }

    /// A dense matrix that borrows booleans or integers, row after row. It behaves as their float64
    /// copy would, but rows are converted only as they are read.
    pub(crate) fn integers(
        kind: IntegerType,
        bytes: &'a [u8],
        rows: usize,
        columns: usize,
    ) -> Result<Self> {
        ensure!(
            rows.checked_mul(columns).and_then(|count| count.checked_mul(kind.bytes()))
                == Some(bytes.len()),
            "a {rows} × {columns} matrix of {kind:?} cannot take {} bytes",
            bytes.len()
        );
        Self::checked(rows, columns, Values::Integers(kind, Buffer::Borrowed(bytes)), None)
    }

    fn checked(
        rows: usize,
        columns: usize,
        values: Values<'a>,
        pattern: Option<Pattern<'a>>,
    ) -> Result<Self> {
        ensure!(columns > 0, "a matrix needs at least one column");
        ensure!(
            rows <= MAX_EXTENT && columns <= MAX_EXTENT,
            "a matrix may have at most {MAX_EXTENT} rows and columns, not {rows} × {columns}"
        );
        let range = range_of(values.as_slice());
        let matrix = Self {
            rows,
            columns,
            values,
            pattern,
            range: range.unwrap_or_default(),
            identity: new_identity(),
            is_whole: Arc::default(),
            asymmetry: Arc::default(),
        };
        match range {
            Some(_) => Ok(matrix),
            None => Err(matrix.first_non_finite()),
        }
    }

    fn first_non_finite(&self) -> Error {
        let found = (0..self.rows).find_map(|row| {
            let mut found = None;
            self.row(row).for_each(|column, value| {
                if !value.is_finite() && found.is_none() {
                    let what = if value.is_nan() { "NaN" } else { "infinity" };
                    found =
                        Some(format!("the input contains {what} at row {row}, column {column}"));
                }
            });
            found
        });
        Error::Invalid(found.unwrap_or_default())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The stored values, if they are of type `T`: every entry of a dense matrix, row after row,
    /// or the listed entries of a sparse one.
    pub fn values<T: Float>(&self) -> Option<&[T]> {
        T::unwrap(self.values.as_slice())
    }

    /// A sparse matrix's row offsets and column indices.
    pub fn pattern(&self) -> Option<(&[usize], &[u32])> {
        self.pattern.as_ref().map(|pattern| (&*pattern.offsets, &*pattern.indices))
    }

    /// Every entry as a `T`, row after row, with a sparse matrix's zeros written out.
    pub fn to_vec<T: Float>(&self) -> Vec<T> {
        let mut all = vec![T::nearest(0.0); self.rows * self.columns];
        for (row, out) in all.chunks_exact_mut(self.columns).enumerate() {
            self.row(row).for_each(|column, value| out[column] = T::nearest(value));
        }
        all
    }

    /// Like [`to_vec`](Self::to_vec), but with no copy where this matrix alone holds such a vector.
    pub fn into_vec<T: Float>(self) -> Vec<T> {
        if self.is_sparse() || self.precision() != T::PRECISION {
            return self.to_vec();
        }
        // These conversions are identities, and reuse the allocation.
        match self.values {
            Values::F32(values) => {
                values.into_vec().into_iter().map(|v| T::nearest(v.into())).collect()
            }
            Values::F64(values) => values.into_vec().into_iter().map(T::nearest).collect(),
            Values::Integers(..) => self.to_vec(),
        }
    }

    /// A matrix that borrows nothing, copying only what this one borrows.
    pub fn into_owned(self) -> Matrix<'static> {
        Matrix {
            rows: self.rows,
            columns: self.columns,
            values: self.values.into_owned(),
            pattern: self.pattern.map(|pattern| Pattern {
                offsets: pattern.offsets.into_owned(),
                indices: pattern.indices.into_owned(),
            }),
            range: self.range,
            identity: self.identity,
            is_whole: self.is_whole,
            asymmetry: self.asymmetry,
        }
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> Row<'_> {
        let span = self.span(row);
        Row {
            columns: self.pattern.as_ref().map(|pattern| &pattern.indices[span.clone()]),
            values: self.values.as_slice().range(span),
        }
    }

    #[inline(always)]
    fn span(&self, row: usize) -> Range<usize> {
        match &self.pattern {
            Some(pattern) => pattern.offsets[row]..pattern.offsets[row + 1],
            None => row * self.columns..(row + 1) * self.columns,
        }
    }

    pub(crate) fn stored(&self) -> Slice<'_> {
        self.values.as_slice()
    }

    pub(crate) fn identity(&self) -> u64 {
        self.identity
    }

    pub(crate) fn is_sparse(&self) -> bool {
        self.pattern.is_some()
    }

    pub(crate) fn precision(&self) -> Precision {
        match self.values {
            Values::F32(_) => Precision::Single,
            Values::F64(_) | Values::Integers(..) => Precision::Double,
        }
    }

    /// A bound on the magnitude of every value.
    pub(crate) fn largest(&self) -> f64 {
        self.range.1.max(-self.range.0)
    }

    pub(crate) fn has_negatives(&self) -> bool {
        self.range.0 < 0.0
    }

    /// Whether every value is a whole number. Large ones may be taken for fractions.
    pub(crate) fn is_whole(&self) -> bool {
        *self.is_whole.get_or_init(|| match self.stored() {
            Slice::Integers(..) => true,
            values => with_slice!(values, |values| values.chunks(256).all(are_whole)),
        })
    }

    /// The largest |Kᵢⱼ − Kⱼᵢ| of a square matrix, with its i and j. It is measured only once, however
    /// many models are fitted to the matrix.
    pub(crate) fn asymmetry(&self) -> (f64, usize, usize) {
        *self.asymmetry.get_or_init(|| asymmetry::measure(self))
    }

    /// Whether every value is 0 or 1.
    pub(crate) fn is_binary(&self) -> bool {
        self.range.0 == 0.0 && self.range.1 <= 1.0 && self.is_whole()
    }

    /// The memory that an owned copy takes.
    pub(crate) fn bytes(&self) -> usize {
        self.stored().bytes() + self.pattern_bytes()
    }

    /// The memory that a scaled copy takes, which is more if the values are integers.
    pub(crate) fn float_bytes(&self) -> usize {
        self.stored().len() * self.precision().bytes() + self.pattern_bytes()
    }

    fn pattern_bytes(&self) -> usize {
        self.pattern().map_or(0, |(offsets, indices)| size_of_val(offsets) + size_of_val(indices))
    }

    /// Visits the rows in batches, each with its first row's number, so that work of `each` bytes a
    /// row stays within `room`. Unless one batch holds them all, they are copied, and that counts too.
    pub(crate) fn for_each_batch(
        &self,
        each: usize,
        room: f64,
        mut visit: impl FnMut(usize, &Matrix) -> Result<()>,
    ) -> Result<()> {
        if self.rows as f64 * each as f64 <= room {
            return visit(0, self);
        }
        let height = (room as usize / (each + self.bytes() / self.rows)).max(1);
        (0..self.rows).step_by(height).try_for_each(|first| {
            visit(first, &self.select(&Vec::from_iter(first..self.rows.min(first + height))))
        })
    }

    /// A copy in `T`, with each stored value a function of its column and itself.
    pub(crate) fn map<T: Float>(
        &self,
        change: impl Fn(usize, f64) -> f64,
    ) -> Result<Matrix<'static>> {
        let mut values = Vec::with_capacity(self.stored().len());
        for row in 0..self.rows {
            self.row(row).for_each(|j, value| values.push(T::nearest(change(j, value))));
        }
        match self.pattern() {
            Some((offsets, indices)) => {
                Matrix::sparse(offsets.to_vec(), indices.to_vec(), values, self.columns)
            }
            None => Matrix::dense(values, self.rows, self.columns),
        }
    }

    /// A copy of the listed rows, in that order. It panics if one of them is not there.
    pub(crate) fn select(&self, rows: &[usize]) -> Matrix<'static> {
        fn gather<T: Copy>(
            items: &[T],
            spans: impl Iterator<Item = Range<usize>> + Clone,
        ) -> Buffer<'static, T> {
            let mut gathered = Vec::with_capacity(spans.clone().map(|span| span.len()).sum());
            spans.for_each(|span| gathered.extend_from_slice(&items[span]));
            Cow::<[T]>::Owned(gathered).into()
        }
        let spans = rows.iter().map(|&row| self.span(row));
        let pattern = self.pattern.as_ref().map(|pattern| {
            let mut offsets = vec![0];
            spans.clone().for_each(|span| offsets.push(offsets[offsets.len() - 1] + span.len()));
            Pattern {
                offsets: Cow::from(offsets).into(),
                indices: gather(&pattern.indices, spans.clone()),
            }
        });
        let values = match &self.values {
            Values::F32(values) => Values::F32(gather(values, spans)),
            Values::F64(values) => Values::F64(gather(values, spans)),
            Values::Integers(kind, bytes) => {
                let spans = spans.map(|span| span.start * kind.bytes()..span.end * kind.bytes());
                Values::Integers(*kind, gather(bytes, spans))
            }
        };
        let range = range_of(values.as_slice()).unwrap_or(self.range);
        Matrix {
            rows: rows.len(),
            columns: self.columns,
            values,
            pattern,
            range,
            identity: new_identity(),
            is_whole: Arc::default(),
            asymmetry: Arc::default(),
        }
    }
}

fn new_identity() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// [`finite_range`] in short runs, so that integers are never all converted at once.
fn range_of(values: Slice) -> Option<(f64, f64)> {
    const RUN: usize = 1 << 13;
    if let Some((bytes, cap)) = values.as_bytes() {
        return Some((0.0, bytes.iter().copied().fold(0, u8::max).min(cap).into()));
    }
    (0..values.len()).step_by(RUN).try_fold((0.0, 0.0), |(low, high), first| {
        let run = values.range(first..values.len().min(first + RUN));
        let (run_low, run_high) = with_slice!(run, |run| finite_range(run))?;
        Some((run_low.min(low), run_high.max(high)))
    })
}

fn are_whole<T: Float>(values: &[T]) -> bool {
    // Adding this rounds a magnitude to a whole number, on any instruction set.
    const SHIFT: f64 = (1_u64 << 52) as f64;
    values
        .iter()
        .map(|&value| value.into().abs())
        .fold(true, |all, size| all & (size + SHIFT - SHIFT == size))
}

/// The smallest interval that holds 0 and every value, or nothing if a value is not finite.
fn finite_range<T: Float + PartialOrd + std::ops::Mul<Output = T> + std::ops::AddAssign>(
    values: &[T],
) -> Option<(f64, f64)> {
    // Independent lanes let the compiler vectorize. 0·v is NaN exactly when v is not finite.
    const LANES: usize = 16;
    let zero = T::nearest(0.0);
    let [mut low, mut high, mut poison] = [[zero; LANES]; 3];
    let (chunks, rest) = values.as_chunks::<LANES>();
    let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(zero));
    for chunk in chunks.iter().chain([&last]) {
        for (lane, &value) in chunk.iter().enumerate() {
            low[lane] = if value < low[lane] { value } else { low[lane] };
            high[lane] = if value > high[lane] { value } else { high[lane] };
            poison[lane] += zero * value;
        }
    }
    let fold = |lanes: [T; LANES], pick: fn(f64, f64) -> f64| {
        lanes.into_iter().map(T::into).fold(0.0, pick)
    };
    (poison == [zero; LANES]).then(|| (fold(low, f64::min), fold(high, f64::max)))
}

fn sort_and_sum<T: Float>(
    offsets: &[usize],
    indices: &[u32],
    values: &[T],
) -> (Vec<usize>, Vec<u32>, Vec<T>) {
    let (mut new_offsets, mut new_indices, mut new_values) = (vec![0], Vec::new(), Vec::new());
    for row in offsets.windows(2) {
        let mut entries: Vec<_> =
            (row[0]..row[1]).map(|at| (indices[at], values[at].into())).collect();
        entries.sort_by_key(|entry| entry.0);
        for run in entries.chunk_by(|a, b| a.0 == b.0) {
            new_indices.push(run[0].0);
            new_values.push(T::nearest(run.iter().map(|entry| entry.1).sum()));
        }
        new_offsets.push(new_indices.len());
    }
    (new_offsets, new_indices, new_values)
}
