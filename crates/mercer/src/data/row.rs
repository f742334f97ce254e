//! One row of a matrix, dense or sparse, read as float64.

use super::{Float, Slice, with_slice};

#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    /// The ascending columns of a sparse row's values. A dense row has none.
    pub columns: Option<&'a [u32]>,
    pub values: Slice<'a>,
}

impl<'a> Row<'a> {
    pub fn dense<T: Float>(values: &'a [T]) -> Self {
        Self { columns: None, values: T::slice(values) }
    }

    /// Visits each stored value with its column.
    #[inline(always)]
    pub fn for_each(self, visit: impl FnMut(usize, f64)) {
        #[inline(always)]
        fn typed<T: Float>(columns: Option<&[u32]>, values: &[T], mut f: impl FnMut(usize, f64)) {
            match columns {
                None => (values.iter().enumerate()).for_each(|(j, &v)| f(j, v.into())),
                Some(js) => (js.iter().zip(values)).for_each(|(&j, &v)| f(j as usize, v.into())),
            }
        }
        with_slice!(self.values, |values| typed(self.columns, values, visit));
    }

    /// Visits each column that either row stores, in order, with both rows' values there.
    #[inline(always)]
    pub fn merge(self, other: Row<'_>, mut visit: impl FnMut(usize, f64, f64)) {
        let (mut mine, mut theirs) = (0, 0);
        loop {
            let (left, right) = (self.column(mine), other.column(theirs));
            let column = left.min(right);
            if column == usize::MAX {
                return;
            }
            let x = if left == column { self.values.get(mine) } else { 0.0 };
            let z = if right == column { other.values.get(theirs) } else { 0.0 };
            mine += usize::from(left == column);
            theirs += usize::from(right == column);
            visit(column, x, z);
        }
    }

    /// Fills `out` with the value in each of these columns.
    #[inline(always)]
    pub fn gather<U>(
        self,
        columns: impl Iterator<Item = usize>,
        out: &mut [U],
        convert: impl Fn(f64) -> U,
    ) {
        #[inline(always)]
        fn typed<'a, T: Float, U: 'a>(
            values: &[T],
            slots: impl Iterator<Item = (&'a mut U, usize)>,
            convert: impl Fn(f64) -> U,
        ) {
            slots.for_each(|(slot, column)| *slot = convert(values[column].into()));
        }
        let slots = out.iter_mut().zip(columns);
        match self.columns {
            None => with_slice!(self.values, |values| typed(values, slots, convert)),
            Some(_) => slots.for_each(|(slot, column)| *slot = convert(self.at(column))),
        }
    }

    /// The value in one column.
    pub fn at(self, column: usize) -> f64 {
        let position = match self.columns {
            None => Some(column),
            Some(columns) => columns.binary_search(&(column as u32)).ok(),
        };
        position.map_or(0.0, |position| self.values.get(position))
    }

    #[inline(always)]
    fn column(self, position: usize) -> usize {
        match self.columns {
            _ if position >= self.values.len() => usize::MAX,
            Some(columns) => columns[position] as usize,
            None => position,
        }
    }
}
